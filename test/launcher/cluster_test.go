package launcher_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/test/cluster"
	"github.com/tutti-mpi/tutti/test/peer"
)

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		peer.Absent(t, errors.New("the test needs root"))
	}
}

// inCluster reports whether the test runs on the head of a cluster of three hosts. If
// not, it has made one, set it up, and run the test again there: nothing is left to do.
func inCluster(t *testing.T, setUp func(*cluster.Cluster)) bool {
	if os.Getenv("CLUSTER_SHELL") != "" {
		return true
	}
	t.Parallel()
	tutti(t)
	rankProgram(t)
	c := cluster.New(t, 3)
	if setUp != nil {
		setUp(c)
	}
	here, err := os.Getwd()
	check(t, err)
	out, err := c.Command(t.Context(), cluster.Head, "env", "-C", here, "CLUSTER_SHELL="+c.Shell,
		os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=3m", "-test.v").CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
	return false
}

func onHost(t *testing.T, host, text string) *job {
	return command(t, os.Getenv("CLUSTER_SHELL"), host, text)
}

func overNamespaces(flags string) string {
	return "-launcher-exec " + os.Getenv("CLUSTER_SHELL") + " " + flags
}

// addTraps gives every host a bridge that leads nowhere, as Docker leaves one, and makes the launcher's name resolve to 127.0.1.1.
func addTraps(c *cluster.Cluster) {
	for _, host := range append([]string{cluster.Head}, c.Hosts...) {
		c.Run(host, "ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0")
	}
	c.Run(cluster.Head, `hosts=$(sed 's/.* head$/127.0.1.1 head/' /etc/hosts); echo "$hosts" >/etc/hosts`)
}

func TestClusterNetworks(t *testing.T) {
	if !inCluster(t, addTraps) {
		return
	}
	t.Run("no flag is needed", func(t *testing.T) {
		mpiexec(t, overNamespaces("-fanout 1 -hosts n1,n2:2,head,n3"), "hostname").exitsWithin(0, 0).prints("n1", "n2", "n2", "head", "n3")
	})
	t.Run("shared memory within hosts and TCP between", func(t *testing.T) {
		j := mpiexec(t, overNamespaces("-hosts n1:2,n2:2,n3:2"), rankProgram(t), "transports").exits(0).await(1, "world 6").await(6, "shared true").await(6, "tcp")
		for _, ends := range regexp.MustCompile(`tcp (\S+) (\S+)`).FindAllStringSubmatch(j.stdout.String(), -1) {
			if ends[1] == ends[2] {
				t.Errorf("a connection within host %s", ends[1])
			}
		}
	})
	t.Run("a one-host job listens on loopback only", func(t *testing.T) {
		j := script(t, "-n 2", `ss -Hltun | awk '{sub(/:[0-9]+$/, "", $5); print $5}' | sort -u`).exits(0)
		j.prints("127.0.0.1", "127.0.0.1")
	})
	t.Run("the launcher's name resolves late", func(t *testing.T) {
		j := mpiexec(t, overNamespaces("-localhost late -hosts n1"), "hostname").start()
		time.Sleep(1500 * time.Millisecond)
		command(t, "sh", "-c", "echo "+cluster.Address(0)+" late >>/etc/hosts").exits(0)
		j.exits(0).prints("n1")
	})
	t.Run("the agent is not installed", func(t *testing.T) {
		dir, scratch := t.TempDir(), t.TempDir()
		command(t, "cp", tutti(t), dir).exits(0)
		shell := writeFile(t, `#!/bin/sh
exec "$CLUSTER_SHELL" "$2" "mount -t tmpfs tmpfs `+dir+`; $3"
`, 0o700)
		flags := []string{"-launcher-exec", shell, "-fanout", "1", "-hosts", "n1,n2,n3"}
		j := command(t, dir+"/tutti", slices.Concat([]string{"run"}, flags, []string{"sh", "-c", `readlink /proc/$PPID/exe`})...).with("TMPDIR=" + scratch)
		j.exits(0).await(3, "(deleted)\n")
		if files := leftBehind(t, scratch); files != nil {
			t.Errorf("left behind: %v", files)
		}
	})
	t.Run("a host is cut off", func(t *testing.T) {
		j := script(t, overNamespaces("-host-timeout 1 -hosts n1,n2"), family).start().await(4, "\n")
		command(t, "ip", "link", "set", "n2", "down").exits(0)
		j.exitsWithin(4*time.Second, 1).says("host n2: its agent has been silent for 1s").allDie(slack)
	})
	t.Run("a final failure lists each address", func(t *testing.T) {
		onHost(t, "n3", "ip address flush eth0").exits(0)
		mpiexec(t, overNamespaces("-hosts n3"), "true").exits(1).
			says(`host n3: .*10\.77\.0\.1: .*unreachable; 172\.17\.0\.1: .*refused; 127\.0\.0\.1: .*refused.*head: .*refused`)
	})
}

// The agent here is no descendant of the launcher, so it is seen to clean up by itself.
func TestClusterCutOffSideCleansUp(t *testing.T) {
	if !inCluster(t, nil) {
		return
	}
	const secret = "TUTTI_SECRET=sixteen bytes, or more"
	j := script(t, "-launcher manual -host-timeout 1 -hosts n1,n2", family).with(secret)
	var agents []*job
	for i, line := range announced(j) {
		agents = append(agents, onHost(t, fmt.Sprint("n", i+1), line).with(secret).start())
	}
	j.await(6, "pid")
	command(t, "ip", "link", "set", "n2", "down").exits(0)
	j.exitsWithin(2*time.Second, 1).says("host n2")
	for _, agent := range agents {
		agent.exitsWithin(2*time.Second, 0)
	}
	j.allDie(0)
}

func leftBehind(t *testing.T, scratch string) []string {
	files, err := filepath.Glob("/dev/shm/*")
	check(t, err)
	temporary, err := filepath.Glob(scratch + "/*")
	check(t, err)
	return append(files, temporary...)
}

func TestClusterEverythingIsKilled(t *testing.T) {
	if !inCluster(t, nil) {
		return
	}
	scratch := t.TempDir()
	j := script(t, "-n 4", `echo pid $$ pid $PPID; exec "$0" hang`, rankProgram(t)).with("TMPDIR="+scratch).start().await(1, "ready").await(8, "pid")
	pids := append(numbers(j.stdout.String(), "pid"), j.Process.Pid)
	for _, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, pid := range pids {
			_ = syscall.Kill(pid, sig) // the agent is listed several times
		}
	}
	j.exits(-1).allDie(slack)
	if files := leftBehind(t, scratch); files != nil {
		t.Errorf("left behind: %v", files)
	}
}

func TestClusterOtherMPIs(t *testing.T) {
	if !inCluster(t, nil) {
		return
	}
	for _, name := range foreignMPIs {
		t.Run(string(name), func(t *testing.T) {
			p := peer.Need(t, name)
			program, scratch := p.Program(t, testdata(t, "world.c")), t.TempDir()
			environ := append(p.Env(peer.Job{Ranks: 3}), "TMPDIR="+scratch)
			mpiexec(t, "-n 2", program, "kill").with(environ...).exits(137)
			// Rank 0 is killed within MPI_Init, where its shared memory still has a name.
			mpiexec(t, "", program, ":", "sh", "-c", "sleep 1; exit 3").with(environ...).exits(3)
			if files := leftBehind(t, scratch); files != nil {
				t.Errorf("left behind: %v", files)
			}
			environ = append(environ, "HYDRA_IFACE=", "UCX_NET_DEVICES=eth0", "UCX_TLS=self,tcp", "FI_TCP_IFACE=eth0", "FI_PROVIDER=tcp",
				"OMPI_MCA_btl_tcp_if_include=eth0", "OMPI_MCA_btl=^openib,uct,ofi", "I_MPI_FABRICS=shm:ofi")
			if name != peer.Debian { // which has only UCX
				environ = append(environ, "MPIR_CVAR_CH4_NETMOD=ofi")
			}
			j := mpiexec(t, overNamespaces("-hosts n1:2,n2"), program).with(environ...).start().await(1, "\n").prints("world 3, host 2")
			if name == peer.Debian { // whose MPI_Finalize often hangs between hosts, under srun too
				_ = j.Process.Signal(syscall.SIGTERM)
				_ = j.Wait()
				return
			}
			j.exits(0)
		})
	}
}

func TestClusterSSH(t *testing.T) {
	if !inCluster(t, (*cluster.Cluster).StartSSH) {
		return
	}
	config := "HYDRA_LAUNCHER_EXTRA_ARGS=-F " + os.Getenv("SSH_CONFIG")
	hosts := writeFile(t, "n1:2\nn2 slots=2 user=root\n10.77.0.4\n", 0o600)
	mpiexec(t, "-fanout 2 -f "+hosts, rankProgram(t), "sum").with(config).exits(0).prints("world 5")
	mpiexec(t, "-f "+hosts, rankProgram(t), "exit").with(config).exits(3).says("rank 4 on 10.77.0.4 exited with code 3")
	script(t, "-hosts n1", `printf '[%s]' "$0" "$@"`, "", "a 'b'", "$(c)").with(config).exits(0).prints("[][a 'b'][$(c)]")
	mpiexec(t, "-hosts n1,head,nobody@n2", "sleep", "60").with(config).exits(1).says("host n2: its agent did not start")

	j := script(t, "-hosts n1,n2", family).with(config).start().await(4, "\n")
	check(t, j.Process.Kill())
	j.exits(-1).allDie(2*time.Second + slack)

	j = script(t, "-hosts n1", `echo agent $PPID; `+family).with(config).start().await(3, "\n")
	check(t, syscall.Kill(numbers(j.stdout.String(), "agent")[0], syscall.SIGKILL))
	j.exits(1).says("host n1: ").allDie(slack)
}

func TestClusterSlurm(t *testing.T) {
	if !inCluster(t, func(c *cluster.Cluster) { c.StartSlurm(8) }) {
		return
	}
	allocate := func(t *testing.T, launcher string, args ...string) *job {
		return command(t, "salloc", append([]string{"--quiet", "-N3", "--ntasks-per-node=2", launcher, "run"}, args...)...)
	}
	t.Run("salloc", func(t *testing.T) {
		allocate(t, tutti(t), "sh", "-c", `echo $PMI_RANK $(hostname) $SLURMD_NODENAME`).exits(0).prints("0 n1 n1", "1 n1 n1", "2 n2 n2", "3 n2 n2", "4 n3 n3", "5 n3 n3")
		allocate(t, tutti(t), "-fanout", "1", rankProgram(t), "sum").exits(0).prints("world 6")
		allocate(t, tutti(t), "-ppn", "1", rankProgram(t), "exit").exits(3).says("rank 2 on n3 exited with code 3")
	})
	t.Run("sbatch", func(t *testing.T) {
		out := filepath.Join(t.TempDir(), "out")
		j := command(t, "sbatch", "--quiet", "-N3", "-n6", "-o", out, "--wrap", fmt.Sprintf("%[2]s sum; %[1]s run %[2]s sum; echo code $?", tutti(t), rankProgram(t))).exits(0)
		eventually(t, patience, "the batch job's end", func() bool { return strings.Contains(readFile(out), "code") })
		fmt.Fprint(&j.stdout, readFile(out))
		j.prints("world 1", "world 6", "code 0") // a batch script's lone process is a world of one
	})
	t.Run("the agent is not installed", func(t *testing.T) {
		dir := t.TempDir()
		command(t, "cp", tutti(t), dir).exits(0)
		command(t, "nsenter", "-m", "-t", strings.TrimSpace(readFile("/run/slurm/n2.pid")), "mount", "-t", "tmpfs", "tmpfs", dir).exits(0)
		allocate(t, dir+"/tutti", "-ppn", "1", "sh", "-c", `sleep 0.1; hostname`).exits(0).prints("n1", "n2", "n3")
	})
	t.Run("srun without the launcher", func(t *testing.T) {
		command(t, "srun", "-N3", "-n4", "--mpi=pmi2", rankProgram(t), "sum").exits(0).prints("world 4")
		j := command(t, "srun", "-N2", "-n2", "--mpi=none", rankProgram(t), "sum").exits(1).prints()
		if !strings.Contains(j.stderr.String(), "srun --mpi=pmi2") {
			t.Errorf("standard error: %s", &j.stderr)
		}
	})
}
