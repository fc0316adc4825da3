package plan

// reduceBinomial combines pieces up a tree. Cost: (α + nβ) log p.
func reduceBinomial(b *Builder, s *Shape, _ *Blocks) {
	var t tree
	t.init(s, s.Root)
	b.Pieces(s.Bytes, s.Piece(linkPiece), func(off, n int) {
		t.reduce(b, Dst.Span(off, n), s.Input().Span(off, n))
	})
}

// reduceChain pipelines pieces of m bytes towards the root, from the first rank and from
// the last, which keeps the order of the operands. Cost: (n/m + p - 2)(α + mβ), and up to
// twice that for a root in the middle.
func reduceChain(b *Builder, s *Shape, _ *Blocks) {
	piece := s.Piece(linkPiece)
	tmp, acc := b.Temp(min(piece, s.Bytes)), b.Temp(min(piece, s.Bytes))
	b.Pieces(s.Bytes, piece, func(off, n int) {
		mine, theirs, sum := s.Input().Span(off, n), tmp.Sub(0, n), acc.Sub(0, n)
		if s.Rank == s.Root {
			sum = Dst.Span(off, n)
		}
		if 0 < s.Rank && s.Rank <= s.Root {
			b.Recv(s.Rank-1, theirs)
			b.EndRound()
			b.Reduce(sum, theirs, mine)
			mine = sum
		}
		if s.Root <= s.Rank && s.Rank < s.Size-1 {
			b.Recv(s.Rank+1, theirs)
			b.EndRound()
			b.Reduce(sum, mine, theirs)
			mine = sum
		}
		switch {
		case s.Rank < s.Root:
			b.Send(s.Rank+1, mine)
		case s.Rank > s.Root:
			b.Send(s.Rank-1, mine)
		default:
			b.Copy(sum, mine)
		}
		if mine != sum { // an end of the chain, which no receive holds back
			b.EndRound()
		}
	})
}

// reduceHalving scatters the reduction by recursive halving, and gathers the result at the
// root (Rabenseifner's method). Cost: 2α log p + 2nβ, and α + nβ more unless p is a power
// of two.
func reduceHalving(b *Builder, s *Shape, _ *Blocks) {
	c := newCube(s, s.Root)
	b.Pieces(s.Bytes, s.Piece(stagePiece), func(off, n int) {
		at := func(i int) int { return evenCut(i, c.corners, n, s.Unit) }
		acc := Dst.Span(off, n)
		if s.Rank != s.Root {
			acc = b.Temp(n)
		}
		c.halve(b, acc, s.Input().Span(off, n), at)
		c.collect(b, acc, at, true)
	})
}

// allreduceBinomial reduces up a tree and broadcasts down it.
// Cost: 2(α + nβ) log p, with only 2p messages in all.
func allreduceBinomial(b *Builder, s *Shape, _ *Blocks) {
	var t tree
	t.init(s, 0)
	b.Pieces(s.Bytes, s.Piece(linkPiece), func(off, n int) {
		t.reduce(b, Dst.Span(off, n), s.Input().Span(off, n))
		t.bcast(b, Dst.Span(off, n))
	})
}

// allreduceDoubling has pairs of ranks swap and combine their whole operands; both put the
// lower ranks' on the left, and so get the same bits. Cost: (α + nβ) log p, and one step
// more unless p is a power of two.
func allreduceDoubling(b *Builder, s *Shape, _ *Blocks) {
	c := newCube(s, 0)
	b.Pieces(s.Bytes, s.Piece(linkPiece), func(off, n int) {
		acc, tmp := Dst.Span(off, n), b.Temp(n)
		mine := c.join(b, acc, s.Input().Span(off, n), tmp)
		for bit := 1; bit < c.corners && !c.sitsOut(); bit *= 2 {
			b.Send(c.across(bit), mine)
			b.merge(acc, mine, tmp, c.across(bit), c.corner&bit != 0)
			mine = acc
		}
		b.Copy(acc, mine) // a cube of one corner
		c.release(b, acc)
	})
}

// allreduceHalving scatters the reduction by recursive halving, and gathers the result by
// recursive doubling. Cost: 2α log p + 2nβ, and 2(α + nβ) more unless p is a power of two.
func allreduceHalving(b *Builder, s *Shape, _ *Blocks) {
	c := newCube(s, 0)
	b.Pieces(s.Bytes, s.Piece(stagePiece), func(off, n int) {
		at := func(i int) int { return evenCut(i, c.corners, n, s.Unit) }
		acc := Dst.Span(off, n)
		c.halve(b, acc, s.Input().Span(off, n), at)
		c.collect(b, acc, at, false)
		c.release(b, acc)
	})
}

// allreduceRing sends each rank's part of the data round the ring twice: to be reduced, and
// to be shared. It needs a commutative operation. Cost: 2(p - 1)α + 2nβ.
func allreduceRing(b *Builder, s *Shape, _ *Blocks) {
	b.Pieces(s.Bytes, s.Piece(linkPiece)*s.Size, func(off, n int) {
		at := bound(func(i int) int { return evenCut(i, s.Size, n, s.Unit) })
		in := func(i int) Span { return at.between(s.Input().Span(off, n), i, i+1) }
		out := func(i int) Span { return at.between(Dst.Span(off, n), i, i+1) }
		reduceRound(b, s, out(s.Rank), in, at(1))
		passRound(b, s, nobody, out)
	})
}

// reduceRound leaves in out the reduction of this rank's block, which has picked up an
// operand at each rank of the ring. No block is longer than longest.
func reduceRound(b *Builder, s *Shape, out Span, block func(rank int) Span, longest int) {
	if s.Size == 1 {
		b.Copy(out, block(0))
		return
	}
	tmp := [2]Span{b.Temp(longest), b.Temp(longest)}
	sum := block(s.ahead(-1))
	for step := 2; step <= s.Size; step++ {
		mine := block(s.ahead(-step))
		theirs := tmp[step%2].Sub(0, mine.Len)
		b.exchange(s.ahead(-1), theirs, s.ahead(1), sum)
		if sum = theirs; step == s.Size {
			sum = out
		}
		b.Reduce(sum, theirs, mine)
	}
}
