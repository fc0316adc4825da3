//go:build !amd64 || race

package sys

import "sync/atomic"

// release clears a word after all earlier loads and stores.
func release(word *uint32) { atomic.StoreUint32(word, 0) }
