package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/derive"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// made returns the outcome of a constructor.
func (c *Comm) made(op string, core *comm.Comm, err error) (*Comm, error) {
	return c.wrap(core), c.core.Fail(op, err)
}

// Dup returns a communicator with the same ranks and topology, and messages of its own. Like
// every constructor it is a collective call, but it sends nothing and never waits.
func (c *Comm) Dup() (*Comm, error) {
	core, err := derive.Dup(c.core)
	return c.made("Dup", core, err)
}

// Split returns a communicator of the ranks that pass the same color, ordered by key and then
// as they were. A color is not negative, except that [Undefined] gives nil.
//
// On an intercommunicator it joins the ranks of one color in the two groups, and gives nil
// if only one group has that color.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	core, err := derive.Split(ctx, c.core, color, key)
	return c.made("Split", core, err)
}

// SplitByHost is [Comm.Split] with a color for each host.
func (c *Comm) SplitByHost(ctx context.Context, key int) (*Comm, error) {
	core, err := derive.Split(ctx, c.core, derive.HostColor(c.core), key)
	return c.made("SplitByHost", core, err)
}

// Create returns a communicator of a group of the ranks of c, and nil to a rank outside the
// group. All ranks call it, and those that pass different groups pass disjoint ones.
func (c *Comm) Create(ctx context.Context, g Group) (*Comm, error) {
	var core *comm.Comm
	members, err := g.in(c.session)
	if err == nil {
		core, err = derive.Create(ctx, c.core, members)
	}
	return c.made("Create", core, err)
}

// CreateGroup is [Comm.Create], called by the members of the group alone. Calls that may
// overlap in time need different tags, which have nothing to do with those of messages.
func (c *Comm) CreateGroup(ctx context.Context, g Group, tag int) (*Comm, error) {
	var core *comm.Comm
	members, err := g.in(c.session)
	if err == nil {
		core, err = derive.CreateGroup(ctx, c.core, members, tag)
	}
	return c.made("CreateGroup", core, err)
}

// CreateFromGroup is [Comm.CreateGroup] without a communicator to start from.
func (s *Session) CreateFromGroup(ctx context.Context, g Group, tag string) (*Comm, error) {
	var core *comm.Comm
	members, err := g.in(s)
	if err == nil {
		core, err = derive.FromGroup(ctx, &s.core.Process, members, tag)
	}
	return s.world.wrap(core), fault.In("CreateFromGroup", "", err)
}

// Compare returns how two communicators are related.
func (c *Comm) Compare(other *Comm) Relation { return derive.Compare(c.core, other.core) }
