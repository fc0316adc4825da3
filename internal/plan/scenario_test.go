package plan

import (
	"math/rand/v2"
	"slices"
)

// A scenario is one collective call on every rank, with what the standard says it yields.
type scenario struct {
	Shape // of the first group's rank 0; Root counts through both groups
	seed  uint64
}

// A promise is that a span of Dst will hold the given ranks' inputs, reduced, from origin on.
type promise struct {
	span   Span
	ranks  []int
	origin int
}

// A trial is a scenario set up on a machine.
type trial struct {
	machine
	scenario
	random   *rand.Rand
	promises map[*rank][]promise
}

func newTrial(sc scenario) *trial {
	t := &trial{scenario: sc, random: rand.New(rand.NewPCG(sc.seed, 1)), promises: map[*rank][]promise{}}
	t.inputs, t.sums, t.queues = map[int]*term{}, map[[2]*term]*term{}, map[[2]int]*queue{}
	t.casts, t.fates = map[int]value{}, sc.seed
	first, second := count(0, sc.Size), count(sc.Size, sc.Size+sc.Remote)
	for id := range sc.Size + sc.Remote {
		r := &rank{id: id, shape: sc.Shape, peers: slices.Concat(first, second)}
		if id >= sc.Size {
			r.peers, r.shape.Size, r.shape.Remote = slices.Concat(second, first), sc.Remote, sc.Size
		}
		s := &r.shape
		s.Rank, s.Root, s.First = slices.Index(r.peers, id), slices.Index(r.peers, sc.Root), sc.Remote > 0 && id < sc.Size
		if sc.Remote > 0 && s.Root < s.Size && s.Root != s.Rank {
			s.Root = Idle
		}
		t.ranks = append(t.ranks, r)
	}
	switch sc.Kind {
	case Barrier:
	case Bcast:
		t.setBcast()
	case Rooted, Allreduce, Scan, Exscan:
		t.setReduction()
	case ReduceScatterBlock, ReduceScatter:
		t.setReduceScatter()
	case Neighbor:
		t.setNeighbor()
	default:
		t.setMovement()
	}
	return t
}

func count(lo, hi int) (ids []int) {
	for ; lo < hi; lo++ {
		ids = append(ids, lo)
	}
	return ids
}

// partners returns the ranks whose data r gets.
func (r *rank) partners() []int {
	first, n := r.shape.peers()
	return r.peers[first : first+n]
}

// give puts a rank's input, from origin on, in a span.
func (t *trial) give(r *rank, s Span, origin int) {
	if s.Len > 0 {
		r.mem[s.Area].write(s.Off, value{{t.input(r.id), origin, s.Len}})
	}
}

func (t *trial) promise(r *rank, s Span, origin int, ranks ...int) {
	t.promises[r] = append(t.promises[r], promise{s, ranks, origin})
	// Blocks that adjoin may be written at once.
	if last := len(r.writable) - 1; last >= 0 && r.writable[last].Off+r.writable[last].Len == s.Off {
		r.writable[last].Len += s.Len
	} else {
		r.writable = append(r.writable, s)
	}
}

// length returns the length of a block; an irregular one is often empty.
func (t *trial) length() int {
	if !t.Kind.Irregular() {
		return t.Bytes
	}
	return t.random.IntN(3) * t.random.IntN(t.Bytes/t.Unit+1) * t.Unit
}

// place lays out blocks: irregular ones in any order, with gaps, and from below offset 0.
func (t *trial) place(area Area, lengths []int) []Span {
	spans, order, off := make([]Span, len(lengths)), count(0, len(lengths)), 0
	if t.Kind.Irregular() {
		order, off = t.random.Perm(len(lengths)), -t.random.IntN(100)
	}
	for _, i := range order {
		spans[i] = area.Span(off, lengths[i])
		if off += lengths[i]; t.Kind.Irregular() {
			off += t.random.IntN(2) * 24
		}
	}
	return spans
}

func (t *trial) setBcast() {
	for _, r := range t.ranks {
		if r.id == t.Root {
			t.give(r, Dst.Span(0, t.Bytes), 0)
		} else if r.shape.Root != Idle {
			t.promise(r, Dst.Span(0, t.Bytes), 0, t.Root)
		}
	}
}

func (t *trial) setReduction() {
	for _, r := range t.ranks {
		r.shape.InPlace = t.InPlace && (t.Kind != Rooted || r.id == t.Root)
		if t.Kind != Rooted || t.Remote == 0 || r.shape.Root >= r.shape.Size {
			t.give(r, r.shape.Input().Span(0, t.Bytes), 0)
		}
		operands := r.partners()
		switch {
		case t.Kind == Scan:
			operands = operands[:r.id+1]
		case t.Kind == Exscan:
			operands = operands[:r.id]
		case t.Kind == Rooted && r.id != t.Root:
			operands = nil
		}
		if len(operands) > 0 {
			t.promise(r, Dst.Span(0, t.Bytes), 0, operands...)
		}
	}
}

func (t *trial) setReduceScatter() {
	total := t.Bytes * t.Size * max(t.Remote, 1)
	var blocks []Span
	for _, r := range t.ranks {
		s := &r.shape
		if s.Rank == 0 {
			ends := make([]int, s.Size+1)
			for i := range ends {
				if ends[i] = total / s.Size * i; t.Kind == ReduceScatter && 0 < i && i < s.Size {
					ends[i] = t.random.IntN(total/t.Unit+1) * t.Unit
				}
			}
			slices.Sort(ends)
			blocks = nil
			for i := range s.Size {
				blocks = append(blocks, s.Input().Span(ends[i], ends[i+1]-ends[i]))
			}
		}
		if s.Bytes = total / s.Size; t.Kind == ReduceScatter {
			s.Bytes, r.blocks.Recv = total, blocks
		}
		t.give(r, s.Input().Span(0, total), 0)
		t.promise(r, Dst.Span(0, blocks[s.Rank].Len), blocks[s.Rank].Off, r.partners()...)
		if s.InPlace {
			r.writable = []Span{Dst.Span(0, total)}
		}
	}
}

// setMovement sets up the gathers, scatters and all-to-alls.
func (t *trial) setMovement() {
	gathers, scatters := t.Kind == Gather || t.Kind == Gatherv, t.Kind == Scatter || t.Kind == Scatterv
	oneBlock := gathers || t.Kind == Allgather || t.Kind == Allgatherv
	flows := func(from, to int) bool { return (!gathers || to == t.Root) && (!scatters || from == t.Root) }
	n := len(t.ranks)
	lengths := make([]int, n*n)
	for i := range lengths {
		switch from, to := i/n, i%n; {
		case oneBlock && to > 0:
			lengths[i] = lengths[i-1]
		case !oneBlock && t.InPlace && to < from:
			lengths[i] = lengths[to*n+from]
		default:
			lengths[i] = t.length()
		}
	}
	origin := func(to int) int {
		if oneBlock {
			return 0
		}
		return to << 40
	}
	for _, r := range t.ranks {
		s := &r.shape
		s.InPlace = t.InPlace && flows(r.id, r.id)
		var tos, froms, out, in []int
		for _, peer := range r.partners() {
			if flows(r.id, peer) && (!oneBlock || tos == nil) {
				tos, out = append(tos, peer), append(out, lengths[r.id*n+peer])
			}
			if flows(peer, r.id) {
				froms, in = append(froms, peer), append(in, lengths[peer*n+r.id])
			}
		}
		sent, received := t.place(Src, out), t.place(Dst, in)
		switch {
		case s.InPlace && scatters:
			received = nil
		case s.InPlace && oneBlock:
			sent = received[s.Rank : s.Rank+1]
		case s.InPlace:
			sent = received
		}
		for i, span := range sent {
			t.give(r, span, origin(tos[i]))
		}
		for i, span := range received {
			t.promise(r, span, origin(r.id), froms[i])
		}
		if !t.Kind.Irregular() {
			continue
		}
		if r.blocks, s.Bytes = (Blocks{Send: sent, Recv: received}), 0; s.InPlace && !scatters {
			r.blocks.Send = nil
		}
		if t.Kind == Allgatherv {
			for _, length := range in {
				s.Bytes += length
			}
		}
	}
}

// setNeighbor draws a graph with loops, parallel edges and missing neighbours.
func (t *trial) setNeighbor() {
	for edge := range 4 * t.Size {
		from, to, n := t.ranks[t.random.IntN(t.Size)], t.ranks[t.random.IntN(t.Size)], t.length()
		out, in := Src.Span(edge*2*t.Bytes, n), Dst.Span(edge*2*t.Bytes, n)
		source, target := -1, -1
		if t.random.IntN(4) > 0 {
			source, target = from.id, to.id
			t.give(from, out, edge)
			t.promise(to, in, edge, source)
		}
		from.blocks.Send, from.blocks.To = append(from.blocks.Send, out), append(from.blocks.To, target)
		to.blocks.Recv, to.blocks.From = append(to.blocks.Recv, in), append(to.blocks.From, source)
	}
	for _, r := range t.ranks {
		r.shape.Bytes, r.shape.InPlace = 0, false
	}
}

// simulate builds every rank's plan, runs them, and returns what went wrong.
func (t *trial) simulate(build func(*Builder, *Shape, *Blocks)) failure {
	for _, r := range t.ranks {
		var b Builder
		build(&b, &r.shape, &r.blocks)
		r.plan = b.Plan
	}
	return catch(func() {
		t.run(t.random)
		for _, r := range t.ranks {
			t.verify(r)
		}
	})
}

func (t *trial) verify(r *rank) {
	r.open = nil
	if t.Kind == Barrier && slices.ContainsFunc(r.partners(), func(id int) bool { return r.heard&(1<<id) == 0 }) {
		r.fail("left the barrier having heard only of %b", r.heard)
	}
	for _, p := range t.promises[r] {
		got, origin := t.read(r, p.span), p.origin
		for _, part := range got {
			ranks := part.term.ranks
			if t.Commutative {
				ranks = slices.Sorted(slices.Values(ranks))
			}
			if part.origin != origin || !slices.Equal(ranks, p.ranks) {
				r.fail("%v holds %v, not ranks %v from %d", p.span, got, p.ranks, p.origin)
			}
			origin += part.n
		}
		if leader := t.ranks[r.peers[0]]; t.Kind == Allreduce && !slices.Equal(got, t.read(leader, p.span)) {
			r.fail("holds %v, unlike rank %d", got, leader.id)
		}
	}
}
