package inspect

import (
	"slices"
	"time"
)

// A node is something that can come to pass: a rank goes on, a call returns, an operation
// gets further. It does once enough of the nodes that it depends on have.
type node struct {
	lacks      int
	dependants []*node
}

func (n *node) free() bool { return n.lacks <= 0 }

func (n *node) dependOn(other *node) { other.dependants = append(other.dependants, n) }

// A graph finds the ranks that nothing can release, in time linear in the states. Whatever
// it cannot see through it takes to be able to go on.
type graph struct {
	*job
	// doubt disregards that a rank polls, has other threads, or is only absent.
	doubt bool
	age   time.Duration

	nodes       []*node
	ranks       []*node
	collectives map[*Operation]*node
	someMember  map[uint64]*node // by communicator
	someRank    *node
	free        *node
}

func (g *graph) add(lacks int) *node {
	g.nodes = append(g.nodes, &node{lacks: lacks})
	return g.nodes[len(g.nodes)-1]
}

// stuck tells, for each rank, whether it will never make another call.
func (j *job) stuck(age time.Duration, doubt bool) []bool {
	g := &graph{job: j, doubt: doubt, age: age, collectives: map[*Operation]*node{}, someMember: map[uint64]*node{}}
	g.free, g.someRank = g.add(0), g.add(1)
	for range j.states {
		g.ranks = append(g.ranks, g.add(1))
		g.someRank.dependOn(g.ranks[len(g.ranks)-1])
	}
	for _, call := range j.calls {
		for _, p := range call.parts {
			g.collectives[p.op] = g.add(1)
		}
	}
	for _, call := range j.calls {
		for _, p := range call.parts {
			g.linkCollective(call, p)
		}
	}
	for i := range j.states {
		g.linkRank(&j.states[i])
	}
	work := slices.DeleteFunc(g.nodes, func(n *node) bool { return !n.free() })
	for ; len(work) > 0; work = work[1:] {
		for _, n := range work[0].dependants {
			if n.lacks--; n.lacks == 0 {
				work = append(work, n)
			}
		}
	}
	stuck := make([]bool, len(j.states))
	for i, n := range g.ranks {
		stuck[i] = !n.free()
	}
	return stuck
}

func (g *graph) linkRank(r *Rank) {
	self := g.ranks[r.Rank]
	switch {
	case r.Status == Left, g.doubt && r.Status == Absent:
		return
	case r.Status == Waiting && (r.Threads == 0 || g.doubt), r.Status == Polling && g.doubt:
	default:
		self.dependOn(g.free)
		return
	}
	calls := make([]*node, len(r.Waits))
	for i := range calls {
		calls[i] = g.add(0)
	}
	for i := range r.Operations {
		if op := &r.Operations[i]; op.Wait >= 0 && op.Wait < len(calls) {
			calls[op.Wait].lacks++
			calls[op.Wait].dependOn(g.operation(r, op))
		}
	}
	for i, w := range r.Waits {
		if w.Any {
			calls[i].lacks = min(calls[i].lacks, 1)
		}
		if w.Opaque || w.Age < g.age || r.Omitted > 0 && w.Any {
			calls[i].lacks = 0
		}
		if !w.Service {
			self.dependOn(calls[i])
		}
	}
}

func (g *graph) operation(r *Rank, op *Operation) *node {
	switch {
	case op.Moving || g.served[op.Comm]:
		return g.free
	case op.Queue == Collective:
		return g.collectives[op]
	case op.WorldPeer == Any && g.awaitsData[r.Rank]:
		return g.free
	case op.WorldPeer == Any:
		return g.members(op.Comm)
	case !g.has(op.WorldPeer) || g.underWay(r.Rank, op.WorldPeer):
		return g.free
	}
	return g.ranks[op.WorldPeer]
}

// members returns the node that is free if a member of a communicator is.
func (g *graph) members(id uint64) *node {
	n := g.someMember[id]
	switch c := g.comms[id]; {
	case n != nil:
	case c == nil || c.Foreign:
		n = g.free
	case len(c.members) < c.Size:
		n = g.someRank
	default:
		n = g.add(1)
		for _, m := range c.members {
			n.dependOn(g.ranks[m.rank])
		}
	}
	g.someMember[id] = n
	return n
}

// linkCollective lets a rank's part get further if any that it needs can. A part that has
// been started goes on in the background, whatever its rank waits for.
func (g *graph) linkCollective(call *call, p part) {
	n := g.collectives[p.op]
	if len(p.op.Needs) == 0 || p.op.Moving {
		n.dependOn(g.free)
	}
	for _, peer := range p.op.Needs {
		if !g.has(peer) || g.underWay(p.rank, peer) || g.states[peer].Omitted > 0 {
			n.dependOn(g.free)
			continue
		}
		if n.dependOn(g.ranks[peer]); call.byRank[peer] != nil {
			n.dependOn(g.collectives[call.byRank[peer]])
		} else if earlier := g.oldest[seat{peer, p.op.Comm}]; earlier != nil {
			n.dependOn(g.collectives[earlier])
		}
	}
}
