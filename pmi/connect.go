package pmi

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// SocketVariable names the environment variable in which Tutti's launcher
// gives a local socket, for a rank that has lost the descriptor in PMI_FD.
const SocketVariable = "TUTTI_PMI_SOCKET"

// refusalTaken is how the server says that another process holds the rank.
const refusalTaken = "rank_taken"

var (
	// ErrNoServer means that the environment names no PMI server.
	ErrNoServer = errors.New("no PMI server in the environment")
	// ErrTaken means that the rank named by the environment is held already,
	// as a rule by the process that started this one. The caller is then not
	// a member of that job.
	ErrTaken = errors.New("the rank in the environment belongs to another process")
)

// Connect opens a PMI-1 session with the server that the environment names.
// getenv is normally [os.Getenv]. The error wraps [ErrNoServer] or [ErrTaken]
// when the process is not a rank of any job.
//
// The client takes over the descriptor in PMI_FD: children do not inherit it.
func Connect(ctx context.Context, getenv func(string) string) (*Client, error) {
	return connect(ctx, getenv, (*Client).greet1)
}

// Connect2 is like [Connect] but speaks PMI-2, which adds [Client.Ring]. Slurm
// requires that all ranks on a host use the same version.
func Connect2(ctx context.Context, getenv func(string) string) (*Client, error) {
	return connect(ctx, getenv, func(c *Client, ctx context.Context) error {
		return c.greet2(ctx, getenv("PMI_JOBID"))
	})
}

func connect(ctx context.Context, getenv func(string) string, greet func(*Client, context.Context) error) (*Client, error) {
	c := &Client{fd: -1, spawned: getenv("PMI_SPAWNED") == "1"}
	err := c.open(ctx, getenv)
	if err == nil && (c.rank < 0 || c.rank >= c.size) {
		err = fmt.Errorf("rank %d is outside a job of %d", c.rank, c.size)
	}
	if err == nil {
		err = greet(c, ctx)
	}
	if err != nil {
		if c.fd >= 0 {
			unix.Close(c.fd)
		}
		return nil, fmt.Errorf("pmi: connect: %w", err)
	}
	return c, nil
}

// open finds the channel to the server, and the caller's rank and size.
func (c *Client) open(ctx context.Context, getenv func(string) string) error {
	if getenv("PMI_FD") == "" {
		if getenv("PMI_PORT") == "" {
			return ErrNoServer
		}
		family, address, err := portAddress(getenv("PMI_PORT"))
		if err != nil {
			return err
		}
		return c.dial(ctx, family, address, getenv("PMI_ID"))
	}
	var numbers [3]int
	for i, name := range [...]string{"PMI_FD", "PMI_RANK", "PMI_SIZE"} {
		n, err := strconv.ParseUint(getenv(name), 10, 31)
		if err != nil {
			return fmt.Errorf("%s=%q is not a number", name, getenv(name))
		}
		numbers[i] = int(n)
	}
	fd := numbers[0]
	switch {
	case inheritedSocket(fd):
		unix.CloseOnExec(fd)
		c.fd, c.rank, c.size = fd, numbers[1], numbers[2]
		return nil
	case getenv(SocketVariable) != "":
		return c.dial(ctx, unix.AF_UNIX, &unix.SockaddrUnix{Name: getenv(SocketVariable)}, getenv("PMI_RANK"))
	case heldByAncestor(fd):
		return ErrTaken
	}
	return fmt.Errorf("PMI_FD=%d is not an inherited socket: a wrapper closed it, or it was used already", fd)
}

// inheritedSocket reports whether fd is a stream socket that came through exec
// and that no client has taken over: either would have set close-on-exec.
func inheritedSocket(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	if err != nil || flags&unix.FD_CLOEXEC != 0 {
		return false
	}
	kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	return err == nil && kind == unix.SOCK_STREAM
}

// heldByAncestor reports whether a process above this one, started with the
// same PMI_FD, has taken that socket over. Other launchers cannot be asked.
func heldByAncestor(fd int) bool {
	number := strconv.Itoa(fd)
	for pid := strconv.Itoa(os.Getppid()); ; {
		dir := "/proc/" + pid
		environ, _ := os.ReadFile(dir + "/environ")
		if !strings.Contains("\x00"+string(environ), "\x00PMI_FD="+number+"\x00") {
			return false
		}
		target, _ := os.Readlink(dir + "/fd/" + number)
		flags, _ := strconv.ParseUint(procField(dir+"/fdinfo/"+number, "flags"), 8, 32)
		if strings.HasPrefix(target, "socket:") && flags&unix.O_CLOEXEC != 0 {
			return true
		}
		pid = procField(dir+"/status", "PPid")
	}
}

// procField returns a value from a /proc file of "name:\tvalue" lines, or "".
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(text), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// portAddress decodes PMI_PORT. A PMI server runs on its ranks' own host, so a
// name is not looked up: it stands for the loopback address.
func portAddress(text string) (family int, address unix.Sockaddr, err error) {
	colon := strings.LastIndexByte(text, ':')
	port, err := strconv.ParseUint(text[colon+1:], 10, 16)
	if err != nil || colon < 0 {
		return 0, nil, fmt.Errorf("PMI_PORT=%q is not host:port", text)
	}
	ip, err := netip.ParseAddr(strings.Trim(text[:colon], "[]"))
	if err != nil {
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	if ip.Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Port: int(port), Addr: ip.As4()}, nil
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Port: int(port), Addr: ip.As16()}, nil
}

// dial connects to a listening server and claims the rank called id.
func (c *Client) dial(ctx context.Context, family int, address unix.Sockaddr, id string) (err error) {
	if c.fd, err = unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err != nil {
		return os.NewSyscallError("socket", err)
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Connect(c.fd, address)
	}
	if err != nil {
		return fmt.Errorf("the launcher's socket does not answer: %w", err)
	}
	if _, err := c.call(ctx, newMessage("initack", "pmiid", id), "initack"); err != nil {
		return err
	}
	var debug int
	for _, setting := range []struct {
		key   string
		value *int
	}{{"size", &c.size}, {"rank", &c.rank}, {"debug", &debug}} {
		reply, err := c.receive(ctx)
		if err == nil {
			*setting.value, err = reply.number(setting.key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
