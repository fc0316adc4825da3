package plan

// scanDoubling has each rank pass the sum of the 1, 2, 4... ranks up to itself that many
// places on. Cost: (α + nβ) log p.
func scanDoubling(b *Builder, s *Shape, _ *Blocks) {
	b.Pieces(s.Bytes, s.Piece(linkPiece), func(off, n int) {
		result, sum, theirs := Dst.Span(off, n), s.Input().Span(off, n), b.Temp(n)
		acc := result
		if s.Kind == Exscan {
			acc = b.Temp(n)
		}
		for d := 1; d < s.Size; d *= 2 {
			if s.Rank+d < s.Size {
				b.Send(s.Rank+d, sum)
			}
			if s.Rank < d {
				continue
			}
			b.Recv(s.Rank-d, theirs)
			b.EndRound()
			if s.Kind == Scan || s.Rank+2*d < s.Size {
				b.Reduce(acc, theirs, sum)
				sum = acc
			}
			if s.Kind == Exscan && d == 1 {
				b.Copy(result, theirs)
			} else if s.Kind == Exscan {
				b.Reduce(result, theirs, result)
			}
		}
		b.EndRound()
		if s.Kind == Scan {
			b.Copy(result, sum)
		}
	})
}

// scanChain pipelines pieces of m bytes from the first rank to the last.
// Cost: (n/m + p - 2)(α + mβ).
func scanChain(b *Builder, s *Shape, _ *Blocks) {
	piece, last := s.Piece(linkPiece), s.Rank == s.Size-1
	tmp, acc := b.Temp(min(piece, s.Bytes)), b.Temp(min(piece, s.Bytes))
	b.Pieces(s.Bytes, piece, func(off, n int) {
		result, sum, theirs := Dst.Span(off, n), s.Input().Span(off, n), tmp.Sub(0, n)
		if s.Rank > 0 {
			b.Recv(s.Rank-1, theirs)
		}
		b.EndRound()
		switch {
		case s.Kind == Scan && s.Rank == 0:
			b.Copy(result, sum)
		case s.Kind == Scan:
			b.Reduce(result, theirs, sum)
			sum = result
		case s.Rank > 0:
			if !last {
				b.Reduce(acc.Sub(0, n), theirs, sum)
				sum = acc.Sub(0, n)
			}
			b.Copy(result, theirs)
		}
		if !last {
			b.Send(s.Rank+1, sum)
		}
	})
}
