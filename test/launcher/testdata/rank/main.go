// Rank is a Tutti program that behaves as its first argument says.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/pmi"
)

var ctx = context.Background()

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	mode := os.Args[1]
	if bare, ok := strings.CutPrefix(mode, "pmi-"); ok {
		speakPMI(bare)
		return
	}
	session := must(mpi.Init(ctx, nil))
	world := session.World()
	check(world.Barrier(ctx))
	if world.Rank() == world.Size()-1 {
		misbehave(mode, session)
	}
	size := must(mpi.AllreduceValue(ctx, world, 1, mpi.Sum))
	if world.Rank() == 0 {
		fmt.Println("world", size)
	}
	if mode == "transports" {
		check(mpi.Alltoall(ctx, world, make([]int, size), make([]int, size)))
		maps := string(must(os.ReadFile("/proc/self/maps")))
		sockets := string(must(exec.Command("ss", "-Htnp", "state", "established").Output()))
		for line := range strings.Lines(sockets) {
			if strings.Contains(line, fmt.Sprintf("pid=%d,", os.Getpid())) {
				fields := strings.Fields(line)
				fmt.Println("tcp", strings.Split(fields[2], ":")[0], strings.Split(fields[3], ":")[0])
			}
		}
		fmt.Println("shared", strings.Contains(maps, "/memfd:"))
		check(world.Barrier(ctx))
	}
	check(session.Close())
}

// misbehave is the last rank's part, while the others wait for it.
func misbehave(mode string, session *mpi.Session) {
	switch mode {
	case "exit":
		os.Exit(3)
	case "close-exit":
		_ = session.Close()
		os.Exit(3)
	case "leave":
		os.Exit(0)
	case "kill":
		check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	case "hang":
		fmt.Println("ready")
		time.Sleep(time.Minute)
	case "child":
		fmt.Print("child: ", string(must(exec.Command(os.Args[0], "sum").CombinedOutput())))
	}
}

// speakPMI uses the launcher's server without the library.
func speakPMI(mode string) {
	connect := pmi.Connect
	if mode == "ring" {
		connect = pmi.Connect2
	}
	client := must(connect(ctx, os.Getenv))
	rank, size := client.Rank(), client.Size()
	switch {
	case mode == "ring":
		n := must(client.Ring(ctx, strconv.Itoa(rank)))
		fmt.Println(n.Position, n.Left, rank, n.Right)
	case mode == "abort" && rank == 1:
		check(client.Abort(3))
		time.Sleep(time.Minute)
	case mode == "slow-cause" && rank == 1:
		time.Sleep(50 * time.Millisecond)
		os.Exit(3)
	case mode == "slow-cause":
		client.ReportLost(1)
		os.Exit(1)
	case mode == "survive" && rank == 1:
		os.Exit(3)
	case mode == "late" && rank == 1:
		time.Sleep(time.Minute)
	case mode == "early" && rank == 1:
	case mode == "drop" && rank == 1:
		check(client.Close())
		time.Sleep(time.Minute)
	case mode == "survive":
		for _, err := client.Get(ctx, "PMI_dead_processes"); err != nil; _, err = client.Get(ctx, "PMI_dead_processes") {
			time.Sleep(time.Millisecond)
		}
		check(client.Barrier(ctx))
		fmt.Println("dead", must(client.Get(ctx, "PMI_dead_processes")))
	default:
		mark := os.Getenv("MARK")
		check(client.Put(ctx, fmt.Sprint("key", rank), fmt.Sprint(mark, "-", rank)))
		check(client.Barrier(ctx))
		for peer := range size {
			if got := must(client.Get(ctx, fmt.Sprint("key", peer))); got != fmt.Sprint(mark, "-", peer) {
				log.Fatalf("rank %d put %q", peer, got)
			}
		}
		fmt.Println("host", must(client.Mapping(ctx)).Host(rank))
	}
	check(client.Finalize(ctx))
}
