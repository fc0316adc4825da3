// Package dynamic_test spawns, connects and kills real processes.
package dynamic_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/test/cluster"
	"github.com/tutti-mpi/tutti/test/peer"
)

var built sync.Map

func build(t *testing.T, pkg string) string {
	path, ok := built.Load(pkg)
	if !ok {
		path, _ = built.LoadOrStore(pkg, peer.GoProgram(t, pkg))
	}
	return path.(string)
}

func program(t *testing.T) string { return build(t, "./test/dynamic/testdata/program") }
func tutti(t *testing.T) string   { return build(t, "./cmd/tutti") }

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// run returns a command that plays a part: under our launcher with the flags, or with none alone.
func run(t *testing.T, flags string, args ...string) *exec.Cmd {
	argv := append([]string{program(t)}, args...)
	if flags != "" {
		argv = append(append([]string{tutti(t), "run"}, strings.Fields(flags)...), argv...)
	}
	cmd := peer.Launcher(bounded(t), argv[0], argv[1:]...)
	return with(cmd, "TUTTI_INTERFACE=lo", "PATH="+filepath.Dir(tutti(t))+":"+os.Getenv("PATH"))
}

func with(cmd *exec.Cmd, settings ...string) *exec.Cmd {
	cmd.Env = append(cmd.Environ(), settings...)
	return cmd
}

// expect runs a command until all who share its output have ended, and returns that.
func expect(t *testing.T, cmd *exec.Cmd, code int, texts ...string) string {
	t.Helper()
	cmd.WaitDelay = 30 * time.Second
	out, err := cmd.CombinedOutput()
	if _, exited := err.(*exec.ExitError); err != nil && !exited || cmd.ProcessState.ExitCode() != code { //nolint:errorlint // exec wraps none
		t.Errorf("%v: %v, not code %d\n%s", cmd.Args, err, code, out)
	}
	for _, text := range texts {
		if !strings.Contains(string(out), text) {
			t.Errorf("%v does not say %q:\n%s", cmd.Args, text, out)
		}
	}
	return string(out)
}

func passes(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if out := expect(t, cmd, 0); out != "passed\n" {
		t.Errorf("%v printed:\n%s", cmd.Args, out)
	}
}

func TestSpawn(t *testing.T) {
	for _, flags := range []string{"", "-n 1", "-n 3", "-n 3 -launcher fork -hosts a:2,b:2"} {
		passes(t, run(t, flags, "parent"))
	}
	passes(t, with(run(t, "-n 2 -usize 9", "parent"), "WANT_UNIVERSE=9", "TUTTI_TRANSPORT=tcp", "TUTTI_ENCRYPT=1"))
	expect(t, with(run(t, "-n 2", "parent"), "TUTTI_TRANSPORT=shm"), 1, "TUTTI_TRANSPORT does not allow")
	expect(t, with(run(t, "", "parent"), "PATH=/nowhere"), 1, "needs the tutti command")
}

func TestSpawnUnderHydra(t *testing.T) {
	for _, name := range []peer.Name{peer.Debian, peer.MPICH} {
		t.Run(string(name), func(t *testing.T) {
			passes(t, with(peer.Need(t, name).Command(bounded(t), peer.Job{Ranks: 2}, program(t), "parent"), "WANT_UNIVERSE=0", "TUTTI_INTERFACE=lo"))
		})
	}
}

func TestMPICHSpawnsUnderOurLauncher(t *testing.T) {
	mpich := peer.Need(t, peer.MPICH)
	cmd := peer.Launcher(bounded(t), tutti(t), "run", "-n", "2", mpich.Program(t, "testdata/spawn.c"))
	expect(t, with(cmd, mpich.Env(peer.Job{Ranks: 4})...), 0, "the children's sum is 3")
}

func TestRefusedSpawnLeavesTheJobAlone(t *testing.T) {
	for _, flags := range []string{"", "-n 2"} {
		expect(t, run(t, flags, "refusals"), 0, "cannot run /no/such/program", "ended without initializing", "exited with code 1", "passed")
	}
}

func TestSpawnedProcessesShareTheJobsFate(t *testing.T) {
	expect(t, run(t, "-n 2", "start", "fail"), 3, "spawned rank 1 on ", "exited with code 3")
	expect(t, run(t, "", "start", "fail"), 1, "spawned rank 1 on ", "of another world) is lost")
	for flags, killed := range map[string]int{"": -1, "-n 1": 137} {
		expect(t, run(t, flags, "start", "linger"), 0, "passed", "still here")
		expect(t, run(t, flags, "start", "hang", "die"), killed) // in time only if the children have gone
	}
	expect(t, run(t, "-n 1 -timeout 1", "start", "hang"), 124, "ran out of time")
}

// begin starts a command, and returns its first line and a wait for the others.
func begin(t *testing.T, cmd *exec.Cmd) (first string, rest func() (string, error)) {
	t.Helper()
	out, err := cmd.StdoutPipe()
	if cmd.Stderr = t.Output(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(out)
	first, _ = lines.ReadString('\n')
	return first, func() (string, error) {
		others, _ := io.ReadAll(lines)
		return string(others), cmd.Wait()
	}
}

// serve starts a server, and returns the name of its port and a wait for its good end.
func serve(t *testing.T, cmd *exec.Cmd) (port string, wait func()) {
	port, rest := begin(t, cmd)
	return port, func() {
		if last, err := rest(); err != nil || last != "passed\n" {
			t.Errorf("the server ended with %q: %v", last, err)
		}
	}
}

func reading(cmd *exec.Cmd, text string) *exec.Cmd {
	cmd.Stdin = strings.NewReader(text)
	return cmd
}

func TestProgramsFromTwoShells(t *testing.T) {
	for _, flags := range []string{"", "-n 3"} {
		port, wait := serve(t, run(t, flags, "server", "3"))
		var clients sync.WaitGroup
		for _, flags := range []string{"", "-n 2", "-n 4"} {
			clients.Go(func() { passes(t, reading(run(t, flags, "client"), port)) })
		}
		clients.Wait()
		wait()
	}
}

func runOn(t *testing.T, c *cluster.Cluster, launcher string, flags string, args ...string) *exec.Cmd {
	argv := []string{"-launcher", "rsh", "-launcher-exec", c.Shell, "-localhost", cluster.Address(0)}
	if launcher == tutti(t) {
		argv = append([]string{"run"}, argv...)
	}
	argv = append(append(argv, strings.Fields(flags)...), program(t))
	return c.Command(bounded(t), cluster.Head, launcher, append(argv, args...)...)
}

func TestSeveralHosts(t *testing.T) {
	c := cluster.New(t, 3)
	t.Run("children take the next free slots", func(t *testing.T) {
		passes(t, with(runOn(t, c, tutti(t), "-hosts n1:2,n2,n3 -n 1", "parent"), "WANT_HOSTS=1123"))
	})
	t.Run("children go where they are told", func(t *testing.T) {
		passes(t, with(runOn(t, c, tutti(t), "-hosts n1 -n 2", "parent", "n3"), "WANT_HOSTS=11333"))
	})
	t.Run("hydra", func(t *testing.T) {
		passes(t, runOn(t, c, peer.Need(t, peer.MPICH).Mpiexec, "-hosts n1,n2,n3 -n 1", "parent"))
	})
	t.Run("a port is open to other hosts only when asked", func(t *testing.T) {
		alone := func(host string, args ...string) *exec.Cmd { return c.Command(bounded(t), host, program(t), args...) }
		port, wait := serve(t, alone("n1", "server", "1"))
		expect(t, reading(alone("n2", "client"), port), 1, "needs TUTTI_INTERFACE")
		passes(t, reading(alone("n1", "client"), port))
		wait()
		port, wait = serve(t, with(runOn(t, c, tutti(t), "-hosts n1 -n 2", "server", "2"), "TUTTI_INTERFACE=eth0"))
		passes(t, reading(alone("n2", "client"), port))
		passes(t, reading(runOn(t, c, tutti(t), "-hosts n2,n3 -n 3", "client"), port))
		wait()
	})
	t.Run("survival", func(t *testing.T) {
		survived(t, expect(t, runOn(t, c, tutti(t), "-survive -hosts n1:3,n2:3,n3:2", "survive", "5"), 0))
	})
	t.Run("a host is cut off", func(t *testing.T) {
		cmd := with(runOn(t, c, tutti(t), "-survive -host-timeout 2 -hosts n1:2,n2:2,n3", "outlast"), "TUTTI_PEER_TIMEOUT=2")
		started, rest := begin(t, cmd)
		c.Run(cluster.Head, "ip link set n3 down")
		if out, err := rest(); started != "started\n" || out != strings.Repeat("one of 4\n", 4) || err != nil {
			t.Errorf("%v\n%s%s", err, started, out)
		}
	})
}

func TestSpawnUnderSlurm(t *testing.T) {
	c := cluster.New(t, 2)
	c.StartSlurm(4)
	cmd := c.Command(bounded(t), cluster.Head, "salloc", "-N2", "-n8", "srun", "--overlap", "--mpi=pmi2", "-n", "2", program(t), "start", "linger")
	expect(t, cmd, 0, "passed", "still here")
}
