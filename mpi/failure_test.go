package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// blames returns nil if err says that the rank has failed.
func blames(err error, rank int) error {
	if e, ok := errors.AsType[*mpi.Error](err); ok && e.Peer != rank {
		return fmt.Errorf("%w: the peer is %d, not %d", err, e.Peer, rank)
	}
	return wantError(err, mpi.ErrProcFailed, fmt.Sprint("rank ", rank))
}

func TestDeathFailsWhatDependsOnIt(t *testing.T) {
	for _, perHost := range []int{3, 1} {
		var survivors sync.WaitGroup
		survivors.Add(2)
		mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) error {
			if c.Rank() == 2 {
				err := errors.Join(mpi.SendValue(ctx, c, 42, 0, 1), c.Barrier(ctx))
				mpi.Isend(c, make([]byte, 1<<20), 0, 2)
				time.Sleep(20 * time.Millisecond)
				mpitest.Kill(ctx)
				return errors.Join(err, wantError(c.Barrier(ctx), mpi.ErrSession))
			}
			defer survivors.Wait()
			defer survivors.Done()
			other := 1 - c.Rank()
			unrelated := mpi.Irecv(c, make([]int, 1), other, 9)
			pending := []mpi.Request{
				mpi.Irecv(c, make([]int, 1), 2, 0), mpi.Irecv(c, make([]int, 1), mpi.AnySource, 0),
				mpi.Issend(c, []int{1}, 2, 0), mpi.Isendrecv(c, make([]int, 1), other, 8, make([]int, 1<<20), 2, 0),
			}
			err := errors.Join(c.Barrier(ctx), blames(errOf(c.Probe(ctx, 2, 0)), 2))
			for _, r := range pending {
				err = errors.Join(err, blames(errOf(r.Wait(ctx)), 2))
			}
			if c.Rank() == 0 {
				last, _, lastErr := mpi.RecvValue[int](ctx, c, 2, 1)
				if last != 42 {
					t.Errorf("its last whole message was lost: %v", lastErr)
				}
				err = errors.Join(err, blames(errOf(mpi.Recv(ctx, c, make([]byte, 1<<20), 2, 2)), 2))
			}
			return errors.Join(err,
				blames(mpi.SendValue(ctx, c, 1, 2, 0), 2),
				blames(mpi.WaitAll(ctx, mpi.Irecv(c, make([]int, 1), other, 7), mpi.Irecv(c, make([]int, 1), 2, 0)), 2),
				blames(c.Barrier(ctx), 2),
				mpi.SendValue(ctx, c, 1, other, 9), errOf(unrelated.Wait(ctx)))
		}, mpitest.RanksPerHost(perHost))
	}
}

func TestClosedPeerIsNotWaitedFor(t *testing.T) {
	pair(t, func(context.Context, *mpi.Comm) error { return nil }, func(ctx context.Context, c *mpi.Comm) error {
		return wantError(errOf(mpi.Recv(ctx, c, make([]int, 1), 0, 0)), mpi.ErrProcFailed, "rank 0 has closed its session")
	})
}

// A rank dies at a random moment of a run of collectives. Every other must get an error
// that names it, and no wrong result before that.
func TestDeathDuringCollectives(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for range 60 {
		size := 2 + random.IntN(9)
		victim, perHost, count := random.IntN(size), 1+random.IntN(2*size), 1+random.IntN(1<<random.IntN(17))
		life := time.Duration(random.IntN(3000)) * time.Microsecond
		mpitest.Run(t, size, func(ctx context.Context, c *mpi.Comm) error {
			if c.Rank() == victim {
				time.AfterFunc(life, func() { mpitest.Kill(ctx) })
			}
			src, dst := make([]int, count), make([]int, count)
			for round := 0; ; round++ {
				src[count-1] = round
				err := mpi.Allreduce(ctx, c, dst, src, mpi.Sum)
				if err == nil && dst[count-1] != round*size {
					return fmt.Errorf("round %d gave %d", round, dst[count-1])
				}
				if err == nil {
					err = mpi.Bcast(ctx, c, dst, round%size)
				}
				if err != nil && c.Rank() == victim {
					return wantError(err, mpi.ErrSession)
				} else if err != nil {
					return blames(err, victim)
				}
			}
		}, mpitest.RanksPerHost(perHost))
	}
}

func TestCanceledCollectiveRevokes(t *testing.T) {
	for _, perHost := range []int{5, 2} {
		mpitest.Run(t, 5, func(ctx context.Context, c *mpi.Comm) error {
			err := c.Barrier(ctx)
			switch c.Rank() {
			case 1:
				soon, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
				defer cancel()
				err = errors.Join(err, wantError(c.Barrier(soon), mpi.ErrCanceled, "Barrier"), mpi.SendValue(ctx, c, 0, 3, 0))
			case 3: // comes late
				err = errors.Join(err, errOf(mpi.Recv(ctx, c, make([]int, 1), 1, 0)))
				fallthrough
			default:
				_ = c.Barrier(ctx) // may succeed: rank 1 did arrive
			}
			return errors.Join(err, wantError(c.Barrier(ctx), mpi.ErrRevoked, "rank 1 canceled"))
		}, mpitest.RanksPerHost(perHost))
	}
}

func TestCollectivesThatDisagree(t *testing.T) {
	// The larger difference is also one in the shared memory that the ranks think they need.
	for _, more := range []int{1, 100_000} {
		mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) error {
			buf := make([]int, 1+more*(c.Rank()/2))
			return wantError(mpi.Allreduce(ctx, c, buf, buf, mpi.Sum), mpi.ErrNotSame, "Allreduce")
		})
	}
}

func TestPanickingOperationIsAnError(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		_, err := mpi.AllreduceValue(ctx, c, 1, mpi.NewOp(func(int, int) int { panic("bang") }))
		return wantError(err, mpi.ErrOp)
	})
}

func TestCloseFailsWaiters(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, c *mpi.Comm) error {
		time.AfterFunc(10*time.Millisecond, func() { _ = c.Session().Close() })
		return wantError(errOf(mpi.Recv(ctx, c, make([]int, 1), mpi.AnySource, 0)), mpi.ErrSession, "closed")
	})
}
