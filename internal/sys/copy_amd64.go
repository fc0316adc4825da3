//go:build !race

package sys

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	// stringCopyFrom is where the start-up time of REP MOVSB has paid off.
	stringCopyFrom = 512
	// stringCopyStep keeps the assembly, which cannot be preempted, short.
	stringCopyStep = 1 << 20
)

// Copy is copy for bytes that do not overlap and that another processor reads or wrote.
// A string move takes over whole cache lines without fetching their old contents, which
// vector stores do not; between two dies that is four times as fast.
func Copy(dst, src []byte) {
	if len(src) < stringCopyFrom {
		copy(dst, src)
	} else {
		copyLong(dst, src)
	}
}

func copyLong(dst, src []byte) {
	if !cpu.X86.HasERMS {
		copy(dst, src)
		return
	}
	for done, n := 0, min(len(dst), len(src)); done < n; done += stringCopyStep {
		moveString(unsafe.Pointer(&dst[done]), unsafe.Pointer(&src[done]), min(n-done, stringCopyStep))
	}
}

//go:noescape
func moveString(dst, src unsafe.Pointer, n int)

// CopyOut is Copy to memory that is too large to stay in the caches, which it bypasses.
func CopyOut(dst, src []byte) {
	n := min(len(dst), len(src))
	if n < stringCopyFrom || !cpu.X86.HasAVX {
		copy(dst, src)
		return
	}
	done := copy(dst[:-uintptr(unsafe.Pointer(&dst[0]))%CacheLine], src)
	for n-done >= CacheLine {
		step := min(n-done, stringCopyStep) &^ (CacheLine - 1)
		streamLines(unsafe.Pointer(&dst[done]), unsafe.Pointer(&src[done]), step)
		done += step
	}
	copy(dst[done:], src[done:])
}

//go:noescape
func streamLines(dst, src unsafe.Pointer, n int)
