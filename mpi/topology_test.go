package mpi_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// everyForm makes a call in its three forms, and checks each time that dst comes to hold want.
func everyForm(ctx context.Context, dst, want []int, call func() error, start func() mpi.Request, prepare func() (mpi.Request, error)) (err error) {
	r := must(prepare())
	again := func() error { return errors.Join(r.Start(), mpi.WaitAll(ctx, r)) }
	for _, form := range []func() error{call, func() error { return mpi.WaitAll(ctx, start()) }, again, again} {
		for i := range dst {
			dst[i] = -1
		}
		err = errors.Join(err, equal(dst, form())(want))
	}
	return errors.Join(err, r.Close())
}

// exchanges checks every neighbourhood collective. Block i comes from block origin(i) of its
// neighbour, and a rank's block j holds 100*rank + j.
func exchanges(ctx context.Context, c *mpi.Comm, origin func(i int) int) error {
	type request = mpi.Request
	from, to, err := c.Neighbors()
	n, m := len(from.Ranks), len(to.Ranks)
	mine, src, dst := []int{c.Rank()}, numbers(100*c.Rank(), 100*c.Rank()+m), make([]int, n)
	ranks, blocks := slices.Repeat([]int{-1}, n), slices.Repeat([]int{-1}, n)
	in, out := mpi.Layout{Counts: slices.Repeat([]int{1}, n)}, mpi.Layout{Counts: slices.Repeat([]int{1}, m)}
	var dstViews, srcViews []mpi.View[int]
	for i, rank := range from.Ranks {
		if rank != mpi.ProcNull {
			ranks[i], blocks[i] = rank, 100*rank+origin(i)
		}
		in.Displs, dstViews = append(in.Displs, n-1-i), append(dstViews, must(mpi.Strided(dst[i:], 1, 1, 1)))
	}
	for j := range src {
		srcViews = append(srcViews, must(mpi.Indexed(src, []int{j}, nil)))
	}
	reversed := func(s []int) []int { s = slices.Clone(s); slices.Reverse(s); return s }
	return errors.Join(err,
		everyForm(ctx, dst, ranks,
			func() error { return mpi.NeighborAllgather(ctx, c, dst, mine) },
			func() request { return mpi.IneighborAllgather(c, dst, mine) },
			func() (request, error) { return mpi.NeighborAllgatherInit(c, dst, mine) }),
		everyForm(ctx, dst, reversed(ranks),
			func() error { return mpi.NeighborAllgatherv(ctx, c, dst, in, mine) },
			func() request { return mpi.IneighborAllgatherv(c, dst, in, mine) },
			func() (request, error) { return mpi.NeighborAllgathervInit(c, dst, in, mine) }),
		everyForm(ctx, dst, blocks,
			func() error { return mpi.NeighborAlltoall(ctx, c, dst, src) },
			func() request { return mpi.IneighborAlltoall(c, dst, src) },
			func() (request, error) { return mpi.NeighborAlltoallInit(c, dst, src) }),
		everyForm(ctx, dst, reversed(blocks),
			func() error { return mpi.NeighborAlltoallv(ctx, c, dst, in, src, out) },
			func() request { return mpi.IneighborAlltoallv(c, dst, in, src, out) },
			func() (request, error) { return mpi.NeighborAlltoallvInit(c, dst, in, src, out) }),
		everyForm(ctx, dst, blocks,
			func() error { return mpi.NeighborAlltoallw(ctx, c, dstViews, srcViews) },
			func() request { return mpi.IneighborAlltoallw(c, dstViews, srcViews) },
			func() (request, error) { return mpi.NeighborAlltoallwInit(c, dstViews, srcViews) }),
	)
}

func TestGrids(t *testing.T) {
	for _, periodic := range [][]bool{{false, false, false}, {true, true, true}, {true, false, true}} {
		// In periodic dimensions of one and two, both neighbours are the same rank.
		dims := []int{3, 1, 2}
		mpitest.Run(t, 7, func(ctx context.Context, world *mpi.Comm) error {
			rank, grid := world.Rank(), must(world.CartCreate(dims, periodic))
			if rank == 6 {
				return equal(grid == nil, nil)(true)
			}
			at := func(x int) int {
				if !periodic[0] && (x < 0 || x > 2) {
					return mpi.ProcNull
				}
				return (x+3)%3*2 + rank%2
			}
			from, to, err := grid.CartShift(0, 1)
			column := must(must(grid.Dup()).CartSub(true, false, false))
			columnDims, columnPeriodic, columnErr := column.CartDims()
			return errors.Join(
				equal([]int{from, to}, err)([]int{at(rank/2 - 1), at(rank/2 + 1)}),
				equal(grid.CartCoords(rank))([]int{rank / 2, 0, rank % 2}),
				equal(grid.CartRank(2, 0, 1))(5),
				equal(columnDims, columnErr)([]int{3}),
				equal(columnPeriodic, nil)(periodic[:1]),
				joins(ctx, world, []int{at(0), at(1), at(2)}, nil)(column, nil),
				joins(ctx, world, []int{rank}, nil)(grid.CartSub(false, false, false)),
				exchanges(ctx, grid, func(i int) int { return i ^ 1 }),
				wantError(errorOf(grid.GraphNeighbors(0)), mpi.ErrTopology, "another kind"),
			)
		}, mpitest.Unbuffered())
	}
}

func TestGraphs(t *testing.T) {
	// With a double edge, a loop, and a node alone.
	lists := [][]int{{1, 2, 1}, {0, 0}, {2, 0}, {}}
	origins := [][]int{{0, 1, 1}, {0, 2}, {0, 1}, {}}
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		rank, graph := world.Rank(), must(world.GraphCreate(lists))
		origin, arcs := func(i int) int { return origins[rank][i] }, mpi.Arcs{Ranks: lists[rank]}
		return errors.Join(
			equal(graph.GraphNeighbors(2))(lists[2]),
			exchanges(ctx, graph, origin),
			exchanges(ctx, must(world.DistGraphCreateAdjacent(arcs, arcs)), origin),
		)
	}, mpitest.Unbuffered())
}

func TestEdgesFindTheirRanks(t *testing.T) {
	const size = 5
	mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
		// Each rank gives the edge from the next rank to rank 0.
		rank := world.Rank()
		graph := must(world.DistGraphCreate(ctx, mpi.Edge{From: (rank + 1) % size, To: 0, Weight: 10 + rank}))
		in, out, err := graph.Neighbors()
		return errors.Join(
			equal(in, err)(only(rank == 0, mpi.Arcs{Ranks: []int{1, 2, 3, 4, 0}, Weights: numbers(10, 15)})),
			equal(out, nil)(mpi.Arcs{Ranks: []int{0}, Weights: []int{10 + (rank+size-1)%size}}),
			exchanges(ctx, graph, func(int) int { return 0 }),
		)
	})
}

func TestAlltoallwTransposes(t *testing.T) {
	const size = 3
	mpitest.Run(t, size, func(ctx context.Context, c *mpi.Comm) error {
		// Each rank has two rows of a square matrix.
		const n = 2 * size
		rows, dst, want := numbers(2*n*c.Rank(), 2*n*(c.Rank()+1)), make([]int, 2*n), make([]int, 2*n)
		for i := range want {
			want[i] = i%n*n + 2*c.Rank() + i/n
		}
		var in, out []mpi.View[int]
		for peer := range size {
			out = append(out, must(mpi.Strided(rows[2*peer:], 2, 2, n)))
			in = append(in, must(mpi.Indexed(dst[2*peer:], []int{0, n, 1, n + 1}, nil)))
		}
		return errors.Join(
			everyForm(ctx, dst, want,
				func() error { return mpi.Alltoallw(ctx, c, in, out) },
				func() mpi.Request { return mpi.Ialltoallw(c, in, out) },
				func() (mpi.Request, error) { return mpi.AlltoallwInit(c, in, out) }),
			mpi.Alltoallw(ctx, c, make([]mpi.View[int], size), make([]mpi.View[int], size)),
			wantError(mpi.Alltoallw(ctx, c, in[1:], out), mpi.ErrArg, "dst 2"),
		)
	})
}
