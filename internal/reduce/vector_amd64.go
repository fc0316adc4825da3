package reduce

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// takesAnyLength reports whether the loops can mask off part of a vector.
func takesAnyLength() bool { return cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasBMI2 }

// runLoop stays out of line because its entry is where a long reduction can be preempted.
//
//go:noinline
func runLoop(loop int, dst, left, right unsafe.Pointer, bytes int) int {
	switch {
	case takesAnyLength():
		return runAVX512(loop, dst, left, right, bytes)
	case cpu.X86.HasAVX2:
		return runAVX2(loop, dst, left, right, bytes)
	default:
		return 0
	}
}

//go:noescape
func runAVX512(loop int, dst, left, right unsafe.Pointer, bytes int) int

//go:noescape
func runAVX2(loop int, dst, left, right unsafe.Pointer, bytes int) int
