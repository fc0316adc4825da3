package engine

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// A waiter spins, then yields its processor between polls, then sleeps.
const (
	spinPolls       = 256 // some 10 µs
	remoteSpinPolls = 64  // as long, when every poll is a system call
	lingerPauses    = 64
	lingerYields    = 2
	// It sleeps after both of these, since one yield lasts long on a crowded host.
	yieldPolls = 64
	yieldTime  = time.Millisecond

	// A yield that takes switchTime has run another thread. If that goes on although there are
	// processors enough, this one moves to another, but not too often.
	switchTime    = 1200 * time.Nanosecond
	sureOfSharing = 6
	hopPeriod     = 2 * time.Millisecond
	fullPeriod    = 64 * time.Millisecond // after it has found every processor taken

	// Remote transports are polled this many times after their last use, and otherwise
	// once in coldPolls.
	warm      = 4096
	coldPolls = 64
)

// The background goroutine looks in this often: soon while transfers are under way, and
// ever more rarely while the program does the polling.
const (
	shortestLook = time.Millisecond
	longestLook  = 32 * time.Millisecond
)

// scheduler decides who polls. At most one waiter, the leader, does; the others are parked
// until their request completes or the lead falls to them. When nobody leads, the
// background goroutine serves all.
type scheduler struct {
	leader    *request
	parked    []*request
	unspent   int  // those among them that have not had their turn to spin
	company   int  // threads that poll beside the leader
	readied   bool // a goroutine has been woken and may need this one's processor
	polls     uint32
	wakeups   uint32 // times that a waiter has gone to sleep, or work was done while it slept
	heat      int
	sharing   int // rises with each yield that runs another thread, and falls with the others
	nextHop   time.Time
	unserved  bool // the background goroutine is the one polling
	fruitless int  // Test and Iprobe calls in a row that found nothing
	threads   bool // see ExpectThreads
	leaving   bool
	flushed   *request // completes when the backlog is empty

	dormant  bool   // the background goroutine waits only for the bell
	wanted   bool   // the program has come back, so that goroutine should leave
	seen     uint32 // polls, when it last looked
	bell     chan struct{}
	armed    []chan struct{} // starts the sleeper of each transport
	sleepers []transport.Transport
	stop     chan struct{}
	helpers  sync.WaitGroup
}

func (e *Engine) lock()   { e.mu.Lock() }
func (e *Engine) unlock() { e.mu.Unlock() }

// ExpectThreads says that callers are bound to their threads, as those from C are. Parking
// one is costly, so waiters then take turns to poll for a while before they park.
func (e *Engine) ExpectThreads() {
	e.lock()
	defer e.unlock()
	e.threads = true
	e.mu.BePolite()
}

// leave unlocks, and makes sure that someone sees to the work that the caller leaves behind.
func (e *Engine) leave() {
	if e.dormant {
		e.rouse()
	}
	e.mu.Unlock()
}

func (e *Engine) rouse() {
	if len(e.backlog) > 0 || e.readyRuns > 0 || e.unanswered {
		e.dormant = false
		e.ring()
	}
}

// giveWay lets other goroutines have the lock.
func (e *Engine) giveWay() {
	readied := e.readied
	e.readied = false
	e.unlock()
	for i := 0; i < 32 && e.mu.Wanted(); i++ {
		sys.Pause()
	}
	if e.threads && e.mu.Wanted() {
		e.Local.Yield()
	} else if readied || e.mu.Wanted() {
		runtime.Gosched()
	}
	e.lock()
}

// mayLinger reports whether a blocking call may watch just the one word that it waits for,
// for a moment, before it polls everything. Now and then it may not, so that calls which
// always succeed that way do not starve the rest.
func (e *Engine) mayLinger() bool {
	e.polls++
	return e.leader == nil && len(e.backlog)|e.readyRuns == 0 && !e.unanswered && e.polls%coldPolls != 0 && e.sharing < sureOfSharing
}

// touch notes the use of a peer.
func (e *Engine) touch(p *peer) {
	if !p.local {
		e.heat = warm
	}
}

func (e *Engine) wantsMore() bool {
	return e.leader == nil || !e.leader.finished() && !e.stepped
}

// poll moves frames in both directions, and reports whether any moved.
func (e *Engine) poll() bool {
	e.polls++
	worked := e.Local.Poll()
	if len(e.Remote) > 0 && (e.heat > 0 || e.polls%coldPolls == 0) && (!worked || e.wantsMore() || e.polls%coldPolls == 0) {
		e.heat--
		for _, t := range e.Remote {
			if t.Poll() {
				worked, e.heat = true, warm
			}
		}
	}
	if len(e.backlog) > 0 && e.flushBacklog() {
		worked = true
	}
	return worked
}

// progress is poll, and a turn for the collectives. It may release the lock meanwhile.
func (e *Engine) progress() bool {
	if e.closed != nil {
		return false
	}
	worked := e.poll()
	if e.unanswered && e.answerAll() {
		worked = true
	}
	return e.readyRuns > 0 && e.advanceRuns() || worked
}

// pollOnce is progress for a caller that will not wait. A program that calls it in a loop
// is waiting all the same, and must not keep the processor from the rank that it waits for.
func (e *Engine) pollOnce() {
	if e.progress() {
		e.fruitless = 0
	} else if e.fruitless++; e.fruitless > spinPolls || e.takesTurns() && e.fruitless > 1 {
		if e.fruitless%pollsPerNap == 0 {
			e.poller = e.record(e.poller, e.fruitless == pollsPerNap)
		}
		e.yield()
	}
}

func (e *Engine) yield() {
	e.unlock()
	if e.Crowded {
		e.Local.Yield()
		e.lock()
		return
	}
	start := time.Now()
	e.Local.Yield()
	shared := time.Since(start) > switchTime
	e.lock()
	if !shared {
		e.sharing = max(e.sharing-1, 0)
		return
	}
	// The two threads must not both go, so the moment is left to chance.
	if e.sharing = min(e.sharing+2, 2*sureOfSharing); e.takesTurns() && start.After(e.nextHop) && rand.N(4) == 0 {
		e.nextHop = start.Add(hopPeriod)
		e.unlock()
		full := sys.Overloaded() // as by other jobs, or by hosts that are containers
		if !full {
			sys.Hop()
		}
		if e.lock(); full {
			e.nextHop = start.Add(fullPeriod)
		}
	}
}

// takesTurns reports whether spinning would only keep another thread from the processor.
func (e *Engine) takesTurns() bool { return e.Crowded || e.sharing >= sureOfSharing }

// await returns when the request has completed, or with an error when ctx ends.
func (e *Engine) await(ctx context.Context, r *request) (err error) {
	r.spent = false
	for !r.finished() && err == nil {
		if e.leader == nil && !r.spent {
			e.leader = r
			if !e.spin(ctx, r) {
				err = canceled(ctx)
			} else if !r.finished() {
				r.spent = !e.arm()
			}
			e.leader = nil
			e.passLead()
		} else if r.spent || !e.threads || !e.accompany(r) {
			err = e.park(ctx, r)
		}
	}
	e.passLead()
	if r.finished() {
		return nil
	}
	return err
}

// accompany polls beside the leader, which for a while is cheaper than to park a thread. It
// spins before it yields, so that two threads that talk to each other keep running once
// they run together. It reports whether the request has completed or the lead is vacant.
func (e *Engine) accompany(r *request) bool {
	e.company++
	defer func() { e.company-- }()
	spins := spinPolls
	if e.Crowded {
		spins = 0
	}
	for poll := range spins + yieldPolls {
		if e.progress(); r.finished() || e.leader == nil {
			return true
		}
		e.unlock()
		if poll < spins {
			sys.Pause()
		} else {
			e.Local.Yield()
		}
		e.lock()
	}
	return r.finished() || e.leader == nil
}

func canceled(ctx context.Context) error {
	return fault.New(fault.Canceled, "%w", context.Cause(ctx))
}

// spin polls until the request completes or nothing has happened for a while.
// It reports false if ctx has ended.
func (e *Engine) spin(ctx context.Context, r *request) bool {
	spins := spinPolls
	if e.Crowded || e.takesTurns() && e.company == 0 {
		spins = 0
	} else if e.heat > 0 && len(e.Remote) > 0 {
		spins = remoteSpinPolls
	}
	var since time.Time
	for idle := 0; ; idle++ {
		if e.progress() {
			idle, since = -1, time.Time{}
		}
		if r.finished() {
			return true
		}
		yields := idle - spins
		if (yields > 0 || e.polls%spinPolls == 0) && ctx.Err() != nil {
			return false
		}
		switch {
		case e.readied || e.mu.Wanted():
			e.giveWay()
		case idle < 0:
		case yields < 0:
			sys.Pause()
		case yields >= yieldPolls && since.IsZero():
			since = time.Now()
		case yields > yieldPolls && time.Since(since) > yieldTime:
			return true
		default:
			e.yield()
		}
		if r.finished() {
			return true
		}
	}
}

func (e *Engine) park(ctx context.Context, r *request) (err error) {
	if r.wake == nil {
		r.wake = make(chan struct{}, 1)
	}
	e.wakeups++
	r.parked, r.seat = true, len(e.parked)
	e.parked = append(e.parked, r)
	if r.spent {
		r.nap = e.record(r.nap, true)
	} else {
		e.unspent++
	}
	e.unlock()
	select {
	case <-r.wake:
	case <-ctx.Done():
		err = canceled(ctx)
	}
	e.lock()
	if r.parked {
		e.unpark(r)
	}
	select {
	case <-r.wake:
	default:
	}
	return err
}

// unpark wakes the waiter of a request, with fresh time to spin.
func (e *Engine) unpark(r *request) {
	last := e.parked[len(e.parked)-1]
	e.parked[r.seat], last.seat = last, r.seat
	e.parked = e.parked[:len(e.parked)-1]
	if !r.spent {
		e.unspent--
	}
	r.parked, r.spent = false, false
	r.wake <- struct{}{}
	e.readied = true
}

// passLead wakes a waiter that has not had its turn to spin, if there is one.
func (e *Engine) passLead() {
	if e.leader == nil && e.unspent > 0 {
		e.unpark(e.parked[slices.IndexFunc(e.parked, func(r *request) bool { return !r.spent })])
	}
}
