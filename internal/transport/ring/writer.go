package ring

import (
	"math/bits"
	"sync/atomic"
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
	minPiece    = 8 << 10
	maxPiece    = 32 << 10
	stagedPiece = 16 << 10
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

	frame, written int              // the length of the current frame, and how much of it has gone
	baton          *transport.Block // that it goes in, or nil
	fence          atomic.Uint32
	batonIndex     uint8
	batons         *batons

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
	w.frame, w.written = int(h.Len), 0
	if h.Len <= transport.Whole {
		s := &w.lane.slots[w.index]
		s.setHeader(&h)
		s.size = uint32(len(data))
		copy(s.body[:], data)
		w.publish(s, w.head)
		return len(data), true
	}
	w.baton = w.takeBaton(w.frame)
	n, ok := w.put(&h, data)
	if !ok {
		return 0, false
	}
	return n + w.Continue(data[n:]), true
}

// Continue implements transport.Link.
func (w *writer) Continue(data []byte) (taken int) {
	for taken < len(data) && (w.sent != w.limit || w.refresh()) {
		n, ok := w.put(nil, data[taken:])
		if !ok {
			break
		}
		taken += n
	}
	w.pause()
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
	most := min(n, max(n/4&^(sys.CacheLine-1), minPiece/2), stagedPiece)
	if w.baton == nil {
		most = len(w.room(n, most))
	}
	return w.t.staging[:most]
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
// which is free. It returns the size of the piece, or false if there is no room.
func (w *writer) put(h *transport.Header, data []byte) (int, bool) {
	n := len(data)
	if unsafe.SliceData(data) != unsafe.SliceData(w.t.staging) { // for which Space has found room
		n = min(n, pieceOf(w.frame))
	}
	s, start := &w.lane.slots[w.index], w.head
	var flags uint32
	if b := w.baton; b != nil {
		sys.Copy(b.Bytes[w.written:], data[:n])
		*s.place() = place{b.ID, uint32(len(b.Bytes)), uint32(w.written), w.batonIndex}
		if flags = inBaton; w.written+n == w.frame {
			flags, w.baton = inBaton|handover, nil
		}
	} else {
		to := w.room(len(data), n)
		if to == nil {
			return 0, false
		}
		n, start = len(to), w.head
		sys.Copy(to, data[:n])
		if capacity := len(w.buffer.Bytes); unsafe.SliceData(to) != &s.body[0] {
			*s.place() = place{block: w.buffer.ID, capacity: uint32(capacity), offset: uint32((start - w.origin) & (capacity - 1))}
			w.head += (n + sys.CacheLine - 1) &^ (sys.CacheLine - 1)
			flags = inBuffer
		}
	}
	if h != nil {
		s.setHeader(h)
	} else {
		flags |= continued
	}
	s.size = uint32(n) | flags
	if w.written += n; w.written == w.frame {
		w.publish(s, start)
	} else { // a fence would wait for the piece's lines before the next could begin
		sys.Release(&s.seq, w.advance(start))
		w.alert()
	}
	return n, true
}

// pieceOf returns the size of the pieces of a payload.
func pieceOf(payload int) int {
	return min(max(payload/4&^(sys.CacheLine-1), minPiece), maxPiece)
}

func (w *writer) publish(s *slot, start int) {
	s.seq.Store(w.advance(start)) // also the fence before the loads of parked and armed
	if w.lane.parked.Load()|w.seat.armed.Load() != 0 {
		w.alert()
	}
	// A burst would otherwise wait for each line in turn; the reader's prefetcher keeps
	// taking them back, so all are claimed each time.
	if w.limit-w.sent > sys.ClaimedLines {
		sys.Claim(unsafe.Pointer(&w.lane.slots[min(w.index, laneSlots-sys.ClaimedLines)]))
	}
}

// advance moves past a slot, and returns its seq.
func (w *writer) advance(start int) uint32 {
	w.starts[w.index] = start
	if w.index++; w.index == laneSlots {
		w.index = 0
	}
	w.sent++
	return w.sent
}

// alert makes the reader look at the lane, if it would not by itself.
func (w *writer) alert() {
	if w.lane.parked.Load() != 0 {
		w.announce()
	}
	w.t.rouse(w.member, w.seat)
}

// pause ends a call that leaves its frame incomplete, with the fence that put has left out.
func (w *writer) pause() {
	if w.written < w.frame {
		w.fence.Add(1)
		w.alert()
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
