package plan

// alltoallLinear exchanges with a window of peers at once. Cost: p(α + nβ), in which the
// latencies of a window overlap.
func alltoallLinear(b *Builder, s *Shape, v *Blocks) { alltoall(b, s, v, window) }

// alltoallPairwise exchanges with one peer at a time, so that no link carries two large
// messages at once. Cost: (p - 1)(α + nβ).
func alltoallPairwise(b *Builder, s *Shape, v *Blocks) { alltoall(b, s, v, 1) }

// alltoallSliced is alltoallLinear for one slice of every block at a time. Little is on its
// way at once, so no queue builds up in front of a link, to overflow or to hold up the
// acknowledgements that go the other way. Cost: pnβ, and α a slice.
func alltoallSliced(b *Builder, s *Shape, v *Blocks) {
	if s.InPlace {
		alltoallLinear(b, s, v)
		return
	}
	b.Pieces(s.Bytes, max(linkPiece/s.Size, latencyBytes), func(off, n int) {
		slice := func(area Area, block int) Span { return area.Span(block*s.Bytes+off, n) }
		shift(b, s, window, func(i int) Span { return slice(Dst, i) }, func(i int) Span { return slice(Src, i) })
		b.keep(slice(Dst, s.Rank), slice(Src, s.Rank))
		b.EndRound()
	})
}

func alltoall(b *Builder, s *Shape, v *Blocks, atOnce int) {
	in := layoutIn(Dst, s, recvs(s, v))
	if s.InPlace {
		swapBlocks(b, s, &in, atOnce)
		return
	}
	out := layoutIn(Src, s, sends(s, v))
	shift(b, s, atOnce, in.at, out.at)
	if s.Remote == 0 {
		b.keep(in.at(s.Rank), out.at(s.Rank))
	}
}

// shift exchanges a block with every peer. In step k a rank sends k places ahead and
// receives from k places behind, so all ranks are equally busy.
func shift(b *Builder, s *Shape, atOnce int, in, out func(block int) Span) {
	first, n := s.peers()
	ring, start := max(s.Size, n), 0
	if s.Remote == 0 {
		start = 1
	}
	for lo := start; lo < ring; lo += atOnce {
		if lo > start {
			b.EndRound()
		}
		hi := min(lo+atOnce, ring)
		for k := lo; k < hi; k++ {
			if i := (s.Rank - k + ring) % ring; i < n {
				b.get(first+i, in(i))
			}
		}
		for k := lo; k < hi; k++ {
			if i := (s.Rank + k) % ring; i < n {
				b.put(first+i, out(i))
			}
		}
	}
}

// swapBlocks is an all-to-all in place. In step k the ranks whose numbers add up to k swap
// their blocks through Scratch, a piece at a time.
func swapBlocks(b *Builder, s *Shape, all *layout, atOnce int) {
	base, open := b.Scratch, 0
	free := base // the Scratch below is in use
	for k := range s.Size {
		peer := (k - s.Rank + s.Size) % s.Size
		block := all.at(peer)
		if peer == s.Rank || block.Len == 0 {
			continue
		}
		if open == atOnce || open > 0 && free-base+block.Len > linkPiece {
			b.EndRound()
			free, open = base, 0
		}
		b.reusing(free, func() {
			tmp := b.Temp(min(block.Len, linkPiece))
			free = b.Scratch
			b.Pieces(block.Len, linkPiece, func(off, n int) {
				b.Copy(tmp.Sub(0, n), block.Sub(off, n))
				b.Recv(peer, block.Sub(off, n))
				b.Send(peer, tmp.Sub(0, n))
				if block.Len > linkPiece {
					b.EndRound()
				}
			})
		})
		open++
	}
}

// alltoallBruck forwards each block along the binary digits of the distance that it has
// to go. Cost: (α + pnβ/2) log p.
func alltoallBruck(b *Builder, s *Shape, _ *Blocks) {
	p := s.Size
	b.Pieces(s.Bytes, s.Piece(stagePiece/2/p), func(off, n int) {
		held, out, in := b.Temp(p*n), b.Temp(p/2*n), b.Temp(p/2*n)
		for distance := range p {
			b.Copy(held.Sub(distance*n, n), s.Input().Span(s.ahead(distance)*s.Bytes+off, n))
		}
		for d := 1; d < p; d *= 2 {
			sent := withDigit(d, n, held, out, func(run, place Span) { b.Copy(place, run) })
			b.exchange(s.ahead(-d), in.Sub(0, sent), s.ahead(d), out.Sub(0, sent))
			withDigit(d, n, held, in, b.Copy)
		}
		for distance := range p {
			b.Copy(Dst.Span(s.ahead(-distance)*s.Bytes+off, n), held.Sub(distance*n, n))
		}
	})
}

// withDigit calls move with each run of the blocks of held, n bytes each, whose numbers have
// the binary digit d, and with the run's place in flat. It returns their total length.
func withDigit(d, n int, held, flat Span, move func(run, place Span)) int {
	total := 0
	for off := d * n; off < held.Len; off += 2 * d * n {
		run := held.Sub(off, min(d*n, held.Len-off))
		move(run, flat.Sub(total, run.Len))
		total += run.Len
	}
	return total
}

// neighborLinear starts every message at once. Cost: α + nβ for each neighbour.
func neighborLinear(b *Builder, s *Shape, v *Blocks) {
	for i, peer := range v.From {
		if peer >= 0 && peer != s.Rank {
			b.get(peer, v.Recv[i])
		}
	}
	loop := 0 // where to look for the next edge from this rank to itself
	for i, peer := range v.To {
		if peer == s.Rank {
			for loop < len(v.From) && v.From[loop] != peer {
				loop++
			}
			if loop < len(v.From) {
				b.keep(v.Recv[loop], v.Send[i])
				loop++
			}
		} else if peer >= 0 {
			b.put(peer, v.Send[i])
		}
	}
}
