package sys

import (
	"math"
	"runtime"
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

// Hop moves the calling thread to another of the processors that it may use, if there is
// one. The kernel takes tens of milliseconds to part two threads that yield to each other.
func Hop() {
	move(func(allowed unix.CPUSet, current int) unix.CPUSet {
		allowed.Clear(current)
		return allowed
	})
}

// GoHome moves the calling thread to the processor that falls to a seat when they are shared
// out evenly, neighbours together. It does not bind it there.
func GoHome(seat, seats int) {
	move(func(allowed unix.CPUSet, _ int) (home unix.CPUSet) {
		for cpu, skip := 0, seat*allowed.Count()/seats; skip >= 0; cpu++ {
			if allowed.IsSet(cpu) {
				if skip--; skip < 0 {
					home.Set(cpu)
				}
			}
		}
		return home
	})
}

// move makes the calling thread run on one of the processors that choose returns.
func move(choose func(allowed unix.CPUSet, current int) unix.CPUSet) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	var current uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&current)), 0, 0)
	if unix.SchedGetaffinity(0, &allowed) != nil || allowed.Count() < 2 {
		return
	}
	if chosen := choose(allowed, int(current)); !chosen.IsSet(int(current)) && unix.SchedSetaffinity(0, &chosen) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it was allowed a moment ago
	}
}
