package peer_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/test/peer"
)

func TestEveryPeerRunsAProgram(t *testing.T) {
	for _, name := range peer.MPIs() {
		t.Run(string(name), func(t *testing.T) {
			p := peer.Need(t, name)
			program := p.Program(t, "testdata/sum.c")
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := p.Command(ctx, peer.Job{Ranks: 2}, program)
			cmd.Stderr = t.Output()
			if out, err := cmd.Output(); err != nil || string(out) != "2\n" {
				t.Errorf("printed %q with error %v, want 2", out, err)
			}
		})
	}
}

func TestFindNamesWhatIsMissing(t *testing.T) {
	t.Setenv("TUTTI_PEERS", t.TempDir())
	for name, want := range map[peer.Name]string{
		peer.OpenMPI: "peer openmpi is not installed",
		"lam":        `unknown peer "lam"`,
	} {
		if _, err := peer.Find(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Find(%s) = %v, want %q", name, err, want)
		}
	}
}
