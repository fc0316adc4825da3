// Package wireup turns a process that a launcher started into a rank with transports.
//
// The first rank of each host speaks for it. PMI only introduces that rank to the others
// on its host, and to the first ranks of the two neighbouring hosts. All else travels over
// local sockets and encrypted connections; docs/startup.md has the method and its costs.
package wireup

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/transport/multicast"
	"github.com/tutti-mpi/tutti/internal/wire"
	"github.com/tutti-mpi/tutti/pmi"
	"github.com/tutti-mpi/tutti/rendezvous"
)

// finalizeLimit bounds the wait for the launcher to acknowledge a rank's end.
const finalizeLimit = 30 * time.Second

// A World is one process's place among the ranks of a job.
type World struct {
	Rank, Size int
	AppNum     int    // the index of this program on the launcher's command line, or -1 if unknown
	LocalSize  int    // the ranks on this host, this one included
	Identity   uint64 // drawn at random, and the same on all ranks
	// Transports reach every other rank, best first. They are not open yet, and the caller
	// closes them before the world.
	Transports []transport.Transport
	Multicast  *multicast.Station // nil on one host; the caller closes it likewise

	launcher     *Launcher
	ownsLauncher bool
	lookout      lookout
	directory    *directory         // nil without TCP
	names        []byte             // the roster
	member       *rendezvous.Member // nil unless the world was joined through TUTTI_JOIN
}

// Join enters the world of TUTTI_JOIN, or else the job of the launcher that the environment
// names. With neither, the world has one rank. Closing the world ends the process's session with the
// launcher, and only Tutti's own launcher allows another: see [Launcher].
func Join(ctx context.Context, getenv func(string) string, settings *setting.Values) (*World, error) {
	if settings.Join != "" {
		return enrol(ctx, getenv, settings)
	}
	connecting, cancel := limit(ctx, settings.StartTimeout)
	defer cancel()
	l, err := Connect(connecting, getenv)
	if err != nil {
		return nil, err
	}
	w, err := l.Join(ctx, settings)
	if err != nil {
		l.abandon()
		return nil, err
	}
	w.ownsLauncher = true
	return w, nil
}

// Host returns a number that ranks have in common if they run on the same host.
func (w *World) Host(rank int) int { return w.launcher.host(rank) }

// Client returns the session with the launcher, or nil if there is none.
func (w *World) Client() *pmi.Client { return w.launcher.client }

// Abort is [Launcher.Abort].
func (w *World) Abort(code int, message string) { w.launcher.Abort(code, message) }

// ReportLost tells the launcher that a rank has died, so that it blames that rank and not
// this one if both fail. It never waits, and is safe from any goroutine.
func (w *World) ReportLost(rank int) {
	if c := w.launcher.client; c != nil {
		c.ReportLost(rank)
	}
}

func (w *World) note(text string) {
	if c := w.launcher.client; c != nil {
		c.Note(text)
	}
}

// Close releases the world.
func (w *World) Close() error {
	w.lookout.close()
	if w.directory.close(); w.member != nil {
		w.member.Close()
	}
	if w.ownsLauncher {
		return w.launcher.Close()
	}
	return nil
}

// A Launcher is a process's session with whatever started it. Hydra and Slurm allow one
// such session in the life of a process, and take a rank that exits without closing it for
// failed. A process that joins its job several times therefore keeps one Launcher.
type Launcher struct {
	client *pmi.Client // nil in a world of one
	server server
	appNum int
	host   func(rank int) int

	mu     sync.Mutex // held for a whole Join
	joins  int
	closed bool
}

// Connect opens a session with the launcher that the environment names, if any. It does
// not wait for other ranks.
func Connect(ctx context.Context, getenv func(string) string) (*Launcher, error) {
	l := &Launcher{appNum: -1, host: func(int) int { return 0 }}
	connect := pmi.Connect
	if mayHaveRing(getenv) {
		connect = pmi.Connect2
	}
	var err error
	switch l.client, err = connect(ctx, getenv); {
	case errors.Is(err, pmi.ErrTaken): // the child of a rank
		return l, nil
	case errors.Is(err, pmi.ErrNoServer):
		err = checkAlone(getenv, os.Args)
	case err == nil:
		l.server = serverOf(l.client.JobName(), getenv)
		err = l.describe(ctx)
	}
	if err != nil {
		l.abandon()
		return nil, fault.New(fault.Other, "%w", err)
	}
	return l, nil
}

// describe asks for what stays the same from one world to the next.
func (l *Launcher) describe(ctx context.Context) (err error) {
	if l.appNum, err = l.client.AppNum(ctx); err != nil || l.client.Size() == 1 {
		return err
	}
	mapping, err := l.client.Mapping(ctx)
	if errors.Is(err, pmi.ErrNotFound) {
		l.host = ownHost
		return nil
	}
	l.host = mapping.Host
	return err
}

// ownHost stands in for a mapping that the launcher cannot give. It costs speed only: the
// ranks of a host then use TCP.
func ownHost(rank int) int { return rank }

// Join makes a new world of all the job's ranks, each of which must call it in turn.
// Worlds are independent, and may overlap in time.
func (l *Launcher) Join(ctx context.Context, settings *setting.Values) (*World, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, fault.New(fault.Other, "the session with the launcher has ended")
	}
	w := l.alone(settings)
	if l.client == nil {
		w.lookout.open(uniqueText(), 0, 1, l.host)
		return w, nil
	}
	if w.lookout.open(l.client.JobName(), l.client.Rank(), l.client.Size(), l.host); l.client.Size() == 1 {
		return w, nil
	}
	l.joins++
	s := &seat{layout: survey(l.host, l.client.Rank(), l.client.Size()), settings: settings}
	var meet meeting = storeMeeting{l.client, l.joins, s.layout}
	if l.server != otherServer {
		meet = ringMeeting{l.client, l.joins, s.layout, l.server == tuttiServer}
	}
	return w.connect(ctx, s, meet)
}

// alone returns a world of one.
func (l *Launcher) alone(settings *setting.Values) *World {
	return &World{Size: 1, LocalSize: 1, Identity: rand.Uint64(), AppNum: l.appNum, launcher: l, names: encodeRoster([]Run{{1, settings.Name}})}
}

// connect makes a world of one into that of the seat.
func (w *World) connect(ctx context.Context, s *seat, meet meeting) (_ *World, err error) {
	w.Rank, w.Size, w.LocalSize = s.rank, s.size, s.members.Size()
	s.visit = w.lookout.visit
	if w.Transports, w.directory, err = s.join(ctx, meet); err != nil {
		w.lookout.close()
		class := fault.Other
		if cause, ok := errors.AsType[*failure](err); ok {
			class = cause.class
		} else if ctx.Err() != nil {
			class, err = fault.Canceled, fmt.Errorf("%w: %w", ctx.Err(), err)
		}
		return nil, fault.New(class, "rank %d cannot join its job: %w", w.Rank, err)
	}
	w.lookout.connect(s)
	w.Multicast = s.station(w.note)
	w.names, w.Identity = s.names, binary.LittleEndian.Uint64(wire.Derive(s.secret, "identity"))
	return w, nil
}

// Abort writes the message, if any, to standard error and asks the launcher to end the job
// with the code. The caller should then exit. It is safe from any goroutine.
func (l *Launcher) Abort(code int, message string) {
	if message != "" {
		fmt.Fprintln(os.Stderr, message)
	}
	if l.client != nil {
		_ = l.client.Abort(code) // if the launcher is gone, so is the job
	}
}

// Close tells the launcher that this rank ends in good order. Closing twice is harmless.
func (l *Launcher) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	again := l.closed
	if l.closed = true; again || l.client == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), finalizeLimit)
	defer cancel()
	if err := l.client.Finalize(ctx); err != nil {
		return fault.New(fault.Other, "%w", err)
	}
	return nil
}

// abandon lets go of a launcher after a failure, which it is left to see. Hydra kills the
// job as soon as the socket closes, so that stays open until the process has had its say
// and exits.
func (l *Launcher) abandon() { l.client = nil }

// limit bounds ctx by the start time-out.
func limit(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, errTimeout)
}

var errTimeout = errors.New("TUTTI_START_TIMEOUT has passed")
