package joining_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/rendezvous"
	"github.com/tutti-mpi/tutti/test/peer"
)

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// BenchmarkForm times 64 processes from the last one's call of Init to the end of the last
// one's first barrier.
func BenchmarkForm(b *testing.B) {
	const size = 64
	program := peer.GoProgram(b, "./test/joining/testdata/timer")
	server, _ := serve(b)
	for name, address := range map[string]string{"member-serves": vacantAddress(b), "tutti-serve": server} {
		b.Run(name, func(b *testing.B) {
			var times []float64
			for b.Loop() {
				var arrived, formed int64
				for _, e := range together(b, size, func(i int) *exec.Cmd {
					if i == size-1 {
						time.Sleep(500 * time.Millisecond) // so that it is the last by far
					}
					return command(b, []string{"TUTTI_JOIN=" + address, fmt.Sprint("TUTTI_SIZE=", size), secret}, program, "form")
				}) {
					var start, end int64
					if _, err := fmt.Sscan(e.stdout, &start, &end); err != nil {
						b.Fatal(e)
					}
					arrived, formed = max(arrived, start), max(formed, end)
				}
				times = append(times, float64(formed-arrived)/1e6)
			}
			b.ReportMetric(median(times), "median-ms")
			b.ReportMetric(slices.Max(times), "worst-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkResolve times lookups by one of two processes, while the other sleeps outside MPI.
func BenchmarkResolve(b *testing.B) {
	program := peer.GoProgram(b, "./test/joining/testdata/timer")
	server, _ := serve(b)
	for name, settings := range map[string][]string{"job": nil, "tutti-serve": {"TUTTI_NAME_SERVER=" + server, secret}} {
		b.Run(name, func(b *testing.B) {
			samples := map[string][]float64{}
			for b.Loop() {
				for line := range strings.Lines(succeed(b, command(b, settings, built("bin/mpiexec"), "-n", "2", program, "resolve"))) {
					var kind string
					var microseconds float64
					if _, err := fmt.Sscan(line, &kind, &microseconds); err != nil {
						b.Fatal(line)
					}
					samples[kind] = append(samples[kind], microseconds)
				}
			}
			for kind, times := range samples {
				b.ReportMetric(median(times), kind+"-µs")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// holdWorlds has so many worlds of two, each with its own secret, wait at one "tutti serve",
// and then completes them all. It returns the server's peak memory in MB.
func holdWorlds(t testing.TB, worlds int) float64 {
	address, server := serve(t)
	at, err := rendezvous.ParseAddress(address)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancelCause(bounded(t))
	defer cancel(nil)
	var members sync.WaitGroup
	held := make([]*rendezvous.Member, 2*worlds)
	for i := range held {
		world, rank := fmt.Sprint("world ", i%worlds), i/worlds
		members.Go(func() {
			m, err := rendezvous.Join(ctx, rendezvous.Application{
				Ticket: rendezvous.Ticket{Address: at, World: world, Size: 2, Secret: []byte("the secret of " + world + "..")}, Rank: rank,
			})
			var cards []string
			if held[i] = m; err == nil {
				cards, err = m.Trade(ctx, world, 1-rank)
			}
			if err != nil || cards[0] != world {
				cancel(fmt.Errorf("%s got %q: %w", world, cards, err))
				return
			}
			m.Ready()
		})
	}
	members.Wait()
	defer func() {
		for _, m := range held {
			if m != nil {
				m.Close()
			}
		}
	}()
	if ctx.Err() != nil {
		t.Fatal(context.Cause(ctx))
	}
	_, err = mpi.Init(ctx, &mpi.Config{Join: address, World: "world 0", Size: 2, Secret: "the secret of world 0.."})
	if !errors.Is(err, rendezvous.ErrLate) {
		t.Errorf("the first world is no longer held: %v", err)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Pid))
	if err != nil {
		t.Fatal(err)
	}
	kilobytes, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	return kilobytes / 1000
}

func TestServeHoldsAThousandWorlds(t *testing.T) {
	if megabytes := holdWorlds(t, 1000); megabytes > 200 {
		t.Errorf("the server took %.0f MB", megabytes)
	}
}

func BenchmarkThousandWorlds(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(holdWorlds(b, 1000), "server-MB")
	}
}
