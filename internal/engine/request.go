package engine

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/sys"
)

// Status describes a completed request, or a message that a probe found.
type Status struct {
	Source, Tag int
	Bytes       int
	Canceled    bool
}

// Empty is the status of a request that received nothing.
func Empty() Status { return Status{Source: AnySource, Tag: AnyTag} }

type kind uint8

const (
	unused kind = iota
	sending
	receiving
	collective
	event // completed by other requests, by a probe's message, or by the user
)

// A stage says how far a request has come, and so who refers to it.
type stage uint8

const (
	running   stage = iota // nothing, or its peer, can stop it now
	queued                 // a send in its peer's queue of envelopes
	offered                // a send that waits for its receive
	recalled               // an offered send whose offer is being withdrawn
	posted                 // a receive in the matcher
	completed              // and not yet waited for
	suspended              // a posted receive that looks complete to its waiter; see tolerate
	idle                   // a persistent request between two starts
)

// A request is one operation in progress. Requests are recycled, and never collected.
type request struct {
	operation
	entry  node[request] // in the table of posted receives
	engine *Engine
	id     uint32
	gen    uint32 // rises when the request is recycled
	next   *request
	wake   chan struct{}
	seat   int  // its index among the parked
	nap    *nap // of its waiter, while that is parked and spent
}

// operation is the part of a request that is cleared when it is recycled.
type operation struct {
	kind          kind
	stage         stage
	mode          Mode
	operationKind plan.Kind // of a collective
	detached      bool      // recycle on completion
	awaited       bool
	parked        bool // its waiter blocks on wake
	spent         bool // its waiter has used up its time to spin
	dense         bool // data is the buffer
	unread        bool // a send whose receiver still reads the buffer in place
	tolerant      bool // a receive that a death only suspends
	untaken       bool // a send that failed before any receive matched it

	rank, tag int32 // as the caller gave them
	partner   uint32
	pending   int32 // completions that an event still waits for

	channel *Channel
	peer    *peer
	buffer  datatype.Buffer
	data    []byte
	size    int // of the buffer, packed
	moved   int // the next offset to send or fill
	end     int // where that stops
	order   uint64

	status Status
	err    error

	parent *request    // the event or collective that counts this one
	parts  [2]*request // of a persistent request or an exchange; each is live while it has this parent
	pool   *Pool
	run    *run
	recipe *recipe // how to start a persistent request
}

func (e *Engine) newRequest(k kind) *request {
	r := e.freeRequests
	e.freeRequests, r.next, r.kind = r.next, nil, k
	if e.freeRequests == nil {
		e.growRequests()
	}
	return r
}

func (e *Engine) growRequests() {
	batch := make([]request, 16)
	for i := range batch {
		r := &batch[i]
		r.engine, r.entry.owner, r.id, r.gen = e, r, uint32(len(e.requests)), 1
		r.next, e.freeRequests = e.freeRequests, r
		e.requests = append(e.requests, r)
	}
}

func (e *Engine) recycle(r *request) {
	if r.recipe != nil && r.recipe.run != nil {
		e.release(r.channel)
	}
	r.operation = operation{}
	r.gen++
	r.next, e.freeRequests = e.freeRequests, r
}

func (r *request) setBuffer(b datatype.Buffer) {
	r.buffer, r.size = b, b.Len()
	r.data, r.dense = b.Contiguous()
}

const (
	// shortCopy is the size up to which a message tends to come whole, and plain vector
	// loads read it fastest.
	shortCopy = 8 << 10
	// uncachedFrom is the size from which a message would only flush the caches.
	uncachedFrom = 16 << 20
)

// store puts received bytes at an offset of the buffer, dropping those beyond its end.
func (r *request) store(offset int, data []byte) {
	if offset >= r.size {
		return
	}
	switch {
	case !r.dense:
		r.buffer.Unpack(offset, data[:min(len(data), r.size-offset)])
	case unsafe.SliceData(data) == &r.data[offset]: // a transport has filled its Window
	case r.end >= uncachedFrom:
		sys.CopyOut(r.data[offset:], data)
	default:
		sys.Copy(r.data[offset:], data)
	}
}

func (r *request) finished() bool { return r.stage >= completed }

func (e *Engine) complete(r *request) {
	if r.stage = completed; r.parent != nil || r.parked || r.detached {
		e.passOn(r)
	}
}

// passOn tells those that wait for a completed request, or count it.
func (e *Engine) passOn(r *request) {
	if r.parked {
		e.unpark(r)
	}
	parent := r.parent
	r.parent = nil
	if parent != nil && !parent.finished() {
		parent.pending--
		switch {
		case parent.kind == collective:
			e.stepEnded(parent.run, r.err)
		case r.detached:
			e.partEnded(parent, r)
		case parent.pending == 0 || fatal(r.err):
			e.complete(parent)
		}
	}
	if r.detached {
		if r.pool != nil {
			e.refund(r.pool, r.size)
		}
		e.recycle(r)
	}
}

// partEnded gives the outcome of a part to the request that it was composed into.
func (e *Engine) partEnded(whole, part *request) {
	canceled := whole.status.Canceled || part.status.Canceled
	if part.kind == receiving {
		whole.status = part.status
	}
	whole.status.Canceled = canceled
	if whole.err == nil {
		whole.err = part.err
	}
	if whole.pending == 0 {
		e.complete(whole)
	} else if fatal(part.err) {
		e.cancel(whole)
	}
}

// fatal reports whether other requests may never complete because of err.
func fatal(err error) bool { return err != nil && fault.ClassOf(err) != fault.Truncate }

func (e *Engine) fail(r *request, err error) {
	r.err = err
	e.complete(r)
}

// A queue is a first-in, first-out list of requests.
type queue struct{ first, last *request }

func (q *queue) push(r *request) {
	if q.first == nil {
		q.first = r
	} else {
		q.last.next = r
	}
	q.last = r
}

func (q *queue) pop() *request {
	r := q.first
	q.first, r.next = r.next, nil
	return r
}

func (q *queue) remove(r *request) {
	if q.first == r {
		q.pop()
		return
	}
	before := q.first
	for before.next != r {
		before = before.next
	}
	before.next, r.next = r.next, nil
	if q.last == r {
		q.last = before
	}
}

func (q *queue) pushFront(r *request) {
	if q.first == nil {
		q.last = r
	}
	q.first, r.next = r, q.first
}
