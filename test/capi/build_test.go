package capi_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tutti-mpi/tutti/test/peer"
)

const (
	helloMPICH    = "Tutti: 2 ranks, 1 barrier, ABI -1\n"
	helloStandard = "Tutti: 2 ranks, 1 barrier, ABI 1\n"
)

func wantHello(t *testing.T, program, want string) {
	t.Helper()
	if got := succeed(t, job(t, 2, program)); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// copyTree returns a second installed tree, under an awkward name.
func copyTree(t *testing.T, name string) string {
	t.Helper()
	tree := filepath.Join(t.TempDir(), name)
	succeed(t, command(t, "cp", "-RPl", prefix, tree))
	return tree
}

func TestWrappers(t *testing.T) {
	tree := copyTree(t, `it's a "$tree", really`)
	for wrapper, want := range map[string]string{"mpicc": helloMPICH, "mpicxx": helloMPICH, "mpicc_abi": helloStandard} {
		t.Run(wrapper, func(t *testing.T) {
			if wrapper == "mpicxx" {
				peer.NeedProgram(t, "c++")
			}
			path, program := filepath.Join(tree, "bin", wrapper), filepath.Join(t.TempDir(), "a program")
			if out := succeed(t, command(t, path, "-Wall", "-Wextra", "-pedantic", "-c", "-o", program+".o", "testdata/hello.c")); out != "" {
				t.Errorf("compiling printed:\n%s", out)
			}
			line := succeed(t, command(t, path, "-show", "-o", program, program+".o"))
			if _, err := os.Stat(program); err == nil {
				t.Error("-show ran the compiler")
			}
			succeed(t, command(t, "sh", "-c", line))
			wantHello(t, program, want)
			succeed(t, command(t, path, "-v"))
		})
	}
}

func TestPkgConfig(t *testing.T) {
	peer.NeedProgram(t, "pkg-config")
	for name, want := range map[string]string{"tutti": helloMPICH, "mpi": helloMPICH, "tutti-abi": helloStandard} {
		program := filepath.Join(t.TempDir(), "hello")
		cmd := command(t, "sh", "-c", `cc -o "$0" testdata/hello.c $(pkg-config --cflags --libs "$1")`, program, name)
		cmd.Env = append(cmd.Env, "PKG_CONFIG_LIBDIR="+installed("lib", "pkgconfig"), "PKG_CONFIG_PATH=")
		succeed(t, cmd)
		wantHello(t, program, want)
	}
}

func TestCMakeFindsMPI(t *testing.T) {
	cmake := peer.NeedProgram(t, "cmake")
	peer.NeedProgram(t, "c++")
	tree, build := copyTree(t, "a tree"), t.TempDir()
	out := succeed(t, command(t, cmake, "-S", "testdata/cmake", "-B", build, "-DMPI_HOME="+tree))
	wantAll(t, out, "Found MPI_C: "+tree, "Found MPI_CXX: "+tree, "Launcher: "+tree)
	succeed(t, command(t, cmake, "--build", build))
	wantHello(t, filepath.Join(build, "hello"), helloMPICH)
}
