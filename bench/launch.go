package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tutti-mpi/tutti/test/cluster"
)

var errTimeLimit = errors.New("stopped at the time limit")

// A figure is what one launch found for one row.
type figure struct {
	value  float64 // microseconds, unless the row has a unit
	allocs float64 // heap objects an operation; only the Go program reports them
}

// launch runs rows once and returns their figures, in order. With an error it
// returns those that were reported before.
func (c contender) launch(ctx context.Context, rows []row, budget, limit time.Duration) ([]figure, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	scratch, err := os.MkdirTemp("", "bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	var hosts *cluster.Cluster
	if rows[0].networked() {
		if hosts, err = startHosts(ctx, rows[0], scratch); err != nil {
			return nil, err
		}
		defer hosts.Close()
	}
	cmd, err := c.command(ctx, rows, budget, hosts)
	if err != nil {
		return nil, err
	}
	cmd.Env = append(cmd.Env, "TMPDIR="+scratch)
	// Hydra can die of SIGPIPE if its input ends after the ranks have gone, so keep it open.
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	var sink byteCounter
	first := rows[0]
	if first.command != nil {
		cmd.Stdout = &sink
	}

	var segments []string
	terminate := cmd.Cancel
	cmd.Cancel = func() error {
		if hosts == nil { // which have a /dev/shm of their own
			segments = namedSegments(cmd.Process.Pid)
		}
		return terminate()
	}

	start := time.Now()
	err = cmd.Run()
	took := time.Since(start)
	late := ctx.Err() != nil
	endOrphans() // any hosts too, which could not end while a launcher in them is unreaped
	for _, path := range segments {
		_ = os.Remove(path) // often gone already
	}

	figures := readFigures(stdout.String(), rows)
	switch {
	case late: // some launchers exit with 0 on SIGTERM
		return figures, fmt.Errorf("%w of %v", errTimeLimit, limit.Round(100*time.Millisecond))
	case err != nil:
		return figures, fmt.Errorf("%w: %s", err, abridge(stderr.String()))
	case first.kind == "output" && sink.bytes != first.ranks*outputBytes:
		return figures, fmt.Errorf("%d bytes of output arrived, not %d", sink.bytes, first.ranks*outputBytes)
	case first.command != nil, first.wall && strings.Contains(stdout.String(), fmt.Sprintf("ranks %d\n", first.ranks)):
		return []figure{{value: took.Seconds() * 1e6}}, nil
	case len(figures) < len(rows):
		return figures, fmt.Errorf("unexpected output %q", abridge(stdout.String()))
	}
	return figures, nil
}

// readFigures finds the rows' lines, "ARGUMENT VALUE [ALLOCS]", among whatever
// else an MPI printed, and stops at the first that is missing.
func readFigures(output string, rows []row) []figure {
	var figures []figure
	for line := range strings.Lines(output) {
		var argument string
		var f figure
		n, _ := fmt.Sscan(line, &argument, &f.value, &f.allocs)
		if n >= 2 && strings.HasSuffix(line, "\n") && len(figures) < len(rows) && argument == rows[len(figures)].argument() {
			figures = append(figures, f)
		}
	}
	return figures
}

// abridge makes one line of both ends of a program's output.
func abridge(output string) string {
	const kept = 40
	words := strings.Fields(output)
	if len(words) > 2*kept {
		words = slices.Replace(words, kept, len(words)-kept, "...")
	}
	return strings.Join(words, " ")
}
