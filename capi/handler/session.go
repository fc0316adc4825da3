package handler

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti-mpi/tutti/internal/core/info"
	"github.com/tutti-mpi/tutti/internal/core/session"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
)

// A Session is a session.
type Session struct {
	object
	errorPolicy
	core       *session.Session
	sendBuffer sendBuffer
}

func (s *Session) verdict() verdict {
	if s == nil {
		return verdict{}
	}
	return verdict{handler: s.errhandler(), handle: s.word()}
}

// memoryKinds tells that buffers may lie in any memory that the processor can reach.
var memoryKinds = info.Pair{Key: "mpi_memory_alloc_kinds", Value: "mpi,system"}

// processSets are those that the standard requires.
var processSets = []string{"mpi://WORLD", "mpi://SELF"}

func mpiSessionInit(_ *Info, h *Errhandler) (*Session, error) {
	s := new(Session)
	err := s.choose(h, fault.Session)
	if err != nil {
		return nil, err
	}
	requests.threaded.Store(true)
	s.core, err = enter(true)
	return s, err
}

func mpiSessionFinalize(s *Session) error { return cmp.Or(s.sendBuffer.flush(), leave()) }

func mpiSessionGetInfo(*Session) (*Info, error) {
	return newInfo(info.Pair{Key: "thread_level", Value: "MPI_THREAD_MULTIPLE"}, memoryKinds), nil
}

func mpiSessionGetNumPsets(*Session, *Info) (int, error) { return len(processSets), nil }

func mpiSessionGetNthPset(_ *Session, _ *Info, n, room int, out address) (int, error) {
	switch {
	case n < 0 || n >= len(processSets):
		return 0, fault.New(fault.Arg, "n is %d, and there are %d process sets", n, len(processSets))
	case room < 0:
		return 0, fault.New(fault.Arg, "pset_len is %d", room)
	}
	_, err := out.setText(processSets[n], room, "pset_name")
	return len(processSets[n]) + 1, err
}

// processSet ignores case, as other implementations do.
func (s *Session) processSet(name string) (*group.Group, error) {
	i := slices.IndexFunc(processSets, func(set string) bool { return strings.EqualFold(set, name) })
	if i < 0 {
		return nil, fault.New(fault.Arg, "there is no process set %q", name)
	}
	return []*group.Group{s.core.World.Local, s.core.Self.Local}[i], nil
}

func mpiSessionGetPsetInfo(s *Session, name string) (*Info, error) {
	members, err := s.processSet(name)
	if err != nil {
		return nil, err
	}
	return newInfo(info.Pair{Key: "mpi_size", Value: strconv.Itoa(members.Size())}), nil
}

func mpiGroupFromSessionPset(s *Session, name string) (*Group, error) {
	members, err := s.processSet(name)
	return &Group{Group: members, session: s}, err
}
