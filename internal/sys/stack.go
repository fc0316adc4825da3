package sys

// stackStep is the size of one frame of ReserveStack.
const stackStep = 100 << 10

// ReserveStack grows the goroutine's stack until about the given number of bytes are free.
// It touches next to none of them.
//
// In a C program, a signal handler installed without SA_ONSTACK runs on whatever stack its
// thread is using, and a goroutine starts with too little. The C library's build keeps
// stacks from shrinking again.
//
//go:noinline
func ReserveStack(bytes int) byte {
	switch {
	case bytes > stackStep:
		return ReserveStack(bytes - stackStep)
	case bytes < 0: // never, but the frame has room for it
		var room [stackStep]byte
		room[-bytes]++
		return room[stackStep+bytes]
	}
	return 0
}
