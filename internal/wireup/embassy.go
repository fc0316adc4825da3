package wireup

import (
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// maxAnswer bounds an answer. That of half a million ranks on as many hosts still fits.
const maxAnswer = 256 << 20

// An embassy runs a host's exchange over encrypted connections. Ring neighbours derive their
// key from the public keys on their cards; any other caller has the key from a record.
type embassy struct {
	endpoint
	private  *ecdh.PrivateKey
	listener *wire.Socket
	timeout  time.Duration
}

func openEmbassy(first int, settings *setting.Values) (_ *embassy, err error) {
	e := &embassy{endpoint: endpoint{first: first}, timeout: settings.PeerTimeout}
	if e.site, err = wire.Here(settings.Interfaces); err != nil {
		return nil, fmt.Errorf("choosing addresses by TUTTI_INTERFACE: %w", err)
	}
	if e.private, err = ecdh.X25519().GenerateKey(rand.Reader); err != nil {
		return nil, err
	}
	if e.listener, e.port, err = wire.Listen(e.site.Wildcard(), e.timeout); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *embassy) card() card {
	return card{endpoint: e.endpoint, publicKey: e.private.PublicKey().Bytes()}
}

func (e *embassy) close() { e.listener.Close() }

// neighbour returns how to call the host with the given card, or be called by it.
func (e *embassy) neighbour(text string) (*record, error) {
	c, err := decodeCard(text)
	if err != nil {
		return nil, err
	}
	key, err := wire.PairKey(e.private, c.publicKey, "neighbours")
	return &record{endpoint: c.endpoint, key: key}, err
}

// A caller is a host that has put its question and waits for the answer.
type caller struct {
	*wire.Conn
	step int
}

// trade returns the records of all hosts, this one's first.
func (e *embassy) trade(ctx context.Context, own record, beside neighbours, hosts int) ([]record, error) {
	left, errLeft := e.neighbour(beside.left)
	right, errRight := e.neighbour(beside.right)
	if err := errors.Join(errLeft, errRight); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	callers := make(chan caller)
	gate := &wire.Gate{Keys: [][]byte{own.key, left.key}, Self: e.first, Encrypt: true, Admit: func(conn *wire.Conn) {
		if step, err := hearQuestion(ctx, conn); err == nil {
			select {
			case callers <- caller{conn, step}:
				return
			case <-ctx.Done():
			}
		}
		conn.Close()
	}}
	gate.Serve(e.listener)
	var talks sync.WaitGroup
	waiting := map[int]*wire.Conn{} // by step
	defer func() {
		cancel()
		gate.Close()
		talks.Wait()
		for _, conn := range waiting {
			conn.Close()
		}
	}()

	type reply struct {
		records []byte
		err     error
	}
	replies := make(chan reply, 1)
	x, next := newExchange(hosts, own)
	next.to = right
	var ended <-chan struct{} // nil while our question is open, whose failure says more
	for !x.done() {
		if q := next; q != nil {
			next, ended = nil, nil
			talks.Go(func() {
				records, err := e.ask(ctx, *q)
				replies <- reply{records, err}
			})
		}
		var answers []answer
		var err error
		select {
		case c := <-callers:
			if old := waiting[c.step]; old != nil {
				old.Close()
			}
			waiting[c.step] = c.Conn
			answers, err = x.asked(c.step)
		case r := <-replies:
			if ended, err = ctx.Done(), r.err; err == nil {
				next, answers, err = x.answered(r.records)
			}
		case <-ended:
			err = fmt.Errorf("some hosts have not asked this one for addresses: %w", context.Cause(ctx))
		}
		if err != nil {
			return nil, err
		}
		for _, a := range answers {
			conn := waiting[a.step]
			delete(waiting, a.step)
			talks.Go(func() {
				defer conn.Close()
				defer conn.Until(ctx)()
				_ = conn.SendMessage(a.records) // the caller tries again, or reports it
			})
		}
	}
	talks.Wait()
	return x.result()
}

func hearQuestion(ctx context.Context, conn *wire.Conn) (int, error) {
	defer conn.Until(ctx)()
	message, err := conn.ReceiveMessage(8)
	if err != nil {
		return 0, err
	}
	d := wire.Decode(message)
	return d.Number(), d.Finish()
}

// ask returns the answer to a question. It calls again if the connection breaks, as it does
// when the other host is short of places for callers.
func (e *embassy) ask(ctx context.Context, q question) (records []byte, err error) {
	call := wire.Call{
		Key: q.to.key, From: e.first, To: q.to.first, Routes: e.site.Routes(q.to.site), Port: q.to.port,
		Encrypt: true, Timeout: e.timeout,
	}
	for backoff := new(wire.Backoff); ; {
		var conn *wire.Conn
		if conn, err = call.Dial(ctx); err != nil {
			break
		}
		stop := conn.Until(ctx)
		if err = errors.Join(conn.Prove(), conn.SendMessage(wire.AppendNumber(nil, q.step))); err == nil {
			records, err = conn.ReceiveMessage(maxAnswer)
		}
		stop()
		conn.Close()
		if err = causeOf(ctx, err); err == nil {
			return records, nil
		}
		if !backoff.Pause(ctx) {
			break
		}
	}
	return nil, fmt.Errorf("no addresses from the host of rank %d: %w", q.to.first, err)
}
