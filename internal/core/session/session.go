// Package session starts and ends a rank's part in a world.
package session

import (
	"errors"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/dynamic"
	"github.com/tutti-mpi/tutti/internal/core/guest"
	"github.com/tutti-mpi/tutti/internal/core/naming"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/setting"
)

// A Session is one rank of one world.
type Session struct {
	comm.Process
	World, Self *comm.Comm
	Parent      *comm.Comm // nil unless the world was spawned
	Desk        dynamic.Desk
	Names       *naming.Service
	AppNum      int // the part of the launcher's command line that this rank belongs to

	// Abort asks the launcher, if there is one, to end the job. It returns.
	Abort func(code int, message string)
	leave func() error
}

// New starts a session on transports that are ready.
func New(cfg engine.Config, host func(peer int) int) *Session {
	s := &Session{Process: comm.Process{Engine: engine.New(cfg)}}
	defaults, _ := setting.Load(func(string) string { return "" }) // they are valid
	s.Guests, s.Desk.Process = &guest.Book{Engine: s.Engine, Settings: defaults, Host: host(cfg.Self)}, &s.Process
	s.Host = func(peer int) int {
		if peer >= cfg.Size {
			return s.Guests.HostOf(peer)
		}
		return host(peer)
	}
	s.Abort, s.leave = func(int, string) {}, func() error { return nil }
	s.World = comm.New(&s.Process, comm.ID(0).With(1), "world", group.Range(0, 1, cfg.Size), nil)
	s.Self = comm.New(&s.Process, comm.ID(0).With(2), "self", group.Range(cfg.Self, 1, 1), nil)
	s.Names = naming.New(s.World, comm.ID(0).With(3))
	return s
}

// Close leaves the world. It waits for buffered and freed sends, but not for other ranks.
func (s *Session) Close() error {
	s.Desk.Close()
	err := s.Engine.Close()
	s.Names.Close()
	if errors.Is(err, fault.Session) {
		return err
	}
	return errors.Join(err, s.leave())
}
