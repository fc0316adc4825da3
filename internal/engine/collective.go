package engine

import (
	"context"
	"slices"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/reduce"
)

// A Job is one rank's part of a collective call, on packed data.
type Job struct {
	Shape    plan.Shape
	Blocks   *plan.Blocks // for the irregular kinds; not kept
	Src, Dst unsafe.Pointer
	Kernel   *reduce.Kernel
	Stager   Stager // or nil
}

// A Stager stands between a plan and scattered buffers. It runs with the engine's lock.
type Stager interface {
	Before() // fills Src and Dst, at each start
	After()  // hands over Dst, after each success
}

// collectives is the state of a channel that carries collectives.
type collectives struct {
	sequence uint64 // collectives started
	board    *board
	promised int  // the common bytes of the board once the queue has run, plus one; or 0
	tail     *run // the last of the runs that use the board, which go one at a time
	released bool

	boardOrders uint64 // those of sequence that ordered boards
	place       int    // 1 + the index of its communicator in Engine.listed, or 0
}

const (
	keptRuns = 64
	// Scratch beyond ownScratch is shared between runs, and beyond keptScratch not kept.
	ownScratch  = 64 << 10
	keptScratch = 64 << 20
)

type interpreter struct {
	ready        queue // collectives that may be able to take a step
	readyRuns    int
	stepped      bool   // one of them has just become so
	shifted      bool   // one of them has come to wait for another rank's mark
	patience     int    // how long the one that a blocking call is starting may linger
	idleRuns     []*run // with their plans; the most recently used last
	largeScratch []byte
	callouts     int // user functions running
	revoked      map[uint64]cause
}

// Collective runs a job to its end. If ctx ends first, the channel is revoked.
func (e *Engine) Collective(ctx context.Context, ch *Channel, job *Job) error {
	e.lock()
	if e.mayLinger() {
		if e.patience = lingerPauses; e.Crowded {
			e.patience = lingerYields
		}
	}
	r := e.start(ch, e.prepare(job))
	e.patience = 0
	_, err := e.finish(ctx, r)
	e.leave()
	return err
}

// StartCollective starts a job.
func (e *Engine) StartCollective(ch *Channel, job *Job) Handle {
	e.lock()
	defer e.leave()
	return handleOf(e.start(ch, e.prepare(job)))
}

// CollectiveInit returns a persistent request for a job. Since ranks may start such
// requests in different orders, each has a channel to itself, which it releases when freed.
func (e *Engine) CollectiveInit(ch *Channel, job *Job) Handle {
	e.lock()
	defer e.unlock()
	x := e.prepare(job)
	x.persistent = true
	h := e.persist(ch, &recipe{kind: collective, run: x})
	h.r.operationKind = job.Shape.Kind
	return h
}

// Release frees what a channel holds, once its collectives have ended.
func (e *Engine) Release(ch *Channel) {
	e.lock()
	defer e.leave()
	e.discard(ch)
	e.unlist(ch)
	e.release(ch)
}

func (e *Engine) release(ch *Channel) {
	ch.released = true
	if ch.tail == nil && ch.board != nil {
		e.leaveBoard(ch.board)
		ch.board, ch.promised = nil, 0
	}
}

// prepare returns a run with the job's plan and buffers.
func (e *Engine) prepare(job *Job) *run {
	var x *run
	if job.Blocks == nil {
		for i := len(e.idleRuns) - 1; i >= 0; i-- {
			if x = e.idleRuns[i]; x.shape == job.Shape && x.regular {
				if last := len(e.idleRuns) - 1; i == last {
					e.idleRuns = e.idleRuns[:last]
				} else {
					e.idleRuns = slices.Delete(e.idleRuns, i, i+1)
				}
				break
			}
			x = nil
		}
	}
	if x == nil {
		x = e.plan(job)
	}
	x.base[plan.Src], x.base[plan.Dst], x.kernel, x.stager = job.Src, job.Dst, job.Kernel, job.Stager
	return x
}

// plan builds a job's plan, in the storage of one that is of no more use if there is one.
func (e *Engine) plan(job *Job) *run {
	var x *run
	i := slices.IndexFunc(e.idleRuns, func(x *run) bool { return !x.regular })
	if i < 0 && len(e.idleRuns) == keptRuns {
		i = 0
	}
	if i < 0 {
		x = new(run)
	} else {
		x = e.idleRuns[i]
		e.idleRuns = slices.Delete(e.idleRuns, i, i+1)
	}
	x.shape, x.regular = job.Shape, job.Blocks == nil
	s := &x.shape
	x.signature = uint16((uint64(s.Bytes)<<24 ^ uint64(s.Root)<<5 ^ uint64(s.Kind)) * 0x9e3779b97f4a7c15 >> 48)
	x.Reset()
	x.Forced = e.Algorithms
	plan.Choose(s, e.Algorithms).Build(&x.Builder, s, job.Blocks)
	return x
}

// start begins a prepared run, and takes it as far as it can go at once.
func (e *Engine) start(ch *Channel, x *run) *request {
	if x.Board && x.Common >= ch.promised {
		e.orderBoard(ch, x)
	}
	r := e.newRequest(collective)
	r.channel, r.run, r.operationKind, r.status = ch, x, x.shape.Kind, Empty()
	ch.sequence++
	x.cursorState = cursorState{request: r, channel: ch, tag: int(ch.sequence & (1<<31 - 1))}
	if e.closed != nil {
		r.run = nil
		e.fail(r, e.closed)
		return r
	}
	if x.Scratch > 0 {
		e.lendScratch(x)
	}
	if x.stager != nil {
		x.stager.Before()
	}
	if len(e.revoked) > 0 {
		if why, ok := e.revoked[ch.ID]; ok {
			x.doomed, r.err = true, e.errorIn(ch, why)
		}
	}
	if err := e.barred(ch); err != nil {
		x.doomed, r.err = true, err
		e.revoke(ch.ID, e.banned[ch.whole().ID].cause())
	}
	if x.Board || x.order != nil {
		ahead := ch.tail
		ch.tail = x
		if ahead != nil {
			ahead.behind, x.held = x, true
			return r
		}
	}
	e.advance(x)
	return r
}

func (e *Engine) lendScratch(x *run) {
	switch {
	case len(x.scratch) >= x.Scratch:
	case x.Scratch > ownScratch && len(e.largeScratch) >= x.Scratch:
		x.scratch, e.largeScratch = e.largeScratch, nil
	default:
		x.scratch = make([]byte, x.Scratch)
	}
	x.base[plan.Scratch] = unsafe.Pointer(&x.scratch[0])
}

// end completes a run that has no messages pending.
func (e *Engine) end(x *run) {
	r, ch := x.request, x.channel
	if x.order != nil && !x.doomed {
		e.takeBoard(x)
	}
	if x.doomed {
		x.abandonTransfer()
		e.warnPeers(x)
	} else if x.stager != nil {
		x.stager.After()
	}
	if next := x.behind; next != nil {
		next.held = false
		e.enqueue(next)
	} else if ch.tail == x {
		if ch.tail = nil; ch.released {
			e.release(ch)
		}
	}
	if !x.persistent {
		e.retire(x)
	}
	r.run = nil
	e.complete(r)
}

func (e *Engine) retire(x *run) {
	if len(x.scratch) > ownScratch {
		if len(x.scratch) > len(e.largeScratch) && len(x.scratch) <= keptScratch {
			e.largeScratch = x.scratch
		}
		x.scratch, x.base[plan.Scratch] = nil, nil
	}
	x.base[plan.Src], x.base[plan.Dst], x.stager, x.order = nil, nil, nil, nil
	if len(e.idleRuns) < keptRuns {
		e.idleRuns = append(e.idleRuns, x)
	}
}

// dropRuns fails the collectives of an engine that is closing.
func (e *Engine) dropRuns() {
	e.Multicast.Close()
	for e.ready.first != nil {
		e.ready.pop()
	}
	e.readyRuns = 0
	for _, r := range e.requests {
		if r.kind == collective && r.run != nil {
			r.run = nil
			e.fail(r, e.closed)
		}
	}
}
