package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tutti-mpi/tutti/test/peer"
)

// bench runs the driver briefly, and returns its table's cells by row and column.
// These tests ask that rows finish with the right data, never how fast.
func bench(t *testing.T, args ...string) map[string]map[string]string {
	t.Helper()
	args = append([]string{"-markdown", "-each", "-rounds=1", "-time=1ms", "-limit=1m"}, args...)
	cmd := exec.CommandContext(t.Context(), peer.GoProgram(t, "./bench"), args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil || strings.Contains(string(out), "did not finish") {
		t.Fatalf("%v\n%s", err, out)
	}
	var header []string
	cells := map[string]map[string]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(strings.Trim(line, "| \n"), " | ")
		switch {
		case header == nil:
			header = fields
		case len(fields) == len(header) && fields[0] != "---":
			cells[fields[0]] = map[string]string{}
			for i, column := range header {
				cells[fields[0]][column] = fields[i]
			}
		}
	}
	return cells
}

// wantFigures runs the rows that match pattern at odd sizes and rank counts,
// and wants a time for each in column.
func wantFigures(t *testing.T, column, pattern string, args ...string) {
	t.Helper()
	cells := bench(t, append(args, "-rows", pattern, "-sizes=3,13,70001", "-ranks=3")...)
	for _, r := range mustChoose(t, pattern, []int{3, 13, 70001}, []int{3}) {
		if v, err := strconv.ParseFloat(cells[r.name()][column], 64); err != nil || v <= 0 {
			t.Errorf("%s has no figure under %s: %v", r.name(), column, cells[r.name()])
		}
	}
}

const compiledRows = `^(start/2|shm|crowded/8|tcp|datatype|threads)/`

func TestGoProgram(t *testing.T) {
	wantFigures(t, "Go, µs", compiledRows, "-ours=go", "-peers=")
}

func TestCProgram(t *testing.T) {
	wantFigures(t, "C, µs", compiledRows, "-ours=c", "-peers=")
}

func TestNetworkRows(t *testing.T) {
	if err := networkAbsent(); err != nil {
		peer.Absent(t, err)
	}
	wantFigures(t, "Go, µs", "^(net|lossy)/8/", "-ours=go", "-peers=")
	wantFigures(t, "C, µs", "^net/8/(allgather|reducescatter|gather|scatter)", "-ours=c", "-peers=")
}

func TestPythonProgram(t *testing.T) {
	peer.Need(t, peer.MPI4Py)
	wantFigures(t, "C, µs", "^python/", "-ours=c", "-peers=")
}

func TestCProgramOnAPeer(t *testing.T) {
	peer.Need(t, peer.OpenMPI)
	wantFigures(t, "openmpi", compiledRows, "-ours=", "-peers=openmpi")
}

func TestPythonProgramOnAPeer(t *testing.T) {
	peer.Need(t, peer.MPI4Py)
	peer.Need(t, peer.MPICH)
	wantFigures(t, "mpich", "^python/2/pingpong", "-ours=", "-peers=mpich")
}

func TestCProgramNoticesWrongData(t *testing.T) {
	p := peer.Need(t, peer.Debian)
	program := p.Program(t, "cbench/cbench.c", "testdata/corrupt.c")
	for _, argument := range []string{"pingpong:8", "pingpong:70001", "allreduce:1K"} {
		// Through a file, because Hydra may drop what ranks print just before an abort.
		log := filepath.Join(t.TempDir(), "log")
		err := p.Command(t.Context(), peer.Job{Ranks: 2}, "sh", "-c", `exec "$@" 2>>"$0"`, log, program, "-t", "0.001", argument).Run()
		if out, _ := os.ReadFile(log); err == nil || !strings.Contains(string(out), "wrong data arrived") {
			t.Errorf("%s: error %v, output:\n%s", argument, err, out)
		}
	}
}

// A stand-in launcher that hangs, with a child in a session of its own.
const hangingLauncher = `#!/bin/sh
setsid sleep 60 >/dev/null 2>&1 &
echo $! >"$TUTTI_PEERS/pid"
exec sleep 60
`

func TestLaunchThatHangsIsStoppedAndLeavesNothing(t *testing.T) {
	driver, peers := peer.GoProgram(t, "./bench"), t.TempDir()
	bin := filepath.Join(peers, "mpich", "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(bin, "mpiexec"), []byte(hangingLauncher), 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), driver, "-no-build", "-ours=", "-peers=mpich", "-rows=shm/2/barrier", "-limit=2s")
	cmd.Env = append(cmd.Environ(), "TUTTI_PEERS="+peers)
	out, err := cmd.CombinedOutput()
	if n := strings.Count(string(out), "mpich did not finish shm/2/barrier: stopped"); err != nil || n != 1 {
		t.Fatalf("want one stopped launch; error %v, output:\n%s", err, out)
	}
	text, err := os.ReadFile(filepath.Join(peers, "pid"))
	if err != nil {
		t.Fatal(err)
	}
	if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err != nil || syscall.Kill(pid, 0) != syscall.ESRCH {
		t.Errorf("process %s outlived the launch (%v)", text, err)
	}
}
