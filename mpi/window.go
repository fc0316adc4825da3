package mpi

import (
	"context"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/rma"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/reduce"
)

// The classes of errors that only windows have.
const (
	ErrWin      = fault.Win      // the window is closed
	ErrRMARange = fault.RMARange // an access reaches outside its target's part
	ErrRMASync  = fault.RMASync  // an access is outside any epoch, or epochs overlap
)

// A Window is an array of T on each rank of a communicator, its part, which the others read
// and write without any call of the owner's.
//
// Accesses happen within an epoch: between two calls of [Window.Fence], under a lock, or
// between [Window.Start] and [Window.Complete]. They only begin: their slices must be left
// alone, and their results are not there, until a flush or the end of the epoch.
type Window[T any] struct {
	core    *rma.Window
	element *datatype.Type
}

// NewWindow allocates a zeroed part of n elements on each rank. Ranks on one host reach each
// other's parts by plain loads and stores. It is collective.
func NewWindow[T any](ctx context.Context, c *Comm, n int) (*Window[T], error) {
	return newWindow[T](c, "NewWindow", n, func(size, unit int) (*rma.Window, error) {
		return rma.New(ctx, c.core, rma.Allocated, size, unit)
	})
}

// WindowOver makes a slice of each rank's its part. Unless that is from [Alloc], other ranks
// reach it only by messages. It is collective.
func WindowOver[T any](ctx context.Context, c *Comm, part []T) (*Window[T], error) {
	return newWindow[T](c, "WindowOver", len(part), func(size, unit int) (*rma.Window, error) {
		return rma.Create(ctx, c.core, unsafe.Pointer(unsafe.SliceData(part)), size, unit)
	})
}

func newWindow[T any](c *Comm, op string, n int, open func(size, unit int) (*rma.Window, error)) (*Window[T], error) {
	t, err := allocatable[T](n)
	var core *rma.Window
	if err == nil {
		core, err = open(n*t.Size(), t.Size())
	}
	if err != nil {
		return nil, c.core.Fail(op, err)
	}
	return &Window[T]{core, t}, nil
}

func (w *Window[T]) fail(op string, err error) error {
	if err == nil {
		return nil
	}
	return fault.In(op, "window", err)
}

// Part returns a rank's part if this rank can load and store there, as it always can in its
// own, and otherwise nil. It is valid until Close.
func (w *Window[T]) Part(rank int) []T {
	base, size, unit, err := w.core.Query(rank)
	if err != nil {
		return nil
	}
	return unsafe.Slice((*T)(base), size/unit)
}

// Close waits for all ranks, and frees the window.
func (w *Window[T]) Close(ctx context.Context) error { return w.fail("Close", w.core.Close(ctx)) }

func (w *Window[T]) buffer(buf []T) datatype.Buffer {
	return datatype.Buffer{Ptr: unsafe.Pointer(unsafe.SliceData(buf)), Count: len(buf), Type: w.element}
}

func (w *Window[T]) place(rank, index, n int) rma.Place {
	return rma.Place{Rank: rank, Disp: index, Count: n, Type: w.element}
}

// Put writes src to a rank's part, from an index on.
func (w *Window[T]) Put(src []T, rank, index int) error {
	_, err := w.core.Put(w.buffer(src), w.place(rank, index, len(src)), false)
	return w.fail("Put", err)
}

// Get fills dst from a rank's part, from an index on.
func (w *Window[T]) Get(dst []T, rank, index int) error {
	_, err := w.core.Get(w.buffer(dst), w.place(rank, index, len(dst)), false)
	return w.fail("Get", err)
}

// Accumulate combines src into a rank's part by a predefined operation. It and the methods
// below are atomic with respect to each other, and take effect in the order of the calls.
func (w *Window[T]) Accumulate(src []T, rank, index int, op Op[T]) error {
	_, err := w.core.Accumulate(w.buffer(src), w.place(rank, index, len(src)), op.predefined(), false)
	return w.fail("Accumulate", err)
}

// GetAccumulate is Accumulate that also fills dst with what was there. If op is nil, src
// replaces that, and if src is nil too, nothing is written.
func (w *Window[T]) GetAccumulate(dst, src []T, rank, index int, op Op[T]) error {
	how := op.predefined()
	if src == nil && op == nil {
		how = reduce.NoOp
	}
	_, err := w.core.Fetch(w.buffer(src), w.buffer(dst), w.place(rank, index, len(dst)), how, false)
	return w.fail("GetAccumulate", err)
}

// predefined returns the operation of a one-sided call. That of a user's Op is one that
// the call will refuse.
func (op Op[T]) predefined() *reduce.Op {
	if op == nil {
		return reduce.Replace
	}
	if r := op(); r.op != nil {
		return r.op
	}
	return new(reduce.Op)
}

// FetchAndOp is GetAccumulate for one element. It waits for the result.
func (w *Window[T]) FetchAndOp(v T, rank, index int, op Op[T]) (old T, err error) {
	err = withValues(2, func(cells []T) error {
		cells[0] = v
		err := w.GetAccumulate(cells[1:], cells[:1], rank, index, op)
		if err == nil {
			err = w.core.Settle(rank)
		}
		old = cells[1]
		return err
	})
	return old, w.fail("FetchAndOp", err)
}

// CompareAndSwap stores v in an element if that has the same bytes as expected. It waits for
// the result, which is what was there.
func (w *Window[T]) CompareAndSwap(expected, v T, rank, index int) (old T, err error) {
	err = withValues(3, func(cells []T) error {
		cells[0], cells[1] = v, expected
		err := w.core.CompareAndSwap(w.buffer(cells[:2]), w.buffer(cells[2:]), w.place(rank, index, 1))
		if err == nil {
			err = w.core.Settle(rank)
		}
		old = cells[2]
		return err
	})
	return old, w.fail("CompareAndSwap", err)
}

// Fence completes the accesses of all ranks, and begins a new epoch. It is collective.
func (w *Window[T]) Fence(ctx context.Context) error {
	return w.fail("Fence", w.core.Fence(ctx, false))
}

// Lock begins an epoch in which no other rank holds a lock on that rank's part.
func (w *Window[T]) Lock(ctx context.Context, rank int) error {
	return w.fail("Lock", w.core.Lock(ctx, rank, true, false))
}

// LockShared begins an epoch in which other ranks may hold shared locks there too.
func (w *Window[T]) LockShared(ctx context.Context, rank int) error {
	return w.fail("LockShared", w.core.Lock(ctx, rank, false, false))
}

// Unlock completes the accesses to a rank, and gives up its lock.
func (w *Window[T]) Unlock(rank int) error { return w.fail("Unlock", w.core.Unlock(rank)) }

// LockAll is LockShared for every rank. Each lock is taken at the first access.
func (w *Window[T]) LockAll(ctx context.Context) error {
	return w.fail("LockAll", w.core.LockAll(ctx, false))
}

// UnlockAll ends the epoch of LockAll.
func (w *Window[T]) UnlockAll() error { return w.fail("UnlockAll", w.core.UnlockAll()) }

// Flush completes the accesses to a rank, and keeps its lock.
func (w *Window[T]) Flush(ctx context.Context, rank int) error {
	return w.fail("Flush", w.core.Flush(ctx, rank))
}

// FlushAll is Flush for every rank.
func (w *Window[T]) FlushAll(ctx context.Context) error {
	return w.fail("FlushAll", w.core.FlushAll(ctx))
}

// Post lets a group of ranks access this one's part, until Wait.
func (w *Window[T]) Post(origins Group) error {
	return w.fail("Post", w.core.Post(origins.members(), false))
}

// Wait returns once all the ranks of Post have called Complete.
func (w *Window[T]) Wait(ctx context.Context) error {
	_, err := w.core.Wait(ctx, true)
	return w.fail("Wait", err)
}

// Start waits until a group of ranks have called Post, and begins an epoch of access to them.
func (w *Window[T]) Start(ctx context.Context, targets Group) error {
	return w.fail("Start", w.core.Start(ctx, targets.members(), false))
}

// Complete completes the accesses since Start, and ends their epoch.
func (w *Window[T]) Complete(ctx context.Context) error {
	return w.fail("Complete", w.core.Complete(ctx))
}
