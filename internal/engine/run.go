package engine

import (
	"slices"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/reduce"
	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/transport/multicast"
)

// A run is a plan being interpreted.
type run struct {
	cursorState
	plan.Builder
	base       [plan.Note + 1]unsafe.Pointer
	kernel     *reduce.Kernel
	stager     Stager
	order      *boardOrder // what the run broadcasts, if its purpose is a new board
	wanted     int         // the capacity that this rank needs of that
	shape      plan.Shape
	signature  uint16 // of the arguments that must be the same on all ranks
	regular    bool   // the plan depends on the shape alone
	persistent bool
	scratch    []byte
	transfer   *multicast.Transfer // from a Propose to its Conclude
}

// cursorState is the part of a run that each start resets.
type cursorState struct {
	request *request
	channel *Channel
	tag     int
	next    int // step
	pass    int // of the current Repeat
	shift   int
	checked int // how many ranks the current step has seen arrive
	missing int // 1 + the rank whose mark it last had to wait for
	behind  *run
	held    bool // until the run ahead of it on the board has ended
	listed  bool // in the ready queue, or taking steps
	doomed  bool
}

func (x *run) address(s *plan.Span) unsafe.Pointer {
	offset := s.Off + int(s.Rank)*markStride
	if s.Area <= plan.Dst {
		offset += x.shift
	}
	return unsafe.Add(x.base[s.Area], offset)
}

func (x *run) bytes(s *plan.Span) []byte {
	if s.Len == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(x.address(s)), s.Len)
}

func (e *Engine) enqueue(x *run) {
	if !x.listed && !x.held {
		x.listed, e.stepped = true, true
		e.ready.push(x.request)
		e.readyRuns++
	}
}

// advanceRuns gives each ready run a turn, and reports whether any got further.
func (e *Engine) advanceRuns() (worked bool) {
	for n := e.readyRuns; n > 0 && e.readyRuns > 0; n-- {
		e.readyRuns--
		worked = e.advance(e.ready.pop().run) || worked
	}
	e.stepped = false
	return worked
}

// advance takes a run's steps until it ends or has to wait, and reports whether it got
// further. A run that waits for messages is put back in the ready queue by the last of
// them; one that waits for the board stays there.
func (e *Engine) advance(x *run) (worked bool) {
	x.listed = true
	if x.order != nil && x.next == 0 && !x.doomed {
		e.offerBoard(x)
	}
	r := x.request
	for ; x.next < len(x.Steps) && !x.doomed; x.next++ {
		s := &x.Steps[x.next]
		ok := true
		switch s.Action {
		case plan.Send:
			e.track(x, e.send(x.channel, datatype.Bytes(x.bytes(&s.A)), s.Peer, x.tag, Standard))
		case plan.Recv:
			e.track(x, e.receive(x.channel, datatype.Bytes(x.bytes(&s.To)), s.Peer, x.tag))
		case plan.EndRound:
			if r.pending > 0 {
				x.listed = false
				return worked
			}
		case plan.Copy:
			sys.Copy(x.bytes(&s.To), x.bytes(&s.A))
		case plan.Reduce, plan.Fold:
			if x.kernel.User {
				ok = e.callOut(x, s)
			} else {
				x.combine(s)
			}
		case plan.Repeat:
			if x.pass++; x.pass < s.N {
				x.shift += s.Stride
				x.next -= s.Back + 1
			} else {
				x.pass, x.shift = 0, 0
			}
		case plan.Segment:
			ok = e.enterSegment(x, s.N > 0 && s.Stride == 0)
		case plan.Mark:
			e.mark(x, s.N)
		case plan.Await:
			ok = e.reached(x, s.Peer, s.N)
		case plan.AwaitAll:
			ok = e.allReached(x, x.channel.board.segment, s.N)
		default:
			ok = e.multicastStep(x, s)
		}
		if !ok && !x.doomed {
			e.ready.push(r)
			e.readyRuns++
			return worked
		}
		worked = true
	}
	if x.doomed && r.pending > 0 {
		e.withdraw(x)
	}
	if r.pending > 0 {
		x.listed = false
		return worked
	}
	e.end(x)
	return true
}

// combine does a Reduce or Fold step.
func (x *run) combine(s *plan.Step) {
	apply, to, first, n := x.kernel.Apply, x.address(&s.To), x.address(&s.A), s.To.Len
	if s.Action == plan.Reduce {
		apply(to, first, x.address(&s.B), n)
		return
	}
	stride := s.Stride
	if s.A.Area == plan.Note {
		stride = markStride
	}
	if s.N == 1 {
		copy(x.bytes(&s.To), unsafe.Slice((*byte)(first), n))
		return
	}
	apply(to, first, unsafe.Add(first, stride), n)
	for i := 2; i < s.N; i++ {
		apply(to, to, unsafe.Add(first, i*stride), n)
	}
}

// callOut is combine for the user's function, which runs without the lock and only on a
// thread of the user's. It reports whether this is one.
func (e *Engine) callOut(x *run, s *plan.Step) (done bool) {
	if e.unserved {
		if len(e.parked) > 0 {
			e.unpark(e.parked[0])
		}
		return false
	}
	e.callouts++
	e.unlock()
	defer func() {
		panicked := recover()
		e.lock()
		e.callouts--
		if panicked != nil {
			e.failRun(x, fault.New(fault.Op, "the reduction function panicked: %v", panicked))
		}
	}()
	x.combine(s)
	return true
}

// track counts a message that a step has started.
func (e *Engine) track(x *run, m *request) {
	switch {
	case m == nil:
	case m.finished():
		if m.err != nil {
			e.stepFailed(x, m.err)
		}
		e.recycle(m)
	default:
		m.parent, m.detached = x.request, true
		x.request.pending++
	}
}

func (e *Engine) stepEnded(x *run, err error) {
	if err != nil {
		e.stepFailed(x, err)
	}
	if x.request.pending == 0 {
		e.enqueue(x)
	}
}

// stepFailed lets the plan go on after a truncation, which leaves no peer waiting.
func (e *Engine) stepFailed(x *run, err error) {
	if fatal(err) {
		e.failRun(x, err)
	} else if x.request.err == nil {
		x.request.err = err
	}
}

// failRun ends a run early, and so all collectives of its channel.
func (e *Engine) failRun(x *run, err error) {
	e.doom(x, err)
	e.revoke(x.channel.ID, e.causeOf(x.channel, err))
}

func (e *Engine) doom(x *run, err error) {
	if !x.doomed {
		x.doomed, x.request.err = true, err
		e.enqueue(x)
	}
}

// withdraw cancels the messages of a doomed run. Those already matched run to their end.
func (e *Engine) withdraw(x *run) {
	for _, m := range e.requests {
		if m.parent == x.request {
			e.cancel(m)
		}
	}
}

// warnPeers tells everyone who may be waiting for a doomed run.
func (e *Engine) warnPeers(x *run) {
	ch := x.channel
	why := e.revoked[ch.ID]
	if x.Board && ch.board != nil {
		e.breakBoard(ch, why)
	}
	var ranks []int
	for _, s := range x.Steps {
		if s.Action == plan.Send || s.Action == plan.Recv {
			ranks = append(ranks, s.Peer)
		}
	}
	if x.order != nil && int(why.peer) == e.Self { // any rank may be waiting on the board, which this one cannot break
		for rank := range x.shape.Size {
			ranks = append(ranks, rank)
		}
	}
	slices.Sort(ranks)
	for _, rank := range slices.Compact(ranks) {
		e.mention(e.peer(ch.Peers.Peer(rank)), transport.Header{Kind: revokeFrame, Context: ch.ID}, why.peer, uint64(why.class))
	}
}
