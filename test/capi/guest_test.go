package capi_test

import (
	"syscall"
	"testing"
)

func TestGoodGuest(t *testing.T) {
	program := compile(t, "mpicc", "guest.c")
	for _, name := range []string{"leaves_process_as_found", "timer", "children", "fork_before_init"} {
		t.Run(name, func(t *testing.T) { pass(t, job(t, 2, program, name)) })
	}
}

func TestSettingsComeFromTheCurrentEnvironment(t *testing.T) {
	out, _ := command(t, compile(t, "mpicc", "guest.c"), "late_setting").CombinedOutput()
	wantAll(t, string(out), "MPI_Init_thread", "pigeon")
}

func TestSegfaultIsThatSignal(t *testing.T) {
	program := compile(t, "mpicc", "guest.c")
	for _, where := range []string{"main", "thread", "callback", "buffer", "kill"} {
		cmd := command(t, program, where)
		out, _ := cmd.CombinedOutput()
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGSEGV || len(out) > 0 {
			t.Errorf("in %s: %v\n%s", where, cmd.ProcessState, out)
		}
	}
}

func TestPreloadingIsHarmless(t *testing.T) {
	const script = `(echo a) | cat; grep -E '^(Threads|SigCgt|SigIgn):' /proc/$$/status; ulimit -n; ls /proc/self/fd`
	plain := succeed(t, command(t, "sh", "-c", script))
	for _, library := range []string{"libmpi.so.12", "libmpich.so.12", "libmpi_abi.so.1"} {
		cmd := command(t, "sh", "-c", script)
		cmd.Env = append(cmd.Env, "LD_PRELOAD="+installed("lib", library))
		if got := succeed(t, cmd); got != plain {
			t.Errorf("with %s:\n%s\nwithout:\n%s", library, got, plain)
		}
	}
}
