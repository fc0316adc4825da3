package derive

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/guest"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// A Line joins the leaders of two groups.
type Line struct {
	// Swap sends a message, and returns the one that the other leader sends.
	Swap func(ctx context.Context, out []byte) (in []byte, err error)
	// Far is set, at one end at least, if the line leads to another host.
	Far bool
}

// Across returns an intercommunicator between the ranks of local and a group of any worlds,
// which calls it too. The leader alone calls open. If that fails, so does all its group.
//
// The leaders swap their groups. If those are not all of one world, they go on to swap the
// cards of their members, and then word that each member has learnt them.
func Across(ctx context.Context, local *comm.Comm, leader int, open func() (Line, error)) (*comm.Comm, error) {
	if err := cmp.Or(checkIntra(local), checkRank("leader", leader, local.Size())); err != nil {
		return nil, err
	}
	p := &parley{local: local, leader: leader}
	var ours opening
	if p.leads() {
		if p.Line, p.failure = open(); p.failure == nil {
			ours = newOpening(local, p.Far)
		}
	}
	message, err := p.round(ctx, ours.encode(), openingSize)
	if err != nil {
		return nil, err
	}
	ours, _ = decodeOpening(message[:openingSize])
	theirs, err := decodeOpening(message[openingSize:])
	if err != nil {
		return nil, err
	}
	members, mixed := theirs.ranks, ours.Mixed || theirs.Mixed || ours.World != theirs.World
	if mixed {
		if members, err = p.introduce(ctx, ours.Wide || theirs.Wide); err != nil {
			return nil, err
		}
	} else if p.failure != nil {
		return nil, p.failure
	}
	remote, err := remoteGroup(local, members, mixed)
	if err != nil {
		return nil, err
	}
	c := comm.New(local.Process, comm.ID(ours.ID^theirs.ID), "intercommunicator", local.Local, remote)
	if mixed {
		watchAcross(c)
	}
	return c, nil
}

func remoteGroup(local *comm.Comm, members []int, mixed bool) (*group.Group, error) {
	distinct := slices.Compact(slices.Sorted(slices.Values(members)))
	if len(distinct) == 0 || len(distinct) < len(members) || !mixed && distinct[len(distinct)-1] >= local.Engine.Size {
		return nil, fault.New(fault.Group, "the remote group: %w", wire.ErrMalformed)
	}
	remote := group.Of(members)
	if shared := group.Intersection(local.Local, remote); shared.Size() > 0 {
		return nil, fault.New(fault.Group, "rank %d is in both groups", local.Local.Rank(shared.Peer(0)))
	}
	return remote, nil
}

// watchAcross gives every rank a connection to the other group, so that even the death of a
// whole world is noticed.
func watchAcross(c *comm.Comm) {
	c.Guests.Watch(c.Remote.Peer(c.Rank() % c.Peers()))
	for rank := c.Rank(); rank < c.Peers(); rank += c.Size() {
		c.Guests.Watch(c.Remote.Peer(rank))
	}
}

// An opening is a leader's first message.
type opening struct {
	head
	ranks []int // of its members in their world, unless they are of several
}

type head struct {
	ID, World   uint64 // each side draws half of the id
	Mixed, Wide bool
}

const openingSize = 8 + 8 + 1 + 1

func newOpening(local *comm.Comm, far bool) opening {
	o := opening{head: head{rand.Uint64(), local.Engine.World, !local.Engine.InWorld(local.Local), far || local.Guests.Wide()}}
	for rank := 0; !o.Mixed && rank < local.Size(); rank++ {
		o.ranks = append(o.ranks, local.Local.Peer(rank))
	}
	return o
}

func (o opening) encode() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, o.head) // it has a fixed size
	for _, rank := range o.ranks {
		b = wire.AppendNumber(b, rank)
	}
	return b
}

func decodeOpening(message []byte) (o opening, err error) {
	n, err := binary.Decode(message, binary.LittleEndian, &o.head)
	d := wire.Decode(message[n:])
	for d.Require(err == nil); d.More(); {
		o.ranks = append(o.ranks, d.Number())
	}
	return o, d.Finish()
}

// A parley is one group's side of the talks. Both leaders go on until one of them reports a
// failure in a swap, so neither is left waiting for a group that has given up.
type parley struct {
	Line
	local   *comm.Comm
	leader  int
	failure error // to report in the next round
}

func (p *parley) leads() bool { return p.local.Rank() == p.leader }

// round has the leader swap a message. It gives the whole group the first echo bytes of
// that, followed by the answer.
func (p *parley) round(ctx context.Context, out []byte, echo int) (message []byte, err error) {
	if p.leads() {
		message, err = p.swap(ctx, out)
		message = append(out[:echo:echo], message...)
	}
	outcome := []int{int(fault.ClassOf(err)), len(message)}
	shared := bcast(ctx, p.local, outcome, p.leader)
	if class := fault.Class(outcome[0]); shared == nil && class != fault.Success {
		shared = fault.New(class, "the leader, rank %d, could not reach the remote group", p.leader)
	}
	if shared == nil && outcome[1] > 0 {
		message = append(message, make([]byte, outcome[1]-len(message))...)
		shared = coll.Do(ctx, p.local, &coll.Call{Kind: plan.Bcast, Recv: bytesOf(message), Root: p.leader})
	}
	if p.failure = cmp.Or(p.failure, err, shared); p.leads() && err == nil {
		return message, nil
	}
	if err = cmp.Or(err, shared); err != nil {
		return nil, p.failure
	}
	return message, nil
}

func (p *parley) swap(ctx context.Context, out []byte) ([]byte, error) {
	if p.Swap == nil {
		return nil, p.failure
	}
	answer, err := p.Swap(ctx, wire.AppendBytes(wire.AppendNumber(nil, int(fault.ClassOf(p.failure))), out))
	d := wire.Decode(answer)
	class, in := fault.Class(d.Number()), d.Bytes()
	if err = cmp.Or(p.failure, err, d.Finish()); err == nil && class != fault.Success {
		err = fault.New(class, "the remote group has given up")
	}
	return in, err
}

// introduce returns the peers of the remote group, once both groups know each other's cards.
func (p *parley) introduce(ctx context.Context, wide bool) (members []int, err error) {
	message, err := p.round(ctx, p.collect(ctx, wide), 0)
	if err != nil {
		return nil, err
	}
	for d := wire.Decode(message); d.More() && err == nil; {
		var peer int
		if card := guest.Decode(d); d.More() || d.Finish() == nil {
			peer, err = p.local.Guests.Learn(card)
			members = append(members, peer)
		} else {
			err = wire.ErrMalformed
		}
	}
	p.failure = cmp.Or(p.failure, err, coll.Do(ctx, p.local, &coll.Call{Kind: plan.Barrier}))
	_, _ = p.round(ctx, nil, 0) // it leaves its error in p.failure
	return members, p.failure
}

// A slot is what the leader gathers from each member. It is empty if that has no card.
type slot struct {
	size uint16
	card [guest.MaxCard]byte
}

// collect returns the cards of the group, to its leader.
func (p *parley) collect(ctx context.Context, wide bool) (cards []byte) {
	slots, mine := []slot(nil), make([]slot, 1)
	card, err := p.local.Guests.Card(wide)
	if err == nil {
		mine[0].size = uint16(copy(mine[0].card[:], card.Append(nil)))
	}
	call := coll.Call{Kind: plan.Gather, Send: bytesOf(mine), Root: p.leader}
	if p.leads() {
		slots = make([]slot, p.local.Size())
		call.Recv = bytesOf(slots[:1])
	}
	p.failure = cmp.Or(p.failure, err, coll.Do(ctx, p.local, &call))
	for rank := range slots {
		s := &slots[rank]
		if cards = append(cards, s.card[:s.size]...); s.size == 0 && p.failure == nil {
			p.failure = fault.New(fault.Other, "rank %d cannot open a port for other worlds", rank)
		}
	}
	return cards
}

// lineTo returns a line to a peer that this process reaches already, by way of a bridge
// unless that is nil.
func lineTo(local, bridge *comm.Comm, place comm.ID, peer int) (Line, error) {
	if rank := local.Local.Rank(peer); rank >= 0 {
		return Line{}, fault.New(fault.Rank, "the remote leader is rank %d of the local group", rank)
	}
	e := local.Engine
	ends := []int{e.Self, peer}
	if e.Identify(peer).Before(e.Identify(e.Self)) {
		slices.Reverse(ends)
	}
	pair := meeting(local.Process, place, group.Of(ends))
	pair.Serve(bridge)
	other := 1 - pair.Rank()
	return Line{Swap: func(ctx context.Context, out []byte) ([]byte, error) {
		sending, err := pair.Isend(bytesOf(out), other, 0, engine.Standard)
		if err != nil {
			return nil, err
		}
		match, _, err := pair.Probe(ctx, other, 0, true, true)
		if err != nil {
			_ = errors.Join(sending.Cancel(), sending.Free()) // the handle is good
			return nil, err
		}
		in := make([]byte, match.Bytes)
		receiving := pair.Imrecv(match, bytesOf(in))
		_, err = receiving.Wait(ctx)
		_, sent := sending.Wait(ctx)
		return in, cmp.Or(err, sent)
	}}, nil
}
