package wire

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
)

// MaxAddresses is the most addresses that a Site holds.
const MaxAddresses = 16

// A Site is the addresses at which a host may be reachable. No host name is involved, so
// it does not matter what those resolve to.
type Site []netip.Addr

// Loopback is the address that a job on one host listens on.
func Loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// Here returns this host's site: the addresses of the chosen interfaces and networks, or
// if none are chosen, all but the loopback and link-local ones. IPv4 comes first.
func Here(chosen []string) (Site, error) {
	names := map[uint32]string{}
	if len(chosen) > 0 {
		err := netlink(syscall.RTM_GETLINK, syscall.RTM_NEWLINK, func(index uint32, attrs map[uint16][]byte) {
			names[index] = strings.TrimRight(string(attrs[syscall.IFLA_IFNAME]), "\x00")
		})
		if err != nil {
			return nil, err
		}
	}
	var site Site
	err := netlink(syscall.RTM_GETADDR, syscall.RTM_NEWADDR, func(index uint32, attrs map[uint16][]byte) {
		ip, ok := netip.AddrFromSlice(attrs[syscall.IFA_LOCAL]) // on a point-to-point link, IFA_ADDRESS is the far end
		if !ok {
			ip, ok = netip.AddrFromSlice(attrs[syscall.IFA_ADDRESS])
		}
		wanted := len(chosen) == 0 && ip.IsGlobalUnicast() || slices.ContainsFunc(chosen, func(choice string) bool {
			network, _ := netip.ParsePrefix(choice)
			return choice == names[index] || network.Contains(ip)
		})
		needsZone := ip.Is6() && ip.IsLinkLocalUnicast()
		if ok && wanted && !needsZone && len(site) < MaxAddresses && !slices.Contains(site, ip) {
			site = append(site, ip)
		}
	})
	if err == nil && len(site) == 0 && len(chosen) > 0 {
		err = fmt.Errorf("no interface or network of this host with an address matches %q", strings.Join(chosen, ","))
	}
	return site, err
}

// netlink lists a table of the kernel's, and gives each row's interface and attributes.
func netlink(request int, rowType uint16, row func(index uint32, attrs map[uint16][]byte)) error {
	table, err := syscall.NetlinkRIB(request, syscall.AF_UNSPEC)
	if err != nil {
		return os.NewSyscallError("listing network interfaces", err)
	}
	messages, err := syscall.ParseNetlinkMessage(table)
	if err != nil {
		return os.NewSyscallError("listing network interfaces", err)
	}
	for _, m := range messages {
		list, err := syscall.ParseNetlinkRouteAttr(&m)
		if m.Header.Type != rowType || err != nil {
			continue
		}
		attrs := map[uint16][]byte{}
		for _, a := range list {
			attrs[a.Attr.Type] = a.Value
		}
		row(binary.NativeEndian.Uint32(m.Data[4:]), attrs) // ifinfomsg and ifaddrmsg agree on this field
	}
	return nil
}

// Wildcard returns the address on which to listen so as to serve the whole site.
func (s Site) Wildcard() netip.Addr {
	if !slices.ContainsFunc(s, func(ip netip.Addr) bool { return !ip.IsLoopback() }) {
		return Loopback()
	}
	if slices.ContainsFunc(s, netip.Addr.Is6) {
		return netip.IPv6Unspecified()
	}
	return netip.IPv4Unspecified()
}

// Routes returns the addresses worth dialling from s to reach there. One that both have,
// such as a container bridge's, would only lead back to s. If there has no others, it can
// be nothing but this very machine.
func (s Site) Routes(there Site) []netip.Addr {
	routes := slices.DeleteFunc(slices.Clone(there), func(ip netip.Addr) bool { return slices.Contains(s, ip) })
	if len(routes) == 0 {
		return Site{Loopback()}
	}
	return routes
}

// Append encodes the site.
func (s Site) Append(b []byte) []byte {
	b = AppendNumber(b, len(s))
	for _, ip := range s {
		b = AppendBytes(b, ip.AsSlice())
	}
	return b
}

// Site reads a site.
func (d *Decoder) Site() (site Site) {
	n := d.Number()
	for d.Require(n <= MaxAddresses); !d.bad && len(site) < n; {
		ip, ok := netip.AddrFromSlice(d.Bytes())
		d.Require(ok)
		site = append(site, ip)
	}
	return site
}
