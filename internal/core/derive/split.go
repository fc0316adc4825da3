package derive

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// A choice is what one rank passed to Split.
type choice struct{ color, key int }

// A poll is reusable storage for the choices of all ranks.
type poll struct {
	choices []choice
	members []int
}

var polls = sync.Pool{New: func() any { return new(poll) }}

// take tells every rank the choice of each. Remote is empty in an intracommunicator.
func (p *poll) take(ctx context.Context, c *comm.Comm, mine choice) (local, remote []choice, err error) {
	n, all := c.Size(), c
	if c.Remote != nil {
		all = meeting(c.Process, c.NextID(), c.Members())
		all.Serve(c)
	}
	p.choices = slices.Grow(p.choices[:0], all.Size())[:all.Size()]
	p.choices[all.Rank()] = mine
	err = coll.Do(ctx, all, &coll.Call{Kind: plan.Allgather, InPlace: true, Recv: bytesOf(p.choices[:1])})
	if c.Remote == nil || c.First {
		return p.choices[:n], p.choices[n:], err
	}
	return p.choices[c.Peers():], p.choices[:c.Peers()], err
}

// pick returns the members of g that chose a color, ordered by key and then by rank.
func (p *poll) pick(g *group.Group, choices []choice, color int) *group.Group {
	members, ordered := p.members[:0], true
	for rank, other := range choices {
		if other.color == color {
			ordered = ordered && (len(members) == 0 || choices[members[len(members)-1]].key <= other.key)
			members = append(members, rank)
		}
	}
	if p.members = members; ordered && len(members) == len(choices) {
		return g
	}
	if !ordered {
		slices.SortFunc(members, func(a, b int) int { return cmp.Or(cmp.Compare(choices[a].key, choices[b].key), a-b) })
	}
	for i, rank := range members {
		members[i] = g.Peer(rank)
	}
	return group.Of(members)
}

// Split returns a communicator of the ranks that pass the same color, ordered by key. A rank
// that passes comm.Undefined is left out; any other negative color is an error on every rank.
// In an intercommunicator, so is left out a color that only one of the groups has.
func Split(ctx context.Context, c *comm.Comm, color, key int) (*comm.Comm, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	p, _ := polls.Get().(*poll)
	defer polls.Put(p)
	id := c.NextID().With(uint64(color))
	ours, theirs, err := p.take(ctx, c, choice{color, key})
	if err == nil {
		err = cmp.Or(checkColors("rank", ours), checkColors("remote rank", theirs))
	}
	if err != nil || color == comm.Undefined {
		return nil, err
	}
	var remote *group.Group
	if c.Remote != nil {
		if remote = p.pick(c.Remote, theirs, color); remote.Size() == 0 {
			return nil, nil
		}
	}
	return comm.New(c.Process, id, "split", p.pick(c.Local, ours, color), remote), nil
}

func checkColors(who string, choices []choice) error {
	for rank, other := range choices {
		if other.color < 0 && other.color != comm.Undefined {
			return fault.New(fault.Arg, "%s %d passed the negative color %d", who, rank, other.color)
		}
	}
	return nil
}

// HostColor returns the color with which Split brings together the ranks of each host.
func HostColor(c *comm.Comm) int {
	if !c.Engine.InWorld(c.Collectives.Peers) {
		return c.Guests.HostOf(c.Engine.Self)
	}
	return c.Host(c.Engine.Self)
}

// MemoryColor returns the color that brings together the ranks that can share memory.
// The two groups of an intercommunicator have no rank numbers in common, and go by host.
func MemoryColor(c *comm.Comm) int {
	if c.Remote != nil {
		return HostColor(c)
	}
	for rank := range c.Size() {
		if c.Engine.Local.Reaches(c.Local.Peer(rank)) {
			return rank
		}
	}
	return c.Rank()
}
