package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// The failure of an exchange's receive withdraws its send, which here still waits for room.
func TestExchangeBehindFullLinkFails(t *testing.T) {
	for _, closing := range []bool{false, true} {
		left := make(chan struct{})
		pair(t, func(ctx context.Context, c *mpi.Comm) error {
			<-left
			for range 1000 {
				mpi.Isend(c, []int{1}, 1, 0)
			}
			exchanges := make([]mpi.Request, 8)
			for i := range exchanges {
				exchanges[i] = mpi.Isendrecv(c, make([]int, 1), 1, 0, []int{1}, 1, 0)
			}
			if closing {
				mpitest.Kill(ctx)
			}
			for _, r := range exchanges {
				if _, err := r.Wait(ctx); !errors.Is(err, mpi.ErrProcFailed) && !errors.Is(err, mpi.ErrSession) {
					return fmt.Errorf("the exchange ended with %v", err) //nolint:errorlint // it may be nil
				}
			}
			return nil
		}, func(_ context.Context, c *mpi.Comm) error {
			defer close(left)
			return c.Session().Close()
		})
	}
}

// A rank that fails before it has the board cannot break it, and the ranks that it got
// word of the board from need not be those that wait for it.
func TestFailureBeforeTheBoardReachesTheRoot(t *testing.T) {
	const size, odd, root = 4, 1, 2
	var returned sync.WaitGroup
	returned.Add(size)
	mpitest.Run(t, size, func(ctx context.Context, c *mpi.Comm) error {
		defer returned.Wait()
		defer returned.Done()
		count := 100
		if c.Rank() == odd {
			count = 1000
			time.Sleep(50 * time.Millisecond) // the others have done their parts
		}
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		err := mpi.Reduce(ctx, c, make([]int, count), make([]int, count), mpi.Sum, root)
		if c.Rank() == root && (err == nil || ctx.Err() != nil) {
			return fmt.Errorf("the root did not hear of the failure: %v", err) //nolint:errorlint // it may be nil
		}
		return nil
	})
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAccessesWithoutFlushTakeBoundedMemory(t *testing.T) {
	const accesses, most = 100_000, 16 << 20
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, c, 1)
		if err != nil {
			return err
		}
		err = w.Fence(ctx)
		if c.Rank() == 0 {
			before, one := liveHeap(), []int{1}
			for i := 0; i < accesses && err == nil; i++ {
				err = w.Accumulate(one, 1, 0, mpi.Sum)
			}
			if grown := liveHeap() - before; grown > most {
				t.Errorf("%d accesses hold %d bytes", accesses, grown)
			}
		}
		if err = errors.Join(err, w.Fence(ctx)); c.Rank() == 1 && w.Part(1)[0] != accesses {
			t.Errorf("%d accesses added up to %d", accesses, w.Part(1)[0])
		}
		return errors.Join(err, w.Close(ctx))
	}, mpitest.RanksPerHost(1))
}

func TestIndexThatWrapsIsOutOfRange(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow[int64](ctx, c, 4)
		if err != nil {
			return err
		}
		return errors.Join(w.Fence(ctx), wantError(w.Put([]int64{1}, 0, 1-1<<61), mpi.ErrRMARange), w.Close(ctx))
	})
}

// This takes very long if each withdrawal searches the sends that came before it.
func TestRevokeWithdrawsManySends(t *testing.T) {
	const sends = 100_000
	for _, offered := range []bool{false, true} {
		mpitest.Run(t, 1, func(ctx context.Context, c *mpi.Comm) error {
			requests := make([]mpi.Request, sends)
			for i := range requests {
				requests[i] = mpi.Irecv(c, []int{}, mpi.AnySource, 0)
			}
			for _, r := range requests { // so that they are used again in reverse
				if err := errors.Join(r.Cancel(), errOf(r.Wait(ctx))); err != nil {
					return err
				}
			}
			for i := range requests {
				requests[i] = mpi.Issend(c, []int{}, 0, 0)
			}
			var err error
			if offered {
				err = errors.Join(mpi.Send(ctx, c, []int{}, 0, 1), errOf(c.Probe(ctx, 0, 1)))
			}
			err = errors.Join(err, c.Revoke())
			for i := 0; i < sends && err == nil; i++ {
				err = wantError(errOf(requests[i].Wait(ctx)), mpi.ErrRevoked)
			}
			return err
		})
	}
}

// Close refuses the offers that have no receive, but a window is about to receive its own.
func TestClosingRankStillServesItsWindow(t *testing.T) {
	const count = 1 << 20
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.WindowOver(ctx, c, make([]byte, count))
		if err != nil {
			return err
		}
		data := make([]byte, count)
		if c.Rank() == 1 {
			return errors.Join(mpi.Bsend(c, data, 0, 0), c.Session().Close())
		}
		time.Sleep(20 * time.Millisecond)
		err = w.Lock(ctx, 1)
		for range 10 {
			err = errors.Join(err, w.Put(data, 1, 0))
		}
		return errors.Join(err, w.Unlock(1), errOf(mpi.Recv(ctx, c, data, 1, 0)))
	})
}

// Rank 1 updates rank 0's part directly and rank 2 by orders, after rank 3 has died.
func TestAccumulatesStayAtomicAfterADeath(t *testing.T) {
	const count, rounds = 512, 20_000
	var ready, done sync.WaitGroup
	var added atomic.Int64
	var over atomic.Bool
	ready.Add(4)
	done.Add(2)
	mpitest.Run(t, 4, func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow[int64](ctx, c, count)
		if err == nil {
			err = w.LockAll(ctx)
		}
		ready.Done()
		if ready.Wait(); c.Rank() == 3 {
			mpitest.Kill(ctx)
			return err
		}
		err = errors.Join(err, blames(errOf(c.Probe(ctx, 3, 0)), 3))
		if c.Rank() == 0 {
			done.Wait()
			if want := added.Load(); slices.ContainsFunc(w.Part(0), func(sum int64) bool { return sum != want }) {
				t.Errorf("some of %d updates were lost", want)
			}
			return err
		}
		defer done.Done()
		defer over.Store(true)
		ones := slices.Repeat([]int64{1}, count)
		for i := 0; !over.Load() && (i < rounds || c.Rank() == 1); i++ {
			if w.Accumulate(ones, 0, 0, mpi.Sum) == nil { // a wait for the others may report the death
				added.Add(1)
			}
		}
		return errors.Join(err, w.UnlockAll())
	}, mpitest.RanksPerHost(2))
}
