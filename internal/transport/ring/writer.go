package ring

import (
	"math/bits"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
)

const (
	minBuffer = 16 << 10
	maxBuffer = 512 << 10
	// bufferBudget is how much one member's buffers may hold before they stop growing.
	bufferBudget = 8 << 20
	// Payloads go in pieces, so that the reader's copy overlaps the writer's.
	minPiece    = 4 << 10
	maxPiece    = 32 << 10
	stagedPiece = 16 << 10
	// slotsAhead is how far ahead a writer claims slots, so that a burst does not wait for
	// each line in turn.
	slotsAhead = 4
)

// A writer is the sending end of a lane.
type writer struct {
	t      *Transport
	lane   *lane
	seat   *Seat // the reader's
	member int
	index  uint32 // of the next slot
	sent   uint32 // slots written
	limit  uint32 // the value of sent at which the lane is full, as far as the writer knows
	frame  int    // the length of the current frame

	// Positions count the bytes that have passed through all of the lane's buffers.
	head, tail int            // the next byte to write, and the first that may be unread
	starts     [laneSlots]int // head when each slot was written
	origin     int            // head when the current buffer was made
	cramped    bool           // the buffer has been full

	block, buffer transport.Block
}

// Begin implements transport.Link.
func (w *writer) Begin(h transport.Header, data []byte) (int, bool) {
	if w.sent == w.limit && !w.refresh() {
		return 0, false
	}
	w.frame = int(h.Len)
	if len(data) <= transport.Whole {
		s := &w.lane.slots[w.index]
		s.header, s.size = h, uint32(len(data))
		copy(s.body[:], data)
		w.publish(s, w.head)
		return len(data), true
	}
	n := w.put(&h, data)
	if n == 0 || n == len(data) {
		return n, n > 0
	}
	return n + w.Continue(data[n:]), true
}

// Continue implements transport.Link.
func (w *writer) Continue(data []byte) (taken int) {
	for taken < len(data) && (w.sent != w.limit || w.refresh()) {
		n := w.put(nil, data[taken:])
		if n == 0 {
			break
		}
		taken += n
	}
	return taken
}

// Space implements transport.Link.
func (w *writer) Space(n int) []byte {
	if w.sent == w.limit && !w.refresh() {
		return nil
	}
	// Scattered stores are far slower into the reader's cache lines than into our own.
	if w.t.staging == nil {
		w.t.staging = make([]byte, stagedPiece)
	}
	return w.t.staging[:len(w.room(n, min(n, max(n/4&^(sys.CacheLine-1), minPiece), stagedPiece)))]
}

// room returns the memory for the next piece, of up to most bytes, of a payload of n.
// The next slot is free.
func (w *writer) room(n, most int) []byte {
	capacity := len(w.buffer.Bytes)
	if n > transport.Whole && capacity < maxBuffer && (w.cramped || 4*n > capacity) {
		w.grow(n)
		capacity = len(w.buffer.Bytes)
	}
	if n <= transport.Whole || capacity == 0 {
		return w.lane.slots[w.index].body[:min(n, transport.Whole)]
	}
	offset := (w.head - w.origin) & (capacity - 1)
	most = min(most, capacity-offset, capacity/2)
	if w.head+most-w.tail > capacity {
		w.refresh()
		if w.head+most-w.tail > capacity {
			w.cramped = true
			return nil
		}
	}
	return w.buffer.Bytes[offset : offset+most]
}

// put writes one piece, the first of its frame if there is a header, to the next slot,
// which is free. It returns the size of the piece.
func (w *writer) put(h *transport.Header, data []byte) int {
	s := &w.lane.slots[w.index]
	piece := min(max(w.frame/4&^(sys.CacheLine-1), minPiece), maxPiece)
	if unsafe.SliceData(data) == unsafe.SliceData(w.t.staging) {
		piece = len(data) // Space has found room for it
	}
	to := w.room(len(data), min(len(data), piece))
	if len(to) == 0 {
		return 0
	}
	sys.Copy(to, data[:len(to)])
	start, n := w.head, len(to)
	if &to[0] != &s.body[0] {
		capacity := len(w.buffer.Bytes)
		*s.place() = place{w.buffer.ID, uint32(capacity), uint32((start - w.origin) & (capacity - 1))}
		w.head += (n + sys.CacheLine - 1) &^ (sys.CacheLine - 1)
	}
	if h != nil {
		s.header, s.size = *h, uint32(n)
	} else {
		s.size = uint32(n) | continued
	}
	w.publish(s, start)
	return n
}

func (w *writer) publish(s *slot, start int) {
	w.starts[w.index] = start
	w.sent++
	s.seq.Store(w.sent) // also the fence before the loads of parked and armed
	if w.index++; w.index == laneSlots {
		w.index = 0
	}
	if w.lane.parked.Load() != 0 {
		w.announce()
	}
	w.t.rouse(w.member, w.seat)
	if w.limit-w.sent > slotsAhead {
		sys.Claim(unsafe.Pointer(&w.lane.slots[(w.index+slotsAhead)%laneSlots]), 1)
	}
}

// announce pushes a parked lane on its reader's inbox.
func (w *writer) announce() {
	if !w.lane.parked.CompareAndSwap(1, 0) {
		return
	}
	for {
		top := w.seat.inbox.Load()
		w.lane.next.Store(top)
		if w.seat.inbox.CompareAndSwap(top, w.block.ID) {
			return
		}
	}
}

// refresh learns how far the reader has come, and reports whether a slot is free.
// It touches the reader's cache line, so it is called only when the lane looks full.
func (w *writer) refresh() bool {
	if w.lane == nil && !w.open() {
		return false
	}
	read := w.lane.read.Load()
	w.limit = read + laneSlots
	if unread := w.sent - read; unread == 0 {
		w.tail = w.head
	} else {
		w.tail = max(w.origin, w.starts[(w.index+laneSlots-unread)%laneSlots])
	}
	return w.sent != w.limit
}

func (w *writer) open() bool {
	block, err := w.t.Alloc(laneBytes)
	if err != nil {
		w.t.fail(err)
		return false
	}
	w.block, w.lane = block, laneIn(block)
	w.lane.writer = uint32(w.t.self)
	w.lane.parked.Store(1)
	return true
}

// grow moves to a larger buffer if one can be had; the lane works without, only slower.
// The reader frees the old buffer when it meets the new one.
func (w *writer) grow(payload int) {
	w.cramped = false
	old := len(w.buffer.Bytes)
	size := min(max(minBuffer, 2*old, 1<<bits.Len(uint(4*payload-1))), maxBuffer)
	if w.t.buffered+size-old > bufferBudget {
		size = 2 * minBuffer
	}
	if size <= old || old > 0 && w.head == w.origin {
		return
	}
	block, err := w.t.Alloc(size)
	if err != nil {
		return
	}
	w.t.unmap(w.buffer)
	w.t.buffered += size - old
	w.buffer, w.origin, w.tail = block, w.head, w.head
}
