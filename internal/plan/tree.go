package plan

import "math/bits"

// A tree is one rank's view of a binomial tree. It is made by splitting the ranks at a
// power of two, again and again, so that for any root each subtree is a run of ranks: its
// blocks lie together, and reductions keep their order and their association.
type tree struct {
	rank     int
	parent   int // or -1
	lo, hi   int // this rank's subtree
	n        int
	branches [32]branch // the largest first
}

type branch struct{ child, lo, hi int }

func (t *tree) init(s *Shape, root int) {
	t.rank, t.parent, t.lo, t.hi = s.Rank, -1, 0, s.Size
	for lo, hi, owner := 0, s.Size, root; hi-lo > 1; {
		mid := lo + 1<<(bits.Len(uint(hi-lo-1))-1)
		other := branch{mid, mid, hi}
		if owner >= mid {
			other = branch{lo, lo, mid}
		}
		switch s.Rank {
		case owner:
			t.branches[t.n] = other
			t.n++
		case other.child:
			t.parent, t.lo, t.hi = owner, other.lo, other.hi
		}
		if other.lo <= s.Rank && s.Rank < other.hi {
			owner = other.child
		}
		if s.Rank < mid {
			hi = mid
		} else {
			lo = mid
		}
	}
}

func (t *tree) children() []branch { return t.branches[:t.n] }

// bcast passes buf down the tree. An empty buf still travels, as a signal.
func (t *tree) bcast(b *Builder, buf Span) {
	if t.parent >= 0 {
		b.Recv(t.parent, buf)
		b.EndRound()
	}
	for _, c := range t.children() {
		b.Send(c.child, buf)
	}
	b.EndRound()
}

// signalUp starts a signal to the parent once all the children have sent theirs.
func (t *tree) signalUp(b *Builder) {
	for _, c := range t.children() {
		b.Recv(c.child, signal)
	}
	b.EndRound()
	if t.parent >= 0 {
		b.Send(t.parent, signal)
	}
}

// reduce combines every rank's in, and leaves the result in the root's out.
func (t *tree) reduce(b *Builder, out, in Span) {
	var tmp Span
	if t.n > 0 && t.parent >= 0 {
		out = b.Temp(in.Len)
	}
	if t.n > 1 || t.n == 1 && out == in {
		tmp = b.Temp(in.Len)
	}
	for i := t.n - 1; i >= 0; i-- {
		child := t.branches[i].child
		b.merge(out, in, tmp, child, child < t.rank)
		in = out
	}
	if t.parent < 0 {
		b.Copy(out, in)
		return
	}
	b.Send(t.parent, in)
	b.EndRound()
}

// part returns the blocks of a branch within held, which holds those of this subtree.
func (t *tree) part(held Span, c branch, at bound) Span {
	return held.Sub(at(c.lo)-at(t.lo), at(c.hi)-at(c.lo))
}

// scatter fills held with the blocks of this rank's subtree.
func (t *tree) scatter(b *Builder, held Span, at bound) {
	if t.parent >= 0 {
		b.get(t.parent, held)
		b.EndRound()
	}
	for _, c := range t.children() {
		b.put(c.child, t.part(held, c, at))
	}
	b.EndRound()
}

// gather is the reverse of scatter. This rank's own block is already in held.
func (t *tree) gather(b *Builder, held Span, at bound) {
	for _, c := range t.children() {
		b.get(c.child, t.part(held, c, at))
	}
	b.EndRound()
	if t.parent >= 0 {
		b.put(t.parent, held)
		b.EndRound()
	}
}
