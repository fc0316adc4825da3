package plan

// nobody stands for no rank.
const nobody = -1

// placeOwn puts this rank's block among those of an all-gather, and returns them.
func placeOwn(b *Builder, s *Shape, v *Blocks) layout {
	all := layoutIn(Dst, s, recvs(s, v))
	if !s.InPlace {
		b.keep(all.at(s.Rank), single(Src, s, sends(s, v)))
	}
	return all
}

// allgatherRing moves every block once round the ring. Cost: (p - 1)(α + nβ).
func allgatherRing(b *Builder, s *Shape, v *Blocks) {
	all := placeOwn(b, s, v)
	passRound(b, s, nobody, all.at)
}

// allgatherDoubling has pairs of ranks swap all that they hold. It needs p to be a power of
// two. Cost: α log p + (p - 1)nβ.
func allgatherDoubling(b *Builder, s *Shape, v *Blocks) {
	placeOwn(b, s, v)
	for d := 1; d < s.Size; d *= 2 {
		peer, mine := s.Rank^d, s.Rank&^(d-1)
		b.exchange(peer, Dst.Span((mine^d)*s.Bytes, d*s.Bytes), peer, Dst.Span(mine*s.Bytes, d*s.Bytes))
	}
}

// allgatherBruck doubles what each rank holds at every step, for any p. Irregular blocks
// are staged end to end. Cost: α log p + (p - 1)nβ.
func allgatherBruck(b *Builder, s *Shape, v *Blocks) {
	all := placeOwn(b, s, v)
	if all.list == nil {
		passDoubling(b, s, nobody, b.stage(&all), all.packed)
		return
	}
	b.slices(&all, s.Piece(stagePiece/s.Size), func() {
		held := b.stage(&all)
		b.Copy(bound(all.packed).between(held, s.Rank, s.Rank+1), all.at(s.Rank))
		passDoubling(b, s, nobody, held, all.packed)
		all.staged(held, s.Rank, b.Copy)
	})
}

// pass starts the receive and the send of one step of an all-gather. A rank that is full
// has every block already, and receives none.
func pass(b *Builder, s *Shape, full, distance int, in, out Span) {
	if s.Rank != full {
		b.get(s.ahead(-distance), in)
	}
	if to := s.ahead(distance); to != full {
		b.put(to, out)
	}
}

// passRound gives every rank every block, each starting with its own, in p-1 steps.
func passRound(b *Builder, s *Shape, full int, block func(rank int) Span) {
	for step := range s.Size - 1 {
		pass(b, s, full, 1, block(s.ahead(-step-1)), block(s.ahead(-step)))
		b.EndRound()
	}
}

// passDoubling does the same in log p steps, for blocks that lie end to end in buf. A rank
// holds a run of blocks that ends with its own; a run that wraps round travels as two
// messages, which saves rotating the buffer.
func passDoubling(b *Builder, s *Shape, full int, buf Span, at bound) {
	for d := 1; d < s.Size; d *= 2 {
		n := min(d, s.Size-d)
		run := func(last int) (head, tail Span) {
			first := last + 1 - n
			return at.between(buf, max(first, 0), last+1), at.between(buf, s.Size+min(first, 0), s.Size)
		}
		inHead, inTail := run(s.ahead(-d))
		outHead, outTail := run(s.Rank)
		pass(b, s, full, d, inHead, outHead)
		pass(b, s, full, d, inTail, outTail)
		b.EndRound()
	}
}
