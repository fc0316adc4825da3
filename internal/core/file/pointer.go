package file

import (
	"cmp"
	"context"
	"io"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/rma"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/reduce"
)

// Position returns the individual pointer.
func (f *File) Position() (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.pointer, f.seekable()
}

// SeekOwn moves the individual pointer. Whence is one of package io's.
func (f *File) SeekOwn(offset, whence int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	to, err := f.target(f.view, f.pointer, offset, whence)
	if err == nil {
		f.pointer = to
	}
	return err
}

func (f *File) target(v *view, current, offset, whence int) (int, error) {
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		offset += current
	case io.SeekEnd:
		size, err := f.Size()
		if err != nil {
			return 0, err
		}
		offset += v.end(size)
	default:
		return 0, fault.New(fault.Arg, "whence is %d", whence)
	}
	if offset < 0 || offset >= farthest {
		return 0, fault.New(fault.Arg, "the pointer cannot move to %d", offset)
	}
	return offset, f.seekable()
}

func (f *File) openShared(ctx context.Context, start int) (err error) {
	if f.shared, err = rma.New(ctx, f.comm, rma.Allocated, 8*number(f.comm.Rank() == 0), 1); err != nil {
		return err
	}
	if err := f.shared.LockAll(ctx, true); err != nil {
		return err
	}
	return f.resetShared(ctx, func() (int, error) { return start, nil })
}

// updateShared combines a value into the shared pointer, and returns what that was.
func (f *File) updateShared(ctx context.Context, op *reduce.Op, value int) (int, error) {
	f.fetching.Lock()
	defer f.fetching.Unlock()
	words := []int{value, 0}
	_, err := f.shared.Fetch(wordsOf(words[:1]), wordsOf(words[1:]), rma.Place{Count: 1, Type: datatype.Int64}, op, false)
	if err == nil {
		err = f.shared.Flush(ctx, 0)
	}
	if err != nil {
		return 0, err
	}
	return words[1], nil
}

func (f *File) addShared(ctx context.Context, n int) (int, error) {
	return f.updateShared(ctx, reduce.Sum, n)
}

// resetShared has rank 0 choose the shared pointer. All ranks have stopped using it.
func (f *File) resetShared(ctx context.Context, choose func() (int, error)) (err error) {
	if f.comm.Rank() == 0 {
		var to int
		if to, err = choose(); err == nil {
			_, err = f.updateShared(ctx, reduce.Replace, to)
		}
	}
	return f.agree(ctx, err)
}

// SharedPosition returns the shared pointer.
func (f *File) SharedPosition(ctx context.Context) (int, error) {
	if err := f.check(); err != nil {
		return 0, err
	}
	return f.addShared(ctx, 0)
}

// SeekShared moves the shared pointer. It is collective.
func (f *File) SeekShared(ctx context.Context, offset, whence int) error {
	err := f.enter(ctx)
	if err == nil {
		err = f.agreeOn(ctx, nil, "offset or whence", 4*offset+whence)
	}
	if err != nil {
		return err
	}
	return f.resetShared(ctx, func() (int, error) {
		current, err := f.addShared(ctx, 0)
		if err != nil {
			return 0, err
		}
		return f.target(f.currentView(), current, offset, whence)
	})
}

// claimInOrder advances the shared pointer by the n of all ranks, and returns where this rank's start.
func (f *File) claimInOrder(ctx context.Context, n int) (int, error) {
	upTo, start, last := []int{n}, []int{0}, f.comm.Size()-1
	err := f.combine(ctx, plan.Scan, reduce.Sum, upTo)
	if err == nil && f.comm.Rank() == last {
		start[0], err = f.addShared(ctx, upTo[0])
	}
	if err != nil {
		return 0, cmp.Or(err, f.comm.Revoke())
	}
	err = coll.Do(ctx, f.comm, &coll.Call{Kind: plan.Bcast, Root: last, Recv: wordsOf(start)})
	return start[0] + upTo[0] - n, err
}
