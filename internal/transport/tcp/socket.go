package tcp

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The calls of the data path never block, so they skip the scheduler's bookkeeping, and
// no signal can interrupt them. Each returns 0 bytes with an error.

// send writes first and then second.
func send(fd int, first, second []byte) (int, unix.Errno) {
	if len(second) == 0 {
		return transfer(unix.SYS_SENDTO, fd, first)
	}
	return transferBoth(unix.SYS_SENDMSG, fd, first, second)
}

// receive reads into first and then second.
func receive(fd int, first, second []byte) (int, unix.Errno) {
	if len(first) == 0 {
		return transfer(unix.SYS_RECVFROM, fd, second)
	}
	return transferBoth(unix.SYS_RECVMSG, fd, first, second)
}

func transfer(call uintptr, fd int, data []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), unix.MSG_NOSIGNAL, 0, 0)
	return max(int(n), 0), errno
}

func transferBoth(call uintptr, fd int, first, second []byte) (int, unix.Errno) {
	vector := [2]unix.Iovec{{Base: unsafe.SliceData(first)}, {Base: unsafe.SliceData(second)}}
	vector[0].SetLen(len(first))
	vector[1].SetLen(len(second))
	message := unix.Msghdr{Iov: &vector[0], Iovlen: 2}
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
	return max(int(n), 0), errno
}

// epollReady fills events without waiting, and returns how many there are.
func epollReady(epoll int, events []unix.EpollEvent) int {
	n, _, _ := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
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
