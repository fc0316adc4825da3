package mpi

import (
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
)

// Undefined is the rank of a process in a group that it is not in, and the color with
// which a rank stays out of a split.
const Undefined = comm.Undefined

// A Relation is the result of comparing two groups or communicators.
type Relation = group.Relation

// The relations.
const (
	Identical = group.Identical // one communicator, or groups of the same members in the same order
	Congruent = group.Congruent // two communicators of identical groups
	Similar   = group.Similar   // the same members in another order
	Unequal   = group.Unequal
)

// A Group is an immutable ordered set of the processes that one session knows. Its methods
// involve no other rank, and it needs no Close. The zero Group is empty.
type Group struct {
	core    *group.Group
	session *Session
}

// A RankRange is the ranks First, First+Stride, and so on, as far as Last.
type RankRange = group.Triplet

// Group returns the communicator's ranks; for an intercommunicator, the local ones.
func (c *Comm) Group() Group { return Group{c.core.Local, c.session} }

func (g Group) members() *group.Group {
	if g.core == nil {
		return group.Range(0, 1, 0)
	}
	return g.core
}

// in returns the members of a group, which must belong to the session.
func (g Group) in(s *Session) (*group.Group, error) {
	if g.session != s && g.session != nil && s != nil {
		return nil, fault.New(fault.Group, "the group belongs to another session")
	}
	return g.members(), nil
}

// Size returns the number of members.
func (g Group) Size() int { return g.members().Size() }

// Rank returns this process's rank in the group, or [Undefined].
func (g Group) Rank() int {
	if g.core == nil || g.session == nil {
		return Undefined
	}
	return defined(g.core.Rank(g.session.core.Engine.Self))
}

func defined(rank int) int {
	if rank < 0 {
		return Undefined
	}
	return rank
}

func (g Group) derived(op string, core *group.Group, err error) (Group, error) {
	if err != nil {
		return Group{}, fault.In(op, "", err)
	}
	return Group{core, g.session}, nil
}

// Incl returns the members with the given ranks, which must be distinct, in that order.
func (g Group) Incl(ranks ...int) (Group, error) {
	core, err := g.members().Incl(ranks)
	return g.derived("Incl", core, err)
}

// Excl returns the members other than those with the given ranks, which must be distinct.
func (g Group) Excl(ranks ...int) (Group, error) {
	core, err := g.members().Excl(ranks)
	return g.derived("Excl", core, err)
}

// RangeIncl is [Group.Incl] for ranges of ranks.
func (g Group) RangeIncl(ranges ...RankRange) (Group, error) {
	core, err := g.members().RangeIncl(ranges)
	return g.derived("RangeIncl", core, err)
}

// RangeExcl is [Group.Excl] for ranges of ranks.
func (g Group) RangeExcl(ranges ...RankRange) (Group, error) {
	core, err := g.members().RangeExcl(ranges)
	return g.derived("RangeExcl", core, err)
}

// Union returns the members of g, and then those of h that are not in g.
func (g Group) Union(h Group) (Group, error) { return g.combine("Union", h, group.Union) }

// Intersection returns the members of g that are in h, in the order of g.
func (g Group) Intersection(h Group) (Group, error) {
	return g.combine("Intersection", h, group.Intersection)
}

// Difference returns the members of g that are not in h, in the order of g.
func (g Group) Difference(h Group) (Group, error) {
	return g.combine("Difference", h, group.Difference)
}

func (g Group) combine(op string, h Group, with func(a, b *group.Group) *group.Group) (Group, error) {
	other, err := h.in(g.session)
	if err != nil {
		return g.derived(op, nil, err)
	}
	if g.session == nil {
		g.session = h.session
	}
	return g.derived(op, with(g.members(), other), nil)
}

// Translate returns the rank in another group of the member of g with the given rank, or
// [Undefined]. [ProcNull] stays as it is.
func (g Group) Translate(rank int, to Group) (int, error) {
	other, err := to.in(g.session)
	if err == nil && rank != ProcNull {
		rank, err = g.members().Translate(rank, other)
		rank = defined(rank)
	}
	if err != nil {
		return Undefined, fault.In("Translate", "", err)
	}
	return rank, nil
}

// Compare returns [Identical], [Similar] or [Unequal].
func (g Group) Compare(h Group) Relation {
	other, err := h.in(g.session)
	if err != nil {
		return Unequal
	}
	return group.Compare(g.members(), other)
}
