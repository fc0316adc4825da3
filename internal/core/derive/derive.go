// Package derive makes communicators from others and from groups.
//
// Every function is collective, but since members compute the new id (see comm.ID), only
// those that take a context send anything. They return nil for a rank that is left out.
package derive

import (
	"cmp"
	"context"
	"hash/fnv"
	"math/rand/v2"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// Dup returns a communicator with the same groups and topology.
func Dup(c *comm.Comm) (*comm.Comm, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	dup := comm.New(c.Process, c.NextID(), "duplicate", c.Local, c.Remote)
	dup.Topology, dup.Neighbors = c.Topology, c.Neighbors
	return dup, nil
}

// Create returns a communicator of a subgroup. Ranks that pass different groups pass
// disjoint ones. It waits only on an intercommunicator, to learn the remote subgroup.
func Create(ctx context.Context, c *comm.Comm, g *group.Group) (*comm.Comm, error) {
	if err := checkSubgroup(c, g); err != nil {
		return nil, err
	}
	if c.Remote == nil {
		return subset(c, "subset", g), nil
	}
	color, rank := 0, g.Rank(c.Engine.Self)
	if rank < 0 {
		color = comm.Undefined
	}
	return Split(ctx, c, color, rank)
}

func subset(c *comm.Comm, name string, g *group.Group) *comm.Comm {
	id := c.NextID().With(c.Fingerprint(g))
	if g.Rank(c.Engine.Self) < 0 {
		return nil
	}
	return comm.New(c.Process, id, name, g, nil)
}

// CreateGroup is Create, called by the members of g alone. Calls that may overlap in time
// need different tags.
func CreateGroup(ctx context.Context, c *comm.Comm, g *group.Group, tag int) (*comm.Comm, error) {
	if err := cmp.Or(checkIntra(c), checkSubgroup(c, g), checkTag(tag)); err != nil {
		return nil, err
	}
	return convene(ctx, c.Process, c, g, c.ID().With(subgroupCalls).With(uint64(tag)))
}

// FromGroup returns a communicator of g that has no parent. The members of g call it.
func FromGroup(ctx context.Context, p *comm.Process, g *group.Group, tag string) (*comm.Comm, error) {
	return convene(ctx, p, nil, g, idOfTag(tag).With(subgroupCalls))
}

// These keep the ids of meeting places apart from those that NextID counts out.
const (
	subgroupCalls = 1<<63 + iota
	leaderCalls
	shrinkCalls
)

func idOfTag(tag string) comm.ID {
	hash := fnv.New64a()
	hash.Write([]byte(tag))
	return comm.ID(hash.Sum64())
}

// convene makes a communicator for ranks that share no count of their calls. The first of
// them draws an id, and tells the others at a meeting place that later calls may use again.
func convene(ctx context.Context, p *comm.Process, parent *comm.Comm, g *group.Group, place comm.ID) (*comm.Comm, error) {
	if g.Rank(p.Engine.Self) < 0 {
		return nil, nil
	}
	id, all := []int{int(rand.Uint64())}, meeting(p, place, g)
	all.Serve(parent)
	if err := bcast(ctx, all, id, 0); err != nil {
		return nil, err
	}
	return comm.New(p, comm.ID(id[0]), "subset", g, nil), nil
}

// meeting returns a communicator for the few messages of one call. It takes no shared
// memory, and so need not be closed.
func meeting(p *comm.Process, place comm.ID, g *group.Group) *comm.Comm {
	c := comm.New(p, place.With(p.Fingerprint(g)), "new communicator", g, nil)
	c.Shared = false
	p.Engine.Unlist(&c.Collectives)
	return c
}

// Compare returns how two communicators are related.
func Compare(a, b *comm.Comm) group.Relation {
	switch {
	case a == b:
		return group.Identical
	case a.Process != b.Process || (a.Remote == nil) != (b.Remote == nil):
		return group.Unequal
	}
	relation := max(group.Congruent, group.Compare(a.Local, b.Local))
	if a.Remote != nil {
		relation = max(relation, group.Compare(a.Remote, b.Remote))
	}
	return relation
}

func bcast(ctx context.Context, c *comm.Comm, words []int, root int) error {
	return coll.Do(ctx, c, &coll.Call{Kind: plan.Bcast, Recv: bytesOf(words), Root: root})
}

// bytesOf describes a slice whose elements hold no pointers.
func bytesOf[T any](s []T) datatype.Buffer {
	data := unsafe.SliceData(s)
	return datatype.Buffer{Ptr: unsafe.Pointer(data), Count: len(s) * int(unsafe.Sizeof(*data)), Type: datatype.Byte}
}

func checkIntra(c *comm.Comm) error {
	if c.Remote != nil {
		return fault.New(fault.Comm, "the call is not defined for an intercommunicator")
	}
	return c.Check()
}

func checkSubgroup(c *comm.Comm, g *group.Group) error {
	if !c.Local.Contains(g) {
		return fault.New(fault.Group, "the group has members outside the communicator")
	}
	return c.Check()
}

func checkTag(tag int) error {
	if uint(tag) > comm.MaxTag {
		return fault.New(fault.Tag, "tag %d is not between 0 and %d", tag, comm.MaxTag)
	}
	return nil
}

func checkRank(what string, rank, size int) error {
	if rank < 0 || rank >= size {
		return fault.New(fault.Rank, "%s %d is not between 0 and %d", what, rank, size-1)
	}
	return nil
}
