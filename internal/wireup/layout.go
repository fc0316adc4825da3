package wireup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/internal/group"
)

// A layout is where one rank stands in its job. A host goes by the lowest rank on it.
type layout struct {
	rank, size  int
	host        func(rank int) int // the launcher's number for a rank's host
	members     *group.Group       // the ranks of this host
	hosts       int
	left, right int // the hosts before and after this one, by their first ranks, cyclically
}

func survey(host func(rank int) int, rank, size int) layout {
	var members, firsts []int
	seen := map[int]bool{}
	own, last := host(rank), -1
	for r := range size {
		h := host(r)
		if h == own {
			members = append(members, r)
		}
		if h != last && !seen[h] {
			seen[h], firsts = true, append(firsts, r)
		}
		last = h
	}
	i, n := slices.Index(firsts, members[0]), len(firsts)
	return layout{rank, size, host, group.Of(members), n, firsts[(i+n-1)%n], firsts[(i+1)%n]}
}

// first returns the rank that speaks for this host.
func (l layout) first() int { return l.members.Peer(0) }

// listRanks names ascending ranks briefly, as in "ranks 1, 4-7".
func listRanks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	const most = 16
	var runs []string
	for len(ranks) > 0 && len(runs) < most {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		run := fmt.Sprint(ranks[0])
		if n > 1 {
			run += fmt.Sprint("-", ranks[n-1])
		}
		runs, ranks = append(runs, run), ranks[n:]
	}
	if len(ranks) > 0 {
		runs = append(runs, fmt.Sprintf("and %d more", len(ranks)))
	}
	return "ranks " + strings.Join(runs, ", ")
}
