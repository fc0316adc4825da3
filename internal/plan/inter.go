package plan

// On an intercommunicator, data crosses between the groups at their leaders, the first rank
// of each, unless every rank needs something of its own. The remote leader is rank s.Size.

// bcastInter sends the buffer to the other group's leader, which broadcasts it.
// Cost: α + nβ, and a broadcast.
func bcastInter(b *Builder, s *Shape, _ *Blocks) {
	buf := Dst.Span(0, s.Bytes)
	switch s.Root {
	case Idle:
	case s.Rank:
		b.put(s.Size, buf)
	default:
		if s.Rank == 0 {
			b.get(s.Root, buf)
			b.EndRound()
		}
		local := Shape{Kind: Bcast, Rank: s.Rank, Size: s.Size, Bytes: s.Bytes}
		if fillsPipe(&local) {
			bcastChain(b, &local, nil)
		} else {
			bcastBinomial(b, &local, nil)
		}
	}
}

// allgatherInter sends each rank's block to every remote rank. Cost: p(α + nβ).
func allgatherInter(b *Builder, s *Shape, v *Blocks) {
	in := layoutIn(Dst, s, v.Recv)
	shift(b, s, window, in.at, func(int) Span { return v.Send[0] })
}

// reduceToLeader reduces a piece of the local group's Src, and returns where the leader
// has the result.
func reduceToLeader(b *Builder, t *tree, off, n int) (sum Span) {
	if t.parent < 0 {
		sum = b.Temp(n)
	}
	t.reduce(b, sum, Src.Span(off, n))
	return sum
}

// reduceInter reduces up a tree in one group, whose leader sends the result to the root.
// Cost: (α + nβ)(log p + 1).
func reduceInter(b *Builder, s *Shape, _ *Blocks) {
	if s.Root == Idle {
		return
	}
	var t tree
	t.init(s, 0)
	b.Pieces(s.Bytes, s.Piece(linkPiece), func(off, n int) {
		if s.Root == s.Rank {
			b.Recv(s.Size, Dst.Span(off, n))
		} else if sum := reduceToLeader(b, &t, off, n); s.Rank == 0 {
			b.Send(s.Root, sum)
		}
		b.EndRound()
	})
}

// allreduceInter reduces up a tree in each group; the leaders swap results, and broadcast
// them. Cost: (α + nβ)(2 log p + 1).
func allreduceInter(b *Builder, s *Shape, _ *Blocks) {
	var t tree
	t.init(s, 0)
	b.Pieces(s.Bytes, s.Piece(linkPiece), func(off, n int) {
		if sum := reduceToLeader(b, &t, off, n); s.Rank == 0 {
			b.exchange(s.Size, Dst.Span(off, n), s.Size, sum)
		}
		t.bcast(b, Dst.Span(off, n))
	})
}

// reduceScatterInter is like allreduceInter, but a leader sends each part of the result only
// to its owner. The groups agree on the whole length, though not on its blocks, so the
// pieces take no notice of blocks. Cost: (α + nβ)(log p + 2) + pα for n bytes in all.
func reduceScatterInter(b *Builder, s *Shape, v *Blocks) {
	var t tree
	t.init(s, 0)
	in, piece, base := operands(s, v), s.Piece(linkPiece), b.Scratch
	total, owner := in.packed(s.Size), 0
	end := func(i int) int { return in.at(i).Off + in.at(i).Len }
	for off := 0; off < total; {
		for end(owner) <= off {
			owner++
		}
		n, times := min(piece, total-off), max((end(owner)-off)/piece, 1)
		pass := func() {
			var result Span
			if sum := reduceToLeader(b, &t, off, n); s.Rank == 0 {
				result = b.Temp(n)
				b.exchange(s.Size, result, s.Size, sum)
			}
			for i := owner; i < s.Size && in.at(i).Off < off+n; i++ {
				lo, hi := max(in.at(i).Off, off), min(end(i), off+n)
				part, mine := result.Sub(lo-off, hi-lo), Dst.Span(lo-in.at(i).Off, hi-lo)
				switch {
				case s.Rank == 0 && i == 0:
					b.Copy(mine, part)
				case s.Rank == 0:
					b.put(i, part)
				case s.Rank == i:
					b.get(0, mine)
				}
			}
			b.EndRound()
		}
		b.reusing(base, func() { b.Repeat(times, piece, pass) })
		off += times * n
	}
}
