// Package network_test starts real processes under real launchers, to test how ranks find
// each other and what they do when the network fails.
package network_test

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/test/peer"
)

// built returns a function that builds a program on its first call, and gives its path.
func built(pkg string) func(testing.TB) string {
	build := sync.OnceValues(func() (string, error) { return peer.BuildGo(context.Background(), pkg) })
	return func(t testing.TB) string {
		t.Helper()
		path, err := build()
		if err != nil {
			t.Fatal(err)
		}
		return path
	}
}

var program, tutti = built("./test/network/rank"), built("./cmd/tutti")

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// expect runs cmd with more variables, and compares its output with lines in any order.
func expect(t testing.TB, cmd *exec.Cmd, env string, lines ...string) {
	t.Helper()
	if err := compare(t, cmd, env, lines); err != nil {
		t.Errorf("%s %v: %v", env, cmd.Args, err)
	}
}

// compare is expect for a command that may fail.
func compare(t testing.TB, cmd *exec.Cmd, env string, want []string) error {
	t.Helper()
	cmd.Env, cmd.Stderr = append(cmd.Environ(), strings.Fields(env)...), t.Output()
	out, err := cmd.Output()
	got := strings.Split(strings.TrimSpace(string(out)), "\n")
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("%s %v printed %q, want %q", env, cmd.Args, got, want)
	}
	return err
}

func run(t testing.TB, args ...string) *exec.Cmd {
	return peer.Launcher(bounded(t), tutti(t), append([]string{"run"}, args...)...)
}

func TestOneHost(t *testing.T) {
	launchers := map[string]func(t *testing.T, ranks int, argv ...string) *exec.Cmd{
		"tutti": func(t *testing.T, ranks int, argv ...string) *exec.Cmd {
			return run(t, append([]string{"-n", fmt.Sprint(ranks)}, argv...)...)
		},
	}
	for _, name := range []peer.Name{peer.Debian, peer.MPICH} {
		launchers["hydra-"+string(name)] = func(t *testing.T, ranks int, argv ...string) *exec.Cmd {
			return peer.Need(t, name).Command(bounded(t), peer.Job{Ranks: ranks}, argv...)
		}
	}
	rank := program(t)
	for name, launch := range launchers {
		t.Run(name, func(t *testing.T) {
			for _, env := range []string{"", "TUTTI_TRANSPORT=tcp", "TUTTI_TRANSPORT=tcp TUTTI_ENCRYPT=1"} {
				expect(t, launch(t, 7, rank, "talk"), env, "world of 7 on 1 hosts")
			}
			expect(t, launch(t, 3, rank, "ports"), "", "listening on []")
			expect(t, launch(t, 3, rank, "ports"), "TUTTI_TRANSPORT=tcp", "listening on [0100007F]")
			expect(t, launch(t, 2, rank, "child"), "", "world of 1", "world of 1", "world of 2")
			expect(t, launch(t, 5, rank, "late"), "TUTTI_TRANSPORT=tcp", "answered")
		})
	}
}

func TestSessionsOverlapAndFollowEachOther(t *testing.T) {
	want := slices.Repeat([]string{"world of 4 on 1 hosts"}, 3)
	for _, env := range []string{"", "TUTTI_TRANSPORT=tcp"} {
		expect(t, run(t, "-n", "4", program(t), "again"), env, want...)
	}
}

func TestHydraInsideOurJob(t *testing.T) {
	for _, name := range []peer.Name{peer.Debian, peer.MPICH} {
		hydra := peer.Need(t, name).Mpiexec
		expect(t, run(t, hydra, "-iface", "lo", "-launcher", "fork", "-hosts", "localhost:2,127.0.0.1:2", program(t), "talk"), "TUTTI_INTERFACE=lo", "world of 4 on 2 hosts")
	}
}

// TestRequestsOfALaunch reads the launcher's own count.
func TestRequestsOfALaunch(t *testing.T) {
	cmd := run(t, "-timing", "-launcher", "fork", "-hosts", "a,b,c,d", "-ppn", "8", program(t), "talk")
	cmd.Env = append(cmd.Environ(), "TUTTI_INTERFACE=lo")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	got := map[string]string{}
	for line := range strings.Lines(string(out)) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[1] == "PMI" {
			got[fields[2]] = fields[0]
		}
	}
	want := map[string]string{
		"init": "32", "fullinit": "32", "job-getid": "32", "finalize": "32",
		"info-putnodeattr": "4", "kvs-fence": "32", "ring": "32", "info-getjobattr": "32", "info-getnodeattr": "28",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWrapperClosesDescriptors(t *testing.T) {
	bash := peer.NeedProgram(t, "bash")
	expect(t, run(t, "-n", "3", bash, "-c", `exec {PMI_FD}>&-; "$0" sum`, program(t)), "", "world of 3")
}

func TestTimeOutNamesTheRanksThatNeverCame(t *testing.T) {
	const script = `case $PMI_RANK in 2|4) exec sleep 30;; 0) export TUTTI_START_TIMEOUT=2;; esac; exec "$0" sum`
	out, err := run(t, "-launcher", "fork", "-hosts", "a:3,b:3", "-genv", "TUTTI_INTERFACE=lo", "sh", "-c", script, program(t)).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "TUTTI_START_TIMEOUT has passed") || !strings.Contains(string(out), "for rank 2,4\n") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestNoSharedMemoryToBeHad(t *testing.T) {
	const limited = `ulimit -f 1; exec "$0" "$1"` // enough for the directory only
	launch := func(task string) *exec.Cmd { return run(t, "-n", "9", "sh", "-c", limited, program(t), task) }
	expect(t, launch("talk"), "", "world of 9 on 1 hosts")
	expect(t, launch("ports"), "", "listening on [0100007F]")
}

func TestTwentyJobsAtOnce(t *testing.T) {
	rank := program(t)
	var jobs sync.WaitGroup
	for i := range 20 {
		cmd := run(t, "-n", fmt.Sprint(2+i%3), rank, "talk")
		jobs.Go(func() {
			expect(t, cmd, [...]string{"", "TUTTI_TRANSPORT=tcp"}[i%2], fmt.Sprintf("world of %d on 1 hosts", 2+i%3))
		})
	}
	jobs.Wait()
}

// mourners returns what the survivors print when the last rank dies.
func mourners(ranks int) (lines []string) {
	for rank := range ranks - 1 {
		lines = append(lines, fmt.Sprintf("rank %d lost rank %d", rank, ranks-1))
	}
	return lines
}

func TestPeerKilledInMidMessage(t *testing.T) {
	for _, env := range []string{"", "TUTTI_TRANSPORT=tcp", "TUTTI_TRANSPORT=tcp TUTTI_ENCRYPT=1"} {
		if compare(t, run(t, "-disable-auto-cleanup", "-n", "9", program(t), "die"), env, mourners(9)) == nil {
			t.Errorf("%s: the job succeeded", env)
		}
	}
}
