// Package mpitest runs the ranks of an MPI program as goroutines of a test. They use the
// real engine, on memory that the race detector can see, and need no launcher.
package mpitest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/internal/core/session"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/inspect"
	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/transport/inproc"
	"github.com/tutti-mpi/tutti/mpi"
)

// An Option changes how [Run] sets up its world.
type Option func(*options)

type options struct {
	algorithms []string
	unbuffered bool
	perHost    int
	patience   time.Duration
}

// Unbuffered makes every standard send wait for its receive, as MPI allows any to.
// It exposes programs that work only while their messages are small.
func Unbuffered() Option { return func(o *options) { o.unbuffered = true } }

// Algorithms forces collective algorithms, as TUTTI_ALGORITHM does.
func Algorithms(names ...string) Option { return func(o *options) { o.algorithms = names } }

// RanksPerHost makes each n consecutive ranks look like a host of their own.
func RanksPerHost(n int) Option { return func(o *options) { o.perHost = n } }

// Patience sets how long all ranks must have been waiting, with nothing happening, for that
// to count as a deadlock. The default is 2 s. Raise it if a rank waits in one goroutine
// while another of its goroutines takes longer than that over something else.
func Patience(d time.Duration) Option { return func(o *options) { o.patience = d } }

// Run calls body on each of size ranks, and returns when all have. It fails the test if a
// rank returns an error or panics, and then cancels the others' context. If the ranks
// deadlock, it fails the test with the report that "tutti inspect" would give.
func Run(tb testing.TB, size int, body func(ctx context.Context, world *mpi.Comm) error, opts ...Option) {
	tb.Helper()
	if err := Try(tb.Context(), size, body, opts...); err != nil {
		tb.Fatal(err)
	}
}

// Try is [Run] for examples and for tests that expect a failure: it returns the first one.
func Try(ctx context.Context, size int, body func(ctx context.Context, world *mpi.Comm) error, opts ...Option) error {
	o := options{perHost: size, patience: 2 * time.Second}
	for _, set := range opts {
		set(&o)
	}
	if size < 1 || o.perHost < 1 || o.patience <= 0 {
		return fmt.Errorf("mpitest: %d ranks, %d a host and a patience of %v: each must be positive", size, o.perHost, o.patience)
	}
	if err := session.CheckAlgorithms(o.algorithms); err != nil {
		return err
	}
	ranks := connect(size, o)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var once sync.Once
	var first error
	fail := func(err error) { once.Do(func() { first = err; stop() }) }

	var running sync.WaitGroup
	for _, r := range ranks {
		running.Go(func() { r.run(ctx, body, fail) })
	}
	finished := make(chan struct{})
	go func() { running.Wait(); close(finished) }()
	if stuck(ranks, o.patience, finished) {
		fail(deadlock(ranks))
		for _, r := range ranks {
			_ = r.Engine.Kill() // frees the calls that have another context; it may be closed
		}
	}
	<-finished
	return first
}

type rank struct {
	*session.Session
	returned atomic.Bool
}

func connect(size int, o options) []*rank {
	var network, host []transport.Local
	if o.perHost < size {
		network = inproc.New(group.Range(0, 1, size))
	}
	ranks, world := make([]*rank, size), rand.Uint64()
	for i := range ranks {
		if i%o.perHost == 0 {
			host = inproc.New(group.Range(i, 1, min(o.perHost, size-i)))
		}
		cfg := engine.Config{
			Self: i, Size: size, World: world, Local: goroutines{host[i%o.perHost]}, Crowded: size > runtime.GOMAXPROCS(0),
			Algorithms: o.algorithms, Unbuffered: o.unbuffered,
		}
		if network != nil {
			cfg.Remote = []transport.Transport{network[i]}
		}
		ranks[i] = &rank{Session: session.New(cfg, func(peer int) int { return peer / o.perHost })}
	}
	return ranks
}

// goroutines is a host whose ranks wait for goroutines, even if it has only one.
type goroutines struct{ transport.Local }

func (goroutines) Yield() { runtime.Gosched() }

type rankKey struct{}

func (r *rank) run(ctx context.Context, body func(context.Context, *mpi.Comm) error, fail func(error)) {
	err := errors.New("its goroutine exited, as by t.Fatal")
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		if err != nil {
			fail(fmt.Errorf("rank %d: %w", r.Engine.Self, err))
		}
		_ = r.Close() // the body may have closed it
		r.returned.Store(true)
	}()
	s, initErr := mpi.Init(session.Prepared(ctx, r.Session), nil)
	if initErr != nil {
		err = initErr
		return
	}
	err = body(context.WithValue(ctx, rankKey{}, r), s.World())
}

// Kill makes the rank whose body was given ctx die, as far as the others can tell.
// Its own calls fail from then on.
func Kill(ctx context.Context) {
	r, ok := ctx.Value(rankKey{}).(*rank)
	if !ok {
		panic("mpitest: Kill needs the context of a rank")
	}
	_ = r.Engine.Kill() // it may be dead already
}

// stuck waits until the ranks have finished, or all that have not are asleep for good.
func stuck(ranks []*rank, patience time.Duration, finished <-chan struct{}) bool {
	const looks = 8
	tick := time.NewTicker(max(patience/looks, time.Microsecond))
	defer tick.Stop()
	var before uint32
	for same := 0; same < looks; {
		select {
		case <-finished:
			return false
		case <-tick.C:
		}
		same++
		var now uint32
		for _, r := range ranks {
			asleep, count := r.Engine.Activity()
			if now += count; !asleep && !r.returned.Load() {
				same = 0
			}
		}
		if now != before {
			same, before = 0, now
		}
	}
	return true
}

func deadlock(ranks []*rank) error {
	states := make([]inspect.Rank, len(ranks))
	for i, r := range ranks {
		states[i] = r.Engine.Inspect(false, false)
	}
	report := inspect.Analyze("", states, 0)
	return errors.New("deadlock: every rank is waiting or has returned\n" + report.Body())
}
