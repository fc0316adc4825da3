//go:build !amd64 || race

package sys

import "sync/atomic"

// Release stores a word after all earlier loads and stores.
func Release(word *atomic.Uint32, value uint32) { word.Store(value) }
