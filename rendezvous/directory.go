package rendezvous

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// A Directory is a connection to the names that a server keeps for the holders of one
// secret. The server sees neither names nor values. What is published through a Directory
// goes when its connection does. It is safe for use from any goroutine.
type Directory struct {
	credential *credential
	conn       *wire.Conn
	sending    sync.Mutex
	ended      chan struct{}
	cause      error // set before ended is closed

	mu      sync.Mutex
	lastID  int
	pending map[int]chan NameReply
}

// OpenDirectory connects to a server. A host timeout of zero means the default.
func OpenDirectory(ctx context.Context, address Address, secret []byte, hostTimeout time.Duration) (*Directory, error) {
	c, err := newCredential(secret)
	if err != nil {
		return nil, err
	}
	d := &Directory{credential: c, ended: make(chan struct{}), pending: map[int]chan NameReply{}}
	routes, _, err := address.locate(ctx)
	if err == nil { // a server wants a first message at once, and this one does nothing
		d.conn, err = c.call(ctx, routes, address.Port, cmp.Or(hostTimeout, DefaultHostTimeout), NameRequest{Op: Cancel})
	}
	if err != nil {
		return nil, fmt.Errorf("no name server at %v: %w", address, err)
	}
	go func() {
		d.cause = fmt.Errorf("the name server at %v: %w", address, d.read())
		close(d.ended)
	}()
	return d, nil
}

func (d *Directory) read() error {
	for {
		message, err := receive(d.conn, maxReply)
		switch m := message.(type) {
		case NameReply:
			d.mu.Lock()
			if reply := d.pending[m.ID]; reply != nil {
				reply <- m
				delete(d.pending, m.ID)
			}
			d.mu.Unlock()
		case Refusal:
			return m
		default:
			return fmt.Errorf("the connection has ended: %w", cmp.Or(err, wire.ErrMalformed))
		}
	}
}

// Ask carries out a request, whose ID it chooses itself. If ctx ends first, a change may
// or may not have been made.
func (d *Directory) Ask(ctx context.Context, q NameRequest) (NameReply, error) {
	if len(q.Value) > MaxValue || q.Op < Publish || q.Op > Lookup || q.Least < 0 || q.Least > MaxSize {
		return NameReply{}, errors.New("the request for a name is out of bounds")
	}
	purpose := "value " + q.Name
	q.Name, q.Value = d.credential.mask(q.Name), d.credential.seal(q.Value, purpose)
	replies := make(chan NameReply, 1)
	d.mu.Lock()
	d.lastID = d.lastID%math.MaxInt32 + 1
	q.ID, d.pending[d.lastID] = d.lastID, replies
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.pending, q.ID)
	}()

	d.send(q)
	select {
	case reply := <-replies:
		var err error
		for i := 0; i < len(reply.Entries) && err == nil; i++ {
			reply.Entries[i].Value, err = d.credential.open(reply.Entries[i].Value, purpose)
		}
		return reply, err
	case <-d.ended:
		return NameReply{}, d.cause
	case <-ctx.Done():
		d.send(NameRequest{ID: q.ID, Op: Cancel, Name: q.Name})
		return NameReply{}, context.Cause(ctx)
	}
}

// send gives up a server that has stopped reading.
func (d *Directory) send(m Message) {
	d.sending.Lock()
	defer d.sending.Unlock()
	defer time.AfterFunc(sendLimit, func() { d.conn.Close() }).Stop()
	_ = d.conn.SendMessage(Encode(m)) // the reader tells of a failure
}

// Ended reports whether the connection has ended.
func (d *Directory) Ended() bool {
	select {
	case <-d.ended:
		return true
	default:
		return false
	}
}

// Close gives up the names, and waits a moment for the server to have dropped them.
func (d *Directory) Close() {
	defer d.conn.Close()
	defer time.AfterFunc(leaveLimit, func() { d.conn.Close() }).Stop()
	d.send(Leave{})
	<-d.ended
}
