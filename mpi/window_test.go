package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"testing"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// onEveryWindow runs body with parts that ranks reach directly, by messages, and in both ways.
func onEveryWindow(t *testing.T, ranks, n int, body func(context.Context, *mpi.Comm, *mpi.Window[int]) error) {
	t.Helper()
	for _, perHost := range []int{ranks, 2} {
		for _, private := range []bool{false, true} {
			opts := []mpitest.Option{mpitest.RanksPerHost(perHost)}
			if private && perHost == 2 {
				opts = append(opts, mpitest.Unbuffered())
			}
			mpitest.Run(t, ranks, func(ctx context.Context, c *mpi.Comm) (err error) {
				var w *mpi.Window[int]
				if private {
					w, err = mpi.WindowOver(ctx, c, make([]int, n))
				} else {
					w, err = mpi.NewWindow[int](ctx, c, n)
				}
				if err != nil {
					return err
				}
				if err := body(ctx, c, w); err != nil {
					return fmt.Errorf("%d ranks a host, private %v: %w", perHost, private, err)
				}
				return w.Close(ctx)
			}, opts...)
		}
	}
}

func series(first, n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = first + i
	}
	return values
}

func TestFencedAccesses(t *testing.T) {
	const most = 70_000
	onEveryWindow(t, 3, 1+most, func(ctx context.Context, c *mpi.Comm, w *mpi.Window[int]) error {
		left, right := (c.Rank()+2)%3, (c.Rank()+1)%3
		for _, n := range []int{0, 1, 512, 513, most} {
			got, old := make([]int, n), make([]int, n)
			err := errors.Join(w.Fence(ctx), w.Put(series(right, n), right, 1), w.Fence(ctx), w.Get(got, left, 1), w.Fence(ctx),
				w.Accumulate(slices.Repeat([]int{10}, n), right, 1, mpi.Sum),
				w.GetAccumulate(old, series(-5, n), right, 1, nil), w.Fence(ctx))
			if err != nil || !slices.Equal(got, series(left, n)) || !slices.Equal(old, series(right+10, n)) ||
				!slices.Equal(w.Part(c.Rank())[:1+n], append([]int{0}, series(-5, n)...)) {
				return errors.Join(err, fmt.Errorf("wrong data for %d elements", n))
			}
		}
		return nil
	})
}

// Rank 0 makes no call while the others work on its part.
func TestLocksAndAtomicsOnAPassiveTarget(t *testing.T) {
	const ranks, turns = 5, 40
	var origins sync.WaitGroup
	onEveryWindow(t, ranks, 3, func(ctx context.Context, c *mpi.Comm, w *mpi.Window[int]) error {
		if c.Rank() == 0 {
			origins.Add(ranks - 1)
		}
		err := c.Barrier(ctx)
		if c.Rank() == 0 {
			origins.Wait()
			if want := (ranks - 1) * turns; !slices.Equal(w.Part(0), []int{want, want, want}) {
				return fmt.Errorf("the counters are %v", w.Part(0))
			}
			return err
		}
		defer origins.Done()
		for range turns {
			counter := []int{0}
			err = errors.Join(err, w.Lock(ctx, 0), w.Get(counter, 0, 0), w.Flush(ctx, 0))
			counter[0]++
			err = errors.Join(err, w.Put(counter, 0, 0), w.Unlock(0), w.LockAll(ctx))
			_, addErr := w.FetchAndOp(1, 0, 1, mpi.Sum)
			for seen, expected := 0, -1; seen != expected && addErr == nil; {
				expected = seen
				seen, addErr = w.CompareAndSwap(expected, expected+1, 0, 2)
			}
			err = errors.Join(err, addErr, w.UnlockAll())
		}
		return err
	})
}

func TestPostStartCompleteWait(t *testing.T) {
	onEveryWindow(t, 4, 1, func(ctx context.Context, c *mpi.Comm, w *mpi.Window[int]) error {
		left, right := (c.Rank()+3)%4, (c.Rank()+1)%4
		origin, originErr := c.Group().Incl(left)
		target, targetErr := c.Group().Incl(right)
		err := errors.Join(originErr, targetErr)
		for round := 0; round < 20 && err == nil; round++ {
			err = errors.Join(w.Post(origin), w.Start(ctx, target), w.Put([]int{round + right}, right, 0),
				wantError(w.Put([]int{0}, left, 0), mpi.ErrRMASync), w.Complete(ctx), w.Wait(ctx))
			if got := w.Part(c.Rank())[0]; got != round+c.Rank() {
				return fmt.Errorf("round %d: got %d", round, got)
			}
		}
		return err
	})
}

func TestWindowMistakes(t *testing.T) {
	onEveryWindow(t, 2, 4, func(ctx context.Context, c *mpi.Comm, w *mpi.Window[int]) error {
		other, two := 1-c.Rank(), []int{1, 2}
		return errors.Join(
			wantError(w.Put(two, other, 0), mpi.ErrRMASync, "Put"),
			wantError(w.Unlock(other), mpi.ErrRMASync, "not locked"),
			w.LockShared(ctx, other),
			wantError(w.Lock(ctx, other), mpi.ErrRMASync),
			wantError(w.Put(two, other, 3), mpi.ErrRMARange, "24 to 40", "32"),
			wantError(w.Get(two, other, 1<<61), mpi.ErrRMARange),
			wantError(w.Get(two, other, -1), mpi.ErrRMARange),
			wantError(w.Get(two, 9, 0), mpi.ErrRank, "9"),
			wantError(w.Accumulate(two, other, 0, mpi.NewOp(func(a, _ int) int { return a })), mpi.ErrOp),
			wantError(w.Close(ctx), mpi.ErrRMASync),
			w.Unlock(other))
	})
}

func TestLockOfADeadHolderIsNotWaitedFor(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, c, 1)
		if err != nil {
			return err
		}
		if c.Rank() == 1 {
			defer mpitest.Kill(ctx)
			return errors.Join(w.Lock(ctx, 0), mpi.SendValue(ctx, c, 0, 0, 0))
		}
		_, _, err = mpi.RecvValue[int](ctx, c, 1, 0)
		return errors.Join(err, blames(w.Lock(ctx, 0), 1))
	})
}

// Ranks draw numbers from a counter on rank 0, which takes no part in that.
func ExampleWindow() {
	err := mpitest.Try(context.Background(), 4, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, c, 1)
		if err != nil {
			return err
		}
		if err := w.LockShared(ctx, 0); err != nil {
			return err
		}
		ticket, err := w.FetchAndOp(1, 0, 0, mpi.Sum)
		if ticket == c.Size()-1 {
			fmt.Println("the last ticket is", ticket)
		}
		return errors.Join(err, w.Unlock(0), w.Close(ctx))
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: the last ticket is 3
}

// Queue locks signal a rank and then wait for its answer, with no flush in between.
func TestAccessesGoWithoutAFlush(t *testing.T) {
	onEveryWindow(t, 3, 1, func(ctx context.Context, c *mpi.Comm, w *mpi.Window[int]) error {
		err := errors.Join(w.LockAll(ctx), w.Accumulate([]int{1}, (c.Rank()+1)%3, 0, mpi.Sum))
		for seen := 0; seen == 0 && err == nil; {
			seen, err = w.FetchAndOp(0, c.Rank(), 0, mpi.Sum)
		}
		return errors.Join(err, w.UnlockAll())
	})
}
