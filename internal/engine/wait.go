package engine

import (
	"context"
	"time"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/sys"
)

// Wait waits for the request and collects its outcome. If ctx ends first, the request
// stays pending.
func (h *Handle) Wait(ctx context.Context) (Status, error) {
	r := h.r
	if r == nil {
		return h.outcome(true)
	}
	e := r.engine
	e.lock()
	defer e.leave()
	if h.pending() {
		if r.watched() {
			return Empty(), errWatched()
		}
		r.awaited = true
		err := e.await(ctx, r)
		r.awaited = false
		if err != nil {
			return Empty(), err
		}
	}
	return h.outcome(true)
}

// Test polls once if need be, and reports whether the request is complete. If so it
// returns the outcome, and collects it if told to.
func (h *Handle) Test(collect bool) (o Outcome, done bool) {
	if h.r != nil {
		e := h.r.engine
		e.lock()
		defer e.leave()
		if h.pending() {
			if e.pollOnce(); h.pending() {
				return Outcome{Status: Empty()}, false
			}
		}
	}
	return outcomeOf(h.outcome(collect)), true
}

// A cursor holds the lock of one engine at a time while it walks over handles, which may
// belong to several sessions.
type cursor struct{ e *Engine }

// visit reports whether it had to take another engine's lock.
func (c *cursor) visit(h Handle) bool {
	if h.r == nil || h.r.engine == c.e {
		return false
	}
	c.move(h.r.engine)
	return true
}

func (c *cursor) move(to *Engine) {
	c.end()
	c.e = to
	to.lock()
}

func (c *cursor) end() {
	if c.e != nil {
		c.e.leave()
		c.e = nil
	}
}

// WaitAll waits for the requests and collects their outcomes, into out unless that is nil.
// It returns the first error. If ctx ends, or a request fails so that others may never
// complete, those still pending stay so, with the outcome fault.Pending.
func WaitAll(ctx context.Context, handles []Handle, out []Outcome) (first error) {
	var c cursor
	stopped := false
	for i := range handles {
		h := &handles[i]
		c.visit(*h)
		if out == nil && h.endQuietly() {
			continue
		}
		if left := len(handles) - i; left >= manyRequests && h.pending() {
			c.e.skim(h.r, left)
		}
		if !stopped && h.pending() {
			if err := c.e.awaitSet(ctx, handles[i:], true); err != nil {
				first = err
			}
			stopped = h.pending()
		}
		status, err := Empty(), error(fault.Pending)
		if !h.pending() {
			if status, err = h.outcome(true); err != nil {
				if stopped = stopped || fatal(err); first == nil {
					first = err
				}
			}
		}
		if out != nil {
			out[i].Status, out[i].Err = status, err
		}
	}
	c.end()
	if stopped && first == nil { // the suspended receive that ended the wait has been resumed
		return fault.New(fault.ProcFailedPending, "%w", fault.ProcFailed)
	}
	return first
}

// endQuietly is outcome for the usual request, which has succeeded, when nobody wants its
// status. It reports whether this is one.
func (h *Handle) endQuietly() bool {
	if r := h.r; r != nil {
		if r.gen != h.gen || r.stage != completed || r.err != nil || r.awaited || h.persistent {
			return false
		}
		r.engine.recycle(r)
	}
	h.r, h.gen = nil, 0
	return true
}

const manyRequests = 4

// skim polls briefly for the first of many requests, so that they can be collected while the
// rest come. The more are left the less often it looks, because polling the slot that a
// sender is about to write slows the sender down.
func (e *Engine) skim(r *request, left int) {
	if e.takesTurns() || e.leader != nil || e.closed != nil {
		return
	}
	for budget := lingerPauses; budget > 0 && !e.mu.Wanted(); {
		if e.poll(); r.finished() {
			return
		}
		for range min(1+left/4, lingerPauses/4) {
			sys.Pause()
			budget--
		}
	}
}

// awaitSet waits for one or all of this engine's pending requests among the handles, or
// until one of them has failed.
func (e *Engine) awaitSet(ctx context.Context, handles []Handle, all bool) (err error) {
	set := e.newRequest(event)
	for _, h := range handles {
		switch r := h.r; {
		case r == nil || r.engine != e || h.stale() || r.parent == set:
		case r.finished() && r.stage != idle && fatal(r.err):
			set.stage = completed
		case r.finished():
		case r.watched():
			set.stage, err = completed, errWatched()
		default:
			r.parent = set
			set.pending++
		}
	}
	if !all {
		set.pending = 1
	}
	if !set.finished() {
		err = e.await(ctx, set)
	}
	if !all || set.pending > 0 {
		for _, h := range handles {
			if h.r != nil && h.r.engine == e && h.r.parent == set {
				h.r.parent = nil
			}
		}
	}
	e.recycle(set)
	return err
}

// TestAll polls once, and reports whether all the requests are complete. If so it gives
// their outcomes as WaitAll does, and collects them if told to.
func TestAll(handles []Handle, out []Outcome, collect bool) (done bool, first error) {
	var c cursor
	defer c.end()
	var polled *Engine
	for _, h := range handles {
		if c.visit(h); h.pending() && polled != c.e {
			polled = c.e
			c.e.pollOnce()
		}
		if h.pending() {
			return false, nil
		}
	}
	for i := range handles {
		c.visit(handles[i])
		o := outcomeOf(handles[i].outcome(collect))
		if first == nil {
			first = o.Err
		}
		if out != nil {
			out[i] = o
		}
	}
	return true, first
}

// A Search describes a call of the wait-any, test-some or get-status-some kind.
type Search struct {
	Wait    bool // for at least one; otherwise poll just once
	Collect bool
	Most    int
	// Found gets the index and outcome of each complete request. It runs with a lock held.
	Found func(index int, o Outcome)
}

// Some looks for complete requests. It returns how many it found, and whether any request
// was active: neither null nor a persistent one that has not been started.
func Some(ctx context.Context, handles []Handle, s Search) (found int, active bool, err error) {
	var c cursor
	defer c.end()
	// A search for several polls first, lest what is complete hide what has only to be picked up.
	greedy := s.Most > 1
	for polled, several := false, false; ; polled = true {
		c.end()
		engines := 0
		for i := 0; i < len(handles) && found < s.Most; i++ {
			h := &handles[i]
			if c.visit(*h) {
				if engines++; polled && (!s.Wait || several) || !polled && greedy {
					c.e.pollOnce()
				}
			}
			if h.active() {
				if active = true; !h.pending() {
					s.Found(i, outcomeOf(h.outcome(s.Collect)))
					found++
				}
			}
		}
		if found > 0 || !active || (polled || greedy) && !s.Wait {
			return found, active, nil
		}
		switch {
		case !s.Wait:
		case engines == 1:
			err = c.e.awaitSet(ctx, handles, false)
		case ctx.Err() != nil:
			err = canceled(ctx)
		default: // no engine can sleep for another's requests
			several = true
			c.end()
			time.Sleep(shortestLook / 10)
		}
		if err != nil {
			return 0, true, err
		}
	}
}
