package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

func TestPartitionsFilledWhileWaiting(t *testing.T) {
	const partitions, each = 4, 10000
	mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) error {
		left := (c.Rank() + 2) % 3
		out, in := make([]int, partitions*each), make([]int, partitions*each)
		_, uneven := mpi.PsendInit(c, out, 3, 0, 0)
		send, sendErr := mpi.PsendInit(c, out, partitions, (c.Rank()+1)%3, 0)
		recv, recvErr := mpi.PrecvInit(c, in, 2, left, 0)
		if err := errors.Join(sendErr, recvErr, wantError(uneven, mpi.ErrArg, "equal partitions")); err != nil {
			return err
		}
		for round := range 20 {
			errs := make([]error, partitions)
			started := mpi.StartAll(send, recv)
			var fillers sync.WaitGroup
			for p := range partitions {
				fillers.Go(func() {
					copy(out[p*each:], slices.Repeat([]int{100*round + 10*p + c.Rank()}, each))
					errs[p] = send.Ready(p)
				})
			}
			waited := mpi.WaitAll(ctx, send, recv)
			fillers.Wait()
			if err := errors.Join(started, waited, errors.Join(errs...)); err != nil {
				return err
			}
			for i, got := range in {
				if got != 100*round+10*(i/each)+left {
					return fmt.Errorf("round %d: item %d is %d", round, i, got)
				}
			}
		}
		if arrived, err := recv.Arrived(1); !arrived {
			return errors.Join(err, errors.New("a partition of a finished receive has not arrived"))
		}
		return nil
	})
}
