package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tutti-mpi/tutti/test/peer"
)

func mustChoose(t *testing.T, pattern string, sizes, ranks []int) []row {
	t.Helper()
	rows, err := choose(regexp.MustCompile(pattern), sizes, ranks)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// contestOf makes a contest that has the given figures, by row and contender.
func contestOf(values map[entry][]float64) *contest {
	c := &contest{
		contenders: []contender{{name: fromGo}, {name: fromC}, {name: "hare", peer: &peer.Peer{}}, {name: "tortoise", peer: &peer.Peer{}}},
		figures:    map[entry][]figure{},
		out:        map[entry]bool{},
	}
	for e, list := range values {
		for _, v := range list {
			c.figures[e] = append(c.figures[e], figure{value: v})
		}
	}
	return c
}

func TestReport(t *testing.T) {
	const tiny, reverse, split = "shm/2/pingpong:8", "shm/2/reverse:4K", "shm/2/split"
	c := contestOf(map[entry][]float64{
		{tiny, fromGo}: {0.1, 0.9, 0.05}, {tiny, fromC}: {0.125}, {tiny, "hare"}: {0.1}, {tiny, "tortoise"}: {0.01, 2, 3},
		{reverse, fromGo}: {0.1}, {reverse, "tortoise"}: {3, 5},
		{split, fromGo}:             {1234.5},
		{"idle/2/idle-cpu", fromGo}: {7},
	})
	c.figures[entry{reverse, fromGo}][0].allocs = 2
	c.figures[entry{split, fromGo}][0].allocs = 9
	var got strings.Builder
	c.report(&got, mustChoose(t, `^shm/2/(pingpong:8|reverse:4K|split)$|idle-cpu`, nil, nil), true, false)
	want := `| Row | Go, µs | C, µs | Best peer, µs | Target | Go ratio | C ratio |
| --- | --- | --- | --- | --- | --- | --- |
| shm/2/pingpong:8 | 0.100 | 0.125 | 0.100 hare | 1.25x (C 0.7x) | 1.00x MISSED | 0.80x met |
| shm/2/reverse:4K | 0.100 | - | 4.00 tortoise | 10x | 40.00x met | - |
| shm/2/split | 1234 | - | - | 2x | - | - |

- Go: geometric mean 3.16x over 2 rows (each capped at 10x); 1 meet their target, 0 are slower than the best peer
- C: geometric mean 0.80x over 1 rows (each capped at 10x); 1 meet their target, 1 are slower than the best peer
- Allocations an operation, from Go: 2.00 in shm/2/reverse:4K: MISSED
- idle/2/idle-cpu, go: 7.00 % of a core, to stay under 5: MISSED
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyPeersFarBehindAreDropped(t *testing.T) {
	const far, near = "crowded/8/barrier", "crowded/32/barrier"
	c := contestOf(map[entry][]float64{
		{far, fromGo}: {99}, {far, "hare"}: {1}, {far, "tortoise"}: {5},
		{near, fromGo}: {0.1}, {near, "hare"}: {1, 1}, {near, "tortoise"}: {9, 3},
	})
	c.dropStragglers(mustChoose(t, "barrier", nil, nil))
	if diff := cmp.Diff(map[entry]bool{{far, "tortoise"}: true}, c.out); diff != "" {
		t.Error(diff)
	}
}

func TestSweep(t *testing.T) {
	var got []string
	for _, rows := range launches(mustChoose(t, `^shm/2/(pingpong|barrier|allreduce)`, []int{3, 70 << 10}, []int{2, 5})) {
		got = append(got, names(rows))
	}
	want := []string{
		"shm/2/pingpong:3, shm/2/pingpong:70K, shm/2/barrier, shm/2/allreduce:3, shm/2/allreduce:70K",
		"shm/5/barrier, shm/5/allreduce:3, shm/5/allreduce:70K",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if _, err := choose(regexp.MustCompile("stream"), []int{1 << 30}, nil); err == nil {
		t.Error("a sweep that needs 128 GiB was accepted")
	}
}
