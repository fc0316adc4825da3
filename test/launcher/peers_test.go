package launcher_test

import (
	"os"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/test/peer"
)

var foreignMPIs = append(peer.MPIs(), peer.OpenMPI4)

func TestOtherMPIs(t *testing.T) {
	t.Parallel()
	for _, name := range foreignMPIs {
		t.Run(string(name), func(t *testing.T) {
			p := peer.Need(t, name)
			program, scratch := p.Program(t, testdata(t, "world.c")), t.TempDir()
			run := func(flags string, args ...string) *job {
				return mpiexec(t, flags, append([]string{program}, args...)...).with(p.Env(peer.Job{Ranks: 3})...).with("TMPDIR=" + scratch)
			}
			run("-n 3").exits(0).prints("world 3, host 3")
			run("-n 1", "appnum", ":", program, "appnum").exits(0).prints("rank 0 of 2 is in program 0", "rank 1 of 2 is in program 1")
			run("-n 2", "abort").exits(3).says("rank 1 .* aborted the job with code 3")
			run("-n 2", "kill").exits(137).says("rank 1 .* signal 9")
			run("-n 2", "leave").exits(1).says("rank 1 .* without finalizing")
			// The child fails in MPI_Init, and the job goes on.
			run("-n 2", "child").exits(0).prints("world 2, host 2")
			run("-n 2", "names").exits(0).prints("the-port")
			if name != peer.OpenMPI4 {
				run("-n 2", "session").exits(0).prints("session 2")
			}
			if entries, _ := os.ReadDir(scratch); len(entries) > 0 {
				t.Errorf("%s was left in the temporary folder", entries[0].Name())
			}
		})
	}
}

func TestMPICHWithPMIPortAndPMI2(t *testing.T) {
	t.Parallel()
	p := peer.Need(t, peer.MVAPICH)
	program, environ := p.Program(t, testdata(t, "world.c")), p.Env(peer.Job{Ranks: 2})
	mpiexec(t, "-n 2 -pmi-port", program).with(environ...).exits(0).prints("world 2, host 2")
	j := mpiexec(t, "-n 2 -timing -genv MPIR_CVAR_PMI_VERSION 2", program).with(environ...).exits(0).prints("world 2, host 2")
	if !strings.Contains(j.stderr.String(), "2  PMI fullinit") {
		t.Errorf("PMI-2 was not used:\n%s", &j.stderr)
	}
}

func TestSlurmsPMI2Library(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/usr/include/slurm/pmi2.h"); err != nil {
		peer.Absent(t, err)
	}
	mpiexec(t, remote(t, "-fanout 1 -hosts a:2,b"), compile(t, "pmi2.c", "-lpmi2")).exits(0).prints(
		"0 of 3: (vector,(0,1,2),(1,1,1)) a;b c=1 leader 0 ring 1 2 1",
		"1 of 3: (vector,(0,1,2),(1,1,1)) a;b c=2 leader 0 ring 2 0 2",
		"2 of 3: (vector,(0,1,2),(1,1,1)) a;b c=0 leader 2 ring 0 1 0")
}

func TestTuttiProgramUnderHydra(t *testing.T) {
	t.Parallel()
	p := peer.Need(t, peer.MPICH)
	j := command(t, p.Mpiexec, "-n", "3", rankProgram(t), "child").with(p.Env(peer.Job{})...)
	_, err := j.StdinPipe() // Hydra can die of SIGPIPE if its input ends late
	check(t, err)
	j.exits(0).prints("child: world 1", "world 3")
}
