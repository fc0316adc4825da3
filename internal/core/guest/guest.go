// Package guest lets a process reach those of other worlds.
//
// It does nothing until the process first gives out its Card. Then it draws an X25519 key
// and adds a TCP transport of its own to the engine. Two processes that hold each other's
// cards derive the key that their connection must prove, so no secret travels, and no third
// process learns it.
package guest

import (
	"crypto/ecdh"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/transport/tcp"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// A Book holds the cards of the guests that a process has been introduced to. It is safe
// for use from any goroutine, once its fields are set.
type Book struct {
	Engine   *engine.Engine
	Settings *setting.Values
	Host     int  // of this process, as its world numbers them
	Spread   bool // its world has several hosts

	opening   sync.Mutex // taken before the engine's lock
	transport *tcp.Transport
	own       Card
	private   *ecdh.PrivateKey
	here      wire.Site

	mu      sync.Mutex // taken after the engine's lock
	entries map[int]*entry
	signs   map[int][]int
}

type entry struct {
	Card
	key     []byte // made on first use
	watched bool
}

// Site returns the addresses of this host that TUTTI_INTERFACE allows.
func (b *Book) Site() (wire.Site, error) {
	if !b.Settings.Allows("tcp") {
		return nil, fault.New(fault.Other, "other worlds are reached by tcp, which TUTTI_TRANSPORT does not allow")
	}
	site, err := wire.Here(b.Settings.Interfaces)
	if err != nil {
		return nil, fault.New(fault.Other, "choosing addresses by TUTTI_INTERFACE: %w", err)
	}
	return site, nil
}

// Wide reports whether this process has reason to listen beyond loopback: its world or its
// guests are on other hosts, or TUTTI_INTERFACE names an interface that leads to some.
func (b *Book) Wide() bool {
	b.opening.Lock()
	defer b.opening.Unlock()
	if b.own.site != nil || !b.Spread && len(b.Settings.Interfaces) == 0 {
		return b.own.site != nil
	}
	site, _ := b.Site() // whoever listens reports the error
	return !site.Wildcard().IsLoopback()
}

// Listen opens a port, and returns the addresses to give out with it.
func (b *Book) Listen(wide bool) (*wire.Socket, wire.Site, uint16, error) {
	site, err := b.Site()
	if err != nil {
		return nil, nil, 0, err
	}
	if !wide || site.Wildcard().IsLoopback() {
		site = nil
	}
	listener, port, err := wire.Listen(site.Wildcard(), b.Settings.PeerTimeout)
	return listener, site, port, err
}

// Card returns this process's card, good on other hosts too if wide is set.
func (b *Book) Card(wide bool) (Card, error) {
	b.opening.Lock()
	defer b.opening.Unlock()
	if b.transport != nil && (!wide || b.own.site != nil || b.here.Wildcard().IsLoopback()) {
		return b.own, nil
	}
	listener, site, port, err := b.Listen(wide)
	if err != nil {
		return Card{}, err
	}
	if b.transport != nil {
		b.transport.Listen(listener)
	} else if err := b.open(listener); err != nil {
		return Card{}, err
	}
	b.own = Card{b.name(), b.Host, site, port, b.private.PublicKey().Bytes()}
	return b.own, nil
}

func (b *Book) name() engine.Name { return engine.Name{World: b.Engine.World, Rank: b.Engine.Self} }

func (b *Book) open(listener *wire.Socket) error {
	var errSite, errKey error
	b.here, errSite = b.Site()
	b.private, errKey = ecdh.X25519().GenerateKey(rand.Reader)
	if err := errors.Join(errSite, errKey); err != nil {
		listener.Close()
		return err
	}
	t, err := tcp.New(tcp.Config{
		Guests: guests{b}, Listener: listener, Reaches: func(peer int) bool { return b.find(peer).port != 0 }, Locate: b.locate,
		Encrypt: b.Settings.Encrypt, HostTimeout: b.Settings.PeerTimeout, Patience: b.Settings.StartTimeout,
	})
	if err != nil {
		return err
	}
	if err := b.Engine.Attach(t); err != nil {
		return errors.Join(err, t.Close(false))
	}
	b.transport = t
	return nil
}

// Learn takes another's card, after this process has made its own, and returns that peer.
func (b *Book) Learn(card Card) (peer int, err error) {
	if peer = b.Engine.Number(card.Name); peer < 0 {
		return 0, fmt.Errorf("%w: this world has no rank %d", wire.ErrMalformed, card.Name.Rank)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.entries == nil {
		b.entries, b.signs = map[int]*entry{}, map[int][]int{}
	}
	if peer >= b.Engine.Size && b.entries[peer] == nil { // the port on an earlier card stays open
		card.publicKey = slices.Clone(card.publicKey)
		b.entries[peer] = &entry{Card: card}
		b.signs[sign(card.Name)] = append(b.signs[sign(card.Name)], peer)
	}
	return peer, nil
}

// Watch connects to a peer, if it is a guest, which must do the same. Each then takes a
// closed port of the other's for a death.
func (b *Book) Watch(peer int) {
	b.mu.Lock()
	e := b.entries[peer]
	if e != nil {
		e.watched = true
	}
	b.mu.Unlock()
	if e != nil {
		b.Engine.Watch(peer)
	}
}

// HostOf returns a number for the host of a guest, or of this process, that is the same
// everywhere. Processes of different worlds share no memory, and so never the number.
func (b *Book) HostOf(peer int) int {
	card := Card{Name: b.name(), host: b.Host}
	if peer != b.Engine.Self {
		card = b.find(peer).Card
	}
	return int(card.Name.World>>3) + card.host + 1<<62
}

// find returns the zero entry for a stranger.
func (b *Book) find(peer int) entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.entries[peer]; e != nil {
		return *e
	}
	return entry{}
}

func (b *Book) locate(peer int) (tcp.Address, error) {
	e := b.find(peer)
	return tcp.Address{Host: peer, Routes: b.here.Routes(e.site), Port: e.port}, nil
}

func sign(name engine.Name) int { return int((name.World + uint64(name.Rank)) & math.MaxInt32) }

// guests is the face that a Book shows to its transport.
type guests struct{ *Book }

func (g guests) Sign() int              { return sign(g.name()) }
func (g guests) Precedes(peer int) bool { return g.name().Before(g.find(peer).Name) }
func (g guests) Watches(peer int) bool  { return g.find(peer).watched }

func (g guests) Signed(sign int) []int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.signs[sign]
}

func (g guests) Key(peer int) []byte {
	e := g.find(peer)
	if e.key != nil {
		return e.key
	}
	key, err := wire.PairKey(g.private, e.publicKey, "guests")
	if err != nil {
		key = []byte(rand.Text()) // nobody can prove it
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.entries[peer].key = key
	return key
}
