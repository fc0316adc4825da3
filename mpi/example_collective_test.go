package mpi_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// onRanks stands in for "tutti run -n size" in the examples.
func onRanks(size int, body func(ctx context.Context, world *mpi.Comm) error) {
	if err := mpitest.Try(context.Background(), size, body); err != nil {
		log.Fatal(err)
	}
}

func ExampleAllreduce() {
	onRanks(4, func(ctx context.Context, world *mpi.Comm) error {
		histogram := make([]int, 3)
		histogram[world.Rank()%3]++
		err := mpi.Allreduce(ctx, world, histogram, histogram, mpi.Sum) // in place
		if world.Rank() == 0 {
			fmt.Println(histogram)
		}
		return err
	})
	// Output: [2 1 1]
}

// A persistent collective is set up once, and reads its buffers at each start.
func ExampleAllreduceInit() {
	onRanks(3, func(ctx context.Context, world *mpi.Comm) error {
		mine, worst := []float64{float64(world.Rank() + 2)}, []float64{0}
		reduction, err := mpi.AllreduceInit(world, worst, mine, mpi.Max)
		if err != nil {
			return err
		}
		for range 3 {
			if err := reduction.Start(); err != nil {
				return err
			}
			if _, err := reduction.Wait(ctx); err != nil {
				return err
			}
			if mine[0] /= 2; world.Rank() == 0 {
				fmt.Println(worst[0])
			}
		}
		return reduction.Close()
	})
	// Output:
	// 4
	// 2
	// 1
}

func ExampleExscanValue() {
	onRanks(4, func(ctx context.Context, world *mpi.Comm) error {
		records := 10 * (world.Rank() + 1)
		offset, err := mpi.ExscanValue(ctx, world, records, mpi.Sum)
		fmt.Printf("rank %d writes from record %d\n", world.Rank(), offset)
		return err
	})
	// Unordered output:
	// rank 0 writes from record 0
	// rank 1 writes from record 10
	// rank 2 writes from record 30
	// rank 3 writes from record 60
}

func ExampleGatherAlloc() {
	onRanks(3, func(ctx context.Context, world *mpi.Comm) error {
		word := []string{"all ", "together ", "now"}[world.Rank()]
		text, lengths, err := mpi.GatherAlloc(ctx, world, []byte(word), 0)
		if world.Rank() == 0 {
			fmt.Println(string(text), lengths)
		}
		return err
	})
	// Output: all together now [4 9 3]
}

func ExampleComm_Split() {
	onRanks(5, func(ctx context.Context, world *mpi.Comm) error {
		team, err := world.Split(ctx, world.Rank()%2, 0)
		if err != nil {
			return err
		}
		defer team.Close()
		members, err := mpi.GatherValue(ctx, team, world.Rank(), 0)
		if team.Rank() == 0 {
			fmt.Println(members)
		}
		return err
	})
	// Unordered output:
	// [0 2 4]
	// [1 3]
}

func ExampleComm_CartCreate() {
	onRanks(6, func(ctx context.Context, world *mpi.Comm) error {
		dims, err := mpi.DimsCreate(world.Size(), 0, 0)
		if err != nil {
			return err
		}
		grid, err := world.CartCreate(dims, []bool{false, true})
		if err != nil {
			return err
		}
		defer grid.Close()
		halo := []int{-1, -1, -1, -1} // above, below, left, right
		err = mpi.NeighborAllgather(ctx, grid, halo, []int{grid.Rank()})
		if grid.Rank() == 0 {
			fmt.Println(dims, halo)
		}
		return err
	})
	// Output: [3 2] [-1 2 1 1]
}
