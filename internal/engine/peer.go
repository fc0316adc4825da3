package engine

import (
	"errors"

	"github.com/tutti-mpi/tutti/internal/transport"
)

const pageSize = 128

// The table of peers has two levels, so that its size follows the peers in use.
type peerPage [pageSize]*peer

// A peer is this engine's state for one other rank.
type peer struct {
	link    transport.Link
	tap     transport.Tap // or nil
	credit  int           // bytes of eager messages that may still be sent
	busy    bool          // in the backlog; new frames must queue
	local   bool          // served by the Local transport
	gone    bool          // after its last frame
	id      int32         // its rank in the world, or a guest's number
	culprit int32         // what it gave as its Engine.culprit on leaving
	death   error         // why it is gone, unless it closed its session
	absent  error         // why it is gone, if it may have done either
	mourned bool          // it is among Engine.dead
	deemed  bool          // another rank has said that it is dead

	// Frames that wait for room, in the order of their priority.
	writing   *request // owns the frame that is partly written
	unwritten int
	controls  []control
	envelopes queue
	streams   queue
	staged    control // keeps a control's payload off the stack, from which it would escape

	letter []uint64 // the start of a message of an agreement

	unfiled queue // receives from it; see matcher

	// The frame that is partly read goes to a request or to a message.
	reading *request
	filling *Message
	unread  int
	owed    int // credit not yet returned
}

func (e *Engine) peer(id int) *peer {
	if int(e.recent.id) != id {
		e.lookUp(id)
	}
	return e.recent
}

func (e *Engine) lookUp(id int) {
	if e.recent = e.knownPeer(id); e.recent == nil {
		e.recent = e.meet(id, true)
	}
}

func (e *Engine) knownPeer(id int) *peer {
	if page := uint(id) / pageSize; page < uint(len(e.peers)) && e.peers[page] != nil {
		return e.peers[page][uint(id)%pageSize]
	}
	return nil
}

func (e *Engine) eachPeer(do func(*peer)) {
	for _, page := range e.peers {
		for i := 0; page != nil && i < pageSize; i++ {
			if p := page[i]; p != nil {
				do(p)
			}
		}
	}
}

func (e *Engine) meet(id int, link bool) *peer {
	p := &peer{id: int32(id), credit: e.window, local: e.Local.Reaches(id)}
	if id >= e.Size {
		p.credit = maxWindow // a guest repays by the window of its own world
	}
	for len(e.peers) <= id/pageSize {
		e.peers = append(e.peers, nil)
	}
	if e.peers[id/pageSize] == nil {
		e.peers[id/pageSize] = new(peerPage)
	}
	e.peers[id/pageSize][id%pageSize] = p
	if !link || e.closed != nil {
		p.forget()
		return p
	}
	for _, t := range e.transports() {
		if t.Reaches(id) {
			p.link = t.Link(id)
			return p
		}
	}
	p.forget()
	p.death = errors.New("none of the allowed transports reaches it")
	p.absent = p.death
	return p
}

// tell sends a control frame, now or when there is room.
func (e *Engine) tell(p *peer, h transport.Header, payload ...uint64) {
	if p.gone {
		return
	}
	p.staged.header = h
	p.staged.setWords(payload...)
	if p.busy || !e.writeControl(p, &p.staged) {
		p.controls = append(p.controls, p.staged)
		e.delay(p)
	}
}

func (e *Engine) writeControl(p *peer, c *control) bool {
	e.touch(p)
	_, ok := p.link.Begin(c.header, c.payload[:c.header.Len])
	return ok
}

// delay puts a peer in the backlog.
func (e *Engine) delay(p *peer) {
	if !p.busy {
		p.busy = true
		e.backlog = append(e.backlog, p)
	}
}

// flushBacklog writes what there is room for, and reports whether there was any.
func (e *Engine) flushBacklog() (worked bool) {
	waiting := e.backlog[:0]
	for _, p := range e.backlog {
		if !p.gone {
			e.touch(p)
			worked = e.flush(p) || worked
		}
		p.busy = p.writing != nil || len(p.controls) > 0 || p.envelopes.first != nil || p.streams.first != nil
		if p.busy {
			waiting = append(waiting, p)
		}
	}
	e.backlog = waiting
	if len(waiting) == 0 && e.flushed != nil {
		e.complete(e.flushed)
	}
	return worked
}

func (e *Engine) flush(p *peer) (worked bool) {
	if r := p.writing; r != nil {
		before := p.unwritten
		if !e.continueFrame(p, r) {
			return p.unwritten < before
		}
		worked = true
	}
	written := 0
	for written < len(p.controls) && e.writeControl(p, &p.controls[written]) {
		written++
	}
	if worked = worked || written > 0; written < len(p.controls) {
		p.controls = p.controls[written:]
		return worked
	}
	p.controls = p.controls[:0]
	for p.writing == nil && p.envelopes.first != nil {
		r := p.envelopes.pop()
		if !e.writeEnvelope(p, r) {
			p.envelopes.pushFront(r)
			return worked
		}
		worked = true
	}
	// One data frame a turn, so that control frames and other peers get theirs.
	if r := p.streams.first; r != nil && p.writing == nil {
		p.streams.pop()
		h := transport.Header{Kind: dataFrame, Context: uint64(r.partner), Len: uint32(min(r.end-r.moved, transport.MaxFrame))}
		if !e.beginFrame(p, r, h) {
			p.streams.pushFront(r)
			return worked
		}
		worked = true
	}
	return worked
}

// beginFrame starts a frame whose payload is the next h.Len bytes of a send, unless the
// link is full.
func (e *Engine) beginFrame(p *peer, r *request, h transport.Header) bool {
	var data []byte
	switch size := int(h.Len); {
	case r.dense:
		data = r.data[r.moved : r.moved+size]
	case size <= transport.Whole:
		data = p.staged.payload[:size]
		r.buffer.Pack(data, r.moved)
	default:
		if data = p.link.Space(size); len(data) == 0 {
			return false
		}
		r.buffer.Pack(data, r.moved)
	}
	n, ok := p.link.Begin(h, data)
	if !ok {
		return false
	}
	r.stage = running
	r.moved += n
	p.writing, p.unwritten = r, int(h.Len)-n
	if !e.continueFrame(p, r) {
		e.delay(p)
	}
	return true
}

// continueFrame writes more of the current frame, and reports whether that ended it.
func (e *Engine) continueFrame(p *peer, r *request) bool {
	for p.unwritten > 0 {
		var data []byte
		if r.dense {
			data = r.data[r.moved : r.moved+p.unwritten]
		} else if data = p.link.Space(p.unwritten); len(data) > 0 {
			r.buffer.Pack(data, r.moved)
		} else {
			return false
		}
		n := p.link.Continue(data)
		r.moved += n
		p.unwritten -= n
		if n < len(data) {
			return false
		}
	}
	p.writing = nil
	if r.moved < r.end {
		p.streams.pushFront(r)
	} else {
		e.settleSend(r)
	}
	return true
}
