package multicast

import (
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
)

// Terms describe a transfer. Each host writes its own, and all then take the least of each
// field; one that has no say in a field leaves it at its greatest value.
type Terms struct {
	refusal  int64 // a reason, above the rank that has it
	version  int64
	bytes    int64
	negated  int64 // -bytes, whose least is that of the most bytes
	datagram int64
	capacity int64 // datagrams that a receiver can hold unread
	proven   int64 // 0 if a host has not yet had a transfer in this group
	sender   int64 // its address, above its port
	salt     [2]int64

	// The sender adds the outcome.
	delivered int64
	failure   int64 // a reason, above the number of the receiver that it concerns
}

const open = math.MaxInt64

// A reason is why a broadcast goes by unicast. Of several, the lowest is given.
type reason int64

const (
	forbidden reason = iota + 1
	sameMachine
	noNetwork
	noSocket
	mismatch
	unreached
	interrupted
	unsendable
	slower
	trial
	inUse
)

var reasons = [...]string{
	forbidden:   "TUTTI_TRANSPORT does not allow multicast",
	sameMachine: "two of the hosts are one machine",
	noNetwork:   "the hosts are not of one world on one IPv4 network",
	noSocket:    "a host cannot join the group",
	mismatch:    "the ranks differ in the size of the data or in their version",
	unreached:   "multicast does not reach every host",
	interrupted: "multicast stopped reaching a host",
	unsendable:  "the root's host cannot send multicast",
	slower:      "unicast was measured to be faster",
	trial:       "multicast did not fill the link, so unicast is being timed",
	inUse:       "another broadcast is using the group",
}

func (r reason) of(who int) int64 { return int64(r)<<32 | int64(who) }

func (r reason) String() string {
	if r < forbidden || r > inUse {
		return fmt.Sprint("reason ", int64(r))
	}
	return reasons[r]
}

// refused returns why the hosts will not multicast, or 0 if they will.
func (t *Terms) refused() reason {
	switch {
	case t.refusal != open:
		return reason(t.refusal >> 32)
	case t.bytes != -t.negated || t.version != version:
		return mismatch
	}
	return 0
}

// Delivered returns how many bytes from the start every host has, once the sender has said.
func (t *Terms) Delivered() int { return int(t.delivered) }

// Unconfirmed reports whether the sender must learn when all hosts have had their unicast.
func (t *Terms) Unconfirmed() bool { return t.failure != 0 || t.refused() == trial }

func packAddress(a netip.AddrPort) int64 {
	ip := a.Addr().As4()
	return int64(binary.BigEndian.Uint32(ip[:]))<<16 | int64(a.Port())
}

func unpackAddress(packed int64) netip.AddrPort {
	var ip [4]byte
	binary.BigEndian.PutUint32(ip[:], uint32(packed>>16))
	return netip.AddrPortFrom(netip.AddrFrom4(ip), uint16(packed))
}
