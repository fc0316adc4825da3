package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/derive"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
)

// Root is what the root passes as its own rank to a collective of an intercommunicator. The
// rest of its group pass [ProcNull], and the other group passes the root's rank.
const Root = comm.Root

// Intercomm returns an intercommunicator between the ranks of c and those of a disjoint
// communicator, which call it too. Each side names a leader. Only that rank uses the other
// arguments: a bridge that has both leaders, and the remote leader's rank in it. Calls that
// may overlap in time between the same leaders need different tags.
//
// In an intercommunicator, messages go to and come from ranks of the remote group, and a
// collective takes data from one group to the other. It has no scans, and no collective of
// it works in place.
func (c *Comm) Intercomm(ctx context.Context, leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	var via *comm.Comm
	if bridge != nil {
		via = bridge.core
	}
	core, err := derive.Intercomm(ctx, c.core, leader, via, remoteLeader, tag)
	return c.made("Intercomm", core, err)
}

// IntercommFromGroups is [Comm.Intercomm] for two groups, whose members call it.
func (s *Session) IntercommFromGroups(ctx context.Context, local Group, leader int, remote Group, remoteLeader int, tag string) (*Comm, error) {
	var core *comm.Comm
	var theirs *group.Group
	ours, err := local.in(s)
	if err == nil {
		theirs, err = remote.in(s)
	}
	if err == nil {
		core, err = derive.IntercommFromGroups(ctx, &s.core.Process, ours, leader, theirs, remoteLeader, tag)
	}
	return s.world.wrap(core), fault.In("IntercommFromGroups", "", err)
}

// IsInter reports whether c is an intercommunicator.
func (c *Comm) IsInter() bool { return c.core.Remote != nil }

// RemoteGroup returns the remote group of an intercommunicator, and else the empty group.
func (c *Comm) RemoteGroup() Group { return Group{c.core.Remote, c.session} }

// RemoteSize returns the size of [Comm.RemoteGroup].
func (c *Comm) RemoteSize() int { return c.RemoteGroup().Size() }

// Merge returns a communicator of both groups of an intercommunicator. If just one group
// passes high, its ranks come last.
func (c *Comm) Merge(ctx context.Context, high bool) (*Comm, error) {
	core, err := derive.Merge(ctx, c.core, high)
	return c.made("Merge", core, err)
}
