package engine

import (
	"context"
	"slices"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Match is a message that a probe has found, and perhaps taken out of matching.
type Match struct {
	Status
	channel *Channel
	message *Message
	gen     uint32
}

// Probe looks for a message without receiving it. If wait is false it polls just once. If
// take is true the message can afterwards be received only by passing the Match to Imrecv.
func (e *Engine) Probe(ctx context.Context, ch *Channel, from, tag int, wait, take bool) (match Match, found bool, err error) {
	e.lock()
	defer e.leave()
	r := e.newRequest(event)
	defer e.recycle(r)
	r.channel, r.rank, r.tag = ch, int32(from), int32(tag)
	r.entry.key = e.aim(r)
	for polled := false; e.closed == nil; polled = true {
		if err := e.barred(ch); err != nil {
			return Match{}, false, err
		}
		if m := e.findMessage(r.entry.key); m != nil {
			if take {
				e.takeMessage(m)
			}
			return Match{m.status(), ch, m, m.gen}, true, nil
		}
		if err := e.hopeless(r); err != nil || polled && !wait {
			return Match{}, false, err
		}
		if !wait {
			e.pollOnce()
			continue
		}
		r.stage = running
		e.probes = append(e.probes, r)
		err := e.await(ctx, r)
		e.probes = slices.DeleteFunc(e.probes, func(other *request) bool { return other == r })
		if err != nil {
			return Match{}, false, err
		}
	}
	return Match{}, false, e.closed
}

func (e *Engine) wakeProbes(envelope key) {
	for _, r := range e.probes {
		if k := r.entry.key; envelope.widen(k.pattern()) == k {
			e.complete(r)
		}
	}
}

// Imrecv starts to receive a message that Probe has taken.
func (e *Engine) Imrecv(match Match, buf datatype.Buffer) Handle {
	e.lock()
	defer e.leave()
	r := e.newRequest(receiving)
	r.channel = match.channel
	r.setBuffer(buf)
	switch m := match.message; {
	case e.closed != nil:
		e.fail(r, e.closed)
	case m == nil || m.gen != match.gen:
		e.fail(r, fault.New(fault.Request, "the message has been received already"))
	default:
		r.rank, r.tag = m.source, m.key().tag
		e.adopt(r, m)
	}
	return handleOf(r)
}
