package sys

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// A Lock is a mutex for sections that are short and seldom contended. It costs one atomic
// instruction where sync.Mutex costs two, and its holder can see that someone is waiting.
type Lock struct {
	held    atomic.Uint32
	waiters atomic.Int32
	polite  atomic.Bool
	queue   sync.Mutex // only its holder spins
}

// TryLock takes the lock if it is free.
func (l *Lock) TryLock() bool { return l.held.CompareAndSwap(0, 1) }

// Lock takes the lock.
func (l *Lock) Lock() {
	if !l.held.CompareAndSwap(0, 1) {
		l.wait()
	}
}

// Unlock releases the lock.
func (l *Lock) Unlock() { Release(&l.held, 0) }

// BePolite makes a caller that finds the lock taken stand back for a moment. Two busy
// threads that alternate would pass the guarded data back and forth between their caches.
func (l *Lock) BePolite() { l.polite.Store(true) }

// Wanted reports whether a goroutine is waiting for the lock.
func (l *Lock) Wanted() bool { return l.waiters.Load() > 0 }

// wait allows for a holder that is running, one whose thread or goroutine needs this
// processor, and one that is in a long copy.
func (l *Lock) wait() {
	if l.polite.Load() {
		Yield()
		for range 64 {
			Pause()
		}
		if l.TryLock() {
			return
		}
	}
	l.waiters.Add(1)
	l.queue.Lock()
	for try := 0; l.held.Load() != 0 || !l.TryLock(); try++ {
		switch {
		case try < 32:
			Pause()
		case try > 256:
			time.Sleep(50 * time.Microsecond)
		case try%16 == 0 && !l.polite.Load():
			runtime.Gosched()
		default:
			Yield()
		}
	}
	l.queue.Unlock()
	l.waiters.Add(-1)
}
