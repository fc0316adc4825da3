package engine

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/tutti-mpi/tutti/internal/agree"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// Agreements run inside the engine and on control frames, so that a revocation does not
// touch them and a rank that has returned still answers for them.
type agreements struct {
	begun  map[uint64]int32 // by communicator; kept for good, to tell those that have ended
	rounds map[roundID]*round
}

type roundID struct {
	channel uint64
	number  int32
}

// A round is one agreement that has not ended here. It implements agree.Network.
type round struct {
	roundID
	e       *Engine
	members *group.Group
	machine *agree.Machine // nil until this rank takes part
	early   []letter       // what has come before
	request *request       // nil once the caller has given up
}

type letter struct {
	from  *peer
	words []uint64
}

func (r *round) Gone(rank int) bool { return r.e.peer(r.members.Peer(rank)).gone }

// Send cuts the message into frames. The Source of each is the number of words that follow it.
func (r *round) Send(to int, m agree.Message) {
	p, rest := r.e.peer(r.members.Peer(to)), m.Words()
	for part := range slices.Chunk(rest, len(words{})) {
		rest = rest[len(part):]
		r.e.tell(p, transport.Header{Kind: agreeFrame, Context: r.channel, Tag: r.number, Source: int32(len(rest))}, part...)
	}
}

// A Verdict is the outcome of an agreement.
type Verdict struct {
	agree.Value
	Number int // counts the agreements of the communicator
}

var errAbstained = errors.New("it left without taking part in an agreement")

// Agree runs an agreement on the flags, and on who has failed, among the ranks of a
// communicator. The members are all of those, in the same order everywhere, and the sets of
// the verdict are ranks of that group. If ctx ends first, this rank's part goes on unobserved.
func (e *Engine) Agree(ctx context.Context, ch *Channel, members *group.Group, flags [2]uint64) (Verdict, error) {
	e.lock()
	defer e.leave()
	if e.closed != nil {
		return Verdict{}, e.closed
	}
	whole := ch.whole()
	_ = e.barred(whole) // to pass a ban on
	if e.begun == nil {
		e.begun = map[uint64]int32{}
	}
	e.begun[whole.ID]++
	r, waiter := e.round(roundID{whole.ID, e.begun[whole.ID]}), e.newRequest(event)
	r.members, r.request = members, waiter
	mine := agree.Value{Flags: flags, Failed: ranksOf(e.dead, members), Acked: ranksOf(e.dead[:whole.acked], members)}
	slices.Sort(mine.Failed)
	slices.Sort(mine.Acked)
	r.machine = agree.Start(r, members.Rank(e.Self), members.Size(), mine)
	for _, l := range r.early {
		r.deliver(l)
	}
	e.settle(r)
	err := e.await(ctx, waiter)
	if r.request = nil; err == nil {
		err = waiter.err
	}
	if e.recycle(waiter); err != nil {
		return Verdict{}, err
	}
	value, _ := r.machine.Result()
	for _, rank := range value.Failed {
		if p := e.peer(members.Peer(rank)); !p.mourned && int(p.id) != e.Self {
			e.bury(p, firstCause(p))
		}
	}
	e.discard(whole)
	return Verdict{value, int(r.number)}, nil
}

// firstCause says why a peer is in the failed set of an agreement.
func firstCause(p *peer) error {
	switch {
	case p.death != nil:
		return p.death
	case p.absent != nil:
		return p.absent
	case p.gone:
		return errAbstained
	}
	return errors.New("another rank has lost it")
}

// ranksOf returns the ranks of those peers that are in a group, in their order.
func ranksOf(peers []*peer, g *group.Group) (ranks []int) {
	for _, p := range peers {
		if rank := g.Rank(int(p.id)); rank >= 0 {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (e *Engine) round(id roundID) *round {
	if e.rounds == nil {
		e.rounds = map[roundID]*round{}
	}
	if e.rounds[id] == nil {
		e.rounds[id] = &round{roundID: id, e: e}
	}
	return e.rounds[id]
}

// heardRound takes a frame of an agreement, and reports whether it made sense.
func (e *Engine) heardRound(p *peer, h transport.Header, part []uint64) bool {
	if p.letter = append(p.letter, part...); h.Source > 0 {
		return true
	}
	l, id := letter{p, p.letter}, roundID{h.Context, h.Tag}
	p.letter = nil
	m, ok := agree.Decode(l.words, math.MaxInt)
	switch r := e.rounds[id]; {
	case !ok:
		return false
	case r != nil && r.machine != nil:
		r.deliver(l)
		e.settle(r)
	case id.number <= e.begun[id.channel]:
		agree.Epilogue(&round{roundID: id, e: e, members: group.Range(int(p.id), 1, 1)}, 0, m)
	default:
		r = e.round(id)
		r.early = append(r.early, l)
	}
	return true
}

func (r *round) deliver(l letter) {
	m, ok := agree.Decode(l.words, r.members.Size())
	if from := r.members.Rank(int(l.from.id)); ok && from >= 0 {
		r.machine.Receive(from, m)
	}
}

func (e *Engine) settle(r *round) {
	if _, done := r.machine.Result(); done {
		if delete(e.rounds, r.roundID); r.request != nil {
			e.complete(r.request)
		}
	}
}

// reviewRounds follows the departure of a peer.
func (e *Engine) reviewRounds() {
	for _, r := range e.rounds {
		if r.machine != nil {
			r.machine.Review()
			e.settle(r)
		}
	}
}

// Failures returns the peers of a communicator that are known to have died, in the order
// that it was learnt, and how many of the first are acknowledged. It first acknowledges as
// many as it takes to have the given number, or all.
func (e *Engine) Failures(ch *Channel, acknowledge int) (peers []int, acknowledged int) {
	e.lock()
	defer e.leave()
	e.progress()
	whole := ch.whole()
	for i, p := range e.dead {
		if whole.Peers.Rank(int(p.id)) < 0 {
			continue
		}
		if peers = append(peers, int(p.id)); len(peers) <= acknowledge || i < whole.acked {
			whole.acked, acknowledged = max(whole.acked, i+1), len(peers)
		}
	}
	if acknowledge > 0 {
		e.resumeAll(whole)
	}
	return peers, acknowledged
}
