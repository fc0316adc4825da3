package launch

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's inet_diag_req_v2 and inet_diag_msg; see sock_diag(7).
const (
	diagRequestSize = 56
	diagStates      = 4
	diagID          = 8 // source port, destination port, then the two addresses of 16 bytes
	diagCookie      = 48
	diagReplySize   = 72
	diagReplyState  = 1
	diagReplyUID    = 64
	tcpEstablished  = 1
)

// peerUser returns who owns the other end of an accepted socket: a local one,
// or one made to the given port of 127.0.0.1.
func peerUser(fd int, peer unix.Sockaddr, port int) (int, error) {
	from, ok := peer.(*unix.SockaddrInet4)
	if !ok {
		credentials, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err != nil {
			return -1, err
		}
		return int(credentials.Uid), nil
	}
	diag, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return -1, err
	}
	defer unix.Close(diag)

	packet := make([]byte, unix.SizeofNlMsghdr+diagRequestSize, 1024)
	binary.NativeEndian.PutUint32(packet, uint32(len(packet)))
	binary.NativeEndian.PutUint16(packet[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(packet[6:], unix.NLM_F_REQUEST)
	body := packet[unix.SizeofNlMsghdr:]
	body[0], body[1] = unix.AF_INET, unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(body[diagStates:], 1<<tcpEstablished)
	binary.BigEndian.PutUint16(body[diagID:], uint16(from.Port))
	binary.BigEndian.PutUint16(body[diagID+2:], uint16(port))
	copy(body[diagID+4:], from.Addr[:])
	copy(body[diagID+20:], []byte{127, 0, 0, 1})
	binary.NativeEndian.PutUint64(body[diagCookie:], ^uint64(0)) // none
	if _, err := unix.Write(diag, packet); err != nil {
		return -1, err
	}
	packet = packet[:cap(packet)]
	n, _, err := unix.Recvfrom(diag, packet, unix.MSG_DONTWAIT) // the kernel has answered already
	if err != nil {
		return -1, err
	}
	// A socket that was closed is reported as root's, and a listener may stand in for a missing one.
	body = packet[unix.SizeofNlMsghdr:]
	if n < unix.SizeofNlMsghdr+diagReplySize || binary.NativeEndian.Uint16(packet[4:]) != unix.SOCK_DIAG_BY_FAMILY || body[diagReplyState] != tcpEstablished {
		return -1, errors.New("the connection's owner is unknown")
	}
	return int(binary.NativeEndian.Uint32(body[diagReplyUID:])), nil
}
