package rendezvous

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/tutti-mpi/tutti/internal/wire"
	"github.com/tutti-mpi/tutti/pmi"
)

// An Application is a process's request for a place in a world.
type Application struct {
	Ticket
	Rank        int    // or AnyRank
	Attempt     int    // a higher one replaces the world's lower ones
	Host        string // equal among members that can share memory
	Label       string // what refusals call this member
	HostTimeout time.Duration
}

const (
	// memberGuests is how many clients with other secrets a member serves.
	memberGuests = 512
	// leaveLimit is how long a client waits for the server to confirm that it has left.
	leaveLimit = time.Second
	// A member calls an absent server this often, or in a large world as seldom as keeps
	// the calls of all members to ten thousand a second.
	retryPause, pausePerMember = 50 * time.Millisecond, 100 * time.Microsecond
	// resolvePause spares the name servers.
	resolvePause = 500 * time.Millisecond
)

// A Member has a place in a world whose members have all come. Its methods are called in
// order, from one goroutine at a time: Trade, Ready, and at any time Close.
type Member struct {
	Rank    int
	Mapping pmi.Mapping // which ranks share a host

	application Application
	credential  *credential
	server      *Server // if this member runs it
	conn        *wire.Conn
	replies     chan Message // closed when the connection ends
	broken      context.Context
}

// Join enrols in a world and waits for all its members. While nobody serves the address, it
// tries to do so itself, and else keeps calling; a member that serves does so until Close.
// If ctx ends first, the error says who is missing.
func Join(ctx context.Context, a Application) (_ *Member, err error) {
	m := &Member{application: a}
	if err := a.check(); err != nil {
		return nil, err
	}
	if a.Rank < AnyRank || a.Rank >= a.Size {
		return nil, fmt.Errorf("rank %d is not between 0 and %d", a.Rank, a.Size-1)
	}
	if m.credential, err = newCredential(a.Secret); err != nil {
		return nil, err
	}
	if err := m.enrol(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Member) enrol(ctx context.Context) error {
	a := m.application
	request := Enrol{a.World, a.Size, a.Rank, a.Attempt, m.credential.mask(a.Host), a.Label[:min(len(a.Label), maxLabel)], rand.Text()}
	var (
		pace     pacer
		problem  = errors.New("no call was answered")
		farewell error // of the last server, which knew more than its successor does at first
		orphaned time.Time
	)
	for {
		longest := max(retryPause, time.Duration(a.Size)*pausePerMember)
		routes, listen, err := a.Address.locate(ctx)
		if err != nil {
			longest = max(longest, resolvePause)
		} else if err = m.call(ctx, routes, listen, request); err == nil {
			err = m.awaitWelcome(ctx)
		}
		refusal, refused := errors.AsType[Refusal](err)
		switch {
		case err == nil:
			return nil
		case refused && refusal.Reason == errClosing:
			farewell, orphaned, pace = Refusal{ErrIncomplete, refusal.Text}, time.Now(), pacer{}
		case refused && (ctx.Err() == nil || time.Since(orphaned) > leaveLimit), errors.Is(err, wire.ErrVersion):
			return err
		case ctx.Err() == nil:
			problem = err
		}
		if m.hangUp(); pace.pause(ctx, longest) {
			continue
		}
		if time.Since(orphaned) <= leaveLimit {
			return fmt.Errorf("%w: %w", context.Cause(ctx), farewell)
		}
		return fmt.Errorf("%w: nobody serves %v: %w", context.Cause(ctx), a.Ticket, problem)
	}
}

// call becomes the server if it can, and sends the request.
func (m *Member) call(ctx context.Context, routes []netip.Addr, listen netip.Addr, request Enrol) (err error) {
	a := m.application
	timeout := cmp.Or(a.HostTimeout, DefaultHostTimeout)
	if m.server == nil && listen.IsValid() {
		// It fails if the address is another host's, or is served already.
		m.server, _ = Listen(netip.AddrPortFrom(listen, a.Address.Port),
			Options{Secrets: [][]byte{a.Secret}, Guests: memberGuests, NameBytes: 1 << 20, HostTimeout: timeout})
	}
	conn, err := m.credential.call(ctx, routes, a.Address.Port, timeout, request)
	if err != nil {
		return err
	}
	broken, cancel := context.WithCancelCause(context.Background())
	replies := make(chan Message, 3) // all that a conversation has
	m.conn, m.replies, m.broken = conn, replies, broken
	go func() {
		defer close(replies)
		for range cap(replies) {
			message, err := receive(conn, maxReply)
			if err != nil {
				return
			}
			replies <- message
			if refusal, ok := message.(Refusal); ok {
				cancel(refusal)
			}
		}
	}()
	return nil
}

// await returns the server's next message, unless that is a refusal.
func (m *Member) await(ctx context.Context) (Message, error) {
	select {
	case message, ok := <-m.replies:
		if refusal, refused := message.(Refusal); refused {
			return nil, refusal
		} else if !ok {
			return nil, fmt.Errorf("the server of %v has gone: %w", m.application.Ticket, io.EOF)
		}
		return message, nil
	case <-ctx.Done():
		if m.hangUp(); m.broken.Err() == nil || errors.Is(context.Cause(ctx), context.Cause(m.broken)) {
			return nil, context.Cause(ctx)
		}
		return nil, fmt.Errorf("%w: %w", context.Cause(ctx), context.Cause(m.broken))
	}
}

func (m *Member) awaitWelcome(ctx context.Context) error {
	message, err := m.await(ctx)
	if err != nil {
		return err
	}
	welcome, ok := message.(Welcome)
	if wanted := m.application.Rank; !ok || welcome.Rank >= m.application.Size || wanted != AnyRank && welcome.Rank != wanted {
		return wire.ErrMalformed
	}
	m.Rank = welcome.Rank
	m.Mapping, err = pmi.ParseMapping(welcome.Mapping)
	return err
}

// Watch returns a context that also ends if the server says that the world cannot form.
func (m *Member) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(m.broken, func() { cancel(context.Cause(m.broken)) })
	return ctx, func() { stop(); cancel(nil) }
}

// Trade gives a card of at most 900 bytes, and returns those of up to four ranks once every
// member has given one. The server can neither read nor alter them.
func (m *Member) Trade(ctx context.Context, card string, want ...int) ([]string, error) {
	a := m.application
	purpose := func(rank int) string { return fmt.Sprintf("card %d %d %d %s", rank, a.Size, a.Attempt, a.World) }
	_ = m.conn.SendMessage(Encode(Offer{m.credential.seal(card, purpose(m.Rank)), want})) // the reader tells of a failure
	message, err := m.await(ctx)
	if err != nil {
		return nil, err
	}
	cards, ok := message.(Cards)
	if !ok || len(cards.Cards) != len(want) {
		return nil, wire.ErrMalformed
	}
	for i, rank := range want {
		if cards.Cards[i], err = m.credential.open(cards.Cards[i], purpose(rank)); err != nil {
			return nil, err
		}
	}
	return cards.Cards, nil
}

// Ready says that the member is connected. From then on the world does not need the server,
// which only goes on refusing latecomers.
func (m *Member) Ready() { _ = m.conn.SendMessage(Encode(Ready{})) }

// Close leaves, and stops the server if this member runs it. The world's name is then free
// for a new world.
func (m *Member) Close() {
	if m.hangUp(); m.server != nil {
		m.server.Close()
	}
}

// hangUp waits for the server to close its end, so that no later call overtakes this one.
func (m *Member) hangUp() {
	conn := m.conn
	if conn == nil {
		return
	}
	m.conn = nil
	defer conn.Close()
	defer time.AfterFunc(leaveLimit, func() { conn.Close() }).Stop()
	_ = conn.SendMessage(Encode(Leave{})) // if it is broken, the reader has ended
	for open := true; open; {
		_, open = <-m.replies
	}
}
