// Package agree lets the ranks of a communicator settle on one value while any of them die.
//
// The ranks form a tree. A rank whose parent is gone takes its nearest living ancestor, or
// else the lowest living rank, which is the root. Contributions go up and the root's decision
// comes down; a new root must hear from every orphan first, and so learns of any decision
// that a living rank holds. Then confirmations go up and the word that all is done comes
// down. A rank returns the decision only at that word, when every living rank holds it: so
// even one that dies or leaves just after returning has returned what the others will.
//
// Without failures it takes four sweeps of the tree, and each rank talks to at most five others.
//
// A Machine does no I/O. It counts on messages between two ranks keeping their order, on
// the news that a rank is gone following its last message, and on that news being true.
package agree

import "slices"

const fanOut = 4

// A Value is what the ranks agree on: their contributions, combined. Its sets are ascending
// ranks, and never changed in place.
type Value struct {
	Flags  [2]uint64 // each the bitwise AND of all
	Failed []int     // the union of all, and every rank that did not contribute
	Acked  []int     // the intersection of all
}

func (v Value) with(other Value) Value {
	acked := slices.DeleteFunc(slices.Clone(v.Acked), func(rank int) bool { return !has(other.Acked, rank) })
	return Value{[2]uint64{v.Flags[0] & other.Flags[0], v.Flags[1] & other.Flags[1]}, union(v.Failed, other.Failed), acked}
}

// Unacknowledged returns a failed rank that not all have acknowledged, or -1.
func (v Value) Unacknowledged() int {
	if i := slices.IndexFunc(v.Failed, func(rank int) bool { return !has(v.Acked, rank) }); i >= 0 {
		return v.Failed[i]
	}
	return -1
}

func has(set []int, rank int) bool {
	_, found := slices.BinarySearch(set, rank)
	return found
}

func union(a, b []int) []int {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// A Network connects a machine to the others. Its methods do not call the machine.
type Network interface {
	Send(to int, m Message)
	// Gone reports whether a rank has died or left. If not, Review must follow when it does.
	Gone(rank int) bool
}

// A Machine is one rank's part in one agreement.
type Machine struct {
	net        Network
	self, size int
	value      Value // the contributions so far, or the decision
	decided    bool
	done       bool
	contacts   []contact
}

// A contact is a rank that a message has gone to or come from.
type contact struct {
	rank        int
	heard, told [kinds]bool
}

// Start contributes a value.
func Start(net Network, self, size int, mine Value) *Machine {
	m := &Machine{net: net, self: self, size: size, value: mine}
	m.Review()
	return m
}

// Result returns the decision once the rank may act on it. The machine is of no more use
// then, provided that later messages get the [Epilogue].
func (m *Machine) Result() (Value, bool) { return m.value, m.done }

// Epilogue answers a message for an agreement that has ended at this rank.
func Epilogue(net Network, from int, message Message) {
	if message.Kind != Done {
		net.Send(from, Message{Kind: Done})
	}
}

// Receive takes a message from another rank.
func (m *Machine) Receive(from int, message Message) {
	if m.done {
		Epilogue(m.net, from, message)
		return
	}
	m.contact(from).heard[message.Kind] = true
	switch {
	case message.Kind == Done:
		m.finish()
		return
	case m.decided:
	case message.Kind == Report:
		m.value = m.value.with(message.Value)
	case message.Kind == Decision:
		m.value, m.decided = message.Value, true
	}
	m.Review()
}

// Review does whatever is due. It follows the news that a rank is gone.
func (m *Machine) Review() {
	if m.done {
		return
	}
	parent, top := m.parent(), m.self
	if parent < 0 {
		top = 0
	}
	children, gone := m.descend(top, nil, nil)
	for _, child := range children {
		if (child-1)/fanOut != m.self { // it may have finished, and never think of its new parent
			m.tell(child, Ask)
		}
	}
	if !m.decided {
		if !m.heardFrom(children, Report) {
			return
		}
		m.value.Failed = union(m.value.Failed, gone)
		if parent >= 0 {
			m.tell(parent, Report)
			return
		}
		m.decided = true
	}
	for _, c := range m.contacts {
		if c.heard[Report] {
			m.tell(c.rank, Decision)
		}
	}
	if parent >= 0 {
		m.tell(parent, Decision)
	}
	switch {
	case !m.heardFrom(children, Confirm):
	case parent >= 0:
		m.tell(parent, Confirm)
	default:
		m.finish()
	}
}

// parent returns -1 at the root.
func (m *Machine) parent() int {
	for rank := m.self; rank > 0; {
		if rank = (rank - 1) / fanOut; !m.net.Gone(rank) {
			return rank
		}
	}
	for rank := range m.self {
		if !m.net.Gone(rank) {
			return rank
		}
	}
	return -1
}

// descend appends the first living ranks on each path down from a rank, and those that are
// gone on the way. It passes through this machine's own rank.
func (m *Machine) descend(rank int, living, gone []int) (_, _ []int) {
	switch {
	case rank == m.self:
	case m.net.Gone(rank):
		gone = append(gone, rank)
	default:
		return append(living, rank), gone
	}
	for child := rank*fanOut + 1; child <= (rank+1)*fanOut && child < m.size; child++ {
		living, gone = m.descend(child, living, gone)
	}
	return living, gone
}

func (m *Machine) contact(rank int) *contact {
	i := slices.IndexFunc(m.contacts, func(c contact) bool { return c.rank == rank })
	if i < 0 {
		i, m.contacts = len(m.contacts), append(m.contacts, contact{rank: rank})
	}
	return &m.contacts[i]
}

func (m *Machine) heardFrom(ranks []int, kind Kind) bool {
	return !slices.ContainsFunc(ranks, func(rank int) bool { return !m.contact(rank).heard[kind] })
}

// tell sends a kind of message, unless it has passed between the two ranks already.
func (m *Machine) tell(rank int, kind Kind) {
	c := m.contact(rank)
	if c.told[kind] || c.heard[kind] && (kind == Decision || kind == Done) {
		return
	}
	c.told[kind] = true
	message := Message{Kind: kind}
	if kind == Report || kind == Decision {
		message.Value = m.value
	}
	m.net.Send(rank, message)
}

func (m *Machine) finish() {
	m.done = true
	for _, c := range m.contacts {
		m.tell(c.rank, Done)
	}
}
