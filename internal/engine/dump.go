package engine

import (
	"cmp"
	"runtime"
	"slices"
	"time"

	"github.com/tutti-mpi/tutti/internal/inspect"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// evidence is what the engine keeps only so that it can be inspected. None of it is touched
// on the way of a message.
type evidence struct {
	listed  []*Channel // the message channel of each communicator
	driven  time.Time  // when the background goroutine last got work done
	poller  *nap       // of a program that polls in vain
	foreign inspect.Runtime
}

// A nap records a caller that has run out of things to do.
type nap struct {
	since, latest time.Time
	trace         inspect.Trace
}

const (
	// pollsPerNap is how many fruitless tests in a row it takes to record their caller.
	pollsPerNap = 2 * spinPolls
	// pollerLife is how long that record counts.
	pollerLife = 2 * time.Second
)

// record notes the caller in n, which may be nil.
func (e *Engine) record(n *nap, fresh bool) *nap {
	if n == nil {
		n = new(nap)
	}
	if n.latest = time.Now(); fresh {
		n.since = n.latest
	}
	n.trace = inspect.Trace{}
	if e.foreign != nil {
		n.trace.Caller = e.foreign.Caller()
	}
	if n.trace.Caller.Name == 0 {
		runtime.Callers(2, n.trace.PCs[:])
	}
	return n
}

// CalledFrom says that the program is not in Go.
func (e *Engine) CalledFrom(r inspect.Runtime) {
	e.lock()
	defer e.unlock()
	e.foreign = r
}

// List shows a communicator to inspectors, until Unlist or Release. It takes the channel of
// its messages, and they that of its collectives.
func (e *Engine) List(messages *Channel) {
	e.lock()
	defer e.unlock()
	e.listed = append(e.listed, messages)
	messages.Whole.place = len(e.listed)
}

// Unlist is for a communicator that will never be released.
func (e *Engine) Unlist(whole *Channel) {
	e.lock()
	defer e.unlock()
	e.unlist(whole)
}

func (e *Engine) unlist(whole *Channel) {
	if whole.place > 0 {
		n := len(e.listed) - 1
		last := e.listed[n]
		e.listed[whole.place-1], last.Whole.place = last, whole.place
		e.listed[n], e.listed, whole.place = nil, e.listed[:n], 0
	}
}

// Activity reports whether the engine sleeps with a caller waiting, and a number that
// changes whenever one goes to sleep or the background goroutine gets work done.
func (e *Engine) Activity() (stuck bool, count uint32) {
	e.lock()
	defer e.unlock()
	return e.leader == nil && len(e.parked) > 0, e.wakeups
}

// Inspect returns the rank's waits and queues. With brief it leaves out the calls and sites.
// With threads it also looks at the rest of the process.
func (e *Engine) Inspect(brief, threads bool) inspect.Rank {
	e.lock()
	e.catchUp()
	s := snapshot{e: e, Rank: inspect.Rank{Rank: e.Self, Status: inspect.Left}, waits: map[*request]int{}, comms: map[uint64]bool{}, poll: inspect.None}
	if e.closed == nil {
		s.Status = inspect.Running
		s.take()
	}
	closed, foreign := e.closed != nil, e.foreign
	e.unlock()
	if !closed && !brief {
		if s.Resolve(foreign); threads {
			s.CountThreads(foreign)
		}
	}
	return s.Rank
}

// catchUp does what the background goroutine may have had no processor for, so that a rank
// is not seen waiting for what it has.
func (e *Engine) catchUp() {
	if e.leader == nil && len(e.parked) > 0 && !e.unserved {
		e.unserved = true
		if e.heat = max(e.heat, 1); e.progress() || e.shifted {
			e.driven = time.Now()
			e.ring()
		}
		e.unserved = false
	}
}

// A snapshot is a state being taken, with the lock held.
type snapshot struct {
	inspect.Rank
	e     *Engine
	waits map[*request]int // indexes of Waits
	poll  int              // likewise, or None
	comms map[uint64]bool  // those in Comms
}

func (s *snapshot) take() {
	e, now := s.e, time.Now()
	add := func(n *nap) int {
		trace := n.trace
		s.Waits = append(s.Waits, inspect.Wait{Age: now.Sub(n.since), Trace: &trace})
		return len(s.Waits) - 1
	}
	for _, r := range e.parked {
		if r.spent && len(s.Waits) < inspect.MaxEntries {
			s.waits[r] = add(r.nap)
		}
	}
	if e.leader != nil { // it is still spinning, so nothing is known of its caller
		s.waits[e.leader] = add(&nap{since: now})
	}
	if e.fruitless >= pollsPerNap && now.Sub(e.poller.latest) < pollerLife && len(s.Waits) == 0 {
		s.poll = add(e.poller)
		s.Waits[s.poll].Poll, s.Waits[s.poll].Any = true, true
	}
	for _, ch := range e.listed[:min(len(e.listed), inspect.MaxEntries)] {
		s.addComm(ch)
	}
	var pending []*request
	for _, r := range e.requests {
		if r.kind != unused && (!r.finished() || r.stage == suspended) {
			pending = append(pending, r)
		}
	}
	slices.SortStableFunc(pending, func(a, b *request) int { return cmp.Compare(a.order, b.order) })
	s.addRequests(pending)
	s.addMessages(pending)
	for _, op := range s.Operations {
		if op.Queue == inspect.Collective && op.Wait >= 0 {
			s.Waits[op.Wait].Age = min(s.Waits[op.Wait].Age, now.Sub(e.driven))
		}
	}
}

func commID(channel uint64) uint64 { return channel &^ 1 }

// public reports whether a channel carries the program's own messages. On the others, such as
// those of windows, a peer answers whatever its program is doing.
func (ch *Channel) public() bool { return ch.Whole != nil && ch.ID == commID(ch.Whole.ID) }

func (s *snapshot) addComm(ch *Channel) uint64 {
	whole := ch.whole()
	id := commID(whole.ID)
	if !s.comms[id] {
		s.comms[id] = true
		foreign := false
		for rank := 0; s.e.HasGuests() && !foreign && rank < whole.Peers.Size(); rank++ {
			foreign = whole.Peers.Peer(rank) >= s.e.Size
		}
		s.Comms = append(s.Comms, inspect.Comm{
			ID: id, Name: whole.Name, Rank: whole.Rank, Size: whole.Peers.Size(), Inter: ch.Peers != whole.Peers,
			Foreign: foreign, Collectives: int(whole.sequence - whole.boardOrders),
		})
	}
	return id
}

func (s *snapshot) add(op inspect.Operation) {
	op.Count = 1
	if n := len(s.Operations); n > 0 && op.Queue != inspect.Collective {
		last := &s.Operations[n-1]
		if last.Queue == op.Queue && last.Comm == op.Comm && last.Wait == op.Wait && last.Bytes == op.Bytes &&
			last.Peer == op.Peer && last.Tag == op.Tag && last.Moving == op.Moving {
			last.Count++
			return
		}
	}
	if len(s.Operations) < inspect.MaxEntries {
		s.Operations = append(s.Operations, op)
	} else {
		s.Omitted++
	}
}

func (s *snapshot) worldRank(peer int) int {
	if peer >= s.e.Size {
		return inspect.Foreign
	}
	return peer
}

// waitOf returns the index of the call that waits for a request, or None.
func (s *snapshot) waitOf(r *request) int {
	for r.parent != nil {
		r = r.parent
	}
	waiters := []*request{r}
	if r.pool != nil {
		waiters = slices.Concat(r.pool.flushers, s.e.detached.flushers)
	}
	for _, waiter := range waiters {
		if i, ok := s.waits[waiter]; ok {
			return i
		}
	}
	if r.detached {
		return inspect.None
	}
	return s.poll
}

func (r *request) unmatched() bool {
	return r.stage == posted || r.stage == suspended || r.stage == offered
}

func (s *snapshot) addRequests(pending []*request) {
	children := map[*request][]*request{}
	heads := map[*Channel]*run{} // of the runs that take turns on a board
	orders := map[*Channel][]*run{}
	for _, r := range pending {
		children[r.parent] = append(children[r.parent], r)
		if x := r.run; x != nil && x.behind != nil && !x.held {
			heads[r.channel] = x
		}
		if x := r.run; x != nil && x.order != nil {
			orders[r.channel] = append(orders[r.channel], x)
		}
	}
	for r, i := range s.waits {
		s.Waits[i].Any = r.kind == event && len(children[r]) > int(r.pending)
	}
	for _, r := range pending {
		wait := s.waitOf(r)
		_, top := s.waits[r]
		switch x, probe := r.run, r.kind == event && slices.Contains(s.e.probes, r); {
		case r.parent != nil && r.parent.kind == collective, x != nil && x.order != nil:
		case r.kind == event && !probe && (top || len(children[r]) > 0):
		case r.kind == event && !probe, r.channel == nil || x == nil && !r.channel.public(), r.kind == collective && x == nil:
			if wait != inspect.None {
				s.Waits[wait].Opaque = true
			}
		case x != nil:
			op := s.collective(x, orders[r.channel])
			if op.Wait = wait; x.held {
				x = cmp.Or(heads[r.channel], x)
			}
			s.addNeeds(&op, x, children[x.request])
			s.add(op)
		default:
			s.add(s.message(r, wait))
		}
	}
}

func (s *snapshot) message(r *request, wait int) inspect.Operation {
	op := inspect.Operation{
		Queue: inspect.Posted, Comm: s.addComm(r.channel), Wait: wait, Bytes: r.size,
		Peer: int(r.rank), WorldPeer: inspect.Any, Tag: max(int(r.tag), inspect.Any), Moving: !r.unmatched(),
	}
	switch r.kind {
	case sending:
		op.Queue = inspect.Sending
	case event:
		op.Queue, op.Moving = inspect.Probing, false
	}
	if r.rank != AnySource {
		op.WorldPeer = s.worldRank(r.channel.Peers.Peer(int(r.rank)))
	}
	return op
}

// collective describes a run, given the pending runs of its channel that order boards. Those
// take numbers too, and are not the program's.
func (s *snapshot) collective(x *run, orders []*run) inspect.Operation {
	ch, shape := x.channel, &x.shape
	startedSince := func(x *run) int { return (int(ch.sequence) - x.tag) & (1<<31 - 1) }
	op := inspect.Operation{
		Queue: inspect.Collective, Comm: s.addComm(ch), Name: shape.Kind.String(), Number: int(ch.sequence-ch.boardOrders) - startedSince(x),
		Bytes: inspect.None, Peer: inspect.None, WorldPeer: inspect.None, Tag: inspect.None,
	}
	for _, order := range orders {
		if startedSince(order) < startedSince(x) {
			op.Number++
		}
	}
	if ch.Whole != nil {
		op.Series = ch.ID
	}
	if shape.Remote > 0 { // the groups see these differently
		return op
	}
	if shape.Kind != plan.Barrier && !shape.Kind.Irregular() {
		op.Bytes = shape.Bytes
	}
	switch shape.Kind {
	case plan.Bcast, plan.Rooted, plan.Gather, plan.Gatherv, plan.Scatter, plan.Scatterv:
		op.Peer, op.WorldPeer = shape.Root, s.worldRank(ch.Peers.Peer(shape.Root))
	}
	return op
}

func (s *snapshot) addNeeds(op *inspect.Operation, x *run, messages []*request) {
	need := func(rank int) { op.Needs = append(op.Needs, s.worldRank(x.channel.Peers.Peer(rank))) }
	if x.listed && x.next < len(x.Steps) {
		if action := x.Steps[x.next].Action; x.missing > 0 && (action == plan.Await || action == plan.AwaitAll || action == plan.Segment) {
			need(x.missing - 1)
			return
		}
		op.Moving = true
	}
	for _, m := range messages {
		if !m.unmatched() {
			op.Moving = true
		} else if len(op.Needs) < inspect.MaxEntries {
			need(int(m.rank))
		}
	}
}

// addMessages adds what has come unasked, and the accounts of what may be on its way: the
// credit that eager messages have taken, and one for each offer.
func (s *snapshot) addMessages(pending []*request) {
	e := s.e
	offers, held := map[*peer]int{}, map[*peer]int{}
	for _, r := range pending {
		if r.stage == offered {
			offers[r.peer]++
		}
	}
	for m := e.first; m != nil; m = m.later {
		k := m.key()
		op := inspect.Operation{
			Queue: inspect.Unexpected, Comm: commID(k.channel), Wait: inspect.None, Bytes: m.size,
			Peer: int(m.source), WorldPeer: s.worldRank(int(m.peer.id)), Tag: int(k.tag),
		}
		if k.channel != op.Comm {
			op.Tag = inspect.None
		}
		if s.add(op); m.isOffer {
			held[m.peer]++
		} else {
			held[m.peer] += m.size + messageOverhead
		}
	}
	e.eachPeer(func(p *peer) {
		flow := inspect.Flow{Peer: int(p.id), Spent: e.window - p.credit + offers[p], Received: p.owed + held[p]}
		switch {
		case flow.Peer >= e.Size || len(s.Flows)+len(s.Departed) >= inspect.MaxEntries:
		case p.gone:
			s.Departed = append(s.Departed, flow.Peer)
		case flow.Spent > 0 || flow.Received > 0:
			s.Flows = append(s.Flows, flow)
		}
	})
}

// NameOf returns the name of a channel.
func (e *Engine) NameOf(ch *Channel) string {
	e.lock()
	defer e.unlock()
	return ch.Name
}

// Rename changes the name of channels.
func (e *Engine) Rename(name string, channels ...*Channel) {
	e.lock()
	defer e.unlock()
	for _, ch := range channels {
		ch.Name = name
	}
}
