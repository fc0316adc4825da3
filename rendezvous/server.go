package rendezvous

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"sync"
	"time"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// The defaults of [Options].
const (
	DefaultGuests      = 16384
	DefaultNameBytes   = 64 << 20
	DefaultPatience    = time.Hour
	DefaultHostTimeout = 30 * time.Second
)

// Options set a server's limits. The zero value is a server for anybody.
type Options struct {
	// Secrets are those of the server's owner. Clients that hold one count against no limit
	// of connections or time.
	Secrets [][]byte
	// Guests is the most connections of other clients; a negative number admits none.
	Guests int
	// Patience is how long a guest may wait for the rest of its world.
	Patience time.Duration
	// NameBytes is about the most memory that published names may take.
	NameBytes int
	// HostTimeout is how long a client's host may be silent before the client counts as gone.
	HostTimeout time.Duration
	// Refused, if set, hears of every refusal. It must not block, or call the server.
	Refused func(Refusal)
}

const (
	// maxUnsent is how many replies a client may leave unread.
	maxUnsent = 1024
	// drainLimit is how long Close waits for the worlds that have all their members.
	drainLimit = 2 * time.Second
	// sendLimit is how long a client may take to read its replies.
	sendLimit = 10 * time.Second
)

// A Server hosts worlds and names on one TCP port.
type Server struct {
	options Options
	address netip.AddrPort
	gate    wire.Gate
	writers sync.WaitGroup
	closed  sync.Once

	mu       sync.Mutex
	registry Registry
	callers  map[Client]*caller
	last     Client
	guests   int
	closing  bool
}

// A caller is a connection that has proved its key.
type caller struct {
	*wire.Conn
	id      Client
	key     Key
	unsent  []Message
	writing bool
	ended   bool // nothing more is read, and it is closed once all has been written
}

// Listen starts a server. Port 0 lets the kernel choose.
func Listen(address netip.AddrPort, o Options) (*Server, error) {
	o.Guests, o.Patience = cmp.Or(o.Guests, DefaultGuests), cmp.Or(o.Patience, DefaultPatience)
	listener, port, err := wire.ListenAt(address, cmp.Or(o.HostTimeout, DefaultHostTimeout))
	if err != nil {
		return nil, err
	}
	s := &Server{options: o, address: netip.AddrPortFrom(address.Addr(), port), callers: map[Client]*caller{}}
	s.registry.Trusted, s.registry.Names.Limit = map[Key]bool{}, cmp.Or(o.NameBytes, DefaultNameBytes)
	for _, secret := range o.Secrets {
		c, err := newCredential(secret)
		if err != nil {
			listener.Close()
			return nil, err
		}
		s.registry.Trusted[c.key()] = true
	}
	s.gate.Keys, s.gate.Vet = [][]byte{[]byte(doorKey)}, s.vet
	s.gate.Serve(listener)
	return s, nil
}

// Address returns where the server listens.
func (s *Server) Address() netip.AddrPort { return s.address }

// Worlds returns the number of worlds whose names are taken.
func (s *Server) Worlds() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.registry.Worlds()
}

// Close stops the server. Worlds that have formed go on without it, and those that are about
// to get a moment to finish. Members that wait for others look for a new server.
func (s *Server) Close() {
	s.closed.Do(func() {
		s.mu.Lock()
		s.closing = true
		s.deliver(s.registry.Close())
		for deadline := time.Now().Add(drainLimit); s.registry.Forming() && time.Now().Before(deadline); {
			s.mu.Unlock()
			time.Sleep(100 * time.Microsecond)
			s.mu.Lock()
		}
		callers := make([]*caller, 0, len(s.callers))
		for _, c := range s.callers {
			callers = append(callers, c)
			s.end(c)
		}
		s.mu.Unlock()
		defer time.AfterFunc(drainLimit, func() {
			for _, c := range callers {
				c.Close()
			}
		}).Stop()
		s.gate.Close()
		s.writers.Wait()
	})
}

// vet reads a caller's first message, within the bounds that the gate sets for strangers.
func (s *Server) vet(conn *wire.Conn) (func(), error) {
	key, err := challenge(conn)
	if err != nil {
		return nil, err
	}
	first, err := receive(conn, maxRequest)
	return func() { s.converse(&caller{Conn: conn, key: key}, first) }, err
}

func (s *Server) converse(c *caller, message Message) {
	guest := !s.registry.Trusted[c.key]
	s.admit(c, guest, message)
	if _, enrols := message.(Enrol); enrols && guest {
		defer time.AfterFunc(s.options.Patience, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if !c.ended {
				s.deliver(s.registry.Expire(c.id))
			}
		}).Stop()
	}
	for err := error(nil); err == nil; message, err = receive(c.Conn, maxRequest) {
		s.handle(c, message)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end(c)
	delete(s.callers, c.id)
	s.deliver(s.registry.Drop(c.id))
	if guest {
		s.guests--
	}
}

// admit numbers a caller, and refuses it if there is no room.
func (s *Server) admit(c *caller, guest bool, first Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c.id = s.last; s.callers[c.id] != nil; {
		c.id = (c.id + 1) % math.MaxInt32
	}
	s.last, s.callers[c.id] = (c.id+1)%math.MaxInt32, c
	if guest {
		s.guests++
	}
	who := "a client"
	if m, ok := first.(Enrol); ok {
		who = fmt.Sprintf("%s for world %q", m.Label, m.World)
	}
	switch limit := s.options.Guests; {
	case s.closing:
		s.end(c)
	case guest && limit < 0:
		s.deliver([]Send{{c.id, Refusal{ErrWrongSecret, fmt.Sprintf("the server refuses %s: its secret is not one of the server's", who)}}})
	case guest && s.guests > limit:
		s.deliver([]Send{{c.id, Refusal{ErrFull, fmt.Sprintf("the server refuses %s: it has its limit of %d clients", who, limit)}}})
	}
}

// handle writes the caller's own replies itself, which spares them a wake-up.
func (s *Server) handle(c *caller, message Message) {
	s.mu.Lock()
	idle := !c.writing
	if c.writing = true; !c.ended {
		s.deliver(s.registry.Receive(c.id, c.key, message))
	}
	if _, leaves := message.(Leave); leaves {
		s.end(c)
	}
	if s.mu.Unlock(); idle {
		s.write(c)
	}
}

// deliver queues messages. It and end expect the lock, and never wait.
func (s *Server) deliver(sends []Send) {
	for _, send := range sends {
		c := s.callers[send.To]
		if c == nil || c.ended {
			continue
		}
		if c.unsent = append(c.unsent, send.Message); len(c.unsent) > maxUnsent {
			c.ended = true
			c.Close()
		}
		if refusal, ok := send.Message.(Refusal); ok {
			if c.ended = true; s.options.Refused != nil && refusal.Reason != errClosing {
				s.options.Refused(refusal)
			}
		}
		s.flush(c)
	}
}

func (s *Server) end(c *caller) {
	if !c.ended {
		c.ended = true
		s.flush(c)
	}
}

func (s *Server) flush(c *caller) {
	if !c.writing {
		c.writing = true
		s.writers.Go(func() { s.write(c) })
	}
}

func (s *Server) write(c *caller) {
	defer time.AfterFunc(sendLimit, func() { c.Close() }).Stop()
	for {
		s.mu.Lock()
		messages, ended := c.unsent, c.ended
		c.unsent, c.writing = nil, len(messages) > 0
		s.mu.Unlock()
		if len(messages) == 0 {
			if ended {
				c.Close()
			}
			return
		}
		for _, m := range messages {
			if c.SendMessage(Encode(m)) != nil {
				c.Close() // the reader then drops the client
				break
			}
		}
	}
}
