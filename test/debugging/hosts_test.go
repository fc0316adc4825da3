package debugging_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/internal/inspect"
	"github.com/tutti-mpi/tutti/test/cluster"
	"github.com/tutti-mpi/tutti/test/peer"
)

// on looks at all the jobs of a host of a cluster, which has none but the test's.
func on(t *testing.T, c *cluster.Cluster, host string) viewer {
	return func(args ...string) *exec.Cmd { return c.Command(t.Context(), host, built("bin/tutti"), args...) }
}

func wantHosts(t *testing.T, r *inspect.Report, hosts ...string) {
	t.Helper()
	for i, rank := range r.Ranks {
		if rank.Host != hosts[i] || rank.Pid == 0 {
			t.Errorf("rank %d is pid %d on %q, and should be on %s", i, rank.Pid, rank.Host, hosts[i])
		}
	}
}

func TestLaunchedOnSeveralHosts(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, 2)
	if text := succeed(t, on(t, c, "n1")("ps")); strings.Count(text, "\n") != 1 {
		t.Errorf("jobs in an empty cluster:\n%s", text)
	}
	launch := func(bug string) {
		start(t, c.Command(t.Context(), cluster.Head, built("bin/mpiexec"), "-launcher-exec", c.Shell, "-hosts", "n1:2,n2:2", inC.program, bug))
	}
	launch("destination")
	var id string
	for host, here := range map[string]int{cluster.Head: 0, "n1": 2, "n2": 2} {
		report := on(t, c, host).until(t, finds(inspect.Deadlock, "near-miss-destination"))
		wantHosts(t, report, "n1", "n1", "n2", "n2")
		var listed struct{ Jobs []inspect.Job }
		if err := json.Unmarshal([]byte(succeed(t, on(t, c, host)("ps", "--json"))), &listed); err != nil {
			t.Fatal(err)
		}
		if id = report.Job; len(listed.Jobs) != 1 || listed.Jobs[0].ID != id || listed.Jobs[0].Size != 4 || listed.Jobs[0].Here != here {
			t.Errorf("%s lists %+v for job %s", host, listed.Jobs, id)
		}
	}

	launch("no-init")
	text := ""
	for deadline := time.Now().Add(patience); !strings.Contains(text, "name one") && time.Now().Before(deadline); {
		out, _ := on(t, c, "n1")("inspect").CombinedOutput()
		text = string(out)
	}
	wantAll(t, text, "name one of these jobs", id)
	wantAll(t, succeed(t, on(t, c, "n1")("inspect", id[:5])), "Job "+id, "deadlock")
}

func TestJoinedOnSeveralHosts(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, 3)
	hosts := []string{"n1", "n2", "n2", "n3"}
	for rank, host := range hosts {
		start(t, c.Command(t.Context(), host, "env", "TUTTI_JOIN="+cluster.Address(1)+":7000", "TUTTI_SIZE=4", fmt.Sprint("TUTTI_RANK=", rank),
			"TUTTI_SECRET=sixteen or more bytes", inGo.program, "synchronous-ring"))
	}
	report := on(t, c, "n3").until(t, finds(inspect.Deadlock, "cycle"))
	wantHosts(t, report, hosts...)

	// A host whose first rank is stopped is reached through another.
	pid := report.Ranks[1].Pid
	c.Run("n2", fmt.Sprint("kill -STOP ", pid))
	defer c.Run("n2", fmt.Sprint("kill -CONT ", pid))
	report = on(t, c, "n1").until(t, finds(inspect.Suspect, "no-answer"))
	wantHosts(t, report, hosts...)
	wantAll(t, report.String(), fmt.Sprintf("rank 1 (n2, pid %d) stopped", pid), "ranks 0, 2-3")
}

func TestAnotherUserSeesNothing(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, 1)
	start(t, c.Command(t.Context(), "n1", built("bin/mpiexec"), "-n", "2", inGo.program, "receive-first"))
	id := on(t, c, "n1").until(t, finds(inspect.Deadlock, "cycle")).Job
	// The program is passed open, since its folder may be closed to others.
	text := c.Run("n1", fmt.Sprintf(`exec 5<%q; for verb in ps inspect; do setpriv --reuid 65534 /proc/self/fd/5 $verb 2>&1 || true; done`, built("bin/tutti")))
	if wantAll(t, text, "PROGRAM", "no job of yours"); strings.Contains(text, id) {
		t.Error(text)
	}
}

func TestUnderHydra(t *testing.T) {
	t.Parallel()
	hydra := peer.Need(t, peer.Debian)
	job := byPid(t, start(t, command(t, hydra.Mpiexec, "-iface", "lo", "-n", "4", inGo.program, "tag")))
	job.until(t, finds(inspect.Deadlock, "near-miss-tag"))
}

func TestRankThatNeverComesUnderHydra(t *testing.T) {
	t.Parallel()
	hydra := peer.Need(t, peer.Debian)
	job := byPid(t, start(t, command(t, hydra.Mpiexec, "-iface", "lo", "-n", "4", inC.program, "no-init")))
	job.until(t, func(r *inspect.Report) bool { return strings.Contains(r.String(), "Init waits for rank 2.") })
}

func TestUnderSlurm(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, 2)
	c.StartSlurm(2)
	start(t, c.Command(t.Context(), cluster.Head, "srun", "--mpi=pmi2", "-N", "2", "-n", "4", inC.program, "skipped-barrier"))
	wantHosts(t, on(t, c, "n2").until(t, finds(inspect.Deadlock, "cycle")), "n1", "n1", "n2", "n2")
	job := strings.TrimSpace(c.Run(cluster.Head, "squeue -h -o %i"))
	wantAll(t, succeed(t, c.Command(t.Context(), cluster.Head, "srun", "--overlap", "--jobid="+job, "-N1", "-n1", built("bin/tutti"), "inspect")), "deadlock of ranks 0-3")
}
