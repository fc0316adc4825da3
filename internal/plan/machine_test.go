package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// A machine runs all ranks' plans on symbols, in a seeded order, and with no buffering of
// sends. It is stricter than any real engine: see the calls of fail.
type machine struct {
	terms
	ranks    []*rank
	queues   map[[2]int]*queue // by sender and receiver
	segments []*segment
	casts    map[int]value // the data of each multicast, by its sender
	fates    uint64        // decides how multicasts end
}

type rank struct {
	id       int
	shape    Shape
	blocks   Blocks
	plan     Plan
	peers    []int // the machine's rank for each of the plan's peers
	mem      [Scratch + 1]memory
	writable []Span // of Dst

	next, pass, shift int // the step, and how far a Repeat has got
	open              []Step
	waiting           int
	segment           int // how many it has entered
	done              bool
	sender            int // of its current multicast

	heard uint64 // the ranks known to have started, if there are at most 64
	clock []int  // how many marks of each rank it has seen, directly or not
}

// A queue holds the sends or the receives between two ranks that have not met yet.
type queue struct{ sends, recvs []message }

type message struct {
	span  Span
	value value
	heard uint64
}

type segment struct {
	size          int
	mem           map[Span]*memory // by Area and Rank
	marks         map[int][]mark
	reads, writes []access
}

type mark struct {
	stage int
	heard uint64
	clock []int
}

// An access becomes visible with its rank's mark number clock+1.
type access struct {
	span        Span
	rank, clock int
}

type failure string

func (r *rank) fail(format string, args ...any) {
	panic(failure(fmt.Sprintf("rank %d, step %d: ", r.id, r.next) + fmt.Sprintf(format, args...)))
}

// catch returns the failure of f, if any.
func catch(f func()) (problem failure) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case failure:
			problem = p
		default:
			panic(p)
		}
	}()
	f()
	return ""
}

func (m *machine) run(random *rand.Rand) {
	for _, r := range m.ranks {
		r.heard, r.clock = 1<<r.id, make([]int, len(m.ranks))
	}
	for live := slices.Clone(m.ranks); len(live) > 0; {
		random.Shuffle(len(live), func(i, j int) { live[i], live[j] = live[j], live[i] })
		moved := false
		for _, r := range live {
			for budget := 1 << random.IntN(10); budget > 0 && !r.done && m.step(r); budget-- {
				moved = true
			}
		}
		if !moved {
			live[0].fail("deadlock, with %d ranks unfinished", len(live))
		}
		live = slices.DeleteFunc(live, func(r *rank) bool { return r.done })
	}
	for _, r := range m.ranks {
		if r.segment != len(m.segments) || r.plan.Common != m.ranks[0].plan.Common {
			r.fail("the ranks differ in their segments")
		}
		m.leaveSegment(r)
	}
}

// step takes a rank's next step, unless it has to wait.
func (m *machine) step(r *rank) bool {
	if r.next == len(r.plan.Steps) {
		r.done = r.waiting == 0
		return r.done
	}
	s := r.current()
	switch s.Action {
	case Send, Recv:
		m.start(r, s)
	case EndRound:
		if r.waiting > 0 {
			return false
		}
		r.open = r.open[:0]
	case Copy:
		if s.To.Len < s.A.Len || s.To != s.A && overlap(s.To, s.A) {
			r.fail("copy of %v to %v", s.A, s.To)
		}
		m.write(r, s.To.Sub(0, s.A.Len), m.read(r, s.A))
	case Reduce:
		if s.To != s.A && overlap(s.To, s.A) || s.To != s.B && overlap(s.To, s.B) || overlap(s.A, s.B) {
			r.fail("%v = %v op %v overlap", s.To, s.A, s.B)
		}
		m.write(r, s.To, m.combine(r, m.read(r, s.A), m.read(r, s.B)))
	case Fold:
		m.fold(r, s)
	case Repeat:
		if r.pass++; r.pass < s.N {
			r.next, r.shift = r.next-s.Back, r.shift+s.Stride
			return true
		}
		r.pass, r.shift = 0, 0
	case Segment:
		m.enterSegment(r, s.N)
	case Mark:
		m.mark(r, s.N)
	case Await:
		if !m.await(r, s.Peer, s.N) {
			return false
		}
	case AwaitAll:
		for peer := range r.shape.Size {
			if peer != r.id && !m.await(r, peer, s.N) {
				return false
			}
		}
	case Propose, Multicast, Settle, Confirm, Conclude:
		m.multicast(r, s)
	default:
		r.fail("the simulator does not know action %d", s.Action)
	}
	r.next++
	return true
}

// current returns the next step, as this pass of a Repeat sees it.
func (r *rank) current() Step {
	s := r.plan.Steps[r.next]
	for _, span := range [...]*Span{&s.To, &s.A, &s.B} {
		if span.Area <= Dst {
			span.Off += r.shift
		}
	}
	return s
}

func (m *machine) start(r *rank, s Step) {
	if s.Peer < 0 || s.Peer >= len(r.peers) || s.Peer == r.shape.Rank {
		r.fail("message with peer %d", s.Peer)
	}
	from, to := r, m.ranks[r.peers[s.Peer]]
	if s.Action == Recv {
		from, to = to, from
	}
	q := m.queues[[2]int{from.id, to.id}]
	if q == nil {
		q = new(queue)
		m.queues[[2]int{from.id, to.id}] = q
	}
	if s.Action == Send {
		q.sends = append(q.sends, message{s.A, m.read(r, s.A), r.heard})
	} else {
		m.touch(r, s.To, true)
		q.recvs = append(q.recvs, message{span: s.To})
	}
	r.open = append(r.open, s)
	r.waiting++
	if len(q.sends) > 0 && len(q.recvs) > 0 {
		send, recv := q.sends[0], q.recvs[0]
		q.sends, q.recvs = q.sends[1:], q.recvs[1:]
		if send.span.Len != recv.span.Len {
			r.fail("rank %d sends %v, and rank %d receives %v", from.id, send.span, to.id, recv.span)
		}
		m.memory(to, recv.span).write(recv.span.Off, send.value)
		to.heard |= send.heard
		from.waiting--
		to.waiting--
	}
}

func (m *machine) memory(r *rank, s Span) *memory {
	if s.Area <= Scratch {
		return &r.mem[s.Area]
	}
	seg, key := m.segments[r.segment-1], Span{Area: s.Area, Rank: s.Rank}
	if seg.mem[key] == nil {
		seg.mem[key] = new(memory)
	}
	return seg.mem[key]
}

// touch checks that a rank may read or write a span now.
func (m *machine) touch(r *rank, s Span, write bool) {
	if s.Len == 0 {
		return
	}
	within := func(outer Span) bool { return outer.Off <= s.Off && s.Off+s.Len <= outer.Off+outer.Len }
	ok := s.Len > 0
	switch s.Area {
	case Src:
		ok = ok && !write
	case Dst:
		ok = ok && (!write || slices.ContainsFunc(r.writable, within))
	case Scratch:
		ok = ok && within(Span{Len: r.plan.Scratch})
	case Common:
		ok = ok && r.segment > 0 && within(Span{Len: m.segments[r.segment-1].size})
	case Note:
		ok = ok && r.segment > 0 && within(Span{Len: NoteSize}) && (!write || int(s.Rank) == r.id)
	}
	if !ok {
		r.fail("%v is out of bounds (write: %v)", s, write)
	}
	for _, o := range r.open {
		if o.Action == Recv && overlap(s, o.To) || o.Action == Send && write && overlap(s, o.A) {
			r.fail("%v is in use by a message", s)
		}
	}
	if s.Area > Scratch {
		m.segments[r.segment-1].touch(r, s, write)
	}
}

func (seg *segment) touch(r *rank, s Span, write bool) {
	check := func(earlier []access) {
		for _, a := range earlier {
			if a.rank != r.id && a.clock >= r.clock[a.rank] && overlap(s, a.span) {
				r.fail("race with rank %d on %v", a.rank, s)
			}
		}
	}
	check(seg.writes)
	if write {
		check(seg.reads)
		seg.writes = append(seg.writes, access{s, r.id, r.clock[r.id]})
	} else {
		seg.reads = append(seg.reads, access{s, r.id, r.clock[r.id]})
	}
}

func (m *machine) read(r *rank, s Span) value {
	m.touch(r, s, false)
	v, ok := m.memory(r, s).read(s.Off, s.Len)
	if !ok {
		r.fail("%v holds garbage", s)
	}
	return v
}

func (m *machine) write(r *rank, s Span, v value) {
	if v.len() != s.Len {
		r.fail("%d bytes go into %v", v.len(), s)
	}
	m.touch(r, s, true)
	m.memory(r, s).write(s.Off, v)
}

func (m *machine) combine(r *rank, left, right value) (sum value) {
	if left.len() != right.len() {
		r.fail("operands of %d and %d bytes", left.len(), right.len())
	}
	for len(left) > 0 {
		origin, n := left[0].origin, min(left[0].n, right[0].n)
		if origin != right[0].origin || origin != termsOrigin && (origin%r.shape.Unit != 0 || n%r.shape.Unit != 0) {
			r.fail("operands %v and %v are not the same whole elements", left[0], right[0])
		}
		sum = sum.append(run{m.sum(left[0].term, right[0].term), origin, n})
		for _, v := range [...]*value{&left, &right} {
			if head := &(*v)[0]; head.n > n {
				head.origin, head.n = origin+n, head.n-n
			} else {
				*v = (*v)[1:]
			}
		}
	}
	return sum
}

func (m *machine) fold(r *rank, s Step) {
	var sum value
	for i := range s.N {
		operand := s.A
		if operand.Area == Note {
			operand.Rank += int32(i)
		} else {
			operand.Off += i * s.Stride
		}
		if overlap(s.To, operand) {
			r.fail("fold into its own operand %v", operand)
		}
		if v := m.read(r, operand); i == 0 {
			sum = v
		} else {
			sum = m.combine(r, sum, v)
		}
	}
	m.write(r, s.To, sum)
}

func (m *machine) leaveSegment(r *rank) {
	if r.segment > 0 && len(m.segments[r.segment-1].marks[r.id]) == 0 {
		r.fail("no mark in segment %d", r.segment)
	}
}

func (m *machine) enterSegment(r *rank, size int) {
	m.leaveSegment(r)
	if r.segment == len(m.segments) {
		m.segments = append(m.segments, &segment{size: size, mem: map[Span]*memory{}, marks: map[int][]mark{}})
	}
	if !r.shape.Shared || !r.plan.Board || size > r.plan.Common || size != m.segments[r.segment].size {
		r.fail("segment of %d bytes was not agreed", size)
	}
	r.segment++
}

func (m *machine) mark(r *rank, stage int) {
	if r.segment == 0 {
		r.fail("mark outside a segment")
	}
	marks := m.segments[r.segment-1].marks
	if mine := marks[r.id]; stage < 1 || stage > MaxStage || len(mine) > 0 && stage <= mine[len(mine)-1].stage {
		r.fail("stage %d does not rise", stage)
	}
	r.clock[r.id]++
	marks[r.id] = append(marks[r.id], mark{stage, r.heard, slices.Clone(r.clock)})
}

// await learns only what the earliest mark that satisfies it has published.
func (m *machine) await(r *rank, peer, stage int) bool {
	if r.segment == 0 {
		r.fail("wait outside a segment")
	}
	for _, seen := range m.segments[r.segment-1].marks[peer] {
		if seen.stage >= stage {
			r.heard |= seen.heard
			for i, c := range seen.clock {
				r.clock[i] = max(r.clock[i], c)
			}
			return true
		}
	}
	return false
}
