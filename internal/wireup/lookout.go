package wireup

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/internal/inspect"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// A lookout answers those who inspect a world: for its own rank, and as their way to the
// other hosts. Under a launcher it does so from before the world has formed.
type lookout struct {
	rank, size int
	host       func(rank int) int
	door       *inspect.Door
	state      atomic.Pointer[func(brief bool) inspect.Rank]
	network    atomic.Pointer[inspect.Network]
}

// open takes a text that all the ranks of the job know, and those of no other.
func (l *lookout) open(seed string, rank, size int, host func(int) int) {
	l.rank, l.size, l.host = rank, size, host
	l.door = inspect.Open(inspect.JobID(seed), rank, size, l.answer)
}

// uniqueText is the seed of a world of one.
func uniqueText() string { return strconv.FormatUint(rand.Uint64(), 16) }

func (l *lookout) close() {
	if l.door != nil {
		l.door.Close()
	}
}

// Show makes state the source of what inspectors see of this rank.
func (w *World) Show(state func(brief bool) inspect.Rank) { w.lookout.state.Store(&state) }

func (l *lookout) answer(ctx context.Context, request inspect.Request) (ranks []inspect.Rank) {
	if len(request.Ranks) == 0 {
		own := inspect.Rank{Rank: l.rank, Status: inspect.Starting}
		if state := l.state.Load(); state != nil {
			own = (*state)(request.Brief)
		}
		if len(os.Args) > 0 {
			own.Program = os.Args[0]
		}
		return []inspect.Rank{own}
	}
	network, beside := l.network.Load(), request
	beside.Ranks = nil
	request.Ranks = slices.DeleteFunc(request.Ranks, func(rank int) bool {
		if rank < 0 || rank >= l.size {
			return true
		}
		if l.host(rank) == l.host(l.rank) {
			beside.Ranks = append(beside.Ranks, rank)
		}
		return l.host(rank) == l.host(l.rank)
	})
	if beside.Ranks != nil {
		ranks = inspect.Here(ctx, beside)
	}
	if network != nil {
		ranks = append(ranks, network.Ask(ctx, request)...)
	}
	return ranks
}

// visit takes over a connection that another host's lookout has made.
func (l *lookout) visit(conn *wire.Conn) { l.door.Visit(conn) }

// connect lets the lookout call on the ports of a world that has formed.
func (l *lookout) connect(s *seat) {
	if s.directory == nil {
		return
	}
	directory, secret, timeout := s.directory, s.secret, s.settings.PeerTimeout
	l.network.Store(&inspect.Network{Host: s.host, Dial: func(ctx context.Context, rank int) (*wire.Conn, error) {
		address, err := directory.locate(rank)
		if err != nil {
			return nil, err
		}
		call := wire.Call{Key: secret, From: wire.Visitor, To: rank, Routes: address.Routes, Port: address.Port, Encrypt: true, Timeout: timeout}
		conn, err := call.Dial(ctx)
		if err != nil {
			return nil, err
		}
		if err := conn.Prove(); err != nil {
			conn.Close()
			return nil, err
		}
		return conn, nil
	}})
}
