// Package naming finds processes and published values by name, with no collective call.
//
// The names with which ranks start are known to all, from wire-up. Any other name lives at
// its home, the rank to which it hashes, whose engine answers while its program computes.
// An owner also keeps its own names, and is asked directly if the home has left.
package naming

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/wireup"
	"github.com/tutti-mpi/tutti/rendezvous"
)

// These keep the two kinds of name apart in one table.
const processPrefix, servicePrefix = "p", "s"

// A Service is one rank's access to names. It is safe for use from any goroutine.
type Service struct {
	// Settings give this process's name and the name server. Roster gives the names with
	// which the ranks started. Both may be replaced before the first use.
	Settings *setting.Values
	Roster   func() []wireup.Run

	job    job
	index  sync.Once
	names  []string
	ranks  map[string][]int
	server server
}

// New starts the service of a rank, in a world where every rank has its program's name.
// The id is reserved for its messages.
func New(world *comm.Comm, id comm.ID) *Service {
	name := setting.ProgramName()
	s := &Service{Settings: &setting.Values{Joining: setting.Joining{Name: name}}}
	s.Roster = func() []wireup.Run { return []wireup.Run{{Count: world.Size(), Name: name}} }
	s.job.start(world.Engine,
		engine.Channel{ID: uint64(id) &^ 1, Peers: world.Local, Rank: world.Rank(), Name: "names", Incidental: true})
	return s
}

// Close withdraws what was published at a name server. The engine is closed first.
func (s *Service) Close() {
	s.job.answering.Wait()
	s.server.close()
}

func (s *Service) started() map[string][]int {
	s.index.Do(func() {
		s.ranks = map[string][]int{}
		rank := 0
		for _, run := range s.Roster() {
			if s.ranks[run.Name] == nil {
				s.names = append(s.names, run.Name)
			}
			for end := min(rank+run.Count, s.job.size()); rank < end; rank++ {
				s.ranks[run.Name] = append(s.ranks[run.Name], rank)
			}
		}
	})
	return s.ranks
}

// Names returns the names with which ranks started, in the order of their first ranks.
func (s *Service) Names() []string {
	s.started()
	return slices.Clone(s.names)
}

func check(class fault.Class, name string) error {
	if err := setting.CheckName(name); err != nil {
		return fault.New(class, "%.40q: %w", name, err)
	} else if name == "" {
		return fault.New(class, "the name is empty")
	}
	return nil
}

// AddName gives this process one more name, which others may have too. It cannot be one
// with which other ranks started, since every rank has its own copy of those.
func (s *Service) AddName(ctx context.Context, name string) error {
	if err := check(fault.Arg, name); err != nil || name == s.Settings.Name {
		return err
	}
	if ranks := s.started()[name]; ranks != nil {
		return fault.New(fault.Arg, "rank %d started with the name %q, which therefore cannot be added", ranks[0], name)
	}
	_, err := s.job.ask(ctx, rendezvous.NameRequest{Op: rendezvous.Share, Name: processPrefix + name})
	return err
}

// Ranks returns the ranks of the world that have a name, in order, once there are at least
// so many. With 0 it does not wait, and may return none.
func (s *Service) Ranks(ctx context.Context, name string, least int) ([]int, error) {
	if err := check(fault.Arg, name); err != nil {
		return nil, err
	}
	if least < 0 || least > s.job.size() {
		return nil, fault.New(fault.Arg, "cannot wait for %d ranks in a world of %d", least, s.job.size())
	}
	if ranks := s.started()[name]; len(ranks) >= max(least, 1) {
		return slices.Clone(ranks), nil
	} else if ranks != nil {
		return nil, fault.New(fault.Name, "%d ranks started with the name %q, so there will never be %d", len(ranks), name, least)
	}
	reply, err := s.job.ask(ctx, rendezvous.NameRequest{Op: rendezvous.Lookup, Name: processPrefix + name, Least: least})
	var ranks []int
	for _, e := range reply.Entries {
		ranks = append(ranks, int(e.Owner))
	}
	return ranks, err
}

// Publish binds a value to a service's name, until it is unpublished or this rank leaves.
func (s *Service) Publish(ctx context.Context, name, value string) error {
	if len(value) > rendezvous.MaxValue {
		return fault.New(fault.Arg, "the value has %d bytes, and may have %d", len(value), rendezvous.MaxValue)
	}
	reply, err := s.ask(ctx, fault.Service, rendezvous.NameRequest{Op: rendezvous.Publish, Name: name, Value: value})
	if err == nil && reply.Outcome == rendezvous.Taken {
		return fault.New(fault.Service, "%q is published already", name)
	}
	return err
}

// Unpublish withdraws a name that this rank has published.
func (s *Service) Unpublish(ctx context.Context, name string) error {
	reply, err := s.ask(ctx, fault.Service, rendezvous.NameRequest{Op: rendezvous.Unpublish, Name: name})
	if err == nil && reply.Outcome == rendezvous.NotHeld {
		return fault.New(fault.Service, "this process has not published %q", name)
	}
	return err
}

// Lookup returns the value of a service's name, for which it may wait.
func (s *Service) Lookup(ctx context.Context, name string, wait bool) (string, error) {
	q := rendezvous.NameRequest{Op: rendezvous.Lookup, Name: name}
	if wait {
		q.Least = 1
	}
	reply, err := s.ask(ctx, fault.Name, q)
	if err != nil {
		return "", err
	} else if len(reply.Entries) == 0 {
		return "", fault.New(fault.Name, "nobody has published %q", name)
	}
	return reply.Entries[0].Value, nil
}

// ask puts a request about a service to the name server, or else to the job.
func (s *Service) ask(ctx context.Context, badName fault.Class, q rendezvous.NameRequest) (reply rendezvous.NameReply, err error) {
	if err := check(badName, q.Name); err != nil {
		return reply, err
	}
	if s.Settings.NameServer == "" {
		q.Name = servicePrefix + q.Name
		return s.job.ask(ctx, q)
	}
	directory, err := s.server.open(ctx, s.Settings)
	if err == nil {
		reply, err = directory.Ask(ctx, q)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return reply, canceled(ctx)
	case err == nil && reply.Outcome == rendezvous.NoRoom:
		return reply, fault.New(fault.NoMem, "the name server at %s is full", s.Settings.NameServer)
	}
	return reply, err
}

func canceled(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return fault.New(fault.Canceled, "%w: %w", ctx.Err(), cause)
	}
	return fault.New(fault.Canceled, "%w", context.Cause(ctx))
}

// A server is the connection to a name server, made when it is first needed.
type server struct {
	mu        sync.Mutex
	directory *rendezvous.Directory
	closed    bool
}

func (s *server) open(ctx context.Context, settings *setting.Values) (*rendezvous.Directory, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, fault.New(fault.Session, "the session is closed")
	case s.directory != nil && !s.directory.Ended():
		return s.directory, nil
	case s.directory != nil:
		s.directory.Close()
	}
	address, err := rendezvous.ParseAddress(settings.NameServer)
	if err != nil {
		return nil, fault.New(fault.Arg, "TUTTI_NAME_SERVER=%q: %w", settings.NameServer, err)
	}
	secret, err := settings.Secret()
	if err != nil {
		return nil, fault.New(fault.Arg, "TUTTI_NAME_SERVER: %w", err)
	}
	s.directory, err = rendezvous.OpenDirectory(ctx, address, secret, settings.PeerTimeout)
	return s.directory, err
}

func (s *server) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.directory != nil {
		s.directory.Close()
	}
}
