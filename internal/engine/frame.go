package engine

import (
	"encoding/binary"

	"github.com/tutti-mpi/tutti/internal/transport"
)

// The frames between two engines.
//
// A message that is small, and for which the sender has credit, goes at once as an eager
// frame. Any other is offered; the receive that matches the offer accepts it, and the data
// follows in data frames. Where one side's buffer is memory that both can map, the other
// side copies it directly instead, and where both are, each copies half.
const (
	eagerFrame    = iota + 1 // an envelope, and the message
	offerFrame               // an envelope; size, sender's request, block, offset
	acceptFrame              // both requests; start, end, block, offset: the sender's share
	dataFrame                // receiver's request; the next bytes
	pushedFrame              // receiver's request: the sender has written its share in place
	pulledFrame              // sender's request: the receiver has read its share in place
	recallFrame              // an envelope; sender's request: take back the offer if possible
	refuseFrame              // sender's request: the offer will never be accepted
	creditFrame              // bytes of the window that are free again
	revokeFrame              // a collective channel; the name of the cause's peer, and its class
	farewellFrame            // the sender is leaving after a failure; its culprit's name
	deathFrame               // the name of a peer that seems to have died
	banFrame                 // a communicator; the name of the peer that revoked it, the sender's distance
	heirFrame                // a communicator; that distance, and whether the ban is being passed on
	agreeFrame               // a communicator and the number of its agreement; part of a message
)

// Flow control. Each eager message takes its size and messageOverhead out of the window
// of its pair of peers until it is received, which bounds unexpected data.
const (
	messageOverhead = 384 // about the size of a Message
	minWindow       = 64 << 10
	maxWindow       = 4 << 20
	allWindows      = 256 << 20
	maxEager        = 256 << 10
)

// words are the payload of a control frame.
type words [transport.Whole / 8]uint64

// A control is a frame that carries no user data.
type control struct {
	header  transport.Header
	payload [transport.Whole]byte
}

func (c *control) setWords(w ...uint64) {
	for i, word := range w {
		binary.LittleEndian.PutUint64(c.payload[8*i:], word)
	}
	c.header.Len = uint32(8 * len(w))
}

func wordsOf(payload []byte) (w words) {
	for i := range min(len(w), len(payload)/8) {
		w[i] = binary.LittleEndian.Uint64(payload[8*i:])
	}
	return w
}

// An address locates a buffer in shared memory; block 0 means that it is private.
type address struct {
	block  uint64
	offset int
}

type offer struct {
	request uint32
	at      address
}
