package engine

import (
	"cmp"
	"math"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// A Name stands for the same process everywhere.
//
// A peer does not. Those below Config.Size are the ranks of this world, and the rest are
// guests: processes of other worlds, which each engine numbers as it hears of them. So
// whatever can leave the world speaks of names, or of the ranks of a communicator.
type Name struct {
	World uint64
	Rank  int
}

// Before orders all names.
func (n Name) Before(other Name) bool {
	return cmp.Or(cmp.Compare(n.World, other.World), n.Rank-other.Rank) < 0
}

type guestBook struct {
	guestNames []Name // from peer Size on
	guestPeers map[Name]int
	hasGuests  atomic.Bool
}

// HasGuests reports whether any peer is of another world. It needs no lock.
func (e *Engine) HasGuests() bool { return e.hasGuests.Load() }

// InWorld reports whether all of a group are ranks of this world. It needs no lock.
func (e *Engine) InWorld(g *group.Group) bool {
	for rank := 0; e.HasGuests() && rank < g.Size(); rank++ {
		if g.Peer(rank) >= e.Size {
			return false
		}
	}
	return true
}

// Identify returns the name of a peer.
func (e *Engine) Identify(peer int) Name {
	if peer >= e.Size {
		e.lock()
		defer e.unlock()
	}
	return e.identify(peer)
}

func (e *Engine) identify(peer int) Name {
	if peer < e.Size {
		return Name{e.World, peer}
	}
	return e.guestNames[peer-e.Size]
}

// Number returns the peer with a name, or -1 if there can be none.
func (e *Engine) Number(name Name) int {
	e.lock()
	defer e.unlock()
	return e.number(name)
}

func (e *Engine) number(name Name) int {
	switch {
	case name.Rank < 0 || name.Rank > math.MaxInt32 || name.World == e.World && name.Rank >= e.Size:
		return -1
	case name.World == e.World:
		return name.Rank
	}
	peer, known := e.guestPeers[name]
	if !known {
		if e.guestPeers == nil {
			e.guestPeers = map[Name]int{}
		}
		peer = e.Size + len(e.guestNames)
		e.guestNames, e.guestPeers[name] = append(e.guestNames, name), peer
		e.hasGuests.Store(true)
	}
	return peer
}

// mention sends a control frame about a third process. Its name is the first two words.
func (e *Engine) mention(p *peer, h transport.Header, third int32, more ...uint64) {
	name := e.identify(int(third))
	e.tell(p, h, append([]uint64{name.World, uint64(name.Rank)}, more...)...)
}

// mentioned returns the peer that such a frame is about, or -1.
func (e *Engine) mentioned(w words) int { return e.number(Name{w[0], int(w[1])}) }

// Attach opens one more Remote transport, and takes it over unless the engine is closed.
func (e *Engine) Attach(t transport.Transport) error {
	e.lock()
	defer e.unlock()
	if e.leaving {
		return errClosed()
	}
	e.Remote = append(e.Remote[:len(e.Remote):len(e.Remote)], t)
	t.Open(remoteSink{(*sink)(e)})
	e.startSleeper(t)
	e.ring() // the others may be armed already
	return nil
}

// Watch links this rank to a peer, so that its departure is noticed.
func (e *Engine) Watch(peer int) {
	e.lock()
	defer e.unlock()
	e.peer(peer)
}
