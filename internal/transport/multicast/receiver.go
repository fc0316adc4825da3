package multicast

import "math/bits"

// A cutting is a buffer as chunks, all but the last of one size.
type cutting struct {
	buffer       []byte
	size, chunks int
}

// cut returns the cutting for messages of up to the given length.
func cut(buffer []byte, message int) cutting {
	size := message - chunkHeader
	return cutting{buffer, size, (len(buffer) + size - 1) / size}
}

func (c *cutting) chunk(i int) []byte { return c.buffer[i*c.size : min((i+1)*c.size, len(c.buffer))] }

// A receiver is one host's end of a transfer. Beside the buffer it needs a bit a chunk.
type receiver struct {
	cutting
	number int
	have   []uint64
	sent   int // chunks that the sender is known to have sent
	state  report

	// Transit times are differences between two hosts' clocks, so only their excess over
	// the least one means anything.
	least, leastAt uint32
}

// drift is how many microseconds pass before two clocks may differ by one more.
const drift = 8192

func newReceiver(buffer []byte, message, number int) *receiver {
	r := &receiver{cutting: cut(buffer, message), number: number}
	r.have = make([]uint64, r.chunks/64+1)
	return r
}

// hear takes a call that arrived at a time in microseconds, and reports whether the sender
// wants a report. A call that is repeated or overtaken can only supply its chunk.
func (r *receiver) hear(number uint64, message []byte, arrival uint32) (asked bool) {
	c, ok := parseCall(message)
	if !ok || c.sent > r.chunks || c.chunk != noChunk && len(c.data) != len(r.chunk(c.chunk)) {
		return false
	}
	s := &r.state
	fresh := c.chunk != noChunk && r.have[c.chunk/64]&(1<<(c.chunk%64)) == 0
	if fresh {
		copy(r.chunk(c.chunk), c.data)
		r.have[c.chunk/64] |= 1 << (c.chunk % 64)
		s.held++
	}
	r.sent = max(r.sent, c.sent)
	if number <= s.heard {
		if fresh && s.received < s.heard {
			s.received++
		}
		return false
	}
	transit := arrival - c.stamp
	excess := int(int32(transit-r.least)) - int((arrival-r.leastAt)/drift)
	if s.heard == 0 || excess < 0 {
		r.least, r.leastAt, excess = transit, arrival, 0
	}
	s.heard, s.queued = number, excess
	s.received++
	return c.asks(r.number)
}

// find returns the first chunk from start on that the receiver has, or lacks; at most sent.
func (r *receiver) find(start int, held bool) int {
	for i := start; i < r.sent; i = i&^63 + 64 {
		word := r.have[i/64]
		if !held {
			word = ^word
		}
		if word >>= i % 64; word != 0 {
			return min(i+bits.TrailingZeros64(word), r.sent)
		}
	}
	return r.sent
}

// report appends a report, which leaves b at most limit bytes long.
func (r *receiver) report(b []byte, limit int) []byte {
	s := &r.state
	s.prefix, s.missing = r.find(s.prefix, false), s.missing[:0]
	for start := s.prefix; start < r.sent && len(s.missing) < limit/2; {
		end := r.find(start, true)
		s.missing, start = append(s.missing, run{start, end}), r.find(end, false)
	}
	return s.append(b, limit)
}
