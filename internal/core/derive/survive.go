package derive

import (
	"context"
	"math"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
)

// Agree returns the bitwise AND of the flags of the living ranks, or in an intercommunicator
// of those of the remote group. If a rank has failed that not all had acknowledged, the
// result comes with an error. Both are the same on every rank that returns.
func Agree(ctx context.Context, c *comm.Comm, flag uint64) (uint64, error) {
	if err := c.Check(); err != nil {
		return flag, err
	}
	ours, theirs := 0, 0
	if c.First {
		theirs = 1
	} else if c.Remote != nil {
		ours = 1
	}
	flags, members := [2]uint64{math.MaxUint64, math.MaxUint64}, c.Members()
	flags[ours] = flag
	verdict, err := c.Engine.Agree(ctx, &c.Collectives, members, flags)
	if err != nil {
		return flag, err
	}
	if member := verdict.Unacknowledged(); member >= 0 {
		err = errFailed(c, members.Peer(member))
	}
	return verdict.Flags[theirs], err
}

func errFailed(c *comm.Comm, peer int) error {
	who, rank := "rank", c.Local.Rank(peer)
	if rank < 0 {
		who, rank = "remote rank", c.Remote.Rank(peer)
	}
	err := fault.New(fault.ProcFailed, "%s %d is lost, and not every rank had acknowledged that", who, rank)
	err.Peer = rank
	return err
}

// Shrink returns a communicator of the ranks that have not failed, in their order. It works
// on a revoked communicator, and however many ranks die meanwhile; those may be in the result.
func Shrink(ctx context.Context, c *comm.Comm) (*comm.Comm, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	members := c.Members()
	verdict, err := c.Engine.Agree(ctx, &c.Collectives, members, [2]uint64{})
	if err != nil {
		return nil, err
	}
	living, err := members.Excl(verdict.Failed)
	if err != nil {
		return nil, err
	}
	if living.Rank(c.Engine.Self) < 0 {
		return nil, fault.New(fault.ProcFailed, "the others have lost this rank, and go on without it")
	}
	var remote *group.Group
	if c.Remote != nil {
		if remote = group.Intersection(c.Remote, living); remote.Size() == 0 {
			return nil, fault.New(fault.ProcFailed, "every rank of the remote group is lost")
		}
	}
	// After a failure the ranks may differ on how often they have called NextID.
	id := c.ID().With(shrinkCalls).With(uint64(verdict.Number))
	return comm.New(c.Process, id, "shrunk", group.Intersection(c.Local, living), remote), nil
}
