package mpi_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// One rank sends a column of its matrix, and the other receives it as a plain slice.
func ExampleStrided() {
	err := mpitest.Try(context.Background(), 2, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 0 {
			matrix := []float64{
				1, 2, 3, 4,
				5, 6, 7, 8,
				9, 10, 11, 12,
			}
			column, err := mpi.Strided(matrix[2:], 3, 1, 4)
			if err != nil {
				return err
			}
			return column.Send(ctx, c, 1, 0)
		}
		column := make([]float64, 3)
		_, err := mpi.Recv(ctx, c, column, 0, 0)
		fmt.Println(column)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [3 7 11]
}

func ExampleIndexed() {
	letters := []byte("abcdefgh")
	chosen, err := mpi.Indexed(letters, []int{6, 0}, []int{2, 3})
	if err != nil {
		log.Fatal(err)
	}
	packed := make([]byte, chosen.Len())
	chosen.Pack(packed)
	fmt.Println(string(packed))
	// Output: ghabc
}

func ExampleSubarray() {
	grid := make([]int, 3*4)
	corner, err := mpi.Subarray(grid, []int{3, 4}, []int{2, 2}, []int{1, 2})
	if err != nil {
		log.Fatal(err)
	}
	corner.Unpack([]int{1, 2, 3, 4})
	fmt.Println(grid[:4], grid[4:8], grid[8:])
	// Output: [0 0 0 0] [0 0 1 2] [0 0 3 4]
}
