// Package resolve finds the addresses of a host name in the hosts file and through DNS.
//
// It exists because importing package net would link every Go program against the C library
// and lengthen its start. It does not consult nsswitch.conf.
package resolve

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Resolver says where its configuration is.
type Resolver struct {
	Hosts, Config string // files in the formats of hosts(5) and resolv.conf(5)
	Port          uint16 // of the name servers
}

// System returns the host's resolver.
func System() Resolver { return Resolver{"/etc/hosts", "/etc/resolv.conf", 53} }

// ErrNotFound means that the name has no address, at least for now.
var ErrNotFound = errors.New("no such host")

// queryLimit is how long a name server gets to answer.
const queryLimit = 2 * time.Second

// Lookup returns at least one address, or an error. It asks each name server once, and
// leaves repeats to the caller.
func (r Resolver) Lookup(ctx context.Context, name string) ([]netip.Addr, error) {
	bare := strings.TrimSuffix(name, ".")
	var found []netip.Addr
	for _, fields := range lines(r.Hosts) {
		ip, err := netip.ParseAddr(fields[0])
		if err == nil && ip.Zone() == "" && slices.ContainsFunc(fields[1:], func(alias string) bool { return strings.EqualFold(alias, bare) }) {
			found = append(found, ip.Unmap())
		}
	}
	if len(found) == 0 && strings.EqualFold(bare, "localhost") {
		found = append(found, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	}
	if len(found) > 0 {
		return found, nil
	}
	servers, candidates := r.plan(name)
	problem := ErrNotFound
	for _, candidate := range candidates {
		for _, server := range servers {
			found, err := query(ctx, netip.AddrPortFrom(server, r.Port), candidate)
			if len(found) > 0 {
				return found, nil
			} else if err == nil {
				break
			}
			problem = fmt.Errorf("name server %v: %w", server, err)
		}
	}
	return nil, fmt.Errorf("looking up %s: %w", name, problem)
}

// lines returns the words of each line that has some. A file that cannot be read has none.
func lines(path string) (words [][]string) {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 0 {
			words = append(words, fields)
		}
	}
	return words
}

// plan returns the name servers, and the full names to try, in order.
func (r Resolver) plan(name string) (servers []netip.Addr, candidates []string) {
	var domains []string
	dots := 1
	for _, fields := range lines(r.Config) {
		switch fields[0] {
		case "nameserver":
			if ip, err := netip.ParseAddr(fields[len(fields)-1]); err == nil {
				servers = append(servers, ip.Unmap())
			}
		case "search", "domain":
			domains = fields[1:]
		case "options":
			for _, option := range fields {
				if digits, ok := strings.CutPrefix(option, "ndots:"); ok {
					dots, _ = strconv.Atoi(digits)
				}
			}
		}
	}
	if strings.HasSuffix(name, ".") {
		return servers, []string{name}
	}
	for _, domain := range domains {
		if domain = strings.TrimSuffix(domain, "."); domain != "" {
			candidates = append(candidates, name+"."+domain+".")
		}
	}
	if strings.Count(name, ".") >= dots {
		return servers, slices.Insert(candidates, 0, name+".")
	}
	return servers, append(candidates, name+".")
}

// query asks one server for both kinds of address. No address and no error means that the
// name has none.
func query(ctx context.Context, server netip.AddrPort, name string) (found []netip.Addr, err error) {
	socket, err := dial(server)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Unix(1, 0)) })()

	var open [][]byte
	for _, kind := range []uint16{typeA, typeAAAA} {
		question, err := ask(name, kind)
		if err == nil {
			_, err = socket.Write(question)
		}
		if err != nil {
			return nil, err
		}
		open = append(open, question)
	}
	for packet := make([]byte, 4096); len(open) > 0; {
		n, readErr := socket.Read(packet)
		if readErr != nil {
			return found, readErr
		}
		open = slices.DeleteFunc(open, func(question []byte) bool {
			addresses, code, ok := answer(question, packet[:n])
			if found = append(found, addresses...); code != codeSuccess && code != codeNoSuchName {
				err = fmt.Errorf("it answers with error code %d", code)
			}
			return ok
		})
	}
	return found, err
}

func dial(server netip.AddrPort) (*os.File, error) {
	family, target := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: int(server.Port()), Addr: server.Addr().As16()})
	if server.Addr().Is4() {
		family, target = unix.AF_INET, &unix.SockaddrInet4{Port: int(server.Port()), Addr: server.Addr().As4()}
	}
	fd, err := unix.Socket(family, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	if err := unix.Connect(fd, target); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("connect", err)
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}
