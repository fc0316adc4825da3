package ring

import (
	"slices"

	"github.com/tutti-mpi/tutti/internal/transport"
)

const (
	// Beyond alwaysPolled lanes, those that stay quiet for sweepEvery polls are parked,
	// so that the cost of a poll follows the peers in use.
	alwaysPolled = 16
	sweepEvery   = 1024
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
	swept  uint32 // expected at the last sweep

	block, buffer transport.Block
}

func (r *reader) ready() bool { return r.next.seq.Load() == r.expected }

// deliver hands over what is ready, a lane's length at most, and reports whether the
// sink wants more.
func (r *reader) deliver() (more bool) {
	for range laneSlots {
		s := r.next
		var data []byte
		switch n, at := s.size&sizeMask, s.place(); {
		case s.size&(inBuffer|inBaton) == 0:
			data = s.body[:n]
		case s.size&inBaton != 0:
			if data = r.batonAt(at); data == nil {
				return true
			}
			data = data[at.offset : at.offset+n]
		default:
			if at.block != r.buffer.ID && !r.switchBuffer(at) {
				return true
			}
			data = r.buffer.Bytes[at.offset : at.offset+n]
			r.owed += int(n) * r.weight
		}
		if s.size&continued == 0 {
			more = r.t.sink.Frame(r.peer, s.header, data)
		} else {
			more = r.t.sink.More(r.peer, data)
		}
		if s.size&handover != 0 {
			r.batons.receive(s.place().baton)
		}
		if r.owed += maxBuffer / laneSlots; r.owed >= maxBuffer/4 {
			r.owed = 0
			r.lane.read.Store(r.expected)
			r.t.rouse(r.member, &r.t.roster.Seats[r.member])
		}
		r.expected++
		if r.index++; r.index == laneSlots {
			r.index = 0
		}
		r.next = &r.lane.slots[r.index]
		if !more || !r.ready() {
			break
		}
	}
	return more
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
			t.readers[id] = r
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
