// Package wire makes the library's connections: sockets, the choice among a host's
// addresses, the proof of a shared key, and encrypted records.
//
// It does not import package net, which would link every Go program against the C
// library and lengthen its start.
package wire

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Socket is a stream socket whose calls park the goroutine. Its writes never raise
// SIGPIPE, whose handler belongs to the host program.
type Socket struct {
	file *os.File
	raw  syscall.RawConn
}

// adopt takes over a non-blocking descriptor.
func adopt(fd int) *Socket {
	file := os.NewFile(uintptr(fd), "socket")
	raw, _ := file.SyscallConn() // fails only for a nil file
	return &Socket{file, raw}
}

func newSocket(family int) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	return fd, os.NewSyscallError("socket", err)
}

// Close closes the socket and ends the calls that wait on it.
func (s *Socket) Close() error { return s.file.Close() }

// Until makes the socket's calls fail once ctx is done. The result undoes that, and
// reports whether ctx had left them alone.
func (s *Socket) Until(ctx context.Context) (stop func() bool) {
	expired := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		_ = s.file.SetDeadline(time.Unix(1, 0)) // fails only on a closed socket
		close(expired)
	})
	return func() bool {
		if prevent() {
			return true
		}
		<-expired
		_ = s.file.SetDeadline(time.Time{})
		return false
	}
}

// attempt repeats call, parked in wait between tries, for as long as it would block.
func attempt(wait func(func(uintptr) bool) error, call func(fd int) error) (err error) {
	waitErr := wait(func(fd uintptr) bool {
		for err = call(int(fd)); errors.Is(err, unix.EINTR); {
			err = call(int(fd))
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return waitErr
	}
	return err
}

// Receive fills data. It returns io.EOF only if the stream ended before the first byte.
func (s *Socket) Receive(data []byte) error {
	_, err := io.ReadFull(s.file, data)
	if e, ok := errors.AsType[*os.PathError](err); ok {
		return e.Err
	}
	return err
}

// Send writes all of data.
func (s *Socket) Send(data []byte) error { return s.send(data, nil) }

func (s *Socket) send(data, control []byte) error {
	return attempt(s.raw.Write, func(fd int) error {
		for len(data) > 0 {
			n, err := unix.SendmsgN(fd, data, control, nil, unix.MSG_NOSIGNAL)
			if err != nil {
				return err
			}
			data, control = data[n:], nil
		}
		return nil
	})
}

// Accept waits for a connection to a listening socket.
func (s *Socket) Accept() (*Socket, error) {
	var accepted int
	err := attempt(s.raw.Read, func(fd int) (err error) {
		if accepted, _, err = unix.Accept4(fd, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC); errors.Is(err, unix.ECONNABORTED) {
			return unix.EINTR
		}
		return err
	})
	if err != nil {
		return nil, os.NewSyscallError("accept", err)
	}
	return adopt(accepted), nil
}

// Detach closes s and returns the connection as a bare non-blocking descriptor, which
// Go's poller no longer watches.
func (s *Socket) Detach() (bare int, err error) {
	defer s.Close()
	err = attempt(s.raw.Write, func(fd int) (err error) {
		bare, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return os.NewSyscallError("dup", err)
	})
	return bare, err
}

// listen closes fd if it fails.
func listen(fd int, address unix.Sockaddr) error {
	const backlog = 1 << 16 // the kernel lowers it to net.core.somaxconn
	err := os.NewSyscallError("bind", unix.Bind(fd, address))
	if err == nil {
		err = os.NewSyscallError("listen", unix.Listen(fd, backlog))
	}
	if err != nil {
		unix.Close(fd)
	}
	return err
}

// tcpSocket returns a socket for talking to or listening on address. While its connection
// is idle, the kernel gives up on a host that has not answered for about timeout.
func tcpSocket(address netip.AddrPort, timeout time.Duration) (int, unix.Sockaddr, error) {
	const probes, longest = 4, 32767
	seconds := func(d time.Duration) int { return min(max(int(d/time.Second), 1), longest) }
	options := [][3]int{
		{unix.IPPROTO_TCP, unix.TCP_NODELAY, 1},
		{unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
		{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, seconds(timeout / 2)},
		{unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, seconds(timeout / 2 / probes)},
		{unix.IPPROTO_TCP, unix.TCP_KEEPCNT, probes},
	}
	var family int
	var target unix.Sockaddr
	if ip := address.Addr(); ip.Is4() {
		family, target = unix.AF_INET, &unix.SockaddrInet4{Port: int(address.Port()), Addr: ip.As4()}
	} else {
		family, target = unix.AF_INET6, &unix.SockaddrInet6{Port: int(address.Port()), Addr: ip.As16()}
		options = append(options, [3]int{unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0})
	}
	fd, err := newSocket(family)
	if err != nil {
		return -1, nil, err
	}
	if address.Addr().IsLoopback() {
		// Loopback cannot be congested, and a default that paces, such as BBR, costs it a
		// fifth of its bandwidth. A kernel that refuses merely keeps its default.
		_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	}
	for _, o := range options {
		if err := unix.SetsockoptInt(fd, o[0], o[1], o[2]); err != nil {
			unix.Close(fd)
			return -1, nil, os.NewSyscallError("setsockopt", err)
		}
	}
	return fd, target, nil
}

// Listen opens a TCP port of the kernel's choice on ip. Its connections fail when they
// are idle and the other host has not answered for about timeout.
func Listen(ip netip.Addr, timeout time.Duration) (*Socket, uint16, error) {
	return ListenAt(netip.AddrPortFrom(ip, 0), timeout)
}

// ListenAt is [Listen] for a given port, which may have been in use a moment ago.
func ListenAt(at netip.AddrPort, timeout time.Duration) (*Socket, uint16, error) {
	fd, address, err := tcpSocket(at, timeout)
	if err == nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, min(int(at.Port()), 1)) // else bind says so
		err = listen(fd, address)
	}
	if err != nil {
		return nil, 0, err
	}
	address, err = unix.Getsockname(fd)
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return adopt(fd), uint16(a.Port), nil
	case *unix.SockaddrInet6:
		return adopt(fd), uint16(a.Port), nil
	}
	unix.Close(fd)
	return nil, 0, os.NewSyscallError("getsockname", err)
}

// connect opens a TCP connection.
func connect(ctx context.Context, address netip.AddrPort, timeout time.Duration) (*Socket, error) {
	fd, target, err := tcpSocket(address, timeout)
	if err != nil {
		return nil, err
	}
	if err := unix.Connect(fd, target); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		unix.Close(fd)
		return nil, err
	}
	s := adopt(fd)
	stop := s.Until(ctx)
	err = attempt(s.raw.Write, func(fd int) error {
		// Asked again, the kernel says how the first request went.
		if err := unix.Connect(fd, target); !errors.Is(err, unix.EALREADY) {
			return err
		}
		return unix.EAGAIN
	})
	if !stop() {
		err = unix.ETIMEDOUT
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// A Backoff spaces out the repeats of something that keeps failing.
type Backoff struct{ last time.Duration }

// Pause sleeps twice as long as the last time, from a millisecond up to a second. It
// reports false, at once, when ctx is done.
func (b *Backoff) Pause(ctx context.Context) bool {
	b.last = min(max(2*b.last, time.Millisecond), time.Second)
	select {
	case <-time.After(b.last):
		return true
	case <-ctx.Done():
		return false
	}
}
