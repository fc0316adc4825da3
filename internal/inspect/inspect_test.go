package inspect

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/internal/wire"
)

const worldID = 42

// receiving returns a rank that has long waited for a message from each of the peers.
func receiving(rank, size int, peers ...int) Rank {
	r := Rank{Rank: rank, Status: Running, Host: "h", Pid: 100 + rank, Comms: []Comm{{ID: worldID, Name: "world", Rank: rank, Size: size}}}
	for _, peer := range peers {
		r.Status, r.Waits = Waiting, []Wait{{Call: "Recv", Age: time.Hour}}
		r.Operations = append(r.Operations, Operation{Queue: Posted, Comm: worldID, Count: 1, Peer: peer, WorldPeer: peer})
	}
	return r
}

func inBarrier(r Rank, wait int, needs ...int) Rank {
	if r.Comms[0].Collectives = 1; wait != None {
		r.Status, r.Waits = Waiting, []Wait{{Call: "Barrier", Age: time.Hour}}
	}
	r.Operations = append(r.Operations, Operation{Queue: Collective, Comm: worldID, Name: "barrier", Number: 1, Wait: wait, Needs: needs, Peer: None, Bytes: None})
	return r
}

// simulate lets every rank that can go on send to all, until no more can.
func simulate(ranks []Rank) (stuck []int) {
	free := make([]bool, len(ranks))
	for range ranks {
		for i, r := range ranks {
			served := 0
			for _, op := range r.Operations {
				if op.Peer == Any && slices.Contains(free, true) || op.Peer != Any && free[op.Peer] {
					served++
				}
			}
			free[i] = served == len(r.Operations) || served > 0 && r.Waits[0].Any
		}
	}
	for i := range ranks {
		if !free[i] {
			stuck = append(stuck, i)
		}
	}
	return stuck
}

func TestDeadlocksAreThoseOfASimulation(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		ranks := make([]Rank, 2+random.IntN(7))
		for i := range ranks {
			peers := make([]int, random.IntN(4))
			for k := range peers {
				peers[k] = random.IntN(len(ranks)+1) - 1
			}
			if ranks[i] = receiving(i, len(ranks), peers...); len(peers) > 0 {
				ranks[i].Waits[0].Any = random.IntN(3) == 0
			}
		}
		want, report := simulate(ranks), Analyze("job", ranks, time.Second)
		explained := slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Kind == "cycle" || f.Kind == "orphan" })
		if !slices.Equal(report.Deadlocked, want) || explained != (want != nil) {
			t.Fatalf("seed %d: ranks %v are stuck\n%v", seed, want, report)
		}
	}
}

func TestWhatMayGoOnIsNoDeadlock(t *testing.T) {
	for name, change := range map[string]func(r []Rank){
		"a young wait":        func(r []Rank) { r[0].Waits[0].Age = time.Millisecond },
		"another thread":      func(r []Rank) { r[0].Threads = 1 },
		"a transfer":          func(r []Rank) { r[0].Operations[0].Moving = true },
		"a message in flight": func(r []Rank) { r[1].Flows = []Flow{{Peer: 0, Spent: 400}} },
		"an unknown event":    func(r []Rank) { r[0].Waits[0].Opaque = true },
		"another world":       func(r []Rank) { r[0].Operations[0].WorldPeer = Foreign },
		"a silent rank":       func(r []Rank) { r[1] = Rank{Rank: 1, Status: Silent} },
		"a collective in the background": func(r []Rank) {
			r[0], r[1] = inBarrier(receiving(0, 3), 0, 1), inBarrier(r[1], None, 2)
		},
	} {
		ranks := []Rank{receiving(0, 3, 1), receiving(1, 3, 0), receiving(2, 3)}
		if Analyze("job", ranks, time.Second).Verdict != Deadlock {
			t.Fatal("the plain case is not a deadlock")
		}
		change(ranks)
		if report := Analyze("job", ranks, time.Second); report.Verdict == Deadlock || report.Verdict == Healthy {
			t.Errorf("with %s:\n%v", name, report)
		}
	}
}

func TestFindings(t *testing.T) {
	finished := receiving(1, 2, 0)
	finished.Comms[0].Collectives = 1
	for want, ranks := range map[string][]Rank{
		"no rank remains to send one":            {receiving(0, 2, Any), {Rank: 1, Status: Left}},
		"rank 1 already finished collective 1 o": {inBarrier(receiving(0, 2), 0, 1), finished},
	} {
		if report := Analyze("job", ranks, time.Second); report.Verdict != Deadlock || !strings.Contains(report.Findings[0].Summary, want) {
			t.Errorf("no %q in:\n%v", want, report)
		}
	}
}

func TestADeadlockIsConfirmed(t *testing.T) {
	var looks atomic.Int32
	report := Examine(t.Context(), "job", 2, time.Second, func(context.Context, Request) []Rank {
		if looks.Add(1) == 1 {
			return []Rank{receiving(0, 2, 1), receiving(1, 2, 0)}
		}
		return []Rank{receiving(0, 2), receiving(1, 2, 0)}
	}, nil)
	if report.Verdict != Held {
		t.Error(report)
	}
}

func TestLargeJobsFitAScreen(t *testing.T) {
	const size = 20_000
	for name, rank := range map[string]func(i int) Rank{
		"ring":      func(i int) Rank { return receiving(i, size, (i+1)%size) },
		"pairs":     func(i int) Rank { return receiving(i, size, i^1) },
		"wildcards": func(i int) Rank { return receiving(i, size, Any) },
		"scattered": func(i int) Rank { return receiving(i, size, i*i%size, i*7%size) },
		"barrier": func(i int) Rank {
			if i == 777 {
				return receiving(i, size)
			}
			return inBarrier(receiving(i, size), 0, 777)
		},
	} {
		ranks := make([]Rank, size)
		for i := range ranks {
			ranks[i] = rank(i)
		}
		if report := Analyze("job", ranks, time.Second); len(report.Findings) == 0 || strings.Count(report.String(), "\n") > 24 {
			t.Errorf("%s:\n%.3000v", name, report)
		}
	}
}

func TestNamesCannotDriveTheTerminal(t *testing.T) {
	r := receiving(0, 1, 0)
	r.Comms[0].Name, r.Program = "\x1b[2J\n", "\x1b[2J"
	if text := Analyze("job", []Rank{r}, 0).String(); strings.Contains(text, "\x1b") || !strings.Contains(text, "?[2J?") {
		t.Errorf("%q", text)
	}
}

func TestList(t *testing.T) {
	for want, ranks := range map[string][]int{
		"rank 3": {3}, "ranks 0-2, 5, 9": {0, 1, 2, 5, 9}, "ranks 1-7 by 2": {1, 3, 5, 7},
		"ranks 1, 4, 9, 16, 25 and 2 more": {1, 4, 9, 16, 25, 36, 49},
	} {
		if got := list(ranks); got != want {
			t.Errorf("%v is %q", ranks, got)
		}
	}
}

func TestDoors(t *testing.T) {
	job := JobID(fmt.Sprint(rand.Uint64()))
	answer := func(rank int, host string) Handler {
		return func(context.Context, Request) []Rank { return []Rank{{Rank: rank, Status: Running, Program: host}} }
	}
	defer Open(job, 0, 3, answer(0, "first")).Close()
	defer Open(job, 1, 3, func(ctx context.Context, _ Request) []Rank { <-ctx.Done(); return nil }).Close()
	time.Sleep(time.Millisecond)
	defer Open(job, 0, 3, answer(0, "second")).Close()

	got := Here(t.Context(), Request{Job: job, Ranks: []int{0, 1, 2}, Patience: time.Second})
	if got[0].Program != "first" || got[1].Status != Silent || got[1].Pid == 0 || got[2].Status != Absent {
		t.Errorf("%+v", got)
	}
	if got := Here(t.Context(), Request{Job: job + ".2", Ranks: []int{0}, Patience: time.Minute}); got[0].Program != "second" {
		t.Errorf("%+v", got)
	}
}

func TestAnotherVersionIsNamed(t *testing.T) {
	if _, err := Decode[[]Rank]([]byte{protocol + 1, 0}); !errors.Is(err, wire.ErrVersion) {
		t.Error(err)
	}
}

func FuzzStates(f *testing.F) {
	f.Add(Encode([]Rank{receiving(0, 2, 1, Any), inBarrier(receiving(1, 2), 0, 0)}))
	f.Fuzz(func(t *testing.T, message []byte) {
		ranks, err := Decode[[]Rank](message)
		if err != nil {
			return
		}
		if again, err := Decode[[]Rank](Encode(ranks)); err != nil || !reflect.DeepEqual(again, ranks) {
			t.Fatalf("%+v became %+v: %v", ranks, again, err)
		}
		for i := range ranks {
			ranks[i].Rank = i
		}
		if Analyze("job", ranks, 0).String() == "" {
			t.Error("no report")
		}
	})
}

func FuzzDoorTable(f *testing.F) {
	f.Add("0: 00000002 00000000 00010000 0001 01 7 @p/job/0/2/33/1700000000000000/ab\n")
	f.Fuzz(func(t *testing.T, table string) {
		for _, d := range parseDoors(table, "p/") {
			if d.Rank >= d.Size || d.Size > maxRanks || !strings.Contains(table, d.socket) {
				t.Errorf("%+v", d)
			}
		}
	})
}

// BenchmarkDoor is what being open to inspection adds to the start and end of a rank.
func BenchmarkDoor(b *testing.B) {
	job := JobID(fmt.Sprint(rand.Uint64()))
	for b.Loop() {
		Open(job, 0, 1, nil).Close()
	}
}
