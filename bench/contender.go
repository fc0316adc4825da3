package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tutti-mpi/tutti/test/cluster"
	"github.com/tutti-mpi/tutti/test/peer"
)

// The names of Tutti's own columns.
const (
	fromGo = "go"
	fromC  = "c"
)

// A contender is an MPI with a benchmark program built for it.
type contender struct {
	name string
	peer *peer.Peer // nil for Tutti
	root string     // of the source tree

	algorithm string // if not empty, this is the Go program under that TUTTI_ALGORITHM
}

func (c contender) ours() bool { return c.peer == nil }

func (c contender) path(elem ...string) string {
	return filepath.Join(c.root, filepath.Join(elem...))
}

func (c contender) program() string {
	if c.name == fromGo || c.algorithm != "" {
		return c.path("build", "bench", "gobench")
	}
	return c.path("build", "bench", "cbench-"+c.name)
}

// build makes the contender's program, and for Tutti the launcher and library.
func (c contender) build(ctx context.Context) error {
	source := c.path("bench", "cbench", "cbench.c")
	if !c.ours() {
		if newer(c.program(), source) {
			return nil
		}
		return c.peer.Compile(ctx, c.program(), source)
	}
	steps := [][]string{{"make", "command"}, {"go", "build", "-o", c.program(), "./bench/gobench"}, {"go", "build", "-o", c.launcherProgram(), "./bench/launchbench"}}
	if c.name == fromC {
		steps = [][]string{{"make"}, {c.path("build", "bin", "mpicc"), "-O2", "-Wall", "-Werror", "-pthread", "-o", c.program(), source}}
	}
	for _, step := range steps {
		cmd := exec.CommandContext(ctx, step[0], step[1:]...)
		cmd.Dir = c.root
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
	}
	return nil
}

func newer(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && infoA.ModTime().After(infoB.ModTime())
}

// library returns the library to put under mpi4py, which is built for MPICH 5,
// or "" if the contender has none with that ABI.
func (c contender) library() string {
	switch c.name {
	case fromC:
		return c.path("build", "lib", "libmpi.so.12")
	case string(peer.MPICH), string(peer.Intel):
		return c.peer.Path("lib", "libmpi.so.12")
	}
	return ""
}

// enters reports whether the contender has a figure for r.
func (c contender) enters(r row) bool {
	switch {
	case r.python():
		return c.library() != ""
	case r.launcher():
		return c.name != fromC && c.name != string(peer.OpenMPI)
	case r.command != nil: // only the launcher counts, so one column of ours is enough
		return c.name != fromC
	case r.group == "window-tcp": // Open MPI's windows would still share memory
		return c.name != string(peer.OpenMPI)
	case r.networked():
		return c.name != string(peer.MVAPICH) && c.name != string(peer.Debian)
	case r.ceiling > 0:
		return c.ours()
	}
	return true
}

// command returns the launch that measures rows, spending budget on each. Hosts is nil
// unless they are networked.
func (c contender) command(ctx context.Context, rows []row, budget time.Duration, hosts *cluster.Cluster) (*exec.Cmd, error) {
	first := rows[0]
	argv := []string{c.program()}
	switch {
	case first.launcher():
		argv = c.launcherArguments(first)
	case first.command != nil:
		argv = first.command
	case first.python():
		python, err := peer.Find(peer.MPI4Py)
		if err != nil {
			return nil, err
		}
		// Python's own RPATH beats LD_LIBRARY_PATH. The script checks what was loaded.
		argv = []string{
			"env", "LD_PRELOAD=" + c.library(), "MPI4PY_RC_THREAD_LEVEL=single", "OPENBLAS_NUM_THREADS=1",
			python.Path("bin", "python"), "-m", "mpi4py", c.path("bench", "pybench", "pybench.py"), "-l", c.library(),
		}
	}
	if !first.wall {
		argv = append(argv, "-t", fmt.Sprint(budget.Seconds()))
		for _, r := range rows {
			argv = append(argv, r.argument())
		}
	}
	if hosts != nil {
		return c.commandOn(ctx, hosts, argv), nil
	}
	if !c.ours() {
		return c.peer.Command(ctx, first.job(), argv...), nil
	}
	cmd := peer.Launcher(ctx, c.path("build", "bin", "tutti"), append([]string{"run", "-n", strconv.Itoa(first.ranks)}, argv...)...)
	if first.job().TCP {
		cmd.Env = append(cmd.Env, "TUTTI_TRANSPORT=tcp")
	}
	return cmd, nil
}
