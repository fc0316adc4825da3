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

func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %v, not %v", what, got, want)
	}
	return nil
}

func TestRevokeEndsEveryKindOfWait(t *testing.T) {
	waits := []func(context.Context, *mpi.Comm) error{
		func(ctx context.Context, c *mpi.Comm) error { return c.Barrier(ctx) },
		func(ctx context.Context, c *mpi.Comm) error { return errOf(mpi.Recv(ctx, c, make([]int, 1), 0, 0)) },
		func(ctx context.Context, c *mpi.Comm) error { return errOf(c.Probe(ctx, mpi.AnySource, 5)) },
		func(ctx context.Context, c *mpi.Comm) error { return mpi.Send(ctx, c, make([]int, 1<<18), 0, 0) },
		func(ctx context.Context, c *mpi.Comm) error {
			return errOf(mpi.Isendrecv(c, make([]int, 1), 0, 1, make([]int, 1<<18), 0, 1).Wait(ctx))
		},
		func(ctx context.Context, c *mpi.Comm) error {
			r, err := c.BarrierInit()
			return errors.Join(err, r.Start(), errOf(r.Wait(ctx)))
		},
	}
	for _, perHost := range []int{1, 3, 7} {
		mpitest.Run(t, 1+len(waits), func(ctx context.Context, world *mpi.Comm) error {
			c, err := world.Dup()
			if err != nil {
				return err
			}
			if c.Rank() == 0 {
				time.Sleep(20 * time.Millisecond)
				err = c.Revoke()
			} else {
				err = wantError(waits[c.Rank()-1](ctx, c), mpi.ErrRevoked, "rank 0 has revoked it")
			}
			flag, agreed := c.Agree(ctx, ^(1 << c.Rank()))
			return errors.Join(err, agreed, expect("the flag", flag, ^uint64(127)), expect("Revoked", c.Revoked(), true),
				wantError(mpi.SendValue(ctx, c, 1, 0, 0), mpi.ErrRevoked), wantError(c.Barrier(ctx), mpi.ErrRevoked),
				expect("Revoked of the parent", world.Revoked(), false), world.Barrier(ctx))
		}, mpitest.RanksPerHost(perHost))
	}
}

func TestRevokeEndsConstructors(t *testing.T) {
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		rank := world.Rank()
		bridge := got(world.Dup())
		both := got(got(world.Split(ctx, rank%2, 0)).Intercomm(ctx, 0, world, 1-rank%2, 0))
		var err error
		switch rank {
		case 0:
			time.Sleep(20 * time.Millisecond)
			return errors.Join(bridge.Revoke(), both.Revoke(), world.Barrier(ctx))
		case 1:
			_, err = both.Merge(ctx, false)
		case 2:
			_, err = bridge.CreateGroup(ctx, bridge.Group(), 0)
		case 3:
			_, err = world.Session().Self().Intercomm(ctx, 0, bridge, 0, 1)
		}
		return errors.Join(wantError(err, mpi.ErrRevoked), world.Barrier(ctx))
	})
}

// Only the last two ranks use the communicator, and the revoker has no shortcut to either.
func TestRevokeGetsPastRanksThatIgnoreIt(t *testing.T) {
	for _, leaves := range []bool{false, true} {
		var waiters sync.WaitGroup
		waiters.Add(2)
		mpitest.Run(t, 8, func(ctx context.Context, c *mpi.Comm) (err error) {
			switch c.Rank() {
			case 0:
				if err = c.Revoke(); leaves {
					return err
				}
			case 3:
				mpitest.Kill(ctx)
			case 6, 7:
				defer waiters.Done()
				return wantError(errOf(mpi.Recv(ctx, c, make([]int, 1), c.Rank()^1, 0)), mpi.ErrRevoked)
			}
			waiters.Wait()
			return err
		}, mpitest.Patience(time.Minute))
	}
}

func TestAcknowledgement(t *testing.T) {
	mpitest.Run(t, 4, func(ctx context.Context, c *mpi.Comm) error {
		switch c.Rank() {
		case 2:
			mpitest.Kill(ctx)
			return nil
		case 3: // leaving early counts as failing, once an agreement has missed it
			return nil
		}
		got := make([]int, 1)
		wild := mpi.Irecv(c, got, mpi.AnySource, 0)
		err := errors.Join(blames(errOf(wild.Wait(ctx)), 2), wantError(mpi.WaitAll(ctx, wild), mpi.ErrProcFailedPending),
			blames(errOf(mpi.Recv(ctx, c, got, mpi.AnySource, 1)), 2))
		flag, agreed := c.Agree(ctx, uint64(6>>c.Rank()))
		failed, _ := c.Failed()
		n, _ := c.AckFailed(1 + c.Rank())
		_, second := c.Agree(ctx, 1)
		err = errors.Join(err, blames(agreed, 2), expect("the flag", flag, 2), expect("the number failed", failed.Size(), 2),
			expect("the number acknowledged", n, 1+c.Rank()), blames(second, 3))
		n, _ = c.AckFailed(c.Size())
		_, third := c.Agree(ctx, 1)
		err = errors.Join(err, third, expect("the number acknowledged", n, 2), mpi.SendValue(ctx, c, 7, 1-c.Rank(), 0))
		err = errors.Join(err, errOf(wild.Wait(ctx)))
		return errors.Join(err, expect("the message", got[0], 7))
	})
}

func TestSuspendedReceiveStillMatchesAndCancels(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 1 {
			mpitest.Kill(ctx)
			return nil
		}
		got := make([]int, 1)
		first, second := mpi.Irecv(c, got, mpi.AnySource, 0), mpi.Irecv(c, got, mpi.AnySource, 0)
		err := errors.Join(blames(errOf(first.Wait(ctx)), 1), mpi.Ssend(ctx, c, []int{7}, 0, 0), errOf(first.Wait(ctx)), second.Cancel())
		status, waited := second.Wait(ctx)
		return errors.Join(err, waited, expect("the message", got[0], 7), expect("Canceled", status.Canceled, true))
	})
}

func TestAgreeAndShrinkAnIntercommunicator(t *testing.T) {
	mpitest.Run(t, 5, func(ctx context.Context, world *mpi.Comm) error {
		side := world.Rank() % 2
		half, err := world.Split(ctx, side, 0)
		if err != nil {
			return err
		}
		both, err := half.Intercomm(ctx, 0, world, 1-side, 0)
		if err != nil {
			return err
		}
		flag, err := both.Agree(ctx, uint64(1+side))
		if err = errors.Join(err, expect("the flag", flag, uint64(2-side))); world.Rank() == 0 {
			mpitest.Kill(ctx)
			return err
		}
		rest, shrunk := both.Shrink(ctx)
		if shrunk != nil {
			return shrunk
		}
		return errors.Join(err, expect("the sizes", [2]int{rest.Size(), rest.RemoteSize()}, [2]int{2, 2}), rest.Barrier(ctx))
	})
}

func TestCanceledAgreementGoesOn(t *testing.T) {
	gaveUp := make(chan struct{})
	mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) (err error) {
		if c.Rank() == 0 {
			short, cancel := context.WithCancel(ctx)
			cancel()
			_, err = c.Agree(short, 5)
			err = wantError(err, mpi.ErrCanceled)
			close(gaveUp)
		} else {
			<-gaveUp
			flag, agreed := c.Agree(ctx, 6)
			err = errors.Join(agreed, expect("the flag", flag, 4))
		}
		flag, agreed := c.Agree(ctx, 9)
		return errors.Join(err, agreed, expect("the next flag", flag, 9))
	})
}

// Ranks die at random moments, also while the others recover. All that finish must have
// counted the same sums.
func TestRecoveryFromRandomDeaths(t *testing.T) {
	const rounds = 12
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := 2 + random.IntN(12)
		delays := make([]time.Duration, size)
		for range 1 + random.IntN(size-1) {
			delays[random.IntN(size)] = time.Duration(1 + random.IntN(int(200*time.Microsecond)*size))
		}
		var mu sync.Mutex
		var sums [rounds]int
		mpitest.Run(t, size, func(ctx context.Context, c *mpi.Comm) error {
			if delay := delays[c.Rank()]; delay > 0 {
				defer time.AfterFunc(delay, func() { mpitest.Kill(ctx) }).Stop()
			}
			for round := 0; round < rounds; {
				sum, err := mpi.AllreduceValue(ctx, c, 1, mpi.Sum)
				good := uint64(1)
				if err != nil {
					good, _ = 0, c.Revoke()
				}
				if good, err = c.Agree(ctx, good); good == 1 && err == nil {
					mu.Lock()
					before := sums[round]
					sums[round] = sum
					mu.Unlock()
					if round++; sum != c.Size() || before != 0 && before != sum {
						return fmt.Errorf("seed %d: a sum of %d on %d ranks, and of %d elsewhere", seed, sum, c.Size(), before)
					}
				} else if c, err = c.Shrink(ctx); errors.Is(err, mpi.ErrSession) {
					return nil // this rank is a victim
				} else if err != nil {
					return err
				}
			}
			return nil
		}, mpitest.RanksPerHost(1+random.IntN(size)))
	}
}
