package engine

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// Mode says when a send may complete.
type Mode uint8

// The modes of Send; see Bsend for the buffered one.
const (
	Standard    Mode = iota // once the buffer may be used again
	Synchronous             // and not before its receive has started
)

// directFrom is the size from which a buffer in shared memory is offered rather than
// sent eagerly, so that it is copied once.
const directFrom = 32 << 10

// Send sends a message and waits until its buffer may be used again.
func (e *Engine) Send(ctx context.Context, ch *Channel, buf datatype.Buffer, to, tag int, mode Mode) error {
	e.lock()
	r := e.send(ch, buf, to, tag, mode)
	if r == nil {
		e.unlock()
		return nil
	}
	_, err := e.finish(ctx, r)
	e.leave()
	return err
}

// Isend starts to send a message.
func (e *Engine) Isend(ch *Channel, buf datatype.Buffer, to, tag int, mode Mode) Handle {
	e.lock()
	h := handleOf(e.send(ch, buf, to, tag, mode))
	e.leave()
	return h
}

// send starts a send, and returns nil if that completed it.
func (e *Engine) send(ch *Channel, buf datatype.Buffer, to, tag int, mode Mode) *request {
	if err := e.barred(ch); err != nil {
		return e.failedSend(ch, err)
	}
	p := e.peer(ch.Peers.Peer(to))
	e.sent.add(buf.Len())
	data, dense := buf.Contiguous()
	taken, begun := 0, false
	if dense && mode == Standard && !p.busy && e.affordable(p, len(data)) && !e.direct(p, data) {
		e.touch(p)
		if taken, begun = p.link.Begin(transport.Header{Kind: eagerFrame, Context: ch.ID, Source: int32(ch.Rank), Tag: int32(tag), Len: uint32(len(data))}, data); begun {
			p.credit -= len(data) + messageOverhead
			if taken == len(data) {
				return nil
			}
		}
	}
	if !begun && p.credit < e.eagerLimit+messageOverhead && e.closed == nil {
		e.poll() // a rank that only sends has had no reason to collect its credit
		if err := e.barred(ch); err != nil {
			return e.failedSend(ch, err)
		}
	}
	r := e.newRequest(sending)
	r.channel, r.peer, r.rank, r.tag, r.mode, r.status = ch, p, int32(to), int32(tag), mode, Empty()
	r.setBuffer(buf)
	if begun {
		r.moved, r.end = taken, r.size
		p.writing, p.unwritten = r, r.size-taken
		e.delay(p)
		return r
	}
	e.postedCount++
	if r.order = e.postedCount; p.gone { // the order is for inspectors
		r.untaken = true
		e.fail(r, e.lost(ch, p))
	} else if p.busy || !e.writeEnvelope(p, r) {
		r.stage = queued
		p.envelopes.push(r)
		e.delay(p)
	}
	return r
}

func (e *Engine) failedSend(ch *Channel, err error) *request {
	r := e.newRequest(sending)
	r.channel, r.status = ch, Empty()
	e.fail(r, err)
	return r
}

func envelope(kind uint32, ch *Channel, tag, size int) transport.Header {
	return transport.Header{Kind: kind, Context: ch.ID, Source: int32(ch.Rank), Tag: int32(tag), Len: uint32(size)}
}

// affordable reports whether a message may go without an offer. A peer that is gone has
// no credit.
func (e *Engine) affordable(p *peer, size int) bool {
	return size <= e.eagerLimit && size+messageOverhead <= p.credit
}

// writeEnvelope sends the first frame of a message, unless the link is full.
func (e *Engine) writeEnvelope(p *peer, r *request) bool {
	e.touch(p)
	at := e.locate(p, r.data)
	if size := r.size; r.mode == Standard && e.affordable(p, size) && at.block == 0 {
		r.end = size
		if !e.beginFrame(p, r, envelope(eagerFrame, r.channel, int(r.tag), size)) {
			return false
		}
		p.credit -= size + messageOverhead
		return true
	}
	p.staged.header = envelope(offerFrame, r.channel, int(r.tag), 0)
	p.staged.setWords(uint64(r.size), uint64(r.id), at.block, uint64(at.offset))
	if !e.writeControl(p, &p.staged) {
		return false
	}
	r.stage = offered
	e.announced++
	return true
}

// accepted does the sender's share of a transfer: bytes start to end, written to at if
// possible. The receiver reads those before start itself.
func (e *Engine) accepted(p *peer, r *request, partner uint32, start, end int, at address) {
	e.announced--
	r.stage, r.partner, r.moved, r.end, r.unread, r.err = running, partner, start, end, start > 0, nil
	if start < end {
		target := e.reach(at, end)
		if target == nil {
			p.streams.push(r)
			e.delay(p)
			return
		}
		if r.dense {
			sys.Copy(target[start:], r.data[start:end])
		} else {
			r.buffer.Pack(target[start:end], start)
		}
		r.moved = end
		e.tell(p, transport.Header{Kind: pushedFrame, Context: uint64(partner)})
	}
	e.settleSend(r)
}

func (e *Engine) settleSend(r *request) {
	if r.moved == r.end && !r.unread {
		e.complete(r)
	}
}

// refused ends a send whose offer was taken back, or whose receiver is leaving.
func (e *Engine) refused(p *peer, r *request) {
	e.announced--
	if r.stage == recalled {
		r.status.Canceled = true
		e.complete(r)
		return
	}
	r.untaken = true
	e.fail(r, e.lost(r.channel, p))
}

// BsendOverhead is what each buffered message takes from a Pool beyond its data. It is the
// smaller of the two ABIs' values.
const BsendOverhead = 96

// A Pool accounts for the memory of buffered sends. It belongs to one engine at a time.
type Pool struct {
	Limit    int // bytes, or 0 for no limit
	used     int
	flushers []*request
}

// Bsend sends a copy of the buffer, charged to the pool until it has gone.
func (e *Engine) Bsend(pool *Pool, ch *Channel, buf datatype.Buffer, to, tag int) error {
	e.lock()
	defer e.leave()
	return e.bsend(pool, ch, buf, to, tag)
}

func (e *Engine) bsend(pool *Pool, ch *Channel, buf datatype.Buffer, to, tag int) error {
	size := buf.Len()
	full := func() bool { return pool.Limit > 0 && size+BsendOverhead > pool.Limit-pool.used }
	for full() {
		if pool.used == 0 || e.closed != nil || !e.poll() {
			return fault.New(fault.Buffer, "a message of %d bytes does not fit the send buffer, of whose %d bytes %d are in use", size, pool.Limit, pool.used)
		}
	}
	copied := make([]byte, size)
	buf.Pack(copied, 0)
	r := e.send(ch, datatype.Bytes(copied), to, tag, Standard)
	if r == nil {
		return nil
	}
	err := r.err
	e.detach(r, pool)
	return err
}

// detach leaves a request to complete unobserved. A send is charged to the pool, and to
// the engine's own, for which Close waits.
func (e *Engine) detach(r *request, pool *Pool) {
	if r.finished() {
		e.recycle(r)
		return
	}
	r.detached = true
	for _, part := range r.parts {
		if part != nil && part.parent == r {
			e.detach(part, pool)
		}
	}
	if r.kind == sending {
		r.pool = pool
		pool.used += r.size + BsendOverhead
		if pool != &e.detached {
			e.detached.used += r.size + BsendOverhead
		}
	}
}

func (e *Engine) refund(pool *Pool, size int) {
	if pool.used -= size + BsendOverhead; pool.used == 0 {
		for _, r := range pool.flushers {
			if !r.finished() {
				e.complete(r)
			}
		}
		pool.flushers = nil
	}
	if pool != &e.detached {
		e.refund(&e.detached, size)
	}
}

// Flush returns a request that completes when the pool is empty.
func (e *Engine) Flush(pool *Pool) Handle {
	e.lock()
	defer e.unlock()
	return handleOf(e.flusher(pool))
}

func (e *Engine) flusher(pool *Pool) *request {
	if pool.used == 0 {
		return nil
	}
	r := e.newRequest(event)
	r.status = Empty()
	pool.flushers = append(pool.flushers, r)
	return r
}

func (e *Engine) awaitPool(pool *Pool) {
	if r := e.flusher(pool); r != nil {
		_ = e.await(context.Background(), r) // it fails only with its context
	}
}
