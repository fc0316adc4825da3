// Package ring is the transport between peers that share memory, be they processes or
// goroutines.
//
// Each sender makes a lane to each receiver on first use: a ring of cache-line slots, and
// a buffer for payloads that grows with the traffic. A lane has one writer and one reader,
// so a peer that dies can wedge nobody else's messages.
package ring

import (
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// apart keeps two words on lines that the processor does not fetch as a pair.
const apart = 2 * sys.CacheLine

// A Seat is what the members of a host know of one of them.
type Seat struct {
	inbox atomic.Uint64 // a stack of lanes that ask to be polled, by block id
	armed atomic.Uint32 // 1 while the member may be asleep
	state atomic.Uint32
	_     [apart - 16]byte
}

// The states of a seat.
const (
	absent = iota
	present
	closed
	dead
)

// A Roster is the part of shared memory that every member maps.
type Roster struct {
	Departures *atomic.Uint32 // rises after a seat becomes closed or dead
	Seats      []Seat
}

const (
	laneBytes = 8 << 10
	laneSlots = (laneBytes - 2*apart) / sys.CacheLine
)

type lane struct {
	read   atomic.Uint32 // slots consumed; the reader updates it now and then
	_      [apart - 4]byte
	next   atomic.Uint64 // the lane below this one in the reader's inbox
	parked atomic.Uint32 // 1 while the reader neither polls the lane nor has it in its inbox
	writer uint32        // the index of its seat
	_      [apart - 16]byte
	slots  [laneSlots]slot
}

// A slot carries one piece of a frame. Its body holds the piece, or else its place.
type slot struct {
	seq    atomic.Uint32 // written last; the nth slot of a lane has n, counting from 1
	size   uint32        // of the piece, with the flags below
	header transport.Header
	body   [transport.Whole]byte
}

const (
	continued = 1 << (31 - iota) // not the first piece of its frame
	inBuffer                     // the piece lies in the writer's buffer
	inBaton                      // or in a baton
	handover                     // which is the reader's after this piece

	sizeMask = handover - 1
)

// A place locates a piece outside its slot.
type place struct {
	block            uint64
	capacity, offset uint32
	baton            uint8
}

func (s *slot) place() *place { return (*place)(unsafe.Pointer(&s.body)) }

// setHeader copies field by field, in an order that the compiler cannot merge: a wide load
// of what narrow stores have just written stalls the processor.
func (s *slot) setHeader(h *transport.Header) {
	to := &s.header
	to.Tag, to.Len, to.Context, to.Source, to.Kind = h.Tag, h.Len, h.Context, h.Source, h.Kind
}

func laneIn(b transport.Block) *lane { return (*lane)(unsafe.Pointer(&b.Bytes[0])) }
