package engine

import (
	"fmt"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// bury ends all dealings with a peer that has closed its session, or has died of death.
func (e *Engine) bury(p *peer, death error) {
	p.death, e.departed = death, true
	if death != nil {
		e.dead, p.mourned = append(e.dead, p), true
	}
	p.forget()
	e.failAll(func(r *request) error {
		if r.peer == p || r.peer == nil && r.rank == AnySource && death != nil && r.channel.Peers.Rank(int(p.id)) >= 0 {
			return e.lost(r.channel, p)
		}
		return nil
	})
	if death != nil && (len(e.Remote) > 0 || e.HasGuests()) {
		e.spreadDeath(p)
	}
	e.replaceHeirs(p)
	e.reviewRounds()
}

// forget drops the frames to and from a peer, and takes no more.
func (p *peer) forget() {
	p.gone = true
	p.credit, p.writing, p.controls, p.reading, p.filling = 0, nil, nil, nil, nil
	for _, q := range []*queue{&p.envelopes, &p.streams} {
		for q.first != nil {
			q.pop()
		}
	}
}

// failAll fails each pending message, probe and event for which verdict gives an error.
// The peers of those messages have been forgotten.
func (e *Engine) failAll(verdict func(*request) error) {
	for _, r := range e.requests {
		if r.kind == unused || r.kind == collective || r.finished() && r.stage != suspended {
			continue
		}
		err := verdict(r)
		if err == nil {
			continue
		}
		switch r.stage {
		case posted, suspended:
			if r.tolerant && !r.detached && e.closed == nil {
				e.suspend(r, err)
				continue
			}
			e.unpost(r)
			r.status = Empty()
		case recalled:
			e.refused(r.peer, r)
			continue
		case offered:
			e.announced--
			r.untaken = true
		case queued:
			r.untaken = true
		}
		e.fail(r, err)
	}
}

// spreadDeath tells the peers at distances of powers of two, so that ranks with no
// connection to the dead one hear of it in a logarithmic number of steps. It also tells
// the guests that it has links to, whose worlds then do the same.
func (e *Engine) spreadDeath(dead *peer) {
	for distance := 1; distance < e.Size; distance *= 2 {
		for _, id := range [...]int{(e.Self + distance) % e.Size, (e.Self + e.Size - distance) % e.Size} {
			if !dead.local || !e.Local.Reaches(id) {
				e.mention(e.peer(id), transport.Header{Kind: deathFrame}, dead.id)
			}
		}
	}
	for i := range e.guestNames {
		if p := e.knownPeer(e.Size + i); p != nil {
			e.mention(p, transport.Header{Kind: deathFrame}, dead.id)
		}
	}
}

// hopeless returns an error if the message that a receive or probe waits for may never
// come. Any death in the channel counts for a wildcard until it is acknowledged, since
// nobody knows who was to send.
func (e *Engine) hopeless(r *request) error {
	if r.peer != nil {
		if !r.peer.gone {
			return nil
		}
		return e.lost(r.channel, r.peer)
	}
	return e.deathIn(r.channel, e.dead[r.channel.whole().acked:])
}

// deathIn returns the error for the first of the dead that is in the channel, or else that
// of a closed engine.
func (e *Engine) deathIn(ch *Channel, dead []*peer) error {
	for _, p := range dead {
		if ch.Peers.Rank(int(p.id)) >= 0 {
			return e.lost(ch, p)
		}
	}
	return e.closed
}

// lost returns the error of an operation that needed a peer which is gone or leaving.
func (e *Engine) lost(ch *Channel, p *peer) error {
	if e.closed != nil {
		return e.closed
	}
	culprit, name := p.id, e.nameOf(ch, p.id)
	err := fault.New(fault.ProcFailed, "%s has closed its session", name)
	if p.death != nil {
		err = fault.New(fault.ProcFailed, "%s is lost: %w", name, p.death)
	} else if p.culprit > 0 || len(e.dead) > 0 && int(p.id) < e.Size && int(e.dead[0].id) < e.Size {
		if culprit = p.culprit - 1; culprit < 0 {
			culprit = e.dead[0].id
		}
		err = fault.New(fault.ProcFailed, "%s closed its session after %s was lost", name, e.nameOf(ch, culprit))
	}
	if !ch.Incidental {
		e.blame(culprit)
	}
	// A collective depends on all its ranks, so there the first cause is the one to name.
	if err.Peer = ch.Peers.Rank(int(culprit)); err.Peer < 0 || ch.sequence == 0 {
		err.Peer = ch.Peers.Rank(int(p.id))
	}
	return err
}

func (e *Engine) blame(peer int32) {
	if e.culprit == 0 {
		if e.culprit = peer + 1; e.Lost != nil {
			e.Lost(int(peer))
		}
	}
}

// sayFarewell passes the blame on, so that peers who miss this rank can name the first cause.
func (e *Engine) sayFarewell() {
	if e.culprit > 0 {
		e.eachPeer(func(p *peer) { e.mention(p, transport.Header{Kind: farewellFrame}, e.culprit-1) })
	}
}

func (e *Engine) nameOf(ch *Channel, peer int32) string {
	switch rank := ch.Peers.Rank(int(peer)); {
	case int(peer) >= e.Size && rank < 0:
		return fmt.Sprintf("rank %d of another world", e.identify(int(peer)).Rank)
	case int(peer) >= e.Size:
		return fmt.Sprintf("rank %d (%d of another world)", rank, e.identify(int(peer)).Rank)
	case rank == int(peer):
		return fmt.Sprintf("rank %d", rank)
	case rank < 0:
		return fmt.Sprintf("rank %d of the world", peer)
	default:
		return fmt.Sprintf("rank %d (%d of the world)", rank, peer)
	}
}

// A cause is why the collectives of a channel have stopped, in a form that can travel.
type cause struct {
	class fault.Class
	peer  int32
}

// causeOf returns the cause to pass on when a collective has failed with err.
func (e *Engine) causeOf(ch *Channel, err error) cause {
	if f, ok := err.(*fault.Error); ok && f.Class == fault.ProcFailed && f.Peer >= 0 { //nolint:errorlint // the engine's own, never wrapped
		return cause{fault.ProcFailed, int32(ch.Peers.Peer(f.Peer))}
	}
	return cause{fault.ClassOf(err), int32(e.Self)}
}

func (e *Engine) errorIn(ch *Channel, c cause) error {
	var err *fault.Error
	switch name := e.nameOf(ch, c.peer); c.class {
	case fault.ProcFailed:
		err = fault.New(fault.ProcFailed, "%s is lost", name)
	case fault.Revoked:
		err = fault.New(fault.Revoked, "%s has revoked it", name)
	case fault.Canceled:
		err = fault.New(fault.Revoked, "%s canceled a collective call", name)
	default:
		err = fault.New(c.class, "a collective call failed so at %s", name)
	}
	err.Peer = ch.Peers.Rank(int(c.peer))
	return err
}

// revoke stops the collectives of a channel, for good. Each of them, now or later, tells
// the peers in its plan, who are the only ones that can be waiting for it.
func (e *Engine) revoke(channel uint64, why cause) {
	if _, known := e.revoked[channel]; known {
		return
	}
	if e.revoked == nil {
		e.revoked = map[uint64]cause{}
	}
	e.revoked[channel] = why
	if why.class == fault.ProcFailed {
		e.blame(why.peer)
	}
	for _, r := range e.requests {
		if r.kind == collective && r.run != nil && r.channel.ID == channel {
			e.doom(r.run, e.errorIn(r.channel, why))
		}
	}
}
