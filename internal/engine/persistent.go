package engine

import (
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A recipe is what each start of a persistent request does.
type recipe struct {
	kind      kind
	buffer    datatype.Buffer
	rank, tag int
	mode      Mode
	pool      func() (*Pool, error)
	run       *run

	partitions *partitions // or nil
}

// SendInit returns a persistent send. If pool is not nil the send is buffered, in the pool
// that it returns at each start; it is called without the lock. The rank may be ProcNull.
func (e *Engine) SendInit(ch *Channel, buf datatype.Buffer, to, tag int, mode Mode, pool func() (*Pool, error)) Handle {
	e.lock()
	defer e.unlock()
	return e.persist(ch, &recipe{kind: sending, buffer: buf, rank: to, tag: tag, mode: mode, pool: pool})
}

// RecvInit returns a persistent receive. The rank may be ProcNull.
func (e *Engine) RecvInit(ch *Channel, buf datatype.Buffer, from, tag int) Handle {
	e.lock()
	defer e.unlock()
	return e.persist(ch, &recipe{kind: receiving, buffer: buf, rank: from, tag: tag})
}

func (e *Engine) persist(ch *Channel, how *recipe) Handle {
	r := e.newRequest(event)
	r.channel, r.recipe, r.stage = ch, how, idle
	return Handle{r: r, gen: r.gen, persistent: true}
}

// Start starts a persistent request that is not active.
func (h Handle) Start() error {
	if !h.persistent && !h.Null() {
		return fault.New(fault.Request, "only a persistent request can be started")
	}
	return h.change(func(e *Engine, r *request) (err error) {
		if r.stage != idle {
			return fault.New(fault.Request, "the request is still active")
		}
		how := r.recipe
		var part *request
		switch {
		case how.kind == collective:
			part = e.start(r.channel, how.run)
		case how.kind == sending && how.partitions != nil:
			e.startPartitioned(r)
			return nil
		case how.rank == ProcNull:
		case how.kind == receiving:
			part = e.receive(r.channel, how.buffer, how.rank, how.tag)
		case how.pool == nil:
			part = e.send(r.channel, how.buffer, how.rank, how.tag, how.mode)
		default:
			if err = e.startBuffered(r); err != nil {
				return err
			}
		}
		e.compose(r, [2]*request{part})
		if how.kind == receiving && how.rank == ProcNull {
			r.status.Source = ProcNull
		}
		return nil
	})
}

func (e *Engine) startBuffered(r *request) error {
	how, ch, gen := r.recipe, r.channel, r.gen
	e.unlock()
	pool, err := how.pool()
	e.lock()
	if r.gen != gen {
		return errStale()
	}
	if err != nil {
		return err
	}
	return e.bsend(pool, ch, how.buffer, how.rank, how.tag)
}
