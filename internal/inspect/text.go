package inspect

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
)

// What the text shows of each part, so that it fits a screen or little more.
const (
	shownFindings = 4
	shownPlaces   = 6
	shownComms    = 3
	shownRows     = 3 // of a queue
)

// String returns the report for a terminal.
func (r *Report) String() string { return Printable(r.headline()) + "\n" + r.Body() }

// Body returns all but the first line: the findings, then the ranks, then the queues.
func (r *Report) Body() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = Printable(cells[i])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	more := func(n int, noun string) {
		if n > 0 {
			row("  ... and " + count(n, "more "+noun))
		}
	}
	for _, f := range r.Findings[:min(len(r.Findings), shownFindings)] {
		row()
		row(f.Summary)
		for _, detail := range f.Details {
			row("  " + detail)
		}
		if f.Alike > 0 {
			row(fmt.Sprintf("  and %d more like it; in all, %s", f.Alike, list(f.Ranks)))
		}
	}
	more(len(r.Findings)-shownFindings, "finding")

	j, all := &job{states: r.Ranks}, make([]int, len(r.Ranks))
	for i := range all {
		all[i] = i
	}
	row()
	row("Ranks:")
	groups := j.fold(all)
	for _, group := range groups[:min(len(groups), shownPlaces)] {
		row("  "+list(group), j.place(group[0]))
	}
	more(len(groups)-shownPlaces, "place")

	families := foldQueues(r.Ranks)
	for _, f := range families[:min(len(families), shownComms)] {
		row()
		row(f.title())
		for _, queue := range [...]Queue{Collective, Posted, Probing, Sending, Unexpected} {
			for _, cells := range f.rows(queue) {
				row("  "+string(queue), cells[0], cells[1])
			}
		}
	}
	more(len(families)-shownComms, "communicator")
	_ = table.Flush() // a Builder takes all
	return text.String()
}

func (r *Report) headline() string {
	hosts, program := map[string]bool{}, ""
	for _, rank := range r.Ranks {
		if program = cmp.Or(program, rank.Program); rank.Host != "" {
			hosts[rank.Host] = true
		}
	}
	verdict := "no rank has been waiting for long"
	switch r.Verdict {
	case Deadlock:
		verdict = "deadlock of " + list(r.Deadlocked)
	case Suspect:
		verdict = "may be stuck"
	case Held:
		verdict = "waiting, but able to go on"
	}
	if program != "" {
		program = " of " + filepath.Base(program)
	}
	return fmt.Sprintf("Job %s, %s%s on %s: %s", r.Job, count(len(r.Ranks), "rank"), program, count(len(hosts), "host"), verdict)
}

// A family is the communicators of one name and size, such as those of one split.
type family struct {
	name    string
	size    int
	ids     map[uint64]bool
	entries []entry
}

type entry struct {
	rank int
	op   *Operation
	// The operation in words, with its peer as it is and as a distance from its own rank.
	absolute, relative string
}

func foldQueues(ranks []Rank) (families []*family) {
	index := map[Comm]*family{}
	for _, r := range ranks {
		comms := map[uint64]Comm{}
		for i := range r.Operations {
			op := &r.Operations[i]
			if w := r.waitOf(op); w != nil && w.Service {
				continue
			}
			c, ok := comms[op.Comm]
			if !ok {
				c = r.comm(op.Comm)
				comms[op.Comm] = c
			}
			key := Comm{Name: c.Name, Size: c.Size}
			if index[key] == nil {
				index[key] = &family{name: c.Name, size: c.Size, ids: map[uint64]bool{}}
				families = append(families, index[key])
			}
			f := index[key]
			f.ids[c.ID], f.entries = true, append(f.entries, entryOf(r.Rank, c, op))
		}
	}
	slices.SortStableFunc(families, func(a, b *family) int { return len(b.entries) - len(a.entries) })
	return families
}

func entryOf(rank int, c Comm, op *Operation) entry {
	suffix := ""
	if op.Queue == Collective {
		suffix = fmt.Sprintf(", number %d", op.Number)
	}
	if op.Count > 1 {
		suffix += fmt.Sprintf(", %d times", op.Count)
	}
	if op.Moving {
		suffix += ", under way"
	}
	e := entry{rank: rank, op: op, absolute: op.with(orAny("rank", op.Peer)) + suffix}
	if e.relative = e.absolute; op.Peer >= 0 && c.Size > 0 && !c.Inter {
		distance := (op.Peer-c.Rank+c.Size+(c.Size-1)/2)%c.Size - (c.Size-1)/2
		e.relative = op.with(fmt.Sprintf("own rank%+d", distance)) + suffix
	}
	return e
}

func (f *family) title() string {
	switch {
	case f.size == 0:
		return "Queues of " + f.name + ":"
	case len(f.ids) > 1:
		return fmt.Sprintf("Queues of %s (%d communicators of %s):", f.name, len(f.ids), count(f.size, "rank"))
	}
	return fmt.Sprintf("Queues of %s (%s):", f.name, count(f.size, "rank"))
}

// rows gives each entry the words that it shares with most others, and lists their ranks.
func (f *family) rows(queue Queue) (rows [][2]string) {
	entries := slices.DeleteFunc(slices.Clone(f.entries), func(e entry) bool { return e.op.Queue != queue })
	uses := map[string]int{}
	for _, e := range entries {
		if uses[e.absolute]++; e.relative != e.absolute {
			uses[e.relative]++
		}
	}
	var order []string
	ranks := map[string][]int{}
	for _, e := range entries {
		words := e.absolute
		if uses[e.relative] > max(uses[words], 2) {
			words = e.relative
		}
		if ranks[words] == nil {
			order = append(order, words)
		}
		ranks[words] = append(ranks[words], e.rank)
	}
	var rest []int
	for i, words := range order {
		if i < shownRows || len(order) == shownRows+1 {
			rows = append(rows, [2]string{list(distinct(ranks[words])), words})
		} else {
			rest = append(rest, ranks[words]...)
		}
	}
	if n := len(rest); n > 0 {
		rows = append(rows, [2]string{list(distinct(rest)), fmt.Sprintf("... and %d more", n)})
	}
	return rows
}
