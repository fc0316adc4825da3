// Scenario plays one rank's part in a test of the library. It prints one line if all is well.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
)

var scenarios = map[string]func(context.Context, *mpi.Comm) error{
	"traffic": traffic, "huge": huge, "barriers": barriers, "flood": flood, "idle": idle, "no-memory": noMemory,
	"die-silent": death(func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == victim {
			select {}
		}
		_, err := mpi.Recv(ctx, c, make([]int, 1), []int{victim, mpi.AnySource}[c.Rank()%2], 0)
		return err
	}),
	"die-in-message": death(func(ctx context.Context, c *mpi.Comm) error {
		for other := range c.Size() {
			if c.Rank() == victim && other != victim {
				go func() {
					for buf := make([]byte, 32<<20); mpi.Send(ctx, c, buf, other, 0) == nil; {
					}
				}()
			}
		}
		for buf := make([]byte, 32<<20); ; {
			if _, err := mpi.Recv(ctx, c, buf, victim, 0); err != nil {
				return err
			}
		}
	}),
	"die-in-collective": death(func(ctx context.Context, c *mpi.Comm) error {
		for buf := make([]int, 100_000); ; {
			if err := errors.Join(mpi.Allreduce(ctx, c, buf, buf, mpi.Max), c.Barrier(ctx)); err != nil {
				return err
			}
		}
	}),
}

func main() {
	ctx := context.Background()
	s, err := mpi.Init(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(scenarios[os.Args[1]](ctx, s.World()), s.Close()); err != nil {
		log.Fatalf("rank %d: %v", s.World().Rank(), err)
	}
	fmt.Printf("rank %d of %d is fine\n", s.World().Rank(), s.World().Size())
}

// traffic passes messages of many sizes round a ring, in both kinds of memory, and sums them.
func traffic(ctx context.Context, c *mpi.Comm) error {
	const most = 1 << 20
	shared, err := mpi.Alloc[int](c.Session(), 2*most)
	if err != nil {
		return err
	}
	left, right := (c.Rank()+c.Size()-1)%c.Size(), (c.Rank()+1)%c.Size()
	for _, room := range [][]int{make([]int, 2*most), shared} {
		for n := 1; n < most; n = 3*n + 1 {
			src, dst := room[:n], room[most:most+n]
			for i := range src {
				src[i] = n + i + c.Rank()
			}
			_, err := mpi.Sendrecv(ctx, c, dst, left, 0, src, right, 0)
			if err := errors.Join(err, mpi.Allreduce(ctx, c, src, src, mpi.Sum)); err != nil {
				return err
			}
			for i := range src {
				if dst[i] != n+i+left || src[i] != (n+i)*c.Size()+c.Size()*(c.Size()-1)/2 {
					return fmt.Errorf("element %d of %d is wrong", i, n)
				}
			}
		}
	}
	return mpi.Free(c.Session(), shared)
}

func huge(ctx context.Context, c *mpi.Comm) error {
	buf := make([]uint32, 1<<29+12345)
	if c.Rank() == 0 {
		for i := range buf {
			buf[i] = uint32(i)
		}
		return mpi.Send(ctx, c, buf, 1, 0)
	}
	status, err := mpi.Recv(ctx, c, buf, 0, 0)
	if err != nil || mpi.Count[uint32](status) != len(buf) {
		return errors.Join(err, fmt.Errorf("status %+v", status))
	}
	for i, v := range buf {
		if v != uint32(i) {
			return fmt.Errorf("element %d is %d", i, v)
		}
	}
	return nil
}

func cpuTime() time.Duration {
	var u syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
		log.Fatal(err)
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func barriers(ctx context.Context, c *mpi.Comm) error {
	for range 10_000 {
		if err := c.Barrier(ctx); err != nil {
			return err
		}
	}
	cpu := cpuTime()
	total, err := mpi.AllreduceValue(ctx, c, cpu, mpi.Sum)
	if total > time.Second {
		return fmt.Errorf("the ranks used %v of processor time", total)
	}
	return err
}

func idle(ctx context.Context, c *mpi.Comm) error {
	if c.Rank() == 0 {
		time.Sleep(time.Second)
	}
	err := c.Barrier(ctx)
	if cpu := cpuTime(); cpu > 100*time.Millisecond {
		return fmt.Errorf("waiting a second took %v of processor time", cpu)
	}
	return err
}

// flood sends 400 MB to a rank that is in the library all the while but posts no receive.
// The standard still requires that it can receive a message which comes after the flood.
func flood(ctx context.Context, c *mpi.Comm) error {
	const messages, size = 50_000, 8000
	buf := bytes.Repeat([]byte{byte(c.Rank())}, size)
	if c.Rank() == 0 {
		reqs := make([]mpi.Request, messages)
		for i := range reqs {
			reqs[i] = mpi.Isend(c, buf, 1, i+1)
		}
		return errors.Join(mpi.SendValue(ctx, c, 0, 1, 0), mpi.WaitAll(ctx, reqs...))
	}
	if _, _, err := mpi.RecvValue[int](ctx, c, 0, 0); err != nil {
		return err
	}
	runtime.GC()
	var memory runtime.MemStats
	if runtime.ReadMemStats(&memory); memory.HeapAlloc > 32<<20 {
		return fmt.Errorf("the flood takes %d bytes", memory.HeapAlloc)
	}
	for i := range messages {
		if status, err := mpi.Recv(ctx, c, buf, 0, mpi.AnyTag); err != nil || status.Tag != i+1 || buf[size-1] != 0 {
			return errors.Join(err, fmt.Errorf("message %d came as %+v", i, status))
		}
	}
	return nil
}

// noMemory stops the shared memory from growing, and then does a collective that needs more.
func noMemory(ctx context.Context, c *mpi.Comm) error {
	if err := errors.Join(c.Barrier(ctx), syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1, Max: 1})); err != nil {
		return err
	}
	_, allocErr := mpi.Alloc[byte](c.Session(), 1<<20)
	buf := make([]int, 1<<20)
	for _, err := range []error{allocErr, mpi.Allreduce(ctx, c, buf, buf, mpi.Sum)} {
		if !errors.Is(err, mpi.ErrNoMem) {
			return fmt.Errorf("want a lack of memory, got: %w", err)
		}
	}
	return nil
}

const victim = 1

// death kills a rank while all are in work, which must fail on the others within a second.
func death(work func(context.Context, *mpi.Comm) error) func(context.Context, *mpi.Comm) error {
	return func(ctx context.Context, c *mpi.Comm) error {
		signal.Ignore(syscall.SIGTERM) // with which the launcher ends the job
		moment, err := mpi.AllreduceValue(ctx, c, time.Now().Add(200*time.Millisecond).UnixNano(), mpi.Max)
		if err != nil {
			return err
		}
		if c.Rank() == victim {
			time.AfterFunc(time.Until(time.Unix(0, moment)), func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) })
		}
		err = work(ctx, c)
		if e, ok := errors.AsType[*mpi.Error](err); !ok || e.Class != mpi.ErrProcFailed || e.Peer != victim {
			return fmt.Errorf("want the failure of rank %d, got: %w", victim, err)
		}
		if late := time.Since(time.Unix(0, moment)); late > time.Second {
			return fmt.Errorf("the error came after %v", late)
		}
		fmt.Printf("rank %d saw the death\n", c.Rank())
		return nil
	}
}
