//go:build !race

// The race detector makes pools forget, and multiplies the memory that a test needs.

package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// steadyAllocations returns an error if all the ranks' calls allocate once they are warm.
func steadyAllocations(c *mpi.Comm, name string, call func() error) (err error) {
	const runs = 200
	var before, after runtime.MemStats
	for _, stats := range []*runtime.MemStats{&before, &after} {
		for i := 0; i < runs && err == nil; i++ {
			// The barrier keeps a root from running ahead, and filling the others' queues.
			err = errors.Join(call(), c.Barrier(context.Background()))
		}
		if c.Rank() == 0 {
			runtime.ReadMemStats(stats)
		}
		err = errors.Join(err, c.Barrier(context.Background()))
	}
	// Queues may still grow now and then, but a call that allocated would do so every time.
	if n := after.Mallocs - before.Mallocs; err == nil && n >= runs/2 {
		return fmt.Errorf("%s: %d allocations in %d calls", name, n, runs)
	}
	return err
}

func TestCollectivesDoNotAllocate(t *testing.T) {
	for _, perHost := range []int{1, 3} {
		mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) error {
			random := rand.New(rand.NewPCG(1, 2))
			var errs []error
			measure := func(name string, call func() error) { errs = append(errs, steadyAllocations(c, name, call)) }
			for _, kind := range kindsNamed("", false) {
				x := exercise{kind: kind, count: 20, ordered: kind%2 == 0}
				x.setUp(c, false, random)
				call, start, prepare := x.forms(ctx)
				r := must(prepare())
				measure(kind.String(), call)
				measure("nonblocking "+kind.String(), func() error { return errorOf(start().Wait(ctx)) })
				measure("persistent "+kind.String(), func() error { return errors.Join(r.Start(), errorOf(r.Wait(ctx))) })
			}
			grid, dst, src := must(c.CartCreate([]int{3}, nil)), make([]int, 2), make([]int, 2)
			views := []mpi.View[int]{must(mpi.Strided(dst, 1, 1, 1)), must(mpi.Strided(dst[1:], 1, 1, 1))}
			measure("NeighborAlltoall", func() error { return mpi.NeighborAlltoall(ctx, grid, dst, src) })
			measure("NeighborAlltoallw", func() error { return mpi.NeighborAlltoallw(ctx, grid, views, views) })
			measure("AllreduceValue", func() error { return errorOf(mpi.AllreduceValue(ctx, c, 1.5, mpi.Sum)) })
			measure("BcastValue", func() error { return errorOf(mpi.BcastValue(ctx, c, 1.5, 0)) })
			return errors.Join(errs...)
		}, mpitest.RanksPerHost(perHost))
	}
}

// TestBeyondTwoGiB gives each algorithm a buffer of more than 2 GiB. It runs two of them in
// 5 GiB of memory, or with TUTTI_TEST_HUGE=all every one, in 9 GiB and several minutes.
func TestBeyondTwoGiB(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs gigabytes of memory")
	}
	defer debug.FreeOSMemory()
	const elements = 1<<28 + 1<<20 + 3
	all := os.Getenv("TUTTI_TEST_HUGE") == "all"
	for a := range plan.Algorithms() {
		name := a.String()
		if a.Inter {
			name += ".inter"
		}
		if a.Kind == plan.Barrier || !all && name != "bcast.binomial" && name != "allreduce.halving" {
			continue
		}
		// Three ranks where one buffer each will do, and the algorithm has no precondition on them.
		size, inPlace := 2, a.Kind != plan.Alltoall && a.Kind != plan.Alltoallv
		if all && inPlace && !a.Inter && a.Kind != plan.Neighbor && name != "allgather.doubling" {
			size = 3
		}
		t.Run(name, func(t *testing.T) {
			defer runtime.GC() // so that the next one reuses the memory
			mpitest.Run(t, size, func(ctx context.Context, c *mpi.Comm) (err error) {
				if a.Kind == plan.Neighbor {
					return hugeNeighbors(ctx, c, elements)
				}
				x, second := exercise{kind: a.Kind, count: elements, inPlace: inPlace, exact: true}, false
				if a.Inter {
					if c, second, err = sides(ctx, c, 1); err != nil {
						return err
					}
				} else if hasBlocks(a.Kind) {
					x.count /= size
				}
				x.setUp(c, second, rand.New(rand.NewPCG(1, 1)))
				return x.run(ctx, blocking)
			}, mpitest.Algorithms(only(!a.Inter, []string{name})...))
		})
	}
}

func hugeNeighbors(ctx context.Context, c *mpi.Comm, n int) error {
	buf := slices.Repeat([]int{c.Rank()}, n)
	src, dst := only(c.Rank() == 1, buf), only(c.Rank() == 0, buf)
	err := mpi.NeighborAllgather(ctx, must(c.DistGraphCreate(ctx, only(c.Rank() == 0, []mpi.Edge{{From: 1}})...)), dst, src)
	return equal(slices.Index(buf, 0), err)(-1)
}
