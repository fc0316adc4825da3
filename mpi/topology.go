package mpi

import (
	"context"
	"slices"

	"github.com/tutti-mpi/tutti/internal/core/derive"
	"github.com/tutti-mpi/tutti/internal/core/topo"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// DimsCreate returns the dimensions of a grid of n ranks. It keeps those given, and replaces
// each zero with a length; the new lengths descend, and are as even as they can be.
func DimsCreate(n int, dims ...int) ([]int, error) {
	dims = slices.Clone(dims)
	if err := topo.FillDims(n, dims); err != nil {
		return nil, fault.In("DimsCreate", "", err)
	}
	return dims, nil
}

// CartCreate returns a communicator whose ranks keep their numbers and form a grid, in
// row-major order. Ranks beyond the grid get nil. Periodic says which dimensions wrap
// round; nil means none. All ranks call it, and it never waits.
func (c *Comm) CartCreate(dims []int, periodic []bool) (*Comm, error) {
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	core, err := derive.Cart(c.core, dims, periodic)
	return c.made("CartCreate", core, err)
}

// CartSub returns the grid through this rank that spans the dimensions to keep: a row or a
// column, for instance. All ranks call it, and it never waits.
func (c *Comm) CartSub(keep ...bool) (*Comm, error) {
	core, err := derive.CartSub(c.core, keep)
	return c.made("CartSub", core, err)
}

// CartDims returns the arguments that made a grid.
func (c *Comm) CartDims() (dims []int, periodic []bool, err error) {
	grid, err := derive.TopologyOf[*topo.Cart](c.core)
	if err != nil {
		return nil, nil, c.core.Fail("CartDims", err)
	}
	return slices.Clone(grid.Dims()), slices.Clone(grid.Periodic()), nil
}

// CartCoords returns the coordinates of a rank in a grid.
func (c *Comm) CartCoords(rank int) (coords []int, err error) {
	grid, err := derive.TopologyOf[*topo.Cart](c.core)
	if err == nil {
		coords, err = grid.Coords(rank)
	}
	return coords, c.core.Fail("CartCoords", err)
}

// CartRank returns the rank at some coordinates, which wrap round in periodic dimensions.
func (c *Comm) CartRank(coords ...int) (rank int, err error) {
	grid, err := derive.TopologyOf[*topo.Cart](c.core)
	if err == nil {
		rank, err = grid.Rank(coords)
	}
	return rank, c.core.Fail("CartRank", err)
}

// CartShift returns whom this rank receives from and sends to when data moves by some places
// along a dimension. Beyond the edge of the grid lies [ProcNull].
func (c *Comm) CartShift(dim, by int) (from, to int, err error) {
	grid, err := derive.TopologyOf[*topo.Cart](c.core)
	if err == nil {
		from, to, err = grid.Shift(c.Rank(), dim, by)
	}
	return from, to, c.core.Fail("CartShift", err)
}

// GraphCreate returns a communicator whose ranks keep their numbers and form a graph. All
// ranks pass the neighbours of every node, and each edge must be listed at both its ends.
// Ranks beyond the graph get nil. It never waits.
func (c *Comm) GraphCreate(neighbors [][]int) (*Comm, error) {
	var index, edges []int
	for _, list := range neighbors {
		edges = append(edges, list...)
		index = append(index, len(edges))
	}
	core, err := derive.Graph(c.core, index, edges)
	return c.made("GraphCreate", core, err)
}

// GraphNeighbors returns the neighbours of any rank in a graph from [Comm.GraphCreate].
func (c *Comm) GraphNeighbors(rank int) (neighbors []int, err error) {
	graph, err := derive.TopologyOf[*topo.Graph](c.core)
	if err == nil {
		neighbors, err = graph.Adjacent(rank)
	}
	return slices.Clone(neighbors), c.core.Fail("GraphNeighbors", err)
}

// Arcs are the far ends of the edges that enter a rank, or of those that leave it. Its fields
// are Ranks and Weights, which are optional and not negative.
type Arcs = topo.Arcs

// An Edge of a directed graph has the fields From, To and Weight.
type Edge = derive.Edge

// DistGraphCreateAdjacent returns a communicator whose ranks keep their numbers and form a
// directed graph, of which each gives its own edges. It never waits.
func (c *Comm) DistGraphCreateAdjacent(in, out Arcs) (*Comm, error) {
	core, err := derive.DistGraphAdjacent(c.core, in, out, len(in.Weights)+len(out.Weights) > 0)
	return c.made("DistGraphCreateAdjacent", core, err)
}

// DistGraphCreate is [Comm.DistGraphCreateAdjacent] for ranks that may each give any edges;
// for instance, only those that leave them.
func (c *Comm) DistGraphCreate(ctx context.Context, edges ...Edge) (*Comm, error) {
	core, err := derive.DistGraph(ctx, c.core, edges, true)
	return c.made("DistGraphCreate", core, err)
}

// Neighbors returns the ranks that the blocks of a neighbourhood collective come from and go
// to, in any topology. A grid lists, for each dimension, the rank below and the rank above.
func (c *Comm) Neighbors() (in, out Arcs, err error) {
	t, err := derive.TopologyOf[topo.Topology](c.core)
	if err != nil {
		return in, out, c.core.Fail("Neighbors", err)
	}
	in.Ranks, out.Ranks = slices.Clone(c.core.Neighbors.From), slices.Clone(c.core.Neighbors.To)
	if graph, ok := t.(*topo.DistGraph); ok {
		in.Weights, out.Weights = slices.Clone(graph.In.Weights), slices.Clone(graph.Out.Weights)
	}
	return in, out, nil
}
