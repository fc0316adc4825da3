// Package multicast sends one buffer to many hosts at once, over UDP and IPv4 multicast.
//
// The hosts first agree on Terms, by other means. The sender then cuts the buffer into
// chunks, one a datagram, and resends those that receivers miss. A receiver speaks only
// when a datagram asks it to, so feedback is bounded however many there are. The sender may
// give up at any time, and then knows how much all receivers have.
//
// The protocol is two state machines without sockets or clocks, sender and receiver.
package multicast

import (
	"encoding/binary"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// A call is a message from the sender: a chunk, or else a poll. Calls are numbered from 1.
//
//	stamp   4 bytes  the sender's clock
//	chunk   4        its number, or noChunk
//	then in a chunk:
//	asked   3        a receiver that is to report, or nobody
//	data
//	and in a poll:
//	sent    4        how many chunks have been sent
//	count   1
//	asked   3 each
//	padding
type call struct {
	stamp uint32 // microseconds, wrapping round
	chunk int    // or noChunk
	sent  int
	asked []byte // receivers, of three bytes each
	data  []byte
}

const (
	noChunk     = -1
	nobody      = 1<<24 - 1
	chunkHeader = 4 + 4 + 3
	pollHeader  = 4 + 4 + 4 + 1
)

func append24(b []byte, n int) []byte { return append(b, byte(n), byte(n>>8), byte(n>>16)) }
func uint24(b []byte) int             { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 }

func appendChunk(b []byte, stamp uint32, chunk, asked int, data []byte) []byte {
	b = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(b, stamp), uint32(chunk))
	return append(append24(b, asked), data...)
}

func appendPoll(b []byte, stamp uint32, sent int, asked []int) []byte {
	b = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(b, stamp), 1<<32-1)
	b = append(binary.LittleEndian.AppendUint32(b, uint32(sent)), byte(len(asked)))
	for _, receiver := range asked {
		b = append24(b, receiver)
	}
	return b
}

func parseCall(b []byte) (c call, ok bool) {
	if len(b) < chunkHeader {
		return c, false
	}
	c.stamp, c.chunk = binary.LittleEndian.Uint32(b), int(int32(binary.LittleEndian.Uint32(b[4:])))
	if c.chunk != noChunk {
		c.sent, c.asked, c.data = c.chunk+1, b[8:chunkHeader], b[chunkHeader:]
		return c, c.chunk >= 0
	}
	if len(b) < pollHeader || len(b) < pollHeader+3*int(b[pollHeader-1]) {
		return c, false
	}
	c.sent, c.asked = int(binary.LittleEndian.Uint32(b[8:])), b[pollHeader:][:3*int(b[pollHeader-1])]
	return c, true
}

func (c *call) asks(receiver int) bool {
	for rest := c.asked; len(rest) > 0; rest = rest[3:] {
		if uint24(rest) == receiver {
			return true
		}
	}
	return false
}

// A report is a receiver's answer.
//
//	heard     8 bytes  the highest call that has come
//	received  8        how many have
//	queued    number   the time that the highest has spent in queues
//	held      number   chunks
//	prefix    number   the first chunk that is missing
//	then for each of the first runs of missing chunks:
//	gap       number   from the end of the last, or from prefix
//	length    number
type report struct {
	heard, received      uint64
	queued, held, prefix int // queued is in microseconds
	missing              []run
}

// A run is the chunks from start up to end.
type run struct{ start, end int }

// longestRun is the most bytes that a run takes in a report.
const longestRun = 2 * binary.MaxVarintLen32

// append leaves out the runs that would make b longer than limit.
func (r *report) append(b []byte, limit int) []byte {
	b = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, r.heard), r.received)
	b = wire.AppendNumber(wire.AppendNumber(wire.AppendNumber(b, r.queued), r.held), r.prefix)
	last := r.prefix
	for _, m := range r.missing {
		if len(b)+longestRun > limit {
			break
		}
		b, last = wire.AppendNumber(wire.AppendNumber(b, m.start-last), m.end-m.start), m.end
	}
	return b
}

// parse reads a report on a transfer of which so many chunks have been sent. It reuses
// the storage of r.
func (r *report) parse(b []byte, chunks int) bool {
	if len(b) < 16 {
		return false
	}
	d := wire.Decode(b[16:])
	*r = report{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[8:]), d.Number(), d.Number(), d.Number(), r.missing[:0]}
	d.Require(r.received <= r.heard && r.prefix <= r.held && r.held <= chunks)
	for last := r.prefix; d.More(); {
		start := last + d.Number()
		last = start + d.Number()
		d.Require(last <= chunks)
		r.missing = append(r.missing, run{start, last})
	}
	return d.Finish() == nil
}
