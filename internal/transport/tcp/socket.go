package tcp

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The calls of the data path never block, so they skip the scheduler's bookkeeping, and
// no signal can interrupt them. Each returns 0 bytes with an error.

// send writes first and then second.
func send(fd int, first, second []byte) (int, unix.Errno) {
	return transfer(unix.SYS_SENDTO, unix.SYS_SENDMSG, fd, first, second, unix.MSG_NOSIGNAL)
}

// receive reads into first and then second.
func receive(fd int, first, second []byte) (int, unix.Errno) {
	return transfer(unix.SYS_RECVFROM, unix.SYS_RECVMSG, fd, first, second, 0)
}

// transfer uses the cheaper plain call if second is empty. It calls package syscall itself,
// because every frame on the stack costs a mispredicted return after the kernel has run.
func transfer(plain, vectored uintptr, fd int, first, second []byte, flags uintptr) (int, unix.Errno) {
	if len(second) == 0 {
		n, _, errno := syscall.RawSyscall6(plain, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(first))), uintptr(len(first)), flags, 0, 0)
		return max(int(n), 0), errno
	}
	vector := [2]unix.Iovec{{Base: unsafe.SliceData(first)}, {Base: unsafe.SliceData(second)}}
	vector[0].SetLen(len(first))
	vector[1].SetLen(len(second))
	message := unix.Msghdr{Iov: &vector[0], Iovlen: 2}
	n, _, errno := syscall.RawSyscall6(vectored, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags, 0, 0, 0)
	return max(int(n), 0), errno
}

// setCork sets TCP_CORK. MSG_MORE would not do: every acknowledgement overrides it.
func setCork(fd int, on bool) {
	value := 0
	if on {
		value = 1
	}
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_CORK, value) // a failure shows in the next read
}

// epollReady fills events without waiting, and returns how many there are.
func epollReady(epoll int, events []unix.EpollEvent) int {
	n, _, _ := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	return max(int(n), 0)
}

// silence returns for how long the peer's kernel has been mute, if it has left a segment
// or more than one probe of its closed window unanswered, and otherwise 0.
func silence(fd int) time.Duration {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || info.Retransmits == 0 && info.Probes <= 1 {
		return 0
	}
	return time.Duration(info.Last_ack_recv) * time.Millisecond
}

// unacknowledged returns how many bytes have not yet reached the peer's kernel.
func unacknowledged(fd int) int {
	n, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	return int(n)
}
