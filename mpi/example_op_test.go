package mpi_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// The ranks find the highest temperature, and who has it.
func ExampleMaxLoc() {
	temperatures := []float64{18.5, 23, 21, 23}
	err := mpitest.Try(context.Background(), 4, func(ctx context.Context, c *mpi.Comm) error {
		mine := mpi.Loc[float64]{Value: temperatures[c.Rank()], Index: c.Rank()}
		hottest, err := mpi.AllreduceValue(ctx, c, mine, mpi.MaxLoc)
		if c.Rank() == 0 {
			fmt.Println(hottest.Value, "on rank", hottest.Index)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 23 on rank 1
}

// Joining digits is associative but not commutative, so the result shows the order of the ranks.
func ExampleNewOp() {
	type digits struct{ Value, Scale int }
	join := mpi.NewOp(func(left, right digits) digits {
		return digits{left.Value*right.Scale + right.Value, left.Scale * right.Scale}
	})
	err := mpitest.Try(context.Background(), 5, func(ctx context.Context, c *mpi.Comm) error {
		all, err := mpi.AllreduceValue(ctx, c, digits{c.Rank() + 1, 10}, join)
		if c.Rank() == 0 {
			fmt.Println(all.Value)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 12345
}
