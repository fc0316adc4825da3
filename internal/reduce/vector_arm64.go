package reduce

import "unsafe"

func takesAnyLength() bool { return false }

// runLoop stays out of line because its entry is where a long reduction can be preempted.
//
//go:noinline
func runLoop(loop int, dst, left, right unsafe.Pointer, bytes int) int {
	return runNEON(loop, dst, left, right, bytes)
}

//go:noescape
func runNEON(loop int, dst, left, right unsafe.Pointer, bytes int) int
