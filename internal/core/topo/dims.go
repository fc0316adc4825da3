package topo

import (
	"math"
	"slices"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// FillDims replaces the zeros of dims so that their product is the number of points. The new
// lengths descend, and the longest and the shortest are as close as they can be; of such
// grids it takes the one whose shortest sides are longest.
func FillDims(points int, dims []int) error {
	if points < 1 || points > math.MaxInt32 {
		return fault.New(fault.Dims, "a grid has 1 to %d points, not %d", math.MaxInt32, points)
	}
	rest, free := points, 0
	for i, n := range dims {
		switch {
		case n < 0:
			return fault.New(fault.Dims, "dimension %d has length %d", i, n)
		case n == 0:
			free++
		case rest%n != 0:
			return fault.New(fault.Dims, "no grid of %v has %d points", dims, points)
		default:
			rest /= n
		}
	}
	if free == 0 && rest != 1 {
		return fault.New(fault.Dims, "a grid of %v does not have %d points", dims, points)
	}
	lengths := factor(rest, free)
	for i, n := range dims {
		if n == 0 {
			dims[i], lengths = lengths[0], lengths[1:]
		}
	}
	return nil
}

// factor returns the most even k factors of n, by a search that tries small ones first.
func factor(n, k int) []int {
	var divisors []int
	for d := 1; d*d <= n; d++ {
		if n%d == 0 {
			divisors = append(divisors, d, n/d)
		}
	}
	slices.Sort(divisors)
	divisors = slices.Compact(divisors)

	var trial, best []int // without their trailing ones
	spread := math.MaxInt
	var search func(rest, most int)
	search = func(rest, most int) {
		left := k - len(trial)
		if rest == 1 {
			if len(trial) > 0 && (best == nil || compareEvenness(trial, best, k) < 0) {
				best, spread = slices.Clone(trial), trial[0]-side(trial, k-1)
			}
			return
		}
		for _, d := range divisors[1:] {
			if d > most || d > rest {
				return
			}
			if rest%d != 0 || !reaches(d, left, rest) {
				continue
			}
			trial = append(trial, d)
			// To do as well, all the other factors must reach this floor.
			floor := trial[0] - spread
			if floor < 2 || d >= floor && !reaches(floor, left-1, rest/d+1) {
				search(rest/d, d)
			}
			trial = trial[:len(trial)-1]
		}
	}
	search(n, n)
	return append(best, slices.Repeat([]int{1}, k-len(best))...)
}

func side(factors []int, i int) int {
	if i < len(factors) {
		return factors[i]
	}
	return 1
}

// compareEvenness puts first the more even of two lists of k factors.
func compareEvenness(a, b []int, k int) int {
	order := (a[0] - side(a, k-1)) - (b[0] - side(b, k-1))
	for i := max(len(a), len(b)) - 1; i >= 0 && order == 0; i-- {
		order = side(b, i) - side(a, i)
	}
	return order
}

// reaches reports whether base, which is above 1, to the given power is at least goal.
func reaches(base, power, goal int) bool {
	product := 1
	for ; power > 0 && product < goal; power-- {
		product *= base
	}
	return product >= goal
}
