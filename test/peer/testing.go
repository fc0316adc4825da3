package peer

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Absent ends a test that lacks something, which err names. It skips, except
// under CI=true, where everything should have been installed and it fails.
func Absent(t testing.TB, err error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%v; .ci/run should install it", err)
	}
	t.Skip(err)
}

// Need returns the named peer, or ends the test as [Absent] does.
func Need(t testing.TB, name Name) *Peer {
	t.Helper()
	p, err := Find(name)
	if err != nil {
		Absent(t, err)
	}
	return p
}

// NeedProgram returns the path of a program, given by path or by its name on
// PATH, or ends the test as [Absent] does.
func NeedProgram(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Absent(t, err)
	}
	return path
}

// Program is [Peer.Compile] for a test. It returns the program's path, in a
// temporary folder.
func (p *Peer) Program(t testing.TB, args ...string) string {
	t.Helper()
	if p.Name == Intel {
		Need(t, MPICH) // for the header
	}
	out := filepath.Join(t.TempDir(), "program")
	if err := p.Compile(t.Context(), out, args...); err != nil {
		t.Fatal(err)
	}
	return out
}

// GoProgram is [BuildGo] for a test.
func GoProgram(t testing.TB, pkg string) string {
	t.Helper()
	program, err := BuildGo(t.Context(), pkg)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// Tutti builds the tutti command and returns its path.
func Tutti(t testing.TB) string {
	t.Helper()
	return GoProgram(t, "./cmd/tutti")
}
