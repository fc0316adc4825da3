package rendezvous

import (
	"fmt"
	"slices"
)

// A Key identifies a secret without revealing it.
type Key [32]byte

// A Registry is the state of a server: its worlds and its names. It does no I/O, keeps no
// time and is not safe for concurrent use. Its driver feeds it the messages of clients that
// have proved their keys, delivers what it returns, and hangs up after a [Refusal] and
// after the replies to a [Leave]. Its memory grows with its clients, never with the sizes
// that they claim. The zero value is empty and ready.
//
// The first member to enrol defines a world. Once it has all its members it refuses others,
// until one of them leaves: that frees the name for a new world.
type Registry struct {
	// Trusted keys take a world's name away from any other key. It may be nil.
	Trusted map[Key]bool
	// Names is the table of published names. Those of different keys never meet.
	Names Names

	worlds  map[string]*world
	seats   map[Client]*seat
	forming int // members that have been welcomed and are not ready
	sends   []Send
}

// Worlds returns the number of worlds whose names are taken.
func (r *Registry) Worlds() int { return len(r.worlds) }

// Forming reports whether some world has all its members and still needs the server.
func (r *Registry) Forming() bool { return r.forming > 0 }

// Receive takes a message from a client.
func (r *Registry) Receive(from Client, key Key, message Message) []Send {
	s, valid := r.seats[from], false
	switch m := message.(type) {
	case Enrol:
		if valid = s == nil; valid {
			r.enrol(&seat{Enrol: m, client: from}, key)
		}
	case Offer:
		outside := func(rank int) bool { return rank < 0 || rank >= s.Size }
		if valid = s != nil && s.stage == welcomed && !slices.ContainsFunc(m.Want, outside); valid {
			r.offer(s, m)
		}
	case Ready:
		if valid = s != nil && s.stage == offered && s.world.offers == s.Size; valid {
			r.advance(s, ready)
		}
	case Leave:
		r.expire(from)
		r.drop(from)
		valid = true
	case NameRequest:
		m.Name = string(key[:]) + m.Name
		return r.Names.Apply(from, m)
	}
	if !valid {
		r.send(from, Refusal{ErrInvalid, fmt.Sprintf("the server did not expect %T", message)})
		r.drop(from)
	}
	return r.flush()
}

// Drop forgets a client whose connection has ended.
func (r *Registry) Drop(c Client) []Send {
	r.drop(c)
	return r.flush()
}

// Expire turns a member away unless it is ready, and tells it whom it waited for.
func (r *Registry) Expire(c Client) []Send {
	r.expire(c)
	return r.flush()
}

// Close turns away all the members that still wait for others to enrol. They may then try
// another server.
func (r *Registry) Close() []Send {
	for _, w := range r.worlds {
		if w.ranks == nil {
			r.dissolve(w, errClosing, w.absences())
		}
	}
	return r.flush()
}

func (r *Registry) send(to Client, m Message) { r.sends = append(r.sends, Send{to, m}) }

func (r *Registry) flush() (sends []Send) {
	sends, r.sends = r.sends, nil
	return sends
}

func (r *Registry) enrol(s *seat, key Key) {
	w := r.worlds[s.World]
	switch {
	case w == nil:
	case w.key != key && r.Trusted[key] && !r.Trusted[w.key]:
		r.dissolve(w, ErrWrongSecret, fmt.Sprintf("world %q has another secret", w.name))
		w = nil
	case w.key == key && s.Attempt > w.attempt:
		r.dissolve(w, ErrStale, fmt.Sprintf("attempt %d of world %q has given way to attempt %d", w.attempt, w.name, s.Attempt))
		w = nil
	case w.key == key && w.byNonce[s.Nonce] != nil: // its earlier connection is dead
		r.send(w.byNonce[s.Nonce].client, Refusal{ErrInvalid, "the member has called again"})
		r.drop(w.byNonce[s.Nonce].client)
		w = r.worlds[s.World]
	}
	if w == nil {
		w = &world{name: s.World, key: key, size: s.Size, attempt: s.Attempt, byNonce: map[string]*seat{}, claims: map[int]*seat{}}
	}
	if reason, why := w.objection(s, key); reason != 0 {
		r.send(s.client, Refusal{reason, fmt.Sprintf("world %q refuses %s: %s", w.name, s.Label, why)})
		return
	}
	if r.worlds == nil {
		r.worlds, r.seats = map[string]*world{}, map[Client]*seat{}
	}
	r.worlds[w.name], r.seats[s.client] = w, s
	if w.add(s); len(w.byNonce) < w.size {
		return
	}
	mapping := w.assign()
	for rank, s := range w.ranks {
		r.advance(s, welcomed)
		r.send(s.client, Welcome{rank, mapping})
	}
}

func (r *Registry) advance(s *seat, next stage) {
	if s.stage.forming() {
		r.forming--
	}
	if s.stage = next; next.forming() {
		r.forming++
	}
}

func (r *Registry) offer(s *seat, m Offer) {
	w := s.world
	s.offer = m
	r.advance(s, offered)
	if w.offers++; w.offers < w.size {
		return
	}
	for _, s := range w.ranks {
		var cards Cards
		for _, rank := range s.offer.Want {
			cards.Cards = append(cards.Cards, w.ranks[rank].offer.Card)
		}
		r.send(s.client, cards)
	}
	for _, s := range w.ranks {
		s.offer = Offer{}
	}
}

func (r *Registry) expire(c Client) {
	if s := r.seats[c]; s != nil && s.stage != ready {
		r.send(c, Refusal{ErrIncomplete, s.world.absences()})
		r.drop(c)
	}
}

func (r *Registry) drop(c Client) {
	r.Names.Drop(c)
	s := r.seats[c]
	if s == nil {
		return
	}
	w, last := s.world, s.stage
	r.unseat(s)
	switch last {
	case enrolled:
		if w.remove(s); len(w.byNonce) == 0 {
			r.free(w)
		}
	case ready:
		r.free(w)
	default:
		r.dissolve(w, ErrBroken, fmt.Sprintf("rank %d, %s, left while world %q was forming", s.Rank, s.Label, w.name))
	}
}

func (r *Registry) unseat(s *seat) {
	r.advance(s, gone)
	delete(r.seats, s.client)
}

// dissolve turns away the members that are not ready.
func (r *Registry) dissolve(w *world, reason Reason, text string) {
	for _, s := range w.members() {
		if s.stage != ready && s.stage != gone {
			r.send(s.client, Refusal{reason, text})
			r.unseat(s)
		}
	}
	r.free(w)
}

func (r *Registry) free(w *world) {
	if r.worlds[w.name] == w {
		delete(r.worlds, w.name)
	}
}
