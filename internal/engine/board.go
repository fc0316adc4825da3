package engine

import (
	"math/bits"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// A board is the memory through which the ranks of a channel on one host do collectives
// without messages. Work on it goes in numbered segments. Each rank has a few cache lines
// that only it writes, used in turn, a line a segment; a line holds the rank's mark and
// its note. There are also a few common buffers, used in turn.
//
// A rank's first mark in a segment says that it has finished with all earlier ones, which
// is how lines and buffers become free again.
type board struct {
	header  *boardHeader
	marks   unsafe.Pointer
	common  unsafe.Pointer
	waiting []atomic.Uint32 // for each rank, 1 + the rank whose mark should wake it
	boardOrder
	settled   uint32 // every rank has made a mark in this segment
	lastWhole uint32 // the last segment that took a whole common buffer
	block     transport.Block
	mine      bool
}

const (
	markLines     = plan.Depth
	markStride    = 2 * sys.CacheLine // processors fetch lines in pairs
	commonBuffers = 2
	keptBoards    = 8
)

type boardHeader struct {
	sleepers atomic.Uint32 // how many words of waiting are set
	users    atomic.Int32  // the ranks that have not left, and its maker's list of spares
	broken   atomic.Uint64 // the cause of the channel's revocation, or 0
	_        [2*sys.CacheLine - 16]byte
}

// A boardOrder describes a board. Rank 0 makes or finds one, and broadcasts this.
type boardOrder struct {
	id       uint64 // 0 if there was no memory for it
	capacity int    // of a common buffer
	ranks    int32
	segment  uint32 // the current one
}

func (o *boardOrder) layout() (marks, common, size int) {
	const header = int(unsafe.Sizeof(boardHeader{}))
	marks = header + (4*int(o.ranks)+header-1)/header*header
	common = marks + markLines*int(o.ranks)*markStride
	return marks, common, common + commonBuffers*o.capacity
}

// orderBoard queues a run that gives the channel a board large enough for the plan of next.
func (e *Engine) orderBoard(ch *Channel, next *run) {
	order := &boardOrder{ranks: int32(next.shape.Size)}
	if next.Common > 0 {
		order.capacity = max(4<<10, 1<<bits.Len(uint(next.Common-1)))
	}
	ch.promised = order.capacity + 1
	x := e.prepare(&Job{
		Shape: plan.Shape{Kind: plan.Bcast, Rank: next.shape.Rank, Size: next.shape.Size, Bytes: int(unsafe.Sizeof(*order))},
		Dst:   unsafe.Pointer(order),
	})
	x.order, x.wanted = order, order.capacity
	ch.boardOrders++
	e.detach(e.start(ch, x), nil)
}

// offerBoard fills in the order, on rank 0.
func (e *Engine) offerBoard(x *run) {
	order := x.order
	if x.shape.Rank != 0 || order.id != 0 {
		return
	}
	i := slices.IndexFunc(e.spare, func(b *board) bool {
		return b.ranks == order.ranks && b.capacity == order.capacity && b.header.users.Load() == 1 && b.header.broken.Load() == 0
	})
	var b *board
	if i >= 0 {
		b = e.spare[i]
		e.spare = slices.Delete(e.spare, i, i+1)
	} else {
		_, _, size := order.layout()
		block, err := e.Local.Alloc(size)
		if err != nil {
			return
		}
		order.id = block.ID
		b = newBoard(block, *order)
		b.mine = true
	}
	b.header.users.Store(order.ranks + 1)
	*order = b.boardOrder
	e.useBoard(x.channel, b)
}

// takeBoard maps the board that rank 0 has sent word of.
func (e *Engine) takeBoard(x *run) {
	if x.order.id == 0 {
		e.revoke(x.channel.ID, cause{fault.NoMem, int32(x.channel.Peers.Peer(0))})
		return
	}
	if x.shape.Rank == 0 {
		return
	}
	if x.order.capacity != x.wanted || int(x.order.ranks) != x.shape.Size {
		e.failRun(x, fault.New(fault.NotSame, "rank 0 is in another collective, or has another size than this rank"))
		return
	}
	_, _, size := x.order.layout()
	block, err := e.takeMapping(x.order.id, size)
	if err != nil {
		e.failRun(x, err)
		return
	}
	e.useBoard(x.channel, newBoard(block, *x.order))
}

func newBoard(block transport.Block, order boardOrder) *board {
	marks, common, _ := order.layout()
	b := &board{boardOrder: order, settled: order.segment, lastWhole: order.segment - 1, block: block}
	b.header = (*boardHeader)(unsafe.Pointer(&block.Bytes[0]))
	b.waiting = unsafe.Slice((*atomic.Uint32)(unsafe.Pointer(&block.Bytes[unsafe.Sizeof(boardHeader{})])), order.ranks)
	b.marks = unsafe.Pointer(&block.Bytes[marks])
	if order.capacity > 0 {
		b.common = unsafe.Pointer(&block.Bytes[common])
	}
	return b
}

func (e *Engine) useBoard(ch *Channel, b *board) {
	if ch.board != nil {
		e.leaveBoard(ch.board)
	}
	if e.boards == nil {
		e.boards = map[*board]bool{}
	}
	ch.board, e.boards[b] = b, true
}

// leaveBoard ends this rank's use of a board. Its maker keeps it for a while, since a new
// one costs system calls on every rank.
func (e *Engine) leaveBoard(b *board) {
	if !e.boards[b] {
		return // the engine has closed
	}
	delete(e.boards, b)
	switch last := b.header.users.Add(-1) == 0; {
	case b.mine:
		if e.spare = append(e.spare, b); len(e.spare) > keptBoards {
			e.dropBoard(e.spare[0])
			e.spare = slices.Delete(e.spare, 0, 1)
		}
	case last:
		e.Local.Free(b.block)
	default:
		e.keepMapping(b.block)
	}
}

func (e *Engine) dropBoard(b *board) {
	if b.header.users.Add(-1) == 0 {
		e.Local.Free(b.block)
	} else {
		e.Local.Unmap(b.block)
	}
}

// line returns a rank's mark for a segment: from the top, the segment, the stage, and the
// signature of the call.
func (b *board) line(rank int, segment uint32) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Add(b.marks, rank*markStride+int(segment%markLines)*int(b.ranks)*markStride))
}

func markOf(segment uint32, stage int) uint64 { return uint64(segment)<<32 | uint64(stage)<<16 }

// enterSegment moves to the next segment, once its line and buffer are free. An ordinary
// segment takes a whole common buffer, and a deep one the next of its parts.
func (e *Engine) enterSegment(x *run, whole bool) bool {
	b := x.channel.board
	next := b.segment + 1
	if ahead := next - b.settled; ahead >= commonBuffers {
		aim := b.settled
		switch {
		case whole || next-b.lastWhole < commonBuffers:
			aim = next - 1
		case next-b.lastWhole <= ahead:
			aim = b.lastWhole + 1
		case ahead >= markLines:
			aim = next - markLines/4 // so that one look at the others serves for many segments
		}
		if aim != b.settled && !e.allReached(x, aim, 1) {
			return false
		}
	}
	b.segment = next
	offset := int(next%commonBuffers) * b.capacity
	if whole {
		b.lastWhole = next
	} else {
		const parts = markLines / commonBuffers
		offset += int(next/commonBuffers%parts) * (b.capacity / parts)
	}
	x.base[plan.Note] = unsafe.Add(unsafe.Pointer(b.line(0, next)), sys.CacheLine-plan.NoteSize)
	x.base[plan.Common] = unsafe.Add(b.common, offset)
	return true
}

func (e *Engine) mark(x *run, stage int) {
	b := x.channel.board
	b.line(x.shape.Rank, b.segment).Store(markOf(b.segment, stage) | uint64(x.signature))
	if b.header.sleepers.Load() != 0 {
		e.wakeBoard(x.channel, x.shape.Rank)
	}
}

// wakeBoard wakes the ranks that sleep until this one makes a mark.
func (e *Engine) wakeBoard(ch *Channel, self int) {
	b := ch.board
	for rank := range b.waiting {
		if w := &b.waiting[rank]; w.Load() == uint32(self+1) && w.CompareAndSwap(uint32(self+1), 0) {
			b.header.sleepers.Add(^uint32(0))
			e.Local.Wake(ch.Peers.Peer(rank))
		}
	}
}

// armBoards asks to be woken by the marks that runs are waiting for.
func (e *Engine) armBoards() {
	for r := e.ready.first; r != nil; r = r.next {
		x := r.run
		if b := x.channel.board; x.Board && b != nil && x.missing > 0 && b.waiting[x.shape.Rank].Swap(uint32(x.missing)) == 0 {
			b.header.sleepers.Add(1)
		}
	}
}

// reached reports whether a rank has marked a stage of the current segment.
func (e *Engine) reached(x *run, rank, stage int) bool {
	b := x.channel.board
	mark, ok := e.watch(b.line(rank, b.segment), markOf(b.segment, stage))
	if !ok {
		e.stalled(x, rank)
		return false
	}
	return uint16(mark) == x.signature || e.disagree(x, rank)
}

// watch reports whether a mark has reached a value, or does while patience lasts.
func (e *Engine) watch(line *atomic.Uint64, want uint64) (mark uint64, ok bool) {
	for {
		if mark = line.Load(); int64(mark-want) >= 0 || e.patience == 0 {
			return mark, int64(mark-want) >= 0
		}
		if e.patience--; e.Crowded {
			e.Local.Yield()
		} else {
			sys.Pause()
		}
	}
}

// allReached reports whether every other rank has marked a stage of a segment. It looks at
// the highest ranks first, which tend to come last, so that a sleeper is woken seldom.
func (e *Engine) allReached(x *run, segment uint32, stage int) bool {
	b, want := x.channel.board, markOf(segment, stage)
	for rank := x.shape.Size - 1 - x.checked; rank >= 0; rank-- {
		if rank == x.shape.Rank {
			continue
		}
		mark, ok := e.watch(b.line(rank, segment), want)
		if !ok {
			x.checked = x.shape.Size - 1 - rank
			e.stalled(x, rank)
			for _, p := range e.dead {
				if other := x.channel.Peers.Rank(int(p.id)); other >= 0 && int64(b.line(other, segment).Load()-want) < 0 {
					e.stalled(x, other)
				}
			}
			return false
		}
		if uint16(mark) != x.signature && x.Steps[x.next].Action == plan.AwaitAll {
			return e.disagree(x, rank)
		}
	}
	x.checked, b.settled = 0, segment
	return true
}

// stalled notes whose mark a run is waiting for, and fails the run if it will never come.
func (e *Engine) stalled(x *run, rank int) {
	if x.missing != rank+1 {
		x.missing, e.shifted = rank+1, true
	}
	ch := x.channel
	if broken := ch.board.header.broken.Load(); broken != 0 {
		e.revoke(ch.ID, cause{fault.Class(broken >> 32), int32(broken)})
	} else if e.departed {
		if p := e.knownPeer(ch.Peers.Peer(rank)); p != nil && p.gone {
			e.failRun(x, e.lost(ch, p))
		}
	}
}

func (e *Engine) disagree(x *run, rank int) bool {
	err := fault.New(fault.NotSame, "rank %d is in another collective, or has another root or size than this rank's %d bytes", rank, x.shape.Bytes)
	err.Peer = rank
	e.failRun(x, err)
	return false
}

func (e *Engine) breakBoard(ch *Channel, why cause) {
	if ch.board.header.broken.CompareAndSwap(0, uint64(why.class)<<32|uint64(why.peer)) {
		for rank := range ch.Peers.Size() {
			e.Local.Wake(ch.Peers.Peer(rank))
		}
	}
}
