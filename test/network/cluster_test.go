package network_test

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/test/cluster"
	"github.com/tutti-mpi/tutti/test/peer"
)

// runOn starts a job with our launcher, whose agents call back over the cluster's bridge.
func runOn(t testing.TB, c *cluster.Cluster, args ...string) *exec.Cmd {
	flags := []string{"run", "-launcher", "rsh", "-launcher-exec", c.Shell, "-localhost", cluster.Address(0)}
	return c.Command(bounded(t), cluster.Head, tutti(t), append(flags, args...)...)
}

func hydraOn(t testing.TB, c *cluster.Cluster, name peer.Name, args ...string) *exec.Cmd {
	flags := []string{"-launcher", "rsh", "-launcher-exec", c.Shell, "-localhost", cluster.Address(0)}
	return c.Command(bounded(t), cluster.Head, peer.Need(t, name).Mpiexec, append(flags, args...)...)
}

func TestSeveralHosts(t *testing.T) {
	c, rank := cluster.New(t, 6), program(t)
	layouts := []struct {
		hosts string
		ranks int
	}{{"n1:3,n2:3", 6}, {"n1,n2,n3,n4,n5,n6", 15}, {"n1:2,n2:1,n3:4", 10}}
	for _, l := range layouts {
		args := []string{"-hosts", l.hosts, "-n", fmt.Sprint(l.ranks), rank, "talk"}
		want := fmt.Sprintf("world of %d on %d hosts", l.ranks, strings.Count(l.hosts, ",")+1)
		t.Run("tutti/"+l.hosts, func(t *testing.T) {
			expect(t, runOn(t, c, args...), "", want)
			expect(t, runOn(t, c, args...), "TUTTI_ENCRYPT=1 TUTTI_INTERFACE=eth0", want)
		})
		for _, name := range []peer.Name{peer.Debian, peer.MPICH} {
			t.Run("hydra-"+string(name)+"/"+l.hosts, func(t *testing.T) { expect(t, hydraOn(t, c, name, args...), "", want) })
		}
	}
	t.Run("a death reaches ranks that never talked to the dead", func(t *testing.T) {
		cmd := runOn(t, c, "-disable-auto-cleanup", "-hosts", strings.Join(c.Hosts, ","), "-ppn", "3", rank, "die")
		if compare(t, cmd, "", mourners(18)) == nil {
			t.Error("the job succeeded")
		}
	})
}

func TestAwkwardNetworks(t *testing.T) {
	c, rank := cluster.New(t, 3), program(t)
	args := []string{"-hosts", "n1,n2,n3", "-ppn", "2", rank, "talk"}
	const want = "world of 6 on 3 hosts"
	c.Run(cluster.Head, "printf '127.0.1.1 n1\n' >/etc/hosts") // and the others do not resolve
	for i, host := range c.Hosts {
		// One bridge is the same everywhere. On the other, packets vanish.
		c.Run(host, fmt.Sprintf(`for n in 0 1; do ip link add docker$n up type bridge; done
			ip address add 172.17.0.1/16 dev docker0
			ip address add 172.18.0.%d/16 dev docker1
			ip link set docker1 arp off
			ip address add 172.19.0.%[1]d/16 dev eth0
			ip address add fd77::%[1]d/64 dev eth0 nodad`, i+1))
	}
	// Any wait on a dead end would last longer than the test allows.
	for _, choice := range []string{"", "fd77::/64,docker1", "172.19.0.0/16,docker0,docker1"} {
		expect(t, runOn(t, c, args...), "TUTTI_PEER_TIMEOUT=5m TUTTI_INTERFACE="+choice, want)
	}

	cmd := runOn(t, c, args...)
	cmd.Env = append(cmd.Env, "TUTTI_PEER_TIMEOUT=0.3", "TUTTI_INTERFACE=docker1")
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "no addresses from the host of rank") || !strings.Contains(string(out), "172.18.0.") {
		t.Errorf("with no way between the hosts: %v\n%s", err, out)
	}
}

// startChatter starts two ranks that talk until they are stopped, and returns a function
// that waits for the rest of their output.
func startChatter(t *testing.T, c *cluster.Cluster, env ...string) (finish func() []string) {
	cmd := runOn(t, c, "-disable-auto-cleanup", "-hosts", "n1,n2", program(t), "chatter")
	cmd.Env, cmd.Stderr = append(cmd.Env, env...), t.Output()
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(pipe)
	if line, err := output.ReadString('\n'); line != "started\n" {
		t.Errorf("got %q, %v", line, err)
	}
	return func() []string {
		rest, _ := io.ReadAll(output)
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
		return slices.Sorted(strings.Lines(string(rest)))
	}
}

func TestHostCutOff(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, 2)
	finish := startChatter(t, c, "TUTTI_PEER_TIMEOUT=1")
	// The launcher still reaches both.
	c.Run(cluster.Head, "for n in n1 n2; do ip link set $n type bridge_slave isolated on; done")
	if got, want := finish(), []string{"rank 0 lost rank 1\n", "rank 1 lost rank 0\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestShortOutageIsSurvived(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, 2)
	finish := startChatter(t, c)
	c.Run(cluster.Head, "ip link set n2 down; sleep 1; ip link set n2 up; touch stop")
	if got := finish(); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}

func TestSlurm(t *testing.T) {
	t.Parallel()
	c, rank := cluster.New(t, 3), program(t)
	c.StartSlurm(8)
	srun := func(args ...string) *exec.Cmd { return c.Command(bounded(t), cluster.Head, "srun", args...) }
	for _, layout := range []string{"block", "cyclic", "plane=2"} {
		expect(t, srun("--mpi=pmi2", "-N3", "-n11", "-m", layout, rank, "talk"), "", "world of 11 on 3 hosts")
	}
	expect(t, srun("--mpi=pmi2", "-N1", "-n3", rank, "talk"), "", "world of 3 on 1 hosts")
	expect(t, srun("--mpi=pmi2", "-N2", "-n2", rank, "child"), "", "world of 1", "world of 1", "world of 2")
	expect(t, srun("--mpi=none", "-n1", rank, "sum"), "", "world of 1")

	for _, plugin := range []string{"none", "pmix"} {
		t.Run(plugin, func(t *testing.T) {
			out, err := srun("--mpi="+plugin, "-N2", "-n4", rank, "sum").CombinedOutput()
			if strings.Contains(string(out), "Invalid MPI type") {
				peer.Absent(t, fmt.Errorf("srun cannot load its %s plugin", plugin))
			}
			if advice := "srun --mpi=pmi2 -n 4 " + rank + " sum"; err == nil || !strings.Contains(string(out), advice) || strings.Contains(string(out), "world of") {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}

	out, err := srun("--mpi=pmi2", "-N2", "-n6", "--ntasks-per-node=3", "sh", "-c", `[ $PMI_RANK = 4 ] || TUTTI_START_TIMEOUT=1 exec "$0" sum`, rank).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "rank 4 of this host never came") {
		t.Errorf("with a task that does not join: %v\n%s", err, out)
	}

	peer.NeedProgram(t, "sbatch")
	c.Write("job", "#!/bin/sh\n"+rank+" sum\n")
	if got := c.Run(cluster.Head, `sbatch -Q -n5 -o job.out job; until [ -s job.out ]; do sleep 0.1; done; cat job.out`); got != "world of 1\n" {
		t.Errorf("a batch script printed %q", got)
	}
}
