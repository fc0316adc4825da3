package launch

import (
	"math"
	"slices"

	"github.com/tutti-mpi/tutti/pmi"
)

// A relay merges the messages that come up from the parts of a subtree, so that
// its parent hears from it as from one host. A part is a child's subtree, or the
// node's own ranks. A relay does no I/O.
type relay struct {
	up    func(message)
	parts []part

	started, inFence, inRing, finished int // numbers of parts
	steps, fewestSteps                 int
	entries                            []pmi.Entry
	segments                           []pmi.Segment // by part, until the place comes down
	summary                            done
}

type part struct{ inFence, inRing, finished bool }

func newRelay(parts int, up func(message)) *relay {
	return &relay{up: up, parts: make([]part, parts), segments: make([]pmi.Segment, parts), fewestSteps: math.MaxInt}
}

// take handles a message from a part, of which done is the last.
func (r *relay) take(from int, m message) {
	switch m := m.(type) {
	case *started:
		if r.started++; r.started == len(r.parts) {
			r.up(m)
		}
	case *step:
		if m.N > r.steps {
			r.steps = m.N
			r.up(m)
		}
	case *ended:
		if m.Steps < r.fewestSteps {
			r.fewestSteps = m.Steps
			r.up(m)
		}
	case *fence:
		r.parts[from].inFence, r.entries = true, append(r.entries, m.Entries...)
		r.inFence++
		r.passOn()
	case *segment:
		r.parts[from].inRing, r.segments[from] = true, pmi.Segment(*m)
		r.inRing++
		r.passOn()
	case *done:
		r.finish(from, m)
	default:
		r.up(m)
	}
}

// passOn sends up a fence or a segment that lacks no part but finished ones.
func (r *relay) passOn() {
	if r.inFence > 0 && r.inFence+r.finished == len(r.parts) {
		entries := r.entries
		r.inFence, r.entries = 0, nil
		for i := range r.parts {
			r.parts[i].inFence = false
		}
		r.up(&fence{entries})
	}
	if r.inRing > 0 && r.inRing+r.finished == len(r.parts) {
		r.inRing = 0
		for i := range r.parts {
			r.parts[i].inRing = false
		}
		whole := segment(pmi.JoinSegments(r.segments))
		r.up(&whole)
	}
}

// split returns the place of each part in a ring exchange.
func (r *relay) split(whole *place) []pmi.Neighbours {
	places := pmi.SplitSegment(pmi.Neighbours(*whole), r.segments)
	clear(r.segments)
	return places
}

func (r *relay) finish(from int, m *done) {
	if r.parts[from].inFence {
		r.inFence--
	}
	if r.parts[from].inRing {
		r.inRing--
	}
	r.parts[from] = part{finished: true}
	r.summary.Results = append(r.summary.Results, m.Results...)
	r.summary.Requests, r.summary.Notes = addTallies(r.summary.Requests, m.Requests), addTallies(r.summary.Notes, m.Notes)
	r.finished++
	if r.passOn(); r.finished == len(r.parts) {
		r.up(&r.summary)
	}
}

// divide cuts hosts into at most fanout subtrees of nearly equal size.
func divide(hosts []int, fanout int) [][]int {
	subtrees := make([][]int, min(len(hosts), fanout))
	for i := range subtrees {
		subtrees[i] = hosts[i*len(hosts)/len(subtrees) : (i+1)*len(hosts)/len(subtrees)]
	}
	return subtrees
}

func addTallies(sum, more []tally) []tally {
	for _, t := range more {
		if i := slices.IndexFunc(sum, func(s tally) bool { return s.Command == t.Command }); i >= 0 {
			sum[i].Count += t.Count
		} else {
			sum = append(sum, t)
		}
	}
	return sum
}
