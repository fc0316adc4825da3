package rma

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/reduce"
	"github.com/tutti-mpi/tutti/internal/sys"
)

// A Place is Count items of a Type in a rank's part, from Disp of its units on.
type Place struct {
	Rank, Disp, Count int
	Type              *datatype.Type
}

// An access is one call's worth of work for a target.
type access struct {
	verb         verb
	op           *reduce.Op
	from, result datatype.Buffer
	tracked      bool // the caller wants a request
}

// Put writes to a place. Like every access, it is complete only after a synchronization;
// if tracked is true it returns a request that completes when its buffers are free.
func (w *Window) Put(from datatype.Buffer, to Place, tracked bool) (engine.Handle, error) {
	if data := w.run(to, from); data != nil {
		sys.Copy(data, unsafe.Slice((*byte)(from.Ptr), len(data)))
		return engine.Done(), nil
	}
	return w.do(&access{verb: put, from: from, tracked: tracked}, to)
}

// Get reads from a place.
func (w *Window) Get(result datatype.Buffer, from Place, tracked bool) (engine.Handle, error) {
	if data := w.run(from, result); data != nil {
		sys.Copy(unsafe.Slice((*byte)(result.Ptr), len(data)), data)
		return engine.Done(), nil
	}
	return w.do(&access{verb: get, result: result, tracked: tracked}, from)
}

// Accumulate combines data into a place, atomically with respect to other such calls.
func (w *Window) Accumulate(from datatype.Buffer, to Place, op *reduce.Op, tracked bool) (engine.Handle, error) {
	if op == reduce.NoOp {
		return engine.Handle{}, fault.New(fault.Op, "%v is only for calls that fetch", op)
	}
	return w.do(&access{verb: accumulate, op: op, from: from, tracked: tracked}, to)
}

// Fetch is Accumulate that also returns what was there.
func (w *Window) Fetch(from, result datatype.Buffer, to Place, op *reduce.Op, tracked bool) (engine.Handle, error) {
	if data := w.run(to, result); data != nil && from.Type == to.Type && from.Count == to.Count && op == reduce.Sum {
		t := w.known(to.Rank) // counters are what needs speed
		if k, err := op.For(to.Type); err == nil && t.locks.update.CompareAndSwap(0, w.holder) {
			copy(unsafe.Slice((*byte)(result.Ptr), len(data)), data)
			k.Apply(unsafe.Pointer(&data[0]), unsafe.Pointer(&data[0]), from.Ptr, len(data))
			t.locks.update.Store(0)
			return engine.Done(), nil
		}
	}
	return w.do(&access{verb: fetch, op: op, from: from, result: result, tracked: tracked}, to)
}

// CompareAndSwap fetches one item. The pair holds two: the first replaces it, if it has the
// bytes of the second. The pair may be used again at once.
func (w *Window) CompareAndSwap(pair, result datatype.Buffer, to Place) error {
	if !to.Type.Dense() || to.Type.Size() > MostSwapped {
		return fault.New(fault.Type, "%v cannot be compared and swapped", to.Type)
	}
	_, err := w.do(&access{verb: swap, op: reduce.Replace, from: pair, result: result}, to)
	return err
}

// MostSwapped is the size of the largest item of a CompareAndSwap.
const MostSwapped = 32

// run is the shortcut to a place that is one run of bytes within reach, for a buffer of the
// same type and count. It returns nil for any other, and for any mistake.
func (w *Window) run(p Place, buf datatype.Buffer) []byte {
	t := w.known(p.Rank)
	if t == nil || p.Type != buf.Type || p.Count != buf.Count || p.Count == 0 || !p.Type.Dense() || p.Type.TrueLB() != 0 || !w.admits(t) {
		return nil
	}
	high, offset := bits.Mul(uint(p.Disp), uint(t.card.Unit))
	if size := uint(buf.Len()); high == 0 && offset <= uint(len(t.memory)) && size <= uint(len(t.memory))-offset {
		return t.memory[offset:][:size]
	}
	return nil
}

func (w *Window) do(a *access, p Place) (engine.Handle, error) {
	if p.Rank == comm.ProcNull {
		return engine.Done(), nil
	}
	t, err := w.target(p.Rank)
	if err == nil && !w.admits(t) {
		err = w.enter(t)
	}
	if err != nil {
		return engine.Handle{}, err
	}
	o := order{verb: a.verb, kind: p.Type.Kind(), offset: p.Disp * t.card.Unit, size: p.Count * p.Type.Size()}
	var kernel *reduce.Kernel
	if a.op != nil {
		index := slices.Index(operations[:], a.op)
		if index < 0 {
			return engine.Handle{}, fault.New(fault.Op, "one-sided calls take only predefined operations")
		}
		if o.op = uint8(index); !a.op.OneSided() && o.size > 0 {
			if kernel, err = a.op.For(p.Type); err != nil {
				return engine.Handle{}, err
			}
		}
	}
	if err := w.check(a, o, t, p); err != nil || o.size == 0 {
		return engine.Done(), err
	}
	if !t.direct {
		return w.send(a, o, t, p)
	}
	if w.Flavor != Dynamic {
		return engine.Done(), w.apply(a, kernel, t, at(t.base, o.offset, p.Count, p.Type))
	}
	place, ok := w.locate(o.offset, p.Count, p.Type)
	if !ok {
		return engine.Handle{}, errDetached(t.rank)
	}
	return engine.Done(), w.apply(a, kernel, t, place)
}

func errDetached(rank int) error {
	err := fault.New(fault.RMARange, "an access was to memory that rank %d has not attached", rank)
	err.Peer = rank
	return err
}

func (w *Window) check(a *access, o order, t *target, p Place) error {
	if want := o.payload(); want > 0 && a.from.Len() != want || a.verb == put && a.from.Len() > 0 && want == 0 {
		return fault.New(fault.Type, "the origin has %d bytes and the target %d", a.from.Len(), o.size)
	}
	if a.verb != put && a.verb != accumulate && a.result.Len() < o.size {
		return fault.New(fault.Truncate, "the target has %d bytes, and the buffer holds %d", o.size, a.result.Len())
	}
	if o.size == 0 || w.Flavor == Dynamic {
		return nil
	}
	if overflow, reach := bits.Mul(uint(max(p.Disp, -p.Disp)), uint(t.card.Unit)); overflow != 0 || reach > math.MaxInt {
		err := fault.New(fault.RMARange, "displacement %d at rank %d, which exposes %d bytes", p.Disp, t.rank, t.card.Size)
		err.Peer = t.rank
		return err
	}
	if low, high, ok := span(o.offset, p.Count, p.Type); !ok || low < 0 || high > t.card.Size {
		return outOfRange(t.rank, low, high, t.card.Size)
	}
	return nil
}

// apply does an access by loads and stores.
func (w *Window) apply(a *access, kernel *reduce.Kernel, t *target, place datatype.Buffer) error {
	switch a.verb {
	case put:
		datatype.Copy(place, a.from)
	case get:
		datatype.Copy(a.result, place)
	default:
		operand, dense := a.from.Contiguous()
		if a.op == reduce.NoOp {
			operand = nil
		} else if !dense {
			operand = make([]byte, a.from.Len())
			a.from.Pack(operand, 0)
		}
		for try := 0; !t.locks.update.CompareAndSwap(0, w.holder); try++ {
			if err := w.comm.Engine.Retry(context.Background(), &w.orders, try); err != nil {
				return err
			}
		}
		if a.verb != accumulate {
			datatype.Copy(a.result, place)
		}
		modify(place, a.verb, a.op, kernel, operand)
		t.locks.update.Store(0)
	}
	return nil
}

// send starts an access by an order. A failure on the way shows when the target is settled.
func (w *Window) send(a *access, o order, t *target, p Place) (h engine.Handle, err error) {
	e := w.comm.Engine
	layout := p.Type
	if layout.Dense() {
		o.offset += layout.TrueLB()
		layout = nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	message := o.appendTo(w.scratch[:0], p.Count, layout)
	size := o.payload()
	if size > 0 && size <= inlineUpTo {
		message = slices.Grow(message, size)[:len(message)+size]
		a.from.Pack(message[len(message)-size:], 0)
	}
	replies := a.verb != put && a.verb != accumulate
	if h = engine.Done(); replies {
		h = e.Irecv(&w.payloads, a.result, t.rank, replyTag)
	}
	w.post(t, message)
	if size > inlineUpTo {
		if operand := e.Isend(&w.payloads, a.from, t.rank, operandTag, engine.Standard); replies {
			drop(&operand)
		} else {
			h = operand
		}
	}
	if a.tracked {
		return h, nil
	}
	if replies && w.Flavor != Dynamic {
		t.reply = h
	} else {
		drop(&h)
	}
	return engine.Done(), nil
}

// post sends an order, and takes over its memory. The caller holds w.mu.
func (w *Window) post(t *target, message []byte) {
	drop(&t.reply)
	if !t.unsettled {
		t.unsettled = true
		w.touched = append(w.touched, t)
	}
	h := w.comm.Engine.Isend(&w.orders, datatype.Bytes(message), t.rank, 0, engine.Standard)
	if w.scratch = message; h != engine.Done() {
		w.scratch = nil
		if t.delayed++; t.delayed%mostDelayed == 0 {
			_, _ = h.Wait(context.Background()) // a failure shows when the target is settled
		}
		drop(&h)
	}
}

// mostDelayed bounds the orders that wait for a target, each of which takes memory on both
// sides. The target takes them in sequence whatever its program does, so to wait is safe.
const mostDelayed = 1024

// drop lets a request complete unobserved.
func drop(h *engine.Handle) {
	if !h.Null() {
		_ = h.Free() // fails only for a request that someone else has
	}
}
