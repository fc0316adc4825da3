// Command gobench times MPI operations through package mpi.
//
//	tutti run -n 2 ./bench/gobench [-t SECONDS] [-cpuprofile FILE] KIND[:SIZE]...
//
// It spends about SECONDS on each argument, and prints the argument, the
// microseconds that one operation took and the heap objects that it allocated.
// docs/performance.md describes the kinds. ../cbench is its twin: change both
// together.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"strings"

	"github.com/tutti-mpi/tutti/bench/internal/size"
	"github.com/tutti-mpi/tutti/mpi"
)

// A job is this rank's view of the world.
type job struct {
	ctx         context.Context
	session     *mpi.Session
	world       *mpi.Comm
	rank, ranks int
	scalar      []float64 // for largest, which must not add to the count of allocations
}

// current names the argument being run, for the message of a failure.
var current = "start"

// must ends the process on an error; the launcher then ends the other ranks.
// Timed loops use it so that they do no more than their C twins.
func must(err error) {
	if err != nil {
		fail(err)
	}
}

func expect(right bool) {
	if !right {
		fail(errors.New("wrong data arrived"))
	}
}

func fail(err error) {
	fmt.Fprintf(os.Stderr, "gobench: %s: %v\n", current, err)
	os.Exit(1)
}

func main() {
	budget := flag.Float64("t", 0.1, "`seconds` for each argument")
	profile := flag.String("cpuprofile", "", "write each rank's CPU profile to `FILE`.RANK")
	flag.Parse()
	if !(*budget > 0) {
		fail(errors.New("-t needs a positive number of seconds"))
	}

	ctx := context.Background()
	session, err := mpi.Init(ctx, nil)
	must(err)
	world := session.World()
	j := job{ctx, session, world, world.Rank(), world.Size(), make([]float64, 1)}

	// With no arguments, this is the program that the start rows launch.
	expect(j.largest(float64(j.rank)) == float64(j.ranks-1))

	if *profile != "" {
		file, err := os.Create(fmt.Sprintf("%s.%d", *profile, j.rank))
		must(err)
		must(pprof.StartCPUProfile(file))
		defer func() {
			pprof.StopCPUProfile()
			must(file.Close())
		}()
	}
	for _, current = range flag.Args() {
		if figure, allocs := j.run(current, *budget); j.rank == 0 {
			fmt.Printf("%s %.5g %.3g\n", current, figure, allocs)
		}
	}
	if flag.NArg() == 0 && j.rank == 0 {
		fmt.Println("ranks", j.ranks)
	}
	must(session.Close())
}

// A kind is an operation that can be timed.
type kind struct {
	open func(*trial)
	pair bool // needs exactly two ranks
}

func kinds() map[string]kind {
	return map[string]kind{
		"pingpong":      {(*trial).openPingpong, true},
		"alloc":         {(*trial).openAlloc, true},
		"put":           {(*trial).openPut, true},
		"get":           {(*trial).openGet, true},
		"fetch":         {(*trial).openFetch, true},
		"writeall":      {(*trial).openWriteAll, false},
		"readall":       {(*trial).openReadAll, false},
		"stream":        {(*trial).openStream, true},
		"threads":       {(*trial).openThreads, true},
		"reverse":       {(*trial).openReverse, true},
		"strided":       {(*trial).openStrided, true},
		"indexed":       {(*trial).openIndexed, true},
		"barrier":       {(*trial).openBarrier, false},
		"allreduce":     {(*trial).openAllreduce, false},
		"bcast":         {(*trial).openBcast, false},
		"alltoall":      {(*trial).openAlltoall, false},
		"allgather":     {(*trial).openAllgather, false},
		"gather":        {(*trial).openGather, false},
		"scatter":       {(*trial).openScatter, false},
		"reducescatter": {(*trial).openReduceScatter, false},
		"split":         {(*trial).openSplit, false},
	}
}

func (j job) run(argument string, budget float64) (figure, allocs float64) {
	switch argument {
	case "idle-cpu":
		return j.idleCPU(), 0
	case "idle-memory":
		return j.idleMemory(), 0
	}
	name, sizeText, sized := strings.Cut(argument, ":")
	k, known := kinds()[name]
	if !known {
		fail(errors.New("unknown kind"))
	}
	if k.pair && j.ranks != 2 {
		fail(errors.New("needs 2 ranks"))
	}
	t := &trial{job: j, per: 1, fill: func() {}, check: func() {}, close: func() {}}
	if sized {
		var err error
		t.size, err = size.Parse(sizeText)
		must(err)
	}
	k.open(t)
	defer t.close()
	return t.measure(budget)
}
