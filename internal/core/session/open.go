package session

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/inspect"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport/inproc"
	"github.com/tutti-mpi/tutti/internal/transport/shm"
	"github.com/tutti-mpi/tutti/internal/wireup"
)

type preparedKey struct{}

// Prepared returns a context for which Open returns s. It is how mpitest hands its ranks
// to mpi.Init.
func Prepared(ctx context.Context, s *Session) context.Context {
	return context.WithValue(ctx, preparedKey{}, s)
}

// Open joins the job that the environment describes. Closing the session also ends the
// process's dealings with the launcher.
func Open(ctx context.Context, getenv func(string) string) (*Session, error) {
	if s, ok := ctx.Value(preparedKey{}).(*Session); ok {
		return s, nil
	}
	return Join(ctx, getenv, func(ctx context.Context, settings *setting.Values) (*wireup.World, error) {
		return wireup.Join(ctx, getenv, settings)
	})
}

// Join starts a session in the world that join makes, such as a wireup.Launcher's Join.
func Join(ctx context.Context, getenv func(string) string, join func(context.Context, *setting.Values) (*wireup.World, error)) (*Session, error) {
	settings, err := setting.Load(getenv)
	if err != nil {
		return nil, err
	}
	if err := CheckAlgorithms(settings.Algorithms); err != nil {
		return nil, err
	}
	world, err := join(ctx, settings)
	if err != nil {
		return nil, err
	}
	cfg := engine.Config{Self: world.Rank, Size: world.Size, World: world.Identity, Algorithms: settings.Algorithms, Lost: world.ReportLost}
	cfg.Multicast = world.Multicast
	for _, t := range world.Transports {
		if host, ok := t.(*shm.Transport); ok {
			ctx, cancel := context.WithTimeout(ctx, settings.StartTimeout)
			var processors int
			processors, err = host.Processors(ctx)
			cancel()
			cfg.Local, cfg.Crowded = host, world.LocalSize > processors
		} else {
			cfg.Remote = append(cfg.Remote, t)
		}
	}
	if err != nil {
		for _, t := range world.Transports {
			err = errors.Join(err, t.Close(false))
		}
		return nil, errors.Join(err, world.Close())
	}
	if cfg.Local == nil {
		cfg.Local = inproc.New(group.Range(world.Rank, 1, 1))[0]
		cfg.Crowded = world.LocalSize > 1 && world.LocalSize > min(runtime.NumCPU(), sys.CPUQuota())
	}
	s := New(cfg, world.Host)
	world.Show(func(brief bool) inspect.Rank { return s.Engine.Inspect(brief, true) })
	s.Names.Settings, s.Names.Roster = settings, world.Names
	s.AppNum, s.Abort, s.leave = world.AppNum, world.Abort, world.Close
	s.Guests.Settings, s.Guests.Spread = settings, world.LocalSize < world.Size
	if client := world.Client(); client != nil {
		if s.Desk.Launcher = client; client.Spawned() {
			if s.Parent, err = s.Desk.Parent(ctx, s.World); err != nil {
				_ = s.Engine.Kill() // and the launcher is left to see the failure
				return nil, err
			}
		}
	}
	return s, nil
}

// CheckAlgorithms refuses a name that is not that of a collective algorithm.
func CheckAlgorithms(names []string) error {
	for _, name := range names {
		if known := plan.Names(); !slices.Contains(known, name) {
			return fault.New(fault.Arg, "there is no collective algorithm %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}
