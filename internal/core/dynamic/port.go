// Package dynamic joins groups that share no communicator: through a port, through a socket
// of the user's, or by starting one of them.
package dynamic

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/derive"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/wire"
)

const (
	namePrefix = "tutti-port:"
	maxName    = 255 // what MPICH's ABI has room for
	secretSize = 16
	// maxMessage holds the cards of over two million ranks.
	maxMessage = 1 << 30
)

// An address is what a port's name says.
type address struct {
	site   wire.Site // empty if it listens on loopback alone
	port   uint16
	secret []byte
}

// name leaves out the last addresses of a host that has too many.
func (a address) name() string {
	for ; ; a.site = a.site[:len(a.site)-1] {
		b := wire.AppendBytes(wire.AppendNumber(a.site.Append(nil), int(a.port)), a.secret)
		if name := namePrefix + base64.RawURLEncoding.EncodeToString(b); len(name) <= maxName {
			return name
		}
	}
}

// parseName does not quote the name in its error, since a damaged one may still hold the secret.
func parseName(name string) (address, error) {
	text, ok := strings.CutPrefix(strings.TrimSpace(name), namePrefix)
	b, err := base64.RawURLEncoding.DecodeString(text)
	d := wire.Decode(b)
	site, port, secret := d.Site(), d.Number(), d.Bytes()
	if !ok || err != nil || d.Finish() != nil || port > math.MaxUint16 || len(secret) != secretSize {
		return address{}, fault.New(fault.Port, "the name, of %d bytes, is not a whole one that Tutti has given out; those begin with %s", len(name), namePrefix)
	}
	return address{site, uint16(port), secret}, nil
}

// A port keeps the callers that have proved its secret until they are accepted.
type port struct {
	gate    wire.Gate
	callers chan *wire.Conn
	closed  chan struct{}
}

// A Desk holds a process's ports and the means to start others. It is safe for use from
// any goroutine, once its fields are set.
type Desk struct {
	*comm.Process
	Launcher Launcher // or nil

	mu      sync.Mutex
	ports   map[string]*port
	tethers map[*tether]bool
	closed  bool
}

// Open opens a port, and returns its name.
func (d *Desk) Open() (string, error) { return d.open(d.Guests.Wide()) }

func (d *Desk) open(wide bool) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return "", errClosed()
	}
	listener, site, number, err := d.Guests.Listen(wide)
	if err != nil {
		return "", err
	}
	a := address{site, number, make([]byte, secretSize)}
	_, _ = rand.Read(a.secret) // never fails
	p := &port{callers: make(chan *wire.Conn), closed: make(chan struct{})}
	p.gate = wire.Gate{Keys: [][]byte{a.secret}, Encrypt: true, Admit: func(conn *wire.Conn) {
		select {
		case p.callers <- conn:
		case <-p.closed:
			conn.Close()
		}
	}}
	p.gate.Serve(listener)
	if d.ports == nil {
		d.ports = map[string]*port{}
	}
	d.ports[a.name()] = p
	return a.name(), nil
}

func errClosed() error { return fault.New(fault.Session, "the session is closed") }

func (d *Desk) find(name string, remove bool) (*port, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.ports[strings.TrimSpace(name)]
	if p == nil {
		return nil, fault.New(fault.Port, "this process has no open port of that name")
	}
	if remove {
		delete(d.ports, strings.TrimSpace(name))
	}
	return p, nil
}

// ClosePort closes a port. The calls that wait to be accepted there, or to accept, fail.
func (d *Desk) ClosePort(name string) error {
	p, err := d.find(name, true)
	if err == nil {
		p.close()
	}
	return err
}

func (p *port) close() {
	close(p.closed)
	p.gate.Close()
}

// Close closes all ports, and lets the spawned processes run on.
func (d *Desk) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.ports {
		p.close()
	}
	for t := range d.tethers {
		t.release()
	}
	d.ports, d.tethers, d.closed = nil, nil, true
}

// A Target is where groups meet.
type Target struct {
	Port string
	// Timeout bounds the wait for the other group. By default Accept has none, and Connect
	// has TUTTI_START_TIMEOUT.
	Timeout time.Duration
}

// Accept returns an intercommunicator to the next group that connects to a port. Only the
// root, which has opened the port, asks for the target.
func (d *Desk) Accept(ctx context.Context, c *comm.Comm, root int, target func() (Target, error)) (*comm.Comm, error) {
	return meet(ctx, c, root, true, func() (*wire.Conn, error) {
		t, err := target()
		if err != nil {
			return nil, err
		}
		ctx, cancel := within(ctx, t.Timeout, fault.New(fault.Port, "nobody has connected in %v", t.Timeout))
		defer cancel()
		return d.answer(ctx, t.Port)
	})
}

func within(ctx context.Context, timeout time.Duration, cause error) (context.Context, context.CancelFunc) {
	if timeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, timeout, cause)
}

// ended returns why ctx has ended: an error of ours, or else the caller's cancellation.
func ended(ctx context.Context) error {
	if own, ok := errors.AsType[*fault.Error](context.Cause(ctx)); ok {
		return own
	}
	return fault.New(fault.Canceled, "%w", context.Cause(ctx))
}

// answer returns the first caller that still waits: it sends an empty message, and the caller one back.
func (d *Desk) answer(ctx context.Context, name string) (*wire.Conn, error) {
	p, err := d.find(name, false)
	for err == nil {
		select {
		case conn := <-p.callers:
			if _, err := swap(ctx, conn, true, nil); err == nil {
				return conn, nil
			}
			conn.Close()
		case <-p.closed:
			err = fault.New(fault.Port, "the port has been closed")
		case <-ctx.Done():
			err = ended(ctx)
		}
	}
	return nil, err
}

// Connect returns an intercommunicator to the group that accepts at a port. Only the root
// asks for the target.
func (d *Desk) Connect(ctx context.Context, c *comm.Comm, root int, target func() (Target, error)) (*comm.Comm, error) {
	return meet(ctx, c, root, false, func() (*wire.Conn, error) {
		t, err := target()
		if err != nil {
			return nil, err
		}
		timeout := cmp.Or(t.Timeout, d.Guests.Settings.StartTimeout)
		ctx, cancel := within(ctx, timeout, fault.New(fault.Port, "nobody has accepted at the port in %v", timeout))
		defer cancel()
		conn, err := d.call(ctx, t.Port)
		if err != nil && ctx.Err() != nil {
			err = ended(ctx)
		}
		return conn, err
	})
}

func (d *Desk) call(ctx context.Context, name string) (*wire.Conn, error) {
	a, err := parseName(name)
	if err != nil {
		return nil, err
	}
	here, err := d.Guests.Site()
	if err != nil {
		return nil, err
	}
	call := wire.Call{Key: a.secret, Routes: here.Routes(a.site), Port: a.port, Encrypt: true, Timeout: d.Guests.Settings.PeerTimeout}
	conn, err := call.Dial(ctx)
	if err != nil && a.site == nil {
		return nil, fault.New(fault.Port, "the port is closed, or is on another host, where it needs TUTTI_INTERFACE to be open beyond loopback: %w", err)
	} else if err != nil {
		return nil, fault.New(fault.Port, "the port is closed or out of reach: %w", err)
	}
	if err = conn.Prove(); err == nil {
		_, err = swap(ctx, conn, false, nil)
	}
	if err != nil {
		conn.Close()
		return nil, fault.New(fault.Port, "the port was closed before this call was accepted: %w", err)
	}
	return conn, nil
}

// swap trades messages. One end speaks first, so that two long ones cannot block each other.
func swap(ctx context.Context, conn *wire.Conn, first bool, out []byte) (in []byte, err error) {
	defer conn.Until(ctx)()
	if first {
		err = conn.SendMessage(out)
	}
	if err == nil {
		in, err = conn.ReceiveMessage(maxMessage)
	}
	if err == nil && !first {
		err = conn.SendMessage(out)
	}
	return in, err
}

func lineError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ended(ctx)
	}
	return fault.New(fault.ProcFailed, "the root of the other group is lost: %w", err)
}

// meet makes an intercommunicator over the connection that the root gets.
func meet(ctx context.Context, c *comm.Comm, root int, first bool, get func() (*wire.Conn, error)) (*comm.Comm, error) {
	if root < 0 || root >= c.Size() {
		return nil, fault.New(fault.Root, "root %d is not between 0 and %d", root, c.Size()-1)
	}
	var conn *wire.Conn
	made, err := derive.Across(ctx, c, root, func() (line derive.Line, err error) {
		if conn, err = get(); err != nil {
			return line, err
		}
		return derive.Line{Far: conn.Route.IsValid() && !conn.Route.IsLoopback(), Swap: func(ctx context.Context, out []byte) ([]byte, error) {
			in, err := swap(ctx, conn, first, out)
			return in, lineError(ctx, err)
		}}, nil
	})
	if conn != nil {
		conn.Close()
	}
	return made, err
}
