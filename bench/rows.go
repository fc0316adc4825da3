package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/bench/internal/size"
	"github.com/tutti-mpi/tutti/test/peer"
)

// A row is one line of the report. Rows of one group and rank count share a
// launch, except those that time the launch itself.
type row struct {
	group string
	ranks int
	kind  string // an argument of the benchmark programs, or else just a name
	size  int    // 0 if the kind takes none

	// wall marks a row whose figure is the time of a whole launch: of command,
	// or without one of the benchmark program, which makes one allreduce.
	wall    bool
	command []string

	target  float64 // the best peer's time over ours must reach this
	tiny    bool    // so short that the call from C into Go shows: C's target is tinyTarget
	ceiling float64 // in place of a target: our figure, in unit, must stay below this
	unit    string

	megabits int     // if not 0, each rank has a host of its own, with a link of this rate
	share    float64 // of that rate, which our figure must reach
}

const tinyTarget = 0.7

// table returns every row. To time a launcher's feature, add a wall row with a
// command: it runs under tutti and under each peer's mpiexec.
func table() []row {
	const k, m = size.K, size.M
	return slices.Concat(
		in("start", 2, row{kind: "init", wall: true, target: 6}),
		in("start", 64, row{kind: "init", wall: true, target: 10}),
		in("start", 256, row{kind: "init", wall: true, target: 10}),
		in("start", 1024, row{kind: "true", wall: true, command: []string{"/bin/true"}, target: 1.8}),
		launcherRows(),
		in("shm", 2,
			row{kind: "pingpong", size: 8, target: 1.25, tiny: true},
			row{kind: "pingpong", size: k, target: 1.25, tiny: true},
			row{kind: "pingpong", size: 16 * k, target: 1.4},
			row{kind: "pingpong", size: 256 * k, target: 1.1},
			row{kind: "pingpong", size: 4 * m, target: 1.25},
			row{kind: "pingpong", size: 64 * m, target: 1.1},
			row{kind: "alloc", size: 4 * m, target: 2},
			row{kind: "stream", size: 8, target: 1.25, tiny: true},
			row{kind: "stream", size: 64 * k, target: 1.2},
			row{kind: "reverse", size: 4096, target: 10},
			row{kind: "barrier", target: 1.3, tiny: true},
			row{kind: "allreduce", size: 8, target: 1.3, tiny: true},
			row{kind: "allreduce", size: 8 * k, target: 1.4},
			row{kind: "allreduce", size: m, target: 1.4},
			row{kind: "allreduce", size: 16 * m, target: 1.4},
			row{kind: "split", target: 2}),
		in("crowded", 8,
			row{kind: "barrier", target: 1.8},
			row{kind: "allreduce", size: 8, target: 1.8},
			row{kind: "allreduce", size: 8 * k, target: 1.5},
			row{kind: "allreduce", size: m, target: 1.5},
			row{kind: "allreduce", size: 16 * m, target: 1.5},
			row{kind: "bcast", size: m, target: 1.5},
			row{kind: "alltoall", size: k, target: 1.5}),
		in("crowded", 32,
			row{kind: "barrier", target: 2.5},
			row{kind: "allreduce", size: 8, target: 2.5},
			row{kind: "alltoall", size: k, target: 2.5},
			row{kind: "allreduce", size: m, target: 1.5}),
		in("tcp", 2,
			row{kind: "pingpong", size: 8, target: 1.2},
			row{kind: "pingpong", size: 4 * m, target: 1.1},
			row{kind: "stream", size: 8, target: 5}),
		networkRows(),
		in("window", 2,
			row{kind: "put", size: 8, target: 1.25, tiny: true},
			row{kind: "get", size: 8, target: 1.25, tiny: true},
			row{kind: "fetch", target: 1.25, tiny: true},
			row{kind: "put", size: m, target: 1.1},
			row{kind: "get", size: m, target: 1.1}),
		in("window-tcp", 2,
			row{kind: "put", size: 8, target: 1.2},
			row{kind: "get", size: 8, target: 1.2},
			row{kind: "fetch", target: 1.2},
			row{kind: "put", size: m, target: 1.2}),
		in("file", 2,
			row{kind: "writeall", size: 4 * m, target: 1.5},
			row{kind: "readall", size: 4 * m, target: 1.5}),
		in("datatype", 2,
			row{kind: "strided", size: 256 * k, target: 1.5},
			row{kind: "indexed", size: 256 * k, target: 1.5}),
		in("threads", 2, row{kind: "threads", size: 8, target: 1.5}),
		in("python", 2,
			row{kind: "pingpong", size: 8, target: 1},
			row{kind: "pingpong", size: m, target: 1},
			row{kind: "allreduce", size: 8 * k, target: 1}),
		in("idle", 2,
			row{kind: "idle-memory", ceiling: 10, unit: "MB of private memory"},
			row{kind: "idle-cpu", ceiling: 5, unit: "% of a core"}),
	)
}

func in(group string, ranks int, rows ...row) []row {
	for i := range rows {
		rows[i].group, rows[i].ranks = group, ranks
	}
	return rows
}

// argument names the row to the benchmark programs.
func (r row) argument() string {
	if r.size == 0 {
		return r.kind
	}
	return r.kind + ":" + size.Format(r.size)
}

func (r row) name() string { return fmt.Sprintf("%s/%d/%s", r.group, r.ranks, r.argument()) }

func (r row) job() peer.Job {
	job := peer.Job{Ranks: r.ranks, TCP: strings.HasSuffix(r.group, "tcp")}
	if r.kind == "threads" {
		job.Threads = 4
	}
	return job
}

func (r row) python() bool { return r.group == "python" }

// anyRanks reports whether the row makes sense at other rank counts.
func (r row) anyRanks() bool {
	return r.wall || r.ceiling > 0 || r.networked() || slices.Contains([]string{"barrier", "allreduce", "bcast", "alltoall", "split"}, r.kind)
}

// steady reports whether the row only sends, receives and runs collectives, so
// that it must not allocate.
func (r row) steady() bool { return r.group != "file" && r.kind != "split" && r.kind != "threads" }

// footprint is about how many bytes of buffers the row needs over all ranks.
func (r row) footprint() int {
	if r.kind == "bcast" {
		return r.ranks * r.size
	}
	blocks := map[string]int{"stream": 32, "threads": 128, "alltoall": r.ranks, "allgather": r.ranks, "reducescatter": r.ranks, "gather": r.ranks, "scatter": r.ranks, "strided": 2, "indexed": 2}[r.kind]
	return 2 * r.ranks * r.size * max(1, blocks)
}

// maxFootprint bounds the rows of a sweep.
const maxFootprint = 7 << 30

// choose returns the rows whose names match, at the given sizes and rank counts
// in place of their own if any are given. Such a row's target is to be no
// slower than the best peer.
func choose(pattern *regexp.Regexp, sizes, rankCounts []int) ([]row, error) {
	var chosen []row
	for _, r := range table() {
		if !pattern.MatchString(r.name()) {
			continue
		}
		for _, variant := range r.sweep(sizes, rankCounts) {
			if variant.footprint() > maxFootprint {
				return nil, fmt.Errorf("%s needs more than %d GiB of buffers; leave it out with -rows", variant.name(), maxFootprint>>30)
			}
			if !slices.ContainsFunc(chosen, func(c row) bool { return c.name() == variant.name() }) {
				chosen = append(chosen, variant)
			}
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no row matches %q; -list shows the rows", pattern)
	}
	return chosen, nil
}

func (r row) sweep(sizes, rankCounts []int) []row {
	if len(sizes) == 0 || r.size == 0 || r.kind == "reverse" { // whose size is not bytes
		sizes = []int{r.size}
	}
	if len(rankCounts) == 0 || !r.anyRanks() {
		rankCounts = []int{r.ranks}
	}
	var rows []row
	known := table()
	for _, ranks := range rankCounts {
		for _, bytes := range sizes {
			v := r
			v.share = 0
			v.ranks, v.size, v.target, v.tiny = ranks, bytes, 1, r.group == "shm" && bytes <= size.K && r.tiny
			if i := slices.IndexFunc(known, func(k row) bool { return k.name() == v.name() }); i >= 0 {
				v = known[i]
			}
			rows = append(rows, v)
		}
	}
	return rows
}

// launches divides rows into those that can share a launch.
func launches(rows []row) [][]row {
	var all [][]row
	for _, r := range rows {
		i := slices.IndexFunc(all, func(l []row) bool {
			return !r.wall && !l[0].wall && !r.long() && !l[0].long() && l[0].group == r.group && l[0].ranks == r.ranks
		})
		if i < 0 {
			i, all = len(all), append(all, nil)
		}
		all[i] = append(all[i], r)
	}
	return all
}

// names lists the rows for a message.
func names(rows []row) string {
	list := make([]string, len(rows))
	for i, r := range rows {
		list[i] = r.name()
	}
	return strings.Join(list, ", ")
}
