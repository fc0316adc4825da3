package capi_test

import (
	"strings"
	"testing"
)

func TestFatalErrors(t *testing.T) {
	eachABI(t, func(t *testing.T, wrapper string) {
		program := compile(t, wrapper, "faults.c")
		for _, test := range []struct {
			name        string
			ranks, code int
			lines       int // at most, the launcher's included
			want        string
		}{
			{"bad_rank", 3, 1, 2, "tutti: rank 1: MPI_Send on MPI_COMM_WORLD: invalid rank: rank 77 is not between 0 and 2\n"},
			{"aborts", 3, 3, 1, "rank 2"},
			{"killed", 3, 128 + 9, 1, "rank 1"},
			{"no_finalize", 3, 1, 1, "rank 1"},
			{"unsupported", 1, 1, 2, "MPIX_Waitall_enqueue: unsupported operation"},
			{"before_init", 1, 1, 2, "rank 0: MPI_Barrier: invalid communicator: comm is MPI_COMM_WORLD, but MPI_Init has not"},
			{"after_finalize", 1, 1, 2, "MPI_Comm_size: invalid communicator: comm is MPI_COMM_WORLD, but MPI_Finalize has"},
		} {
			t.Run(test.name, func(t *testing.T) {
				var stderr strings.Builder
				cmd := job(t, test.ranks, program, test.name)
				cmd.Stderr = &stderr
				out, _ := cmd.Output()
				wantAll(t, stderr.String(), test.want)
				if cmd.ProcessState.ExitCode() != test.code || strings.Count(stderr.String(), "\n") > test.lines {
					t.Errorf("%v, want %d and %d lines:\n%s", cmd.ProcessState, test.code, test.lines, &stderr)
				}
				if test.name == "bad_rank" {
					wantAll(t, string(out), "unflushed")
				}
			})
		}
	})
}

func TestAbortWithoutLauncher(t *testing.T) {
	cmd := command(t, compile(t, "mpicc", "faults.c"), "aborts")
	out, _ := cmd.CombinedOutput()
	if want := "tutti: rank 0: MPI_Abort with error code 3\n"; string(out) != want || cmd.ProcessState.ExitCode() != 3 {
		t.Errorf("%v: %q", cmd.ProcessState, out)
	}
}

func TestDeadPeerIsAnError(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		cmd := job(t, 2, "sh", "-c", `"$0" survives; exec sleep 20`, compile(t, "mpicc", "faults.c"))
		cmd.Env = append(cmd.Env, "TUTTI_TRANSPORT="+transport, "TUTTI_INTERFACE=lo")
		out, _ := cmd.CombinedOutput()
		wantAll(t, string(out), "survived")
	}
}

func TestLimits(t *testing.T) {
	program := compile(t, "mpicc", "faults.c")
	for name, ranks := range map[string]int{"over_2_gib": 2, "flood": 2, "crowded_barriers": 5} {
		t.Run(name, func(t *testing.T) { pass(t, job(t, ranks, program, name)) })
	}
}
