package inspect

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Format is the version of a Report as JSON. It rises when a field goes or changes its meaning.
const Format = 1

// A Verdict sums up a job.
type Verdict string

// The verdicts, from the gravest.
const (
	Deadlock Verdict = "deadlock" // some ranks can never go on
	Suspect  Verdict = "suspect"  // so it seems, or ranks disagree or do not answer
	Held     Verdict = "waiting"  // ranks wait for others that can still act
	Healthy  Verdict = "running"
)

// A Report is what is known of a job.
type Report struct {
	Format     int       `json:"format"`
	Job        string    `json:"job"`
	Verdict    Verdict   `json:"verdict"`
	Deadlocked []int     `json:"deadlocked,omitempty"`
	Findings   []Finding `json:"findings"`
	Ranks      []Rank    `json:"ranks"`
}

// A Finding is one cause of waiting. Causes come before their consequences.
type Finding struct {
	Kind    string   `json:"kind"`
	Summary string   `json:"summary"`
	Ranks   []int    `json:"ranks"`   // that it is about
	Details []string `json:"details"` // of a few of them
	Alike   int      `json:"alike"`   // further cases of the same kind, at the same sites
}

// An analysis is the making of a report.
type analysis struct {
	*job
	*Report
	age          time.Duration
	sure, likely []bool         // see stuck
	alike        map[string]int // indexes of Findings
	late         map[*call][]int
}

// Analyze explains the states of a job's ranks, which are in their order. A call that has
// slept for less than age counts as about to return.
func Analyze(id string, ranks []Rank, age time.Duration) *Report {
	a := &analysis{job: index(ranks), age: age, alike: map[string]int{}, late: map[*call][]int{}}
	a.Report = &Report{Format: Format, Job: id, Verdict: Healthy, Findings: []Finding{}, Ranks: ranks}
	a.sure, a.likely = a.stuck(age, false), a.stuck(age, true)
	a.findSilent()
	a.findDisagreements()
	a.findNearMisses()
	a.findCycles()
	for i, r := range ranks {
		if a.sure[i] && r.Status == Waiting {
			a.Deadlocked = append(a.Deadlocked, i)
		}
	}
	if len(a.Findings) > 0 {
		a.Verdict = Suspect
	}
	a.findUnborn()
	a.findLatecomers()
	a.findAwaited()
	if a.Deadlocked != nil {
		a.Verdict = Deadlock
	} else if a.Verdict == Healthy && (len(a.Findings) > 0 || slices.ContainsFunc(ranks, a.hasWaitedLong)) {
		a.Verdict = Held
	}
	for i := range a.Findings {
		a.Findings[i].Ranks = distinct(a.Findings[i].Ranks)
	}
	return a.Report
}

func (a *analysis) hasWaitedLong(r Rank) bool {
	return r.Status == Starting || slices.ContainsFunc(r.Waits, func(w Wait) bool { return !w.Service && !w.Poll && w.Age >= a.age })
}

// find adds a finding, or folds it into an earlier one of its kind with the same likeness.
func (a *analysis) find(kind, likeness string, ranks []int, text func() (summary string, details []string)) {
	if i, ok := a.alike[kind+likeness]; ok {
		a.Findings[i].Alike++
		a.Findings[i].Ranks = append(a.Findings[i].Ranks, ranks...)
		return
	}
	a.alike[kind+likeness] = len(a.Findings)
	summary, details := text()
	a.Findings = append(a.Findings, Finding{Kind: kind, Summary: summary, Ranks: slices.Clone(ranks), Details: details})
}

func (a *analysis) having(statuses ...Status) (ranks []int) {
	for i, r := range a.states {
		if slices.Contains(statuses, r.Status) {
			ranks = append(ranks, i)
		}
	}
	return ranks
}

func (a *analysis) findSilent() {
	silent := a.having(Stopped, Silent)
	if a.having(Starting) == nil { // until all have started, hosts cannot be reached
		silent = a.having(Stopped, Silent, Unreachable)
	}
	if silent != nil {
		a.find("no-answer", "", silent, func() (string, []string) {
			return "No answer from " + list(silent) + ".", a.describeAll(silent)
		})
	}
}

func (a *analysis) findUnborn() {
	starting, missing := a.having(Starting), a.having(Unborn)
	if starting == nil {
		return
	}
	if missing = append(missing, a.having(Absent, Left)...); missing == nil {
		missing = a.having(Unreachable)
	}
	if missing = distinct(missing); missing != nil {
		a.find("never-arrived", "", missing, func() (string, []string) {
			return fmt.Sprintf("Not arrived: Init waits for %s.", list(missing)), append(a.describeAll(missing), a.describeAll(starting)...)
		})
	}
}

// held reports whether an operation is keeping a call of the program from returning.
func (a *analysis) held(rank int, op *Operation) bool {
	w := a.states[rank].waitOf(op)
	return w != nil && !w.Service && w.Age >= a.age && !op.Moving
}

func (a *analysis) title(c *call) string {
	first := c.parts[0]
	return fmt.Sprintf("collective %d on %s", c.number, a.states[first.rank].comm(c.comm).Name)
}

// findDisagreements compares the arguments of the ranks in each collective.
func (a *analysis) findDisagreements() {
	for _, c := range a.calls {
		if a.comms[c.comm] == nil {
			continue
		}
		what := ""
		camps := map[string][]int{}
		for _, p := range c.parts {
			switch first := c.parts[0].op; {
			case p.op.Name != first.Name:
				what = "operation"
			case p.op.Peer != first.Peer && what != "operation":
				what = "root"
			case p.op.Bytes != first.Bytes && what == "":
				what = "size"
			}
			camps[p.op.arguments()] = append(camps[p.op.arguments()], p.rank)
		}
		late, gone := a.absentees(c)
		a.late[c] = late
		waiter := slices.IndexFunc(c.parts, func(p part) bool {
			return a.likely[p.rank] && a.held(p.rank, p.op) && slices.ContainsFunc(p.op.Needs, func(peer int) bool { return slices.Contains(gone, peer) })
		})
		switch {
		case what != "":
			a.find("collective-"+what, a.place(c.parts[0].rank), slices.Collect(maps.Keys(c.byRank)), func() (string, []string) {
				return fmt.Sprintf("Mismatch: ranks disagree on the %s of %s.", what, a.title(c)), a.describeCamps(c, camps)
			})
		case waiter >= 0:
			p := c.parts[waiter]
			a.find("collective-left", a.place(p.rank), append(gone, p.rank), func() (string, []string) {
				return fmt.Sprintf("Mismatch: %s already finished %s, so called it with another operation, root or size.", list(gone), a.title(c)),
					append([]string{a.describe(p.rank, p.op)}, a.describeAll(gone)...)
			})
		}
	}
}

// describeCamps shows the smallest camps first, since the mistake is likely theirs.
func (a *analysis) describeCamps(c *call, camps map[string][]int) (details []string) {
	order := slices.SortedFunc(maps.Values(camps), func(x, y []int) int {
		if len(x) != len(y) {
			return len(x) - len(y)
		}
		return x[0] - y[0]
	})
	for _, ranks := range order {
		details = append(details, a.describe(ranks[0], c.byRank[ranks[0]])+likewise(ranks[1:]))
	}
	return shorten(details)
}

// findNearMisses pairs the receives of stuck ranks with messages that almost fit. Elsewhere
// such a pair is no sign of a mistake.
func (a *analysis) findNearMisses() {
	// Messages are filed under each pattern that they fit, with one more field left out.
	type pattern struct {
		comm          uint64
		from, to, tag int
	}
	blank := func(e pattern, field string) pattern {
		switch field {
		case "tag":
			e.tag = None
		case "source":
			e.from = None
		case "communicator":
			e.comm = 0
		default:
			e.to = None
		}
		return e
	}
	fields := [...]string{"tag", "communicator", "source", "destination"}
	messages := map[pattern]part{}
	for rank, r := range a.states {
		for i := len(r.Operations) - 1; i >= 0 && a.likely[rank]; i-- {
			if op := &r.Operations[i]; op.Queue == Unexpected && op.Tag != None {
				for _, wide := range [...][2]int{{op.WorldPeer, op.Tag}, {Any, op.Tag}, {op.WorldPeer, Any}, {Any, Any}} {
					for _, field := range fields {
						messages[blank(pattern{op.Comm, wide[0], rank, wide[1]}, field)] = part{rank, op}
					}
				}
			}
		}
	}
	for rank, r := range a.states {
		for i := 0; i < len(r.Operations) && a.likely[rank]; i++ {
			op := &r.Operations[i]
			if op.Queue != Posted && op.Queue != Probing || !a.held(rank, op) {
				continue
			}
			for _, field := range fields {
				m, ok := messages[blank(pattern{op.Comm, op.WorldPeer, rank, op.Tag}, field)]
				if ok && (field != "destination" || op.WorldPeer != Any && m.rank != rank) {
					a.find("near-miss-"+field, a.place(rank), []int{rank}, func() (string, []string) { return a.describeMiss(field, part{rank, op}, m) })
					break
				}
			}
		}
	}
}

func (a *analysis) describeMiss(field string, receive, m part) (string, []string) {
	comm := a.states[m.rank].comm(m.op.Comm).Name
	if field == "communicator" && comm == a.states[receive.rank].comm(receive.op.Comm).Name {
		comm = "another " + comm
	}
	details := []string{
		a.describe(receive.rank, receive.op),
		fmt.Sprintf("rank %d has not received a %s on %s", m.rank, m.op.arguments(), comm),
	}
	if sender := m.op.WorldPeer; a.has(sender) {
		details = append(details, "its sender, "+a.describe(sender, nil))
	}
	return fmt.Sprintf("Near miss: a receive of rank %d and a message differ only in %s.", receive.rank, field), details
}

// next returns an operation that holds a stuck rank up, and a stuck rank that it waits for.
// That is Any for a wildcard with no such rank but those that have left.
func (a *analysis) next(rank int, waiter map[uint64][2]int) (*Operation, int) {
	stuck := a.likely
	if a.sure[rank] {
		stuck = a.sure
	}
	r := &a.states[rank]
	for i := range r.Operations {
		op := &r.Operations[i]
		if !a.held(rank, op) {
			continue
		}
		peers := []int{op.WorldPeer}
		if op.Queue == Collective {
			late := a.late[a.callOf[callID{op.Comm, op.Series, op.Number}]]
			peers = slices.Concat(late[:min(len(late), 1)], op.Needs)
		} else if op.WorldPeer == Any {
			two, ok := waiter[op.Comm]
			if !ok {
				return op, Any
			}
			if peers[0] = two[0]; two[0] == rank {
				peers[0] = two[1]
			}
		}
		for _, peer := range peers {
			if peer == Any || a.has(peer) && stuck[peer] {
				return op, peer
			}
		}
	}
	return nil, Any
}

// findCycles follows each stuck rank's waits to where they lead.
func (a *analysis) findCycles() {
	waiter := map[uint64][2]int{} // two stuck members of each communicator
	for id, c := range a.comms {
		two, n := [2]int{Any, Any}, 0
		for _, m := range c.members {
			if n < len(two) && a.likely[m.rank] {
				two[n], n = m.rank, n+1
			}
		}
		waiter[id] = two
	}
	visited := make([]int, len(a.states)) // 1 + the start of the walk
	for start := range a.states {
		var path []part
		rank := start
		for a.has(rank) && a.likely[rank] && visited[rank] == 0 && a.states[rank].Status.answered() {
			visited[rank] = start + 1
			op, peer := a.next(rank, waiter)
			path, rank = append(path, part{rank, op}), peer
		}
		switch {
		case path == nil:
		case !a.has(rank) || !a.states[rank].Status.answered():
			a.findOrphan(path[len(path)-1], rank)
		case visited[rank] == start+1:
			a.findCycle(path[slices.IndexFunc(path, func(p part) bool { return p.rank == rank }):])
		}
	}
}

func (a *analysis) findOrphan(p part, peer int) {
	a.find("orphan", a.place(p.rank), []int{p.rank}, func() (string, []string) {
		if a.has(peer) {
			return fmt.Sprintf("Left behind: rank %d waits for rank %d, which is not in the job.", p.rank, peer), []string{a.describe(p.rank, p.op), a.describe(peer, nil)}
		}
		return fmt.Sprintf("Left behind: rank %d waits for a message, and no rank remains to send one.", p.rank), []string{a.describe(p.rank, p.op)}
	})
}

func (a *analysis) findCycle(cycle []part) {
	var ranks []int
	places := map[string]bool{}
	kind := "cycle"
	for _, p := range cycle {
		if ranks, places[a.place(p.rank)] = append(ranks, p.rank), true; !a.sure[p.rank] {
			kind = "possible-cycle"
		}
	}
	a.find(kind, fmt.Sprint(places), ranks, func() (summary string, details []string) {
		var chain []string
		for _, p := range cycle {
			chain, details = append(chain, fmt.Sprint(p.rank)), append(details, a.describe(p.rank, p.op))
		}
		if len(chain) > 6 {
			chain = append(chain[:3:3], "...", chain[len(chain)-1])
		}
		summary = fmt.Sprintf("Cycle of waits among %s: ", count(len(cycle), "rank"))
		for _, link := range chain {
			summary += link + " -> "
		}
		if summary += chain[0] + "."; kind != "cycle" {
			summary += " A rank that polls, or another thread, may yet end it."
		}
		return summary, shorten(details)
	})
}

// findLatecomers names the ranks that keep others waiting in a collective.
func (a *analysis) findLatecomers() {
	for _, c := range a.calls {
		var inside []int
		for _, p := range c.parts {
			if a.held(p.rank, p.op) && a.states[p.rank].Status == Waiting {
				inside = append(inside, p.rank)
			}
		}
		if late := a.late[c]; inside != nil && late != nil {
			a.find("never-arrived", a.place(inside[0]), late, func() (string, []string) {
				return fmt.Sprintf("Not arrived: %s waits for %s.", a.title(c), list(late)),
					append(a.describeAll(late), a.describe(inside[0], c.byRank[inside[0]])+likewise(inside[1:]))
			})
		}
	}
}

// findAwaited names the ranks that others' messages wait for, and that are not asleep themselves.
func (a *analysis) findAwaited() {
	var awaited, waiters []int
	var first part
	for rank, r := range a.states {
		for i := 0; i < len(r.Operations) && r.Status == Waiting && !a.likely[rank]; i++ {
			op := &r.Operations[i]
			if op.Queue == Collective || !a.held(rank, op) || a.has(op.WorldPeer) && a.states[op.WorldPeer].Status == Waiting && a.states[op.WorldPeer].Threads == 0 {
				continue
			}
			if waiters = append(waiters, rank); first.op == nil {
				first = part{rank, op}
			}
			if a.has(op.WorldPeer) {
				awaited = append(awaited, op.WorldPeer)
			}
		}
	}
	if awaited, waiters = distinct(awaited), distinct(waiters); waiters != nil {
		a.find("awaited", "", append(awaited, waiters...), func() (string, []string) {
			whom := "a message that some rank can still send"
			if awaited != nil {
				whom = list(awaited)
			}
			return fmt.Sprintf("Held up: %s, waiting for %s.", list(waiters), whom), append(a.describeAll(awaited), a.describe(first.rank, first.op))
		})
	}
}
