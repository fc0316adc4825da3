// Package library_test runs the Go library in real processes, and checks what it must do
// when things go wrong.
package library_test

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/test/peer"
)

// A launch is a run of the scenario program.
type launch struct {
	scenario  string
	ranks     int
	transport string
	wrapper   []string // runs the launcher
}

func (l launch) output(t *testing.T) (string, error) {
	t.Helper()
	argv := append(l.wrapper, peer.Tutti(t), "run", "-n", strconv.Itoa(l.ranks), peer.GoProgram(t, "./test/library/testdata/scenario"), l.scenario)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := peer.Launcher(ctx, argv[0], argv[1:]...)
	cmd.Env = append(cmd.Environ(), "TUTTI_TRANSPORT="+l.transport)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// succeeds checks that every rank is fine, and says nothing else.
func (l launch) succeeds(t *testing.T) {
	t.Helper()
	out, err := l.output(t)
	if err != nil || strings.Count(out, fmt.Sprintf(" of %d is fine\n", l.ranks)) != l.ranks || strings.Count(out, "\n") != l.ranks {
		t.Errorf("%+v: %v\n%s", l, err, out)
	}
}

func onEveryTransport(t *testing.T, test func(t *testing.T, transport string)) {
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) { test(t, transport) })
	}
}

func TestScenarios(t *testing.T) {
	for _, l := range []launch{
		{scenario: "traffic", ranks: 1}, {scenario: "traffic", ranks: 2}, {scenario: "traffic", ranks: 7},
		{scenario: "huge", ranks: 2}, {scenario: "flood", ranks: 2}, {scenario: "idle", ranks: 3},
	} {
		t.Run(fmt.Sprint(l.scenario, l.ranks), func(t *testing.T) {
			onEveryTransport(t, func(t *testing.T, transport string) {
				l.transport = transport
				l.succeeds(t)
			})
		})
	}
}

func TestCrowdedBarriersDoNotSpin(t *testing.T) {
	launch{scenario: "barriers", ranks: 5}.succeeds(t)
}

func TestTinyDevShm(t *testing.T) {
	wrapper := []string{peer.NeedProgram(t, "unshare"), "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=1M tmpfs /dev/shm && exec "$@"`, "sh"}
	if out, err := exec.Command(wrapper[0], append(wrapper[1:], "true")...).CombinedOutput(); err != nil {
		peer.Absent(t, fmt.Errorf("no mount namespace: %w: %s", err, out))
	}
	launch{scenario: "traffic", ranks: 4, transport: "shm", wrapper: wrapper}.succeeds(t)
}

func TestLackOfMemoryIsTheSameErrorOnEveryRank(t *testing.T) {
	launch{scenario: "no-memory", ranks: 5}.succeeds(t)
}

func TestSurvivorsNameTheDeadRank(t *testing.T) {
	for _, scenario := range []string{"die-silent", "die-in-message", "die-in-collective"} {
		t.Run(scenario, func(t *testing.T) {
			onEveryTransport(t, func(t *testing.T, transport string) {
				out, err := launch{scenario: scenario, ranks: 6, transport: transport}.output(t)
				if err == nil || strings.Count(out, "saw the death") != 5 {
					t.Errorf("%v\n%s", err, out)
				}
			})
		})
	}
}
