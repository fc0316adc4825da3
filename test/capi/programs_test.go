package capi_test

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/test/peer"
)

// TestPrograms runs each program in testdata/programs with both ABIs, at the sizes on its
// "ranks:" line, and once over TCP.
func TestPrograms(t *testing.T) {
	sources, _ := filepath.Glob("testdata/programs/*.c")
	if len(sources) == 0 {
		t.Fatal("no programs")
	}
	for _, source := range sources {
		t.Run(filepath.Base(source), func(t *testing.T) {
			t.Parallel()
			sizes := regexp.MustCompile(`ranks:((?: \d+)+)`).FindStringSubmatch(read(t, source))
			if sizes == nil {
				t.Fatal(`no "ranks:" line`)
			}
			eachABI(t, func(t *testing.T, wrapper string) {
				program := compile(t, wrapper, strings.TrimPrefix(source, "testdata/"))
				var ranks int
				for size := range strings.FieldsSeq(sizes[1]) {
					ranks, _ = strconv.Atoi(size)
					pass(t, job(t, ranks, program))
				}
				cmd := job(t, ranks, program)
				cmd.Env = append(cmd.Env, "TUTTI_TRANSPORT=tcp", "TUTTI_INTERFACE=lo")
				pass(t, cmd)
			})
		})
	}
}

func TestWithoutLauncher(t *testing.T) {
	pass(t, command(t, compile(t, "mpicc", "programs/session.c")))
}

// Hydra allows a process one PMI session, however many MPI sessions it opens.
func TestSessionsUnderHydra(t *testing.T) {
	hydra := peer.Need(t, peer.MPICH)
	pass(t, hydra.Command(t.Context(), peer.Job{Ranks: 3}, compile(t, "mpicc", "programs/session.c")))
}

// What is built with MPICH's own header must behave the same on our library.
func TestProgramsBuiltForMPICH(t *testing.T) {
	mpich := peer.Need(t, peer.MPICH)
	for _, name := range []string{"pt2pt.c", "request.c", "attr.c"} {
		program := filepath.Join(t.TempDir(), "program")
		succeed(t, command(t, "cc", "-w", "-Itestdata", "-I"+mpich.Path("include"), "-o", program,
			"testdata/programs/"+name, installed("lib", "libmpi.so.12"), "-Wl,-rpath,"+installed("lib")))
		pass(t, job(t, 3, program))
	}
}
