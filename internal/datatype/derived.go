package datatype

import (
	"slices"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// The constructors do not keep or change the slices that they are given.

// Dup returns a new type equal to old.
func Dup(old *Type) (*Type, error) {
	b := newBuilder()
	b.block(0, 1, 0, old)
	return b.finish(CombinerDup, nil, old)
}

// Resized returns old with another lower bound and extent.
func Resized(old *Type, lb, extent int) (*Type, error) {
	b := newBuilder()
	b.block(0, 1, 0, old)
	b.resize(lb, extent)
	return b.finish(CombinerResized, []int{lb, extent}, old)
}

// Contiguous returns count items of old, one after another.
func Contiguous(count int, old *Type) (*Type, error) {
	if err := checkCount(count); err != nil {
		return nil, err
	}
	b := newBuilder()
	b.block(0, count, old.extent, old)
	return b.finish(CombinerContiguous, []int{count}, old)
}

// Vector returns count blocks of length items each, which start stride items apart.
func Vector(count, length, stride int, old *Type) (*Type, error) {
	return vector(CombinerVector, count, length, stride, old.extent, old)
}

// Hvector is Vector with a stride in bytes.
func Hvector(count, length, stride int, old *Type) (*Type, error) {
	return vector(CombinerHvector, count, length, stride, 1, old)
}

func vector(combiner Combiner, count, length, stride, unit int, old *Type) (*Type, error) {
	if err := checkCount(count); err != nil {
		return nil, err
	}
	if length < 0 {
		return nil, negativeLength(length)
	}
	b := newBuilder()
	b.block(0, count, b.mul(stride, unit), b.inner(length, old.extent, old))
	return b.finish(combiner, []int{count, length, stride}, old)
}

// Indexed returns blocks of the given lengths at the given displacements, both in items of old.
func Indexed(lengths, displacements []int, old *Type) (*Type, error) {
	return indexed(CombinerIndexed, lengths, displacements, old.extent, []*Type{old})
}

// Hindexed is Indexed with displacements in bytes.
func Hindexed(lengths, displacements []int, old *Type) (*Type, error) {
	return indexed(CombinerHindexed, lengths, displacements, 1, []*Type{old})
}

// IndexedBlock is Indexed with one length for all blocks.
func IndexedBlock(length int, displacements []int, old *Type) (*Type, error) {
	return indexed(CombinerIndexedBlock, []int{length}, displacements, old.extent, []*Type{old})
}

// HindexedBlock is IndexedBlock with displacements in bytes.
func HindexedBlock(length int, displacements []int, old *Type) (*Type, error) {
	return indexed(CombinerHindexedBlock, []int{length}, displacements, 1, []*Type{old})
}

// Struct is Hindexed with a type for each block. Unless one of them has an explicit upper
// bound, it rounds the extent up to the strictest alignment among them.
func Struct(lengths, displacements []int, types []*Type) (*Type, error) {
	if len(types) != len(displacements) {
		return nil, fault.New(fault.Arg, "%d types for %d displacements", len(types), len(displacements))
	}
	return indexed(CombinerStruct, lengths, displacements, 1, slices.Clone(types))
}

// indexed takes either one length or one for each block, and the same for types.
func indexed(combiner Combiner, lengths, displacements []int, unit int, types []*Type) (*Type, error) {
	oneLength := combiner == CombinerIndexedBlock || combiner == CombinerHindexedBlock
	if !oneLength && len(lengths) != len(displacements) {
		return nil, fault.New(fault.Arg, "%d block lengths for %d displacements", len(lengths), len(displacements))
	}
	for _, length := range lengths {
		if length < 0 {
			return nil, negativeLength(length)
		}
	}
	b := newBuilder()
	b.pieces = make([]piece, 0, len(displacements))
	for i, displacement := range displacements {
		old := types[min(i, len(types)-1)]
		b.block(b.mul(displacement, unit), lengths[min(i, len(lengths)-1)], old.extent, old)
	}
	if combiner == CombinerStruct {
		b.pad()
	}
	return b.finish(combiner, slices.Concat([]int{len(displacements)}, lengths, displacements), types...)
}

func checkCount(count int) error {
	if count < 0 {
		return fault.New(fault.Count, "count %d is negative", count)
	}
	return nil
}

func negativeLength(length int) error {
	return fault.New(fault.Arg, "block length %d is negative", length)
}
