package group

import (
	"slices"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Relation is the result of Compare, numbered as in the standard ABI.
type Relation int

// The relations. Congruent holds only between communicators.
const (
	Identical Relation = 201 + iota // the same members in the same order
	Congruent
	Similar // the same members in another order
	Unequal
)

// A Triplet names the ranks First, First+Stride, and so on, as far as Last.
type Triplet struct{ First, Last, Stride int }

// Compare returns Identical, Similar or Unequal.
func Compare(a, b *Group) Relation {
	if a.size != b.size {
		return Unequal
	}
	if a.first == b.first && a.stride == b.stride && slices.Equal(a.peers, b.peers) {
		return Identical
	}
	if !b.Contains(a) {
		return Unequal
	}
	return Similar
}

// Contains reports whether every member of sub is a member of g.
func (g *Group) Contains(sub *Group) bool {
	for rank := range sub.size {
		if g.Rank(sub.Peer(rank)) < 0 {
			return false
		}
	}
	return true
}

// Concat returns the members of a and then those of b. The groups must be disjoint.
func Concat(a, b *Group) *Group {
	if b.size == 0 {
		return a
	}
	if a.size == 0 {
		return b
	}
	if stride := b.Peer(0) - a.Peer(a.size-1); a.spacedBy(stride) && b.spacedBy(stride) {
		return Range(a.first, stride, a.size+b.size)
	}
	return adopt(b.appendTo(a.appendTo(make([]int, 0, a.size+b.size))))
}

func (g *Group) spacedBy(stride int) bool {
	return g.peers == nil && (g.size == 1 || g.stride == stride)
}

func (g *Group) appendTo(peers []int) []int {
	for rank := range g.size {
		peers = append(peers, g.Peer(rank))
	}
	return peers
}

// Union returns the members of a, and then those of b that are not in a.
func Union(a, b *Group) *Group { return Concat(a, Difference(b, a)) }

// Intersection returns the members of a that are in b, in a's order.
func Intersection(a, b *Group) *Group {
	return a.filter(func(rank int) bool { return b.Rank(a.Peer(rank)) >= 0 })
}

// Difference returns the members of a that are not in b, in a's order.
func Difference(a, b *Group) *Group {
	return a.filter(func(rank int) bool { return b.Rank(a.Peer(rank)) < 0 })
}

func (g *Group) filter(keep func(rank int) bool) *Group {
	var peers []int
	for rank := range g.size {
		if keep(rank) {
			peers = append(peers, g.Peer(rank))
		}
	}
	return adopt(peers)
}

// Incl returns the members with the given ranks, in that order. The ranks must be distinct.
func (g *Group) Incl(ranks []int) (*Group, error) {
	peers := make([]int, len(ranks))
	for i, rank := range ranks {
		if err := g.checkRank(rank); err != nil {
			return nil, err
		}
		peers[i] = g.Peer(rank)
	}
	sorted := slices.Sorted(slices.Values(ranks))
	for i := 1; i < len(sorted); i++ {
		if sorted[i] == sorted[i-1] {
			return nil, fault.New(fault.Rank, "rank %d is named twice", sorted[i])
		}
	}
	return adopt(peers), nil
}

// Excl returns the members other than those with the given ranks, which must be distinct.
func (g *Group) Excl(ranks []int) (*Group, error) { return g.without(g.Incl(ranks)) }

// RangeIncl is Incl for the ranks that the triplets name.
func (g *Group) RangeIncl(triplets []Triplet) (*Group, error) {
	var ranks []int
	for _, t := range triplets {
		n, err := g.count(t)
		if err != nil {
			return nil, err
		}
		if len(triplets) == 1 && g.peers == nil {
			return Range(g.Peer(t.First), g.stride*t.Stride, n), nil
		}
		if len(ranks) > g.size {
			break // some rank is named twice, and Incl will say which
		}
		for i := range n {
			ranks = append(ranks, t.First+i*t.Stride)
		}
	}
	return g.Incl(ranks)
}

// RangeExcl is Excl for the ranks that the triplets name.
func (g *Group) RangeExcl(triplets []Triplet) (*Group, error) {
	return g.without(g.RangeIncl(triplets))
}

func (g *Group) without(excluded *Group, err error) (*Group, error) {
	if err != nil {
		return nil, err
	}
	return Difference(g, excluded), nil
}

// count checks a triplet and returns how many ranks it names.
// Last may lie outside the group as long as no named rank does.
func (g *Group) count(t Triplet) (int, error) {
	if t.Stride == 0 {
		return 0, fault.New(fault.Arg, "the range from %d to %d has stride 0", t.First, t.Last)
	}
	if err := g.checkRank(t.First); err != nil {
		return 0, err
	}
	if t.Stride > 0 && t.Last < t.First || t.Stride < 0 && t.Last > t.First {
		return 0, fault.New(fault.Arg, "stride %d does not lead from %d to %d", t.Stride, t.First, t.Last)
	}
	steps := (t.Last - t.First) / t.Stride
	return steps + 1, g.checkRank(t.First + steps*t.Stride)
}

// Translate returns the rank in to of g's member with the given rank, or -1 if it has none.
func (g *Group) Translate(rank int, to *Group) (int, error) {
	if err := g.checkRank(rank); err != nil {
		return -1, err
	}
	return to.Rank(g.Peer(rank)), nil
}

func (g *Group) checkRank(rank int) error {
	if rank < 0 || rank >= g.size {
		return fault.New(fault.Rank, "rank %d is not in a group of %d", rank, g.size)
	}
	return nil
}
