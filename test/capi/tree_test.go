// Package capi_test tests the C libraries as a user meets them: installed, then moved.
package capi_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/test/peer"
)

// scratch is a folder that lasts as long as the tests, and prefix the installed tree in it.
var scratch, prefix string

func TestMain(m *testing.M) {
	err := install()
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	os.RemoveAll(scratch)
	os.Exit(code)
}

func install() error {
	root, err := peer.Root()
	if err != nil {
		return err
	}
	if scratch, err = os.MkdirTemp("", "capi"); err != nil {
		return err
	}
	first := filepath.Join(scratch, "first place")
	cmd := exec.Command("make", "-j2", "install", "BUILD=build/test-capi", "PREFIX="+first)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("make install: %w\n%s", err, out)
	}
	prefix = filepath.Join(scratch, "moved")
	return os.Rename(first, prefix)
}

func installed(elem ...string) string { return filepath.Join(append([]string{prefix}, elem...)...) }

// The compiler wrappers, which stand for the two ABIs.
var wrappers = []string{"mpicc", "mpicc_abi"}

// eachABI runs a subtest for each wrapper.
func eachABI(t *testing.T, test func(t *testing.T, wrapper string)) {
	t.Helper()
	for _, wrapper := range wrappers {
		t.Run(wrapper, func(t *testing.T) { test(t, wrapper) })
	}
}

var programs sync.Map // by wrapper and source: a func() (string, error) that builds once

// compile builds a source in testdata and returns the program's path.
func compile(t *testing.T, wrapper, source string) string {
	t.Helper()
	program := filepath.Join(scratch, wrapper+"-"+strings.TrimSuffix(filepath.Base(source), ".c"))
	build, _ := programs.LoadOrStore(program, sync.OnceValues(func() ([]byte, error) {
		return exec.Command(installed("bin", wrapper), "-Wall", "-Werror", "-pthread", "-Itestdata",
			"-o", program, filepath.Join("testdata", source), "-lm").CombinedOutput()
	}))
	if out, err := build.(func() ([]byte, error))(); err != nil {
		t.Fatalf("%s %s: %v\n%s", wrapper, source, err, out)
	}
	return program
}

// command returns a command that cannot outlast the test by much.
func command(t *testing.T, path string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return peer.Launcher(ctx, path, args...)
}

// job returns the command that runs argv under the installed launcher.
func job(t *testing.T, ranks int, argv ...string) *exec.Cmd {
	return command(t, installed("bin", "mpiexec"), append([]string{"-n", strconv.Itoa(ranks)}, argv...)...)
}

// succeed runs a command and returns all that it printed.
func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// pass runs a program that uses testdata/check.h.
func pass(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	if out := succeed(t, cmd); out != "passed\n" {
		t.Fatalf("%v printed:\n%s", cmd, out)
	}
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
