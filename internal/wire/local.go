package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Local sockets have abstract names, so they leave no file behind. Such names have no
// permissions either: both ends check who is at the other.

// ListenLocal opens the local socket with the given name.
func ListenLocal(name string) (*Socket, error) {
	fd, err := newSocket(unix.AF_UNIX)
	if err == nil {
		err = listen(fd, &unix.SockaddrUnix{Name: "@" + name})
	}
	if err != nil {
		return nil, err
	}
	return adopt(fd), nil
}

// AcceptLocal waits for a connection from this process's user, and drops all others.
func (s *Socket) AcceptLocal() (*Socket, error) {
	for {
		accepted, err := s.Accept()
		if err != nil || accepted.checkUser() == nil {
			return accepted, err
		}
		accepted.Close()
	}
}

// DialLocal connects to a local socket, provided that this process's user opened it.
func DialLocal(ctx context.Context, name string) (*Socket, error) {
	fd, err := newSocket(unix.AF_UNIX)
	if err != nil {
		return nil, err
	}
	for queueFull := new(Backoff); ; {
		err = unix.Connect(fd, &unix.SockaddrUnix{Name: "@" + name})
		if !errors.Is(err, unix.EAGAIN) || !queueFull.Pause(ctx) {
			break
		}
	}
	s := adopt(fd)
	if err == nil {
		err = s.checkUser()
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("connecting to @%s: %w", name, err)
	}
	return s, nil
}

func (s *Socket) checkUser() error {
	return attempt(s.raw.Write, func(fd int) error {
		peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil && int(peer.Uid) != os.Geteuid() {
			err = fmt.Errorf("the socket belongs to user %d", peer.Uid)
		}
		return err
	})
}

// SendLocal writes a message, and with it a copy of file unless that is nil.
func (s *Socket) SendLocal(message []byte, file *os.File) error {
	var control []byte
	if file != nil {
		control = unix.UnixRights(int(file.Fd()))
	}
	return s.send(append(binary.LittleEndian.AppendUint32(nil, uint32(len(message))), message...), control)
}

// ReceiveLocal reads a message of at most limit bytes, and its file if it has one.
func (s *Socket) ReceiveLocal(limit int) (message []byte, file *os.File, err error) {
	var prefix [4]byte
	var n, controlLen, flags int
	control := make([]byte, unix.CmsgLen(4)) // room for one descriptor only
	err = attempt(s.raw.Read, func(fd int) (err error) {
		n, controlLen, flags, _, err = unix.Recvmsg(fd, prefix[:], control, unix.MSG_CMSG_CLOEXEC)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if controlLen == len(control) {
		file = os.NewFile(uintptr(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):])), "shared memory")
	}
	switch {
	case n == 0:
		err = io.EOF
	case flags&unix.MSG_CTRUNC != 0:
		err = fmt.Errorf("receiving a descriptor: %w", unix.EMFILE)
	default:
		err = s.Receive(prefix[n:])
	}
	if length := binary.LittleEndian.Uint32(prefix[:]); err == nil && uint64(length) > uint64(limit) {
		err = fmt.Errorf("%w: %d bytes where %d may come", ErrMalformed, length, limit)
	} else if err == nil {
		message = make([]byte, length)
		err = s.Receive(message)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return message, file, nil
}
