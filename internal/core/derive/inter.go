package derive

import (
	"cmp"
	"context"

	"github.com/tutti-mpi/tutti/internal/core/comm"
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
	return connect(ctx, local, bridge, leader, func() (comm.ID, int, error) {
		if bridge == nil || bridge.Process != local.Process {
			return 0, 0, fault.New(fault.Comm, "the leader needs a communicator of the same session that reaches the remote leader")
		}
		if err := cmp.Or(bridge.Check(), checkRank("remote leader", remoteLeader, bridge.Peers()), checkTag(tag)); err != nil {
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
	place := idOfTag(tag).With(leaderCalls)
	return connect(ctx, meeting(p, place.With(uint64(leader)), local), nil, leader, func() (comm.ID, int, error) {
		if err := checkRank("remote leader", remoteLeader, remote.Size()); err != nil {
			return 0, 0, err
		}
		return place, remote.Peer(remoteLeader), nil
	})
}

// connect has the leader call find for the peer that leads the remote group, and for where
// to meet it.
func connect(ctx context.Context, local, bridge *comm.Comm, leader int, find func() (place comm.ID, peer int, err error)) (*comm.Comm, error) {
	return Across(ctx, local, leader, func() (Line, error) {
		place, peer, err := find()
		if err != nil {
			return Line{}, err
		}
		return lineTo(local, bridge, place, peer)
	})
}
