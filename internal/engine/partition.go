package engine

import (
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// partitions is the part of a recipe that makes it partitioned. The buffer travels as one
// message, which leaves when the last partition is ready.
type partitions struct {
	count   int
	ready   []bool // of a send
	missing int    // how many of those are false
}

// PsendInit returns a persistent send that, once started, waits until Ready has named each
// of its partitions. The rank may be ProcNull.
func (e *Engine) PsendInit(ch *Channel, buf datatype.Buffer, count, to, tag int) Handle {
	parts := &partitions{count: count, ready: make([]bool, count)}
	e.lock()
	defer e.unlock()
	return e.persist(ch, &recipe{kind: sending, buffer: buf, rank: to, tag: tag, partitions: parts})
}

// PrecvInit returns a persistent receive whose partitions Arrived can ask for. The rank may be ProcNull.
func (e *Engine) PrecvInit(ch *Channel, buf datatype.Buffer, count, from, tag int) Handle {
	e.lock()
	defer e.unlock()
	return e.persist(ch, &recipe{kind: receiving, buffer: buf, rank: from, tag: tag, partitions: &partitions{count: count}})
}

func (r *request) partitioned() bool { return r.recipe != nil && r.recipe.partitions != nil }

func (e *Engine) startPartitioned(r *request) {
	p := r.recipe.partitions
	clear(p.ready)
	r.stage, r.status, r.err, r.parts, p.missing = running, Empty(), nil, [2]*request{}, p.count
	e.sendIfReady(r)
}

func (e *Engine) sendIfReady(r *request) {
	how := r.recipe
	if how.partitions.missing > 0 || r.finished() {
		return
	}
	var part *request
	if how.rank != ProcNull {
		part = e.send(r.channel, how.buffer, how.rank, how.tag, Standard)
	}
	e.compose(r, [2]*request{part})
}

// withPartitions runs do on a partitioned request of a kind that has partitions low to high.
func (h Handle) withPartitions(k kind, low, high int, do func(*Engine, *request) error) error {
	wrongKind := func() error {
		if k == sending {
			return fault.New(fault.Request, "the request is not a partitioned send")
		}
		return fault.New(fault.Request, "the request is not a partitioned receive")
	}
	if h.r == nil {
		return wrongKind()
	}
	return h.change(func(e *Engine, r *request) error {
		if !r.partitioned() || r.recipe.kind != k {
			return wrongKind()
		}
		for _, partition := range [...]int{low, high} {
			if count := r.recipe.partitions.count; uint(partition) >= uint(count) {
				return fault.New(fault.Arg, "partition %d is not between 0 and %d", partition, count-1)
			}
		}
		return do(e, r)
	})
}

// Ready says that partitions low to high, inclusive, of a started send are filled in.
// If it fails, it has marked none.
func (h Handle) Ready(low, high int) error {
	return h.withPartitions(sending, low, high, func(e *Engine, r *request) error {
		p := r.recipe.partitions
		if r.stage == idle {
			return fault.New(fault.Request, "the request has not been started")
		}
		if low > high {
			return fault.New(fault.Arg, "the range of partitions from %d to %d is reversed", low, high)
		}
		for i := low; i <= high; i++ {
			if p.ready[i] {
				return fault.New(fault.Arg, "partition %d is ready already", i)
			}
		}
		for i := low; i <= high; i++ {
			p.ready[i] = true
		}
		p.missing -= high - low + 1
		e.sendIfReady(r)
		return nil
	})
}

// Arrived polls once if need be, and reports whether a partition of a receive may be read.
// Those of a request that is null or not started may. The request must still be waited for.
func (h Handle) Arrived(partition int) (arrived bool, err error) {
	if h.Null() {
		return true, nil
	}
	err = h.withPartitions(receiving, partition, partition, func(e *Engine, r *request) error {
		if !r.finished() {
			e.pollOnce()
		}
		if arrived = !h.pending(); !arrived {
			return nil
		}
		_, err := h.outcome(false)
		return err
	})
	return arrived, err
}
