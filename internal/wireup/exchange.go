package wireup

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// An exchange gives each host of a ring the records of all, though at first it knows only
// its right neighbour. In step 0 it asks that neighbour for its record. In each later step
// it asks the farthest host that it knows for the records of the hosts beyond, which
// doubles its reach. So it asks once a step and is asked once a step, for 1+⌈log₂(hosts-1)⌉
// steps, and receives each record once.
//
// It does no I/O: each method takes an event and returns what to send.
type exchange struct {
	hosts   int
	records [][]byte // this host's, then those of the hosts to its right, in order
	step    int      // that it is asking for
	waiting []int    // the steps of questions that it cannot answer yet
	served  uint64   // a bit for each step that it has answered
}

// A question asks a host for its part in a step.
type question struct {
	step int
	to   *record // nil for the right neighbour
}

// An answer goes to the host that has asked about the step.
type answer struct {
	step    int
	records []byte
}

// newExchange starts an exchange among at least two hosts, and returns its first question.
func newExchange(hosts int, own record) (*exchange, *question) {
	return &exchange{hosts: hosts, records: [][]byte{own.encode()}}, &question{}
}

func (x *exchange) steps() int { return 1 + bits.Len(uint(x.hosts-2)) }

// span returns which of the answerer's records a step carries.
func (x *exchange) span(step int) (from, to int) {
	if step == 0 {
		return 0, 1
	}
	reach := 1 << (step - 1)
	return 1, 1 + min(reach, x.hosts-1-reach)
}

// asked takes another host's question. A question may be repeated.
func (x *exchange) asked(step int) ([]answer, error) {
	if step >= x.steps() {
		return nil, fmt.Errorf("%w: there is no step %d among %d hosts", wire.ErrMalformed, step, x.hosts)
	}
	if !slices.Contains(x.waiting, step) {
		x.waiting = append(x.waiting, step)
	}
	return x.answers(), nil
}

// answered takes the answer to the last question. The next question is nil after the last step.
func (x *exchange) answered(message []byte) (next *question, _ []answer, err error) {
	d := wire.Decode(message)
	from, to := x.span(x.step)
	for range to - from {
		x.records = append(x.records, d.Bytes())
	}
	if err := d.Finish(); err != nil {
		return nil, nil, err
	}
	if x.step++; x.step < x.steps() {
		farthest, err := decodeRecord(x.records[len(x.records)-1])
		if err != nil {
			return nil, nil, err
		}
		next = &question{x.step, &farthest}
	}
	return next, x.answers(), nil
}

func (x *exchange) answers() (answers []answer) {
	x.waiting = slices.DeleteFunc(x.waiting, func(step int) bool {
		from, to := x.span(step)
		if to > len(x.records) {
			return false
		}
		a := answer{step: step}
		for _, r := range x.records[from:to] {
			a.records = wire.AppendBytes(a.records, r)
		}
		answers, x.served = append(answers, a), x.served|1<<step
		return true
	})
	return answers
}

// done reports whether the host has all records, and no other host needs it any more.
func (x *exchange) done() bool {
	return x.step == x.steps() && bits.OnesCount64(x.served) == x.steps()
}

// result returns the records, this host's first.
func (x *exchange) result() (records []record, err error) {
	records = make([]record, len(x.records))
	for i, message := range x.records {
		if records[i], err = decodeRecord(message); err != nil {
			return nil, err
		}
	}
	return records, nil
}
