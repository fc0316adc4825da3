package tcp

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// After the handshake the answerer sends one byte, which settles whether this is the
// pair's connection. When two calls cross, the first to be proved wins; if both are
// proved already, the lower rank's does.
type verdict byte

const (
	accepted verdict = iota
	crossed          // the answerer's own call wins
	rejected         // the pair has had its connection
)

type phase uint8

const (
	idle phase = iota
	dialing
	proved // our call may be accepted at any moment, so it can no longer be dropped
	settled
)

// judge decides on a peer's proved call.
func judge(own phase, self, peer int) verdict {
	switch {
	case own == settled:
		return rejected
	case own == proved && self < peer:
		return crossed
	}
	return accepted
}

const (
	// maxDials is how many calls a process starts at once.
	maxDials = 32
	// dialPatience is how long a slow call keeps others waiting, and how long the loser of
	// a crossing waits for the winner before it calls again.
	dialPatience = time.Second
)

var errRejected = errors.New("it has given this rank up")

// An arrival is a connection, or the reason that there will be none.
type arrival struct {
	peer    int
	fd      int
	in, out *wire.Cipher
	err     error
}

type pair struct {
	phase  phase
	cancel context.CancelFunc // of our call
}

// A connector settles one arrival for every peer that calls or is called. Its methods
// are safe from any goroutine.
type connector struct {
	Config
	announce func()
	turns    chan struct{}
	calls    sync.WaitGroup

	mu       sync.Mutex
	gates    []*wire.Gate // none before start
	pairs    map[int]pair
	routes   map[int]netip.Addr // by host, the one that has worked
	arrivals []arrival
}

func newConnector(config Config, announce func()) *connector {
	return &connector{
		Config: config, announce: announce, turns: make(chan struct{}, maxDials),
		pairs: map[int]pair{}, routes: map[int]netip.Addr{},
	}
}

func (c *connector) serves(peer int) bool {
	return (c.Guests != nil || peer >= 0 && peer < c.Size && peer != c.Self) && c.Reaches(peer)
}

func (c *connector) next() int     { return (c.Self + 1) % c.Size }
func (c *connector) previous() int { return (c.Self + c.Size - 1) % c.Size }

func (c *connector) beside(peer int) bool {
	if c.Guests != nil {
		return c.Guests.Watches(peer)
	}
	return peer == c.next() || peer == c.previous()
}

// order returns two numbers that compare as this process and a peer do at both ends.
func (c *connector) order(peer int) (self, other int) {
	switch {
	case c.Guests == nil:
		return c.Self, peer
	case c.Guests.Precedes(peer):
		return 0, 1
	}
	return 1, 0
}

func (c *connector) start() {
	if c.serve(c.Listener); c.Guests == nil {
		c.dial(c.next())
	}
}

func (c *connector) serve(listener *wire.Socket) {
	gate := &wire.Gate{Keys: [][]byte{c.Secret}, Self: c.Self, Encrypt: c.Encrypt, Admit: c.admit}
	if c.Guests != nil {
		gate.KeysOf, gate.Admit = c.guestKeys, c.admitGuest
	}
	gate.Serve(listener)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gates = append(c.gates, gate)
}

// stop ends all calls and closes the port. In good order it first completes the calls that
// a peer could mistake for a death: the proved ones, and those with the ring neighbours.
func (c *connector) stop(orderly bool) {
	if c.gates == nil {
		c.Listener.Close()
		return
	}
	if orderly && c.Guests == nil {
		c.dial(c.previous())
	}
	c.mu.Lock()
	for peer, p := range c.pairs {
		if needed := orderly && (p.phase == proved || c.beside(peer)); p.cancel != nil && !needed {
			p.cancel()
		}
	}
	c.mu.Unlock()
	c.calls.Wait()
	for _, gate := range c.gates {
		gate.Close()
	}
}

// take returns the arrivals since the last call.
func (c *connector) take() (arrivals []arrival) {
	c.mu.Lock()
	defer c.mu.Unlock()
	arrivals, c.arrivals = c.arrivals, nil
	return arrivals
}

// dial calls peer in the background, unless the pair is on its way already.
func (c *connector) dial(peer int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pairs[peer].phase != idle || !c.serves(peer) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), max(c.Patience, c.HostTimeout))
	c.pairs[peer] = pair{dialing, cancel}
	c.calls.Go(func() {
		defer cancel()
		conn, err := c.call(ctx, peer)
		c.mu.Lock()
		first := c.pairs[peer].phase != settled
		c.pairs[peer] = pair{phase: settled}
		c.mu.Unlock()
		if first {
			c.arrive(peer, conn, err)
		} else if conn != nil {
			conn.Close()
		}
	})
}

// call returns a connection that peer has accepted.
func (c *connector) call(ctx context.Context, peer int) (*wire.Conn, error) {
	for backoff := new(wire.Backoff); ; {
		conn, err := c.reach(ctx, peer)
		if err != nil {
			return nil, err
		}
		v, err := c.propose(ctx, conn)
		if err == nil && v == accepted {
			return conn, nil
		}
		conn.Close()
		if err == nil && v != crossed {
			return nil, errRejected
		}
		if err == nil {
			select {
			case <-ctx.Done():
			case <-time.After(dialPatience):
			}
		}
		if !backoff.Pause(ctx) {
			return nil, errors.Join(err, ctx.Err())
		}
	}
}

// reach returns a connection on which peer has proved itself.
func (c *connector) reach(ctx context.Context, peer int) (*wire.Conn, error) {
	select {
	case c.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	endTurn := sync.OnceFunc(func() { <-c.turns })
	defer endTurn()
	defer time.AfterFunc(dialPatience, endTurn).Stop()

	address, err := c.Locate(peer)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	if route, known := c.routes[address.Host]; known {
		address.Routes = []netip.Addr{route}
	}
	c.mu.Unlock()
	call := wire.Call{
		Key: c.Secret, From: c.Self, To: peer, Routes: address.Routes, Port: address.Port,
		Encrypt: c.Encrypt, Timeout: c.HostTimeout,
	}
	if c.Guests != nil {
		call.Key, call.From, call.To = c.Guests.Key(peer), c.Guests.Sign(), c.Self
	}
	conn, err := call.Dial(ctx)
	if err == nil {
		conn.Peer = peer
		c.mu.Lock()
		c.routes[address.Host] = conn.Route
		c.mu.Unlock()
	}
	return conn, err
}

// propose proves the call and waits for the verdict.
func (c *connector) propose(ctx context.Context, conn *wire.Conn) (verdict, error) {
	if !c.enter(ctx, conn.Peer, proved) {
		return 0, ctx.Err()
	}
	defer conn.Until(ctx)()
	var answer [1]byte
	err := conn.Prove()
	if err == nil {
		err = conn.Receive(answer[:])
	}
	if err != nil || verdict(answer[0]) != accepted {
		c.enter(ctx, conn.Peer, dialing)
	}
	return verdict(answer[0]), err
}

// enter moves our call to the next phase, unless it has been cancelled.
func (c *connector) enter(ctx context.Context, peer int, next phase) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	c.pairs[peer] = pair{next, c.pairs[peer].cancel}
	return true
}

// admit answers a peer's proved call.
func (c *connector) admit(conn *wire.Conn) {
	if conn.Peer == wire.Visitor && c.Visit != nil {
		c.Visit(conn)
		return
	}
	v := rejected
	if c.serves(conn.Peer) {
		self, other := c.order(conn.Peer)
		c.mu.Lock()
		own := c.pairs[conn.Peer]
		if v = judge(own.phase, self, other); v == accepted {
			c.pairs[conn.Peer] = pair{phase: settled}
			if own.cancel != nil {
				own.cancel()
			}
		}
		c.mu.Unlock()
	}
	_ = conn.Send([]byte{byte(v)}) // the data path finds a failure again
	if v == accepted {
		c.arrive(conn.Peer, conn, nil)
	} else {
		conn.Close()
	}
}

func (c *connector) arrive(peer int, conn *wire.Conn, err error) {
	a := arrival{peer: peer}
	if err == nil {
		a.in, a.out = conn.In, conn.Out
		a.fd, err = conn.Detach()
	}
	// A rank that closes in good order first connects to its ring neighbours, so for them
	// a closed port is a death.
	closed := errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, wire.ErrRefused) || errors.Is(err, errRejected)
	if closed && !c.beside(peer) {
		a.err = fmt.Errorf("%w (%w)", transport.ErrAbsent, err)
	} else if err != nil {
		a.err = fmt.Errorf("it cannot be reached: %w", err)
	}
	c.mu.Lock()
	c.arrivals = append(c.arrivals, a)
	c.mu.Unlock()
	c.announce()
}
