package sys

import (
	"math"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The operations of futex(2), without the private flag: the word is in shared memory.
const (
	futexWait = 0
	futexWake = 1
)

// SleepWhile blocks while word holds value, for at most limit unless that is 0.
// It may return early.
func SleepWhile(word *atomic.Uint32, value uint32, limit time.Duration) {
	var timeout *unix.Timespec
	if limit > 0 {
		span := unix.NsecToTimespec(int64(limit))
		timeout = &span
	}
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(value), uintptr(unsafe.Pointer(timeout)), 0, 0)
}

// WakeAll ends every SleepWhile on word, in any process.
func WakeAll(word *atomic.Uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, math.MaxInt32)
}

// Yield lets the kernel run another thread on this processor.
func Yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
