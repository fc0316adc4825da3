// Package topo holds the arithmetic of MPI's process topologies. It sends no messages.
// Topologies are immutable, and the slices that their methods return must not be changed.
package topo

import "github.com/tutti-mpi/tutti/internal/fault"

// None is the neighbour beyond the edge of a grid. It has the value of ProcNull.
const None = -3

// A Topology is a *Cart, a *Graph or a *DistGraph.
type Topology interface {
	// Neighbors returns the partners of a member in neighbourhood collectives.
	Neighbors(rank int) Neighbors
}

// Neighbors lists where each block of a neighbourhood collective comes from and goes to.
type Neighbors struct {
	From, To []int
	crossed  bool
}

// SendOrder returns the block to send ith, so that blocks between the same two ranks meet
// their places in order. In a grid, what is sent downwards arrives from above; that matters
// in a periodic dimension of one or two, where both neighbours are the same rank.
func (n Neighbors) SendOrder(i int) int {
	if n.crossed {
		return i ^ 1
	}
	return i
}

func checkRanks(what string, size int, ranks ...int) error {
	for _, rank := range ranks {
		if rank < 0 || rank >= size {
			return fault.New(fault.Rank, "%s %d is not among %d ranks", what, rank, size)
		}
	}
	return nil
}
