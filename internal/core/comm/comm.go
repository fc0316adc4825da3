// Package comm holds MPI's communicators and their point-to-point calls. It checks
// arguments and leaves the work to the engine.
//
// Errors carry a class and a cause; the front ends add the name of the call.
package comm

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/internal/core/guest"
	"github.com/tutti-mpi/tutti/internal/core/info"
	"github.com/tutti-mpi/tutti/internal/core/topo"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// The special ranks and tags, with the values of the standard ABI.
const (
	AnySource = engine.AnySource
	AnyTag    = engine.AnyTag
	ProcNull  = engine.ProcNull
	Root      = -4 // the root's own argument in a collective of an intercommunicator
	Undefined = -32766
	MaxTag    = 1<<31 - 1
)

// A Process is this rank's place in a world, which all its communicators share.
type Process struct {
	Engine *engine.Engine
	Host   func(peer int) int // the same for the peers of one world on one host
	Guests *guest.Book
}

// A Comm is a communicator.
type Comm struct {
	*Process
	messages engine.Channel // its Peers are the remote group, or else the local one
	peers    uint           // their number
	closed   atomic.Bool

	Collectives engine.Channel // its Peers are the local group, followed by any remote one
	Shared      bool           // all of those share memory
	Local       *group.Group
	Remote      *group.Group // nil unless this is an intercommunicator
	First       bool         // true in just one group of an intercommunicator

	Topology  topo.Topology   // or nil; set before the communicator is used
	Neighbors *topo.Neighbors // this rank's in the Topology, and set with it
	Info      *info.Info      // or nil; likewise
	derived   atomic.Uint64
	hosts     *plan.Hosts
	surveyed  sync.Once // sets hosts
	pairings  pairings
}

// An ID tells the messages of a communicator from those of all others.
//
// Ids are not agreed on but computed: each member hashes the parent's id with values that
// all members know. So making a communicator needs no message, and an id is never used
// again. Two communicators of a process would have to collide in 63 bits to be confused.
type ID uint64

// With returns the id that follows from this one and a value.
func (id ID) With(value uint64) ID {
	mix := func(x uint64) uint64 {
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		return x ^ x>>31
	}
	return ID(mix(bits.RotateLeft64(uint64(id), 17) + mix(value+0x9e3779b97f4a7c15)))
}

// New returns a communicator. It sends nothing: every member calls it with the same id.
// This process is in local. Remote is nil except for an intercommunicator.
func New(p *Process, id ID, name string, local, remote *group.Group) *Comm {
	c := &Comm{Process: p, Local: local, Remote: remote}
	rank, peers, all := local.Rank(p.Engine.Self), local, local
	if remote != nil {
		peers, all = remote, group.Concat(local, remote)
		c.First = p.Engine.Identify(local.Peer(0)).Before(p.Engine.Identify(remote.Peer(0)))
	}
	c.peers = uint(peers.Size())
	c.messages = engine.Channel{ID: uint64(id) &^ 1, Peers: peers, Rank: rank, Name: name, Whole: &c.Collectives}
	c.Collectives = engine.Channel{ID: uint64(id) | 1, Peers: all, Rank: rank, Name: name}
	c.Shared = remote == nil && p.sharesMemory(local)
	p.Engine.List(&c.messages)
	return c
}

func (p *Process) sharesMemory(g *group.Group) bool {
	local := p.Engine.Local
	if g.Size() == 1 || g.Size() > local.Members() {
		return false
	}
	if local.Members() < p.Engine.Size || p.Engine.HasGuests() {
		for rank := range g.Size() {
			if !local.Reaches(g.Peer(rank)) {
				return false
			}
		}
	}
	return true
}

// Fingerprint returns a hash of a group that is the same at all its members, whatever their worlds.
func (p *Process) Fingerprint(g *group.Group) uint64 {
	if p.Engine.InWorld(g) {
		return g.Fingerprint()
	}
	var hash ID
	for rank := range g.Size() {
		name := p.Engine.Identify(g.Peer(rank))
		hash = hash.With(name.World).With(uint64(name.Rank))
	}
	return uint64(hash)
}

// Members returns all the ranks, in an order that both groups of an intercommunicator share.
func (c *Comm) Members() *group.Group {
	if c.Remote == nil || c.First {
		return c.Collectives.Peers
	}
	return group.Concat(c.Remote, c.Local)
}

// Hosts returns where the ranks of the local group run, or nil for one host. It finds that out on first use.
func (c *Comm) Hosts() *plan.Hosts {
	c.surveyed.Do(func() {
		c.hosts = plan.NewHosts(c.Size(), func(rank int) int { return c.Host(c.Local.Peer(rank)) })
	})
	return c.hosts
}

// ID returns the communicator's id.
func (c *Comm) ID() ID { return ID(c.messages.ID) }

// NextID returns a fresh id for something that all members are making together. They must
// call it in the same order, as they do collectives.
func (c *Comm) NextID() ID { return c.ID().With(c.derived.Add(1)) }

// Rank returns this process's rank in the local group.
func (c *Comm) Rank() int { return c.messages.Rank }

// Size returns the size of the local group.
func (c *Comm) Size() int { return c.Local.Size() }

// Peers returns the number of ranks that messages can name.
func (c *Comm) Peers() int { return int(c.peers) }

// Name returns what errors call the communicator.
func (c *Comm) Name() string { return c.Engine.NameOf(&c.messages) }

// SetName changes what errors call the communicator.
func (c *Comm) SetName(name string) { c.Engine.Rename(name, &c.messages, &c.Collectives) }

// Fail returns err as a failure of the call op on this communicator, or nil if it is nil.
func (c *Comm) Fail(op string, err error) error {
	if err == nil {
		return nil
	}
	return c.fail(op, err)
}

func (c *Comm) fail(op string, err error) error { return fault.In(op, c.Name(), err) }

// Check returns an error if the communicator is closed.
func (c *Comm) Check() error {
	if c.closed.Load() {
		return errClosed()
	}
	return nil
}

func errClosed() error { return fault.New(fault.Comm, "the communicator is closed") }

// Close frees the communicator. It sends nothing, and pending operations go on.
func (c *Comm) Close() error {
	if c.closed.Swap(true) {
		return errClosed()
	}
	c.Engine.Release(&c.Collectives)
	return nil
}
