package ring

import (
	"slices"

	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
)

const (
	// Beyond alwaysPolled lanes, those that stay quiet for sweepEvery polls are parked,
	// so that the cost of a poll follows the peers in use.
	alwaysPolled = 16
	sweepEvery   = 1024

	longestDelay = 5 // about a cache line's trip between two dies
)

// A reader is the receiving end of a lane.
type reader struct {
	next     *slot
	expected uint32 // the seq of next, once it is written
	index    uint32
	t        *Transport
	lane     *lane
	batons   *batons
	peer     int
	member   int
	// owed weighs what has been read since the writer was last told, in 1/maxBuffer of
	// the lane's slots or buffer.
	owed   int
	weight int    // of a byte in the buffer
	delay  int    // pauses before Peek's first look
	swept  uint32 // expected at the last sweep

	block, buffer transport.Block
}

func (r *reader) ready() bool { return r.next.seq.Load() == r.expected }

// deliver hands over what is ready, a lane's length at most, and reports whether the
// sink wants more.
func (r *reader) deliver() (more bool) {
	for range laneSlots {
		s, data := r.next, r.piece()
		switch {
		case data == nil:
			return true
		case s.size&continued == 0:
			more = r.t.sink.Frame(r.peer, s.header, data)
		default:
			more = r.t.sink.More(r.peer, data)
		}
		if r.Skip(); !more || !r.ready() {
			break
		}
	}
	return more
}

// Peek implements transport.Tap.
//
// A look that comes just before a reply is written takes the slot's line from its writer,
// who must then fetch it back. So a reader that has been having to wait looks later.
func (r *reader) Peek(times int) (*transport.Header, []byte) {
	s, expected := r.next, r.expected
	for range r.delay {
		sys.Pause()
	}
	looks := 0
	for ; s.seq.Load() != expected; looks++ {
		if looks == times {
			r.delay = 0
			return nil, nil
		}
		sys.Pause()
	}
	if looks == 0 {
		r.delay = max(r.delay-1, 0)
	} else if looks > 1 {
		r.delay = min(r.delay+1, longestDelay)
	}
	if s.size&(continued|sizeMask) == s.header.Len {
		if data := r.piece(); data != nil {
			return &s.header, data
		}
	}
	return nil, nil
}

// piece returns the bytes of the next slot, or nil if they cannot be mapped.
func (r *reader) piece() []byte {
	if s := r.next; s.size&(inBuffer|inBaton) == 0 {
		return s.body[:s.size&sizeMask]
	}
	return r.outside()
}

func (r *reader) outside() (data []byte) {
	size, at := r.next.size, r.next.place()
	if size&inBaton != 0 {
		data = r.batonAt(at)
	} else if at.block == r.buffer.ID || r.switchBuffer(at) {
		data = r.buffer.Bytes
	}
	if data == nil {
		return nil
	}
	return data[at.offset : at.offset+size&sizeMask]
}

// Skip implements transport.Tap. It moves on to the next slot.
func (r *reader) Skip() {
	if size := r.next.size; size&inBuffer != 0 {
		r.owed += int(size&sizeMask) * r.weight
	} else if size&handover != 0 {
		r.batons.receive(r.next.place().baton)
	}
	r.expected++
	if r.index++; r.index >= laneSlots {
		r.index = 0
	}
	r.next = &r.lane.slots[r.index]
	if r.owed += maxBuffer / laneSlots; r.owed >= maxBuffer/4 {
		r.owed = 0
		r.lane.read.Store(r.expected - 1)
		r.t.rouse(r.member, &r.t.roster.Seats[r.member])
	}
}

// Tap implements transport.Local.
func (t *Transport) Tap(peer int) transport.Tap {
	return t.taps[peer]
}

func (r *reader) switchBuffer(at *place) bool {
	block, err := r.t.Map(at.block, int(at.capacity))
	if err != nil {
		r.t.fail(err)
		return false
	}
	if r.buffer.ID != 0 {
		r.t.Free(r.buffer)
	}
	r.buffer, r.weight = block, maxBuffer/int(at.capacity)
	return true
}

// emptyInbox starts to poll the lanes that have asked for it.
func (t *Transport) emptyInbox() {
	for id := t.seat.inbox.Swap(0); id != 0; {
		r := t.readers[id]
		if r == nil {
			block, err := t.Map(id, laneBytes)
			if err != nil {
				t.fail(err)
				return
			}
			l := laneIn(block)
			member := int(l.writer)
			r = &reader{t: t, lane: l, block: block, next: &l.slots[0], expected: 1, member: member, peer: t.members.Peer(member), batons: t.batonsWith(member)}
			t.readers[id], t.taps[r.peer] = r, r
		}
		t.polled = append(t.polled, r)
		id = r.lane.next.Load()
	}
}

func (t *Transport) parkQuietLanes() {
	t.polled = slices.DeleteFunc(t.polled, func(r *reader) bool {
		if r.swept != r.expected {
			r.swept = r.expected
			return false
		}
		r.lane.parked.Store(1)
		// A piece that came just now is either seen here or announced by its writer.
		return !r.ready() || !r.lane.parked.CompareAndSwap(1, 0)
	})
}
