package plan

// The costs in this package are for p ranks and n bytes (Shape.Bytes), where a message of
// m bytes takes α + mβ. Logarithms are to base two, rounded up.

// signal is the span of a message that carries no data.
var signal = Span{Area: Scratch}

// barrierDissemination has each rank signal the rank 1, 2, 4... places ahead.
// Cost: α log p, with p log p messages in all.
func barrierDissemination(b *Builder, s *Shape, _ *Blocks) {
	for d := 1; d < s.Size; d *= 2 {
		b.Recv(s.ahead(-d), signal)
		b.Send(s.ahead(d), signal)
		b.EndRound()
	}
}

// barrierDoubling has pairs of ranks swap signals. It needs p to be a power of two, and then
// half the connections of barrierDissemination, on which replies carry the acknowledgements.
// Cost: α log p.
func barrierDoubling(b *Builder, s *Shape, _ *Blocks) {
	for d := 1; d < s.Size; d *= 2 {
		b.Recv(s.Rank^d, signal)
		b.Send(s.Rank^d, signal)
		b.EndRound()
	}
}

// barrierBinomial signals up a tree and down again; in between, the roots of an
// intercommunicator's two groups meet. Cost: 2α log p, with only 2p messages in all.
func barrierBinomial(b *Builder, s *Shape, _ *Blocks) {
	var t tree
	t.init(s, 0)
	if t.signalUp(b); t.parent < 0 && s.Remote > 0 {
		b.Recv(s.Size, signal)
		b.Send(s.Size, signal)
		b.EndRound()
	}
	t.bcast(b, signal)
}
