package topo

import (
	"slices"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Graph is a topology of which every rank knows all the edges.
type Graph struct{ index, edges []int }

// NewGraph returns a graph of at most limit nodes, in which the neighbours of node i are
// edges[index[i-1]:index[i]]. Edges past the last index are ignored.
func NewGraph(index, edges []int, limit int) (*Graph, error) {
	if len(index) > limit {
		return nil, fault.New(fault.Arg, "a graph of %d nodes needs more than the %d ranks that there are", len(index), limit)
	}
	end := 0
	for i, next := range index {
		if next < end || next > len(edges) {
			return nil, fault.New(fault.Arg, "index %d is %d, and must be %d to %d", i, next, end, len(edges))
		}
		end = next
	}
	if err := checkRanks("neighbour", len(index), edges[:end]...); err != nil {
		return nil, err
	}
	return &Graph{slices.Clone(index), slices.Clone(edges[:end])}, nil
}

// Size returns the number of nodes.
func (g *Graph) Size() int { return len(g.index) }

// Index returns the index that made the graph.
func (g *Graph) Index() []int { return g.index }

// Edges returns the neighbours of all nodes, end to end.
func (g *Graph) Edges() []int { return g.edges }

// Adjacent returns the neighbours of any node.
func (g *Graph) Adjacent(rank int) ([]int, error) {
	if err := checkRanks("node", g.Size(), rank); err != nil {
		return nil, err
	}
	return g.Neighbors(rank).To, nil
}

// Neighbors takes every edge to go both ways, as the standard demands of the user.
func (g *Graph) Neighbors(rank int) Neighbors {
	start := 0
	if rank > 0 {
		start = g.index[rank-1]
	}
	ranks := g.edges[start:g.index[rank]]
	return Neighbors{From: ranks, To: ranks}
}

// Arcs are the far ends of the edges that enter or leave a rank. Weights is empty in an
// unweighted graph.
type Arcs struct{ Ranks, Weights []int }

// Check returns an error unless the arcs are valid among size ranks.
func (a Arcs) Check(weighted bool, size int) error {
	if weighted && len(a.Weights) != len(a.Ranks) {
		return fault.New(fault.Arg, "%d edges have %d weights", len(a.Ranks), len(a.Weights))
	}
	if i := slices.IndexFunc(a.Weights, func(w int) bool { return w < 0 }); weighted && i >= 0 {
		return fault.New(fault.Arg, "edge %d has weight %d", i, a.Weights[i])
	}
	return checkRanks("neighbour", size, a.Ranks...)
}

// A DistGraph is one rank's part of a directed graph.
type DistGraph struct {
	In, Out  Arcs
	Weighted bool
}

// NewDistGraph returns a rank's part of a graph over size ranks.
func NewDistGraph(in, out Arcs, weighted bool, size int) (*DistGraph, error) {
	for _, a := range []*Arcs{&in, &out} {
		if err := a.Check(weighted, size); err != nil {
			return nil, err
		}
		if a.Ranks, a.Weights = slices.Clone(a.Ranks), slices.Clone(a.Weights); !weighted {
			a.Weights = nil
		}
	}
	return &DistGraph{in, out, weighted}, nil
}

// Neighbors returns the partners of the rank that the graph belongs to.
func (g *DistGraph) Neighbors(int) Neighbors { return Neighbors{From: g.In.Ranks, To: g.Out.Ranks} }
