package launch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/pmi"
)

// A service connects a host's PMI server to its sockets. Its owner's lock
// guards it, and is held in the calls that it makes to the owner.
type service struct {
	server *pmi.Server
	lock   sync.Locker
	event  func(pmi.Event)           // all but replies
	cut    func(rank int, why error) // a session ended without finalize; why is nil if the rank closed it

	poller  *poller[socket]
	sockets map[*pmi.Conn]*socket
	path    string // of the local socket, for ranks that have lost theirs
	port    int    // on loopback, for PMIx and PMI_PORT
	buffer  [16 << 10]byte
	control [64]byte
}

// A socket is a connection, or a listener if conn is nil.
type socket struct {
	watch
	conn    *pmi.Conn
	family  int
	backlog [][]byte // replies that did not fit; nothing is read meanwhile
}

// listen opens the service's two listeners, which admit only the job's user.
func (s *service) listen(path string) (err error) {
	if s.poller, err = newPoller[socket](); err != nil {
		return err
	}
	s.sockets, s.path = map[*pmi.Conn]*socket{}, path
	if _, err := s.addListener(unix.AF_UNIX, &unix.SockaddrUnix{Name: path}); err != nil {
		return fmt.Errorf("listening on a local socket: %w", err)
	}
	// Without loopback, as in an empty network namespace, PMI_FD still works.
	if fd, err := s.addListener(unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err == nil {
		address, _ := unix.Getsockname(fd)
		s.port = address.(*unix.SockaddrInet4).Port
	}
	return nil
}

func (s *service) addListener(family int, address unix.Sockaddr) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, err
	}
	// Accepted sockets inherit these options.
	if family == unix.AF_UNIX {
		err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSCRED, 1)
	} else {
		err = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	}
	if err := errors.Join(err, unix.Bind(fd, address), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		unix.Close(fd)
		return -1, err
	}
	listener := &socket{watch: watch{fd: fd}, family: family}
	return fd, s.poller.add(&listener.watch, listener)
}

// open returns the descriptor for a rank's PMI_FD. It takes the lock itself.
func (s *service) open(rank int) (int, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, os.NewSyscallError("socketpair", err)
	}
	// Each message then says which process sent it, which tells a rank from its child.
	if err := unix.SetsockoptInt(ends[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err != nil {
		return ends[1], os.NewSyscallError("setsockopt", err)
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	return ends[1], s.add(ends[0], s.server.Open(rank))
}

func (s *service) add(fd int, conn *pmi.Conn) error {
	s.sockets[conn] = &socket{watch: watch{fd: fd}, conn: conn}
	return s.poller.add(&s.sockets[conn].watch, s.sockets[conn])
}

// A burst is so many requests that each follow the last within burstGap. During
// one the service polls, which spares each request a wake-up (the pmi-get benchmark).
const (
	burst    = 16
	burstGap = 50 * time.Microsecond
)

// run serves for as long as the process lives.
func (s *service) run() {
	var events [128]unix.EpollEvent
	for quick := 0; ; {
		idle := time.Now()
		var ready []unix.EpollEvent
		for quick >= burst && len(ready) == 0 && time.Since(idle) < burstGap {
			if ready = s.poller.wait(events[:], 0); len(ready) == 0 {
				_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // it cannot fail
			}
		}
		if len(ready) == 0 {
			ready = s.poller.wait(events[:], -1)
		}
		if quick++; time.Since(idle) > burstGap {
			quick = 0
		}
		s.lock.Lock()
		s.handle(ready)
		s.lock.Unlock()
	}
}

// catchUp handles all that has arrived by now, such as the last words of a rank that has just died.
func (s *service) catchUp() {
	var events [128]unix.EpollEvent
	for rounds := 2 + s.poller.len()/len(events); rounds > 0; rounds-- {
		ready := s.poller.wait(events[:], 0)
		if s.handle(ready); len(ready) == 0 {
			return
		}
	}
}

func (s *service) handle(events []unix.EpollEvent) {
	for _, event := range events {
		switch sock := s.poller.item(event); {
		case sock == nil:
		case sock.conn == nil:
			s.accept(sock)
		case sock.backlog != nil:
			s.write(sock)
		default:
			s.read(sock)
		}
	}
}

func (s *service) accept(listener *socket) {
	fd, peer, err := unix.Accept4(listener.fd, unix.SOCK_CLOEXEC)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		s.poller.remove(listener.watch)
		s.cut(-1, fmt.Errorf("cannot accept a rank's PMI connection: %w", err))
	}
	if err != nil {
		return
	}
	if uid, err := peerUser(fd, peer, s.port); err != nil || uid != os.Geteuid() {
		unix.Close(fd)
	} else if conn := s.server.Accept(); s.add(fd, conn) != nil {
		s.close(s.sockets[conn], nil)
	}
}

func (s *service) read(sock *socket) {
	n, controlSize, _, _, err := unix.Recvmsg(sock.fd, s.buffer[:], s.control[:unix.CmsgSpace(unix.SizeofUcred)], unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		return
	}
	if n <= 0 {
		s.close(sock, nil)
		return
	}
	sender := 0
	if controlSize > 0 { // credentials, the only kind that fits, begin with the pid
		sender = int(binary.NativeEndian.Uint32(s.control[unix.CmsgLen(0):]))
	}
	err = s.server.Receive(sock.conn, sender, s.buffer[:n])
	if s.dispatch(); err != nil {
		s.close(sock, err)
	}
}

func (s *service) close(sock *socket, why error) {
	s.poller.remove(sock.watch)
	delete(s.sockets, sock.conn)
	if s.server.Closed(sock.conn) {
		s.cut(sock.conn.Rank(), why)
	}
}

// dispatch acts on the server's events. It follows every call that can make any.
func (s *service) dispatch() {
	for _, event := range s.server.Events() {
		reply, ok := event.(pmi.Reply)
		if !ok {
			s.event(event)
			continue
		}
		switch sock := s.sockets[reply.Conn]; {
		case sock == nil:
		case sock.backlog != nil:
			sock.backlog = append(sock.backlog, reply.Data)
		default:
			if rest := send(sock.fd, reply.Data); len(rest) > 0 {
				sock.backlog = [][]byte{rest}
				_ = s.poller.control(unix.EPOLL_CTL_MOD, sock.watch, unix.EPOLLOUT) // cannot fail on a watched descriptor
			}
		}
	}
}

func (s *service) write(sock *socket) {
	for ; len(sock.backlog) > 0; sock.backlog = sock.backlog[1:] {
		if sock.backlog[0] = send(sock.fd, sock.backlog[0]); len(sock.backlog[0]) > 0 {
			return
		}
	}
	sock.backlog = nil
	_ = s.poller.control(unix.EPOLL_CTL_MOD, sock.watch, unix.EPOLLIN) // cannot fail on a watched descriptor
}

// send returns the data that must wait. A broken socket takes all; reading from it then fails.
func send(fd int, data []byte) (rest []byte) {
	n, err := unix.SendmsgN(fd, data, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	switch {
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
		return data
	case err != nil:
		return nil
	}
	return data[n:]
}
