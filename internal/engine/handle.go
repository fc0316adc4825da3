package engine

import (
	"context"
	"strings"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Handle names a request. The zero Handle is the null request, which is always complete.
// Collecting the outcome of a request that is not persistent ends it and makes the handle
// null; any other copy of the handle then gives an error.
type Handle struct {
	r          *request
	gen        uint32 // without r, one of the values below
	persistent bool
}

// The handles of requests that were complete from the start need no request.
const (
	genDone = iota + 1
	genNobody
)

// Done returns a complete request with an empty status.
func Done() Handle { return Handle{gen: genDone} }

// FromNobody returns a complete receive from ProcNull.
func FromNobody() Handle { return Handle{gen: genNobody} }

func handleOf(r *request) Handle {
	if r == nil {
		return Done()
	}
	return Handle{r: r, gen: r.gen}
}

// An Outcome is how a request ended.
type Outcome struct {
	Status
	Err error
}

// Null reports whether h is the null request.
func (h Handle) Null() bool { return h.gen == 0 }

// Engine returns the request's engine, or nil if it was complete from the start.
func (h Handle) Engine() *Engine {
	if h.r == nil {
		return nil
	}
	return h.r.engine
}

// Ended reports whether a request that has an engine has been collected or freed.
func (h Handle) Ended() bool {
	e := h.r.engine
	e.lock()
	defer e.unlock()
	return h.stale()
}

// Persistent reports whether the request can be started again.
func (h Handle) Persistent() bool { return h.persistent }

// Failed returns a complete request whose outcome is err.
func (e *Engine) Failed(err error) Handle {
	e.lock()
	defer e.unlock()
	r := e.newRequest(event)
	r.status = Empty()
	e.fail(r, err)
	return handleOf(r)
}

// NewEvent returns a request that is pending until Complete.
func (e *Engine) NewEvent() Handle {
	e.lock()
	defer e.unlock()
	r := e.newRequest(event)
	r.status = Empty()
	return handleOf(r)
}

// Complete ends a request made by NewEvent.
func (h Handle) Complete() error {
	return h.change(func(e *Engine, r *request) error {
		if r.kind != event || r.finished() || r.pending > 0 {
			return fault.New(fault.Request, "the request is not a pending generalized request")
		}
		e.complete(r)
		return nil
	})
}

// Finish ends a request made by NewEvent with an outcome, unless it has ended already.
func (h Handle) Finish(bytes int, err error) {
	_ = h.change(func(e *Engine, r *request) error { // a stale request has nobody to tell
		if !r.finished() {
			r.status.Bytes = bytes
			e.fail(r, err)
		}
		return nil
	})
}

// Cancel withdraws a send or receive unless it has been matched; its status will say which.
// The request must still be waited for.
func (h Handle) Cancel() error {
	return h.change(func(e *Engine, r *request) error {
		if r.kind == collective || r.recipe != nil && r.recipe.run != nil {
			return fault.New(fault.Request, "a collective request cannot be canceled")
		}
		if r.partitioned() {
			return fault.New(fault.Request, "a partitioned request cannot be canceled")
		}
		e.cancel(r)
		return nil
	})
}

// Free gives up the request, which goes on to complete unobserved.
func (h *Handle) Free() error {
	err := h.change(func(e *Engine, r *request) error {
		if r.watched() {
			return errWatched()
		}
		if r.partitioned() && !r.finished() && r.recipe.partitions.missing > 0 {
			return fault.New(fault.Request, "the send has been started, and some of its partitions are not ready")
		}
		r.resume()
		e.detach(r, &e.detached)
		return nil
	})
	if err == nil {
		*h = Handle{}
	}
	return err
}

func (h Handle) change(do func(*Engine, *request) error) error {
	if h.r == nil {
		if h.Null() {
			return fault.New(fault.Request, "the request is null")
		}
		return nil
	}
	e := h.r.engine
	e.lock()
	defer e.leave()
	if h.stale() {
		return errStale()
	}
	return do(e, h.r)
}

func errStale() error {
	return fault.New(fault.Request, "the request has already been completed or freed")
}

func errWatched() error {
	return fault.New(fault.Request, "another call is already waiting for the request")
}

// The following methods expect the lock of the request's engine, if it has one.

func (h Handle) stale() bool   { return h.r.gen != h.gen || h.r.detached }
func (h Handle) pending() bool { return h.r != nil && !h.stale() && !h.r.finished() }
func (h Handle) active() bool  { return !h.Null() && (h.r == nil || h.stale() || h.r.stage != idle) }

func (r *request) watched() bool { return r.awaited || r.parent != nil }

// outcome returns the outcome of a request that is not pending, and ends it if told to.
// It is not an Outcome, which is too large to travel in registers.
func (h *Handle) outcome(collect bool) (status Status, err error) {
	switch r := h.r; {
	case r == nil:
		if status = Empty(); h.gen == genNobody {
			status.Source = ProcNull
		}
	case h.stale():
		status, err = Empty(), errStale()
	case r.stage == idle:
		return Empty(), nil
	case collect && r.awaited:
		return Empty(), errWatched()
	default:
		if status = r.status; r.err != nil {
			if err = r.namedError(); r.stage == suspended {
				return Empty(), err
			}
		}
		if collect && h.persistent {
			r.stage = idle
			return status, err
		} else if collect {
			r.engine.recycle(r)
		}
	}
	if collect {
		*h = Handle{}
	}
	return status, err
}

func outcomeOf(status Status, err error) Outcome { return Outcome{status, err} }

func (r *request) namedError() error {
	if r.channel == nil {
		return r.err
	}
	return fault.In(r.call(), r.channel.Name, r.err)
}

// call names what the request does.
func (r *request) call() string {
	switch {
	case r.kind == sending || r.recipe != nil && r.recipe.kind == sending:
		return "Send"
	case r.kind == receiving || r.recipe != nil && r.recipe.kind == receiving:
		return "Recv"
	case r.kind == collective || r.recipe != nil:
		name := r.operationKind.String()
		return strings.ToUpper(name[:1]) + name[1:]
	default:
		return "Sendrecv"
	}
}

// finish completes a blocking call. When ctx ends it withdraws the request, and returns
// once the buffer is no longer in use.
func (e *Engine) finish(ctx context.Context, r *request) (Status, error) {
	if !r.finished() {
		if err := e.await(ctx, r); err != nil {
			e.abandon(r, err)
		}
	}
	status, err := r.status, r.err
	e.recycle(r)
	return status, err
}

func (e *Engine) abandon(r *request, why error) {
	if r.kind == collective {
		e.failRun(r.run, why)
	} else {
		e.cancel(r)
	}
	_ = e.await(context.Background(), r) // it fails only with its context
	if r.status.Canceled && r.err == nil {
		r.err = why
	}
}

func (e *Engine) cancel(r *request) {
	switch r.resume(); r.stage {
	case posted:
		e.unpost(r)
		r.status = Empty()
	case queued:
		if !r.peer.gone { // or else its queue has been emptied
			r.peer.envelopes.remove(r)
		}
	case offered:
		r.stage = recalled
		e.tell(r.peer, envelope(recallFrame, r.channel, int(r.tag), 0), uint64(r.id))
		return
	case completed:
		if r.untaken {
			r.status.Canceled, r.err = true, nil
		}
		return
	default:
		for _, part := range r.parts {
			if part != nil && part.parent == r {
				e.cancel(part)
			}
		}
		return
	}
	r.status.Canceled = true
	e.complete(r)
}

// compose makes the event whole complete when its parts, which may be nil, have.
func (e *Engine) compose(whole *request, parts [2]*request) {
	whole.stage, whole.status, whole.err, whole.parts, whole.pending = running, Empty(), nil, parts, 0
	for _, part := range parts {
		if part != nil {
			part.parent, part.detached = whole, true
			whole.pending++
		}
	}
	if whole.pending == 0 {
		e.complete(whole)
	}
	for _, part := range parts {
		if part != nil && part.parent == whole && part.finished() {
			e.passOn(part)
		}
	}
}

// An Exchange is a send and a receive that go on together.
type Exchange struct {
	Send, Recv       datatype.Buffer
	To, From         int
	SendTag, RecvTag int
}

// Sendrecv does an exchange.
func (e *Engine) Sendrecv(ctx context.Context, ch *Channel, x *Exchange) (Status, error) {
	e.lock()
	status, err := e.finish(ctx, e.exchange(ch, x))
	e.leave()
	return status, err
}

// Isendrecv starts an exchange.
func (e *Engine) Isendrecv(ch *Channel, x *Exchange) Handle {
	e.lock()
	defer e.leave()
	return handleOf(e.exchange(ch, x))
}

func (e *Engine) exchange(ch *Channel, x *Exchange) *request {
	var in, out *request
	if x.To != ProcNull {
		out = e.send(ch, x.Send, x.To, x.SendTag, Standard)
	}
	if x.From != ProcNull {
		if in = e.receive(ch, x.Recv, x.From, x.RecvTag); out == nil {
			return in
		}
	}
	whole := e.newRequest(event)
	whole.channel = ch
	e.compose(whole, [2]*request{in, out})
	if in == nil {
		whole.status.Source = ProcNull
	}
	return whole
}
