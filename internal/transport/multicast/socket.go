package multicast

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	ipHeaders = 20 + 8 // IPv4 and UDP
	// leastDatagram is what every IPv4 host must accept; longestDatagram fills a jumbo frame.
	leastDatagram   = 576 - ipHeaders
	longestDatagram = 9000 - ipHeaders

	// The kernel cuts up and joins trains of equal datagrams (UDP_SEGMENT and UDP_GRO).
	trainBytes  = 1<<16 - 1 - ipHeaders
	trainLength = 64
	// inboxSlots trains or single datagrams are read by one system call.
	inboxSlots = 32

	socketBuffer = 4 << 20 // the kernel lowers it to net.core.rmem_max and wmem_max
)

func sockaddr(a netip.AddrPort) *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Port: int(a.Port()), Addr: a.Addr().As4()}
}

type option struct{ level, name, value int }

// udpSocket returns a socket with the options, on which finish has succeeded.
func udpSocket(finish func(fd int) error, options ...option) (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, os.NewSyscallError("socket", err)
	}
	for _, o := range options {
		err = errors.Join(err, os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, o.level, o.name, o.value)))
	}
	if err == nil {
		err = finish(fd)
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func localAddress(fd int) (netip.AddrPort, error) {
	address, err := unix.Getsockname(fd)
	if a, ok := address.(*unix.SockaddrInet4); ok {
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port)), nil
	}
	return netip.AddrPort{}, os.NewSyscallError("getsockname", err)
}

// A way is how this host reaches another.
type way struct {
	from netip.Addr
	mtu  int
}

// wayTo asks the routing table for the way to an address, which with one hop must be on a
// network of this host's. It sends nothing.
func wayTo(there netip.Addr, hops int) (w way, err error) {
	direct := option{unix.SOL_SOCKET, unix.SO_DONTROUTE, 0}
	if hops == 1 {
		direct.value = 1
	}
	fd, err := udpSocket(func(fd int) error { return unix.Connect(fd, sockaddr(netip.AddrPortFrom(there, 1))) }, direct)
	if err != nil {
		return w, err
	}
	defer unix.Close(fd)
	from, err := localAddress(fd)
	if w.from = from.Addr(); err == nil {
		w.mtu, err = unix.GetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MTU)
	}
	return w, err
}

// sockets are a host's two ends of a group.
type sockets struct {
	address  netip.AddrPort // of the group
	in       int            // hears the group
	out      int            // calls the group, and carries reports both ways
	self     netip.AddrPort // of out
	datagram int            // the longest that needs no fragments
	room     int            // bytes of the kernel's for what in has not read
	bell     int            // an eventfd that ends a transfer
}

func join(address netip.AddrPort, w way, hops int) (s *sockets, err error) {
	s = &sockets{address: address, in: -1, out: -1, bell: -1, datagram: min(w.mtu-ipHeaders, longestDatagram)}
	s.in, err = udpSocket(func(fd int) (err error) {
		if err = os.NewSyscallError("bind", unix.Bind(fd, sockaddr(address))); err == nil {
			membership := &unix.IPMreq{Multiaddr: address.Addr().As4(), Interface: w.from.As4()}
			err = os.NewSyscallError("joining a group", unix.SetsockoptIPMreq(fd, unix.IPPROTO_IP, unix.IP_ADD_MEMBERSHIP, membership))
		}
		if err == nil {
			s.room, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
		}
		return err
	}, option{unix.SOL_SOCKET, unix.SO_REUSEADDR, 1}, option{unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer},
		option{unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1}, option{unix.IPPROTO_UDP, unix.UDP_GRO, 1})
	if err == nil {
		s.out, err = udpSocket(func(fd int) (err error) {
			if err = os.NewSyscallError("bind", unix.Bind(fd, sockaddr(netip.AddrPortFrom(w.from, 0)))); err == nil {
				err = os.NewSyscallError("choosing an interface", unix.SetsockoptInet4Addr(fd, unix.IPPROTO_IP, unix.IP_MULTICAST_IF, w.from.As4()))
			}
			if err == nil {
				s.self, err = localAddress(fd)
			}
			return err
		}, option{unix.IPPROTO_IP, unix.IP_MULTICAST_TTL, hops}, option{unix.IPPROTO_IP, unix.IP_MULTICAST_LOOP, 0},
			option{unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_DO},
			option{unix.SOL_SOCKET, unix.SO_SNDBUF, socketBuffer}, option{unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer})
	}
	if err == nil {
		s.bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *sockets) close() {
	for _, fd := range [...]int{s.in, s.out, s.bell} {
		if fd >= 0 {
			unix.Close(fd)
		}
	}
}

// capacity returns how many datagrams the kernel keeps unread. It charges each its whole
// buffer, which is up to twice as long, and some bookkeeping.
func (s *sockets) capacity() int { return s.room / (2*s.datagram + 1024) }

func (s *sockets) ring()    { _, _ = unix.Write(s.bell, []byte{1, 0, 0, 0, 0, 0, 0, 0}) } // it cannot be full
func (s *sockets) silence() { _, _ = unix.Read(s.bell, make([]byte, 8)) }                 // it may be silent

// wait returns when fd has one of the events, the bell rings, or the time is up; or earlier.
func (s *sockets) wait(fd int, events int16, limit time.Duration) {
	watched := [...]unix.PollFd{{Fd: int32(fd), Events: events}, {Fd: int32(s.bell), Events: unix.POLLIN}}
	timeout := unix.NsecToTimespec(max(limit.Nanoseconds(), 0))
	_, _ = unix.Ppoll(watched[:], &timeout, nil)
}

// An outbox sends trains to one address.
type outbox struct {
	to      unix.RawSockaddrInet4
	control []byte
	vector  unix.Iovec
	header  unix.Msghdr
}

// aim makes the outbox cut trains into datagrams of the given length.
func (o *outbox) aim(to netip.AddrPort, datagram int) {
	o.to = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: to.Addr().As4()}
	binary.BigEndian.PutUint16((*[2]byte)(unsafe.Pointer(&o.to.Port))[:], to.Port())
	o.control = make([]byte, unix.CmsgSpace(2))
	h := (*unix.Cmsghdr)(unsafe.Pointer(&o.control[0]))
	h.Level, h.Type = unix.IPPROTO_UDP, unix.UDP_SEGMENT
	h.SetLen(unix.CmsgLen(2))
	binary.NativeEndian.PutUint16(o.control[unix.CmsgLen(0):], uint16(datagram))
	o.header = unix.Msghdr{Name: (*byte)(unsafe.Pointer(&o.to)), Namelen: unix.SizeofSockaddrInet4, Iov: &o.vector, Iovlen: 1, Control: &o.control[0]}
	o.header.SetControllen(len(o.control))
}

func (o *outbox) send(fd int, train []byte) unix.Errno {
	o.vector.Base = &train[0]
	o.vector.SetLen(len(train))
	_, _, errno := unix.Syscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&o.header)), 0)
	return errno
}

// An inbox reads many datagrams at a time.
type inbox struct {
	headers [inboxSlots]struct {
		unix.Msghdr
		length uint32
	}
	vectors  [inboxSlots]unix.Iovec
	controls [inboxSlots][64]byte
	trains   [inboxSlots][1 << 16]byte
}

// read calls deliver with the datagrams that one system call finds, and the microsecond at
// which each reached this host. It reports whether more may be there.
func (in *inbox) read(fd int, deliver func(datagram []byte, arrival uint32)) (more bool) {
	for i := range in.headers {
		in.vectors[i].Base = &in.trains[i][0]
		in.vectors[i].SetLen(len(in.trains[i]))
		in.headers[i].Msghdr = unix.Msghdr{Iov: &in.vectors[i], Iovlen: 1, Control: &in.controls[i][0]}
		in.headers[i].SetControllen(len(in.controls[i]))
	}
	n, _, errno := unix.Syscall6(unix.SYS_RECVMMSG, uintptr(fd), uintptr(unsafe.Pointer(&in.headers)), inboxSlots, 0, 0, 0)
	if errno != 0 {
		return false
	}
	for i, h := range in.headers[:n] {
		train := in.trains[i][:h.length]
		size, arrival := parseControl(in.controls[i][:h.Controllen])
		if size <= 0 {
			size = len(train)
		}
		for ; len(train) > 0; train = train[min(size, len(train)):] {
			deliver(train[:min(size, len(train))], arrival)
		}
	}
	return n == inboxSlots
}

// parseControl returns what the kernel says of a train: its datagrams' length, if it has
// several, and its time of arrival.
func parseControl(control []byte) (size int, arrival uint32) {
	for len(control) >= unix.SizeofCmsghdr {
		h, data := (*unix.Cmsghdr)(unsafe.Pointer(&control[0])), control[unix.CmsgLen(0):]
		switch {
		case h.Level == unix.IPPROTO_UDP && h.Type == unix.UDP_GRO:
			size = int(binary.NativeEndian.Uint32(data))
		case h.Level == unix.SOL_SOCKET && h.Type == unix.SCM_TIMESTAMP:
			arrival = uint32((*unix.Timeval)(unsafe.Pointer(&data[0])).Nano() / 1000)
		}
		control = control[min(unix.CmsgSpace(int(h.Len)-unix.CmsgLen(0)), len(control)):]
	}
	return size, arrival
}
