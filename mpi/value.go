package mpi

import (
	"sync"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
)

// A cell is heap memory for the scalar forms. The engine needs memory that does not move,
// and the caller's variable would cost an allocation to get there.
type cell [16]uint64

var cells = sync.Pool{New: func() any { return new(cell) }}

// withValue lends use a slice of one zero element, for the duration of a blocking call.
func withValue[T any](use func(one []T) error) error { return withValues(1, use) }

// withValues is withValue for n elements.
func withValues[T any](n int, use func(one []T) error) error {
	var zero T
	if _, err := datatype.Of[T](); err != nil || uintptr(n)*unsafe.Sizeof(zero) > unsafe.Sizeof(cell{}) {
		return use(make([]T, n))
	}
	c, _ := cells.Get().(*cell)
	one := unsafe.Slice((*T)(unsafe.Pointer(c)), n)
	clear(one)
	err := use(one)
	cells.Put(c)
	return err
}
