package mpitest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func mentions(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("%q is missing from: %v", word, err)
		}
	}
}

func TestDeadlockShowsEveryQueue(t *testing.T) {
	err := mpitest.Try(t.Context(), 4, func(_ context.Context, c *mpi.Comm) (err error) {
		ctx := context.Background() // that the ranks ignore their own must not hang the test
		switch c.Rank() {
		case 0:
			err = mpi.Ssend(ctx, c, []int64{1}, 1, 7)
		case 1:
			_, err = mpi.Recv(ctx, c, make([]int64, 2), 0, 8)
		case 2:
			err = c.Barrier(ctx)
		}
		return err
	}, mpitest.Patience(100*time.Millisecond))
	mentions(t, err, "deadlock",
		"a receive of rank 1 and a message differ only in tag", "0 -> 1 -> 0",
		"rank 0 in mpi.Ssend at mpitest_test.go:", "send of 8 bytes to rank 1 with tag 7 on world",
		"receive of up to 16 bytes from rank 0 with tag 8 on world",
		"message of 8 bytes from rank 0 with tag 7 on world",
		"in mpi.Barrier", "rank 3  has left the job")
}

func TestSlowIsNotDeadlocked(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 0 {
			time.Sleep(300 * time.Millisecond)
		}
		return c.Barrier(ctx)
	}, mpitest.Patience(100*time.Millisecond))
}

func TestFirstFailureStopsTheOthers(t *testing.T) {
	for want, fail := range map[string]func() error{
		"rank 1: boom":        func() error { return errors.New("boom") },
		"rank 1: panic: bang": func() error { panic("bang") },
	} {
		mentions(t, mpitest.Try(t.Context(), 3, func(ctx context.Context, c *mpi.Comm) error {
			if c.Rank() == 1 {
				return fail()
			}
			_, err := c.Probe(ctx, mpi.AnySource, 0)
			return err
		}), want)
	}
}

func TestUnbufferedExposesHeadToHeadSends(t *testing.T) {
	swap := func(ctx context.Context, c *mpi.Comm) error {
		if err := mpi.SendValue(ctx, c, 1, 1-c.Rank(), 0); err != nil {
			return err
		}
		_, _, err := mpi.RecvValue[int](ctx, c, 1-c.Rank(), 0)
		return err
	}
	mpitest.Run(t, 2, swap)
	mentions(t, mpitest.Try(t.Context(), 2, swap, mpitest.Unbuffered(), mpitest.Patience(50*time.Millisecond)), "deadlock")
}

func TestBadOptions(t *testing.T) {
	mentions(t, mpitest.Try(t.Context(), 0, nil), "0 ranks")
	mentions(t, mpitest.Try(t.Context(), 2, nil, mpitest.Algorithms("magic")), "magic", "binomial")
}

// In a test, call [mpitest.Run] with the same function.
func ExampleTry() {
	err := mpitest.Try(context.Background(), 2, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 0 {
			return mpi.Send(ctx, c, []byte("hello"), 1, 0)
		}
		text, _, err := mpi.RecvAlloc[byte](ctx, c, 0, 0)
		fmt.Printf("%s\n", text)
		return err
	})
	fmt.Println(err)
	// Output:
	// hello
	// <nil>
}
