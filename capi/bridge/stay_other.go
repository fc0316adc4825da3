//go:build go1.27

package bridge

// Stay does nothing; see stay.go.
func Stay(uintptr) {}
