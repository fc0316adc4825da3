package joining_test

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/tutti-mpi/tutti/test/peer"
)

func enrolled(t *testing.T, settings []string, argv ...string) *exec.Cmd {
	return command(t, settings, built("bin/tutti"), append([]string{"join", "--"}, argv...)...)
}

func TestJoinEnrolsEveryMPI(t *testing.T) {
	for _, name := range peer.MPIs() {
		t.Run(string(name), func(t *testing.T) {
			p := peer.Need(t, name)
			program, settings := p.Program(t, "testdata/plain.c"), newWorld(t, 3, p.Env(peer.Job{Ranks: 3})...)
			wantRanks(t, together(t, 3, func(int) *exec.Cmd { return enrolled(t, settings, program) }), ": sum 3")
		})
	}
	t.Run("tutti", func(t *testing.T) {
		member, settings := peer.GoProgram(t, "./examples/member"), newWorld(t, 3)
		wantRanks(t, together(t, 3, func(int) *exec.Cmd { return enrolled(t, settings, member) }), ": 3 on this host, sum 3")
	})
}

func TestJoinEndsTheJobWhenARankFails(t *testing.T) {
	program := compile(t, "testdata/plain.c")
	for fault, want := range map[string]ending{
		"3":           {3, "", "rank 1 exited with code 3"},
		"0":           {1, "", "rank 1 exited without finalizing"},
		"abort":       {7, "", "code 7"},
		"kill":        {137, "", "rank 1 was killed by SIGKILL"},
		"kill-parent": {1, "", "rank 1 is lost"},
	} {
		t.Run(fault, func(t *testing.T) {
			settings := newWorld(t, 3)
			for rank, got := range together(t, 3, func(i int) *exec.Cmd {
				return enrolled(t, append(settings[:3:3], fmt.Sprint("TUTTI_RANK=", i)), program, fault)
			}) {
				if rank == 1 && fault == "kill-parent" {
					continue
				}
				if wantText(t, got.stderr, want.stderr); got.code != want.code {
					t.Errorf("rank %d exited with %d, want %d", rank, got.code, want.code)
				}
			}
		})
	}
	t.Run("never initializes", func(t *testing.T) {
		settings := newWorld(t, 2)
		for _, got := range together(t, 2, func(i int) *exec.Cmd { return enrolled(t, settings, []string{program, "true"}[i]) }) {
			wantText(t, got.stderr, "other ranks wait for it")
		}
	})
}

func TestJoinRefusesBadCommands(t *testing.T) {
	for _, c := range []struct {
		args []string
		want ending
	}{
		{[]string{"true"}, ending{2, "", "TUTTI_JOIN"}},
		{[]string{"--address", "tutti-ticket:abc", "true"}, ending{2, "", "holds a secret"}},
		{[]string{"--address", vacantAddress(t), "./absent"}, ending{127, "", "cannot run ./absent"}},
		{[]string{"--address", vacantAddress(t), "testdata/plain.c"}, ending{126, "", "cannot run"}},
		{[]string{"--address", vacantAddress(t), "--size", "2", "--rank", "0", "--timeout", "1", "true"}, ending{1, "", "missing: rank 1"}},
	} {
		got := together(t, 1, func(int) *exec.Cmd {
			return command(t, []string{secret}, built("bin/tutti"), append([]string{"join"}, c.args...)...)
		})[0]
		if wantText(t, got.stderr, c.want.stderr); got.code != c.want.code {
			t.Errorf("%q exited with %d, want %d", c.args, got.code, c.want.code)
		}
	}
}

func TestLibPMI(t *testing.T) {
	t.Run("calls", func(t *testing.T) {
		program, settings := compile(t, "testdata/pmi.c", "-lpmi", "-lpmi2"), newWorld(t, 3)
		wantRanks(t, together(t, 3, func(int) *exec.Cmd { return command(t, settings, program) }), "\n")
	})
	for _, library := range []string{"libpmi.so", "libpmi2.so"} {
		t.Run("Intel MPI on "+library, func(t *testing.T) {
			p := peer.Need(t, peer.Intel)
			program := p.Program(t, "testdata/plain.c")
			settings := newWorld(t, 3, append(p.Env(peer.Job{Ranks: 3}), "I_MPI_PMI_LIBRARY="+built("lib/"+library))...)
			wantRanks(t, together(t, 3, func(int) *exec.Cmd { return command(t, settings, program) }), ": sum 3")
		})
	}
}
