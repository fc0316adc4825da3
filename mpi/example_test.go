package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// A whole program. Under "tutti run -n 4" the world has four ranks; alone, it has one.
func Example() {
	ctx := context.Background()
	session, err := mpi.Init(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	world := session.World()
	total, err := mpi.AllreduceValue(ctx, world, world.Rank()+1, mpi.Sum)
	fmt.Println(world.Size(), total, err)
	// Output: 1 1 <nil>
}

func ExampleRecvAlloc() {
	type particle struct {
		X, Y float64
		ID   int32
	}
	err := mpitest.Try(context.Background(), 2, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 0 {
			return mpi.Send(ctx, c, []particle{{1, 2, 7}, {3, 4, 8}}, 1, 5)
		}
		particles, status, err := mpi.RecvAlloc[particle](ctx, c, mpi.AnySource, mpi.AnyTag)
		fmt.Println(particles, "from rank", status.Source, "with tag", status.Tag)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [{1 2 7} {3 4 8}] from rank 0 with tag 5
}

func ExampleWaitAll() {
	err := mpitest.Try(context.Background(), 4, func(ctx context.Context, c *mpi.Comm) error {
		left, right := (c.Rank()+c.Size()-1)%c.Size(), (c.Rank()+1)%c.Size()
		own, halo := []int{10 * c.Rank()}, make([]int, 2)
		err := mpi.WaitAll(ctx,
			mpi.Irecv(c, halo[:1], left, 0), mpi.Irecv(c, halo[1:], right, 1),
			mpi.Isend(c, own, right, 0), mpi.Isend(c, own, left, 1))
		if c.Rank() == 0 {
			fmt.Println(halo)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [30 10]
}

func ExampleRecv_timeout() {
	err := mpitest.Try(context.Background(), 1, func(ctx context.Context, c *mpi.Comm) error {
		ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		_, err := mpi.Recv(ctx, c, make([]int, 1), mpi.AnySource, 0)
		fmt.Println(err)
		fmt.Println(errors.Is(err, mpi.ErrCanceled), errors.Is(err, context.DeadlineExceeded))
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// mpi: Recv on world: canceled: context deadline exceeded
	// true true
}
