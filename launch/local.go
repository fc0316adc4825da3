package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// randomName returns 128 random bits as lower-case letters and digits.
func randomName() string { return strings.ToLower(rand.Text()) }

// A locality knows the names of this machine, without asking a name server.
type locality struct {
	hostname  string
	addresses func() []netip.Addr
}

func newLocality() locality {
	hostname, _ := os.Hostname() // without one, "localhost" and addresses still match
	return locality{hostname, sync.OnceValue(func() []netip.Addr {
		addresses, _ := interfaceAddresses("")
		return addresses
	})}
}

func (l locality) includes(name string) bool {
	if address, err := netip.ParseAddr(name); err == nil {
		return slices.Contains(l.addresses(), address)
	}
	short, _, _ := strings.Cut(l.hostname, ".")
	return strings.EqualFold(name, l.hostname) || strings.EqualFold(name, short) || strings.EqualFold(name, "localhost")
}

// interfaceAddresses returns the addresses of the named interface, or of all.
// It leaves out link-local IPv6 addresses, which mean nothing without the caller's interface.
func interfaceAddresses(name string) (addresses []netip.Addr, err error) {
	list := net.InterfaceAddrs
	if name != "" {
		device, err := net.InterfaceByName(name)
		if err != nil {
			return nil, err
		}
		list = device.Addrs
	}
	networks, err := list()
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil && (prefix.Addr().Is4() || !prefix.Addr().IsLinkLocalUnicast()) {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses, err
}

// startLocal starts a child's agent on this machine, linked by a socket pair.
// It gets those of the launcher's three streams that are not nil.
func (n *node) startLocal(c *child, shared [3]*os.File) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(null)
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ends[1])
	_ = unix.SetsockoptInt(ends[1], unix.SOL_SOCKET, unix.SO_SNDBUF, maxWindow) // only the speed of output depends on it
	conn := os.NewFile(uintptr(ends[0]), "link")
	files := []uintptr{0: uintptr(null), 1: uintptr(null), 2: 2, localLinkFD: uintptr(ends[1])}
	if shared[0] != nil {
		files[0] = uintptr(descriptor(shared[0]))
	}
	if shared[1] != nil {
		files = append(files, uintptr(descriptor(shared[1])), uintptr(descriptor(shared[2])))
	}
	// In a group of its own, the agent survives whatever hits the launcher's, and cleans up.
	pid, err := syscall.ForkExec(self, []string{self, agentFlag, strconv.Itoa(protocolVersion)},
		&syscall.ProcAttr{Env: os.Environ(), Files: files, Sys: &syscall.SysProcAttr{Setpgid: true}})
	if err != nil {
		conn.Close()
		return &os.PathError{Op: "exec", Path: self, Err: err}
	}
	n.connected(c, conn, false)
	n.processes.Go(func() {
		<-n.closing // which spares a thread, and keeps the pid from being reused
		defer context.AfterFunc(n.reaping, func() { _ = unix.Kill(pid, unix.SIGKILL) })()
		await(pid)
	})
	return nil
}

// await reaps a child.
func await(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}
