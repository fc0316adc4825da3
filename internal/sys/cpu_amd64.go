package sys

import "unsafe"

// Pause tells the processor that the caller is spinning.
func Pause()

// Claim starts fetching, for writing, the ClaimedLines cache lines at p.
//
//go:noescape
func Claim(p unsafe.Pointer)
