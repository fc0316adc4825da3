package handler

import (
	"sync"

	"github.com/tutti-mpi/tutti/internal/datatype"
)

// derivedFrom returns a function that turns the results of a constructor into those of its handler.
func derivedFrom(large bool, parts ...*Type) func(*datatype.Type, error) (*Type, error) {
	return func(t *datatype.Type, err error) (*Type, error) {
		if err != nil {
			return nil, err
		}
		if large {
			t = t.Large()
		}
		return &Type{Type: t, parts: parts}, nil
	}
}

func mpiTypeContiguous(count int, old *Type, large bool) (*Type, error) {
	return derivedFrom(large, old)(datatype.Contiguous(count, old.Type))
}

func mpiTypeVector(count, length, stride int, old *Type, large bool) (*Type, error) {
	return derivedFrom(large, old)(datatype.Vector(count, length, stride, old.Type))
}

func mpiTypeCreateHvector(count, length, stride int, old *Type, large bool) (*Type, error) {
	return derivedFrom(large, old)(datatype.Hvector(count, length, stride, old.Type))
}

func mpiTypeIndexed(_ int, lengths, displacements []int, old *Type, large bool) (*Type, error) {
	return derivedFrom(large, old)(datatype.Indexed(lengths, displacements, old.Type))
}

func mpiTypeCreateHindexed(_ int, lengths, displacements []int, old *Type, large bool) (*Type, error) {
	return derivedFrom(large, old)(datatype.Hindexed(lengths, displacements, old.Type))
}

func mpiTypeCreateIndexedBlock(_, length int, displacements []int, old *Type, large bool) (*Type, error) {
	return derivedFrom(large, old)(datatype.IndexedBlock(length, displacements, old.Type))
}

func mpiTypeCreateHindexedBlock(_, length int, displacements []int, old *Type, large bool) (*Type, error) {
	return derivedFrom(large, old)(datatype.HindexedBlock(length, displacements, old.Type))
}

func mpiTypeCreateStruct(_ int, lengths, displacements []int, parts []*Type, large bool) (*Type, error) {
	fields := make([]*datatype.Type, len(parts))
	for i, part := range parts {
		fields[i] = part.Type
	}
	return derivedFrom(large, parts...)(datatype.Struct(lengths, displacements, fields))
}

func mpiTypeCreateResized(old *Type, lb, extent int, large bool) (*Type, error) {
	return derivedFrom(large, old)(datatype.Resized(old.Type, lb, extent))
}

func mpiTypeCreateSubarray(_ int, sizes, subsizes, starts []int, order int, old *Type, large bool) (*Type, error) {
	return derivedFrom(large, old)(datatype.Subarray(sizes, subsizes, starts, datatype.Order(order), old.Type))
}

func mpiTypeCreateDarray(size, rank, _ int, sizes, distributions, blocks, processes []int, order int, old *Type, large bool) (*Type, error) {
	axes := make([]datatype.Axis, len(sizes))
	for i := range axes {
		axes[i] = datatype.Axis{Size: sizes[i], Distribution: datatype.Distribution(distributions[i]), Block: blocks[i], Processes: processes[i]}
		if blocks[i] == dargConstants.out(stdDistributeDfltDarg) {
			axes[i].Block = datatype.DefaultBlock
		}
	}
	return derivedFrom(large, old)(datatype.Darray(size, rank, axes, datatype.Order(order), old.Type))
}

func mpiTypeDup(old *Type) (*Type, error) {
	dup, err := derivedFrom(false, old)(datatype.Dup(old.Type))
	if err != nil {
		return nil, err
	}
	dup.countLimit = old.countLimit
	types.hold(dup)
	defer types.release(dup)
	return dup, old.copyAttributes(&dup.attributed)
}

func mpiTypeMatchSize(class, size int) (*Type, error) {
	t, err := datatype.MatchSize(datatype.Class(class), size)
	return namedTypes[t], err
}

// unnamedTypes holds the predefined types that are made on demand, by the call that asks for
// one. The program never frees them, so the same call must give the same handle.
var unnamedTypes sync.Map

type unnamedCall struct {
	combiner datatype.Combiner
	args     [2]int
}

func (c unnamedCall) intern(t *datatype.Type, err error, parts ...*Type) (*Type, error) {
	if err != nil {
		return nil, err
	}
	known, _ := unnamedTypes.LoadOrStore(c, permanentType(t, parts...))
	unnamed, _ := known.(*Type)
	return unnamed, nil
}

func mpiTypeCreateF90Integer(digits int) (*Type, error) {
	return unnamedCall{datatype.CombinerF90Integer, [2]int{digits}}.intern(datatype.F90Integer(digits))
}

func mpiTypeCreateF90Real(precision, exponent int) (*Type, error) {
	return unnamedCall{datatype.CombinerF90Real, [2]int{precision, exponent}}.intern(datatype.F90Real(precision, exponent))
}

func mpiTypeCreateF90Complex(precision, exponent int) (*Type, error) {
	return unnamedCall{datatype.CombinerF90Complex, [2]int{precision, exponent}}.intern(datatype.F90Complex(precision, exponent))
}

func mpiTypeGetValueIndex(value, index *Type) (*Type, error) {
	t := datatype.ValueIndex(value.Type, index.Type)
	// MPICH has no unnamed pairs, and mpi4py built for it can neither pickle nor convert one.
	if t == nil || namedTypes[t] != nil || abi.mpich {
		return namedTypes[t], nil
	}
	return unnamedCall{datatype.CombinerValueIndex, [2]int{value.word(), index.word()}}.intern(t, nil, value, index)
}
