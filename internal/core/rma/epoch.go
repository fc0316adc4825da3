package rma

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// The values of a target's access: why this rank may access it, besides a fence.
const (
	closed = iota
	started
	lockedShared
	lockedAlone
	lockedUnchecked // the program has promised that no lock conflicts
	locking
)

// epochs is the state of a window's synchronization.
type epochs struct {
	fenced    atomic.Bool
	lockedAll atomic.Uint32 // lockedShared or lockedUnchecked; each lock is taken on first use
	locked    atomic.Int32  // the targets of Lock
	accessing []*target     // from Start to Complete
	exposure  []engine.Handle
	isStarted bool
	isPosted  bool
	pollMask  uint32        // Sync polls when these bits of fence are zero
	fence     atomic.Uint32 // counts the calls of Sync, which need it for the order that it gives to loads and stores
}

func (w *Window) admits(t *target) bool {
	access := t.access.Load()
	return access != closed && access != locking || w.fenced.Load()
}

func outOfOrder(format string, args ...any) error { return fault.New(fault.RMASync, format, args...) }

// enter takes the lock that LockAll has put off, or says that there is no epoch.
func (w *Window) enter(t *target) error {
	mode := w.lockedAll.Load()
	if mode == closed {
		return outOfOrder("rank %d is accessed outside any fence, start or lock", t.rank)
	}
	for try := 0; !w.admits(t); try++ {
		if t.access.CompareAndSwap(closed, locking) {
			return w.acquire(context.Background(), t, mode)
		}
		if err := w.comm.Engine.Retry(context.Background(), &w.orders, try); err != nil {
			return err
		}
	}
	return nil
}

func (w *Window) checkIdle() error {
	switch {
	case w.comm.Check() != nil:
		return errClosed()
	case w.Passive():
		return outOfOrder("a lock is still held")
	case w.isStarted || w.isPosted:
		return outOfOrder("an epoch of start or post is still open")
	}
	return nil
}

// Passive reports whether this rank holds a lock.
func (w *Window) Passive() bool { return w.locked.Load() > 0 || w.lockedAll.Load() != closed }

// ask sends an order of synchronization, and returns the request for its verdict.
// The caller holds w.mu.
func (w *Window) ask(t *target, v verb, mode uint32) engine.Handle {
	o := order{verb: v}
	if mode == lockedAlone {
		o.offset = exclusive
	}
	h := w.comm.Engine.Irecv(&w.payloads, datatype.Bytes(t.verdict[:]), t.rank, replyTag)
	w.post(t, o.appendTo(w.scratch[:0], 0, nil))
	return h
}

// settle waits until the targets have carried out all orders. Since each works in sequence,
// the reply to the last order will do. The caller holds w.mu.
func (w *Window) settle(ctx context.Context, targets ...*target) (first error) {
	for _, t := range targets {
		if t.unsettled && t.reply.Null() {
			t.reply = w.ask(t, flush, closed)
		}
	}
	for _, t := range targets {
		if !t.unsettled {
			continue
		}
		_, err := t.reply.Wait(ctx)
		if !t.reply.Null() {
			return err
		}
		if fault.Class(t.verdict[0]) == fault.RMARange {
			t.verdict[0], err = 0, errDetached(t.rank)
		}
		t.unsettled, first = false, cmp.Or(first, err)
	}
	w.touched = slices.DeleteFunc(w.touched, func(t *target) bool { return !t.unsettled })
	return first
}

func (w *Window) settleAll(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.settle(ctx, w.touched...)
}

func (w *Window) settleAndMeet(ctx context.Context) error {
	return cmp.Or(w.settleAll(ctx), coll.Do(ctx, w.comm, &coll.Call{Kind: plan.Barrier}))
}

// Fence completes the accesses of all ranks, and allows new ones unless last is true.
func (w *Window) Fence(ctx context.Context, last bool) error {
	if err := w.checkIdle(); err != nil {
		return err
	}
	err := w.settleAndMeet(ctx)
	w.fenced.Store(!last)
	return err
}

// Lock begins an epoch of access to one rank, which takes no part. If unchecked is true the
// program promises that no lock conflicts, and none is taken.
func (w *Window) Lock(ctx context.Context, rank int, alone, unchecked bool) error {
	if rank == comm.ProcNull {
		return nil
	}
	t, err := w.target(rank)
	if err != nil {
		return err
	}
	if w.lockedAll.Load() != closed || w.isStarted || !t.access.CompareAndSwap(closed, locking) {
		return outOfOrder("an epoch of access to rank %d is open already", rank)
	}
	mode := uint32(lockedShared)
	if unchecked {
		mode = lockedUnchecked
	} else if alone {
		mode = lockedAlone
	}
	w.endFences()
	if err = w.acquire(ctx, t, mode); err == nil {
		w.locked.Add(1)
	}
	return err
}

func (w *Window) endFences() {
	if w.fenced.Load() {
		w.fenced.Store(false)
	}
}

// acquire takes a target from locking to the mode, or back to closed.
func (w *Window) acquire(ctx context.Context, t *target, mode uint32) (err error) {
	for try, got := 0, mode == lockedUnchecked; !got; try++ {
		if t.locks != nil {
			got = t.locks.tryLock(mode == lockedAlone)
		} else {
			got, err = w.askLock(t, lock, mode)
			try += 100 // each attempt costs the target a message
		}
		if !got && err == nil {
			err = w.comm.Engine.Retry(ctx, &w.orders, try)
		}
		if err != nil {
			t.access.Store(closed)
			return err
		}
	}
	t.access.Store(mode)
	return nil
}

// askLock takes no context, since a lock must not be left in doubt.
func (w *Window) askLock(t *target, v verb, mode uint32) (granted bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t.reply = w.ask(t, v, mode)
	err = w.settle(context.Background(), t)
	return err == nil && fault.Class(t.verdict[0]) == fault.Success, err
}

// Unlock completes the accesses to a rank, and ends their epoch.
func (w *Window) Unlock(rank int) error {
	if rank == comm.ProcNull {
		return nil
	}
	t, err := w.target(rank)
	if err != nil {
		return err
	}
	if access := t.access.Load(); access < lockedShared || access == locking || w.lockedAll.Load() != closed {
		return outOfOrder("rank %d is not locked", rank)
	}
	w.locked.Add(-1)
	return w.unlock(t)
}

func (w *Window) unlock(t *target) (err error) {
	mode := t.access.Swap(closed)
	if t.locks == nil && mode != lockedUnchecked {
		_, err = w.askLock(t, unlock, mode)
		return err
	}
	if !t.direct {
		err = w.settleOne(context.Background(), t)
	}
	if mode != lockedUnchecked {
		t.locks.unlock(mode == lockedAlone)
	}
	return err
}

// Settle completes the accesses to a rank in any kind of epoch, so that a fetch can be used.
func (w *Window) Settle(rank int) error {
	if rank == comm.ProcNull {
		return nil
	}
	t, err := w.target(rank)
	if err != nil {
		return err
	}
	return w.flush(context.Background(), t)
}

func (w *Window) flush(ctx context.Context, t *target) error {
	if t.direct {
		w.Sync()
		return nil
	}
	return w.settleOne(ctx, t)
}

func (w *Window) settleOne(ctx context.Context, t *target) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.settle(ctx, t)
}

// LockAll is a shared Lock of every rank. It takes at once only the locks of the memory that
// the program can load and store.
func (w *Window) LockAll(ctx context.Context, unchecked bool) error {
	mode := uint32(lockedShared)
	if unchecked {
		mode = lockedUnchecked
	}
	if w.locked.Load() > 0 || w.isStarted || !w.lockedAll.CompareAndSwap(closed, mode) {
		return outOfOrder("an epoch of access is open already")
	}
	w.endFences()
	first, end := w.comm.Rank(), w.comm.Rank()+1
	if w.Flavor == Shared {
		first, end = 0, len(w.targets)
	}
	for rank := first; rank < end; rank++ {
		t, err := w.target(rank)
		if err == nil {
			err = w.acquire(ctx, t, mode)
		}
		if err != nil {
			return cmp.Or(err, w.UnlockAll())
		}
	}
	return nil
}

// UnlockAll ends the epoch of LockAll.
func (w *Window) UnlockAll() (first error) {
	if w.lockedAll.Swap(closed) == closed {
		return outOfOrder("the ranks are not all locked")
	}
	for i := range w.targets {
		if t := w.targets[i].Load(); t != nil && t.access.Load() != closed {
			first = cmp.Or(first, w.unlock(t))
		}
	}
	return first
}

// Flush completes the accesses to a rank within a lock.
func (w *Window) Flush(ctx context.Context, rank int) error {
	if t := w.known(rank); t != nil && t.direct && t.access.Load() >= lockedShared {
		w.Sync()
		return nil
	}
	if rank == comm.ProcNull {
		return nil
	}
	t, err := w.target(rank)
	switch {
	case err != nil:
		return err
	case t.access.Load() < lockedShared && w.lockedAll.Load() == closed:
		return outOfOrder("rank %d is not locked", rank)
	}
	return w.flush(ctx, t)
}

// FlushAll is Flush for every rank.
func (w *Window) FlushAll(ctx context.Context) error {
	if !w.Passive() {
		return outOfOrder("no rank is locked")
	}
	w.Sync()
	return w.settleAll(ctx)
}

// Sync orders this rank's loads and stores of window memory with those of others.
// A program that calls it in a loop is waiting for another rank, so it keeps the engine going.
func (w *Window) Sync() {
	if w.fence.Add(1)&w.pollMask == 0 {
		w.poll()
	}
}

func (w *Window) poll() {
	_ = w.comm.Engine.Retry(context.Background(), &w.orders, 0) // a death shows in the calls that need the rank
}

// ranksOf returns the ranks in the window of a group's members.
func (w *Window) ranksOf(g *group.Group) ([]int, error) {
	if w.comm.Check() != nil {
		return nil, errClosed()
	}
	ranks := make([]int, g.Size())
	for i := range ranks {
		if ranks[i] = w.comm.Local.Rank(g.Peer(i)); ranks[i] < 0 {
			return nil, fault.New(fault.Group, "member %d of the group is not in the window", i)
		}
	}
	return ranks, nil
}

func (w *Window) signal(rank, tag int) {
	h := w.comm.Engine.Isend(&w.payloads, datatype.Buffer{}, rank, tag, engine.Standard)
	drop(&h)
}

// Post lets a group of origins access this rank, until Wait. If unchecked is true, they know
// that already and say the same to Start.
func (w *Window) Post(origins *group.Group, unchecked bool) error {
	ranks, err := w.ranksOf(origins)
	if err == nil && w.isPosted {
		err = outOfOrder("the window is exposed already")
	}
	if err != nil {
		return err
	}
	w.isPosted, w.exposure = true, w.exposure[:0]
	for _, rank := range ranks {
		w.exposure = append(w.exposure, w.comm.Engine.Irecv(&w.payloads, datatype.Buffer{}, rank, completeTag))
		if !unchecked {
			w.signal(rank, postTag)
		}
	}
	return nil
}

// Wait ends the epoch of Post once all its origins have called Complete, and reports that.
// If block is false it does not wait.
func (w *Window) Wait(ctx context.Context, block bool) (done bool, err error) {
	if !w.isPosted {
		return false, outOfOrder("the window is not exposed")
	}
	if block {
		err = engine.WaitAll(ctx, w.exposure, nil)
		done = fault.ClassOf(err) != fault.Canceled
	} else {
		done, err = engine.TestAll(w.exposure, nil, true)
	}
	w.isPosted = !done
	return done, err
}

// Start waits until a group of targets have posted, and begins an epoch of access to them.
func (w *Window) Start(ctx context.Context, targets *group.Group, unchecked bool) error {
	ranks, err := w.ranksOf(targets)
	if err == nil && (w.isStarted || w.Passive()) {
		err = outOfOrder("an epoch of access is open already")
	}
	if err != nil {
		return err
	}
	w.endFences()
	w.isStarted, w.accessing = true, w.accessing[:0]
	for _, rank := range ranks {
		t, err := w.target(rank)
		if err == nil && !unchecked {
			_, err = w.comm.Engine.Recv(ctx, &w.payloads, datatype.Buffer{}, rank, postTag)
		}
		if err != nil {
			return err
		}
		t.access.Store(started)
		w.accessing = append(w.accessing, t)
	}
	return nil
}

// Complete completes the accesses since Start, and ends their epoch.
func (w *Window) Complete(ctx context.Context) error {
	if !w.isStarted {
		return outOfOrder("no epoch has been started")
	}
	err := w.settleAll(ctx)
	if fault.ClassOf(err) == fault.Canceled {
		return err
	}
	for _, t := range w.accessing {
		t.access.Store(closed)
		w.signal(t.rank, completeTag)
	}
	w.isStarted = false
	return err
}
