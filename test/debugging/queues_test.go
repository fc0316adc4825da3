package debugging_test

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tutti-mpi/tutti/test/peer"
)

func compile(t *testing.T, compiler, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), strings.TrimSuffix(source, filepath.Ext(source)))
	succeed(t, command(t, compiler, append([]string{"-Wall", "-Werror", "-o", program, "testdata/" + source}, flags...)...))
	return program
}

// fillQueues starts testdata/queues.c, and returns its stopped rank and one of its buffers.
func fillQueues(t *testing.T, wrapper string) (program string, pid int, buffer string) {
	t.Helper()
	program = compile(t, built("bin/"+wrapper), "queues.c")
	cmd := command(t, built("bin/mpiexec"), "-n", "4", program)
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	start(t, cmd)
	if _, err := fmt.Fscan(out, &pid, &buffer); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	return program, pid, buffer
}

// address finds a symbol in the libraries of a process that have a prefix.
func address(t *testing.T, pid int, prefix, name string) string {
	t.Helper()
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(maps)) {
		if _, path, _ := strings.Cut(strings.TrimSpace(line), " /"); strings.HasPrefix(filepath.Base(path), prefix) {
			base, _ := strconv.ParseUint(line[:strings.Index(line, "-")], 16, 64)
			file, err := elf.Open("/" + path)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			symbols, _ := file.DynamicSymbols() // which stripping leaves
			if i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name }); i >= 0 {
				return fmt.Sprint(base + symbols[i].Value)
			}
		}
	}
	t.Fatalf("no %s in %s", name, prefix)
	return ""
}

func TestMessageQueueLibrary(t *testing.T) {
	t.Parallel()
	consumer := compile(t, "cc", "consumer.c", "-std=gnu17", "-ldl")
	for _, wrapper := range []string{"mpicc", "mpicc_abi"} {
		_, pid, buffer := fillQueues(t, wrapper)
		dllName := address(t, pid, "libmpi", "MPIR_dll_name")
		consume := func(args ...string) string {
			return succeed(t, command(t, consumer, append([]string{strconv.Itoa(pid), dllName}, args...)...))
		}
		want := `MPI_COMM_WORLD: rank 1 of 0 1 2 3
  queue 0 status 0 rank 0/0 tag 21 length 1048576 actual 0/0 tag 21 length 1048576
  queue 0 status 0 rank 0/0 tag 22 length 7 actual 0/0 tag 22 length 7
  queue 1 status 2 rank 2/2 tag 11 length 16 actual 2/2 tag 11 length 4
  queue 1 status 0 rank -1/-1 tag 12 length 4 at ` + buffer + `
  queue 1 status 0 rank 3/3 tag -1 wild length 5
  queue 2 status 0 rank 2/2 tag 31 length 7 system
  queue 2 status 0 rank 2/2 tag 32 length 1048576 system
MPI_COMM_SELF: rank 0 of 1
shuffled: rank 1 of 2 1 3 0
  queue 1 status 0 rank 0/2 tag 13 length 6
  queue 2 status 0 rank 0/2 tag 33 length 3 system
`
		if diff := cmp.Diff(want, consume("tutti_queues", address(t, pid, "libtutti.", "tutti_queues"))); diff != "" {
			t.Errorf("%s:\n%s", wrapper, diff)
		}
		wantAll(t, consume(), "MPI is not initialized")
		wantAll(t, consume("tutti_queues", dllName), "another release")
		wantAll(t, consume("tutti_queues", "8"), "cannot be read")
	}
}

func gdb(t *testing.T, commands []string, args ...string) string {
	t.Helper()
	argv := []string{"-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set print thread-events off"}
	for _, c := range commands {
		argv = append(argv, "-ex", c)
	}
	return succeed(t, command(t, peer.NeedProgram(t, "gdb"), append(argv, args...)...))
}

func TestGdbPrintsTheQueues(t *testing.T) {
	t.Parallel()
	peer.NeedProgram(t, "gdb")
	program, pid, buffer := fillQueues(t, "mpicc")
	core, show := filepath.Join(t.TempDir(), "core"), []string{"source " + built("lib/tutti-gdb.py"), "tutti-queues"}
	live := gdb(t, append(show, "gcore "+core), "-p", strconv.Itoa(pid))
	for _, text := range []string{live, gdb(t, show, program, core)} {
		wantAll(t, text, "MPI_COMM_WORLD: rank 1 of 4\n  sending     1048576 bytes to rank 0 with tag 21",
			"posted      4 bytes from any rank with tag 12 at "+buffer, "unexpected  3 bytes from rank 0 (world rank 2) with tag 33\n")
	}
}
