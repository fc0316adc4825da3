package engine

import (
	"fmt"
	"strconv"
)

// Activity reports whether the engine sleeps with a caller waiting, and a number that
// changes whenever one goes to sleep or the background goroutine gets work done.
func (e *Engine) Activity() (stuck bool, count uint32) {
	e.lock()
	defer e.unlock()
	return e.leader == nil && len(e.parked) > 0, e.wakeups
}

// Queues describes, a line each, what is pending and what has arrived unasked.
func (e *Engine) Queues() []string {
	e.lock()
	defer e.unlock()
	var lines []string
	names := map[uint64]string{}
	for _, r := range e.requests {
		if r.kind == unused || r.finished() || r.channel == nil {
			continue
		}
		names[r.channel.ID] = r.channel.Name
		if text := r.describe(); text != "" {
			lines = append(lines, text+" on "+r.channel.Name)
		}
	}
	for m := e.first; m != nil; m = m.later {
		name, ok := names[m.key().channel]
		if !ok {
			name = "a communicator with nothing pending here"
		}
		lines = append(lines, fmt.Sprintf("unreceived message of %d bytes from rank %d with tag %d on %s", m.size, m.source, m.key().tag, name))
	}
	return lines
}

func (r *request) describe() string {
	rank, tag := "rank "+strconv.Itoa(int(r.rank)), "tag "+strconv.Itoa(int(r.tag))
	if r.rank == AnySource {
		rank = "any rank"
	}
	if r.tag == AnyTag {
		tag = "any tag"
	}
	if r.parent != nil && r.parent.kind == collective {
		tag = "the tag of a collective"
	}
	switch x := r.run; {
	case r.kind == sending:
		return fmt.Sprintf("send of %d bytes to %s with %s", r.size, rank, tag)
	case r.kind == receiving:
		return fmt.Sprintf("receive of up to %d bytes from %s with %s", r.size, rank, tag)
	case x != nil && x.order != nil:
		return ""
	case x != nil && x.missing > 0:
		return fmt.Sprintf("%s of %d bytes, waiting for rank %d", r.call(), x.shape.Bytes, x.missing-1)
	case x != nil:
		return fmt.Sprintf("%s of %d bytes", r.call(), x.shape.Bytes)
	case r.parts == [2]*request{}:
		return fmt.Sprintf("probe for %s with %s", rank, tag)
	}
	return ""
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
