package plan

// single returns the one block that a rank sends to a gather or receives from a scatter.
func single(area Area, s *Shape, list []Span) Span {
	l := layoutIn(area, s, list)
	return l.at(0)
}

// gatherLinear has every rank send to the root. Cost: p(α + nβ), all of it at the root.
func gatherLinear(b *Builder, s *Shape, v *Blocks) {
	switch s.Root {
	case Idle:
	case s.Rank:
		all := layoutIn(Dst, s, recvs(s, v))
		serve(b, s, func(peer, i int) { b.get(peer, all.at(i)) })
		if !s.InPlace && s.Remote == 0 {
			b.keep(all.at(s.Rank), single(Src, s, sends(s, v)))
		}
	default:
		b.put(s.Root, single(Src, s, sends(s, v)))
	}
}

// scatterLinear has the root send to every rank. Cost: p(α + nβ), all of it at the root.
func scatterLinear(b *Builder, s *Shape, v *Blocks) {
	switch s.Root {
	case Idle:
	case s.Rank:
		all := layoutIn(Src, s, sends(s, v))
		serve(b, s, func(peer, i int) { b.put(peer, all.at(i)) })
		if !s.InPlace && s.Remote == 0 {
			b.keep(single(Dst, s, recvs(s, v)), all.at(s.Rank))
		}
	default:
		b.get(s.Root, single(Dst, s, recvs(s, v)))
	}
}

// serve starts the root's message for the block of each peer, a window at a time.
func serve(b *Builder, s *Shape, start func(peer, block int)) {
	first, n := s.peers()
	for i := range n {
		if i > 0 && i%window == 0 {
			b.EndRound()
		}
		if first+i != s.Rank {
			start(first+i, i)
		}
	}
}

// gatherBinomial collects the blocks up a tree. Cost: α log p + pnβ.
func gatherBinomial(b *Builder, s *Shape, _ *Blocks) {
	var t tree
	t.init(s, s.Root)
	all := layoutIn(Dst, s, nil)
	if t.parent < 0 && !s.InPlace {
		b.Copy(all.at(s.Rank), Src.Span(0, s.Bytes))
	}
	b.slices(&all, s.Piece(stagePiece/s.Size), func() {
		own := Src.Span(all.off, all.at(0).Len)
		switch {
		case t.parent < 0:
			held := b.stage(&all)
			t.gather(b, held, all.packed)
			all.staged(held, s.Rank, b.Copy)
		case t.n == 0:
			t.gather(b, own, all.packed)
		default:
			held := b.Temp((t.hi - t.lo) * own.Len)
			b.Copy(held.Sub(0, own.Len), own)
			t.gather(b, held, all.packed)
		}
	})
}

// scatterBinomial hands the blocks down a tree. Cost: α log p + pnβ.
func scatterBinomial(b *Builder, s *Shape, _ *Blocks) {
	var t tree
	t.init(s, s.Root)
	all := layoutIn(Src, s, nil)
	b.slices(&all, s.Piece(stagePiece/s.Size), func() {
		own := Dst.Span(all.off, all.at(0).Len)
		switch {
		case t.parent < 0:
			held := b.stage(&all)
			all.staged(held, s.Rank, func(block, place Span) { b.Copy(place, block) })
			t.scatter(b, held, all.packed)
		case t.n == 0:
			t.scatter(b, own, all.packed)
		default:
			held := b.Temp((t.hi - t.lo) * own.Len)
			t.scatter(b, held, all.packed)
			b.Copy(own, held.Sub(0, own.Len))
		}
	})
	if t.parent < 0 && !s.InPlace {
		b.Copy(Dst.Span(0, s.Bytes), all.at(s.Rank))
	}
}
