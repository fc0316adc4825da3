// Command rank is the MPI program of the network tests. Its argument names what it does.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/mpi"
)

type job struct {
	ctx        context.Context
	world      *mpi.Comm
	rank, size int
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func value[T any](v T, err error) T {
	must(err)
	return v
}

func require(ok bool, what string) {
	if !ok {
		must(errors.New(what))
	}
}

func open() (*mpi.Session, job) {
	ctx := context.Background()
	s := value(mpi.Init(ctx, nil))
	return s, job{ctx, s.World(), s.World().Rank(), s.World().Size()}
}

func main() {
	s, j := open()
	switch os.Args[1] {
	case "sum":
		j.sum()
	case "talk":
		j.talk()
	case "again":
		overlapping, second := open()
		second.talk()
		j.talk()
		must(errors.Join(s.Close(), overlapping.Close()))
		s, j = open()
		j.talk()
	case "child":
		child := exec.Command(os.Args[0], "sum")
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		must(child.Run())
		j.sum()
	case "ports":
		j.ports()
	case "die":
		j.die()
	case "chatter":
		j.chatter()
	case "late":
		j.probeTheDeparted()
	default:
		require(false, "unknown task")
	}
	must(s.Close())
}

func (j job) say(format string, args ...any) {
	if j.rank == 0 {
		fmt.Printf(format+"\n", args...)
	}
}

func (j job) sum() {
	require(value(mpi.AllreduceValue(j.ctx, j.world, j.rank, mpi.Sum)) == j.size*(j.size-1)/2, "wrong sum")
	j.say("world of %d", j.size)
}

// talk has every pair trade data, sends a long message round the ring, and checks that
// ranks share memory exactly if they have one host name.
func (j job) talk() {
	out, in := make([]int, j.size), make([]int, j.size)
	var requests []mpi.Request
	for peer := range j.size {
		out[peer] = j.rank*j.size + peer
		requests = append(requests, mpi.Irecv(j.world, in[peer:peer+1], peer, 0), mpi.Isend(j.world, out[peer:peer+1], peer, 0))
	}
	must(mpi.WaitAll(j.ctx, requests...))
	for peer, got := range in {
		require(got == peer*j.size+j.rank, "wrong data in the all-to-all")
	}

	left, right := (j.rank+j.size-1)%j.size, (j.rank+1)%j.size
	long := func(rank int) []byte { return slices.Repeat([]byte{byte(rank), 1, 2, 3, 4, 5, 6}, 400_000/j.size) }
	got := make([]byte, len(long(left)))
	must(mpi.WaitAll(j.ctx, mpi.Irecv(j.world, got, left, 1), mpi.Isend(j.world, long(j.rank), right, 1)))
	require(slices.Equal(got, long(left)), "wrong data in the ring")

	host := value(j.world.SplitByHost(j.ctx, 0))
	var own, first [64]byte
	copy(own[:], value(os.Hostname()))
	first = own
	must(mpi.Bcast(j.ctx, host, first[:], 0))
	require(own == first, "ranks of two hosts are taken for neighbours")
	firsts := 0
	if host.Rank() == 0 {
		firsts = 1
	}
	j.say("world of %d on %d hosts", j.size, value(mpi.AllreduceValue(j.ctx, j.world, firsts, mpi.Sum)))
}

// ports prints the local addresses of the TCP sockets that rank 0 listens on.
func (j job) ports() {
	var addresses []string
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile("/proc/self/net/" + table)
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); fields[3] == "0A" && holds("socket:["+fields[9]+"]") {
				address, _, _ := strings.Cut(fields[1], ":")
				addresses = append(addresses, address)
			}
		}
	}
	j.say("listening on %v", addresses)
}

// holds leaves out what was inherited, such as a port of Hydra's, which is not close-on-exec.
func holds(file string) bool {
	return slices.ContainsFunc(value(os.ReadDir("/proc/self/fd")), func(entry os.DirEntry) bool {
		target, _ := os.Readlink("/proc/self/fd/" + entry.Name())
		fd, _ := strconv.Atoi(entry.Name())
		flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		return target == file && flags&unix.FD_CLOEXEC != 0
	})
}

// die kills the last rank while it sends to rank 0. The others wait for anyone's message.
func (j job) die() {
	victim := j.size - 1
	long := make([]byte, 1)
	if j.rank == 0 || j.rank == victim {
		long = make([]byte, 64<<20)
	}
	must(j.world.Barrier(j.ctx))
	var err error
	switch j.rank {
	case victim:
		time.AfterFunc(50*time.Millisecond, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) })
		for {
			must(mpi.Send(j.ctx, j.world, long, 0, 0))
		}
	case 0:
		for err == nil {
			_, err = mpi.Recv(j.ctx, j.world, long, victim, 0)
		}
	default:
		_, err = mpi.Recv(j.ctx, j.world, long, mpi.AnySource, 0)
	}
	j.mourn(err)
}

func (j job) mourn(err error) {
	e, ok := errors.AsType[*mpi.Error](err)
	require(ok && errors.Is(err, mpi.ErrProcFailed), fmt.Sprint("not a process failure: ", err))
	fmt.Printf("rank %d lost rank %d\n", j.rank, e.Peer)
}

// chatter has rank 0 send to rank 1 until that fails, so that one has data in flight and the
// other is idle. It stops early if the file "stop" appears.
func (j job) chatter() {
	must(j.world.Barrier(j.ctx))
	j.say("started")
	for word := []byte{0}; word[0] == 0; {
		var err error
		if j.rank == 0 {
			if _, err := os.Stat("stop"); err == nil {
				word[0] = 1
			}
			time.Sleep(10 * time.Millisecond)
			err = mpi.Send(j.ctx, j.world, word, 1, 0)
		} else {
			_, err = mpi.Recv(j.ctx, j.world, word, 0, 0)
		}
		if err != nil {
			j.mourn(err)
			return
		}
	}
}

// probeTheDeparted has rank 0 look for a message from rank 2, which has closed without ever
// being connected to it. That is no death, so a wildcard receive must still work.
func (j job) probeTheDeparted() {
	switch j.rank {
	case 0:
		time.Sleep(300 * time.Millisecond)
		_, err := mpi.Recv[byte](j.ctx, j.world, nil, 2, 0)
		require(errors.Is(err, mpi.ErrProcFailed), fmt.Sprint("got ", err))
		reply := mpi.Irecv[byte](j.world, nil, mpi.AnySource, 0)
		must(mpi.Send[byte](j.ctx, j.world, nil, 1, 0))
		must(mpi.WaitAll(j.ctx, reply))
		j.say("answered")
	case 1:
		value(mpi.Recv[byte](j.ctx, j.world, nil, 0, 0))
		must(mpi.Send[byte](j.ctx, j.world, nil, 0, 0))
	}
}
