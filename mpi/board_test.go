package mpi_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// Roots run ahead of ranks that dawdle, through calls of mixed sizes and on communicators
// that come and go. None may overwrite shared memory that another has yet to read.
func TestRanksThatRunAheadOverwriteNothing(t *testing.T) {
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		common, own := rand.New(rand.NewPCG(3, 0)), rand.New(rand.NewPCG(4, uint64(world.Rank())))
		for range 30 {
			c, err := world.Dup()
			if err != nil {
				return err
			}
			root := common.IntN(c.Size())
			for call := range common.IntN(120) {
				if own.IntN(25) == 0 {
					time.Sleep(time.Duration(own.IntN(500)) * time.Microsecond)
				}
				size := []int{8, 100, 100, 100, 3000, 3000, 3000, 70_000}[common.IntN(8)]
				want, got := noise(call, size), make([]byte, size)
				if c.Rank() == root {
					copy(got, want)
				}
				if common.IntN(20) == 0 {
					err = mpi.Allreduce(ctx, c, got, got, mpi.Bor)
				} else {
					err = mpi.Bcast(ctx, c, got, root)
				}
				if err != nil || !bytes.Equal(got, want) {
					return fmt.Errorf("call %d, of %d bytes, gave wrong data or: %w", call, size, err)
				}
			}
			if err := c.Close(); err != nil {
				return err
			}
		}
		return nil
	})
}
