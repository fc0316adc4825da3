package tool_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

func TestCheck(t *testing.T) {
	t.Setenv("TUTTI_TOOLS", "check")
	for want, body := range map[string]func(ctx context.Context, w *mpi.Comm, buf []int32) error{
		"<nil>": func(ctx context.Context, w *mpi.Comm, buf []int32) error {
			_ = mpi.WaitAll(ctx, mpi.Irecv(w, buf[1:], 1-w.Rank(), 0), mpi.Issend(w, buf[:1], 1-w.Rank(), 0))
			return mpi.Bcast(ctx, w, buf, 0)
		},
		"calls bcast with root": func(ctx context.Context, w *mpi.Comm, buf []int32) error { return mpi.Bcast(ctx, w, buf, w.Rank()) },
		"calls barrier": func(ctx context.Context, w *mpi.Comm, buf []int32) error {
			if w.Rank() == 0 {
				return w.Barrier(ctx)
			}
			return mpi.Allreduce(ctx, w, buf, buf, mpi.Sum)
		},
		"sent only other types": func(ctx context.Context, w *mpi.Comm, buf []int32) error {
			return mpi.WaitAll(ctx, mpi.Irecv(w, make([]float32, 2), w.Rank(), 0), mpi.Isend(w, buf, w.Rank(), 0))
		},
		"changed before": func(ctx context.Context, w *mpi.Comm, buf []int32) error {
			r := mpi.Issend(w, buf, w.Rank(), 0)
			buf[0]++
			return mpi.WaitAll(ctx, r, mpi.Irecv(w, make([]int32, 2), w.Rank(), 0))
		},
		"uses the buffer of the pending Irecv": func(ctx context.Context, w *mpi.Comm, buf []int32) error {
			return mpi.WaitAll(ctx, mpi.Irecv(w, buf, w.Rank(), 0), mpi.Isend(w, buf, w.Rank(), 0))
		},
		"never completed": func(_ context.Context, w *mpi.Comm, buf []int32) error { mpi.Irecv(w, buf, w.Rank(), 0); return nil },
	} {
		err := mpitest.Try(t.Context(), 2, func(ctx context.Context, w *mpi.Comm) error {
			if err := body(ctx, w, make([]int32, 2)); err != nil {
				return err
			}
			return w.Session().Close()
		})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
