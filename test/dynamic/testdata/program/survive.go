package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
)

// step runs one of several collectives, and ends the process if its result is wrong.
func step(c *mpi.Comm, n int) error {
	size, length := c.Size(), []int{1, 300, 9000, 70_000}[n/5%4]
	src, dst := slices.Repeat([]int{n + c.Rank()}, length*size), make([]int, length*size)
	var err error
	var right func(i int) int
	switch n % 5 {
	case 0:
		dst, right = dst[:length], func(int) int { return n*size + size*(size-1)/2 }
		err = mpi.Allreduce(ctx, c, dst, src[:length], mpi.Sum)
	case 1:
		dst, right = src[:length], func(int) int { return n + n%size }
		err = mpi.Bcast(ctx, c, dst, n%size)
	case 2:
		right, err = func(i int) int { return n + i/length }, mpi.Alltoall(ctx, c, dst, src)
	case 3:
		right, err = func(i int) int { return n + i/length }, mpi.Allgather(ctx, c, dst, src[:length])
	default:
		return c.Barrier(ctx)
	}
	for i := 0; err == nil && i < len(dst); i++ {
		want("an element", dst[i], right(i))
	}
	return err
}

// work runs collectives until one fails, and returns the ranks that are left.
func work(c *mpi.Comm, victim, first int) *mpi.Comm {
	var err error
	for n := first; err == nil; n++ {
		err = step(c, n)
	}
	if e, _ := errors.AsType[*mpi.Error](err); !errors.Is(err, mpi.ErrRevoked) && (!errors.Is(err, mpi.ErrProcFailed) || e.Peer != victim) {
		check(fmt.Errorf("the victim is rank %d: %w", victim, err))
	}
	check(c.Revoke())
	flag, err := c.Agree(ctx, ^(1 << c.Rank()))
	want("the agreement's finding", errors.Is(err, mpi.ErrProcFailed), true)
	want("the flag", flag|1<<victim, ^uint64(1<<c.Size()-1)|1<<victim)
	failed := must(c.Failed())
	want("the failed group", failed.Compare(must(c.Group().Incl(victim))), mpi.Identical)
	rest := must(c.Shrink(ctx))
	want("the number left", rest.Size(), c.Size()-1)
	check(c.Close())
	return rest
}

// doom picks the victim of a seed, and has it killed within the next 20 ms.
func doom(c *mpi.Comm, seed int) (victim int) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	if victim = random.IntN(c.Size()); victim == c.Rank() {
		time.AfterFunc(time.Duration(random.IntN(20_000))*time.Microsecond, die)
	}
	return victim
}

func survive(s *mpi.Session, args []string) {
	seed := must(strconv.Atoi(args[0]))
	c := s.World()
	_, err := c.Agree(ctx, 0) // all have initialized; the victim may die before the others hear so
	if !errors.Is(err, mpi.ErrProcFailed) {
		check(err)
	}
	c = work(c, doom(c, seed), seed)
	for n := range 10 {
		check(step(c, n))
	}
	fmt.Println("survived")
}

// outlast runs collectives until the test cuts a host off.
func outlast(s *mpi.Session, _ []string) {
	c := s.World()
	if must(c.Agree(ctx, 0)); c.Rank() == 0 {
		fmt.Println("started")
	}
	for n := 0; step(c, n) == nil; {
		n++
	}
	check(c.Revoke())
	c = must(c.Shrink(ctx))
	check(step(c, 0))
	fmt.Println("one of", c.Size())
}

// replace loses one rank after another, and spawns a replacement in the place of each. The
// arguments are the number of the next loss, and for a replacement its rank.
func replace(s *mpi.Session, args []string) {
	const losses = 6
	next, c := must(strconv.Atoi(args[0])), s.World()
	if s.Parent() != nil {
		c = admit(s.Parent(), must(strconv.Atoi(args[1])))
	}
	for ; next < losses; next++ {
		must(c.Agree(ctx, 0))
		rank, victim := c.Rank(), next%c.Size()
		if rank == victim {
			time.AfterFunc(5*time.Millisecond, die)
		}
		rest := work(c, victim, next)
		c = admit(must(rest.Spawn(ctx, 0, self(1, "replace", strconv.Itoa(next+1), strconv.Itoa(victim)))), rank)
	}
	check(step(c, 0))
	fmt.Println("whole as rank", c.Rank(), "of", c.Size())
}

func admit(inter *mpi.Comm, rank int) *mpi.Comm {
	return must(must(inter.Merge(ctx, false)).Split(ctx, 0, rank))
}
