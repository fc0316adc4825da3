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
	joiner     uintptr // the thread that opened it, if it has a world of its own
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

// namePrefix makes a process set of the processes that have a name.
const namePrefix = "name://"

// listedSets adds the names with which ranks started. Other names are sets too, but unlisted.
func (s *Session) listedSets() []string {
	sets := slices.Clone(processSets)
	for _, name := range s.core.Names.Names() {
		sets = append(sets, namePrefix+name)
	}
	return sets
}

func mpiSessionInit(in *Info, h *Errhandler) (*Session, error) {
	s := new(Session)
	err := s.choose(h, fault.Session)
	if err != nil {
		return nil, err
	}
	if level, given := in.hints().Get("thread_level"); given && !isThreadLevel(level) {
		return nil, fault.New(fault.InfoValue, "thread_level is %q, which is not the name of a level", level)
	}
	requests.threaded.Store(true)
	getenv, joins := in.environment()
	if joins {
		return s, s.join(getenv)
	}
	s.core, err = enter(true, getenv)
	return s, err
}

func isThreadLevel(name string) bool {
	return slices.Contains([]string{"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"}, name)
}

func mpiSessionFinalize(s *Session) error { return cmp.Or(s.sendBuffer.flush(), s.leave()) }

func mpiSessionGetInfo(*Session) (*Info, error) {
	return newInfo(info.Pair{Key: "thread_level", Value: "MPI_THREAD_MULTIPLE"}, memoryKinds), nil
}

func mpiSessionGetNumPsets(s *Session, _ *Info) (int, error) { return len(s.listedSets()), nil }

func mpiSessionGetNthPset(s *Session, _ *Info, n, room int, out address) (int, error) {
	sets := s.listedSets()
	switch {
	case n < 0 || n >= len(sets):
		return 0, fault.New(fault.Arg, "n is %d, and there are %d process sets", n, len(sets))
	case room < 0:
		return 0, fault.New(fault.Arg, "pset_len is %d", room)
	}
	_, err := out.setText(sets[n], room, "pset_name")
	return len(sets[n]) + 1, err
}

// processSet ignores case, as other implementations do.
func (s *Session) processSet(name string) (*group.Group, error) {
	if process, ok := strings.CutPrefix(name, namePrefix); ok {
		if ranks, err := s.core.Names.Ranks(forever, process, 0); err != nil || len(ranks) > 0 {
			return group.Of(ranks), err
		}
	}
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
