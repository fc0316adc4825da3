// Command heat solves the heat equation on the unit square, whose edges are held
// at zero, and checks the answer against the analytic solution.
//
//	tutti run -n 4 ./examples/heat [-size POINTS] [-steps STEPS]
//
// The ranks form a grid, and each owns one tile of the square. At every step
// they swap the borders of their tiles, then update the points that they own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
)

// rate is the time step over the square of the grid spacing. The explicit
// method is stable up to 1/4.
const rate = 0.2

// exact is the temperature at time t: one sine wave, which keeps its shape as it fades.
func exact(x, y, t float64) float64 {
	return math.Sin(math.Pi*x) * math.Sin(2*math.Pi*y) * math.Exp(-5*math.Pi*math.Pi*t)
}

func main() {
	size := flag.Int("size", 256, "grid points along a side")
	steps := flag.Int("steps", 5000, "time steps")
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("heat: ")

	ctx := context.Background()
	session, err := mpi.Init(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	if err := solve(ctx, session.World(), *size, *steps); err != nil {
		log.Fatal(err) // the launcher ends the other ranks
	}
	if err := session.Close(); err != nil {
		log.Fatal(err)
	}
}

func solve(ctx context.Context, world *mpi.Comm, size, steps int) error {
	dims, err := mpi.DimsCreate(world.Size(), 0, 0)
	if err != nil {
		return err
	}
	if size < dims[0] || steps < 0 {
		return fmt.Errorf("a %dx%d grid of ranks needs -size %d or more, and -steps 0 or more", dims[0], dims[1], dims[0])
	}
	grid, err := world.CartCreate(dims, nil)
	if err != nil {
		return err
	}
	defer grid.Close()

	now, errNow := newTile(grid, dims, size)
	next, errNext := newTile(grid, dims, size)
	if err := errors.Join(errNow, errNext); err != nil {
		return err
	}
	for point, at := range now.points() {
		*point = exact(at.x, at.y, 0)
	}

	start := time.Now()
	for range steps {
		if err := now.exchange(ctx); err != nil {
			return err
		}
		next.advance(now)
		now, next = next, now
	}

	// The method's error is less than the square of the spacing.
	h2 := now.spacing * now.spacing
	t, worst := float64(steps)*rate*h2, 0.0
	for point, at := range now.points() {
		worst = max(worst, math.Abs(*point-exact(at.x, at.y, t)))
	}
	if worst, err = mpi.AllreduceValue(ctx, grid, worst, mpi.Max); err != nil || grid.Rank() != 0 {
		return err
	}
	fmt.Printf("%dx%d points on %dx%d ranks: %d steps in %v\n",
		size, size, dims[0], dims[1], steps, time.Since(start).Round(time.Millisecond))
	if !(worst < h2) {
		return fmt.Errorf("differs from the analytic solution by %.3e, which is more than %.3e", worst, h2)
	}
	fmt.Printf("ok: within %.3e of the analytic solution\n", worst)
	return nil
}
