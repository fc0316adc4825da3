package debugging_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/internal/inspect"
)

var overTCP = []string{"-genv", "TUTTI_TRANSPORT", "tcp"}

// Shared memory turns some disagreements into errors, so those hang only over TCP.
var bugs = []struct {
	name    string
	flags   []string
	verdict inspect.Verdict
	kind    string // of the first finding
	rank    int    // that it must name, with the marked site if there is one
	text    string
}{
	{"receive-first", nil, inspect.Deadlock, "cycle", 0, "0 -> 1 -> 0"},
	{"threads-allowed", nil, inspect.Deadlock, "cycle", 0, "0 -> 1 -> 0"},
	{"synchronous-ring", overTCP, inspect.Deadlock, "cycle", 3, "0 -> 1 -> 2 -> 3 -> 0"},
	{"large-sends", nil, inspect.Deadlock, "cycle", 1, "send of 4194304 bytes to rank 0"},
	{"tag", nil, inspect.Deadlock, "near-miss-tag", 1, "message of 8 bytes from rank 0 with tag 8"},
	{"source", overTCP, inspect.Deadlock, "near-miss-source", 1, "from rank 2 with tag 7"},
	{"communicator", nil, inspect.Deadlock, "near-miss-communicator", 1, "with tag 7 on other"},
	{"destination", nil, inspect.Deadlock, "near-miss-destination", 1, "rank 2 has not received"},
	{"probe", nil, inspect.Deadlock, "near-miss-tag", 0, "probe for rank 3 with tag 2"},
	{"operation", overTCP, inspect.Deadlock, "collective-operation", 0, "reduce of 8 bytes with root 0"},
	{"root", nil, inspect.Deadlock, "collective-root", 0, "bcast of 8 bytes with root 1"},
	{"size", overTCP, inspect.Deadlock, "collective-size", 3, "allreduce of 4194304 bytes"},
	{"skipped-barrier", nil, inspect.Deadlock, "cycle", 2, "0 -> 2 -> 0"},
	{"crossed-collectives", nil, inspect.Deadlock, "cycle", 0, "barrier on other"},
	{"one-too-many", nil, inspect.Deadlock, "cycle", 0, "from any rank with any tag"},
	{"half-a-halo", nil, inspect.Deadlock, "cycle", 0, "from rank 1 with tag 2"},
	{"polling", nil, inspect.Suspect, "possible-cycle", 1, "polling with"},
	{"stopped", nil, inspect.Suspect, "no-answer", 3, "stopped"},
	{"no-init", nil, inspect.Held, "never-arrived", 2, "has not called Init"},
	{"slow-rank", nil, inspect.Held, "never-arrived", 3, "running"},
	{"slow-chain", overTCP, inspect.Held, "awaited", 3, "rank 2, waiting for rank 3"},
	{"slow-thread", nil, inspect.Suspect, "possible-cycle", 0, "another thread"},
}

func TestBugs(t *testing.T) {
	host, _ := os.Hostname()
	for _, bug := range bugs {
		for _, l := range []*language{inGo, inC} {
			t.Run(bug.name+"/"+l.name, func(t *testing.T) {
				t.Parallel()
				parts := []string{bug.text}
				if bug.name != "stopped" && bug.name != "no-init" {
					parts = append(parts, l.site(t, bug.name))
				}
				byPid(t, hang(t, l, bug.name, bug.flags...)).until(t, func(r *inspect.Report) bool {
					if bug.verdict != inspect.Deadlock && strings.Contains(strings.ToLower(r.String()), "deadlock") {
						t.Fatalf("a job that can go on is called deadlocked:\n%v", r)
					}
					if !finds(bug.verdict, bug.kind)(r) {
						return false
					}
					first := r.Findings[0].Summary + strings.Join(r.Findings[0].Details, "\n")
					who := fmt.Sprintf("rank %d (%s, pid %d)", bug.rank, host, r.Ranks[bug.rank].Pid)
					return !slices.ContainsFunc(append(parts, who), func(part string) bool { return !strings.Contains(first, part) })
				})
			})
		}
	}
}

func TestSitesOfOtherBuilds(t *testing.T) {
	for name, c := range map[string]struct {
		wrapper string
		flags   []string
		want    string
	}{
		"optimized":    {"mpicc_abi", []string{"-g", "-O2"}, "in MPI_Ssend at " + inC.site(t, "synchronous-ring") + "(main)"},
		"fixed":        {"mpicc", []string{"-g", "-no-pie", "-fno-plt"}, "in MPI_Ssend at " + inC.site(t, "synchronous-ring")},
		"only symbols": {"mpicc", nil, " (main)"},
		"stripped":     {"mpicc", []string{"-s"}, "in MPI_Ssend at bugs+0x"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := &language{program: compile(t, built("bin/"+c.wrapper), "bugs.c", append(c.flags, "-pthread")...)}
			wantAll(t, byPid(t, hang(t, l, "synchronous-ring")).until(t, finds(inspect.Deadlock, "cycle")).String(), c.want)
		})
	}
}

func TestBusyJobIsLeftAlone(t *testing.T) {
	for _, flags := range [][]string{nil, overTCP} {
		looks := 0
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			byPid(t, hang(t, inGo, "busy", flags...)).until(t, func(r *inspect.Report) bool {
				if r.Verdict == inspect.Deadlock || r.Verdict == inspect.Suspect {
					t.Fatal(r)
				}
				if r.Ranks[0].Comms != nil {
					looks++
				}
				return looks == 3
			})
		})
	}
}

// The target of a lock answers although it waits for the origin.
func TestWaitingForALockIsNoDeadlock(t *testing.T) {
	byPid(t, hang(t, inC, "slow-window", overTCP...)).until(t, func(r *inspect.Report) bool {
		if r.Verdict == inspect.Deadlock {
			t.Fatal(r)
		}
		waits := r.Ranks[1].Waits
		return len(waits) == 1 && strings.HasPrefix(waits[0].Call, "MPI_Win_") && waits[0].Age > time.Second
	})
}

func TestManyRanksFitAScreen(t *testing.T) {
	job := byPid(t, hang(t, inGo, "half-a-halo", "-n", "100"))
	job.until(t, func(r *inspect.Report) bool { return len(r.Deadlocked) == 100 })
	text := succeed(t, job("inspect"))
	wantAll(t, text, "deadlock of ranks 0-99\n\nCycle of waits among 100 ranks: 0 -> 1 -> 2 -> ... -> 99 -> 0.", "from own rank+1 with tag 2")
	if strings.Count(text, "\n") > 24 {
		t.Errorf("too long:\n%s", text)
	}
}

func TestTimeOutPrintsTheReport(t *testing.T) {
	for _, l := range []*language{inGo, inC} {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			cmd := command(t, built("bin/mpiexec"), "-timeout", "3", "-launcher", "fork", "-hosts", "a:2,b:2", l.program, "tag")
			out, _ := cmd.CombinedOutput()
			if code := cmd.ProcessState.ExitCode(); code != 124 {
				t.Errorf("exit code %d", code)
			}
			report, _, _ := strings.Cut(string(out), "mpiexec: the job ran out of time")
			wantAll(t, report, "deadlock of ranks 0-3\n\nNear miss", l.site(t, "tag"), "unexpected")
		})
	}
}

func TestMistakes(t *testing.T) {
	for want, args := range map[string][]string{
		"no job of yours on this host matches": {"inspect", "aeiou"},
		"--timeout is 0s":                      {"inspect", "--timeout", "0", "aeiou"},
	} {
		out, err := command(t, built("bin/tutti"), args...).CombinedOutput()
		if wantAll(t, string(out), want); err == nil {
			t.Errorf("%v succeeded", args)
		}
	}
}
