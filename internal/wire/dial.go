package wire

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// A Conn is a TCP connection whose other end has proved that it holds the key.
type Conn struct {
	*Socket
	Peer    int        // the number of the other end
	Route   netip.Addr // the address dialled, on the caller's side
	In, Out *Cipher    // nil unless one of the ends asked for encryption

	proof []byte
	key   []byte // on the answerer's side
}

// Proved reports whether the caller has proved the given key.
func (c *Conn) Proved(key []byte) bool { return hmac.Equal(c.key, key) }

// Prove completes a dialled connection. Until then the other end does not act on it, and
// it can be dropped without a trace.
func (c *Conn) Prove() error { return c.Send(c.proof) }

// Visitor is the number of a caller that comes to inspect, and not as a rank.
const Visitor = 1<<31 - 1

// A Call says whom to dial, and as who.
type Call struct {
	Key      []byte
	From, To int
	Routes   []netip.Addr // at least one
	Port     uint16
	Encrypt  bool
	// Timeout bounds the silence of the other host. A process that is slow to answer,
	// while its kernel is not, is bounded only by the context.
	Timeout time.Duration
}

// Dial tries all routes together, and returns the first on which the right peer answers.
// If none does, the error lists what happened on each.
func (c Call) Dial(ctx context.Context) (*Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		route int
		conn  *Conn
		err   error
	}
	results := make(chan result, len(c.Routes))
	for i, ip := range c.Routes {
		try := func() {
			conn, err := c.insist(ctx, netip.AddrPortFrom(ip, c.Port))
			results <- result{i, conn, err}
		}
		if len(c.Routes) == 1 {
			try()
		} else {
			go try()
		}
	}
	var winner *Conn
	failures := make([]error, len(c.Routes))
	for range c.Routes {
		switch r := <-results; {
		case r.err != nil:
			failures[r.route] = fmt.Errorf("%v: %w", netip.AddrPortFrom(c.Routes[r.route], c.Port), r.err)
		case winner == nil:
			winner = r.conn
			cancel()
		default:
			r.conn.Close()
		}
	}
	if winner != nil {
		return winner, nil
	}
	err := failures[0]
	for _, next := range failures[1:] {
		err = fmt.Errorf("%w; %w", err, next)
	}
	return nil, err
}

// insist dials one address, again and again while it fails as an overloaded network or
// port does.
func (c Call) insist(ctx context.Context, address netip.AddrPort) (*Conn, error) {
	reach, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	for backoff := new(Backoff); ; {
		s, err := connect(reach, address, c.Timeout)
		if err == nil {
			conn := &Conn{Socket: s, Peer: c.To, Route: address.Addr()}
			if err = c.introduce(ctx, conn); err == nil {
				return conn, nil
			}
			s.Close()
		}
		if !transient(err) || !backoff.Pause(reach) {
			return nil, err
		}
	}
}

func transient(err error) bool {
	for _, e := range [...]error{io.EOF, unix.ECONNRESET, unix.EPIPE, unix.ETIMEDOUT, unix.EHOSTUNREACH, unix.EADDRNOTAVAIL, unix.ENOBUFS} {
		if errors.Is(err, e) {
			return true
		}
	}
	return false
}

func (c Call) introduce(ctx context.Context, conn *Conn) error {
	var h handshake
	var answer [helloSize]byte
	stop := conn.Until(ctx)
	err := conn.Send(h.call(c.Key, c.From, c.To, c.Encrypt))
	if err == nil {
		err = conn.Receive(answer[:])
	}
	if !stop() {
		return fmt.Errorf("connected, but got no answer: %w", context.Cause(ctx))
	}
	if err == nil {
		conn.proof, err = h.prove(&answer)
		conn.Out, conn.In = h.ciphers()
	}
	return err
}
