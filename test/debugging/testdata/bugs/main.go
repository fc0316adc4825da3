// Bugs hangs in the way that its argument names. It is the twin of bugs.c.
package main

import (
	"context"
	"log"
	"os"
	"syscall"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
)

const large, life = 1 << 20, 100 * time.Second

func main() {
	time.AfterFunc(life, func() { os.Exit(9) })
	ctx, bug := context.Background(), os.Args[1]
	if bug == "no-init" && os.Getenv("PMI_RANK") == "2" {
		time.Sleep(life)
	}
	s, err := mpi.Init(ctx, nil)
	check(err)
	w := s.World()
	other, err := w.Dup()
	check(err)
	other.SetName("other")
	check(misbehave(ctx, bug, w, other))
	check(w.Barrier(ctx)) // slow-rank
	check(s.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func misbehave(ctx context.Context, bug string, w, other *mpi.Comm) (err error) {
	rank, size := w.Rank(), w.Size()
	next, previous := (rank+1)%size, (rank+size-1)%size
	data, more := []byte("PAYLOAD."), make([]byte, 8)
	switch bug {
	case "receive-first":
		_, err = mpi.Recv(ctx, w, data, rank^1, 0) // receive-first
	case "threads-allowed":
		go func() {}()
		_, err = mpi.Recv(ctx, w, data, rank^1, 0) // threads-allowed
	case "synchronous-ring":
		err = mpi.Ssend(ctx, w, data, next, 0) // synchronous-ring
	case "large-sends":
		err = mpi.Send(ctx, w, make([]int32, large), rank^1, 0) // large-sends
	case "tag", "source", "communicator", "destination":
		if rank == 0 {
			err = mpi.Send(ctx, choose(bug == "communicator", other, w), data, choose(bug == "destination", 2, 1), choose(bug == "tag", 8, 7))
		}
		if rank == 1 {
			_, err = mpi.Recv(ctx, w, data, choose(bug == "source", 2, 0), 7) // tag source communicator destination
		}
	case "probe":
		check(mpi.Send(ctx, w, data, next, 1))
		_, err = w.Probe(ctx, previous, 2) // probe
	case "operation":
		if rank == 0 {
			return mpi.Reduce(ctx, w, more, data, mpi.Sum, 0) // operation
		}
		err = mpi.Bcast(ctx, w, data, 0)
	case "root":
		err = mpi.Bcast(ctx, w, data, choose(rank == 0, 1, 0)) // root
	case "size":
		numbers := make([]int32, choose(rank == 3, large, 2))
		err = mpi.Allreduce(ctx, w, numbers, numbers, mpi.Sum) // size
	case "skipped-barrier":
		if rank == 2 {
			_, err = mpi.Recv(ctx, w, data, 0, 0) // skipped-barrier
		}
	case "crossed-collectives":
		err = choose(rank%2 == 1, w, other).Barrier(ctx) // crossed-collectives
	case "one-too-many":
		if rank > 0 {
			return mpi.Send(ctx, w, data, 0, 0)
		}
		for i := 0; i < size && err == nil; i++ {
			_, err = mpi.Recv(ctx, w, data, mpi.AnySource, mpi.AnyTag) // one-too-many
		}
	case "half-a-halo":
		left, right := mpi.Irecv(w, more, previous, 1), mpi.Irecv(w, make([]byte, 8), next, 2)
		check(mpi.Send(ctx, w, data, next, 1))
		err = mpi.WaitAll(ctx, left, right) // half-a-halo
	case "polling":
		request := mpi.Irecv(w, data, rank^1, 0)
		for done := false; !done && rank < 2; {
			_, done, err = request.Test() // polling
		}
	case "stopped":
		if rank == 3 {
			err = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			time.Sleep(life) // the signal may go to another thread
		}
	case "slow-rank":
		time.Sleep(choose(rank == 3, life, 0))
	case "slow-chain":
		time.Sleep(choose(rank == 3, life, 0))
		check(mpi.Send(ctx, w, data, previous, 2))
		_, err = mpi.Recv(ctx, w, data, next, 1) // slow-chain
	case "slow-thread":
		go func() { time.Sleep(life) }()
		_, err = mpi.Recv(ctx, w, data, rank^1, 0) // slow-thread
	case "busy":
		for end := time.Now().Add(life); err == nil && time.Now().Before(end); {
			if _, err = mpi.Sendrecv(ctx, w, more, previous, 0, data, next, 0); err == nil {
				err = w.Barrier(ctx)
			}
		}
	}
	return err
}
