package multicast

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// Config places a station in its world.
type Config struct {
	Self   int
	Secret []byte // the world's
	// Routes returns the addresses at which this host reaches a peer's: loopback if they are
	// one machine, and none for a peer of another world.
	Routes    func(peer int) []netip.Addr
	Forbidden bool
	Hops      int           // the datagrams' time to live
	Patience  time.Duration // for a receiver that gets no further
	// Note hears, at the root, how broadcasts travel and why: each summary once. Log hears
	// of each broadcast, with details. Either may be nil.
	Note, Log func(text string)
}

// A Station is one process's access to multicast. It opens no socket before its first
// Propose. Its methods and those of its transfers must not be called concurrently.
// A nil Station refuses every proposal.
type Station struct {
	Config
	groups []*group // the most recently used last
	noted  map[string]bool

	trouble reason    // why it refuses
	until   time.Time // when it stops that, or zero for never

	// The bytes a second of this root's last large broadcast each way, or 0.
	multicastRate, unicastRate float64
	doubtful                   bool // that multicast did not fill the link
}

const (
	keptGroups = 4
	// rest is how long multicast is left alone after it has stopped working.
	rest = time.Minute
	// timedBytes is the size from which a broadcast shows the rate of its method.
	timedBytes = 4 << 20
	// mostBytes keeps the numbers of the shortest chunks within 31 bits.
	mostBytes = 1 << 39
)

// A group is the multicast address of one channel, which has one transfer at a time.
type group struct {
	*sockets
	channel  uint64
	proven   bool
	inbox    *inbox
	transfer *Transfer
}

// A Proposal is one host's part in a transfer.
type Proposal struct {
	Channel   uint64 // the same on all hosts
	Buffer    []byte
	Receivers int
	Number    int  // among the receivers; negative for the sender
	Neighbour int  // a peer on another of the hosts; together these must link all hosts
	Forced    bool // multicast even if unicast is faster
}

// Propose writes this host's terms. Unless they refuse, datagrams are kept from now on.
// The caller ends the transfer with Conclude or Abandon.
func (s *Station) Propose(p Proposal, terms *Terms) *Transfer {
	size := int64(len(p.Buffer))
	*terms = Terms{open, version, size, -size, open, open, open, open, [2]int64{open, open}, 0, 0}
	t := &Transfer{station: s, Proposal: p}
	if s == nil {
		terms.refusal = noNetwork.of(0)
		return t
	}
	why := s.objection(&p)
	if why == 0 {
		t.group, why = s.group(&p)
	}
	if why != 0 {
		terms.refusal = why.of(s.Self)
		return t
	}
	g := t.group
	g.transfer, terms.datagram = t, int64(g.datagram)
	if !g.proven {
		terms.proven = 0
	}
	if p.Number >= 0 {
		terms.capacity = int64(g.capacity())
		return t
	}
	var salt [16]byte
	_, _ = rand.Read(salt[:]) // never fails
	terms.salt = [2]int64{int64(binary.LittleEndian.Uint64(salt[:])), int64(binary.LittleEndian.Uint64(salt[8:]))}
	terms.sender = packAddress(g.self)
	return t
}

// objection returns what speaks against a proposal whatever its group, or 0.
func (s *Station) objection(p *Proposal) reason {
	switch {
	case s.Forbidden:
		return forbidden
	case s.trouble != 0 && (s.until.IsZero() || time.Now().Before(s.until)):
		return s.trouble
	case len(p.Buffer) > mostBytes || p.Receivers >= nobody:
		return unsendable
	case p.Number >= 0 || p.Forced || !s.doubtful || len(p.Buffer) < timedBytes:
		return 0
	case s.unicastRate == 0:
		return trial
	case s.unicastRate > 1.1*s.multicastRate:
		return slower
	}
	return 0
}

// group returns the proposal's group, which it joins if need be.
func (s *Station) group(p *Proposal) (*group, reason) {
	if i := slices.IndexFunc(s.groups, func(g *group) bool { return g.channel == p.Channel }); i >= 0 {
		g := s.groups[i]
		if g.transfer != nil {
			return nil, inUse
		}
		s.groups = append(slices.Delete(s.groups, i, i+1), g)
		return g, 0
	}
	w, why := s.way(p.Neighbour)
	if why != 0 {
		return nil, why
	}
	if len(s.groups) == keptGroups {
		i := slices.IndexFunc(s.groups, func(g *group) bool { return g.transfer == nil })
		if i < 0 {
			return nil, inUse
		}
		s.groups[i].close()
		s.groups = slices.Delete(s.groups, i, i+1)
	}
	sockets, err := join(groupAddress(s.Secret, p.Channel), w, s.Hops)
	if err != nil {
		s.log("multicast: %v", err)
		return nil, noSocket
	}
	g := &group{sockets: sockets, channel: p.Channel}
	s.groups = append(s.groups, g)
	return g, 0
}

// way returns the way to a peer's host. There is none to this very machine, so a job that
// never leaves it joins no group and sends no datagram.
func (s *Station) way(peer int) (way, reason) {
	for _, there := range s.Routes(peer) {
		if there.IsLoopback() {
			return way{}, sameMachine
		}
		if !there.Is4() {
			continue
		}
		if w, err := wayTo(there, s.Hops); err == nil && w.from == there {
			return way{}, sameMachine
		} else if err == nil && w.mtu-ipHeaders >= leastDatagram {
			return w, 0
		}
	}
	return way{}, noNetwork
}

// groupAddress draws an address in 239.192.0.0/14, which RFC 2365 leaves to organisations,
// and a port below those that the kernel hands out. Groups that collide only waste bandwidth.
func groupAddress(secret []byte, channel uint64) netip.AddrPort {
	b := wire.Derive(secret, fmt.Sprint("multicast group ", channel))
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{239, 192 | b[0]&3, b[1], b[2]}), 24576+binary.LittleEndian.Uint16(b[3:])%8192)
}

// Close abandons the transfers and leaves the groups.
func (s *Station) Close() {
	if s == nil {
		return
	}
	for _, g := range s.groups {
		if g.transfer != nil {
			g.transfer.Abandon()
		}
		g.close()
	}
	s.groups = nil
}

func (s *Station) log(format string, args ...any) {
	if s.Log != nil {
		s.Log(fmt.Sprintf(format, args...))
	}
}

func (s *Station) note(summary string) {
	if s.Note != nil && !s.noted[summary] {
		if s.noted == nil {
			s.noted = map[string]bool{}
		}
		s.noted[summary] = true
		s.Note(summary)
	}
}
