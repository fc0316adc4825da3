package engine

// Traffic counts messages, those that collectives exchange included.
type Traffic struct{ Messages, Bytes int }

func (t *Traffic) add(bytes int) {
	t.Messages++
	t.Bytes += bytes
}

// Counters is what an engine has done, and what waits in its queues.
type Counters struct {
	Sent, Received  Traffic // since the start: the sends begun and the receives matched
	Posted, Sending int     // receives that are not matched, and sends that are not complete
	Unexpected      Traffic
}

// Counters takes time in proportion to the queues, which keep no count of their own.
func (e *Engine) Counters() Counters {
	e.lock()
	defer e.unlock()
	c := Counters{Sent: e.sent, Received: e.received}
	for _, r := range e.requests {
		switch {
		case r.kind == receiving && r.stage == posted && !r.channel.Incidental:
			c.Posted++
		case r.kind == sending && !r.finished():
			c.Sending++
		}
	}
	for m := e.first; m != nil; m = m.later {
		c.Unexpected.add(m.size)
	}
	return c
}
