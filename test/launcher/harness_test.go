// Package launcher_test runs the tutti command as its users do.
package launcher_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tutti-mpi/tutti/test/peer"
)

const (
	// patience bounds any one job.
	patience = 90 * time.Second
	// slack is added to the bounds that the launcher promises, for a machine that is busy with other tests.
	slack = 3 * time.Second
)

var programs sync.Map // of func() (string, error), by package

func goProgram(t *testing.T, pkg string) string {
	t.Helper()
	build, _ := programs.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return peer.BuildGo(context.Background(), pkg) }))
	path, err := build.(func() (string, error))()
	check(t, err)
	return path
}

func tutti(t *testing.T) string       { return goProgram(t, "./cmd/tutti") }
func rankProgram(t *testing.T) string { return goProgram(t, "./test/launcher/testdata/rank") }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testdata(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	check(t, err)
	return path
}

func compile(t *testing.T, name string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	if out, err := exec.Command("gcc", append([]string{"-Wall", "-Werror", "-o", path, testdata(t, name)}, flags...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

func writeFile(t *testing.T, text string, mode os.FileMode) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(text), mode))
	return path
}

func readFile(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// A transcript collects a stream, and can be read meanwhile.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// A job is a command under test.
type job struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr transcript
}

func command(t *testing.T, path string, args ...string) *job {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	j := &job{Cmd: peer.Launcher(ctx, path, args...), t: t}
	j.Stdout, j.Stderr = &j.stdout, &j.stderr
	j.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGHUP} // should the tests themselves be killed
	return j
}

// mpiexec prepares a job. flags are split at blanks, and args follow as they are.
func mpiexec(t *testing.T, flags string, args ...string) *job {
	return command(t, tutti(t), slices.Concat([]string{"run"}, strings.Fields(flags), args)...)
}

// script prepares a job whose ranks are shell scripts.
func script(t *testing.T, flags, text string, args ...string) *job {
	return mpiexec(t, flags, append([]string{"sh", "-c", text}, args...)...)
}

// pipeline prepares a bash script, in which "$@" is "tutti run" and then args.
func pipeline(t *testing.T, text string, args ...string) *job {
	return command(t, "bash", append([]string{"-o", "pipefail", "-c", text, "bash", tutti(t), "run"}, args...)...)
}

func (j *job) with(environ ...string) *job {
	j.Env = append(j.Env, environ...)
	return j
}

func (j *job) start() *job {
	j.t.Helper()
	check(j.t, j.Start())
	return j
}

// exits runs the job to its end, and wants the given exit code.
func (j *job) exits(code int) *job {
	j.t.Helper()
	if j.Process == nil {
		j.start()
	}
	if err := j.Wait(); j.ProcessState.ExitCode() != code || code == 0 && err != nil {
		j.t.Fatalf("%.300q: %v, want exit code %d\nstdout: %.2000s\nstderr: %.2000s", j.Args, err, code, &j.stdout, &j.stderr)
	}
	return j
}

// exitsWithin is exits, for a job that must end within the bound from now.
func (j *job) exitsWithin(bound time.Duration, code int) *job {
	j.t.Helper()
	start := time.Now()
	if j.exits(code); time.Since(start) > bound+slack {
		j.t.Errorf("the job took %v to end, want at most %v", time.Since(start), bound)
	}
	return j
}

func sortedLines(text string) []string {
	return slices.Sorted(slices.Values(strings.Split(strings.TrimSuffix(text, "\n"), "\n")))
}

// prints wants these lines on standard output, in any order.
func (j *job) prints(lines ...string) *job {
	j.t.Helper()
	if diff := cmp.Diff(sortedLines(strings.Join(lines, "\n")), sortedLines(j.stdout.String())); diff != "" {
		j.t.Errorf("standard output (-want +got):\n%.2000s\nstderr: %.2000s", diff, &j.stderr)
	}
	return j
}

// says wants the launcher to have said one line, which matches the pattern.
func (j *job) says(pattern string) *job {
	j.t.Helper()
	said := regexp.MustCompile(`(?m)^tutti run: .*$`).FindAllString(j.stderr.String(), -1)
	if len(said) != 1 || !regexp.MustCompile(pattern).MatchString(said[0]) {
		j.t.Errorf("want one line that matches %q; standard error:\n%.2000s", pattern, &j.stderr)
	}
	return j
}

func eventually(t *testing.T, bound time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(bound); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("not within %v: %s", bound, what)
		}
	}
}

// await waits until standard output holds text so many times.
func (j *job) await(count int, text string) *job {
	j.t.Helper()
	defer func() {
		if j.t.Failed() {
			j.t.Logf("stdout: %.500s\nstderr: %.2000s", &j.stdout, &j.stderr)
		}
	}()
	eventually(j.t, patience, fmt.Sprintf("%d times %q", count, text), func() bool { return strings.Count(j.stdout.String(), text) >= count })
	return j
}

// numbers returns the numbers that follow a word in text.
func numbers(text, word string) (list []int) {
	for _, match := range regexp.MustCompile(word+`\s+(\d+)`).FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(match[1])
		list = append(list, n)
	}
	return list
}

// state returns a process's state letter, or Z if it is gone.
func state(pid int) byte {
	stat := readFile(fmt.Sprintf("/proc/%d/stat", pid))
	if i := strings.LastIndexByte(stat, ')'); i >= 0 {
		return stat[i+2]
	}
	return 'Z'
}

// allDie wants every process that the job has printed as "pid N" to be gone within the bound.
func (j *job) allDie(bound time.Duration) {
	j.t.Helper()
	pids := numbers(j.stdout.String(), "pid")
	eventually(j.t, bound, fmt.Sprint("the end of ", pids), func() bool {
		return len(pids) > 0 && !slices.ContainsFunc(pids, func(pid int) bool { return state(pid) != 'Z' })
	})
}

// remote returns the flags that put ranks on other hosts, which a shell pretends on this machine.
func remote(t *testing.T, flags string) string {
	return "-launcher-exec " + testdata(t, "shell") + " -iface lo " + flags
}

// everywhere runs a test of the given number of ranks on one host, and then dealt over a chain of three agents.
func everywhere(t *testing.T, ranks int, test func(t *testing.T, flags string)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, fmt.Sprint("-n ", ranks)) })
	t.Run("remote", func(t *testing.T) { test(t, remote(t, fmt.Sprint("-fanout 1 -hosts a,b,c -n ", ranks))) })
}
