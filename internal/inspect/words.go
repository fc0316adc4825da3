package inspect

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// list names ascending ranks in a few words, as in "ranks 1, 4-7, 10-98 by 2".
func list(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprint("rank ", ranks[0])
	}
	const most = 5
	var runs []string
	for len(ranks) > 0 && len(runs) < most {
		n := 1
		for n < len(ranks) && ranks[n]-ranks[n-1] == ranks[1]-ranks[0] {
			n++
		}
		switch {
		case n > 1 && ranks[1]-ranks[0] == 1:
			runs = append(runs, fmt.Sprintf("%d-%d", ranks[0], ranks[n-1]))
		case n > 3:
			runs = append(runs, fmt.Sprintf("%d-%d by %d", ranks[0], ranks[n-1], ranks[1]-ranks[0]))
		default:
			n, runs = 1, append(runs, fmt.Sprint(ranks[0]))
		}
		ranks = ranks[n:]
	}
	text := "ranks " + strings.Join(runs, ", ")
	if len(ranks) > 0 {
		text += fmt.Sprintf(" and %d more", len(ranks))
	}
	return text
}

func likewise(ranks []int) string {
	if len(ranks) == 0 {
		return ""
	}
	return "; likewise " + list(ranks)
}

// shorten keeps the first lines and the last.
func shorten(lines []string) []string {
	if len(lines) <= 4 {
		return lines
	}
	return append(lines[:2:2], fmt.Sprintf("... %d more ...", len(lines)-3), lines[len(lines)-1])
}

// Printable disarms text of a job's own, such as the name of a communicator, for a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}

func orAny(noun string, n int) string {
	if n == Any {
		return "any " + noun
	}
	return fmt.Sprint(noun, " ", n)
}

// arguments describes an operation, but not its communicator.
func (op *Operation) arguments() string {
	peer := orAny("rank", op.Peer)
	if op.WorldPeer >= 0 && op.WorldPeer != op.Peer {
		peer += fmt.Sprintf(" (world rank %d)", op.WorldPeer)
	}
	return op.with(peer)
}

// with is arguments, given the words for the peer.
func (op *Operation) with(peer string) string {
	size, tag := count(op.Bytes, "byte"), "with "+orAny("tag", op.Tag)
	if op.Tag == None {
		tag = "for a collective"
	}
	switch op.Queue {
	case Posted:
		return fmt.Sprintf("receive of up to %s from %s %s", size, peer, tag)
	case Probing:
		return fmt.Sprintf("probe for %s %s", peer, tag)
	case Sending:
		return fmt.Sprintf("send of %s to %s %s", size, peer, tag)
	case Unexpected:
		return fmt.Sprintf("message of %s from %s %s", size, peer, tag)
	}
	text := op.Name
	if op.Bytes != None {
		text += " of " + size
	}
	if op.Peer != None {
		text += fmt.Sprint(" with root ", op.Peer)
	}
	return text
}

func (w *Wait) place() string {
	verb := "in "
	if w.Poll {
		verb = "polling with "
	}
	if site := w.Site.String(); site != "" {
		return verb + w.Call + " at " + site
	}
	return verb + w.Call
}

// firstWait returns a call of the program's, or nil.
func (r *Rank) firstWait() *Wait {
	for i := range r.Waits {
		if !r.Waits[i].Service {
			return &r.Waits[i]
		}
	}
	return nil
}

// place says what a rank is doing, in words that like ranks share.
func (j *job) place(rank int) string {
	r := &j.states[rank]
	if w := r.firstWait(); w != nil {
		return w.place()
	}
	switch r.Status {
	case Running:
		if len(r.Sites) > 0 {
			return "running at " + r.Sites[0].String()
		}
		return "running"
	case Starting:
		return "in Init"
	case Stopped:
		return "stopped, by a signal or a debugger"
	case Silent:
		return "does not answer"
	case Unborn:
		return "has not called Init"
	case Left:
		return "has left the job"
	case Absent:
		return "is not in a Tutti session"
	}
	return "cannot be reached from here"
}

// describe says who a rank is and where it waits: for op, unless that is nil.
func (j *job) describe(rank int, op *Operation) string {
	r := &j.states[rank]
	text := fmt.Sprint("rank ", rank)
	if r.Pid != 0 {
		text += fmt.Sprintf(" (%s, pid %d)", r.Host, r.Pid)
	} else if r.Host != "" {
		text += " (" + r.Host + ")"
	}
	w := r.firstWait()
	for i := 0; op == nil && w != nil && i < len(r.Operations); i++ {
		if r.waitOf(&r.Operations[i]) == w {
			op = &r.Operations[i]
		}
	}
	if op != nil && r.waitOf(op) != nil {
		w = r.waitOf(op)
	}
	if w == nil {
		text += " " + j.place(rank)
	} else {
		text += fmt.Sprintf(" %s for %v", w.place(), w.Age.Round(100*time.Millisecond))
	}
	if op != nil {
		text += ": " + op.arguments() + " on " + r.comm(op.Comm).Name
	}
	if r.Detail != "" {
		text += ": " + r.Detail
	}
	return text
}

// fold groups ranks by what they are doing, in the order of their first.
func (j *job) fold(ranks []int) (groups [][]int) {
	index := map[string]int{}
	for _, rank := range ranks {
		place := j.place(rank)
		i, ok := index[place]
		if !ok {
			i, index[place], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], rank)
	}
	return groups
}

func (j *job) describeAll(ranks []int) (lines []string) {
	for _, group := range j.fold(ranks) {
		lines = append(lines, j.describe(group[0], nil)+likewise(group[1:]))
	}
	return shorten(lines)
}
