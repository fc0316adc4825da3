package group

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/internal/fault"
)

const universe = 100

func randomPeers(r *rand.Rand) []int {
	n := []int{r.IntN(4), r.IntN(universe)}[r.IntN(2)]
	if r.IntN(2) == 0 {
		return r.Perm(universe)[:n]
	}
	var peers []int
	stride := []int{1, 2, -1, -3}[r.IntN(4)]
	for peer := r.IntN(universe); peer >= 0 && peer < universe && len(peers) < n; peer += stride {
		peers = append(peers, peer)
	}
	return peers
}

// expect checks a group against a plain list, and against the group made from that list.
func expect(t *testing.T, what string, g *Group, want []int) {
	t.Helper()
	if got := g.appendTo(nil); !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
	for peer := -1; peer <= universe; peer++ {
		if got := g.Rank(peer); got != slices.Index(want, peer) {
			t.Fatalf("%s: peer %d has rank %d in %v", what, peer, got, want)
		}
	}
	if same := Of(want); Compare(g, same) != Identical || g.Fingerprint() != same.Fingerprint() {
		t.Fatalf("%s: %v has two forms", what, want)
	}
}

func where(peers []int, keep func(peer int) bool) []int {
	return slices.DeleteFunc(slices.Clone(peers), func(peer int) bool { return !keep(peer) })
}

func TestSetOperationsMatchLists(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		a, b := randomPeers(r), randomPeers(r)
		expect(t, "Intersection", Intersection(Of(a), Of(b)), where(a, func(p int) bool { return slices.Contains(b, p) }))
		expect(t, "Difference", Difference(Of(a), Of(b)), where(a, func(p int) bool { return !slices.Contains(b, p) }))
		expect(t, "Union", Union(Of(a), Of(b)), slices.Concat(a, where(b, func(p int) bool { return !slices.Contains(a, p) })))
		cut := r.IntN(len(a) + 1)
		expect(t, "Concat", Concat(Of(a[:cut]), Of(a[cut:])), a)
		for _, other := range [][]int{b, slices.Concat(a[cut:], a[:cut])} {
			want := Unequal
			if slices.Equal(a, other) {
				want = Identical
			} else if slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(other))) {
				want = Similar
			}
			if got := Compare(Of(a), Of(other)); got != want || (Of(a).Fingerprint() == Of(other).Fingerprint()) != (want == Identical) {
				t.Fatalf("%v and %v: relation %d, want %d, or the fingerprints say otherwise", a, other, got, want)
			}
		}
	}
}

func TestSelectionsMatchLists(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 2000 {
		peers := randomPeers(r)
		if len(peers) == 0 {
			continue
		}
		triplet := Triplet{r.IntN(len(peers)), r.IntN(len(peers)), 1 + r.IntN(3)}
		if triplet.Last < triplet.First {
			triplet.Stride *= -1
		}
		var ranks, chosen []int
		for rank := triplet.First; (triplet.Last-rank)*triplet.Stride >= 0; rank += triplet.Stride {
			ranks, chosen = append(ranks, rank), append(chosen, peers[rank])
		}
		rest := where(peers, func(p int) bool { return !slices.Contains(chosen, p) })
		g, check := Of(peers), func(what string, want []int) func(*Group, error) {
			return func(got *Group, err error) {
				if err != nil {
					t.Fatalf("%s: %v", what, err)
				}
				expect(t, what, got, want)
			}
		}
		check("Incl", chosen)(g.Incl(ranks))
		check("Excl", rest)(g.Excl(ranks))
		check("RangeIncl", chosen)(g.RangeIncl([]Triplet{triplet}))
		check("RangeExcl", rest)(g.RangeExcl([]Triplet{triplet}))
		if got, err := g.Translate(triplet.Last, Of(chosen)); err != nil || got != slices.Index(ranks, triplet.Last) {
			t.Fatalf("Translate: %d, %v", got, err)
		}
	}
}

func TestRegularGroupsTakeConstantSpace(t *testing.T) {
	vast := Concat(Range(0, 1, 1<<40), Range(1<<40, 1, 1<<40))
	odd, err := vast.RangeIncl([]Triplet{{1, 1 << 41, 2}})
	if err != nil || odd.Size() != 1<<40 || odd.Rank(7) != 3 || Of([]int{9, 6, 3}).peers != nil {
		t.Errorf("got %+v, %v", odd, err)
	}
}

func TestBadRanksAreRefused(t *testing.T) {
	g, errorOf := Range(0, 1, 4), func(_ *Group, err error) error { return err }
	_, translation := g.Translate(9, g)
	for _, c := range []struct {
		err   error
		class fault.Class
		text  string
	}{
		{errorOf(g.Incl([]int{4})), fault.Rank, "rank 4"},
		{errorOf(g.Excl([]int{-1})), fault.Rank, "rank -1"},
		{errorOf(g.Incl([]int{2, 1, 2})), fault.Rank, "rank 2 is named twice"},
		{errorOf(g.RangeIncl([]Triplet{{0, 3, 0}})), fault.Arg, "stride 0"},
		{errorOf(g.RangeIncl([]Triplet{{3, 0, 1}})), fault.Arg, "does not lead"},
		{errorOf(g.RangeIncl([]Triplet{{0, 4, 2}})), fault.Rank, "rank 4"},
		{errorOf(g.RangeExcl([]Triplet{{0, 3, 1}, {1, 1, 1}, {0, 3, 1}})), fault.Rank, "rank 1 is named twice"},
		{translation, fault.Rank, "rank 9"},
	} {
		if !errors.Is(c.err, c.class) || !strings.Contains(c.err.Error(), c.text) {
			t.Errorf("got %v, want %v with %q", c.err, c.class, c.text)
		}
	}
}
