package handler

import (
	"cmp"
	"sync"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/rma"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/reduce"
)

// operands checks the origin's buffer and the target's place.
func operands(p unsafe.Pointer, count int, t *Type, rank, disp, targetCount int, targetType *Type) (datatype.Buffer, rma.Place, error) {
	buf, err := t.buffer(p, count)
	if err == nil && (targetType != t || targetCount != count) {
		err = targetType.checkUse(targetCount)
	}
	return buf, rma.Place{Rank: rank, Disp: disp, Count: targetCount, Type: targetType.Type}, err
}

// track gives the program the request of an access, which it may ask for only within a lock.
func (w *Win) track(rank int, start func() (engine.Handle, error)) (*Request, error) {
	if !w.Passive() && rank != stdProcNull {
		return nil, fault.New(fault.RMASync, "the calls that return a request need a lock")
	}
	h, err := start()
	if err != nil {
		return nil, err
	}
	return newRequest(nil, h), nil
}

func mpiPut(p unsafe.Pointer, count int, t *Type, rank, disp, targetCount int, targetType *Type, w *Win) error {
	buf, place, err := operands(p, count, t, rank, disp, targetCount, targetType)
	if err == nil {
		_, err = w.Put(buf, place, false)
	}
	return err
}

func mpiRput(p unsafe.Pointer, count int, t *Type, rank, disp, targetCount int, targetType *Type, w *Win) (*Request, error) {
	buf, place, err := operands(p, count, t, rank, disp, targetCount, targetType)
	if err != nil {
		return nil, err
	}
	return w.track(rank, func() (engine.Handle, error) { return w.Put(buf, place, true) })
}

func mpiGet(p unsafe.Pointer, count int, t *Type, rank, disp, targetCount int, targetType *Type, w *Win) error {
	buf, place, err := operands(p, count, t, rank, disp, targetCount, targetType)
	if err == nil {
		_, err = w.Get(buf, place, false)
	}
	return err
}

func mpiRget(p unsafe.Pointer, count int, t *Type, rank, disp, targetCount int, targetType *Type, w *Win) (*Request, error) {
	buf, place, err := operands(p, count, t, rank, disp, targetCount, targetType)
	if err != nil {
		return nil, err
	}
	return w.track(rank, func() (engine.Handle, error) { return w.Get(buf, place, true) })
}

func mpiAccumulate(p unsafe.Pointer, count int, t *Type, rank, disp, targetCount int, targetType *Type, op *Op, w *Win) error {
	buf, place, err := operands(p, count, t, rank, disp, targetCount, targetType)
	if err == nil {
		_, err = w.Accumulate(buf, place, op.Op, false)
	}
	return err
}

func mpiRaccumulate(p unsafe.Pointer, count int, t *Type, rank, disp, targetCount int, targetType *Type, op *Op, w *Win) (*Request, error) {
	buf, place, err := operands(p, count, t, rank, disp, targetCount, targetType)
	if err != nil {
		return nil, err
	}
	return w.track(rank, func() (engine.Handle, error) { return w.Accumulate(buf, place, op.Op, true) })
}

// operand returns the origin's buffer of a call that fetches, which MPI_NO_OP ignores.
func (op *Op) operand(p unsafe.Pointer, count int, t *Type) (datatype.Buffer, error) {
	if op.Op == reduce.NoOp {
		return datatype.Buffer{}, nil
	}
	return t.buffer(p, count)
}

func mpiGetAccumulate(p unsafe.Pointer, count int, t *Type, out unsafe.Pointer, outCount int, outType *Type, rank, disp, targetCount int, targetType *Type, op *Op, w *Win) error {
	buf, bufErr := op.operand(p, count, t)
	result, place, err := operands(out, outCount, outType, rank, disp, targetCount, targetType)
	if err = cmp.Or(bufErr, err); err == nil {
		_, err = w.Fetch(buf, result, place, op.Op, false)
	}
	return err
}

func mpiRgetAccumulate(p unsafe.Pointer, count int, t *Type, out unsafe.Pointer, outCount int, outType *Type, rank, disp, targetCount int, targetType *Type, op *Op, w *Win) (*Request, error) {
	buf, bufErr := op.operand(p, count, t)
	result, place, err := operands(out, outCount, outType, rank, disp, targetCount, targetType)
	if err = cmp.Or(bufErr, err); err != nil {
		return nil, err
	}
	return w.track(rank, func() (engine.Handle, error) { return w.Fetch(buf, result, place, op.Op, true) })
}

func mpiFetchAndOp(p, out unsafe.Pointer, t *Type, rank, disp int, op *Op, w *Win) error {
	return mpiGetAccumulate(p, 1, t, out, 1, t, rank, disp, 1, t, op, w)
}

type swapPair [2 * rma.MostSwapped]byte

var pairs = sync.Pool{New: func() any { return new(swapPair) }}

func mpiCompareAndSwap(p, expected, out unsafe.Pointer, t *Type, rank, disp int, w *Win) error {
	value, valueErr := t.buffer(p, 1)
	old, oldErr := t.buffer(expected, 1)
	result, place, err := operands(out, 1, t, rank, disp, 1, t)
	if err = cmp.Or(valueErr, oldErr, err); err != nil {
		return err
	}
	if kind := t.Kind(); !t.permanent || kind.Float() || kind.Complex() {
		return fault.New(fault.Type, "%v cannot be compared and swapped", t.Type)
	}
	both, _ := pairs.Get().(*swapPair)
	defer pairs.Put(both)
	size := min(t.Size(), rma.MostSwapped)
	value.Pack(both[:size], 0)
	old.Pack(both[size:2*size], 0)
	return w.CompareAndSwap(datatype.Bytes(both[:2*size]), result, place)
}
