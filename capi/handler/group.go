package handler

import (
	"cmp"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/group"
)

// A Group is a group of processes.
type Group struct {
	object
	*group.Group
	session *Session // from which it derives, or nil
}

var emptyGroup Group

func defineGroups() {
	emptyGroup.Group = group.Of(nil)
	groups.define(groupConstants.out(stdGroupEmpty), &emptyGroup)
}

// newGroup gives MPI_GROUP_EMPTY for a group with no members.
func newGroup(session *Session, members *group.Group) *Group {
	if members.Size() == 0 {
		return &emptyGroup
	}
	return &Group{Group: members, session: session}
}

func (g *Group) derived(members *group.Group, err error) (*Group, error) {
	if err != nil {
		return nil, err
	}
	return newGroup(g.session, members), nil
}

func mpiGroupFree(*Group) error          { return nil }
func mpiGroupSize(g *Group) (int, error) { return g.Size(), nil }

func mpiGroupRank(g *Group) (int, error) {
	if g.Size() == 0 {
		return stdUndefined, nil
	}
	core, err := g.session.membership()
	if err != nil {
		return 0, err
	}
	return rankOrUndefined(g.Rank(core.Engine.Self)), nil
}

func rankOrUndefined(rank int) int {
	if rank < 0 {
		return stdUndefined
	}
	return rank
}

func mpiGroupCompare(a, b *Group) (int, error) { return int(group.Compare(a.Group, b.Group)), nil }

func mpiGroupUnion(a, b *Group) (*Group, error) {
	return newGroup(cmp.Or(a.session, b.session), group.Union(a.Group, b.Group)), nil
}

func mpiGroupIntersection(a, b *Group) (*Group, error) {
	return newGroup(a.session, group.Intersection(a.Group, b.Group)), nil
}

func mpiGroupDifference(a, b *Group) (*Group, error) {
	return newGroup(a.session, group.Difference(a.Group, b.Group)), nil
}

func mpiGroupIncl(g *Group, _ int, ranks []int) (*Group, error) { return g.derived(g.Incl(ranks)) }
func mpiGroupExcl(g *Group, _ int, ranks []int) (*Group, error) { return g.derived(g.Excl(ranks)) }

func mpiGroupRangeIncl(g *Group, n int, ranges address) (*Group, error) {
	return g.byRanges(n, ranges, g.RangeIncl)
}

func mpiGroupRangeExcl(g *Group, n int, ranges address) (*Group, error) {
	return g.byRanges(n, ranges, g.RangeExcl)
}

func (g *Group) byRanges(n int, ranges address, pick func([]group.Triplet) (*group.Group, error)) (*Group, error) {
	numbers := array{start: ranges, width: 4, name: "ranges"}
	if err := numbers.check(n); err != nil {
		return nil, err
	}
	triplets := make([]group.Triplet, n)
	for i := range triplets {
		triplets[i] = group.Triplet{First: numbers.get(3 * i), Last: numbers.get(3*i + 1), Stride: numbers.get(3*i + 2)}
	}
	return g.derived(pick(triplets))
}

func mpiGroupTranslateRanks(from *Group, _ int, ranks []int, to *Group, out array) error {
	for i, rank := range ranks {
		if rank != comm.ProcNull {
			translated, err := from.Translate(rank, to.Group)
			if err != nil {
				return err
			}
			rank = rankOrUndefined(translated)
		}
		ranks[i] = destValues.out(rank)
	}
	return out.store(ranks)
}
