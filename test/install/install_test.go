// Package install_test checks the tree that make install lays out.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/test/peer"
)

func TestInstall(t *testing.T) {
	root, err := peer.Root()
	if err != nil {
		t.Fatal(err)
	}
	stage, prefix := filepath.Join(t.TempDir(), "the stage"), `/opt/Ann's "own" MPI; v1`
	for range 2 { // the second time, over the first
		// Its own build folder, since other tests run make at the same time.
		cmd := exec.CommandContext(t.Context(), "make", "install", "BUILD=build/test-install", "DESTDIR="+stage, "PREFIX="+prefix)
		cmd.Dir = root
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	moved := filepath.Join(t.TempDir(), "moved tree")
	if err := os.Rename(stage+prefix, moved); err != nil {
		t.Fatal(err)
	}

	heat := peer.GoProgram(t, "./examples/heat")
	for _, launcher := range [][]string{{"tutti", "run"}, {"mpiexec"}, {"mpirun"}} {
		args := append(launcher[1:], "-n", "2", heat, "-steps=10")
		out, err := peer.Launcher(t.Context(), filepath.Join(moved, "bin", launcher[0]), args...).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "on 2x1 ranks") {
			t.Errorf("%s: error %v, output:\n%s", launcher[0], err, out)
		}
	}
}
