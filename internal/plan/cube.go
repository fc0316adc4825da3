package plan

import "math/bits"

// A cube is one rank's view of a hypercube over the ranks. If their number is no power of
// two, the first of them pair up, and one of each pair sits out. Corners keep the order of
// the ranks, and exchanges start between neighbours, so any operation may be used.
type cube struct {
	rank    int
	corners int
	pairs   int
	corner  int // of this rank, or of its mate
	mate    int // the other rank of the pair, or -1
	root    int // a rank that must not sit out
}

func newCube(s *Shape, root int) cube {
	c := cube{rank: s.Rank, corners: 1 << (bits.Len(uint(s.Size)) - 1), mate: -1, root: root}
	c.pairs = s.Size - c.corners
	c.corner = c.cornerOf(s.Rank)
	if c.corner < c.pairs {
		c.mate = s.Rank ^ 1
	}
	return c
}

func (c *cube) cornerOf(rank int) int { return max(rank/2, rank-c.pairs) }

// firstOf returns the lowest rank at a corner.
func (c *cube) firstOf(corner int) int { return corner + min(corner, c.pairs) }

// across returns the rank that acts for the corner along one dimension.
func (c *cube) across(bit int) int {
	if corner := c.corner ^ bit; corner != c.cornerOf(c.root) {
		return c.firstOf(corner)
	}
	return c.root
}

func (c *cube) sitsOut() bool { return c.across(0) != c.rank }

// slot returns the part of the data that halve leaves at a corner, and is its own inverse.
func (c *cube) slot(corner int) int {
	return int(bits.Reverse(uint(corner)) >> (bits.UintSize - bits.TrailingZeros(uint(c.corners))))
}

// join merges the operands of a pair, and returns where the corner's operand now is.
func (c *cube) join(b *Builder, acc, in, tmp Span) Span {
	switch {
	case c.mate < 0:
		return in
	case c.sitsOut():
		b.put(c.mate, in)
		b.EndRound()
	default:
		b.merge(acc, in, tmp, c.mate, c.mate < c.rank)
	}
	return acc
}

// release gives a rank that sat out its result.
func (c *cube) release(b *Builder, result Span) {
	switch {
	case c.mate < 0:
		return
	case c.sitsOut():
		b.get(c.mate, result)
	default:
		b.put(c.mate, result)
	}
	b.EndRound()
}

// halve reduces every rank's in, and leaves part slot(corner) of the result in acc. At each
// step a corner gives away half of what it still answers for.
func (c *cube) halve(b *Builder, acc, in Span, at bound) {
	tmp := b.Temp(in.Len)
	in = c.join(b, acc, in, tmp)
	if c.sitsOut() {
		return
	}
	lo := 0
	for bit, half := 1, c.corners/2; half > 0; bit, half = bit*2, half/2 {
		given, upper := lo+half, c.corner&bit != 0
		if upper {
			lo, given = given, lo
		}
		b.put(c.across(bit), at.between(in, given, given+half))
		b.merge(at.between(acc, lo, lo+half), at.between(in, lo, lo+half), tmp, c.across(bit), upper)
		in = acc
	}
	b.Copy(acc, in) // a cube of one corner
}

// collect retraces halve, so that the root, or else every corner, gets all of acc.
func (c *cube) collect(b *Builder, acc Span, at bound, rootOnly bool) {
	if c.sitsOut() {
		return
	}
	for bit, width := c.corners/2, 1; bit > 0; bit, width = bit/2, width*2 {
		lo := c.slot(c.corner) &^ (width - 1)
		mine, theirs := at.between(acc, lo, lo+width), at.between(acc, lo^width, (lo^width)+width)
		leaves := rootOnly && (c.corner^c.cornerOf(c.root))&bit != 0
		if leaves {
			theirs.Len = 0
		} else if rootOnly {
			mine.Len = 0
		}
		b.exchange(c.across(bit), theirs, c.across(bit), mine)
		if leaves {
			return
		}
	}
}
