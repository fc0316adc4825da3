//go:build !race

package sys

import (
	"sync/atomic"
	"unsafe"
)

// Release stores a word after all earlier loads and stores, as any store does on amd64.
// Unlike an atomic store it does not hold back later loads.
func Release(word *atomic.Uint32, value uint32) { *(*uint32)(unsafe.Pointer(word)) = value }
