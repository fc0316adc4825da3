package mpi

import (
	"cmp"
	"context"
	"syscall"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/dynamic"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// OpenPort opens a port at which this process can [Comm.Accept] other groups, and returns its
// name. The name is a password: whoever knows it can connect. In a world on one host the
// port is on loopback, unless TUTTI_INTERFACE names other interfaces.
func (s *Session) OpenPort() (string, error) {
	name, err := s.core.Desk.Open()
	return name, fault.In("OpenPort", "", err)
}

// ClosePort closes a port. Calls that still wait there fail with [ErrPort]; communicators
// that it has given stay usable.
func (s *Session) ClosePort(port string) error {
	return fault.In("ClosePort", "", s.core.Desk.ClosePort(port))
}

func at(port string) func() (dynamic.Target, error) {
	return func() (dynamic.Target, error) { return dynamic.Target{Port: port}, nil }
}

// Accept waits for another group to [Comm.Connect] to a port that the root has opened, and
// returns an intercommunicator to it. All ranks call it; only the root uses the port.
func (c *Comm) Accept(ctx context.Context, port string, root int) (*Comm, error) {
	core, err := c.session.core.Desk.Accept(ctx, c.core, root, at(port))
	return c.made("Accept", core, err)
}

// Connect returns an intercommunicator to the group that accepts at a port, which may belong
// to any job. All ranks call it; only the root uses the port. It fails with [ErrPort] if the
// port is closed, or nobody accepts within TUTTI_START_TIMEOUT.
func (c *Comm) Connect(ctx context.Context, port string, root int) (*Comm, error) {
	core, err := c.session.core.Desk.Connect(ctx, c.core, root, at(port))
	return c.made("Connect", core, err)
}

// JoinSocket returns an intercommunicator to the process at the other end of a stream
// socket, such as a *net.TCPConn, which calls it too. Nothing else may use the socket
// meanwhile, and it is free again afterwards. This is MPI_Comm_join.
func (s *Session) JoinSocket(ctx context.Context, socket syscall.Conn) (*Comm, error) {
	var core *comm.Comm
	var joined error
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { core, joined = dynamic.Join(ctx, s.core.Self, int(fd)) })
	}
	if err != nil {
		joined = fault.New(fault.Arg, "%w", err)
	}
	return s.self.made("JoinSocket", core, joined)
}

// A Program is one part of a world that [Comm.Spawn] starts. Its fields are Args, the program
// and its arguments; Ranks; and optionally Dir, the working folder, by default the root's;
// Path, folders to search before those in PATH; and Hosts or HostFile, as for mpiexec.
type Program = dynamic.Program

// Spawn starts a new world, and returns an intercommunicator to it once all its ranks have
// called [Init]. They get theirs from [Session.Parent]. All ranks call it; only the root
// uses the programs. The root's launcher starts them, or if it has none, the tutti command in PATH.
func (c *Comm) Spawn(ctx context.Context, root int, programs ...Program) (*Comm, error) {
	core, err := c.session.core.Desk.Spawn(ctx, c.core, root, "tutti", func() ([]Program, error) { return programs, nil })
	return c.made("Spawn", core, err)
}

// UniverseSize returns how many processes, this world's among them, the launcher has room
// for, or 0 if it does not say.
func (s *Session) UniverseSize() int { return s.core.Desk.Universe() }

// Parent returns the intercommunicator to the group that has spawned this world, or nil.
func (s *Session) Parent() *Comm { return s.world.wrap(s.core.Parent) }

// Disconnect is [Comm.Close] for a communicator whose ranks are about to part: it waits until
// all have called it. The communicator is closed even if that fails.
func (c *Comm) Disconnect(ctx context.Context) error {
	err := c.core.Check()
	if err == nil {
		err = cmp.Or(coll.Do(ctx, c.core, &coll.Call{Kind: plan.Barrier}), c.core.Close())
	}
	return c.core.Fail("Disconnect", err)
}
