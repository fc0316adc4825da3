package engine

import (
	"slices"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/reduce"
	"github.com/tutti-mpi/tutti/internal/transport/multicast"
)

// Plans reserve exactly the room that terms take.
var _ [plan.TermsSize]byte = [unsafe.Sizeof(multicast.Terms{})]byte{}

// multicastStep takes one of the steps of a multicast, and reports whether it is over.
// A sender's run stays in the ready queue meanwhile, and its transfer rings the bell.
func (e *Engine) multicastStep(x *run, s *plan.Step) bool {
	terms, t, skip := (*multicast.Terms)(x.address(&s.A)), x.transfer, false
	switch s.Action {
	case plan.Propose:
		x.kernel, _ = reduce.Min.For(datatype.Int64) // it is defined
		station := e.Multicast
		if !e.InWorld(x.channel.Peers) { // datagrams are sealed with the secret of one world
			station = nil
		}
		x.transfer = station.Propose(multicast.Proposal{
			Channel: x.channel.ID, Buffer: x.bytes(&s.To), Receivers: s.Stride, Number: s.N, Neighbour: x.channel.Peers.Peer(s.Peer),
			Forced: slices.Contains(e.Algorithms, "multicast") || slices.Contains(e.Algorithms, x.shape.Kind.String()+".multicast"),
		}, terms)
	case plan.Multicast:
		if skip = !t.Started() && !t.Start(terms, e.ring); !t.Ended(terms) {
			return false
		}
	case plan.Settle:
		t.Stop()
		if skip = terms.Delivered() == s.To.Len; !skip {
			x.pass, x.shift = s.Resume(terms.Delivered())
		}
	case plan.Confirm:
		skip = !terms.Unconfirmed()
	case plan.Conclude:
		t.Conclude(terms)
		x.transfer = nil
	}
	if skip {
		x.next += s.Back
	}
	return true
}

func (x *run) abandonTransfer() {
	if x.transfer != nil {
		x.transfer.Abandon()
		x.transfer = nil
	}
}
