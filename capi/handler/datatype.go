package handler

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Type is a datatype.
type Type struct {
	attributed
	*datatype.Type
	countLimit uint    // counts below it are valid; 0 until the type is committed
	permanent  bool    // predefined, with or without a name
	parts      []*Type // the types that its constructor was given
	name       atomic.Pointer[string]
}

func (t *Type) answer() (rank, size int) { return 0, t.Size() }

// namedTypes finds the object of a predefined type. It does not change after defineTypes.
var namedTypes map[*datatype.Type]*Type

func defineTypes() {
	handles := make(map[string]int, len(typeConstants))
	for _, c := range typeConstants {
		if c.value() != absent {
			handles[c.name] = c.value()
		}
	}
	if abi.mpich {
		handles[datatype.Float16.Name()], handles[datatype.BFloat16.Name()] = 0x4c000246, 0x4c00024c
	}
	namedTypes = make(map[*datatype.Type]*Type, len(handles))
	for _, t := range datatype.Predefined() {
		if handle, ok := handles[t.Name()]; ok {
			namedTypes[t] = permanentType(t)
			types.define(handle, namedTypes[t])
		}
	}
}

func permanentType(t *datatype.Type, parts ...*Type) *Type {
	return &Type{Type: t, countLimit: countLimit(t), permanent: true, parts: parts}
}

// countLimit returns the least count at which a buffer's size or reach overflows.
func countLimit(t *datatype.Type) uint {
	return uint(math.MaxInt/max(t.Size(), t.Extent(), -t.Extent(), 1)) + 1
}

// buffer describes count items of the type at p, for communication. The type may be nil.
func (t *Type) buffer(p unsafe.Pointer, count int) (datatype.Buffer, error) {
	if t != nil && uint(count) < t.countLimit && p != nil {
		return datatype.Buffer{Ptr: p, Count: count, Type: t.Type}, nil
	}
	return t.doubtfulBuffer(count)
}

// doubtfulBuffer accepts only buffers that are empty or at MPI_BOTTOM.
func (t *Type) doubtfulBuffer(count int) (datatype.Buffer, error) {
	if t == nil && count == 0 {
		return datatype.Bytes(nil), nil
	}
	if err := t.checkUse(count); err != nil {
		return datatype.Buffer{}, err
	}
	b := datatype.Buffer{Count: count, Type: t.Type}
	if b.Len() > 0 && t.TrueLB()+min(0, (count-1)*t.Extent()) < lowestAddress {
		return datatype.Buffer{}, fault.New(fault.Buffer, "the buffer of %d items of %v is a null pointer", count, t.Type)
	}
	return b, nil
}

// checkUse reports whether count items of the type, which may be nil, can be communicated.
func (t *Type) checkUse(count int) error {
	switch {
	case t == nil:
		return fault.New(fault.Type, "the datatype is null or was freed")
	case t.countLimit == 0:
		return fault.New(fault.Type, "the datatype has not been committed")
	}
	return t.checkCount(count)
}

func (t *Type) checkCount(count int) error {
	switch {
	case count < 0:
		return fault.New(fault.Count, "count %d is negative", count)
	case uint(count) >= countLimit(t.Type):
		return fault.New(fault.Count, "%d items of %v do not fit in 64 bits", count, t.Type)
	}
	return nil
}

func mpiTypeCommit(t *Type) error {
	if t.countLimit == 0 {
		t.countLimit = countLimit(t.Type)
	}
	return nil
}

func mpiTypeFree(t *Type) error {
	if t.permanent {
		return fault.New(fault.Type, "datatype is predefined, and cannot be freed")
	}
	return t.clearAttributes()
}

func mpiTypeSize(t *Type) (int, error)   { return t.Size(), nil }
func mpiTypeExtent(t *Type) (int, error) { return t.Extent(), nil }
func mpiTypeLb(t *Type) (int, error)     { return t.LB(), nil }
func mpiTypeUb(t *Type) (int, error)     { return t.LB() + t.Extent(), nil }

func mpiTypeGetExtent(t *Type) (int, int, error)     { return t.LB(), t.Extent(), nil }
func mpiTypeGetTrueExtent(t *Type) (int, int, error) { return t.TrueLB(), t.TrueExtent(), nil }

func mpiTypeSetName(t *Type, name string) error {
	name = objectName(name)
	t.name.Store(&name)
	return nil
}

func mpiTypeGetName(t *Type, out address) (int, error) {
	name := "MPI_DATATYPE_NULL"
	if t != nil {
		name = t.Name()
		if given := t.name.Load(); given != nil {
			name = *given
		}
	}
	return out.setText(name, stdMaxObjectName, "type_name")
}

func mpiGetCount(s status, t *Type) (int, error)    { return orUndefined(t.Items(s.bytes())), nil }
func mpiGetElements(s status, t *Type) (int, error) { return orUndefined(t.Elements(s.bytes())), nil }

func orUndefined(count int, whole bool) int {
	if whole {
		return count
	}
	return stdUndefined
}

func mpiStatusSetElements(s status, t *Type, count int) error {
	bytes, ok := t.ElementBytes(count)
	if !ok {
		return fault.New(fault.Count, "no message of %v has %d elements", t.Type, count)
	}
	s.setBytes(bytes)
	return nil
}
