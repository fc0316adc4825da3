package mpi_test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// must is for calls that a test only builds on. A rank that panics fails its test.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// worldRanks returns the members of a group, as ranks of the world.
func worldRanks(world *mpi.Comm, g mpi.Group) (ranks []int) {
	for rank := range g.Size() {
		ranks = append(ranks, must(g.Translate(rank, world.Group())))
	}
	return ranks
}

// joins returns a check that a new communicator has the given ranks of the world, both on
// paper and when they talk, and closes it. With no local ranks, it must be nil.
func joins(ctx context.Context, world *mpi.Comm, local, remote []int) func(*mpi.Comm, error) error {
	return func(c *mpi.Comm, err error) error {
		if err != nil || c == nil || local == nil {
			return equal(c == nil, err)(local == nil)
		}
		talkers := local
		if remote != nil {
			talkers = remote
		}
		return errors.Join(
			equal(worldRanks(world, c.Group()), nil)(local),
			equal(worldRanks(world, c.RemoteGroup()), nil)(remote),
			equal(c.Rank(), nil)(slices.Index(local, world.Rank())),
			equal(mpi.AllgatherValue(ctx, c, world.Rank()))(talkers),
			c.Close(),
		)
	}
}

// alike returns the ranks that have a color, by key.
func alike(ranks, colors, keys []int, color int) []int {
	if color == mpi.Undefined {
		return nil
	}
	ranks = slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return colors[rank] != color })
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	return only(len(ranks) > 0, ranks)
}

func TestSplitMatchesASort(t *testing.T) {
	for _, size := range []int{1, 2, 3, 8, 19} {
		mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
			random, rank := rand.New(rand.NewPCG(uint64(size), 0)), world.Rank()
			for range 20 {
				colors, keys, spread := make([]int, size), make([]int, size), 1+random.IntN(4)
				for i := range colors {
					colors[i], keys[i] = []int{0, 1 << 50, mpi.Undefined, 3}[random.IntN(spread)], -random.IntN(spread)<<61
				}
				err := joins(ctx, world, alike(numbers(0, size), colors, keys, colors[rank]), nil)(world.Split(ctx, colors[rank], keys[rank]))
				if err != nil || size == 1 {
					return err
				}

				first := 1 + random.IntN(size-1)
				inter, second, err := sides(ctx, world, first)
				if err != nil {
					return err
				}
				ours, theirs := alike(numbers(0, first), colors, keys, colors[rank]), alike(numbers(first, size), colors, keys, colors[rank])
				if second {
					ours, theirs = theirs, ours
				}
				if err := joins(ctx, world, only(theirs != nil, ours), theirs)(inter.Split(ctx, colors[rank], keys[rank])); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func TestConstructors(t *testing.T) {
	mpitest.Run(t, 6, func(ctx context.Context, world *mpi.Comm) error {
		rank, all := world.Rank(), world.Group()
		some := []int{4, 1, 2}
		g, inside := must(all.Incl(some...)), slices.Contains(some, rank)
		own := map[bool]mpi.Group{true: g, false: must(all.Difference(g))}[inside]
		errs := []error{
			joins(ctx, world, numbers(0, 6), nil)(world.Dup()),
			joins(ctx, world, map[bool][]int{true: {3, 2, 1, 0}, false: {5, 4}}[rank < 4], nil)(world.SplitByHost(ctx, -rank)),
			joins(ctx, world, only(inside, some), nil)(world.Create(ctx, g)),
			joins(ctx, world, worldRanks(world, own), nil)(world.Create(ctx, own)),
			joins(ctx, world, nil, nil)(world.Create(ctx, mpi.Group{})),
			joins(ctx, world, only(inside, some), nil)(world.CreateGroup(ctx, g, 0)),
		}
		for range only(inside, 3) { // the others take no part, and stay in step
			errs = append(errs,
				joins(ctx, world, some, nil)(world.CreateGroup(ctx, g, 0)),
				joins(ctx, world, some, nil)(world.Session().CreateFromGroup(ctx, g, "some")))
		}
		return errors.Join(append(errs, joins(ctx, world, numbers(0, 6), nil)(world.Dup()))...)
	}, mpitest.RanksPerHost(4), mpitest.Unbuffered())
}

func TestIntercommConstructors(t *testing.T) {
	mpitest.Run(t, 5, func(ctx context.Context, world *mpi.Comm) error {
		rank, ours, theirs := world.Rank(), []int{3, 0}, []int{1, 4, 2}
		small := slices.Contains(ours, rank)
		if !small {
			ours, theirs = theirs, ours
		}
		local, remote := must(world.Group().Incl(ours...)), must(world.Group().Incl(theirs...))
		side := must(world.Create(ctx, local))
		wildcard := mpi.Irecv(world, make([]int, 9), mpi.AnySource, mpi.AnyTag)
		inter := must(side.Intercomm(ctx, 1, only(side.Rank() == 1, world), theirs[1], 0))
		_, stolen, _ := wildcard.Test()
		return errors.Join(
			equal(stolen, wildcard.Cancel())(false),
			joins(ctx, world, ours, theirs)(inter.Dup()),
			joins(ctx, world, ours, theirs)(side.Intercomm(ctx, 0, inter, 0, 0)),
			joins(ctx, world, ours, theirs)(world.Session().IntercommFromGroups(ctx, local, 1, remote, 1, "both")),
			joins(ctx, world, only(rank != ours[0], ours[1:]), theirs[1:])(inter.Create(ctx, must(local.Excl(0)))),
			joins(ctx, world, nil, nil)(inter.Create(ctx, only(small, local))),
			joins(ctx, world, []int{1, 4, 2, 3, 0}, nil)(inter.Merge(ctx, small)),
			joins(ctx, world, []int{3, 0, 1, 4, 2}, nil)(inter.Merge(ctx, !small)),
			joins(ctx, world, []int{1, 4, 2, 3, 0}, nil)(inter.Merge(ctx, true)),
			equal(inter.Compare(must(inter.Dup())), nil)(mpi.Congruent),
			equal(inter.Compare(side), nil)(mpi.Unequal),
			wantError(errorOf(inter.Merge(ctx, rank == 0)), mpi.ErrNotSame, "Merge"),
			wantError(errorOf(inter.CartCreate([]int{1}, nil)), mpi.ErrComm, "intercommunicator"),
		)
	}, mpitest.Unbuffered())
}

func TestNewCommunicatorsKeepTheirMessagesApart(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		s, all, other := world.Session(), world.Group(), 1-world.Rank()
		comms := []*mpi.Comm{world}
		for range 2 {
			for _, parent := range []*mpi.Comm{world, must(world.Dup())} {
				inter := must(s.Self().Intercomm(ctx, 0, parent, other, 0))
				comms = append(comms, must(parent.Dup()), must(parent.Split(ctx, 0, 0)), must(parent.Create(ctx, all)),
					must(parent.CreateGroup(ctx, all, 0)), must(s.CreateFromGroup(ctx, all, "")), must(parent.CartCreate([]int{2}, nil)),
					inter, must(inter.Dup()), must(inter.Merge(ctx, false)))
			}
		}
		var errs []error
		for i, c := range comms {
			errs = append(errs, mpi.Bsend(c, []int{i}, only(!c.IsInter(), other), 0))
		}
		for i, c := range slices.Backward(comms) {
			got := []int{-1}
			_, err := mpi.Recv(ctx, c, got, mpi.AnySource, mpi.AnyTag)
			errs = append(errs, equal(got[0], err)(i))
		}
		return errors.Join(errs...)
	})
}

func TestGoroutinesMakeCommunicatorsAtOnce(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		errs := make([]error, 4)
		var wg sync.WaitGroup
		for tag := range errs {
			own, check := must(world.Dup()), joins(ctx, world, []int{0, 1, 2}, nil)
			wg.Go(func() {
				for i := 0; i < 20 && errs[tag] == nil; i++ {
					errs[tag] = errors.Join(check(world.CreateGroup(ctx, world.Group(), tag)), check(own.Split(ctx, 0, 0)))
				}
			})
		}
		wg.Wait()
		return errors.Join(errs...)
	})
}

func TestGroups(t *testing.T) {
	mpitest.Run(t, 6, func(ctx context.Context, world *mpi.Comm) error {
		all := world.Group()
		has := func(g mpi.Group, err error) func([]int) error { return equal(worldRanks(world, g), err) }
		odd, low := must(all.RangeIncl(mpi.RankRange{First: 5, Last: 0, Stride: -2})), must(all.Incl(0, 1, 2))
		foreign := must(mpi.Init(context.Background(), &mpi.Config{Getenv: func(string) string { return "" }}))
		return errors.Join(
			has(odd.Union(low))([]int{5, 3, 1, 0, 2}),
			has(mpi.Group{}.Union(low))([]int{0, 1, 2}),
			has(odd.Intersection(low))([]int{1}),
			has(odd.Difference(low))([]int{5, 3}),
			has(odd.Excl(1))([]int{5, 1}),
			has(all.RangeExcl(mpi.RankRange{First: 1, Last: 4, Stride: 1}))([]int{0, 5}),
			equal(odd.Rank(), nil)([]int{mpi.Undefined, 2, mpi.Undefined, 1, mpi.Undefined, 0}[world.Rank()]),
			equal(low.Translate(0, odd))(mpi.Undefined),
			equal(low.Translate(mpi.ProcNull, odd))(mpi.ProcNull),
			equal(must(low.Incl(2, 1, 0)).Compare(low), nil)(mpi.Similar),
			equal(world.Compare(world), nil)(mpi.Identical),
			equal(world.Compare(must(world.Split(ctx, 0, -world.Rank()))), nil)(mpi.Similar),
			wantError(errorOf(all.Incl(6)), mpi.ErrRank, "Incl", "6"),
			wantError(errorOf(all.Union(foreign.World().Group())), mpi.ErrGroup, "another session"),
			wantError(errorOf(world.Create(ctx, foreign.World().Group())), mpi.ErrGroup, "another session"),
			foreign.Close(),
		)
	})
}

// Where one rank's mistake would leave the others waiting, all of them get an error.
func TestConstructorsRefuseBadArguments(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		self := world.Session().Self()
		return errors.Join(
			wantError(errorOf(world.Split(ctx, 1-world.Rank(), 0)), mpi.ErrArg, "rank 2", "-1"),
			wantError(errorOf(world.Intercomm(ctx, 0, world, 3, 0)), mpi.ErrRank, "leader"),
			wantError(errorOf(world.Intercomm(ctx, 0, world, 1, 0)), mpi.ErrRank, "leader"),
			wantError(errorOf(world.Intercomm(ctx, 0, nil, 1, 0)), mpi.ErrComm, "leader"),
			wantError(errorOf(world.Intercomm(ctx, 3, world, 1, 0)), mpi.ErrRank, "leader 3"),
			wantError(errorOf(world.Merge(ctx, true)), mpi.ErrComm, "intercommunicator"),
			wantError(errorOf(self.Create(ctx, world.Group())), mpi.ErrGroup, "outside"),
			wantError(errorOf(world.CreateGroup(ctx, world.Group(), -1)), mpi.ErrTag, "-1"),
			wantError(errorOf(world.CartCreate([]int{2, 2}, nil)), mpi.ErrArg, "[2 2]"),
			wantError(errorOf(world.CartCoords(0)), mpi.ErrTopology, "CartCoords"),
			wantError(errorOf(world.DistGraphCreate(ctx, mpi.Edge{To: only(world.Rank() == 1, 3)})),
				map[bool]mpi.Class{true: mpi.ErrRank, false: mpi.ErrArg}[world.Rank() == 1]),
			world.Barrier(ctx),
		)
	})
}

func TestSplitNamesADeadRank(t *testing.T) {
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 2 {
			mpitest.Kill(ctx)
			return nil
		}
		return wantError(errorOf(world.Split(ctx, 0, 0)), mpi.ErrProcFailed, "Split", "rank 2")
	})
}
