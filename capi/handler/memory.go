package handler

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// An address points into the program's memory. It is a number, because C's sentinels,
// such as MPI_IN_PLACE, are pointers that Go must never see.
type address uintptr

func (a address) pointer() unsafe.Pointer { return unsafe.Add(nil, a) }

// get reads an integer of 4 or 8 bytes.
func (a address) get(width int) int {
	if width == 4 {
		return int(*(*int32)(a.pointer()))
	}
	return *(*int)(a.pointer())
}

// set writes an integer of 4 or 8 bytes. One that does not fit becomes MPI_UNDEFINED.
func (a address) set(width, value int) {
	switch {
	case width == 8:
		*(*int)(a.pointer()) = value
	case value < math.MinInt32 || value > math.MaxInt32:
		*(*int32)(a.pointer()) = stdUndefined
	default:
		*(*int32)(a.pointer()) = int32(value)
	}
}

func (a address) setFlag(flag bool) { a.set(4, number(flag)) }

// number returns C's value for a flag.
func number(flag bool) int {
	if flag {
		return 1
	}
	return 0
}

// text reads a NUL-terminated string.
func (a address) text() string { return unix.BytePtrToString((*byte)(a.pointer())) }

// setText writes as much of text as fits in room bytes with a NUL, and returns that length.
// The address is the argument called name.
func (a address) setText(text string, room int, name string) (int, error) {
	if room <= 0 {
		return 0, nil
	}
	if a == 0 {
		return 0, nullPointer(name)
	}
	out := unsafe.Slice((*byte)(a.pointer()), min(room, len(text)+1))
	n := copy(out[:len(out)-1], text)
	out[n] = 0
	return n, nil
}

// inPlace is what a handler receives for MPI_IN_PLACE.
var inPlace = unsafe.Pointer(new(byte))

// lowestAddress is the least value that Go accepts in a pointer, besides nil.
const lowestAddress = 4096

// buffer converts the address of message data. MPI_BOTTOM becomes nil.
func (a address) buffer(mayBeInPlace bool, name string) (unsafe.Pointer, error) {
	if int(a) >= lowestAddress {
		return a.pointer(), nil
	}
	return a.sentinel(mayBeInPlace, name)
}

func (a address) sentinel(mayBeInPlace bool, name string) (unsafe.Pointer, error) {
	switch {
	case a == abi.inPlace && mayBeInPlace:
		return inPlace, nil
	case a == abi.inPlace:
		return nil, fault.New(fault.Buffer, "%s cannot be MPI_IN_PLACE", name)
	case int(a) == bridge.BadSection:
		return nil, fault.New(fault.Buffer, "%s is an array section with gaps that this call cannot take: pass a contiguous array", name)
	}
	// Programs pass such addresses for buffers that are empty or unused. With
	// data in it, a nil buffer is refused later.
	return nil, nil
}

func nullPointer(name string) error { return fault.New(fault.Arg, "%s is a null pointer", name) }

// An array is an argument that points to integers or handles, whose number the handler knows.
type array struct {
	start address
	width int
	name  string
}

// at returns the address of element i.
func (a array) at(i int) address { return a.start + address(i*a.width) }

func (a array) get(i int) int    { return a.at(i).get(a.width) }
func (a array) set(i, value int) { a.at(i).set(a.width, value) }

// element names element i in an error.
func (a array) element(i int) string { return fmt.Sprintf("%s[%d]", a.name, i) }

// check reports whether the array can have n elements.
func (a array) check(n int) error {
	switch {
	case n < 0:
		return fault.New(fault.Count, "the length of %s is %d", a.name, n)
	case n > 0 && a.start == 0:
		return nullPointer(a.name)
	}
	return nil
}

// loadNumbers returns a copy of the first n elements.
func loadNumbers(a array, n int) ([]int, error) { return a.appendTo(nil, n) }

// appendTo appends the first n elements to values.
func (a array) appendTo(values []int, n int) ([]int, error) {
	if err := a.check(n); err != nil {
		return nil, err
	}
	values = slices.Grow(values, n)
	for i := range n {
		values = append(values, a.get(i))
	}
	return values, nil
}

// store writes values to the start of the array.
func (a array) store(values []int) error {
	if err := a.check(len(values)); err != nil {
		return err
	}
	for i, value := range values {
		a.set(i, value)
	}
	return nil
}
