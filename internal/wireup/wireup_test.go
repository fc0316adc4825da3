package wireup

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/transport/transporttest"
	"github.com/tutti-mpi/tutti/internal/wire"
	"github.com/tutti-mpi/tutti/pmi"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var kinds = map[string]server{"store": otherServer, "slurm": slurmServer, "tutti": tuttiServer}

func each(count int, f func(i int)) {
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() { f(i) })
	}
	running.Wait()
}

func load(t testing.TB, getenv func(string) string) *setting.Values {
	settings, err := setting.Load(getenv)
	if err != nil {
		t.Error(err)
	}
	return settings
}

// join has every rank but the absent ones join.
func (j *job) join(ctx context.Context, absent ...int) (worlds []*World, errs []error) {
	worlds, errs = make([]*World, len(j.hosts)), make([]error, len(j.hosts))
	each(len(j.hosts), func(rank int) {
		if !slices.Contains(absent, rank) {
			worlds[rank], errs[rank] = Join(ctx, j.getenv(rank), load(j.t, j.getenv(rank)))
		}
	})
	return worlds, errs
}

func (j *job) mustJoin() []*World {
	worlds, errs := j.join(j.t.Context())
	if err := errors.Join(errs...); err != nil {
		j.t.Fatal(err)
	}
	return worlds
}

func transportNames(w *World) string {
	var names []string
	for _, t := range w.Transports {
		names = append(names, t.Name())
	}
	return strings.Join(names, ",")
}

// talk has every pair of ranks trade a frame over the first transport that serves it, and
// then closes the worlds.
func talk(t *testing.T, worlds []*World) {
	each(len(worlds), func(rank int) {
		w := worlds[rank]
		each(len(w.Transports), func(i int) {
			node := transporttest.NewNode(t, rank, w.Transports[i])
			var peers []int
			for peer := range worlds {
				if peer != rank && node.Reaches(peer) {
					node.Send(peer, 100)
					peers = append(peers, peer)
				}
			}
			if local := len(peers)+1 == w.LocalSize; node.Name() == "shm" && !local {
				t.Errorf("rank %d shares memory with %v", rank, peers)
			}
			node.Flush()
			for _, peer := range peers {
				node.Await(peer, 1)
			}
			if err := node.Close(true); err != nil {
				t.Error(err)
			}
		})
		for peer := range worlds {
			if peer != rank && !w.Transports[0].Reaches(peer) && !w.Transports[len(w.Transports)-1].Reaches(peer) {
				t.Errorf("rank %d does not reach rank %d", rank, peer)
			}
		}
		if err := w.Close(); err != nil {
			t.Error(err)
		}
	})
}

func placed(size int, host func(rank int) int) (hosts []int) {
	for rank := range size {
		hosts = append(hosts, host(rank))
	}
	return hosts
}

func TestEveryLayoutFormsOneWorldWithinThePMIBudget(t *testing.T) {
	for layout, hosts := range map[string][]int{
		"one host":     {0, 0, 0, 0, 0},
		"two hosts":    {0, 1},
		"block":        placed(12, func(rank int) int { return rank / 3 }),
		"cyclic":       placed(13, func(rank int) int { return rank % 5 }),
		"irregular":    {2, 0, 2, 1, 2, 2, 0, 3},
		"a rank each":  placed(19, func(rank int) int { return rank }),
		"a large host": placed(24, func(rank int) int { return rank / 23 }),
	} {
		for name, kind := range kinds {
			t.Run(layout+"/"+name, func(t *testing.T) {
				j := newJob(t, kind, hosts)
				worlds := j.mustJoin()
				for rank, w := range worlds {
					local := 0
					for peer, host := range hosts {
						if host == hosts[rank] {
							local++
						}
						if (w.Host(peer) == w.Host(rank)) != (host == hosts[rank]) {
							t.Errorf("rank %d is wrong on the host of rank %d", rank, peer)
						}
					}
					want := map[bool]string{true: "tcp", false: "shm,tcp"}[local == 1]
					if local == len(hosts) {
						want = "shm"
					}
					if w.Rank != rank || w.Size != len(hosts) || w.LocalSize != local || transportNames(w) != want {
						t.Errorf("rank %d got %+v with %s", rank, w, transportNames(w))
					}
				}
				talk(t, worlds)
				for rank := range hosts {
					puts, fences, gets := j.budget(rank)
					if puts > 1 || fences > 2 || gets < 1 || gets > 3 || j.requests(rank, "finalize") != 1 {
						t.Errorf("rank %d made %d puts, %d fences and %d gets: %s", rank, puts, fences, gets, &j.heard[rank])
					}
					if wantRing := kind != otherServer && slices.Max(hosts) > 0; wantRing != (j.requests(rank, "ring") == 1) {
						t.Errorf("rank %d: wrong use of the ring: %s", rank, &j.heard[rank])
					}
				}
			})
		}
	}
}

// TestRequestsOfAWholeJob holds the table of docs/startup.md, for a rank on each host.
func TestRequestsOfAWholeJob(t *testing.T) {
	for _, size := range []int{32, 64, 96, 128} {
		for name, perRank := range map[string][3]int{"store": {1, 1, 3}, "slurm": {0, 1, 1}, "tutti": {0, 2, 1}} {
			j := newJob(t, kinds[name], placed(size, ownHost))
			for _, w := range j.mustJoin() {
				if err := errors.Join(w.Transports[0].Close(false), w.Close()); err != nil {
					t.Error(err)
				}
			}
			for rank := range size {
				if puts, fences, gets := j.budget(rank); [3]int{puts, fences, gets} != perRank {
					t.Fatalf("%s: rank %d of %d made %d puts, %d fences and %d gets", name, rank, size, puts, fences, gets)
				}
			}
		}
	}
}

func TestLayoutTooIrregularForAMappingFallsBackToTCP(t *testing.T) {
	j := newJob(t, otherServer, []int{0, 0, 0})
	launchers := make([]*Launcher, 3)
	worlds := make([]*World, 3)
	each(3, func(rank int) {
		var err error
		if launchers[rank], err = Connect(t.Context(), j.getenv(rank)); err == nil {
			launchers[rank].host = ownHost
			worlds[rank], err = launchers[rank].Join(t.Context(), load(t, j.getenv(rank)))
		}
		if err != nil || transportNames(worlds[rank]) != "tcp" {
			t.Errorf("rank %d: %v", rank, err)
		}
	})
	if !t.Failed() {
		talk(t, worlds)
	}
}

func TestTransportSetting(t *testing.T) {
	t.Run("tcp alone listens on loopback", func(t *testing.T) {
		worlds := newJob(t, otherServer, []int{0, 0, 0}, "TUTTI_TRANSPORT=tcp", "TUTTI_INTERFACE=").mustJoin()
		table, _ := os.ReadFile("/proc/net/tcp")
		for rank, w := range worlds {
			address, err := w.directory.locate(rank)
			if err != nil || transportNames(w) != "tcp" || !strings.Contains(string(table), fmt.Sprintf("0100007F:%04X 00000000:0000 0A", address.Port)) {
				t.Errorf("rank %d has %s at %v, %v", rank, transportNames(w), address, err)
			}
		}
		talk(t, worlds)
	})
	t.Run("one rank without shm takes its host to tcp", func(t *testing.T) {
		for _, hosts := range [][]int{{0, 0, 0}, {0, 0, 0, 1, 1}} {
			j := newJob(t, slurmServer, hosts)
			j.env[2]["TUTTI_TRANSPORT"] = "tcp"
			worlds := j.mustJoin()
			for rank, w := range worlds {
				if want := [...]string{"tcp", "shm,tcp"}[hosts[rank]]; transportNames(w) != want {
					t.Errorf("rank %d has %s", rank, transportNames(w))
				}
			}
			talk(t, worlds)
		}
	})
	t.Run("no common transport is the same error everywhere", func(t *testing.T) {
		j := newJob(t, otherServer, []int{0, 0, 0}, "TUTTI_TRANSPORT=shm")
		j.env[1]["TUTTI_TRANSPORT"] = "tcp"
		_, errs := j.join(t.Context())
		wantErrors(t, errs, "rank 1: TUTTI_TRANSPORT does not allow shm", 0, 1, 2)
	})
	t.Run("shm alone cannot span hosts", func(t *testing.T) {
		_, errs := newJob(t, otherServer, []int{0, 0, 1}, "TUTTI_TRANSPORT=shm").join(t.Context())
		wantErrors(t, errs, "spans 2 hosts", 0, 1, 2)
	})
}

func wantErrors(t *testing.T, errs []error, text string, ranks ...int) {
	t.Helper()
	for _, rank := range ranks {
		if errs[rank] == nil || !strings.Contains(errs[rank].Error(), text) {
			t.Errorf("rank %d: %q is not in: %v", rank, text, errs[rank])
		}
	}
}

func TestTimeOutSaysWhoIsMissing(t *testing.T) {
	const timeout = "TUTTI_START_TIMEOUT=0.5"
	t.Run("one host", func(t *testing.T) {
		_, errs := newJob(t, slurmServer, make([]int, 7), timeout).join(t.Context(), 2, 4, 5)
		wantErrors(t, errs, "ranks 2, 4-5 of this host never came: TUTTI_START_TIMEOUT", 0, 1, 3, 6)
	})
	t.Run("ring", func(t *testing.T) {
		_, errs := newJob(t, slurmServer, []int{0, 0, 0, 1, 1, 2, 2}, timeout).join(t.Context(), 2, 5)
		wantErrors(t, errs, "rank 2 of this host never came", 0, 1)
		wantErrors(t, errs, "not all ranks have come", 3, 4)
		wantErrors(t, errs, "rank 5, the first of this host, never came", 6)
	})
	t.Run("barrier", func(t *testing.T) {
		_, errs := newJob(t, otherServer, []int{0, 0, 0}, timeout).join(t.Context(), 1)
		wantErrors(t, errs, "not all 3 ranks have come", 0, 2)
	})
}

func TestJoinCanBeCancelled(t *testing.T) {
	for name, kind := range kinds {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		_, errs := newJob(t, kind, []int{0, 0, 0, 1}).join(ctx, 2)
		cancel()
		if !errors.Is(errs[0], fault.Canceled) || !errors.Is(errs[3], context.DeadlineExceeded) || errs[1] == nil {
			t.Errorf("%s: %v", name, errs)
		}
	}
}

func TestLauncherJoinsAgainAndAgain(t *testing.T) {
	descriptors := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	for name, kind := range kinds {
		j := newJob(t, kind, []int{0, 0, 1, 1, 2})
		launchers := make([]*Launcher, len(j.hosts))
		each(len(launchers), func(rank int) { launchers[rank], _ = Connect(t.Context(), j.getenv(rank)) })
		join := func() []*World {
			worlds := make([]*World, len(launchers))
			each(len(launchers), func(rank int) {
				var err error
				if worlds[rank], err = launchers[rank].Join(t.Context(), load(t, j.getenv(rank))); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			})
			if t.Failed() {
				t.FailNow()
			}
			return worlds
		}
		overlapping := join()
		before := descriptors()
		for range 5 {
			talk(t, join())
		}
		if after := descriptors(); after > before {
			t.Errorf("%s: descriptors grew from %d to %d", name, before, after)
		}
		talk(t, overlapping)
		for rank, l := range launchers {
			if early := j.requests(rank, "finalize"); errors.Join(l.Close(), l.Close()) != nil || early != 0 || j.requests(rank, "finalize") != 1 {
				t.Errorf("%s: rank %d did not finalize once, at the end", name, rank)
			}
		}
	}
}

func TestTwentyJobsAtOnce(t *testing.T) {
	var jobs []*job
	for i := range 20 {
		jobs = append(jobs, newJob(t, server(i%3), []int{0, 0, i % 2}))
	}
	each(len(jobs), func(i int) {
		worlds, errs := jobs[i].join(t.Context())
		if err := errors.Join(errs...); err != nil {
			t.Error(err)
			return
		}
		talk(t, worlds)
	})
}

func TestWithoutAServer(t *testing.T) {
	for _, c := range []struct{ env, want string }{
		{"", ""},
		{"SLURM_PROCID=0 SLURM_NTASKS=5 SLURM_JOB_ID=3", ""}, // a batch script
		{"SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", ""},
		{"SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=5", "srun --mpi=pmi2 -n 5 "},
		{"SLURM_STEP_NUM_TASKS=5 PMIX_RANK=0", "srun --mpi=pmi2 -n 5 "},
		{"OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=0 SLURM_STEP_NUM_TASKS=1", "tutti run -n 4 "},
		{"PMIX_RANK=0", "tutti run -n N "},
	} {
		getenv := func(name string) string {
			_, rest, _ := strings.Cut(" "+c.env, " "+name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return value
		}
		w, err := Join(t.Context(), getenv, load(t, getenv))
		if c.want != "" {
			wantErrors(t, []error{err}, c.want+os.Args[0], 0)
		} else if err != nil || w.Size != 1 || w.Host(0) != 0 || len(w.Transports) > 0 || w.Close() != nil {
			t.Errorf("%s: got %+v, %v", c.env, w, err)
		}
	}
	if got, want := shellWords([]string{"./a.out", "", "a b", "it's", "a$(x)b"}), `./a.out '' 'a b' 'it'\''s' 'a$(x)b'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLongestCardFitsPMI(t *testing.T) {
	c := card{endpoint: endpoint{first: 1<<31 - 1, port: 65535}, socket: socketName(), publicKey: make([]byte, 32)}
	for range wire.MaxAddresses {
		c.site = append(c.site, netip.IPv6Loopback())
	}
	if text := c.encode(); len(text) > pmi.MaxValue {
		t.Errorf("%d bytes", len(text))
	}
}

// FuzzMessages gives the same bytes to every parser of the package.
func FuzzMessages(f *testing.F) {
	own := record{endpoint{0, wire.Site{wire.Loopback()}, 9}, make([]byte, keySize), []byte{1, 2}, nil}
	other := record{endpoint{1, nil, 9}, own.key, own.ports, nil}
	f.Add([]byte(card{own.endpoint, "name", own.key}.encode()))
	f.Add(wire.AppendBytes(nil, other.encode()))
	f.Add(order{finish, wire.Loopback(), own.key, &failure{fault.NoMem, "text"}, nil}.encode())
	f.Add(report{port: 1, neighbours: neighbours{"a", "b"}, noMemory: &failure{fault.NoMem, "text"}}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := decodeCard(string(data)); err == nil {
			if again, err := decodeCard(c.encode()); err != nil || again.encode() != c.encode() {
				t.Errorf("the card %+v does not survive encoding", c)
			}
		}
		if o, err := decodeOrder(data); err == nil {
			if _, err := decodeOrder(o.encode()); err != nil {
				t.Errorf("the order %+v does not survive encoding", o)
			}
		}
		if r, err := decodeReport(data); err == nil {
			if _, err := decodeReport(r.encode()); err != nil {
				t.Errorf("the report %+v does not survive encoding", r)
			}
		}
		x, _ := newExchange(2, own)
		if _, _, err := x.answered(data); err != nil {
			return
		}
		if records, err := x.result(); err == nil {
			if table, _, err := compile(records, survey(ownHost, 0, 2)); err == nil && len(table) < 2*entrySize {
				t.Errorf("a directory of %d bytes", len(table))
			}
		}
	})
}
