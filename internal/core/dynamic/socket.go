package dynamic

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/derive"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// On a user's socket each message follows this word, the wire format, and its length in two bytes.
const socketMagic = "Tutti"

// Join returns an intercommunicator between self, which has one rank, and the process at the
// other end of a stream socket. It leaves the socket as it was, and sends no secret over it.
func Join(ctx context.Context, self *comm.Comm, fd int) (*comm.Comm, error) {
	return derive.Across(ctx, self, 0, func() (line derive.Line, err error) {
		other, err := unix.Getpeername(fd)
		if kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM {
			return line, fault.New(fault.Arg, "descriptor %d is not a connected stream socket", fd)
		}
		switch a := other.(type) {
		case *unix.SockaddrInet4:
			line.Far = !netip.AddrFrom4(a.Addr).IsLoopback()
		case *unix.SockaddrInet6:
			line.Far = !netip.AddrFrom16(a.Addr).Unmap().IsLoopback()
		}
		line.Swap = socket(fd).swap
		return line, nil
	})
}

// A socket is the user's, and may or may not be in blocking mode.
type socket int

func (s socket) swap(ctx context.Context, out []byte) ([]byte, error) {
	opening := append([]byte(socketMagic), wire.Version)
	head := make([]byte, len(opening)+2)
	err := s.move(ctx, unix.POLLOUT, append(binary.LittleEndian.AppendUint16(opening, uint16(len(out))), out...))
	if err == nil {
		err = s.move(ctx, unix.POLLIN, head)
	}
	if err != nil {
		return nil, lineError(ctx, err)
	}
	if string(head[:len(opening)]) != string(opening) {
		return nil, fault.New(fault.Other, "the other end of the socket is not joining with this release of Tutti")
	}
	in := make([]byte, binary.LittleEndian.Uint16(head[len(opening):]))
	return in, lineError(ctx, s.move(ctx, unix.POLLIN, in))
}

// move reads or writes all of data.
func (s socket) move(ctx context.Context, direction int16, data []byte) (err error) {
	const lookAgain = 50 // milliseconds; ctx has no descriptor to poll
	for len(data) > 0 && ctx.Err() == nil {
		var n int
		if direction == unix.POLLOUT {
			n, err = unix.SendmsgN(int(s), data, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
		} else {
			n, _, err = unix.Recvfrom(int(s), data, unix.MSG_DONTWAIT)
		}
		switch {
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s), Events: direction}}, lookAgain) // the next try tells
		case err != nil:
			return err
		case n == 0:
			return io.ErrUnexpectedEOF
		default:
			data = data[n:]
		}
	}
	if len(data) > 0 {
		return ctx.Err()
	}
	return nil
}
