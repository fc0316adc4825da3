//go:build !amd64

package sys

import (
	"runtime"
	"time"
)

// Ticks reads a clock that is cheap and steady, and whose unit the caller must measure.
func Ticks() int64 { return time.Now().UnixNano() }

// Returns yields the return addresses on the caller's stack, innermost first.
func Returns(yield func(uintptr) bool) {
	var pcs [32]uintptr
	for _, pc := range pcs[:runtime.Callers(1, pcs[:])] {
		if !yield(pc) {
			return
		}
	}
}
