// Command bench times Tutti beside the other MPIs that are installed, and says
// which speed targets are met. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tutti-mpi/tutti/bench/internal/size"
	"github.com/tutti-mpi/tutti/test/peer"
)

type options struct {
	rows               *regexp.Regexp
	ours, peers, plot  string
	sizes, ranks       []int
	rounds             int
	budget, limit      time.Duration
	list               bool
	buildOnly, noBuild bool
	markdown, each     bool
}

func parseFlags() *options {
	o := &options{rows: regexp.MustCompile("")}
	flag.Func("rows", "run the rows whose names, GROUP/RANKS/KIND:SIZE, match this `regexp`", func(text string) (err error) {
		o.rows, err = regexp.Compile(text)
		return err
	})
	flag.BoolVar(&o.list, "list", false, "print the rows' names and stop")
	flag.StringVar(&o.ours, "ours", fromGo+","+fromC, "Tutti's columns; may be empty")
	flag.StringVar(&o.peers, "peers", "installed", fmt.Sprintf("a comma-separated `list` out of %v; may be empty", peer.MPIs()))
	flag.Func("sizes", "run the rows at these sizes instead, as in `3,1000,70K`", positives(&o.sizes))
	flag.Func("ranks", "run the collective and start rows at these rank counts instead, as in `3,5,7`", positives(&o.ranks))
	flag.IntVar(&o.rounds, "rounds", 5, "launches of each contender behind a median")
	flag.DurationVar(&o.budget, "time", 50*time.Millisecond, "time spent on one row in one launch")
	flag.DurationVar(&o.limit, "limit", 0, "time limit of one launch (default: by its rows and ranks)")
	flag.BoolVar(&o.buildOnly, "build-only", false, "build the programs into build/bench and stop")
	flag.BoolVar(&o.noBuild, "no-build", false, "time the programs as they were last built")
	flag.BoolVar(&o.markdown, "markdown", false, "print Markdown")
	flag.BoolVar(&o.each, "each", false, "add a column for each peer")
	flag.StringVar(&o.plot, "plot", "", "instead of the rows, compare the ways to broadcast between hosts, and draw them in this SVG `file`")
	flag.Parse()
	if o.plot != "" {
		o.ours, o.peers = fromGo, ""
	}
	return o
}

func positives(into *[]int) func(string) error {
	return func(list string) error {
		for _, text := range split(list) {
			n, err := size.Parse(text)
			if err != nil {
				return err
			}
			if n == 0 {
				return errors.New("0 is not allowed")
			}
			*into = append(*into, n)
		}
		return nil
	}
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, parseFlags())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o *options) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; choose rows with -rows", flag.Arg(0))
	}
	if o.rounds < 1 || o.budget <= 0 {
		return errors.New("-rounds and -time must be positive")
	}
	rows, err := choose(o.rows, o.sizes, o.ranks)
	if err != nil {
		return err
	}
	if o.list {
		for _, r := range rows {
			fmt.Println(r.name())
		}
		return nil
	}
	c := &contest{rounds: o.rounds, budget: o.budget, limit: o.limit, progress: os.Stderr}
	if _, err := peer.Find(peer.MPI4Py); err != nil && slices.ContainsFunc(rows, row.python) {
		rows, c.notes = slices.DeleteFunc(rows, row.python), append(c.notes, "No python rows: "+err.Error())
	}
	if err := networkAbsent(); err != nil && slices.ContainsFunc(rows, row.networked) {
		rows, c.notes = slices.DeleteFunc(rows, row.networked), append(c.notes, "No rows with several hosts: "+err.Error())
	}
	if err := c.enrol(ctx, o); err != nil || o.buildOnly {
		return err
	}
	if err := adoptOrphans(); err != nil {
		return err
	}
	if o.plot != "" {
		return c.plot(ctx, o.plot)
	}
	c.run(ctx, rows)
	c.report(os.Stdout, rows, o.markdown, o.each)
	if c.failed {
		return errors.New("a launch of Tutti did not finish")
	}
	return context.Cause(ctx)
}

// enrol finds the contenders and builds their programs.
func (c *contest) enrol(ctx context.Context, o *options) error {
	root, err := peer.Root()
	if err != nil {
		return err
	}
	for _, name := range split(o.ours) {
		if name != fromGo && name != fromC {
			return fmt.Errorf("-ours: %q is neither %s nor %s", name, fromGo, fromC)
		}
		c.contenders = append(c.contenders, contender{name: name, root: root})
	}
	// Those that yield the core come first, and so set the time limit for those that spin.
	wanted := []string{string(peer.Intel), string(peer.OpenMPI), string(peer.MPICH), string(peer.MVAPICH), string(peer.Debian)}
	if o.peers != "installed" {
		wanted = split(o.peers)
	}
	for _, name := range wanted {
		switch p, err := peer.Find(peer.Name(name)); {
		case err == nil:
			c.contenders = append(c.contenders, contender{name: name, peer: p, root: root})
		case o.peers == "installed":
			c.notes = append(c.notes, name+" is not installed")
		default:
			return err
		}
	}
	if o.noBuild {
		return nil
	}
	if err := os.MkdirAll(filepath.Join(root, "build", "bench"), 0o755); err != nil {
		return err
	}
	for _, who := range c.contenders {
		if err := who.build(ctx); err != nil {
			return err
		}
	}
	return nil
}
