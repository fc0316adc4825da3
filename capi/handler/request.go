package handler

import (
	"sync/atomic"

	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/sys"
)

// A Request is an operation that the program has yet to complete or free.
// Requests are recycled together with their handles.
type Request struct {
	core    engine.Handle // null in a request that is not in use
	comm    *Comm         // hears of its failure; may be nil
	general *generalized
	handle  uint32
	next    *Request
}

// A requestTable is the table of requests, which unlike other objects come and go with
// every message.
type requestTable struct {
	handleSpace
	slots atomic.Pointer[[]atomic.Pointer[Request]]

	// done stands for every request that was complete from the start, as small sends are.
	done Request

	threaded atomic.Bool // calls may overlap, and so need mu
	mu       sys.Lock
	vacant   *Request
	used     uint32
}

var requests requestTable

func (t *requestTable) prepare(kind uint32, names constants, class fault.Class) {
	t.handleSpace.prepare(kind, names, class)
	t.mu.BePolite()
	t.done.core = engine.Done()
	t.add(&t.done)
}

func (t *requestTable) add(r *Request) *Request {
	makeRoom(&t.slots, t.used)
	r.handle = t.base + t.used
	(*t.slots.Load())[t.used].Store(r)
	t.used++
	return r
}

// newRequest gives a request of the core to the program.
func newRequest(c *Comm, core engine.Handle) *Request {
	if core == engine.Done() {
		return &requests.done
	}
	r := requests.take()
	r.core, r.comm = core, c
	return r
}

func (t *requestTable) take() *Request {
	if t.threaded.Load() {
		t.mu.Lock()
		defer t.mu.Unlock()
	}
	r := t.vacant
	if r == nil {
		return t.add(new(Request))
	}
	t.vacant = r.next
	return r
}

// release ends a request's handle.
func (t *requestTable) release(r *Request) {
	if r == &t.done || r.core.Null() { // an array may have held its handle twice
		return
	}
	r.core, r.comm, r.general = engine.Handle{}, nil, nil
	if t.threaded.Load() {
		t.mu.Lock()
		defer t.mu.Unlock()
	}
	r.next, t.vacant = t.vacant, r
}

// find returns the request that a handle stands for, or nil.
func (t *requestTable) find(word int) *Request {
	if slots, slot := *t.slots.Load(), uint32(word)-t.base; slot < uint32(len(slots)) {
		if r := slots[slot].Load(); r != nil && !r.core.Null() {
			return r
		}
	}
	return nil
}

func (t *requestTable) get(word int, name string) (*Request, error) {
	if r := t.find(word); r != nil {
		return r, nil
	}
	return nil, t.invalid(word, name)
}

func (t *requestTable) getOrNull(word int, name string) (*Request, error) {
	if uint32(word) == t.null {
		return nil, nil
	}
	return t.get(word, name)
}

func (t *requestTable) put(at address, r *Request) { t.write(at, r.handle) }

func mpiStart(r *Request) error { return blame(r.comm, r.core.Start()) }

func mpiStartall(count int, handles array) error {
	if err := handles.check(count); err != nil {
		return err
	}
	for i := range count {
		r := requests.find(handles.get(i))
		if r == nil {
			return requests.invalid(handles.get(i), handles.element(i))
		}
		if err := mpiStart(r); err != nil {
			return err
		}
	}
	return nil
}

func mpiCancel(r *Request) error {
	if r.general != nil {
		return r.general.cancel()
	}
	return blame(r.comm, r.core.Cancel())
}

func mpiRequestFree(handle array) error {
	r, err := requests.get(handle.get(0), handle.name)
	if err != nil {
		return err
	}
	if r.general != nil {
		requests.write(handle.start, requests.null)
		return r.abandonGeneralized()
	}
	core := r.core
	if err := core.Free(); err != nil {
		return blame(r.comm, err)
	}
	requests.release(r)
	requests.write(handle.start, requests.null)
	return nil
}
