package rendezvous

import (
	"cmp"
	"maps"
	"slices"
)

// A Client is a driver's number for one conversation, from 0 to the largest int32.
type Client int

// A Send is a message for the driver to deliver.
type Send struct {
	To      Client
	Message Message
}

// A NameOp is an operation on a name.
type NameOp int

// The operations.
const (
	Publish   NameOp = iota // hold a name that nobody holds
	Share                   // hold a name beside any others who do
	Unpublish               // give a name up
	Lookup                  // list those who hold a name, once there are Least of them
	Cancel                  // forget the waiting Lookup with this ID and Name; it has no reply
)

// A NameRequest asks for an operation. Its reply repeats the ID.
type NameRequest struct {
	ID          int
	Op          NameOp
	Least       int
	Name, Value string
}

// An Outcome is how an operation on a name went.
type Outcome int

// The outcomes.
const (
	Done    Outcome = iota
	Taken           // the name is held already
	NotHeld         // the client does not hold the name
	NoRoom          // the table is full
)

// An Entry is one client's hold on a name.
type Entry struct {
	Owner Client
	Value string
}

// A NameReply answers a NameRequest. Only that to a Lookup has entries, sorted by owner.
type NameReply struct {
	ID      int
	Outcome Outcome
	Entries []Entry
}

// Names is a table of names, each of which lasts as long as its owner. It does no I/O and
// is not safe for concurrent use. The zero value is an empty table with no limit.
type Names struct {
	Limit int // if positive, about the most bytes that the table may take

	used    int
	records map[string]*record
	uses    map[Client]map[string]bool // the names that a client holds or waits for
}

type record struct {
	values  map[Client]string
	waiting map[Client]map[int]int // by request ID, how many entries it waits for
	least   int                    // no waiting request is satisfied by fewer
}

// entryCost is about what the maps take for an entry or a waiting request.
const entryCost = 1024

// Apply carries out a request, and returns the replies that are now due.
func (n *Names) Apply(from Client, q NameRequest) []Send {
	r := n.records[q.Name]
	if r == nil {
		r = &record{}
	}
	defer n.file(from, q.Name, r)
	reply := func(outcome Outcome, entries []Entry) []Send {
		return []Send{{from, NameReply{q.ID, outcome, entries}}}
	}
	_, holds := r.values[from]
	switch {
	case q.Op == Cancel:
		n.endWait(r, q.Name, from, q.ID)
		return nil
	case q.Op == Lookup && len(r.values) >= q.Least:
		return reply(Done, r.entries())
	case q.Op == Unpublish && !holds:
		return reply(NotHeld, nil)
	case q.Op == Unpublish:
		n.release(r, q.Name, from)
		return reply(Done, nil)
	case q.Op == Publish && len(r.values) > 0, q.Op == Share && holds:
		return reply(Taken, nil)
	case n.Limit > 0 && n.used+entryCost+len(q.Name)+len(q.Value) > n.Limit:
		return reply(NoRoom, nil)
	case q.Op == Lookup:
		n.beginWait(r, from, q)
		return nil
	}
	if r.values == nil {
		r.values = map[Client]string{}
	}
	r.values[from] = q.Value
	n.used += entryCost + len(q.Name) + len(q.Value)
	return append(reply(Done, nil), n.wake(r, q.Name)...)
}

// Owners returns the clients that hold a name, in no order.
func (n *Names) Owners(name string) []Client {
	if r := n.records[name]; r != nil {
		return slices.Collect(maps.Keys(r.values))
	}
	return nil
}

// Drop forgets a client that has gone: its names, and what it waited for.
func (n *Names) Drop(c Client) {
	for name := range n.uses[c] {
		r := n.records[name]
		n.release(r, name, c)
		for id := range r.waiting[c] {
			n.endWait(r, name, c, id)
		}
		n.file(c, name, r)
	}
}

func (r *record) entries() (entries []Entry) {
	for owner, value := range r.values {
		entries = append(entries, Entry{owner, value})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Owner, b.Owner) })
	return entries
}

func (n *Names) release(r *record, name string, c Client) {
	if value, holds := r.values[c]; holds {
		n.used -= entryCost + len(name) + len(value)
		delete(r.values, c)
	}
}

func (n *Names) beginWait(r *record, c Client, q NameRequest) {
	n.endWait(r, q.Name, c, q.ID)
	if len(r.waiting) == 0 {
		r.waiting, r.least = map[Client]map[int]int{}, q.Least
	}
	if r.waiting[c] == nil {
		r.waiting[c] = map[int]int{}
	}
	r.waiting[c][q.ID], r.least = q.Least, min(r.least, q.Least)
	n.used += entryCost + len(q.Name)
}

func (n *Names) endWait(r *record, name string, c Client, id int) {
	if _, waits := r.waiting[c][id]; !waits {
		return
	}
	n.used -= entryCost + len(name)
	if delete(r.waiting[c], id); len(r.waiting[c]) == 0 {
		delete(r.waiting, c)
	}
}

// wake answers the requests that a new entry has satisfied.
func (n *Names) wake(r *record, name string) (sends []Send) {
	if len(r.waiting) == 0 || len(r.values) < r.least {
		return nil
	}
	entries := r.entries()
	r.least = MaxSize
	for c, requests := range r.waiting {
		for id, least := range requests {
			if least > len(entries) {
				r.least = min(r.least, least)
				continue
			}
			sends = append(sends, Send{c, NameReply{id, Done, entries}})
			n.endWait(r, name, c, id)
		}
		n.file(c, name, r)
	}
	return sends
}

// file brings the indexes up to date after a change in what c does with a name.
func (n *Names) file(c Client, name string, r *record) {
	if n.records == nil {
		n.records, n.uses = map[string]*record{}, map[Client]map[string]bool{}
	}
	if _, holds := r.values[c]; holds || r.waiting[c] != nil {
		if n.uses[c] == nil {
			n.uses[c] = map[string]bool{}
		}
		n.uses[c][name], n.records[name] = true, r
		return
	}
	if delete(n.uses[c], name); len(n.uses[c]) == 0 {
		delete(n.uses, c)
	}
	if len(r.values)+len(r.waiting) == 0 {
		delete(n.records, name)
	}
}
