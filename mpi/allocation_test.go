//go:build !race

package mpi_test

import (
	"context"
	"errors"
	"testing"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

func TestMessagesAllocateNothing(t *testing.T) {
	type cell struct{ X, Y float32 }
	for _, count := range []int{1, 1000, 100_000} {
		mpitest.Run(t, 1, func(ctx context.Context, c *mpi.Comm) error {
			src, dst, reqs := make([]cell, count), make([]cell, count), make([]mpi.Request, 2)
			send, sendErr := mpi.SsendInit(c, src, 0, 0)
			recv, recvErr := mpi.RecvInit(c, dst, 0, 0)
			err := errors.Join(sendErr, recvErr)
			round := func() {
				err = errors.Join(err, mpi.WaitAll(ctx, mpi.Isend(c, src, 0, 0), mpi.Irecv(c, dst, 0, 0)))
				err = errors.Join(err, mpi.StartAll(send, recv), mpi.WaitAll(ctx, send, recv))
				err = errors.Join(err, errOf(mpi.Sendrecv(ctx, c, dst, 0, 0, src, 0, 0)))
				reqs[0] = mpi.Isend(c, src, 0, 0)
				err = errors.Join(err, errOf(c.Probe(ctx, mpi.AnySource, 0)), errOf(mpi.Recv(ctx, c, dst, 0, mpi.AnyTag)))
				_, status, anyErr := mpi.WaitAny(ctx, reqs...)
				err = errors.Join(err, errOf(status, anyErr), mpi.SendValue(ctx, c, src[0], 0, 0))
				_, status, valueErr := mpi.RecvValue[cell](ctx, c, 0, 0)
				err = errors.Join(err, errOf(status, valueErr))
			}
			for range 20 {
				round()
			}
			if allocations := testing.AllocsPerRun(100, round); allocations != 0 {
				t.Errorf("%d elements: %v allocations a round", count, allocations)
			}
			return err
		})
	}
}
