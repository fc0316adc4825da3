// Package reduce holds MPI's reduction operations and the loops that apply them.
//
// The predefined operations give the same bits whichever instructions the processor offers.
// Among floating-point numbers a NaN wins Min, Max, MinLoc and MaxLoc, so it is never hidden
// and the order of the operands does not matter.
package reduce

//go:generate go run ./gen

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Kernel is an operation bound to a datatype. It is immutable and safe for concurrent use.
type Kernel struct {
	// Apply sets dst to left op right, item by item, over packed bytes at any alignment.
	// Dst may equal left or right, and must not otherwise overlap them.
	Apply       func(dst, left, right unsafe.Pointer, bytes int)
	Unit        int // the packed size of an item; bytes is a multiple of it
	Commutative bool
	User        bool // whether Apply runs the user's code, which may block or call MPI
}

// Accumulate sets inout to in op inout, for buffers of the kernel's type and of equal count.
// It allocates if they are not contiguous.
func (k *Kernel) Accumulate(inout, in datatype.Buffer) {
	total := inout.Len()
	if right, ok := inout.Contiguous(); ok {
		left, _ := in.Contiguous()
		k.Apply(pointer(right), pointer(left), pointer(right), total)
		return
	}
	step := min(total, max(1, stageBytes/k.Unit)*k.Unit)
	stage := make([]byte, 2*step)
	for offset := 0; offset < total; offset += step {
		n := min(step, total-offset)
		left, right := stage[:n], stage[step:step+n]
		in.Pack(left, offset)
		inout.Pack(right, offset)
		k.Apply(pointer(right), pointer(left), pointer(right), n)
		inout.Unpack(offset, right)
	}
}

// An Op is a reduction operation.
type Op struct {
	name    string
	kernels *table  // of a predefined operation
	padded  *table  // of MinLoc and MaxLoc: for a value padded to 8 bytes, and an int
	user    *userOp // of any other
}

// A table holds an operation's kernel for each kind to which it applies.
type table [datatype.Kinds]Kernel

// The predefined operations.
var (
	Sum    = &Op{name: "MPI_SUM", kernels: &sumKernels}
	Prod   = &Op{name: "MPI_PROD", kernels: &prodKernels}
	Min    = &Op{name: "MPI_MIN", kernels: &minKernels}
	Max    = &Op{name: "MPI_MAX", kernels: &maxKernels}
	Land   = &Op{name: "MPI_LAND", kernels: &landKernels}
	Lor    = &Op{name: "MPI_LOR", kernels: &lorKernels}
	Lxor   = &Op{name: "MPI_LXOR", kernels: &lxorKernels}
	Band   = &Op{name: "MPI_BAND", kernels: &bandKernels}
	Bor    = &Op{name: "MPI_BOR", kernels: &borKernels}
	Bxor   = &Op{name: "MPI_BXOR", kernels: &bxorKernels}
	MinLoc = &Op{name: "MPI_MINLOC", kernels: &minLocKernels, padded: &minLocPaddedKernels}
	MaxLoc = &Op{name: "MPI_MAXLOC", kernels: &maxLocKernels, padded: &maxLocPaddedKernels}
)

// The operations of one-sided communication, which apply to every type. As for a user's
// function, left is the incoming operand: Replace gives left, and NoOp right.
var (
	Replace = &Op{name: "MPI_REPLACE", kernels: &replaceKernels}
	NoOp    = &Op{name: "MPI_NO_OP", kernels: &noOpKernels}
)

// String names the operation in error messages.
func (op *Op) String() string { return op.name }

// Commutative reports whether the operands may change places.
func (op *Op) Commutative() bool {
	if op.user != nil {
		return op.user.commutative
	}
	return !op.OneSided()
}

// OneSided reports whether the operation is Replace or NoOp, which collectives must refuse.
func (op *Op) OneSided() bool { return op == Replace || op == NoOp }

// For returns the kernel that applies the operation to items of t.
//
// A predefined operation accepts the types that the standard lists, the logical operations any
// number as well, and every operation a derived type made of one kind that it accepts. Only
// such a derived type costs an allocation, and a user's operation the first time it meets a type.
func (op *Op) For(t *datatype.Type) (*Kernel, error) { return op.ForHandle(t, t) }

// ForHandle is For with something other than t, and comparable, to pass to a user's function.
func (op *Op) ForHandle(t *datatype.Type, handle any) (*Kernel, error) {
	if op.user != nil {
		return op.user.kernel(t, handle)
	}
	if k := &op.kernels[t.Kind()]; k.Unit == t.Size() && k.Apply != nil {
		return k, nil
	}
	return op.derive(t)
}

func (op *Op) derive(t *datatype.Type) (*Kernel, error) {
	k := op.kernels[t.Kind()]
	switch {
	case t.Size() == 0:
		k.Apply, k.Commutative = keepRight, true
	case k.Apply == nil && op.padded != nil:
		k.Apply, k.Commutative = locateAny(t, op == MaxLoc), true
	}
	if k.Apply == nil {
		return nil, op.refuse(t)
	}
	k.Unit = t.Size()
	return &k, nil
}

// ForPadded returns the kernel of MinLoc or MaxLoc for Go structs of a value of type t and an int.
func (op *Op) ForPadded(t *datatype.Type) (*Kernel, error) {
	if op.padded == nil || op.padded[t.Kind()].Apply == nil {
		return nil, op.refuse(t)
	}
	return &op.padded[t.Kind()], nil
}

func (op *Op) refuse(t *datatype.Type) error {
	return fault.New(fault.Op, "%s does not apply to %v", op.name, t)
}

func keepLeft(dst, left, _ unsafe.Pointer, bytes int) { copy(span(dst, bytes), span(left, bytes)) }

func keepRight(dst, _, right unsafe.Pointer, bytes int) { copy(span(dst, bytes), span(right, bytes)) }

func pointer(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

func span(p unsafe.Pointer, bytes int) []byte { return unsafe.Slice((*byte)(p), bytes) }

func at[T any](p unsafe.Pointer, offset int) *T { return (*T)(unsafe.Add(p, offset)) }

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }
