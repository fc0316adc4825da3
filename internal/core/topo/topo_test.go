package topo_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tutti-mpi/tutti/internal/core/topo"
	"github.com/tutti-mpi/tutti/internal/fault"
)

func ascending(s []int) []int { return slices.Sorted(slices.Values(s)) }

// evenest tries every descending list of k factors of n that starts with prefix.
func evenest(n, k int, prefix []int) (best []int) {
	if len(prefix) == k {
		if n == 1 {
			return slices.Clone(prefix)
		}
		return nil
	}
	for d := 1; d <= n && (len(prefix) == 0 || d <= prefix[len(prefix)-1]); d++ {
		if n%d == 0 {
			if f := evenest(n/d, k, append(prefix, d)); f != nil && (best == nil || cmp.Or(f[0]-f[k-1]-best[0]+best[k-1], slices.Compare(ascending(best), ascending(f))) < 0) {
				best = f
			}
		}
	}
	return best
}

func TestFillDimsIsAsEvenAsPossible(t *testing.T) {
	for n := 1; n <= 1500; n++ {
		for k := 1; k <= 6; k++ {
			dims := make([]int, k)
			if err := topo.FillDims(n, dims); err != nil || !slices.Equal(dims, evenest(n, k, nil)) {
				t.Fatalf("%d points: got %v and %v, want %v", n, dims, err, evenest(n, k, nil))
			}
		}
	}
	tied := make([]int, 5) // 14, 12, 12, 7, 7 has the same ends
	if err := topo.FillDims(98784, tied); err != nil || !slices.Equal(tied, []int{14, 14, 9, 8, 7}) {
		t.Errorf("got %v and %v", tied, err)
	}
	dims := []int{0, 3, 0}
	if err := topo.FillDims(24, dims); err != nil || !slices.Equal(dims, []int{4, 3, 2}) {
		t.Errorf("got %v and %v", dims, err)
	}
}

func TestFillDimsOfLargeNumbers(t *testing.T) {
	for _, n := range []int{math.MaxInt32, 1 << 30, 2095133040, 1745944200, 46337 * 46327, 1009 << 20} {
		for _, k := range []int{1, 2, 3, 5, 8, 12, 20, 40, 1000} {
			dims, product := make([]int, k), 1
			err := topo.FillDims(n, dims)
			for _, d := range dims {
				product *= d
			}
			if slices.Reverse(dims); err != nil || product != n || !slices.IsSorted(dims) {
				t.Errorf("%d points: got %v and %v", n, dims, err)
			}
		}
	}
}

func TestCartAgreesWithItsCoordinates(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dims := rapid.SliceOfN(rapid.IntRange(1, 4), 0, 4).Draw(t, "dims")
		flags := rapid.SliceOfN(rapid.Bool(), len(dims), len(dims))
		c, err := topo.NewCart(dims, flags.Draw(t, "periodic"), 256)
		if err != nil {
			t.Fatal(err)
		}
		rank := rapid.IntRange(0, c.Size()-1).Draw(t, "rank")
		coords, _ := c.Coords(rank)
		moved := func(dim, by int) int {
			there := slices.Clone(coords)
			there[dim] += by
			if r, err := c.Rank(there); err == nil {
				return r
			}
			return topo.None
		}
		if back, _ := c.Rank(coords); back != rank {
			t.Fatalf("%v is rank %d", coords, back)
		}
		for dim := range dims {
			by := rapid.IntRange(-9, 9).Draw(t, "by")
			if source, dest, _ := c.Shift(rank, dim, by); source != moved(dim, -by) || dest != moved(dim, by) {
				t.Fatalf("shift gives %d and %d", source, dest)
			}
			if got := c.Neighbors(rank).From[2*dim:]; got[0] != moved(dim, -1) || got[1] != moved(dim, 1) {
				t.Fatalf("neighbours %v", got)
			}
		}

		keep := flags.Draw(t, "keep")
		var want []int
		for other := range c.Size() {
			there, _ := c.Coords(other)
			for dim := range dims {
				if keep[dim] {
					there[dim] = coords[dim]
				}
			}
			if slices.Equal(there, coords) {
				want = append(want, other)
			}
		}
		if sub, members, _ := c.Sub(rank, keep); !slices.Equal(members, want) || sub.Size() != len(want) {
			t.Fatalf("the subgrid has %v, want %v", members, want)
		}
	})
}

func TestGraphNeighbors(t *testing.T) {
	g, err := topo.NewGraph([]int{2, 3, 3, 5}, []int{1, 3, 0, 0, 3, 99}, 4)
	if err != nil {
		t.Fatal(err)
	}
	for rank, want := range [][]int{{1, 3}, {0}, {}, {0, 3}} {
		if got, err := g.Adjacent(rank); err != nil || !slices.Equal(got, want) {
			t.Errorf("node %d has %v and %v, want %v", rank, got, err, want)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestBadInput(t *testing.T) {
	line, _ := topo.NewCart([]int{3}, []bool{false}, 3)
	_, _, noDim := line.Shift(0, 1, 1)
	arcs := func(rank int, weights ...int) topo.Arcs { return topo.Arcs{Ranks: []int{rank}, Weights: weights} }
	for i, c := range []struct {
		err  error
		want fault.Class
	}{
		{topo.FillDims(0, []int{0}), fault.Dims},
		{topo.FillDims(7, []int{2, 0}), fault.Dims},
		{topo.FillDims(8, []int{2, 2}), fault.Dims},
		{topo.FillDims(8, []int{-1, 0}), fault.Dims},
		{topo.FillDims(1, nil), fault.Success},
		{errorOf(topo.NewCart([]int{0}, []bool{true}, 4)), fault.Dims},
		{errorOf(topo.NewCart([]int{2}, nil, 4)), fault.Dims},
		{errorOf(topo.NewCart([]int{2, math.MaxInt}, []bool{true, true}, 4)), fault.Arg},
		{errorOf(line.Coords(3)), fault.Rank},
		{errorOf(line.Rank([]int{3})), fault.Arg},
		{noDim, fault.Dims},
		{errorOf(topo.NewGraph([]int{0, 0}, nil, 1)), fault.Arg},
		{errorOf(topo.NewGraph([]int{1, 0}, []int{0}, 2)), fault.Arg},
		{errorOf(topo.NewGraph([]int{1}, []int{1}, 2)), fault.Rank},
		{errorOf(topo.NewDistGraph(arcs(2), arcs(0), false, 2)), fault.Rank},
		{errorOf(topo.NewDistGraph(arcs(0, 1), arcs(0), true, 2)), fault.Arg},
		{errorOf(topo.NewDistGraph(arcs(0, 1), arcs(0, -1), true, 2)), fault.Arg},
	} {
		if fault.ClassOf(c.err) != c.want {
			t.Errorf("case %d: got %v, want %v", i, c.err, c.want)
		}
	}
}
