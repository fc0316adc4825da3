package derive

import (
	"context"
	"math/rand/v2"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
)

// join returns the members of both groups of an intercommunicator.
func join(c *comm.Comm, localFirst bool) *group.Group {
	if localFirst {
		return group.Concat(c.Local, c.Remote)
	}
	return group.Concat(c.Remote, c.Local)
}

// Merge returns a communicator of both groups of an intercommunicator. If just one group
// passes high, it comes last.
func Merge(ctx context.Context, c *comm.Comm, high bool) (*comm.Comm, error) {
	if c.Remote == nil {
		return nil, fault.New(fault.Comm, "only an intercommunicator can be merged")
	}
	if err := c.Check(); err != nil {
		return nil, err
	}
	var mine choice
	if high {
		mine.key = 1
	}
	id := c.NextID()
	ours, theirs, err := new(poll).take(ctx, c, mine)
	if err != nil {
		return nil, err
	}
	for _, side := range [...][]choice{ours, theirs} {
		for rank, other := range side {
			if other != side[0] {
				return nil, fault.New(fault.NotSame, "ranks 0 and %d of one group differ on whether it is high", rank)
			}
		}
	}
	first := ours[0].key < theirs[0].key || ours[0] == theirs[0] && c.First
	return comm.New(c.Process, id, "merged", join(c, first), nil), nil
}

// Intercomm returns an intercommunicator between the ranks of local and those of another
// communicator. Only the leader uses bridge, of which the remote leader is a rank; no receive
// on bridge can see their messages.
func Intercomm(ctx context.Context, local *comm.Comm, leader int, bridge *comm.Comm, remoteLeader, tag int) (*comm.Comm, error) {
	if err := firstError(checkIntra(local), checkRank("leader", leader, local.Size())); err != nil {
		return nil, err
	}
	return connect(ctx, local, leader, func() (comm.ID, int, error) {
		if bridge == nil || bridge.Process != local.Process {
			return 0, 0, fault.New(fault.Comm, "the leader needs a communicator of the same session that reaches the remote leader")
		}
		if err := firstError(bridge.Check(), checkRank("remote leader", remoteLeader, bridge.Peers()), checkTag(tag)); err != nil {
			return 0, 0, err
		}
		peers := bridge.Remote
		if peers == nil {
			peers = bridge.Local
		}
		return bridge.ID().With(leaderCalls).With(uint64(tag)), peers.Peer(remoteLeader), nil
	})
}

// IntercommFromGroups is Intercomm for groups that have no communicators. Only the leader
// uses remote. An empty local group gives nil.
func IntercommFromGroups(ctx context.Context, p *comm.Process, local *group.Group, leader int, remote *group.Group, remoteLeader int, tag string) (*comm.Comm, error) {
	if local.Rank(p.Engine.Self) < 0 {
		return nil, nil
	}
	if err := checkRank("leader", leader, local.Size()); err != nil {
		return nil, err
	}
	place := idOfTag(tag).With(leaderCalls)
	return connect(ctx, meeting(p, place.With(uint64(leader)), local), leader, func() (comm.ID, int, error) {
		if err := checkRank("remote leader", remoteLeader, remote.Size()); err != nil {
			return 0, 0, err
		}
		return place, remote.Peer(remoteLeader), nil
	})
}

// The words that a leader sends first, to the other leader and then to its own group.
const (
	wordID    = iota
	wordSize  // of the group
	wordFault // the class of the leader's error
	headWords
)

// connect has the leader call find for the peer that leads the remote group, and for where
// to meet it. If the leader fails, so does all its group.
func connect(ctx context.Context, local *comm.Comm, leader int, find func() (place comm.ID, peer int, err error)) (*comm.Comm, error) {
	head := make([]int, headWords)
	var members []int
	var failure error
	if local.Rank() == leader {
		place, peer, err := find()
		if failure = err; err == nil {
			members, failure = introduce(ctx, local, place, peer, head)
		}
		head[wordFault] = int(fault.ClassOf(failure))
	}
	if err := firstError(failure, bcast(ctx, local, head, leader)); err != nil {
		return nil, err
	}
	if class := fault.Class(head[wordFault]); class != fault.Success {
		return nil, fault.New(class, "the leader, rank %d, could not reach the remote group", leader)
	}
	if members == nil {
		members = make([]int, head[wordSize])
	}
	if err := bcast(ctx, local, members, leader); err != nil {
		return nil, err
	}
	remote := group.Of(members)
	if shared := group.Intersection(local.Local, remote); shared.Size() > 0 {
		return nil, fault.New(fault.Group, "rank %d is in both groups", local.Local.Rank(shared.Peer(0)))
	}
	return comm.New(local.Process, comm.ID(head[wordID]), "intercommunicator", local.Local, remote), nil
}

// introduce swaps groups with the remote leader, and fills in head. Each draws half of the id.
func introduce(ctx context.Context, local *comm.Comm, place comm.ID, peer int, head []int) (members []int, err error) {
	self := local.Engine.Self
	if rank := local.Local.Rank(peer); rank >= 0 {
		return nil, fault.New(fault.Rank, "the remote leader is rank %d of the local group", rank)
	}
	pair := meeting(local.Process, place, group.Of([]int{min(self, peer), max(self, peer)}))
	swap := func(in, out []int) error {
		other := 1 - pair.Rank()
		_, err := pair.Sendrecv(ctx, &engine.Exchange{Send: bytesOf(out), Recv: bytesOf(in), To: other, From: other})
		return err
	}
	mine := []int{wordID: int(rand.Uint64()), wordSize: local.Size()}
	if err := swap(head, mine); err != nil {
		return nil, err
	}
	head[wordID] ^= mine[wordID]
	ours, members := make([]int, local.Size()), make([]int, head[wordSize])
	for rank := range ours {
		ours[rank] = local.Local.Peer(rank)
	}
	return members, swap(members, ours)
}
