package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// kindsNamed returns the collectives that have an algorithm of the given name, or all.
func kindsNamed(name string, inter bool) (kinds []plan.Kind) {
	for a := range plan.Algorithms() {
		if (name == "" || a.Name == name) && a.Inter == inter && a.Kind != plan.Neighbor {
			kinds = append(kinds, a.Kind)
		}
	}
	if inter {
		kinds = append(kinds, plan.Allgather, plan.Alltoall)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func hasBlocks(kind plan.Kind) bool {
	return !slices.Contains([]plan.Kind{plan.Bcast, plan.Rooted, plan.Allreduce, plan.Scan, plan.Exscan}, kind)
}

// drill runs each kind in each form, with buffers of up to 2^scale elements.
func drill(ctx context.Context, c *mpi.Comm, second bool, kinds []plan.Kind, scale int, random *rand.Rand) error {
	for _, kind := range kinds {
		commutes := random.IntN(formCount) // some algorithms need that
		for form := range formCount {
			x := exercise{kind: kind, inPlace: random.IntN(2) == 0, ordered: form != commutes && random.IntN(3) > 0}
			if x.count = random.IntN(2 << max(random.IntN(scale), random.IntN(scale))); hasBlocks(kind) {
				n := c.Size() + c.RemoteSize()
				x.count = (x.count + n - 1) / n
			}
			x.setUp(c, second, random)
			if err := x.run(ctx, form); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestCollectivesMatchTheModel(t *testing.T) {
	names := slices.DeleteFunc(plan.Names(), func(name string) bool { return strings.Contains(name, ".") })
	for i, name := range append(names, "") {
		t.Run("algorithm="+name, func(t *testing.T) {
			for size := 1; size <= 33; size++ {
				var options []mpitest.Option
				if name != "" {
					options = append(options, mpitest.Algorithms(name))
				}
				if name == "hosts" || name == "multicast" || name == "" && size%3 == 0 {
					options = append(options, mpitest.RanksPerHost(2+size%4))
				}
				if (size+i)%2 == 0 {
					options = append(options, mpitest.Unbuffered())
				}
				scale := 10
				if size <= 5 {
					scale = 18
				}
				mpitest.Run(t, size, func(ctx context.Context, c *mpi.Comm) error {
					return drill(ctx, c, false, kindsNamed(name, false), scale, rand.New(rand.NewPCG(uint64(size), uint64(i))))
				}, options...)
			}
		})
	}
}

// sides splits a world in two, and joins the parts in an intercommunicator.
func sides(ctx context.Context, world *mpi.Comm, first int) (inter *mpi.Comm, second bool, err error) {
	color, remoteLeader := 0, first
	if second = world.Rank() >= first; second {
		color, remoteLeader = 1, 0
	}
	side, err := world.Split(ctx, color, 0)
	if err != nil {
		return nil, false, err
	}
	inter, err = side.Intercomm(ctx, 0, world, remoteLeader, 7)
	return inter, second, errors.Join(err, side.Close())
}

func TestIntercommCollectivesMatchTheModel(t *testing.T) {
	for size := 2; size <= 33; size++ {
		mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
			random, scale := rand.New(rand.NewPCG(uint64(size), 0)), 8
			if size <= 5 {
				scale = 18
			}
			inter, second, err := sides(ctx, world, 1+random.IntN(size-1))
			if err != nil {
				return err
			}
			return drill(ctx, inter, second, kindsNamed("", true), scale, random)
		}, mpitest.Unbuffered())
	}
}

func eachAlgorithm(t *testing.T, kind plan.Kind, test func(t *testing.T, forced mpitest.Option)) {
	for a := range plan.Algorithms() {
		if a.Kind == kind && !a.Inter {
			t.Run(a.Name, func(t *testing.T) { test(t, mpitest.Algorithms(a.String())) })
		}
	}
}

func TestBarrierWaitsForEveryRank(t *testing.T) {
	eachAlgorithm(t, plan.Barrier, func(t *testing.T, forced mpitest.Option) {
		var arrivals atomic.Int64
		mpitest.Run(t, 7, func(ctx context.Context, c *mpi.Comm) error {
			for round := range int64(50) {
				arrivals.Add(1)
				if err := c.Barrier(ctx); err != nil || arrivals.Load() < 7*(round+1) {
					return fmt.Errorf("left barrier %d after %d arrivals: %w", round, arrivals.Load(), err)
				}
			}
			return nil
		}, forced)
	})
}

func TestAllreduceGivesEveryRankTheSameBits(t *testing.T) {
	eachAlgorithm(t, plan.Allreduce, func(t *testing.T, forced mpitest.Option) {
		results := make([][]float64, 2*11)
		for run := range 2 {
			mpitest.Run(t, 11, func(ctx context.Context, c *mpi.Comm) error {
				random, data := rand.New(rand.NewPCG(uint64(c.Rank()), 0)), make([]float64, 3001)
				for i := range data {
					data[i] = math.Ldexp(random.NormFloat64(), random.IntN(40))
				}
				results[run*11+c.Rank()] = data
				return mpi.Allreduce(ctx, c, data, data, mpi.Sum)
			}, forced)
		}
		for i, got := range results {
			if !slices.Equal(got, results[0]) {
				t.Errorf("rank %d of run %d differs from the first", i%11, i/11)
			}
		}
	})
}

func TestManyCollectivesInFlight(t *testing.T) {
	mpitest.Run(t, 6, func(ctx context.Context, c *mpi.Comm) error {
		random := rand.New(rand.NewPCG(1, 1))
		var all []*exercise
		var requests, prepared []mpi.Request
		for i, kind := range slices.Repeat(kindsNamed("", false), 4) {
			x := &exercise{kind: kind, count: random.IntN(1 << random.IntN(13)), ordered: i%3 == 0}
			x.setUp(c, false, random)
			x.fill(0)
			_, start, prepare := x.forms(ctx)
			if all = append(all, x); i%5 > 0 {
				requests = append(requests, start())
			} else if r, err := prepare(); err == nil {
				prepared = append(prepared, r)
			} else {
				return err
			}
		}
		// Ranks may start persistent collectives in different orders.
		rand.New(rand.NewPCG(uint64(c.Rank()), 0)).Shuffle(len(prepared), func(i, j int) { prepared[i], prepared[j] = prepared[j], prepared[i] })
		err := errors.Join(mpi.StartAll(prepared...), mpi.WaitAll(ctx, append(requests, prepared...)...))
		for _, x := range all {
			err = errors.Join(err, x.check(0))
		}
		return err
	})
}

// equal returns the error of a call, or one that says how its result is wrong.
func equal[T any](got T, err error) func(want T) error {
	return func(want T) error {
		if err == nil && fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return err
	}
}

func only[T any](when bool, v T) (zero T) {
	if when {
		return v
	}
	return zero
}

func TestScalarsAndFoundCounts(t *testing.T) {
	type wide struct{ Values [40]int32 }
	mpitest.Run(t, 4, func(ctx context.Context, c *mpi.Comm) error {
		rank := c.Rank()
		mine := slices.Repeat([]int{rank}, rank)
		all, counts, err := mpi.AllgatherAlloc(ctx, c, mine)
		atRoot, countsAtRoot, errAtRoot := mpi.GatherAlloc(ctx, c, mine, 2)
		return errors.Join(
			equal([][]int{all, counts}, err)([][]int{{1, 2, 2, 3, 3, 3}, {0, 1, 2, 3}}),
			equal([][]int{atRoot, countsAtRoot}, errAtRoot)([][]int{only(rank == 2, all), only(rank == 2, counts)}),
			equal(mpi.BcastValue(ctx, c, wide{[40]int32{39: int32(rank)}}, 3))(wide{[40]int32{39: 3}}),
			equal(mpi.AllreduceValue(ctx, c, float32(rank), mpi.Max))(3),
			equal(mpi.AllreduceValue(ctx, c, mpi.Loc[int8]{Value: int8(rank % 2), Index: rank}, mpi.MaxLoc))(mpi.Loc[int8]{Value: 1, Index: 1}),
			equal(mpi.ReduceValue(ctx, c, rank+1, mpi.Prod, 1))(only(rank == 1, 24)),
			equal(mpi.ScanValue(ctx, c, 2, mpi.Sum))(2*rank+2),
			equal(mpi.ExscanValue(ctx, c, 2, mpi.Sum))(2*rank),
			equal(mpi.AllgatherValue(ctx, c, rank == 1))([]bool{false, true, false, false}),
			equal(mpi.GatherValue(ctx, c, -rank, 0))(only(rank == 0, []int{0, -1, -2, -3})),
		)
	})
}

func TestScalarsCrossAnIntercomm(t *testing.T) {
	mpitest.Run(t, 5, func(ctx context.Context, world *mpi.Comm) error {
		c, second, err := sides(ctx, world, 2)
		if err != nil {
			return err
		}
		rank := world.Rank()
		root, sum, others := []int{mpi.ProcNull, mpi.Root, 1, 1, 1}[rank], 9, []int{2, 3, 4}
		if second {
			sum, others = 1, []int{0, 1}
		}
		all, _, err := mpi.GatherAlloc(ctx, c, []int{rank}, root)
		return errors.Join(
			equal(all, err)(only(rank == 1, others)),
			equal(mpi.AllreduceValue(ctx, c, rank, mpi.Sum))(sum),
			equal(mpi.ReduceValue(ctx, c, rank, mpi.Sum, root))(only(rank == 1, sum)),
			equal(mpi.AllgatherValue(ctx, c, rank))(others),
			wantError(mpi.Scan(ctx, c, []int{0}, []int{0}, mpi.Sum), mpi.ErrComm, "Scan"),
		)
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestCollectivesRefuseBadArguments(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		rank, buf := c.Rank(), make([]int, 8)
		ints := func(n int) []int { return make([]int, n) }
		layout := func(a, b int, displs ...int) mpi.Layout { return mpi.Layout{Counts: []int{a, b}, Displs: displs} }
		closed, _ := c.Dup()
		return errors.Join(
			closed.Close(),
			wantError(mpi.Bcast(ctx, closed, buf, 0), mpi.ErrComm, "Bcast", "closed"),
			wantError(mpi.Bcast(ctx, c, buf, 2), mpi.ErrRoot, "root 2"),
			wantError(mpi.Bcast(ctx, c, []*int{nil}, 0), mpi.ErrType, "*int"),
			wantError(errorOf(mpi.BcastValue(ctx, c, "text", 0)), mpi.ErrType, "BcastValue", "string"),
			wantError(mpi.Allreduce(ctx, c, ints(3), ints(4), mpi.Sum), mpi.ErrCount, "Allreduce", "4", "3"),
			wantError(mpi.Allreduce(ctx, c, buf[:4], buf[1:5], mpi.Sum), mpi.ErrBuffer, "overlap"),
			wantError(mpi.Allreduce(ctx, c, buf, buf, nil), mpi.ErrOp),
			wantError(mpi.Reduce(ctx, c, nil, buf, mpi.Sum, rank), mpi.ErrCount),
			wantError(mpi.Scan(ctx, c, buf[:2], buf, mpi.Sum), mpi.ErrCount),
			wantError(mpi.Gather(ctx, c, ints(2), ints(2), rank), mpi.ErrCount),
			wantError(mpi.Scatter(ctx, c, ints(1), ints(3), rank), mpi.ErrCount, "2 equal blocks"),
			wantError(mpi.Allgather(ctx, c, buf, buf[2:6]), mpi.ErrBuffer),
			wantError(mpi.Alltoall(ctx, c, ints(2), ints(4)), mpi.ErrCount),
			wantError(mpi.Gatherv(ctx, c, buf, mpi.Layout{}, nil, rank), mpi.ErrArg, "0 counts"),
			wantError(mpi.Scatterv(ctx, c, ints(5), buf, layout(5, 5), rank), mpi.ErrCount, "block 1"),
			wantError(mpi.Allgatherv(ctx, c, buf, layout(1, 1, 0, -1), ints(1)), mpi.ErrCount, "index -1"),
			wantError(mpi.Allgatherv(ctx, c, buf, layout(1, 1, 0, math.MaxInt), ints(1)), mpi.ErrCount),
			wantError(mpi.Allgatherv(ctx, c, buf, layout(2, 2), ints(1)), mpi.ErrCount),
			wantError(mpi.Alltoallv(ctx, c, buf, layout(1, -1), ints(8), layout(1, 1)), mpi.ErrCount, "-1 elements"),
			wantError(mpi.Alltoallv(ctx, c, buf, layout(5, 5), buf, layout(5, 5)), mpi.ErrCount),
			wantError(mpi.ReduceScatter(ctx, c, ints(2), buf, []int{2, 2}, mpi.Sum), mpi.ErrCount, "add up to 4"),
			wantError(mpi.ReduceScatter(ctx, c, ints(2), buf, []int{8}, mpi.Sum), mpi.ErrArg),
			wantError(mpi.ReduceScatterBlock(ctx, c, ints(3), buf, mpi.Sum), mpi.ErrCount, "share is 4"),
			wantError(mpi.NeighborAlltoall(ctx, c, buf, ints(8)), mpi.ErrTopology),
			wantError(mpi.WaitAll(ctx, mpi.Ialltoall(c, ints(3), ints(3))), mpi.ErrCount, "Ialltoall"),
			wantError(errorOf(mpi.GatherInit(c, buf, buf, -1)), mpi.ErrRoot, "GatherInit"),
			// A refused call has not started, so the ranks are still in step.
			equal(mpi.AllreduceValue(ctx, c, 1, mpi.Sum))(2),
		)
	})
}

func TestLongerBlocksOverwriteNothing(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 1 {
			return mpi.Gatherv(ctx, c, nil, mpi.Layout{}, []int{1, 2, 3}, 0)
		}
		dst := make([]int, 4)
		err := mpi.Gatherv(ctx, c, dst, mpi.Layout{Counts: []int{0, 2}}, nil, 0)
		return errors.Join(wantError(err, mpi.ErrTruncate, "Gatherv"), equal(dst, nil)([]int{1, 2, 0, 0}))
	})
}
