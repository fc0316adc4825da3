package handler

import (
	"cmp"

	"github.com/tutti-mpi/tutti/internal/core/derive"
	"github.com/tutti-mpi/tutti/internal/core/topo"
	"github.com/tutti-mpi/tutti/internal/fault"
)

func mpiTopoTest(c *Comm) (int, error) {
	switch c.Topology.(type) {
	case *topo.Cart:
		return stdCart, nil
	case *topo.Graph:
		return stdGraph, nil
	case *topo.DistGraph:
		return stdDistGraph, nil
	default:
		return stdUndefined, nil
	}
}

func truths(numbers []int) []bool {
	flags := make([]bool, len(numbers))
	for i, n := range numbers {
		flags[i] = n != 0
	}
	return flags
}

// storeUpTo writes as many of the values as an array of the given length has room for.
func (a array) storeUpTo(room int, values []int) error {
	if room < 0 {
		return fault.New(fault.Arg, "the length of %s is %d", a.name, room)
	}
	return a.store(values[:min(room, len(values))])
}

// placeAmong returns the rank that a topology of n ranks would give this process.
func (c *Comm) placeAmong(n int) int {
	if c.Rank() >= n {
		return stdUndefined
	}
	return c.Rank()
}

func mpiDimsCreate(points, n int, dims array) error {
	if n < 0 {
		return fault.New(fault.Dims, "ndims is %d", n)
	}
	lengths, err := loadNumbers(dims, n)
	if err != nil {
		return err
	}
	if err := topo.FillDims(points, lengths); err != nil {
		return err
	}
	return dims.store(lengths)
}

func mpiCartCreate(c *Comm, _ int, dims, periods []int, _ bool) (*Comm, error) {
	return c.made(derive.Cart(c.Comm, dims, truths(periods)))
}

func mpiCartMap(c *Comm, _ int, dims, periods []int) (int, error) {
	grid, err := topo.NewCart(dims, truths(periods), c.Size())
	if err != nil {
		return 0, err
	}
	return c.placeAmong(grid.Size()), nil
}

func mpiCartdimGet(c *Comm) (int, error) {
	grid, err := derive.TopologyOf[*topo.Cart](c.Comm)
	if err != nil {
		return 0, err
	}
	return len(grid.Dims()), nil
}

// cartWithin returns the grid, which must have no more dimensions than the caller has room for.
func (c *Comm) cartWithin(room int) (*topo.Cart, error) {
	grid, err := derive.TopologyOf[*topo.Cart](c.Comm)
	if err == nil && room < len(grid.Dims()) {
		err = fault.New(fault.Arg, "maxdims is %d, and the grid has %d dimensions", room, len(grid.Dims()))
	}
	return grid, err
}

func mpiCartCoords(c *Comm, rank, room int, out array) error {
	grid, err := c.cartWithin(room)
	if err != nil {
		return err
	}
	coords, err := grid.Coords(rank)
	return cmp.Or(err, out.store(coords))
}

func mpiCartGet(c *Comm, room int, dims, periods, coords array) error {
	grid, err := c.cartWithin(room)
	if err != nil {
		return err
	}
	var flags []int
	for _, periodic := range grid.Periodic() {
		flags = append(flags, number(periodic))
	}
	return cmp.Or(dims.store(grid.Dims()), periods.store(flags), mpiCartCoords(c, c.Rank(), room, coords))
}

// loadPerDimension reads an array that has an element for each dimension of the grid.
func (c *Comm) loadPerDimension(a array) (*topo.Cart, []int, error) {
	grid, err := derive.TopologyOf[*topo.Cart](c.Comm)
	if err != nil {
		return nil, nil, err
	}
	values, err := loadNumbers(a, len(grid.Dims()))
	return grid, values, err
}

func mpiCartRank(c *Comm, in array) (int, error) {
	grid, coords, err := c.loadPerDimension(in)
	if err != nil {
		return 0, err
	}
	return grid.Rank(coords)
}

func mpiCartSub(c *Comm, remain array) (*Comm, error) {
	_, keep, err := c.loadPerDimension(remain)
	if err != nil {
		return nil, err
	}
	return c.made(derive.CartSub(c.Comm, truths(keep)))
}

func mpiCartShift(c *Comm, dim, by int) (source, dest int, err error) {
	grid, err := derive.TopologyOf[*topo.Cart](c.Comm)
	if err != nil {
		return 0, 0, err
	}
	return grid.Shift(c.Rank(), dim, by)
}

func loadEdges(index []int, edges array) ([]int, error) {
	if len(index) == 0 {
		return nil, nil
	}
	return loadNumbers(edges, max(index[len(index)-1], 0))
}

func mpiGraphCreate(c *Comm, _ int, index []int, in array, _ bool) (*Comm, error) {
	edges, err := loadEdges(index, in)
	if err != nil {
		return nil, err
	}
	return c.made(derive.Graph(c.Comm, index, edges))
}

func mpiGraphMap(c *Comm, nodes int, index []int, in array) (int, error) {
	edges, err := loadEdges(index, in)
	if err == nil {
		_, err = topo.NewGraph(index, edges, c.Size())
	}
	return c.placeAmong(nodes), err
}

func mpiGraphdimsGet(c *Comm) (nodes, edges int, err error) {
	graph, err := derive.TopologyOf[*topo.Graph](c.Comm)
	if err != nil {
		return 0, 0, err
	}
	return graph.Size(), len(graph.Edges()), nil
}

func mpiGraphGet(c *Comm, indexRoom, edgeRoom int, index, edges array) error {
	graph, err := derive.TopologyOf[*topo.Graph](c.Comm)
	if err != nil {
		return err
	}
	return cmp.Or(index.storeUpTo(indexRoom, graph.Index()), edges.storeUpTo(edgeRoom, graph.Edges()))
}

func (c *Comm) adjacent(rank int) ([]int, error) {
	graph, err := derive.TopologyOf[*topo.Graph](c.Comm)
	if err != nil {
		return nil, err
	}
	return graph.Adjacent(rank)
}

func mpiGraphNeighborsCount(c *Comm, rank int) (int, error) {
	neighbors, err := c.adjacent(rank)
	return len(neighbors), err
}

func mpiGraphNeighbors(c *Comm, rank, room int, out array) error {
	neighbors, err := c.adjacent(rank)
	return cmp.Or(err, out.storeUpTo(room, neighbors))
}

// weightsAt returns the array of an argument that may be MPI_UNWEIGHTED or MPI_WEIGHTS_EMPTY.
func weightsAt(a address, name string) (weights array, weighted bool) {
	if uintptr(a) == library.WeightsEmpty {
		a = 0
	}
	return array{start: a, width: 4, name: name}, uintptr(a) != library.Unweighted
}

func loadWeights(a address, n int, name string) (values []int, weighted bool, err error) {
	weights, weighted := weightsAt(a, name)
	if weighted {
		values, err = loadNumbers(weights, n)
	}
	return values, weighted, err
}

func mpiDistGraphCreateAdjacent(c *Comm, inDegree int, sources []int, inWeights address, outDegree int, destinations []int, outWeights address, hints *Info, _ bool) (*Comm, error) {
	in, inWeighted, inErr := loadWeights(inWeights, inDegree, "sourceweights")
	out, outWeighted, outErr := loadWeights(outWeights, outDegree, "destweights")
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	core, err := derive.DistGraphAdjacent(c.Comm, topo.Arcs{Ranks: sources, Weights: in}, topo.Arcs{Ranks: destinations, Weights: out}, inWeighted && outWeighted)
	return c.child(core, hints.hints()), err
}

func mpiDistGraphCreate(c *Comm, _ int, sources, degrees []int, to array, weightsIn address, hints *Info, _ bool) (*Comm, error) {
	total := 0
	for i, degree := range degrees {
		if total += degree; degree < 0 {
			return nil, fault.New(fault.Arg, "degrees[%d] is %d", i, degree)
		}
	}
	weights, weighted, err := loadWeights(weightsIn, total, "weights")
	if err = cmp.Or(to.check(total), err); err != nil {
		return nil, err
	}
	edges := make([]derive.Edge, 0, total)
	for i, from := range sources {
		for range degrees[i] {
			edge := derive.Edge{From: from, To: to.get(len(edges))}
			if weighted {
				edge.Weight = weights[len(edges)]
			}
			edges = append(edges, edge)
		}
	}
	core, err := derive.DistGraph(forever, c.Comm, edges, weighted)
	return c.child(core, hints.hints()), err
}

func mpiDistGraphNeighborsCount(c *Comm) (in, out int, weighted bool, err error) {
	graph, err := derive.TopologyOf[*topo.DistGraph](c.Comm)
	if err != nil {
		return 0, 0, false, err
	}
	return len(graph.In.Ranks), len(graph.Out.Ranks), graph.Weighted, nil
}

func mpiDistGraphNeighbors(c *Comm, inRoom int, sources array, inWeights address, outRoom int, destinations array, outWeights address) error {
	graph, err := derive.TopologyOf[*topo.DistGraph](c.Comm)
	if err != nil {
		return err
	}
	return cmp.Or(storeArcs(graph.In, inRoom, sources, inWeights, "sourceweights"), storeArcs(graph.Out, outRoom, destinations, outWeights, "destweights"))
}

func storeArcs(arcs topo.Arcs, room int, ranks array, weightsOut address, name string) error {
	err := ranks.storeUpTo(room, arcs.Ranks)
	if weights, wanted := weightsAt(weightsOut, name); err == nil && wanted {
		err = weights.storeUpTo(room, arcs.Weights)
	}
	return err
}
