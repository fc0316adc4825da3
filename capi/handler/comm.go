package handler

import (
	"cmp"
	"strings"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/info"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// A Comm is a communicator.
type Comm struct {
	attributed
	errorPolicy
	*comm.Comm
	session    *Session // nil in the world of MPI_Init
	name       atomic.Pointer[string]
	hints      info.Info
	sendBuffer sendBuffer
}

// newComm wraps a communicator that has no parent. It returns nil for nil.
// The session, the hints and the error handler may be nil.
func newComm(session *Session, core *comm.Comm, hints *info.Info, h *Errhandler) (*Comm, error) {
	if core == nil {
		return nil, nil
	}
	c := &Comm{Comm: core, session: session}
	c.keepHints(hints)
	return c, c.choose(h, fault.Comm)
}

// child wraps a communicator that was made from c. It returns nil for nil.
func (c *Comm) child(core *comm.Comm, hints *info.Info) *Comm {
	child, _ := newComm(c.session, core, hints, c.chosen.Load()) // the handler suits c
	return child
}

// duplicate is child for a duplicate, which also gets copies of the attributes.
func (c *Comm) duplicate(core *comm.Comm, hints *info.Info) (*Comm, error) {
	copied := c.child(core, hints)
	comms.hold(copied)
	defer comms.release(copied)
	if err := c.copyAttributes(&copied.attributed); err != nil {
		return nil, cmp.Or(err, core.Close())
	}
	return copied, nil
}

func (c *Comm) answer() (rank, size int) { return c.Rank(), c.Size() }

func (c *Comm) verdict() verdict {
	if c == nil {
		return verdict{}
	}
	return verdict{c.errhandler(), c.word(), c.givenName()}
}

func (c *Comm) givenName() string {
	if name := c.name.Load(); name != nil {
		return *name
	}
	return ""
}

func mpiCommRank(c *Comm) (int, error) { return c.Rank(), nil }
func mpiCommSize(c *Comm) (int, error) { return c.Size(), nil }

func mpiCommFree(c *Comm) error {
	if err := c.clearAttributes(); err != nil {
		return err
	}
	parent.CompareAndSwap(c, nil)
	return cmp.Or(c.sendBuffer.flush(), c.Close())
}

func mpiCommSetName(c *Comm, name string) error {
	name = objectName(name)
	c.name.Store(&name)
	c.SetName(name)
	return nil
}

// objectName returns what the standard keeps of a name.
func objectName(name string) string {
	return strings.TrimRight(name[:min(len(name), stdMaxObjectName-1)], " ")
}

func mpiCommGetName(c *Comm, out address) (int, error) {
	name := "MPI_COMM_NULL"
	if c != nil {
		name = c.givenName()
	}
	return out.setText(name, stdMaxObjectName, "comm_name")
}

// keepHints keeps the hints that the standard reserves. A program learns that another
// was ignored from its absence in MPI_Comm_get_info.
func (c *Comm) keepHints(hints *info.Info) {
	for _, hint := range hints.Pairs() {
		if strings.HasPrefix(hint.Key, "mpi_") {
			_ = c.hints.Set(hint.Key, hint.Value) // it comes from an Info, and so is valid
		}
	}
}

func mpiCommSetInfo(c *Comm, in *Info) error {
	c.keepHints(in.hints())
	return nil
}

func mpiCommGetInfo(c *Comm) (*Info, error) {
	used := newInfo(memoryKinds)
	used.Update(&c.hints)
	return used, nil
}

func barrier(c *comm.Comm) error { return coll.Do(forever, c, &coll.Call{Kind: plan.Barrier}) }
