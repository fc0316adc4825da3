package plan

// Here n is the length of one rank's block.

// operands returns the input of a reduce-scatter, cut into the blocks of the local ranks.
func operands(s *Shape, v *Blocks) layout {
	return layout{area: s.Input(), n: s.Size, each: s.Bytes, list: recvs(s, v)}
}

// reduceSlices calls body to reduce each slice of this rank's block into out. In place, a
// result overwrites the start of the input, and so waits in Scratch until its slice is
// done; by then all the input up to its end has been used.
func reduceSlices(b *Builder, s *Shape, in *layout, width int, body func(out Span)) {
	b.slices(in, width, func() {
		result := Dst.Span(in.off, in.at(s.Rank).Len)
		out := result
		if s.InPlace {
			out = b.Temp(result.Len)
		}
		body(out)
		b.Copy(result, out)
	})
}

func (l *layout) longest() int {
	most := 0
	for i := range l.n {
		most = max(most, l.at(i).Len)
	}
	return most
}

// reduceScatterRing passes each block round the ring to its owner. It needs a commutative
// operation. Cost: (p - 1)(α + nβ).
func reduceScatterRing(b *Builder, s *Shape, v *Blocks) {
	in := operands(s, v)
	reduceSlices(b, s, &in, s.Piece(linkPiece), func(out Span) {
		reduceRound(b, s, out, in.at, in.longest())
	})
}

// reduceScatterPairwise sends each block straight to its owner. Operands arrive from ever
// lower ranks, and then from the highest down, so two sums keep their order.
// Cost: (p - 1)(α + nβ).
func reduceScatterPairwise(b *Builder, s *Shape, v *Blocks) {
	in := operands(s, v)
	reduceSlices(b, s, &in, s.Piece(linkPiece), func(out Span) {
		low, high, theirs := in.at(s.Rank), b.Temp(out.Len), b.Temp(out.Len)
		for k := 1; k < s.Size; k++ {
			from, to := s.ahead(-k), s.ahead(k)
			b.put(to, in.at(to))
			switch {
			case from < s.Rank:
				b.merge(out, low, theirs, from, true)
				low = out
			case from == s.Size-1:
				b.get(from, high)
				b.EndRound()
			default:
				b.merge(high, high, theirs, from, true)
			}
		}
		if s.Rank == s.Size-1 {
			b.Copy(out, low)
		} else {
			b.Reduce(out, low, high)
		}
	})
}

// reduceScatterHalving stages the blocks in the order in which recursive halving deals
// them out. Cost: α log p + pnβ, and 2α + pnβ more unless p is a power of two.
func reduceScatterHalving(b *Builder, s *Shape, v *Blocks) {
	in, c := operands(s, v), newCube(s, 0)
	b.slices(&in, s.Piece(stagePiece/s.Size), func() {
		acc := b.Temp(in.packed(s.Size))
		var mine, mates Span
		c.deal(&in, c.corners, func(rank, off int) {
			place := acc.Sub(off, in.at(rank).Len)
			b.Copy(place, in.at(rank))
			switch rank {
			case s.Rank:
				mine = place
			case c.mate:
				mates = place
			}
		})
		c.halve(b, acc, acc, func(slot int) int { return c.deal(&in, slot, func(int, int) {}) })
		if c.sitsOut() {
			c.release(b, Dst.Span(in.off, mine.Len))
			return
		}
		b.Copy(Dst.Span(in.off, mine.Len), mine)
		c.release(b, mates)
	})
}

// deal visits the blocks that belong to the slots below end, with their offsets when laid
// end to end, and returns their length.
func (c *cube) deal(l *layout, end int, visit func(rank, off int)) (off int) {
	for slot := range end {
		corner := c.slot(slot)
		for rank := c.firstOf(corner); rank < c.firstOf(corner+1); rank++ {
			visit(rank, off)
			off += l.at(rank).Len
		}
	}
	return off
}
