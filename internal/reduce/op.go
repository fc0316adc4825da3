// Package reduce holds MPI's reduction operations and the loops that apply them.
package reduce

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

// An Op is a reduction operation.
type Op struct {
	name    string
	kernels *table
}

// A table holds an operation's kernel for each kind to which it applies.
type table [datatype.Kinds]Kernel

// The predefined operations.
var (
	Sum     = &Op{name: "MPI_SUM", kernels: &table{datatype.KindFloat64: {sum[float64], 8, true, false}, datatype.KindInt64: {sum[int64], 8, true, false}, datatype.KindInt32: {sum[int32], 4, true, false}}}
	Prod    = &Op{name: "MPI_PROD", kernels: &table{}}
	Min     = &Op{name: "MPI_MIN", kernels: &table{}}
	Max     = &Op{name: "MPI_MAX", kernels: &table{}}
	Land    = &Op{name: "MPI_LAND", kernels: &table{}}
	Lor     = &Op{name: "MPI_LOR", kernels: &table{}}
	Lxor    = &Op{name: "MPI_LXOR", kernels: &table{}}
	Band    = &Op{name: "MPI_BAND", kernels: &table{}}
	Bor     = &Op{name: "MPI_BOR", kernels: &table{}}
	Bxor    = &Op{name: "MPI_BXOR", kernels: &table{}}
	MinLoc  = &Op{name: "MPI_MINLOC", kernels: &table{}}
	MaxLoc  = &Op{name: "MPI_MAXLOC", kernels: &table{}}
	Replace = &Op{name: "MPI_REPLACE", kernels: &table{}}
	NoOp    = &Op{name: "MPI_NO_OP", kernels: &table{}}
)

func sum[T float64 | int64 | int32](dst, left, right unsafe.Pointer, bytes int) {
	for i := 0; i < bytes; i += int(unsafe.Sizeof(T(0))) {
		*(*T)(unsafe.Add(dst, i)) = *(*T)(unsafe.Add(left, i)) + *(*T)(unsafe.Add(right, i))
	}
}

// For returns the kernel that applies the operation to items of t.
func (op *Op) For(t *datatype.Type) (*Kernel, error) {
	if k := &op.kernels[t.Kind()]; k.Apply != nil && k.Unit == t.Size() {
		return k, nil
	}
	return nil, fault.New(fault.Op, "%s does not apply to %v", op.name, t)
}
