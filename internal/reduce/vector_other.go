//go:build !amd64 && !arm64

package reduce

import "unsafe"

func takesAnyLength() bool { return false }

func runLoop(int, unsafe.Pointer, unsafe.Pointer, unsafe.Pointer, int) int { return 0 }
