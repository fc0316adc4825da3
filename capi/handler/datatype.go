package handler

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Type is a datatype.
type Type struct {
	attributed
	*datatype.Type
	committed bool
}

func (t *Type) answer() (rank, size int) { return 0, t.Size() }

func defineTypes() {
	for std, t := range map[int]*datatype.Type{
		stdByte: datatype.Byte, stdChar: datatype.Char, stdInt: datatype.Int, stdDouble: datatype.Double,
	} {
		types.define(typeConstants.out(std), &Type{Type: t, committed: true})
	}
}

// buffer describes count items of the type at p, for communication. The type may be nil.
func (t *Type) buffer(p unsafe.Pointer, count int) (datatype.Buffer, error) {
	switch {
	case t == nil:
		return datatype.Buffer{}, fault.New(fault.Type, "the datatype is null or was freed")
	case !t.committed:
		return datatype.Buffer{}, fault.New(fault.Type, "the datatype has not been committed")
	}
	return datatype.Buffer{Ptr: p, Count: count, Type: t.Type}, nil
}

func mpiTypeSize(t *Type) (int, error) { return t.Size(), nil }

func mpiGetCount(s status, t *Type) (int, error) {
	if items, whole := t.Items(s.bytes()); whole {
		return items, nil
	}
	return stdUndefined, nil
}
