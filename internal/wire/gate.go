package wire

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// maxUnproved is how many connections may be in their handshake at once. More wait in
	// the kernel's queue, and push out those that have had their grace.
	maxUnproved = 128
	// grace is how long a handshake is safe from being pushed out. A real caller that
	// loses its place dials again.
	grace = 100 * time.Millisecond
	// handshakeLimit is how long a handshake may last when nobody needs its place.
	handshakeLimit = 10 * time.Second
)

// A Gate answers a listening TCP socket and lets in only those who prove a key. A stranger
// gets a bounded time and 64 bytes of attention.
type Gate struct {
	Keys [][]byte // any of them admits
	// KeysOf, if set, replaces Keys by those of the number that a caller gives.
	KeysOf  func(caller int) [][]byte
	Self    int // the number that callers must ask for
	Encrypt bool
	// Admit takes over a proved connection. Several calls may run at once.
	Admit func(*Conn)
	// Vet, if set, takes the place of Admit. It goes on with the talk while the caller still
	// counts as a stranger, and returns what takes the connection over.
	Vet func(*Conn) (admit func(), err error)

	listener *Socket
	cancel   context.CancelFunc
	running  sync.WaitGroup
	mu       sync.Mutex
	unproved []visit // oldest first
}

type visit struct {
	socket *Socket
	since  time.Time
}

// Serve takes over the listener and answers it in the background, until Close.
func (g *Gate) Serve(listener *Socket) {
	ctx, cancel := context.WithCancel(context.Background())
	g.listener, g.cancel = listener, cancel
	g.running.Go(func() {
		for backoff := new(Backoff); ; {
			s, err := listener.Accept()
			if err != nil { // closed, or out of descriptors for now
				if !backoff.Pause(ctx) {
					return
				}
				continue
			}
			*backoff = Backoff{}
			for !g.enter(s) {
				time.Sleep(time.Millisecond)
			}
			g.running.Go(func() { g.examine(ctx, s) })
		}
	})
}

// enter finds s a place among the unproved, if there is one.
func (g *Gate) enter(s *Socket) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.unproved) == maxUnproved {
		if time.Since(g.unproved[0].since) < grace {
			return false
		}
		g.unproved[0].socket.Close()
		g.unproved = slices.Delete(g.unproved, 0, 1)
	}
	g.unproved = append(g.unproved, visit{s, time.Now()})
	return true
}

// leave gives up the place of s, and reports whether it still had one.
func (g *Gate) leave(s *Socket) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := len(g.unproved)
	g.unproved = slices.DeleteFunc(g.unproved, func(v visit) bool { return v.socket == s })
	return len(g.unproved) < before
}

func (g *Gate) examine(ctx context.Context, s *Socket) {
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	var h handshake
	stop := s.Until(ctx)
	err := g.challenge(&h, s)
	conn := &Conn{Socket: s, Peer: h.from(), key: h.key}
	admit := func() { g.Admit(conn) }
	if err == nil {
		if conn.In, conn.Out = h.ciphers(); g.Vet != nil {
			admit, err = g.Vet(conn)
		}
	}
	if inTime, placed := stop(), g.leave(s); err != nil || !inTime || !placed {
		s.Close()
		return
	}
	admit()
}

func (g *Gate) challenge(h *handshake, s *Socket) error {
	var hello [helloSize]byte
	if err := s.Receive(hello[:]); err != nil {
		return err
	}
	keys := g.Keys
	if g.KeysOf != nil {
		keys = g.KeysOf(numberAt(hello[:], fromAt))
	}
	answer, refused := h.answer(&hello, keys, g.Self, g.Encrypt)
	if err := s.Send(answer); err != nil {
		return err
	}
	if refused != nil {
		return refused
	}
	var proof [proofSize]byte
	if err := s.Receive(proof[:]); err != nil {
		return err
	}
	return h.verify(&proof)
}

// Close closes the port, drops the unproved, and waits for the calls of Admit.
func (g *Gate) Close() {
	g.cancel()
	g.listener.Close()
	g.running.Wait()
}
