package engine

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// Recv receives a message.
func (e *Engine) Recv(ctx context.Context, ch *Channel, buf datatype.Buffer, from, tag int) (Status, error) {
	e.lock()
	if from != AnySource && e.mayLinger() && !e.Crowded && e.first == nil && e.posted.keys == 0 && ch.vetted == e.banning {
		if status := e.snatch(e.peer(ch.Peers.Peer(from)), ch, buf, tag); status.Source >= 0 {
			e.leave()
			return status, nil
		}
	}
	status, err := e.finish(ctx, e.receive(ch, buf, from, tag))
	e.leave()
	return status, err
}

// snatch is the shortcut of a blocking receive that no other receive or message can be
// ahead of: if the peer's next frame comes soon and is the one, it needs no request.
// Otherwise snatch changes nothing, and returns an empty status.
func (e *Engine) snatch(p *peer, ch *Channel, buf datatype.Buffer, tag int) Status {
	if p.tap == nil && p.local {
		p.tap = e.Local.Tap(int(p.id))
	}
	room, _ := buf.Contiguous()
	if p.tap == nil || p.gone || p.unfiled.first != nil || len(room) > shortCopy {
		return Empty()
	}
	h, data := p.tap.Peek(lingerPauses)
	if h == nil || h.Kind != eagerFrame || h.Context != ch.ID || int(h.Tag) != tag && tag != AnyTag || len(data) > len(room) {
		return Empty()
	}
	status := Status{Source: int(h.Source), Tag: int(h.Tag), Bytes: len(data)}
	copy(room, data)
	p.tap.Skip()
	e.received.add(len(data))
	e.repay(p, len(data))
	return status
}

// Irecv starts to receive a message.
func (e *Engine) Irecv(ch *Channel, buf datatype.Buffer, from, tag int) Handle {
	e.lock()
	r := e.receive(ch, buf, from, tag)
	if from == AnySource {
		e.tolerate(r)
	}
	h := handleOf(r)
	e.leave()
	return h
}

func (e *Engine) receive(ch *Channel, buf datatype.Buffer, from, tag int) *request {
	r := e.newRequest(receiving)
	r.channel, r.rank, r.tag = ch, int32(from), int32(tag)
	r.setBuffer(buf)
	k := e.aim(r)
	if err := e.barred(ch); err != nil {
		r.status = Empty()
		e.fail(r, err)
	} else if e.first == nil && r.peer != nil && !r.peer.gone {
		e.post(r, k)
	} else if m := e.findMessage(k); m != nil && e.closed == nil {
		e.takeMessage(m)
		e.adopt(r, m)
	} else if err := e.hopeless(r); err != nil {
		r.status = Empty()
		e.fail(r, err)
	} else {
		e.post(r, k)
	}
	return r
}

// aim returns the pattern of a receive or probe, and notes its peer if it names one.
func (e *Engine) aim(r *request) key {
	k := key{r.channel.ID, AnySource, r.tag}
	if r.rank != AnySource {
		r.peer = e.peer(r.channel.Peers.Peer(int(r.rank)))
		k.peer = r.peer.id
		e.touch(r.peer)
	} else {
		e.heat = warm
	}
	return k
}

// matched records which message a receive gets.
func (r *request) matched(p *peer, source, tag int32, size int) {
	r.engine.received.add(size)
	r.peer, r.end, r.err = p, size, nil
	if r.status.Source, r.status.Tag, r.status.Bytes = int(source), int(tag), size; size > r.size {
		r.truncated()
	}
}

func (r *request) truncated() {
	err := fault.New(fault.Truncate, "rank %d sent %d bytes with tag %d, and the buffer holds %d", r.status.Source, r.end, r.status.Tag, r.size)
	if r.channel.sequence > 0 {
		err = fault.New(fault.Truncate, "rank %d sent %d bytes where this rank's arguments allow %d", r.status.Source, r.end, r.size)
	}
	err.Peer = r.status.Source
	r.status.Bytes, r.err = r.size, err
}

// adopt gives a message that came first to its receive.
func (e *Engine) adopt(r *request, m *Message) {
	p := m.peer
	r.matched(p, m.source, m.key().tag, m.size)
	switch {
	case p.gone && (m.isOffer || len(m.data) < m.size):
		e.fail(r, e.lost(r.channel, p))
	case m.isOffer:
		e.accept(p, r, m.offer)
	default:
		r.store(0, m.data)
		r.moved = len(m.data)
		e.repay(p, m.size)
		if p.filling == m {
			p.filling, p.reading = nil, r
		} else {
			e.complete(r)
		}
	}
	e.freeMessage(m)
}

// repay frees the part of the window that an eager message took.
func (e *Engine) repay(p *peer, size int) {
	if p.owed += size + messageOverhead; p.owed >= e.repayAt {
		e.returnCredit(p)
	}
}

func (e *Engine) returnCredit(p *peer) {
	e.tell(p, transport.Header{Kind: creditFrame, Context: uint64(p.owed)})
	p.owed = 0
}

// accept answers an offer, and does the receiver's share of the transfer.
func (e *Engine) accept(p *peer, r *request, o offer) {
	r.end = min(r.end, r.size)
	source, at := e.reach(o.at, r.end), e.locate(p, r.data)
	if source == nil && int(p.id) == e.Self {
		source = e.ownOffer(p, o)
	}
	share := 0
	switch {
	case source == nil:
	case at.block == 0 || e.Crowded || int(p.id) == e.Self:
		share = r.end
	default:
		share = r.end / 2 &^ 63
	}
	e.tell(p, transport.Header{Kind: acceptFrame, Context: uint64(r.id)<<32 | uint64(o.request)},
		uint64(share), uint64(r.end), at.block, uint64(at.offset))
	if share > 0 {
		r.store(0, source[:share])
		r.moved = share
		e.tell(p, transport.Header{Kind: pulledFrame, Context: uint64(o.request)})
	}
	if r.moved == r.end {
		e.complete(r)
	}
}

// ownOffer returns the buffer of a send from this rank to itself, if that is one run of
// bytes. The receive then copies it once, and is complete as soon as it has matched.
func (e *Engine) ownOffer(self *peer, o offer) []byte {
	if s := e.requests[o.request]; s.stage == offered && s.peer == self && s.dense {
		return s.data
	}
	return nil
}

// refuseOffers tells the senders of all unreceived offers that this rank is leaving.
func (e *Engine) refuseOffers() {
	for m := e.first; m != nil; {
		later := m.later
		if e.unwanted(m) {
			e.refuse(m)
		}
		m = later
	}
}

func (e *Engine) refuse(m *Message) {
	e.takeMessage(m)
	e.tell(m.peer, transport.Header{Kind: refuseFrame, Context: uint64(m.offer.request)})
	e.freeMessage(m)
}
