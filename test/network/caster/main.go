// Command caster is the MPI program of the multicast tests.
//
//	caster MODE BYTES
//
// It checks all the data that it gets, and rank 0 prints "done".
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
)

var ctx = context.Background()

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "caster:", err)
		os.Exit(1)
	}
}

// content is the data of a seed: a random block of prime length, over and over.
func content(seed uint64) []byte {
	block := make([]byte, 65521)
	_, err := io.ReadFull(rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}), block)
	must(err)
	return block
}

func fill(buf []byte, seed uint64) {
	block := content(seed)
	for part := range slices.Chunk(buf, len(block)) {
		copy(part, block)
	}
}

func check(buf []byte, seed uint64) {
	block := content(seed)
	for part := range slices.Chunk(buf, len(block)) {
		if !bytes.HasPrefix(block, part) {
			must(errors.New("wrong data arrived"))
		}
	}
}

// prepare fills a root's buffer with data of this process's own, and returns its seed.
func prepare(c *mpi.Comm, buf []byte, root int) uint64 {
	seed, err := mpi.BcastValue(ctx, c, rand.Uint64(), root)
	if must(err); c.Rank() == root {
		fill(buf, seed)
	}
	return seed
}

func bcast(c *mpi.Comm, buf []byte, root int) {
	seed := prepare(c, buf, root)
	must(mpi.Bcast(ctx, c, buf, root))
	check(buf, seed)
}

// forms broadcasts from every root, on more communicators than keep their groups, two at a
// time, and persistently.
func forms(world *mpi.Comm, buf []byte) {
	other := make([]byte, len(buf)/2+1)
	for root := range world.Size() {
		c, err := world.Split(ctx, 0, -world.Rank())
		must(err)
		first, second := prepare(c, buf, root), prepare(c, other, 0)
		must(mpi.WaitAll(ctx, mpi.Ibcast(c, buf, root), mpi.Ibcast(c, other, 0)))
		check(buf, first)
		check(other, second)
		must(c.Close())
	}
	request, err := mpi.BcastInit(world, buf, 1)
	must(err)
	for range 3 {
		seed := prepare(world, buf, 1)
		must(request.Start())
		must(mpi.WaitAll(ctx, request))
		check(buf, seed)
	}
}

// lopsided is an all-gather in which rank 1 has nearly all the data.
func lopsided(world *mpi.Comm, buf []byte) {
	counts := slices.Repeat([]int{1000}, world.Size())
	counts[1] = len(buf) - 1000*(world.Size()-1)
	own := make([]byte, counts[world.Rank()])
	fill(own, uint64(world.Rank()))
	must(mpi.Allgatherv(ctx, world, buf, mpi.Layout{Counts: counts}, own))
	for rank, n := range counts {
		check(buf[:n], uint64(rank))
		buf = buf[n:]
	}
}

// die has rank 2 exit once the first data has reached it. The others say what they saw.
func die(world *mpi.Comm, buf []byte) {
	seed := prepare(world, buf, 0)
	request := mpi.Ibcast(world, buf, 0)
	for start := content(seed)[:100]; world.Rank() == 2; time.Sleep(time.Millisecond) {
		if bytes.HasPrefix(buf, start) {
			os.Exit(3)
		}
	}
	err := mpi.WaitAll(ctx, request)
	if e, ok := errors.AsType[*mpi.Error](err); ok && errors.Is(err, mpi.ErrProcFailed) {
		fmt.Printf("rank %d lost rank %d\n", world.Rank(), e.Peer)
	} else {
		fmt.Printf("rank %d: %v\n", world.Rank(), err)
	}
}

// cancel gives up a broadcast on every rank, and checks that the buffer is then left alone.
func cancel(world *mpi.Comm, buf []byte) {
	prepare(world, buf, 0)
	short, stop := context.WithTimeout(ctx, time.Duration(300*(1+world.Size()-world.Rank()))*time.Millisecond)
	defer stop()
	if mpi.Bcast(short, world, buf, 0) == nil {
		must(errors.New("the broadcast was not canceled"))
	}
	fill(buf, 0)
	time.Sleep(200 * time.Millisecond)
	check(buf, 0)
}

func main() {
	session, err := mpi.Init(ctx, nil)
	must(err)
	size, err := strconv.Atoi(os.Args[2])
	must(err)
	world, buf := session.World(), make([]byte, size)
	switch os.Args[1] {
	case "once":
		bcast(world, buf, 0)
		var usage syscall.Rusage
		must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		if extra := int(usage.Maxrss)<<10 - size; extra > 32e6 {
			must(fmt.Errorf("the process took %d bytes beyond its buffer", extra))
		}
	case "thrice":
		for root := range 3 {
			bcast(world, buf, root)
		}
	case "again":
		for range 3 {
			bcast(world, buf, 0)
		}
	case "forms":
		forms(world, buf)
	case "lopsided":
		lopsided(world, buf)
	case "die":
		die(world, buf)
	case "cancel":
		cancel(world, buf)
	}
	if world.Rank() == 0 {
		fmt.Println("done")
	}
	must(session.Close())
}
