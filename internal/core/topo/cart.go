package topo

import (
	"slices"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Cart is a grid of ranks in row-major order. With no dimensions it has one point.
type Cart struct {
	dims     []int
	periodic []bool
	size     int
}

// NewCart returns a grid, which must have at most limit points.
func NewCart(dims []int, periodic []bool, limit int) (*Cart, error) {
	if len(dims) != len(periodic) {
		return nil, fault.New(fault.Dims, "%d dimensions have %d periodicities", len(dims), len(periodic))
	}
	size := 1
	for i, n := range dims {
		if n <= 0 {
			return nil, fault.New(fault.Dims, "dimension %d has length %d", i, n)
		}
		if n > limit/size {
			return nil, fault.New(fault.Arg, "a grid of %v needs more than the %d ranks that there are", dims, limit)
		}
		size *= n
	}
	return &Cart{slices.Clone(dims), slices.Clone(periodic), size}, nil
}

// Size returns the number of points.
func (c *Cart) Size() int { return c.size }

// Dims returns the length of each dimension.
func (c *Cart) Dims() []int { return c.dims }

// Periodic returns which dimensions wrap round.
func (c *Cart) Periodic() []bool { return c.periodic }

// Coords returns the coordinates of a rank, in a new slice.
func (c *Cart) Coords(rank int) ([]int, error) {
	if err := checkRanks("rank", c.size, rank); err != nil {
		return nil, err
	}
	coords := make([]int, len(c.dims))
	for i, n := range slices.Backward(c.dims) {
		coords[i], rank = rank%n, rank/n
	}
	return coords, nil
}

// Rank returns the rank at the coordinates, which may be out of range where they wrap round.
func (c *Cart) Rank(coords []int) (int, error) {
	if len(coords) != len(c.dims) {
		return 0, fault.New(fault.Dims, "%d coordinates for %d dimensions", len(coords), len(c.dims))
	}
	rank := 0
	for i, n := range c.dims {
		x := c.move(i, 0, coords[i])
		if x == None {
			return 0, fault.New(fault.Arg, "coordinate %d is outside dimension %d, of length %d", coords[i], i, n)
		}
		rank = rank*n + x
	}
	return rank, nil
}

// move returns the coordinate by places on from x, or None.
func (c *Cart) move(dim, x, by int) int {
	n := c.dims[dim]
	switch {
	case c.periodic[dim]:
		return (x + by%n + n) % n
	case by < -x || by >= n-x:
		return None
	}
	return x + by
}

// Shift returns the ranks that lie by places before and after a member, or None.
func (c *Cart) Shift(rank, dim, by int) (source, dest int, err error) {
	if dim < 0 || dim >= len(c.dims) {
		return None, None, fault.New(fault.Dims, "no dimension %d among %d", dim, len(c.dims))
	}
	stride, n := 1, c.dims[dim]
	for _, inner := range c.dims[dim+1:] {
		stride *= inner
	}
	if c.periodic[dim] {
		by %= n
	}
	x := rank / stride % n
	at := func(y int) int {
		if y == None {
			return None
		}
		return rank + (y-x)*stride
	}
	return at(c.move(dim, x, -by)), at(c.move(dim, x, by)), nil
}

// Sub returns the grid through a member that spans the dimensions to keep, and the rank in c
// of each of its points.
func (c *Cart) Sub(rank int, keep []bool) (sub *Cart, members []int, err error) {
	if len(keep) != len(c.dims) {
		return nil, nil, fault.New(fault.Dims, "%d choices for %d dimensions", len(keep), len(c.dims))
	}
	sub, members = &Cart{size: 1}, []int{0}
	stride := c.size
	for i, n := range c.dims {
		stride /= n
		lo, hi := rank/stride%n, rank/stride%n+1
		if keep[i] {
			sub.dims, sub.periodic, sub.size = append(sub.dims, n), append(sub.periodic, c.periodic[i]), sub.size*n
			lo, hi = 0, n
		}
		next := make([]int, 0, sub.size)
		for _, base := range members {
			for x := lo; x < hi; x++ {
				next = append(next, base+x*stride)
			}
		}
		members = next
	}
	return sub, members, nil
}

// Neighbors lists, for each dimension, the rank below and then the rank above.
func (c *Cart) Neighbors(rank int) Neighbors {
	ranks := make([]int, 0, 2*len(c.dims))
	for dim := range c.dims {
		below, above, _ := c.Shift(rank, dim, 1) // the dimension exists
		ranks = append(ranks, below, above)
	}
	return Neighbors{From: ranks, To: ranks, crossed: true}
}
