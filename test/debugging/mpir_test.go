package debugging_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/internal/inspect"
	"github.com/tutti-mpi/tutti/test/peer"
)

var printTable = []string{
	"set language c", "print MPIR_debug_state", "print MPIR_proctable_size", "print *MPIR_proctable@MPIR_proctable_size",
	"print sizeof *MPIR_proctable", "info address MPIR_i_am_starter", "info address MPIR_partial_attach_ok",
}

func TestDebuggerLaunches(t *testing.T) {
	t.Parallel()
	program := compile(t, built("bin/mpicc"), "arrive.c")
	folder := t.TempDir()
	commands := []string{"set language c", "break MPIR_Breakpoint", "starti", "set var MPIR_being_debugged = 1", "continue"}
	commands = append(append(commands, printTable...),
		"shell sleep 1; echo held: $(ls "+folder+")", "continue", "shell echo freed: $(ls "+folder+")", "print MPIR_debug_state", `printf "%s\n", MPIR_debug_abort_string`)
	text := gdb(t, commands, "--args", built("bin/mpiexec"), "-launcher", "fork", "-hosts", "a:2,b:1", program, folder)
	wantAll(t, text, "$1 = 1\n$2 = 3\n", "$4 = 24\n", "held:\n", "freed: 0 1 2\n", "$5 = 2\nrank 2 on b aborted the job with code 7")
	entries := regexp.MustCompile(`host_name = \S+ "(.*?)", executable_name = \S+ "(.*?)", pid = (\d+)`).FindAllStringSubmatch(text, -1)
	if len(entries) != 3 {
		t.Fatal(text)
	}
	for rank, entry := range entries {
		pid, _ := os.ReadFile(filepath.Join(folder, fmt.Sprint(rank)))
		if got, want := strings.Join(entry[1:], " "), fmt.Sprintf("%c %s %s", "aab"[rank], program, pid); got != want {
			t.Errorf("rank %d is %q, and not %q", rank, got, want)
		}
	}
}

func TestDebuggerAttaches(t *testing.T) {
	t.Parallel()
	peer.NeedProgram(t, "gdb")
	launcher := hang(t, inGo, "receive-first")
	report := byPid(t, launcher).until(t, finds(inspect.Deadlock, "cycle"))
	text := gdb(t, printTable, "-p", launcher)
	wantAll(t, text, "$1 = 1\n$2 = 4\n")
	for _, r := range report.Ranks {
		wantAll(t, text, fmt.Sprintf("%q, pid = %d}", inGo.program, r.Pid))
	}
}
