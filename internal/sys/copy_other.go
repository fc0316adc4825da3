//go:build !amd64 || race

package sys

// Copy is copy for bytes that do not overlap and that another processor reads or wrote.
func Copy(dst, src []byte) { copy(dst, src) }

// CopyOut is Copy to memory that is too large to stay in the caches.
func CopyOut(dst, src []byte) { copy(dst, src) }
