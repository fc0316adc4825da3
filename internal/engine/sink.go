package engine

import (
	"errors"
	"fmt"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// sink is the face that an Engine shows to its transports.
type sink Engine

func (s *sink) Frame(from int, h transport.Header, data []byte) bool {
	e := (*Engine)(s)
	p := e.peer(from)
	switch {
	case p.gone:
	case h.Kind == eagerFrame:
		r, size := e.takeReceive(p, h.Context, h.Tag), int(h.Len)
		if r == nil {
			m := e.newMessage(size)
			m.data = append(m.data, data...)
			if p.unread = size - len(data); p.unread > 0 {
				p.filling = m
			}
			e.hold(m, p, h, size)
			break
		}
		r.matched(p, h.Source, h.Tag, size)
		e.repay(p, size)
		if size == len(data) && size <= len(r.data) && size <= shortCopy {
			copy(r.data, data)
			e.complete(r)
		} else {
			p.unread = size
			e.fill(p, r, data)
		}
	default:
		if !e.interpret(p, h, data) {
			e.bury(p, fmt.Errorf("it sent a frame of kind %d that makes no sense here", h.Kind))
		}
	}
	return e.wantsMore()
}

func (s *sink) More(from int, data []byte) bool {
	e := (*Engine)(s)
	if p := e.peer(from); p.reading != nil {
		e.fill(p, p.reading, data)
	} else if m := p.filling; m != nil {
		if to := m.data[len(m.data):][:len(data)]; len(data) > 0 && &to[0] != &data[0] {
			copy(to, data)
		}
		m.data = m.data[:len(m.data)+len(data)]
		if p.unread -= len(data); p.unread == 0 {
			p.filling = nil
		}
	}
	return e.wantsMore()
}

func (s *sink) Window(from int) []byte {
	p := (*Engine)(s).peer(from)
	if r := p.reading; r != nil && r.dense && r.moved < r.size {
		return r.data[r.moved:min(r.moved+p.unread, r.size)]
	}
	if m := p.filling; m != nil {
		return m.data[len(m.data):m.size]
	}
	return nil
}

func (s *sink) Gone(id int, err error) {
	e := (*Engine)(s)
	p := e.knownPeer(id)
	if p == nil {
		p = e.meet(id, false)
	} else if p.gone {
		return
	}
	if errors.Is(err, transport.ErrAbsent) && !p.deemed {
		p.absent, err = err, nil
	}
	e.bury(p, err)
}

// remoteSink is the face for Remote transports, which may also hear of a peer on this host
// that has gone, and before its last frames have been read.
type remoteSink struct{ *sink }

func (s remoteSink) Gone(id int, err error) {
	if !s.Local.Reaches(id) {
		s.sink.Gone(id, err)
	}
}

func (s *sink) Nudge() { (*Engine)(s).ring() }

// fill passes the next bytes of the peer's current frame to a receive.
func (e *Engine) fill(p *peer, r *request, data []byte) {
	r.store(r.moved, data)
	r.moved += len(data)
	if p.unread -= len(data); p.unread > 0 {
		p.reading = r
		return
	}
	p.reading = nil
	if r.moved == r.end {
		e.complete(r)
	}
}

// hold keeps a message until its receive comes.
func (e *Engine) hold(m *Message, p *peer, h transport.Header, size int) {
	m.peer, m.source, m.size = p, h.Source, size
	if e.divert(m, key{h.Context, p.id, h.Tag}) {
		return
	}
	e.keep(m, key{h.Context, p.id, h.Tag})
	if len(e.probes) > 0 {
		e.wakeProbes(m.key())
	}
	if h.Context == e.doorbell.channel && e.doorbell.ring != nil {
		e.doorbell.ring()
		e.readied = true
	}
}

// interpret handles any frame but an eager one, and reports whether it made sense.
func (e *Engine) interpret(p *peer, h transport.Header, data []byte) bool {
	if h.Kind == dataFrame {
		r := e.requestOf(p, uint32(h.Context), receiving, running)
		if r == nil || int(h.Len) > r.end-r.moved {
			return false
		}
		p.unread = int(h.Len)
		e.fill(p, r, data)
		return true
	}
	w := wordsOf(data)
	switch h.Kind {
	case offerFrame:
		e.offered(p, h, int(w[0]), offer{uint32(w[1]), address{w[2], int(w[3])}})
	case acceptFrame:
		r := e.openOffer(p, uint32(h.Context))
		if r == nil || w[0] > w[1] || w[1] > uint64(r.size) {
			return false
		}
		e.accepted(p, r, uint32(h.Context>>32), int(w[0]), int(w[1]), address{w[2], int(w[3])})
	case pushedFrame:
		r := e.requestOf(p, uint32(h.Context), receiving, running)
		if r == nil {
			return false
		}
		e.complete(r)
	case pulledFrame:
		r := e.requestOf(p, uint32(h.Context), sending, running)
		if r == nil {
			return false
		}
		r.unread = false
		e.settleSend(r)
	case recallFrame:
		e.recalled(p, uint32(w[0]))
	case refuseFrame:
		r := e.openOffer(p, uint32(h.Context))
		if r == nil {
			return false
		}
		e.refused(p, r)
	case creditFrame:
		p.credit += int(h.Context)
	case revokeFrame, farewellFrame, deathFrame, banFrame:
		return e.heardOf(e.mentioned(w), p, h, w[2])
	case heirFrame:
		e.heardHeir(h.Context, w[0], w[1] != 0)
	case agreeFrame:
		return e.heardRound(p, h, w[:min(len(w), len(data)/8)])
	default:
		return false
	}
	return true
}

// heardOf handles a frame about a third peer.
func (e *Engine) heardOf(third int, p *peer, h transport.Header, detail uint64) bool {
	switch {
	case third < 0:
		return false
	case h.Kind == revokeFrame:
		e.revoke(h.Context, cause{fault.Class(detail), int32(third)})
	case h.Kind == farewellFrame:
		p.culprit = int32(third) + 1
	case h.Kind == banFrame:
		e.heardBan(p, h.Context, third, detail)
	default:
		dead := e.peer(third) // our own link will tell, after whatever it still carries
		if dead.deemed = true; dead.absent != nil && !dead.mourned {
			e.bury(dead, dead.absent)
		}
	}
	return true
}

func (e *Engine) requestOf(p *peer, id uint32, k kind, s stage) *request {
	if int(id) < len(e.requests) {
		if r := e.requests[id]; r.peer == p && r.kind == k && r.stage == s {
			return r
		}
	}
	return nil
}

func (e *Engine) openOffer(p *peer, id uint32) *request {
	if r := e.requestOf(p, id, sending, offered); r != nil {
		return r
	}
	return e.requestOf(p, id, sending, recalled)
}

func (e *Engine) offered(p *peer, h transport.Header, size int, o offer) {
	if r := e.takeReceive(p, h.Context, h.Tag); r != nil {
		r.matched(p, h.Source, h.Tag, size)
		e.accept(p, r, o)
		return
	}
	m := e.newMessage(0)
	m.isOffer, m.offer = true, o
	e.hold(m, p, h, size)
	if e.leaving && e.last == m && e.unwanted(m) {
		e.refuse(m)
	}
}

// recalled gives an offer back, unless a receive or a matched probe has taken it.
func (e *Engine) recalled(p *peer, id uint32) {
	if m := e.findOffer(p, id); m != nil {
		e.refuse(m)
	}
}
