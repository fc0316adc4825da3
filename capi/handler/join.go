package handler

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/core/session"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/rendezvous"
)

// joined is the state of the sessions that have each joined a world of their own.
var joined struct {
	ever atomic.Bool // the library is a guest in a process that has other business

	sync.Mutex
	sessions []*Session // oldest first
	tickets  map[string]*rendezvous.Server
}

// isGuest reports whether errors that nobody has chosen a handler for should return.
func isGuest() bool { return joined.ever.Load() && library.Initialized.Load() == 0 }

// environment puts the info keys that name settings, such as tutti_join, in front of the
// variables. It also reports whether they ask for a world of the session's own.
func (in *Info) environment() (getenv func(string) string, joins bool) {
	own := map[string]string{}
	for _, s := range setting.All() {
		own[s.Name], _ = in.hints().Get(strings.ToLower(s.Name))
	}
	return setting.Overlay(own, bridge.Getenv), own["TUTTI_JOIN"] != ""
}

// join makes the session a member of a world by itself.
func (s *Session) join(getenv func(string) string) (err error) {
	joined.ever.Store(true)
	if s.core, err = session.Open(forever, getenv); err != nil {
		return err
	}
	s.core.Engine.ExpectThreads()
	show(s.core.Engine)
	s.joiner = bridge.Thread()
	joined.Lock()
	defer joined.Unlock()
	joined.sessions = append(joined.sessions, s)
	return nil
}

// leave ends the session's use of its world.
func (s *Session) leave() error {
	if s.joiner == 0 {
		return leave()
	}
	joined.Lock()
	joined.sessions = slices.DeleteFunc(joined.sessions, func(other *Session) bool { return other == s })
	joined.Unlock()
	return s.core.Close()
}

// membership returns the world of a session, which is nil for that of MPI_Init.
func (s *Session) membership() (*session.Session, error) {
	if s != nil {
		return s.core, nil
	}
	return coreSession()
}

// joinedSession stands in for the process's membership in the calls that name no session.
// It is the newest that the calling thread has joined, or else the only one.
func joinedSession() (*session.Session, error) {
	joined.Lock()
	defer joined.Unlock()
	thread := bridge.Thread()
	for _, s := range slices.Backward(joined.sessions) {
		if s.joiner == thread || len(joined.sessions) == 1 {
			return s.core, nil
		}
	}
	if n := len(joined.sessions); n > 0 {
		return nil, fault.New(fault.Other, "the call names no session, and this thread has opened none of the %d that have joined worlds", n)
	}
	return nil, nil
}

func mpiXTicketCreate(size int, in *Info, out address) error {
	joined.ever.Store(true)
	if out == 0 {
		return nullPointer("ticket")
	}
	getenv, _ := in.environment()
	settings, err := setting.Load(getenv)
	if err != nil {
		return err
	}
	server, ticket, err := rendezvous.Host(size, settings.Interfaces)
	if err != nil {
		return err
	}
	joined.Lock()
	defer joined.Unlock()
	if joined.tickets == nil {
		joined.tickets = map[string]*rendezvous.Server{}
	}
	joined.tickets[ticket.Text()] = server
	_, err = out.setText(ticket.Text(), rendezvous.MaxTicket, "ticket")
	return err
}

func mpiXTicketFree(ticket string) error {
	joined.Lock()
	server := joined.tickets[ticket]
	delete(joined.tickets, ticket)
	joined.Unlock()
	if server == nil {
		return fault.New(fault.Arg, "ticket was not made by this process, or has been freed")
	}
	server.Close()
	return nil
}
