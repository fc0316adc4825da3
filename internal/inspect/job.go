package inspect

import (
	"cmp"
	"slices"
)

// A job is the states of all ranks, indexed.
type job struct {
	states []Rank
	comms  map[uint64]*communicator
	calls  []*call             // the collectives under way
	callOf map[callID]*call    // the same
	oldest map[seat]*Operation // the first pending collective

	served     map[uint64]bool // communicators on which the library itself answers
	inFlight   map[[2]int]bool // from and to
	awaitsData map[int]bool    // the second of any of those
}

type communicator struct {
	Comm
	members []member // those that have answered and still hold it
}

type member struct{ rank, collectives int }

type seat struct {
	rank int
	comm uint64
}

type callID struct {
	comm, series uint64
	number       int
}

// A call is one collective, with the parts of the ranks that are in it.
type call struct {
	callID
	parts  []part
	byRank map[int]*Operation
}

type part struct {
	rank int
	op   *Operation
}

func (j *job) has(rank int) bool { return rank >= 0 && rank < len(j.states) }

func index(states []Rank) *job {
	j := &job{
		states: states, comms: map[uint64]*communicator{}, callOf: map[callID]*call{}, oldest: map[seat]*Operation{},
		served: map[uint64]bool{}, inFlight: map[[2]int]bool{}, awaitsData: map[int]bool{},
	}
	received := map[[2]int]int{}
	for i := range states {
		r := &states[i]
		for _, c := range r.Comms {
			if c.Size > 1 { // every rank has a "self" with one id
				j.comms[c.ID] = cmp.Or(j.comms[c.ID], &communicator{Comm: c})
				j.comms[c.ID].members = append(j.comms[c.ID].members, member{i, c.Collectives})
			}
		}
		for k := range r.Operations {
			j.addOperation(r, &r.Operations[k])
		}
		for _, f := range r.Flows {
			received[[2]int{f.Peer, i}] = f.Received
		}
		for _, peer := range r.Departed {
			if j.has(peer) && (states[peer].Status == Absent || states[peer].Status == Unreachable) {
				states[peer].Status = Left
			}
		}
	}
	for i, r := range states {
		for _, f := range r.Flows {
			if pair := [2]int{i, f.Peer}; j.has(f.Peer) && states[f.Peer].Status.answered() && f.Spent > received[pair] {
				j.inFlight[pair], j.awaitsData[f.Peer] = true, true
			}
		}
	}
	slices.SortStableFunc(j.calls, func(a, b *call) int { return len(b.parts) - len(a.parts) })
	return j
}

func (j *job) addOperation(r *Rank, op *Operation) {
	if w := r.waitOf(op); w != nil && w.Service {
		j.served[op.Comm] = true
	}
	if op.Queue != Collective {
		return
	}
	id := callID{op.Comm, op.Series, op.Number}
	c := j.callOf[id]
	if c == nil {
		c = &call{callID: id, byRank: map[int]*Operation{}}
		j.callOf[id], j.calls = c, append(j.calls, c)
	}
	c.parts, c.byRank[r.Rank] = append(c.parts, part{r.Rank, op}), op
	if at := (seat{r.Rank, op.Comm}); op.Series == 0 && (j.oldest[at] == nil || op.Number < j.oldest[at].Number) {
		j.oldest[at] = op
	}
}

func (r *Rank) waitOf(op *Operation) *Wait {
	if op.Wait < 0 || op.Wait >= len(r.Waits) {
		return nil
	}
	return &r.Waits[op.Wait]
}

// underWay reports whether anything is on its way between two ranks.
func (j *job) underWay(a, b int) bool { return j.inFlight[[2]int{a, b}] || j.inFlight[[2]int{b, a}] }

// absentees returns the ranks that have not entered a collective, and those that are known
// to have left it while others still need them.
func (j *job) absentees(c *call) (late, gone []int) {
	started := map[int]int{}
	if comm := j.comms[c.comm]; comm != nil && c.series == 0 {
		for _, m := range comm.members {
			if started[m.rank] = m.collectives; m.collectives < c.number && c.byRank[m.rank] == nil {
				late = append(late, m.rank)
			}
		}
	}
	for _, p := range c.parts {
		for _, peer := range p.op.Needs {
			switch n, known := started[peer]; {
			case !j.has(peer) || c.byRank[peer] != nil:
			case !known:
				late = append(late, peer)
			case n >= c.number:
				gone = append(gone, peer)
			}
		}
	}
	return distinct(late), distinct(gone)
}

func distinct(ranks []int) []int {
	slices.Sort(ranks)
	return slices.Compact(ranks)
}
