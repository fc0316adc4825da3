package engine

import (
	"cmp"
	"slices"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// A ban is the revocation of a whole communicator by its user.
//
// The engine keeps no list of communicators, so a rank can pass a ban on only once it has
// met the communicator: in a pending request, or in the next call. It then tells the members
// at distances of powers of two, which is fast, and looks for an heir, which is sure: it
// goes round the ring of members until one answers that it is passing the ban on too, and
// goes further if that one departs. So if any living rank has seen the ban, all will.
type ban struct {
	by    int32    // the peer that made it
	whole *Channel // nil until met
	heir  int      // its distance in the ring
	taken bool     // it has answered
}

type bans struct {
	banned  map[uint64]*ban // by the id of the communicator's collective channel
	banning int32           // their number
}

// whole returns the collective channel of the communicator that a channel belongs to.
func (ch *Channel) whole() *Channel {
	if ch.Whole != nil {
		return ch.Whole
	}
	return ch
}

// Revoke makes the operations on a communicator fail, on all its ranks, except those that
// are already moving data. It does not wait.
func (e *Engine) Revoke(ch *Channel) error {
	e.lock()
	defer e.leave()
	if e.closed == nil {
		e.impose(ch.whole().ID, int32(e.Self))
		_ = e.vet(ch)
	}
	return e.closed
}

// Revoked reports whether this rank has heard that a communicator is revoked.
func (e *Engine) Revoked(ch *Channel) bool {
	e.lock()
	defer e.leave()
	e.progress()
	return e.barred(ch) != nil
}

// barred returns an error if the channel's communicator is revoked. It is on the hot paths.
func (e *Engine) barred(ch *Channel) error {
	if ch.vetted == e.banning {
		return nil
	}
	return e.vet(ch)
}

func (e *Engine) vet(ch *Channel) error {
	whole := ch.whole()
	b := e.banned[whole.ID]
	if b == nil {
		ch.vetted = e.banning
		return nil
	}
	if b.whole == nil {
		b.whole = whole
		for distance := 2; distance < whole.Peers.Size(); distance *= 2 {
			e.tellBan(b, distance)
		}
		e.findHeir(b)
	}
	return e.errorIn(ch, b.cause())
}

func (b *ban) cause() cause { return cause{fault.Revoked, b.by} }

// member returns the member at a distance after this rank. The two groups of an
// intercommunicator each put themselves first, which makes the same ring.
func (e *Engine) member(b *ban, distance int) *peer {
	return e.peer(b.whole.Peers.Peer((b.whole.Rank + distance) % b.whole.Peers.Size()))
}

func (e *Engine) tellBan(b *ban, distance int) {
	e.mention(e.member(b, distance), transport.Header{Kind: banFrame, Context: b.whole.ID}, b.by, uint64(distance))
}

// seeking reports whether a ban has an heir, or a candidate. It has none once it has been
// all round the ring.
func (b *ban) seeking() bool { return b.whole != nil && b.heir < b.whole.Peers.Size() }

func (e *Engine) findHeir(b *ban) {
	for b.heir, b.taken = b.heir+1, false; b.seeking(); b.heir++ {
		if !e.member(b, b.heir).gone {
			e.tellBan(b, b.heir)
			return
		}
	}
}

// impose records a ban, and fails what it can.
func (e *Engine) impose(id uint64, by int32) *ban {
	if b := e.banned[id]; b != nil {
		return b
	}
	if e.banned == nil {
		e.banned = map[uint64]*ban{}
	}
	b := &ban{by: by}
	e.banned[id] = b
	e.banning++
	// Oldest first, so that each send is at the front of its queue.
	requests := slices.Clone(e.requests)
	slices.SortFunc(requests, func(a, b *request) int { return cmp.Compare(a.order, b.order) })
	for _, r := range requests {
		if r.kind == unused || r.channel == nil || r.channel.whole().ID != id {
			continue
		}
		r.resume()
		switch err := e.vet(r.channel); {
		case r.finished():
		case r.run != nil:
			e.doom(r.run, err)
			e.revoke(r.channel.ID, b.cause())
		case r.stage == posted, r.stage == queued, r.stage == offered:
			r.err = err // an offer that is accepted first clears it
			e.cancel(r)
		case r.kind == event && r.pending == 0: // a probe
			e.fail(r, err)
		}
	}
	return b
}

func (e *Engine) heardBan(p *peer, id uint64, by int, distance uint64) {
	var passing uint64
	if e.impose(id, int32(by)).whole != nil {
		passing = 1
	}
	e.tell(p, transport.Header{Kind: heirFrame, Context: id}, distance, passing)
}

func (e *Engine) heardHeir(id, distance uint64, passing bool) {
	if b := e.banned[id]; b != nil && b.seeking() && distance == uint64(b.heir) && !b.taken {
		if b.taken = passing; !passing {
			e.findHeir(b)
		}
	}
}

// replaceHeirs follows the departure of a peer.
func (e *Engine) replaceHeirs(gone *peer) {
	for _, b := range e.banned {
		if b.seeking() && e.member(b, b.heir) == gone {
			e.findHeir(b)
		}
	}
}

// bequeath is for a rank that leaves before it has found an heir: it tells all the rest.
func (e *Engine) bequeath() {
	for _, b := range e.banned {
		for b.seeking() && !b.taken {
			e.findHeir(b)
		}
	}
}

// discard drops the messages that can no longer be received on a communicator,
// which would otherwise hold their senders' credit for ever. Offers are recalled by them.
func (e *Engine) discard(whole *Channel) {
	banned := e.barred(whole) != nil
	if _, stopped := e.revoked[whole.ID]; !banned && !stopped {
		return
	}
	for m := e.first; m != nil; {
		later := m.later
		if id := m.key().channel; (id == whole.ID || banned && id|1 == whole.ID) && !m.isOffer && len(m.data) == m.size {
			e.takeMessage(m)
			e.repay(m.peer, m.size)
			e.freeMessage(m)
		}
		m = later
	}
}
