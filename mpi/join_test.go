package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/rendezvous"
)

const joinSecret = "sixteen or more bytes"

// variables returns an environment of the given names and values, which keeps to loopback.
func variables(pairs ...string) func(string) string {
	values := map[string]string{"TUTTI_INTERFACE": "lo"}
	for pair := range slices.Chunk(pairs, 2) {
		values[pair[0]] = pair[1]
	}
	return func(name string) string { return values[name] }
}

func serveWorlds(t testing.TB) *rendezvous.Server {
	t.Helper()
	server, err := rendezvous.Listen(netip.MustParseAddrPort("127.0.0.1:0"), rendezvous.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// vacantAddress returns one that nobody serves.
func vacantAddress(t testing.TB) string {
	server := serveWorlds(t)
	server.Close()
	return server.Address().String()
}

func memberAt(address string, size int) *mpi.Config {
	return &mpi.Config{Join: address, World: "w", Size: size, Secret: joinSecret, Getenv: variables()}
}

// joinAll forms a world, checks that it works, and returns the sessions by member.
func joinAll(t testing.TB, size int, config func(member int) *mpi.Config) []*mpi.Session {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	sessions, errs := make([]*mpi.Session, size), make([]error, size)
	var members sync.WaitGroup
	for i := range size {
		members.Go(func() {
			if sessions[i], errs[i] = mpi.Init(ctx, config(i)); errs[i] == nil {
				errs[i] = checkSum(ctx, sessions[i].World(), size)
			}
			if errs[i] != nil {
				cancel()
			}
		})
	}
	members.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return sessions
}

func checkSum(ctx context.Context, c *mpi.Comm, size int) error {
	sum, err := mpi.AllreduceValue(ctx, c, c.Rank()+1, mpi.Sum)
	if err == nil && sum != size*(size+1)/2 {
		err = fmt.Errorf("the ranks of %d sum to %d", size, sum)
	}
	return err
}

func leaveAll(t testing.TB, sessions ...*mpi.Session) {
	t.Helper()
	for _, s := range sessions {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	}
}

func wantFailure(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("no %q in: %v", part, err)
		}
	}
}

// allGather returns the callbacks of a framework with so many members.
func allGather(size int) func(member int) func(context.Context, string) ([]string, error) {
	var texts [2][]string
	var rounds [2]sync.WaitGroup
	for i := range rounds {
		texts[i] = make([]string, size)
		rounds[i].Add(size)
	}
	return func(member int) func(context.Context, string) ([]string, error) {
		round := -1
		return func(_ context.Context, own string) ([]string, error) {
			round++
			texts[round][member] = own
			rounds[round].Done()
			rounds[round].Wait()
			return texts[round], nil
		}
	}
}

func TestWaysIn(t *testing.T) {
	for _, size := range []int{1, 5} {
		ticket, err := mpi.NewTicket(size, &mpi.Config{Getenv: variables()})
		if err != nil {
			t.Fatal(err)
		}
		defer ticket.Close()
		vacant, served, gather := vacantAddress(t), serveWorlds(t).Address().String(), allGather(size)
		_, port, _ := strings.Cut(vacant, ":")
		task := func(pairs ...string) *mpi.Config {
			return &mpi.Config{Getenv: variables(append([]string{"TUTTI_JOIN", vacant, "TUTTI_SECRET", joinSecret}, pairs...)...)}
		}
		n := fmt.Sprint(size)
		for name, way := range map[string]struct {
			ranked bool
			config func(i string, member int) *mpi.Config
		}{
			"ticket":   {false, func(string, int) *mpi.Config { return &mpi.Config{Join: ticket.Text(), Getenv: variables()} }},
			"vacant":   {false, func(string, int) *mpi.Config { return memberAt(vacant, size) }},
			"served":   {false, func(string, int) *mpi.Config { return memberAt(served, size) }},
			"hostname": {false, func(string, int) *mpi.Config { return memberAt("localhost:"+port, size) }},
			"callback": {true, func(_ string, i int) *mpi.Config { return &mpi.Config{AllGather: gather(i), Getenv: variables()} }},
			"tcp": {true, func(i string, _ int) *mpi.Config {
				return task("TUTTI_SIZE", n, "TUTTI_RANK", i, "TUTTI_TRANSPORT", "tcp")
			}},
			"shm":   {false, func(string, int) *mpi.Config { return task("TUTTI_SIZE", n, "TUTTI_TRANSPORT", "shm") }},
			"k8s":   {true, func(i string, _ int) *mpi.Config { return task("TUTTI_SIZE", n, "JOB_COMPLETION_INDEX", i) }},
			"srun":  {true, func(i string, _ int) *mpi.Config { return task("SLURM_STEP_NUM_TASKS", n, "SLURM_PROCID", i) }},
			"nomad": {true, func(i string, _ int) *mpi.Config { return task("TUTTI_SIZE", n, "NOMAD_ALLOC_INDEX", i) }},
			"any": {false, func(string, int) *mpi.Config {
				return task("TUTTI_SIZE", n, "TUTTI_RANK", "any", "JOB_COMPLETION_INDEX", "0")
			}},
			"torchrun": {true, func(i string, _ int) *mpi.Config {
				return task("TUTTI_JOIN", ":"+port, "TORCHELASTIC_RUN_ID", "none", "RANK", i, "WORLD_SIZE", n,
					"MASTER_ADDR", "127.0.0.1", "JOB_COMPLETION_INDEX", "0")
			}},
		} {
			t.Run(name+"/"+n, func(t *testing.T) {
				sessions := joinAll(t, size, func(i int) *mpi.Config { return way.config(fmt.Sprint(i), i) })
				defer leaveAll(t, sessions...)
				for i, s := range sessions {
					if way.ranked && s.World().Rank() != i {
						t.Errorf("member %d has rank %d", i, s.World().Rank())
					}
				}
			})
		}
	}
}

func TestJoinRefusesBadSettings(t *testing.T) {
	ticket, err := mpi.NewTicket(2, &mpi.Config{Getenv: variables()})
	if err != nil {
		t.Fatal(err)
	}
	defer ticket.Close()
	address := vacantAddress(t)
	for want, c := range map[string]mpi.Config{
		"nor an address":       {Join: "host"},
		"has no host":          {Join: ":1"},
		"TUTTI_SIZE must":      {Join: address, Secret: joinSecret},
		"no secret":            {Join: address, Size: 2},
		"at least 16":          {Join: address, Size: 2, Secret: "short"},
		"outside a world of 2": {Join: ticket.Text(), Rank: new(2)},
		"TUTTI_RANK=\"-1\"":    {Join: ticket.Text(), Rank: new(-1)},
		"the ticket's size":    {Join: ticket.Text(), Size: 3},
		"cut short":            {Join: ticket.Text()[:len(ticket.Text())-3]},
		"at most 255":          {Name: strings.Repeat("n", 256)},
		"must be left out":     {Size: 2, AllGather: allGather(1)(0)},
		"is not among":         {AllGather: func(context.Context, string) ([]string, error) { return nil, nil }},
	} {
		c.Getenv = variables()
		_, err := mpi.Init(t.Context(), &c)
		if wantFailure(t, err, mpi.ErrArg, want); strings.Contains(err.Error(), ticket.Text()[20:40]) {
			t.Errorf("the ticket shows in: %v", err)
		}
	}
	_, err = mpi.Init(t.Context(), &mpi.Config{Getenv: variables("TORCHELASTIC_RUN_ID", "none", "WORLD_SIZE", "2", "MASTER_ADDR", "127.0.0.1")})
	wantFailure(t, err, mpi.ErrOther, "one of 2 tasks (WORLD_SIZE)", "TUTTI_JOIN=:PORT")
}

func TestRefusedMembersLeaveTheWorldUnharmed(t *testing.T) {
	server := serveWorlds(t)
	config := func(rank int) *mpi.Config {
		c := memberAt(server.Address().String(), 2)
		c.Rank, c.Attempt, c.Name = &rank, 1, fmt.Sprint("member", rank)
		return c
	}
	refused := func(change func(*mpi.Config), reason error, text string) {
		c := config(1)
		c.Name = "odd one"
		change(c)
		if _, err := mpi.Init(t.Context(), c); !errors.Is(err, reason) || !strings.Contains(err.Error(), `refuses "odd one"`) || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %v", err, reason)
		}
	}
	sessions := joinAll(t, 2, func(rank int) *mpi.Config {
		if rank == 1 {
			for server.Worlds() == 0 {
				time.Sleep(time.Millisecond)
			}
			refused(func(c *mpi.Config) { c.Rank = new(0) }, rendezvous.ErrDuplicate, `rank 0, which "member0"`)
			refused(func(c *mpi.Config) { c.Size = 3 }, rendezvous.ErrWrongSize, "size 3")
			refused(func(c *mpi.Config) { c.Secret += "x" }, rendezvous.ErrWrongSecret, "secret")
			refused(func(c *mpi.Config) { c.Attempt = 0 }, rendezvous.ErrStale, "attempt 0")
		}
		return config(rank)
	})
	defer leaveAll(t, sessions...)
	refused(func(*mpi.Config) {}, rendezvous.ErrLate, "late")

	server.Close() // the world outlives it
	other := make(chan error)
	go func() { other <- checkSum(t.Context(), sessions[1].World(), 2) }()
	if err := errors.Join(checkSum(t.Context(), sessions[0].World(), 2), <-other); err != nil {
		t.Error(err)
	}
}

func TestJoinTimeoutSaysWhoIsMissing(t *testing.T) {
	c := memberAt(vacantAddress(t), 5)
	c.Rank, c.Getenv = new(1), variables("TUTTI_START_TIMEOUT", "1s")
	_, err := mpi.Init(t.Context(), c)
	wantFailure(t, err, rendezvous.ErrIncomplete, "TUTTI_START_TIMEOUT", "1 of its 5", "missing: ranks 0, 2-4")

	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	c.Rank, c.Name, c.Getenv = nil, "lonely", variables()
	_, err = mpi.Init(ctx, c)
	wantFailure(t, err, context.DeadlineExceeded, `missing: 4; present: "lonely"`)
}

// Whichever member binds the address may leave first, and the next world must still form.
func TestMembersRejoinAtTheirOwnPace(t *testing.T) {
	address := vacantAddress(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var members sync.WaitGroup
	for member := range 6 {
		members.Go(func() {
			c := memberAt(address, 3)
			c.World, c.Secret = fmt.Sprint("w", member%2), fmt.Sprint(joinSecret, member%2)
			for range 20 {
				s, err := mpi.Init(ctx, c)
				if err == nil {
					err = errors.Join(checkSum(ctx, s.World(), 3), s.Close())
				}
				if err != nil {
					t.Error(err)
					cancel()
					return
				}
			}
		})
	}
	members.Wait()
}

type usage struct{ goroutines, descriptors, mappings, heap int }

func measureUsage(t testing.TB) usage {
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, errFiles := os.ReadDir("/proc/self/fd")
	maps, errMaps := os.ReadFile("/proc/self/maps")
	if err := errors.Join(errFiles, errMaps); err != nil {
		t.Fatal(err)
	}
	return usage{runtime.NumGoroutine(), len(descriptors), strings.Count(string(maps), "memfd:"), int(memory.HeapAlloc)}
}

// rejoin has two members join, use a name and leave, over shared memory and TCP in turn.
// It returns what the rounds have left behind.
func rejoin(t testing.TB, rounds int) usage {
	address := vacantAddress(t)
	run := func(rounds int) {
		for i := range rounds {
			sessions := joinAll(t, 2, func(int) *mpi.Config {
				c := memberAt(address, 2)
				c.Getenv = variables("TUTTI_TRANSPORT", []string{"shm", "tcp"}[i%2])
				return c
			})
			if err := sessions[0].Publish(t.Context(), "name", "value"); err != nil {
				t.Fatal(err)
			}
			leaveAll(t, sessions...)
		}
		time.Sleep(100 * time.Millisecond) // for goroutines that have finished to exit
	}
	run(10)
	before := measureUsage(t)
	run(rounds)
	after := measureUsage(t)
	return usage{after.goroutines - before.goroutines, after.descriptors - before.descriptors, after.mappings - before.mappings, after.heap - before.heap}
}

func TestRejoiningLeaksNothing(t *testing.T) {
	if left := rejoin(t, 100); left.goroutines > 0 || left.descriptors > 0 || left.mappings > 0 || left.heap > 200<<10 {
		t.Errorf("left behind: %+v", left)
	}
}

func BenchmarkRejoin(b *testing.B) {
	left := rejoin(b, b.N)
	b.ReportMetric(float64(left.goroutines), "goroutines-left")
	b.ReportMetric(float64(left.descriptors), "descriptors-left")
	b.ReportMetric(float64(left.mappings), "mappings-left")
	b.ReportMetric(float64(left.heap), "heap-bytes-left")
}
