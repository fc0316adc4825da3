package engine

import (
	"time"

	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// signalRoom is the stack that a C host's SIGCHLD handler finds on the engine's goroutines.
// Go does not let its threads block that signal.
const signalRoom = 100 << 10

// startBackground opens the transports and starts the engine's goroutines: a sleeper for
// each transport, which rings the bell when the transport may have work, and one that
// answers the bell.
func (e *Engine) startBackground() {
	e.bell, e.stop = make(chan struct{}, 1), make(chan struct{})
	e.lock()
	defer e.unlock()
	e.Local.Open((*sink)(e))
	for _, t := range e.Remote {
		t.Open(remoteSink{(*sink)(e)})
	}
	for _, t := range e.transports() {
		e.startSleeper(t)
	}
	e.helpers.Go(e.background)
}

func (e *Engine) startSleeper(t transport.Transport) {
	armed := make(chan struct{}, 1)
	e.sleepers, e.armed = append(e.sleepers, t), append(e.armed, armed)
	e.helpers.Go(func() {
		sys.ReserveStack(signalRoom)
		for range armed {
			t.Wait()
			e.ring()
		}
	})
}

// stopBackground is called without the lock, once the engine is closed.
func (e *Engine) stopBackground() {
	close(e.stop)
	for i, t := range e.sleepers {
		t.Interrupt()
		close(e.armed[i])
	}
	e.helpers.Wait()
}

// ring asks the background goroutine to poll. It needs no lock.
func (e *Engine) ring() { signal(e.bell) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// arm makes any news ring the bell, and reports whether there is some already.
func (e *Engine) arm() (worked bool) {
	if e.closed != nil {
		return false
	}
	for _, t := range e.sleepers {
		t.Arm()
	}
	e.armBoards()
	e.shifted = false
	e.heat = max(e.heat, 1)
	if e.progress() || e.shifted {
		return true
	}
	if e.closed == nil {
		for _, armed := range e.armed {
			signal(armed)
		}
	}
	e.seen = e.polls
	return false
}

// background keeps transfers going while the program computes or sleeps. While the program
// polls, it stays unarmed and out of the way, since peers pay to wake an armed engine.
func (e *Engine) background() {
	sys.ReserveStack(signalRoom)
	period := e.longestLook()
	look := time.NewTimer(period)
	defer look.Stop()
	for rung := false; ; {
		select {
		case <-e.stop:
			return
		case <-e.bell:
			rung, period = true, shortestLook/16
		case <-look.C:
		}
		// Whoever holds the lock is polling, or about to leave. To wait for it would only
		// take the processor from it.
		locked := e.mu.TryLock()
		for try := 0; rung && !locked && try < 16; try++ {
			sys.Pause()
			locked = e.mu.TryLock()
		}
		if !locked {
			period = min(2*period, e.longestLook())
			look.Reset(period)
			continue
		}
		busy, quiet := e.serve(rung)
		e.dormant, rung = quiet, false
		e.unlock()
		if period = min(max(2*period, shortestLook), e.longestLook()); busy {
			period = shortestLook
		}
		if quiet {
			look.Stop()
		} else {
			look.Reset(period)
		}
	}
}

func (e *Engine) longestLook() time.Duration {
	if e.Crowded {
		return 4 * longestLook
	}
	return longestLook
}

// serve is one turn of the background goroutine. It reports whether work is waiting for
// someone to poll, and whether the engine is armed with nothing to do.
func (e *Engine) serve(rung bool) (busy, quiet bool) {
	e.unserved = true
	defer func() { e.unserved = false }()
	if e.leader != nil {
		if rung {
			e.heat = max(e.heat, 1)
			e.progress()
		}
		return len(e.parked) > 0, false
	}
	active := e.polls != e.seen && len(e.parked) == 0
	for {
		before := e.wakeups
		if e.drive(); e.wakeups != before {
			e.driven = time.Now()
		}
		if active || e.leader != nil || e.wanted {
			break
		}
		if !e.arm() {
			return false, true
		}
	}
	e.seen, e.wanted = e.polls, false
	return len(e.parked)+len(e.backlog)+e.readyRuns+e.announced+len(e.services) > 0, false
}

// drive polls for as long as things happen, or until the program wants the engine.
func (e *Engine) drive() {
	e.heat = max(e.heat, 1)
	patience := 0
	for e.leader == nil {
		if e.wanted = e.readied || e.mu.Wanted(); e.wanted {
			e.readied = false
		}
		if e.progress() {
			patience = yieldPolls
			e.wakeups++
		} else if patience--; patience < 0 {
			return
		} else if e.Crowded || patience < yieldPolls/2 {
			e.Local.Yield()
		}
		if e.wanted {
			return
		}
	}
}
