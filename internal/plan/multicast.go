package plan

// TermsSize is the length of the terms of a multicast. They are 64-bit integers, on which
// the leaders agree by taking the least of each; so that is the operation of these plans.
const TermsSize = 96

// Sender stands in Propose for the number of a receiver.
const Sender = -1

// multicastBytes is the size from which a multicast saves more than its two rounds of
// agreement cost.
const multicastBytes = 256 << 10

func worthMulticast(s *Shape) bool { return s.Hosts.Count() > 2 && s.Bytes >= multicastBytes }

// bcastMulticast has the root send each byte once, to one rank on every other host.
// Cost: 3α log h + nβ for h hosts, and a broadcast within a host.
func bcastMulticast(b *Builder, s *Shape, _ *Blocks) {
	b.multicastFrom(s, s.Root, Dst.Span(0, s.Bytes))
}

// allgatherMulticast multicasts the long blocks in turn, and gathers the others.
func allgatherMulticast(b *Builder, s *Shape, v *Blocks) {
	all := placeOwn(b, s, v)
	rest := all
	rest.list = b.list(s.Size, func(int) int { return 0 })
	for rank := range s.Size {
		if block := all.at(rank); block.Len < multicastBytes/2 {
			rest.list[rank] = block
		} else {
			b.reusing(0, func() { b.multicastFrom(s, rank, block) })
		}
	}
	shareByHost(b, s, &rest)
}

func (b *Builder) multicastFrom(s *Shape, root int, buf Span) {
	if buf.Len == 0 {
		return
	}
	local, leaders := teams(s, root)
	b.among(&leaders, buf, buf, func(s *Shape) {
		s.Kind, s.Bytes = Bcast, buf.Len
		b.multicast(s)
	})
	b.whole(&local, Bcast, buf, buf)
}

// multicast is a broadcast that tries multicast, and does by unicast whatever that leaves
// undone. Its special steps have the buffer in To and the terms in A. All ranks hold the
// same terms at each but the first, and so skip alike; Back is how many steps.
//
//   - Propose writes this rank's terms. N is its number among Stride receivers, or Sender,
//     and Peer is a rank on another host.
//   - Multicast skips if any rank has refused. Else the sender transfers, and adds to the
//     terms how many bytes all have; a receiver starts to listen, and goes on at once.
//   - Settle ends the listening, and skips if all bytes have come. Else the Repeat that
//     follows, of N passes and Stride bytes, may leave out the passes that have.
//   - Confirm skips unless the multicast failed or the sender is timing unicast.
//   - Conclude ends it.
func (b *Builder) multicast(s *Shape) {
	buf, terms := Dst.Span(0, s.Bytes), b.Temp(TermsSize)
	unless := func(step Step, body func()) {
		at := len(b.Steps)
		step.To, step.A = buf, terms
		b.add(step)
		body()
		b.Steps[at].Back = len(b.Steps) - at - 1
	}
	var t tree
	t.init(s, s.Root)
	number := (s.Rank-s.Root+s.Size)%s.Size + Sender
	b.add(Step{Action: Propose, To: buf, A: terms, N: number, Stride: s.Size - 1, Peer: s.ahead(1)})
	t.reduce(b, terms, terms)
	t.bcast(b, terms)
	unless(Step{Action: Multicast}, func() { t.bcast(b, terms) })

	settle, unicast := Step{Action: Settle}, b.level(s)
	if unicast.Name == "chain" {
		settle.N, settle.Stride = s.Bytes/chainPiece(s), chainPiece(s)
	}
	unless(settle, func() {
		unicast.Build(b, s, nil)
		b.EndRound()
	})
	unless(Step{Action: Confirm}, func() { // so that all hear of a receiver that has died
		t.signalUp(b)
		t.bcast(b, signal)
	})
	b.add(Step{Action: Conclude, To: buf, A: terms})
}

// Resume returns the pass and the shift with which the Repeat after a Settle starts, if
// every rank has the first bytes of the buffer.
func (s *Step) Resume(bytes int) (pass, shift int) {
	if s.N > 1 {
		pass = min(bytes/s.Stride, s.N-1)
	}
	return pass, pass * s.Stride
}
