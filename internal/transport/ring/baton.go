package ring

import (
	"math/bits"

	"github.com/tutti-mpi/tutti/internal/transport"
)

// maxBaton is the largest frame that goes in a baton; a larger one leaves the cache anyway.
const maxBaton = 256 << 10

// batons are two buffers that a pair of members pass back and forth: a frame's buffer
// belongs to its receiver, who uses it for the next frame in return. Those cache lines are
// then already the writer's, which saves a quarter of the time of a reply or an exchange.
// A member that holds none, as in a one-way stream, uses its lane's own buffer.
type batons struct {
	blocks [2]transport.Block // as last seen here
	held   [2]uint8           // a stack of indexes into blocks
	count  int
}

func (t *Transport) batonsWith(member int) *batons {
	b := t.batons[member]
	if b == nil {
		b = &batons{count: 1}
		if t.self > member {
			b.held[0] = 1
		}
		t.batons[member] = b
	}
	return b
}

// takeBaton returns the baton that came last, grown to n bytes, or nil if there is none.
func (w *writer) takeBaton(n int) *transport.Block {
	b := w.batons
	if b.count == 0 || n > maxBaton {
		return nil
	}
	w.batonIndex = b.held[b.count-1]
	block := &b.blocks[w.batonIndex]
	if old := len(block.Bytes); old < n {
		size := max(minPiece/2, 1<<bits.Len(uint(n-1)))
		if size > minBuffer && w.t.buffered+size-old > bufferBudget {
			return nil
		}
		larger, err := w.t.Alloc(size)
		if err != nil {
			return nil
		}
		if old > 0 {
			w.t.Free(*block)
		}
		w.t.buffered += size - old
		*block = larger
	}
	b.count--
	return block
}

// batonAt returns the baton that a piece lies in, or nil if it cannot be mapped.
func (r *reader) batonAt(at *place) []byte {
	block := &r.batons.blocks[at.baton%2]
	if block.ID != at.block {
		larger, err := r.t.Map(at.block, int(at.capacity))
		if err != nil {
			r.t.fail(err)
			return nil
		}
		r.t.unmap(*block)
		*block = larger
	}
	return block.Bytes
}

func (b *batons) receive(index uint8) {
	b.held[b.count] = index
	b.count++
}
