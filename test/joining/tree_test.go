// Package joining_test forms worlds of real processes that no launcher has started.
package joining_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/rendezvous"
	"github.com/tutti-mpi/tutti/test/peer"
)

const secret = "TUTTI_SECRET=sixteen or more bytes"

// root is the module's folder, and tree a build of it.
var root, tree string

func TestMain(m *testing.M) {
	var err error
	if root, err = peer.Root(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	const build = "build/test-joining"
	tree = filepath.Join(root, build)
	if out, err := exec.Command("make", "-C", root, "-j2", "BUILD="+build, "command", "capi", "libpmi").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "make: %v\n%s", err, out)
		os.Exit(1)
	}
	m.Run()
}

func built(path string) string { return filepath.Join(tree, path) }

// bounded returns a context that ends what a test has started.
func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// command returns a command that has the settings and keeps to loopback.
func command(t testing.TB, settings []string, path string, args ...string) *exec.Cmd {
	cmd := peer.Launcher(bounded(t), path, args...)
	cmd.Env = slices.Concat(cmd.Env, []string{"TUTTI_INTERFACE=lo"}, settings)
	return cmd
}

func succeed(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// compile builds a C program against Tutti.
func compile(t testing.TB, args ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program")
	succeed(t, command(t, nil, built("bin/mpicc"), append([]string{"-Wall", "-Werror", "-pthread", "-o", program}, args...)...))
	return program
}

// vacantAddress returns one on loopback that nobody serves.
func vacantAddress(t testing.TB) string {
	server, err := rendezvous.Listen(netip.MustParseAddrPort("127.0.0.1:0"), rendezvous.Options{})
	if err != nil {
		t.Fatal(err)
	}
	server.Close()
	return server.Address().String()
}

// newWorld returns the settings of a world's members.
func newWorld(t testing.TB, size int, more ...string) []string {
	return append([]string{"TUTTI_JOIN=" + vacantAddress(t), fmt.Sprint("TUTTI_SIZE=", size), secret}, more...)
}

// serve starts "tutti serve" on loopback, and returns its address and process.
func serve(t testing.TB, flags ...string) (string, *os.Process) {
	t.Helper()
	cmd := command(t, nil, built("bin/tutti"), append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it
	address, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(address), cmd.Process
}

// An ending is how a process ended.
type ending struct {
	code           int
	stdout, stderr string
}

// together runs a command for each member.
func together(t testing.TB, members int, member func(i int) *exec.Cmd) []ending {
	t.Helper()
	cmds, streams := make([]*exec.Cmd, members), make([][2]bytes.Buffer, members)
	for i := range cmds {
		cmds[i] = member(i)
		cmds[i].Stdout, cmds[i].Stderr = &streams[i][0], &streams[i][1]
		if err := cmds[i].Start(); err != nil {
			t.Fatal(err)
		}
	}
	endings := make([]ending, members)
	for i, cmd := range cmds {
		_ = cmd.Wait() // the code says it all
		endings[i] = ending{cmd.ProcessState.ExitCode(), streams[i][0].String(), streams[i][1].String()}
	}
	return endings
}

// wantRanks checks that all members succeeded, and that each rank printed a line with the
// given text after its "rank R of N".
func wantRanks(t testing.TB, endings []ending, text string) {
	t.Helper()
	for rank := range endings {
		want := fmt.Sprintf("rank %d of %d%s", rank, len(endings), text)
		if !slices.ContainsFunc(endings, func(e ending) bool { return e.code == 0 && strings.Contains(e.stdout, want) }) {
			t.Fatalf("no member succeeded with %q: %+v", want, endings)
		}
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
