package derive

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/topo"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// No constructor reorders the ranks, which the standard leaves to the implementation.

// arrange gives a topology to the first n ranks of c.
func arrange(c *comm.Comm, name string, t topo.Topology, n int) (*comm.Comm, error) {
	if err := checkIntra(c); err != nil {
		return nil, err
	}
	g, err := c.Local, error(nil)
	if n < c.Size() {
		if g, err = g.RangeExcl([]group.Triplet{{First: n, Last: c.Size() - 1, Stride: 1}}); err != nil {
			return nil, err
		}
	}
	return withTopology(subset(c, name, g), t), nil
}

func withTopology(c *comm.Comm, t topo.Topology) *comm.Comm {
	if c != nil {
		c.Topology, c.Neighbors = t, new(t.Neighbors(c.Rank()))
	}
	return c
}

// Cart returns a communicator whose ranks form a grid.
func Cart(c *comm.Comm, dims []int, periodic []bool) (*comm.Comm, error) {
	grid, err := topo.NewCart(dims, periodic, c.Size())
	if err != nil {
		return nil, err
	}
	return arrange(c, "grid", grid, grid.Size())
}

// TopologyOf returns the communicator's topology, which must be of type T.
func TopologyOf[T topo.Topology](c *comm.Comm) (T, error) {
	t, ok := c.Topology.(T)
	switch {
	case c.Topology == nil:
		return t, fault.New(fault.Topology, "the communicator has no topology")
	case !ok:
		return t, fault.New(fault.Topology, "the communicator's topology is of another kind")
	}
	return t, nil
}

// CartSub returns the grid through this rank that spans the dimensions to keep.
func CartSub(c *comm.Comm, keep []bool) (*comm.Comm, error) {
	grid, err := TopologyOf[*topo.Cart](c)
	if err = cmp.Or(err, c.Check()); err != nil {
		return nil, err
	}
	sub, ranks, err := grid.Sub(c.Rank(), keep)
	if err != nil {
		return nil, err
	}
	g, err := c.Local.Incl(ranks)
	if err != nil {
		return nil, err
	}
	return withTopology(subset(c, "subgrid", g), sub), nil
}

// Graph returns a communicator whose ranks form a graph; see topo.NewGraph.
func Graph(c *comm.Comm, index, edges []int) (*comm.Comm, error) {
	graph, err := topo.NewGraph(index, edges, c.Size())
	if err != nil {
		return nil, err
	}
	return arrange(c, "graph", graph, graph.Size())
}

// DistGraphAdjacent returns a communicator whose ranks form a graph, of which each gives the
// edges that end and start at itself.
func DistGraphAdjacent(c *comm.Comm, in, out topo.Arcs, weighted bool) (*comm.Comm, error) {
	graph, err := topo.NewDistGraph(in, out, weighted, c.Size())
	if err != nil {
		return nil, err
	}
	return arrange(c, "graph", graph, c.Size())
}

// An Edge goes from one rank to another.
type Edge struct{ From, To, Weight int }

// An end is an edge as one of its two ranks sees it.
type end struct {
	at, other, weight int
	leaves            bool
}

// DistGraph returns a communicator whose ranks form a graph, of which any rank may give any
// edge. Neighbours are in the order of the ranks that gave their edges, and then of the lists.
func DistGraph(ctx context.Context, c *comm.Comm, edges []Edge, weighted bool) (*comm.Comm, error) {
	if err := checkIntra(c); err != nil {
		return nil, err
	}
	ends, problem := make([]end, 0, 2*len(edges)), error(nil)
	for _, e := range edges {
		arcs := topo.Arcs{Ranks: []int{e.From, e.To}, Weights: []int{e.Weight, e.Weight}}
		if problem = arcs.Check(weighted, c.Size()); problem != nil {
			break
		}
		ends = append(ends, end{e.From, e.To, e.Weight, true}, end{e.To, e.From, e.Weight, false})
	}
	mine, err := deliver(ctx, c, ends, problem == nil)
	if err = cmp.Or(problem, err); err != nil {
		return nil, err
	}
	var in, out topo.Arcs
	for _, e := range mine {
		arcs := &in
		if e.leaves {
			arcs = &out
		}
		arcs.Ranks, arcs.Weights = append(arcs.Ranks, e.other), append(arcs.Weights, e.weight)
	}
	return DistGraphAdjacent(c, in, out, weighted)
}

// deliver sends each end to its rank, and returns those that arrive. It fails on all ranks
// unless the edges of all are valid.
func deliver(ctx context.Context, c *comm.Comm, ends []end, valid bool) ([]end, error) {
	const size = int(unsafe.Sizeof(end{}))
	slices.SortStableFunc(ends, func(a, b end) int { return cmp.Compare(a.at, b.at) })
	out, in := make([]int, c.Size()), make([]int, c.Size())
	for _, e := range ends {
		out[e.at] += size
	}
	if !valid {
		out = slices.Repeat([]int{-1}, c.Size())
	}
	if err := coll.Do(ctx, c, &coll.Call{Kind: plan.Alltoall, Send: bytesOf(out[:1]), Recv: bytesOf(in[:1])}); err != nil {
		return nil, err
	}
	total := 0
	for rank, bytes := range in {
		if bytes < 0 {
			return nil, fault.New(fault.Arg, "rank %d gave an invalid edge", rank)
		}
		total += bytes
	}
	mine := make([]end, total/size)
	return mine, coll.Do(ctx, c, &coll.Call{
		Kind: plan.Alltoallv, Send: bytesOf(ends), Recv: bytesOf(mine),
		SendV: &coll.Vector{Counts: out}, RecvV: &coll.Vector{Counts: in},
	})
}
