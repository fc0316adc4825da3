package main

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/test/peer"
)

// run runs a command in the module's root and returns all that it printed.
func run(t *testing.T, program string, args ...string) (string, error) {
	t.Helper()
	root, err := peer.Root()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := peer.Launcher(ctx, program, args...)
	cmd.Dir = root
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestFirstCommandOfTheREADME(t *testing.T) {
	out, err := run(t, "go", "run", "./cmd/tutti", "run", "-n", "4", "./examples/heat")
	if err != nil || !strings.Contains(out, "on 2x2 ranks") || !strings.Contains(out, "\nok: within") {
		t.Errorf("error %v, output:\n%s", err, out)
	}
}

// Every point goes through the same arithmetic however the square is divided.
func TestAnswerIsTheSameOnAnyNumberOfRanks(t *testing.T) {
	tutti, heat := peer.Tutti(t), peer.GoProgram(t, "./examples/heat")
	var want string
	for _, ranks := range []int{1, 2, 3, 6, 7, 9, 16, 31} {
		out, err := run(t, tutti, "run", "-n", strconv.Itoa(ranks), heat, "-size=31", "-steps=100")
		_, verdict, ok := strings.Cut(out, "\nok: ")
		if ranks == 1 {
			want = verdict
		}
		if err != nil || !ok || verdict != want {
			t.Errorf("%d ranks: error %v, output:\n%swant %s", ranks, err, out, want)
		}
	}
}

func TestTooFewPointsAreRefused(t *testing.T) {
	out, err := run(t, peer.Tutti(t), "run", "-n", "3", peer.GoProgram(t, "./examples/heat"), "-size=2")
	if err == nil || !strings.Contains(out, "needs -size 3 or more") {
		t.Errorf("error %v, output:\n%s", err, out)
	}
}
