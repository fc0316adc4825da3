package handler

import (
	"math"
	"unsafe"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/reduce"
)

// An Op is a reduction operation.
type Op struct {
	object
	*reduce.Op
}

func defineOps() {
	for std, op := range map[int]*reduce.Op{
		stdSum: reduce.Sum, stdProd: reduce.Prod, stdMin: reduce.Min, stdMax: reduce.Max,
		stdLand: reduce.Land, stdLor: reduce.Lor, stdLxor: reduce.Lxor,
		stdBand: reduce.Band, stdBor: reduce.Bor, stdBxor: reduce.Bxor,
		stdMinloc: reduce.MinLoc, stdMaxloc: reduce.MaxLoc, stdReplace: reduce.Replace, stdNoOp: reduce.NoOp,
	} {
		ops.define(opConstants.out(std), &Op{Op: op})
	}
}

// kernel returns the loop with which a reduction applies the operation to a type. Either may be
// nil. The kernel stays valid after the program frees them.
func (op *Op) kernel(t *Type) (*reduce.Kernel, error) {
	switch {
	case op == nil:
		return nil, fault.New(fault.Op, "the operation is null or was freed")
	case t == nil:
		return nil, t.checkUse(0)
	case op.OneSided():
		return nil, fault.New(fault.Op, "%v is only for one-sided communication", op.Op)
	}
	return op.ForHandle(t.Type, t)
}

func mpiOpCreate(function address, commutative bool) (*Op, error) {
	return newUserOp(function, commutative, math.MaxInt32)
}

func mpiOpCreateC(function address, commutative bool) (*Op, error) {
	return newUserOp(function, commutative, math.MaxInt)
}

// newUserOp returns an operation whose function takes at most maxCount items a call.
func newUserOp(function address, commutative bool, maxCount int) (*Op, error) {
	if function == 0 {
		return nil, nullPointer("user_fn")
	}
	return &Op{Op: reduce.New(func(in, inout uintptr, count int, handle any) {
		t, _ := handle.(*Type)
		word := int(int32(types.hold(t))) // a new handle, if the program has freed its own
		defer types.release(t)
		for count > 0 {
			n := min(count, maxCount)
			bridge.Reduce(uintptr(function), in, inout, n, word)
			in, inout, count = in+uintptr(n*t.Extent()), inout+uintptr(n*t.Extent()), count-n
		}
	}, commutative)}, nil
}

func mpiOpFree(*Op) error { return nil }

func mpiOpCommutative(op *Op) (bool, error) { return op.Commutative(), nil }

func mpiReduceLocal(in, inout unsafe.Pointer, count int, t *Type, op *Op) error {
	kernel, err := op.kernel(t)
	if err != nil {
		return err
	}
	left, err := t.buffer(in, count)
	if err != nil {
		return err
	}
	right, err := t.buffer(inout, count)
	if err != nil {
		return err
	}
	if in == inout && left.Len() > 0 {
		return fault.New(fault.Buffer, "inbuf and inoutbuf are the same")
	}
	kernel.Accumulate(right, left)
	return nil
}
