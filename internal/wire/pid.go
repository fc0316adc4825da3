package wire

import "golang.org/x/sys/unix"

// Pid returns the process at the other end of a local socket, or 0 if this one cannot see it.
func (s *Socket) Pid() (pid int) {
	_ = s.raw.Control(func(fd uintptr) { // a closed socket has no peer
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid = int(peer.Pid)
		}
	})
	return pid
}
