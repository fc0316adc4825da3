package mpi

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/reduce"
)

// An Op says how a reduction combines two values of type T. Pass a predefined one by its bare
// name, as in Allreduce(ctx, c, dst, src, mpi.Sum); one that does not apply to T does not
// compile. [NewOp] and [NewCommutativeOp] make others.
type Op[T any] func() Reducer[T]

// A Reducer is what an [Op] stands for. Programs have no use for it but to name it.
type Reducer[T any] struct {
	_      [0]*T          // keeps a Reducer from being converted to that of another type
	op     *reduce.Op     // an operation that is yet to be bound to T
	kernel *reduce.Kernel // or one that is
}

// Integer is the constraint of the bitwise operations.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is the constraint of the operations that compare.
type Real interface{ Integer | ~float32 | ~float64 }

// Number is the constraint of [Sum] and [Prod].
type Number interface {
	Real | ~complex64 | ~complex128
}

// Logical is the constraint of the logical operations. An integer is true unless it is zero,
// and the result of combining two is 0 or 1.
type Logical interface{ Integer | ~bool }

// Sum adds. Integers wrap around.
func Sum[T Number]() Reducer[T] { return Reducer[T]{op: reduce.Sum} }

// Prod multiplies. Integers wrap around.
func Prod[T Number]() Reducer[T] { return Reducer[T]{op: reduce.Prod} }

// Min takes the least value. Like Go's min, it gives a NaN if any value is one.
func Min[T Real]() Reducer[T] { return Reducer[T]{op: reduce.Min} }

// Max takes the greatest value. Like Go's max, it gives a NaN if any value is one.
func Max[T Real]() Reducer[T] { return Reducer[T]{op: reduce.Max} }

// Land is true if all values are.
func Land[T Logical]() Reducer[T] { return Reducer[T]{op: reduce.Land} }

// Lor is true if any value is.
func Lor[T Logical]() Reducer[T] { return Reducer[T]{op: reduce.Lor} }

// Lxor is true if an odd number of values are.
func Lxor[T Logical]() Reducer[T] { return Reducer[T]{op: reduce.Lxor} }

// Band is the bitwise and.
func Band[T Integer]() Reducer[T] { return Reducer[T]{op: reduce.Band} }

// Bor is the bitwise or.
func Bor[T Integer]() Reducer[T] { return Reducer[T]{op: reduce.Bor} }

// Bxor is the bitwise exclusive or.
func Bxor[T Integer]() Reducer[T] { return Reducer[T]{op: reduce.Bxor} }

// A Loc is a value and where it was found, such as a rank or a position in a global array.
type Loc[V Real] struct {
	Value V
	Index int
}

// MinLoc takes the [Loc] with the least value, and among equal ones that with the lowest index.
// A NaN counts as less than any number.
func MinLoc[V Real]() Reducer[Loc[V]] { return locator[V](reduce.MinLoc) }

// MaxLoc takes the [Loc] with the greatest value, and among equal ones that with the lowest index.
// A NaN counts as greater than any number.
func MaxLoc[V Real]() Reducer[Loc[V]] { return locator[V](reduce.MaxLoc) }

func locator[V Real](op *reduce.Op) Reducer[Loc[V]] {
	value, _ := datatype.Of[V]() // the constraint rules out an error, here and below
	kernel, _ := op.ForPadded(value)
	return Reducer[Loc[V]]{kernel: kernel}
}

// NewOp returns the operation that combine defines. It must be associative, and need not be
// commutative: left always comes from lower ranks than right. Combine runs on a goroutine that
// is inside a call of this package, and may run on several at once.
func NewOp[T any](combine func(left, right T) T) Op[T] { return newOp(combine, false) }

// NewCommutativeOp is [NewOp] for a function whose operands may change places, which allows
// faster algorithms.
func NewCommutativeOp[T any](combine func(a, b T) T) Op[T] { return newOp(combine, true) }

func newOp[T any](combine func(left, right T) T, commutative bool) Op[T] {
	if combine == nil {
		return nil
	}
	reducer := Reducer[T]{kernel: reduce.Elementwise(combine, commutative)}
	return func() Reducer[T] { return reducer }
}

// kernel returns the loop that applies the operation, without allocating. t is the datatype of T.
func (op Op[T]) kernel(t *datatype.Type) (*reduce.Kernel, error) {
	if op == nil {
		return nil, fault.New(fault.Op, "the operation is nil")
	}
	switch reducer := op(); {
	case reducer.op != nil:
		return reducer.op.For(t)
	case reducer.kernel != nil:
		return reducer.kernel, nil
	default:
		return nil, fault.New(fault.Op, "the operation gives a zero Reducer; make it with NewOp")
	}
}

// ReduceLocal sets dst[i] to left[i] op right[i] with the loops that reductions use, and
// communicates nothing. The slices must have one length; dst may be left or right itself.
func ReduceLocal[T any](dst, left, right []T, op Op[T]) error {
	b, err := bufferOf(dst)
	if err != nil {
		return fault.In("ReduceLocal", "", err)
	}
	if len(left) != len(dst) || len(right) != len(dst) {
		return fault.In("ReduceLocal", "", fault.New(fault.Count, "the slices have lengths %d, %d and %d", len(dst), len(left), len(right)))
	}
	kernel, err := op.kernel(b.Type)
	if err == nil {
		kernel.Apply(b.Ptr, unsafe.Pointer(unsafe.SliceData(left)), unsafe.Pointer(unsafe.SliceData(right)), b.Len())
	}
	return fault.In("ReduceLocal", "", err)
}
