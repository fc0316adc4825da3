package plan

import "math/bits"

// bcastBinomial sends the whole buffer down a tree. Cost: (α + nβ) log p.
func bcastBinomial(b *Builder, s *Shape, _ *Blocks) {
	if s.Bytes > 0 {
		var t tree
		t.init(s, s.Root)
		t.bcast(b, Dst.Span(0, s.Bytes))
	}
}

// bcastChain passes pieces of m bytes from each rank to the next, which forwards one while
// it receives another. Cost: (n/m + p - 2)(α + mβ), which tends to nβ.
func bcastChain(b *Builder, s *Shape, _ *Blocks) {
	first, last := s.Rank == s.Root, s.ahead(1) == s.Root
	b.Pieces(s.Bytes, chainPiece(s), func(off, n int) {
		if !first {
			b.Recv(s.ahead(-1), Dst.Span(off, n))
		}
		b.EndRound()
		if !last {
			b.Send(s.ahead(1), Dst.Span(off, n))
		}
	})
}

// chainPiece is a power of two near the m that makes a chain cheapest. A rank does not wait
// for a piece to arrive before it sends the next, so what a piece costs is not α but the
// work of starting it, which is worth about pieceCost bytes.
func chainPiece(s *Shape) int {
	const pieceCost = 2 << 10
	if s.Shared {
		return linkPiece
	}
	root := 1 << (bits.Len(uint(s.Bytes/s.Size)*pieceCost/2) / 2)
	return min(max(root, latencyBytes), linkPiece)
}

// bcastRing scatters the buffer, and gathers it again round a ring.
// Cost: (log p + p - 1)α + 2nβ.
func bcastRing(b *Builder, s *Shape, _ *Blocks) {
	at := bound(func(i int) int { return evenCut(i, s.Size, s.Bytes, 1) })
	buf := scatterBuffer(b, s, at)
	passRound(b, s, s.Root, func(i int) Span { return at.between(buf, i, i+1) })
}

// bcastBruck scatters the buffer, and gathers it again by Bruck's method.
// Cost: 2α log p + 2nβ.
func bcastBruck(b *Builder, s *Shape, _ *Blocks) {
	at := bound(func(i int) int { return evenCut(i, s.Size, s.Bytes, 1) })
	passDoubling(b, s, s.Root, scatterBuffer(b, s, at), at)
}

// scatterBuffer gives each rank its part of a broadcast, and returns the whole buffer.
func scatterBuffer(b *Builder, s *Shape, at bound) Span {
	var t tree
	t.init(s, s.Root)
	buf := Dst.Span(0, s.Bytes)
	t.scatter(b, at.between(buf, t.lo, t.hi), at)
	return buf
}
