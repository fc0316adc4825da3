package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti-mpi/tutti/internal/resolve"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// An Address says where a server is, or is to be.
type Address struct {
	Name string       // a host name; or else
	IPs  []netip.Addr // addresses that all belong to one host
	Port uint16
}

// ParseAddress reads "host:port", where an IPv6 host is in brackets. The host may be empty.
func ParseAddress(text string) (Address, error) {
	if literal, err := netip.ParseAddrPort(text); err == nil && literal.Port() != 0 && literal.Addr().Zone() == "" {
		return Address{IPs: []netip.Addr{literal.Addr().Unmap()}, Port: literal.Port()}, nil
	}
	host, digits, _ := strings.Cut(text, ":")
	port, err := strconv.ParseUint(digits, 10, 16)
	odd := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("[]/@", r) }
	if err != nil || port == 0 || len(host) > MaxName || strings.ContainsFunc(host, odd) {
		return Address{}, errors.New("want host:port, with a port from 1 to 65535 and an IPv6 address in brackets")
	}
	return Address{Name: host, Port: uint16(port)}, nil
}

func (a Address) String() string {
	if len(a.IPs) == 0 {
		return fmt.Sprint(a.Name, ":", a.Port)
	}
	texts := make([]string, len(a.IPs))
	for i, ip := range a.IPs {
		texts[i] = netip.AddrPortFrom(ip, a.Port).String()
	}
	return strings.Join(texts, ",")
}

// locate returns the routes to the server, and where this host should listen to become it.
// The latter is invalid if the address is certainly another host's.
func (a Address) locate(ctx context.Context) (routes []netip.Addr, listen netip.Addr, err error) {
	if a.Name == "" && len(a.IPs) == 1 {
		return a.IPs, a.IPs[0], nil
	}
	here, err := wire.Here(nil)
	if err != nil {
		return nil, listen, err
	}
	if a.Name == "" { // with no addresses at all, this very host is meant
		if !slices.ContainsFunc(a.IPs, func(ip netip.Addr) bool { return !ip.IsLoopback() && !slices.Contains(here, ip) }) {
			if listen = here.Wildcard(); len(a.IPs) > 0 {
				listen = wire.Site(a.IPs).Wildcard()
			}
		}
		return here.Routes(a.IPs), listen, nil
	}
	if routes, err = resolve.System().Lookup(ctx, a.Name); err != nil {
		return nil, listen, err
	}
	// If the name leads to several hosts, only one of them may serve.
	switch lowest := slices.MinFunc(routes, netip.Addr.Compare); {
	case strings.EqualFold(strings.TrimSuffix(a.Name, "."), "localhost"):
		listen = lowest
	case slices.Contains(here, lowest):
		listen = here.Wildcard()
	case lowest.IsLoopback(): // a host's own name, which the others resolve differently
		if listen = here.Wildcard(); listen.IsLoopback() {
			listen = lowest
		}
	}
	return routes, listen, nil
}

// callLimit bounds one attempt to reach a server.
const callLimit = 10 * time.Second

// call opens a conversation.
func (c *credential) call(ctx context.Context, routes []netip.Addr, port uint16, hostTimeout time.Duration, first Message) (*wire.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	conn, err := wire.Call{Key: []byte(doorKey), Routes: routes, Port: port, Timeout: hostTimeout}.Dial(ctx)
	if err != nil {
		return nil, err
	}
	stop := conn.Until(ctx)
	if err = c.prove(conn); err == nil {
		err = conn.SendMessage(Encode(first))
	}
	if stop(); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// A pacer spaces out the calls to a server that is not there yet.
type pacer struct{ last time.Duration }

// pause sleeps twice as long as the last time, up to about longest. It reports false when
// ctx is done.
func (p *pacer) pause(ctx context.Context, longest time.Duration) bool {
	p.last = min(max(2*p.last, time.Millisecond), longest)
	timer := time.NewTimer(p.last/2 + rand.N(p.last/2))
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
