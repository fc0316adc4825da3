package sys

// stackStep is about the largest variable that the compiler keeps on the stack.
const stackStep = 100 << 10

// ReserveStack grows the goroutine's stack until about the given number of bytes, at most
// 400 KiB, are free. It touches next to none of them.
//
// In a C program, a signal handler installed without SA_ONSTACK runs on whatever stack its
// thread is using, and a goroutine starts with too little. The C library's build keeps
// stacks from shrinking again.
func ReserveStack(bytes int) {
	if bytes <= stackStep {
		smallFrame(0)
	} else {
		largeFrame(0)
	}
}

// Each has room for its variables, though they are used only if i is not zero. Growing in
// steps would copy, and so touch, the frames of the earlier ones.

//go:noinline
func smallFrame(i int) byte {
	if i == 0 {
		return 0
	}
	var a [stackStep]byte
	a[i]++
	return a[i/2]
}

//go:noinline
func largeFrame(i int) byte {
	if i == 0 {
		return 0
	}
	var a, b, c, d [stackStep]byte
	a[i], b[i], c[i], d[i] = 1, 2, 3, 4
	return a[i/2] + b[i/2] + c[i/2] + d[i/2]
}
