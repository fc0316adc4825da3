package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
)

// batches is the number of timed batches behind one figure.
const batches = 5

// A trial is the state of one argument. Before each batch, fill gives the data
// new contents; loop is timed, and stamps and checks both ends of each message;
// after the batch, check compares all that lies between the ends.
type trial struct {
	job
	size int
	per  int    // operations in one turn of the loop
	seed int    // the batch's number
	tick uint64 // turns made in earlier batches

	fill, check, close func()
	loop               func(first, end uint64) // one turn for each number
}

// doubles is the number of them in a message.
func (t *trial) doubles() int { return max(1, (t.size+7)/8) }

func (j job) largest(mine float64) float64 {
	j.scalar[0] = mine
	must(mpi.Allreduce(j.ctx, j.world, j.scalar, j.scalar, mpi.Max))
	return j.scalar[0]
}

func heapObjects() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

// batch returns the seconds that the slowest rank took, so all ranks agree on
// what to do next, and the most objects that one allocated.
func (t *trial) batch(turns int) (took, objects float64) {
	t.seed++
	t.fill()
	before := heapObjects()
	must(t.world.Barrier(t.ctx))
	start := time.Now()
	t.loop(t.tick, t.tick+uint64(turns))
	took = t.largest(time.Since(start).Seconds())
	objects = t.largest(float64(heapObjects() - before))
	t.tick += uint64(turns)
	t.check()
	return took, objects
}

// measure lengthens the batches until they fill their share of the budget, and
// returns medians. It makes fewer batches when single turns overrun the budget.
func (t *trial) measure(budget float64) (micros, allocs float64) {
	var times, counts []float64
	share, spent, turns := budget/batches, 0.0, 1
	runtime.GC() // or the collection that new buffers set off would run in a batch
	t.batch(1)   // connects, and faults pages in
	for len(times) < batches && spent < 3*budget {
		took, objects := t.batch(turns)
		if took < share/2 {
			turns = int(float64(turns) * min(8, share/took))
			times, counts, spent = nil, nil, 0
			continue
		}
		operations := float64(turns * t.per)
		times, counts = append(times, took/operations*1e6), append(counts, objects/operations)
		spent += took
	}
	return median(times), median(counts)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// idleCPU returns the percentage of a core that a rank uses while it waits a
// second for rank 0.
func (j job) idleCPU() float64 {
	must(j.world.Barrier(j.ctx))
	start, used := time.Now(), cpuTime()
	if j.rank == 0 {
		time.Sleep(time.Second)
		for to := 1; to < j.ranks; to++ {
			j.signal(to, 0)
		}
	} else {
		j.await(0, 0)
	}
	return j.largest(100 * (cpuTime() - used).Seconds() / time.Since(start).Seconds())
}

// idleMemory returns the most megabytes that any rank shares with no other process.
func (j job) idleMemory() float64 {
	must(j.world.Barrier(j.ctx))
	text, err := os.ReadFile("/proc/self/smaps_rollup")
	must(err)
	total := 0
	for line := range strings.Lines(string(text)) {
		var which string
		var kib int
		if _, err := fmt.Sscanf(line, "Private_%s %d", &which, &kib); err == nil {
			total += kib
		}
	}
	return j.largest(float64(total) * 1024 / 1e6)
}
