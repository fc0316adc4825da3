package plan

import (
	"math/rand/v2"
	"testing"
)

// termsOrigin tells the terms of a multicast from all data.
const termsOrigin = 1 << 60

// multicast takes one of the steps of a multicast, which by chance is refused, stops
// part-way or succeeds. A sender's terms are an input of their own, by which receivers know it.
func (m *machine) multicast(r *rank, s Step) {
	ranks := len(m.ranks)
	switch s.Action {
	case Propose:
		input := r.id
		if s.N == Sender {
			m.casts[r.id], input = m.read(r, s.To), ranks+r.id
		}
		if hosts := r.shape.Hosts; hosts.of[s.Peer] == hosts.of[r.id] || s.Stride != hosts.Count()-1 || s.N >= s.Stride {
			r.fail("proposal %+v", s)
		}
		m.write(r, s.A, value{{m.input(input), termsOrigin, TermsSize}})
		return
	case Multicast:
		agreed := m.read(r, s.A)[0].term.ranks
		if len(agreed) != r.shape.Hosts.Count() {
			r.fail("the terms are those of %v", agreed)
		}
		for _, input := range agreed {
			if input >= ranks {
				r.sender = input - ranks
			}
		}
	}
	chance := rand.New(rand.NewPCG(m.fates, uint64(r.sender)))
	fate := chance.IntN(3)
	delivered := []int{0, chance.IntN(s.To.Len), s.To.Len}[fate]
	switch {
	case s.Action == Multicast && fate == 0, s.Action == Confirm && fate != 1:
		r.next += s.Back
	case s.Action == Settle:
		if r.id != r.sender {
			var data memory
			data.write(0, m.casts[r.sender])
			prefix, _ := data.read(0, delivered)
			m.write(r, s.To.Sub(0, delivered), prefix)
		}
		if fate == 2 {
			r.next += s.Back
		} else {
			r.pass, r.shift = s.Resume(delivered)
		}
	}
}

// crossing returns the bytes and messages that a collective sends between hosts.
func crossing(s Shape) (bytes, messages int) {
	for _, r := range newTrial(scenario{s, 1}).ranks {
		var b Builder
		Choose(&r.shape, nil).Build(&b, &r.shape, &r.blocks)
		for i := len(b.Steps) - 1; i >= 0; i-- {
			step := b.Steps[i]
			times, body := 1, b.Steps[i:i+1]
			if step.Action == Repeat {
				times, body = step.N, b.Steps[i-step.Back:i]
				i -= step.Back
			}
			for _, step := range body {
				if step.Action == Send && s.Hosts.of[step.Peer] != s.Hosts.of[r.id] {
					bytes, messages = bytes+times*step.A.Len, messages+times
				}
			}
		}
	}
	return bytes, messages
}

func TestMoreRanksOnAHostAddNoTraffic(t *testing.T) {
	const hosts, perHost, large = 4, 6, 24 << 20
	for _, cyclic := range []bool{false, true} {
		shape := func(kind Kind, ranks, bytes int) Shape {
			return Shape{Kind: kind, Size: ranks, Root: 1, Bytes: bytes, Unit: 8, Commutative: true, Hosts: NewHosts(ranks, func(rank int) int {
				if cyclic {
					return rank % hosts
				}
				return rank / (ranks / hosts)
			})}
		}
		for kind, divisor := range map[Kind]int{Bcast: 1, Rooted: 1, Allreduce: 1, Allgather: perHost, ReduceScatterBlock: perHost} {
			alone, _ := crossing(shape(kind, hosts, large))
			if got, _ := crossing(shape(kind, hosts*perHost, large/divisor)); got > alone*3/2 {
				t.Errorf("%v, cyclic %v: %d bytes cross, and %d with one rank a host", kind, cyclic, got, alone)
			}
		}
		for _, kind := range []Kind{Barrier, Bcast, Gather, Scatter, Allgather, Alltoall, Rooted, Allreduce, ReduceScatterBlock, Scan, Exscan} {
			if cyclic && kind >= Scan {
				continue
			}
			if _, got := crossing(shape(kind, hosts*perHost, 8)); got > hosts*(hosts-1) {
				t.Errorf("%v, cyclic %v: %d messages cross", kind, cyclic, got)
			}
		}
	}
}
