package plan

import "slices"

// Hosts says which ranks of a communicator share a host. Hosts are numbered in the order of
// their lowest ranks.
type Hosts struct {
	of    []int32 // the host of each rank
	ranks []int32 // host by host, ascending within each
	first []int32 // where each host starts in ranks, and then their end
	most  int     // ranks on one host
	runs  bool    // each host has a run of consecutive ranks
}

// NewHosts groups size ranks by the number that host gives each. It returns nil if that
// is the same for all.
func NewHosts(size int, host func(rank int) int) *Hosts {
	other := 1
	for other < size && host(other) == host(0) {
		other++
	}
	if other >= size {
		return nil
	}
	h := &Hosts{of: make([]int32, size), ranks: make([]int32, size)}
	numbers := map[int]int32{}
	for rank := range size {
		number, known := numbers[host(rank)]
		if !known {
			number = int32(len(numbers))
			numbers[host(rank)] = number
		}
		h.of[rank] = number
	}
	h.runs, h.first = slices.IsSorted(h.of), make([]int32, len(numbers)+1)
	for _, number := range h.of {
		h.first[number+1]++
	}
	for number := range len(numbers) {
		h.most = max(h.most, int(h.first[number+1]))
		h.first[number+1] += h.first[number]
	}
	next := slices.Clone(h.first)
	for rank, number := range h.of {
		h.ranks[next[number]] = int32(rank)
		next[number]++
	}
	return h
}

// Count returns the number of hosts; for nil, one.
func (h *Hosts) Count() int {
	if h == nil {
		return 1
	}
	return len(h.first) - 1
}

func (h *Hosts) members(host int) []int32 { return h.ranks[h.first[host]:h.first[host+1]] }

// A team is the ranks that run one level of a collective: those of a host, or the leaders
// of all hosts. The leader of a host is its last rank, unless the root is there.
type team struct {
	whole   *Shape
	members []int32 // nil for the leaders
	chief   int     // the rank that leads its host in any case, or nobody
	rank    int     // this one's in the team, or nobody
	size    int
	root    int // in a host the leader; among the leaders the chief's host, or 0
}

// teams returns this rank's host and the leaders.
func teams(s *Shape, chief int) (local, leaders team) {
	h := s.Hosts
	host := int(h.of[s.Rank])
	leaders = team{whole: s, chief: chief, rank: nobody, size: h.Count()}
	if chief != nobody {
		leaders.root = int(h.of[chief])
	}
	local = team{whole: s, members: h.members(host), size: len(h.members(host))}
	local.rank, _ = slices.BinarySearch(local.members, int32(s.Rank))
	local.root, _ = slices.BinarySearch(local.members, int32(leaders.peer(host)))
	if local.rank == local.root {
		leaders.rank = host
	}
	return local, leaders
}

// peer returns the communicator's rank for one of the team's.
func (t *team) peer(rank int) int {
	switch {
	case t.members != nil:
		return int(t.members[rank])
	case t.chief != nobody && rank == t.root:
		return t.chief
	}
	h := t.whole.Hosts
	return int(h.ranks[h.first[rank+1]-1])
}

// among has a member of a team take the steps that body appends, which sees the team as its
// communicator, and dst and src as its buffers.
func (b *Builder) among(t *team, dst, src Span, body func(s *Shape)) {
	if t.rank == nobody {
		return
	}
	start, unrolling := len(b.Steps), b.unrolling
	b.unrolling = unrolling || dst.Area == Scratch || src.Area == Scratch // a Repeat does not move through Scratch
	b.inner = Shape{Rank: t.rank, Size: t.size, Root: t.root, Unit: t.whole.Unit, Commutative: t.whole.Commutative}
	body(&b.inner)
	b.unrolling = unrolling
	for i := start; i < len(b.Steps); i++ {
		step := &b.Steps[i]
		if step.Action == Send || step.Action == Recv || step.Action == Propose {
			step.Peer = t.peer(step.Peer)
		}
		for _, span := range step.spans() {
			switch span.Area {
			case Src:
				*span = src.Sub(span.Off, span.Len)
			case Dst:
				*span = dst.Sub(span.Off, span.Len)
			}
		}
	}
	if len(b.Steps) > start && b.Steps[len(b.Steps)-1].Action != EndRound {
		b.EndRound()
	}
}

// whole has a team run a collective of whole buffers, by the row that suits it. Equal spans
// mean in place.
func (b *Builder) whole(t *team, kind Kind, dst, src Span) {
	b.among(t, dst, src, func(s *Shape) {
		s.Kind, s.Bytes = kind, src.Len
		s.InPlace = dst == src && kind != Bcast && (kind != Rooted || s.Rank == s.Root)
		b.level(s).Build(b, s, nil)
	})
}

// blockwise has a team run a collective of a regular kind, or its irregular twin if the
// members' blocks differ in length. Where a buffer has all the blocks, they lie end to end.
func (b *Builder) blockwise(t *team, kind Kind, dst, src Span, blocks []Span, inPlace bool) {
	b.among(t, dst, src, func(s *Shape) {
		s.Kind, s.Bytes, s.InPlace = kind, blocks[0].Len, inPlace
		if slices.ContainsFunc(blocks, func(block Span) bool { return block.Len != s.Bytes }) {
			own := b.list(1, func(int) int { return blocks[s.Rank].Len })
			total := blocks[s.Size-1].Off + blocks[s.Size-1].Len
			switch kind {
			case Gather:
				s.Kind, s.Bytes, b.blocks = Gatherv, 0, Blocks{Send: own, Recv: blocks}
			case Scatter:
				s.Kind, s.Bytes, b.blocks = Scatterv, 0, Blocks{Send: blocks, Recv: own}
			case Alltoall:
				s.Kind, s.Bytes, b.blocks = Alltoallv, 0, Blocks{Send: blocks, Recv: blocks}
			case Allgather:
				s.Kind, s.Bytes, b.blocks = Allgatherv, total, Blocks{Send: own, Recv: blocks}
			default:
				s.Kind, s.Bytes, b.blocks = ReduceScatter, total, Blocks{Recv: blocks}
			}
		}
		b.level(s).Build(b, s, &b.blocks)
	})
}

// level returns the row for one level of a collective.
func (b *Builder) level(s *Shape) *Algorithm { return choose(s, b.Forced, messageAlgorithms) }

// list returns n spans of the given lengths, end to end. They last until Reset.
func (b *Builder) list(n int, length func(i int) int) []Span {
	start, off := len(b.lists), 0
	for i := range n {
		b.lists = append(b.lists, Span{Off: off, Len: length(i)})
		off += b.lists[start+i].Len
	}
	return b.lists[start:]
}

// A hostStage holds the blocks of a layout end to end, host by host.
type hostStage struct {
	all, ours      Span   // of all hosts, and of this one
	hosts, members []Span // the parts of each of those
}

// stageByHost returns a stage for the blocks. If direct is set and they lie so already, it is
// their own buffer.
func (b *Builder) stageByHost(s *Shape, l *layout, direct bool) (st hostStage) {
	h := s.Hosts
	host := int(h.of[s.Rank])
	ours := h.members(host)
	st.members = b.list(len(ours), func(i int) int { return l.at(int(ours[i])).Len })
	st.hosts = b.list(h.Count(), func(host int) (n int) {
		for _, rank := range h.members(host) {
			n += l.at(int(rank)).Len
		}
		return n
	})
	if direct && h.runs {
		st.all = b.stage(l)
	} else {
		st.all = b.Temp(l.packed(l.n))
	}
	st.ours = st.all.Sub(st.hosts[host].Off, st.hosts[host].Len)
	return st
}

// staged calls move with each block and its place in a stage.
func (h *Hosts) staged(l *layout, stage Span, move func(block, place Span)) {
	off := 0
	for _, rank := range h.ranks {
		block := l.at(int(rank))
		move(block, stage.Sub(off, block.Len))
		off += block.Len
	}
}

// pack is Copy with its spans in the order in which staged gives them.
func (b *Builder) pack(block, place Span) { b.Copy(place, block) }
