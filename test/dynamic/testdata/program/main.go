// The program plays every part in the tests of dynamic processes and of survival. Its first
// argument names the part. The first rank of the first world prints "passed".
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
)

var ctx = context.Background()

func main() {
	s := must(mpi.Init(ctx, nil))
	map[string]func(*mpi.Session, []string){
		"parent": parent, "child": child, "grandchild": grandchild, "server": server, "client": client,
		"refusals": refusals, "start": start, "fail": fail, "linger": linger, "hang": hang, "survive": survive, "replace": replace,
		"outlast": outlast,
	}[os.Args[1]](s, os.Args[2:])
	first := s.World().Rank() == 0 && s.Parent() == nil && !slices.Contains([]string{"survive", "replace", "outlast"}, os.Args[1])
	if check(s.Close()); first {
		fmt.Println("passed")
	}
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func want[T comparable](what string, got, want T) {
	if got != want {
		check(fmt.Errorf("%s is %v, not %v", what, got, want))
	}
}

func self(ranks int, args ...string) mpi.Program {
	return mpi.Program{Args: append([]string{must(os.Executable())}, args...), Ranks: ranks}
}

// awkward are arguments that any launcher must carry.
var awkward = []string{"a b", "c=d", ":", "-n", "$(x)", "semi;;colon;", "é"}

// exercise checks that every pair of an intercommunicator can talk, and returns it merged.
func exercise(inter *mpi.Comm, high bool) *mpi.Comm {
	want("the remote size", must(mpi.AllreduceValue(ctx, inter, 1, mpi.Sum)), inter.RemoteSize())
	all := must(inter.Merge(ctx, high))
	const block = 40_000
	out, in := slices.Repeat([]int{all.Rank()}, block*all.Size()), make([]int, block*all.Size())
	check(mpi.Alltoall(ctx, all, in, out))
	for i, from := range in {
		want("the sender", from, i/block)
	}
	large := make([]int, 1<<20) // for multicast, within one world
	large[len(large)-1] = 1 + all.Rank()
	check(mpi.Bcast(ctx, all, large, 0))
	want("the broadcast", large[len(large)-1], 1)
	window, count := must(mpi.NewWindow[int](ctx, all, 1)), make([]int, 1)
	check(errors.Join(window.Fence(ctx), window.Accumulate([]int{1}, 0, 0, mpi.Sum), window.Fence(ctx), window.Get(count, 0, 0), window.Fence(ctx), window.Close(ctx)))
	want("the count in a window", count[0], all.Size())
	return all
}

// parent spawns two programs, on the hosts in its argument if it has one. Then all spawn again.
func parent(s *mpi.Session, args []string) {
	first, second := self(2, append([]string{"child"}, awkward...)...), self(1, "child")
	if second.Dir = "/"; len(args) > 0 {
		first.Hosts, second.Hosts = args[0], args[0]
	}
	if size := os.Getenv("WANT_UNIVERSE"); size != "" {
		want("the universe", strconv.Itoa(s.UniverseSize()), size)
	}
	children := must(s.World().Spawn(ctx, s.World().Size()-1, first, second))
	want("the number of children", children.RemoteSize(), 3)
	all := exercise(children, false)
	if where := os.Getenv("WANT_HOSTS"); where != "" {
		want("the hosts", hostsOf(all), where)
	}
	youngest := must(all.Spawn(ctx, all.Size()-1, self(1, "grandchild")))
	exercise(youngest, false)
	check(errors.Join(youngest.Disconnect(ctx), children.Disconnect(ctx)))
}

// hostsOf returns the last letter of each rank's host name.
func hostsOf(c *mpi.Comm) string {
	name, letters := must(os.Hostname()), make([]byte, c.Size())
	check(mpi.Allgather(ctx, c, letters, []byte(name[len(name)-1:])))
	return string(letters)
}

func child(s *mpi.Session, args []string) {
	want("the size", s.World().Size(), 3)
	want("the part", s.AppNum(), s.World().Rank()/2)
	if s.AppNum() == 0 {
		want("the arguments", fmt.Sprintf("%q", args), fmt.Sprintf("%q", awkward))
	} else {
		want("the folder", must(os.Getwd()), "/")
	}
	all := exercise(s.Parent(), true)
	if os.Getenv("WANT_HOSTS") != "" {
		hostsOf(all)
	}
	youngest := must(all.Spawn(ctx, all.Size()-1, self(1, "grandchild")))
	exercise(youngest, false)
	check(errors.Join(youngest.Disconnect(ctx), s.Parent().Disconnect(ctx)))
}

func grandchild(s *mpi.Session, _ []string) {
	exercise(s.Parent(), true)
	check(s.Parent().Disconnect(ctx))
}

// server prints the name of its port, and serves as many clients as its argument says.
func server(s *mpi.Session, args []string) {
	var port string
	if s.World().Rank() == 0 {
		port = must(s.OpenPort())
		fmt.Println(port)
	}
	for range must(strconv.Atoi(args[0])) {
		clients := must(s.World().Accept(ctx, port, 0))
		check(errors.Join(exercise(clients, false).Close(), clients.Disconnect(ctx)))
	}
}

// client reads the name of a port.
func client(s *mpi.Session, _ []string) {
	port, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	servers := must(s.World().Connect(ctx, port, 0))
	check(errors.Join(exercise(servers, true).Close(), servers.Disconnect(ctx)))
}

// refusals prints the errors of spawns that cannot succeed, and then spawns.
func refusals(s *mpi.Session, _ []string) {
	for _, args := range [][]string{{"/no/such/program"}, {"true"}, {"false"}} {
		_, err := s.World().Spawn(ctx, 0, mpi.Program{Args: args, Ranks: 2})
		if want("the class", errors.Is(err, mpi.ErrSpawn), true); s.World().Rank() == 0 {
			fmt.Println(err)
		}
	}
	youngest := must(s.World().Spawn(ctx, 0, self(1, "grandchild")))
	exercise(youngest, false)
	check(youngest.Disconnect(ctx))
}

// start spawns two ranks that play the part in its arguments, and meets them in a barrier.
// With "die" as the last argument it then dies.
func start(s *mpi.Session, args []string) {
	check(must(s.World().Spawn(ctx, 0, self(2, args...))).Barrier(ctx))
	if args[len(args)-1] == "die" {
		die()
	}
}

func die() {
	check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	select {}
}

func fail(s *mpi.Session, _ []string) {
	if s.World().Rank() == 1 {
		os.Exit(3)
	}
	time.Sleep(time.Minute)
}

// linger outlives its parents.
func linger(s *mpi.Session, _ []string) {
	check(s.Parent().Barrier(ctx))
	_, err := s.Parent().Probe(ctx, 0, 0)
	want("the parent's leaving", errors.Is(err, mpi.ErrProcFailed), true)
	time.Sleep(200 * time.Millisecond)
	fmt.Println("still here")
}

func hang(s *mpi.Session, _ []string) {
	check(s.Parent().Barrier(ctx))
	time.Sleep(time.Minute)
}
