package sys

import "unsafe"

// Ticks reads a clock that is cheap and steady, and whose unit the caller must measure.
func Ticks() int64

func framePointer() unsafe.Pointer

// Returns yields the return addresses on the caller's stack, innermost first.
func Returns(yield func(uintptr) bool) {
	for frame := framePointer(); frame != nil && yield(*(*uintptr)(unsafe.Add(frame, 8))); {
		frame = *(*unsafe.Pointer)(frame)
	}
}
