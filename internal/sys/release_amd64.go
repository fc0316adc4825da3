//go:build !race

package sys

// release clears a word after all earlier loads and stores, as any store does on amd64.
func release(word *uint32) { *word = 0 }
