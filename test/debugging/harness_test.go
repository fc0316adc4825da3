// Package debugging_test hangs real jobs, and looks into them as a user would.
package debugging_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/internal/inspect"
	"github.com/tutti-mpi/tutti/test/peer"
)

// A language is one of the twin programs in testdata.
type language struct{ name, source, program string }

var (
	tree      string // as make builds it
	inC, inGo = &language{name: "C", source: "testdata/bugs.c"}, &language{name: "Go", source: "testdata/bugs/main.go"}
)

func TestMain(m *testing.M) {
	if err := build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func build() error {
	root, err := peer.Root()
	if err != nil {
		return err
	}
	tree = filepath.Join(root, "build", "test-debugging")
	inC.program = built("bugs")
	for _, argv := range [][]string{
		{"make", "-C", root, "-j2", "BUILD=build/test-debugging", "command", "capi"},
		{built("bin/mpicc"), "-g", "-Wall", "-Werror", "-pthread", "-o", inC.program, inC.source},
	} {
		if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%v: %w\n%s", argv, err, out)
		}
	}
	inGo.program, err = peer.BuildGo(context.Background(), "./test/debugging/testdata/bugs")
	return err
}

func built(path string) string { return filepath.Join(tree, path) }

// site returns the place that a comment in the source marks with a name.
func (l *language) site(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(l.source)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(strings.ReplaceAll(string(text), "; /* ", " // "), "\n") {
		if code, comment, _ := strings.Cut(line, " // "); code != "" && slices.Contains(strings.Fields(comment), name) {
			return fmt.Sprintf("%s:%d ", filepath.Base(l.source), i+1)
		}
	}
	t.Fatalf("%s has no mark %q", l.source, name)
	return ""
}

// command returns a command that cannot outlast the test by much.
func command(t *testing.T, path string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	return peer.Launcher(ctx, path, args...)
}

// start starts a command that runs until the test ends, and returns its pid.
func start(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var output bytes.Buffer
	if cmd.Stderr, cmd.WaitDelay = &output, time.Second; cmd.Stdout == nil {
		cmd.Stdout = &output
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		if err := cmd.Wait(); t.Failed() {
			t.Logf("%v: %v\n%s", cmd, err, &output)
		}
	})
	return strconv.Itoa(cmd.Process.Pid)
}

func hang(t *testing.T, l *language, bug string, flags ...string) (pid string) {
	t.Helper()
	if !slices.Contains(flags, "-n") {
		flags = append([]string{"-n", "4"}, flags...)
	}
	return start(t, command(t, built("bin/mpiexec"), slices.Concat(flags, []string{l.program, bug})...))
}

// A viewer returns a command of tutti's, to be run somewhere.
type viewer func(args ...string) *exec.Cmd

// byPid inspects just one job, since others of the same user may be running.
func byPid(t *testing.T, pid string) viewer {
	return func(args ...string) *exec.Cmd { return command(t, built("bin/tutti"), append(args, pid)...) }
}

// until inspects a job until the report is as wanted, as it is once all ranks have got far enough.
func (v viewer) until(t *testing.T, wanted func(*inspect.Report) bool) *inspect.Report {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(150 * time.Millisecond) {
		report := new(inspect.Report)
		out, err := v("inspect", "--json").Output()
		if err == nil {
			if err := json.Unmarshal(out, report); err != nil || report.Format != 1 || bytes.Contains(out, []byte("PAYLOAD")) {
				t.Fatalf("%v in:\n%s", err, out)
			}
			if wanted(report) {
				return report
			}
		}
		if time.Now().After(deadline) {
			t.Fatalf("the report never came out right: %v\n%v", err, report)
		}
	}
}

const patience = 30 * time.Second

// finds wants a verdict, and a kind of finding to come first.
func finds(verdict inspect.Verdict, kind string) func(*inspect.Report) bool {
	return func(r *inspect.Report) bool {
		return r.Verdict == verdict && len(r.Findings) > 0 && r.Findings[0].Kind == kind
	}
}

func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
