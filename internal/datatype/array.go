package datatype

import (
	"slices"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// An Order says which index of an array varies fastest, numbered as in the standard ABI.
type Order int

// The orders.
const (
	OrderC       Order = 12 // the last index
	OrderFortran Order = 15 // the first
)

// A Distribution says how one dimension of an array is dealt to processes,
// numbered as in the standard ABI.
type Distribution int

// The distributions.
const (
	DistributeNone Distribution = 16 + iota
	DistributeBlock
	DistributeCyclic
)

// DefaultBlock asks for a distribution's default block size. The standard ABI's constant for
// this is 19, which is also a size, so it is not used here.
const DefaultBlock = -1

// An Axis is one dimension of a distributed array.
type Axis struct {
	Size         int
	Distribution Distribution
	Block        int // items dealt at a time, or DefaultBlock
	Processes    int
}

// A share is the selected part of one dimension: blocks of length items, period apart,
// from first up to size, which may cut the last one short.
type share struct{ size, first, length, period int }

// Subarray returns the box of the given subsizes and starts within an array of old.
// Its extent is that of the whole array.
func Subarray(sizes, subsizes, starts []int, order Order, old *Type) (*Type, error) {
	if len(subsizes) != len(sizes) || len(starts) != len(sizes) {
		return nil, fault.New(fault.Arg, "%d sizes, %d subsizes and %d starts", len(sizes), len(subsizes), len(starts))
	}
	shares := make([]share, len(sizes))
	for i, size := range sizes {
		if size < 0 || subsizes[i] < 0 || starts[i] < 0 || starts[i] > size-subsizes[i] {
			return nil, fault.New(fault.Arg, "dimension %d has size %d, and no %d items from index %d", i, size, subsizes[i], starts[i])
		}
		shares[i] = share{size: size, first: starts[i], length: subsizes[i], period: size}
	}
	args := slices.Concat([]int{len(sizes)}, sizes, subsizes, starts, []int{int(order)})
	return array(CombinerSubarray, args, shares, order, old)
}

// Darray returns one rank's part of an array of old that is dealt to a grid of size processes.
// The grid is in C's order, whatever the array's. The extent is that of the whole array.
func Darray(size, rank int, axes []Axis, order Order, old *Type) (*Type, error) {
	if rank < 0 || rank >= size {
		return nil, fault.New(fault.Rank, "rank %d is not among %d processes", rank, size)
	}
	n := len(axes)
	args := append([]int{size, rank, n}, make([]int, 4*n)...)
	shares := make([]share, n)
	rest := size
	for i, axis := range axes {
		if axis.Processes < 1 || rest%axis.Processes != 0 {
			return nil, fault.New(fault.Arg, "%d processes in dimension %d do not fit a grid of %d", axis.Processes, i, size)
		}
		rest /= axis.Processes
		var err error
		if shares[i], err = axis.share(i, rank/rest%axis.Processes); err != nil {
			return nil, err
		}
		args[3+i], args[3+n+i], args[3+2*n+i], args[3+3*n+i] = axis.Size, int(axis.Distribution), axis.Block, axis.Processes
	}
	if rest != 1 {
		return nil, fault.New(fault.Arg, "the grid has %d processes, not %d", size/rest, size)
	}
	return array(CombinerDarray, append(args, int(order)), shares, order, old)
}

func (a Axis) share(dimension, coordinate int) (share, error) {
	if a.Size < 0 {
		return share{}, fault.New(fault.Arg, "dimension %d has size %d", dimension, a.Size)
	}
	length, enough := a.Block, a.Size/a.Processes+min(a.Size%a.Processes, 1)
	switch {
	case a.Distribution < DistributeNone || a.Distribution > DistributeCyclic:
		return share{}, fault.New(fault.Arg, "dimension %d has an unknown distribution", dimension)
	case a.Distribution == DistributeNone && a.Processes != 1:
		return share{}, fault.New(fault.Arg, "dimension %d is not distributed, yet has %d processes", dimension, a.Processes)
	case a.Distribution == DistributeNone, a.Distribution == DistributeBlock && length == DefaultBlock:
		length = enough
	case length == DefaultBlock:
		length = 1
	case length < 1, a.Distribution == DistributeBlock && length < enough:
		return share{}, fault.New(fault.Arg, "dimension %d: blocks of %d cannot deal %d items to %d processes", dimension, length, a.Size, a.Processes)
	}
	var c checked
	length = min(length, a.Size)
	s := share{size: a.Size, first: c.mul(coordinate, length), length: length, period: c.mul(a.Processes, length)}
	if c.overflow {
		return share{}, fault.New(fault.Arg, "dimension %d: %d blocks of %d do not fit in 64 bits", dimension, a.Processes, length)
	}
	return s, nil
}

func array(combiner Combiner, args []int, shares []share, order Order, old *Type) (*Type, error) {
	switch {
	case len(shares) == 0 || len(shares) > MaxDepth:
		return nil, fault.New(fault.Arg, "an array has from 1 to %d dimensions, not %d", MaxDepth, len(shares))
	case order == OrderC:
		slices.Reverse(shares)
	case order != OrderFortran:
		return nil, fault.New(fault.Arg, "the order is neither C's nor Fortran's")
	}
	b, row := newBuilder(), old
	for i, s := range shares {
		if i > 0 {
			row, b = b.build(), &builder{checked: b.checked}
		}
		b.share(s, row)
	}
	return b.finish(combiner, args, old)
}

func (b *builder) share(s share, row *Type) {
	if rest := s.size - s.first; rest > 0 && s.length > 0 {
		whole, tail := rest/s.period, rest%s.period
		if tail >= s.length {
			whole, tail = whole+1, 0
		}
		b.block(b.mul(s.first, row.extent), whole, b.mul(s.period, row.extent), b.inner(s.length, row.extent, row))
		b.block(b.mul(s.size-tail, row.extent), tail, row.extent, row)
	}
	b.resize(0, b.mul(s.size, row.extent))
}
