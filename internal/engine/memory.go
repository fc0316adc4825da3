package engine

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// keptMappings is how many of the peers' blocks stay mapped after use.
const keptMappings = 64

// memory tracks the shared blocks that this rank has made or mapped.
type memory struct {
	owned    []transport.Block // from Alloc, by address
	mappings []transport.Block // the most recently used last
	boards   map[*board]bool   // in use
	spare    []*board          // made here, and perhaps free to serve another channel
}

func addressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func (m *memory) search(at uintptr) (int, bool) {
	return slices.BinarySearchFunc(m.owned, at, func(b transport.Block, at uintptr) int {
		return cmp.Compare(addressOf(b.Bytes), at)
	})
}

// Alloc returns n zeroed bytes that the peers on this host can copy to and from directly.
// They stay valid until Free, even after Close.
func (e *Engine) Alloc(n int) ([]byte, error) {
	e.lock()
	defer e.unlock()
	if e.closed != nil {
		return nil, e.closed
	}
	block, err := e.Local.Alloc(max(n, 1))
	if err != nil {
		return nil, err
	}
	i, _ := e.search(addressOf(block.Bytes))
	e.owned = slices.Insert(e.owned, i, block)
	return block.Bytes[:n], nil
}

// Free releases what Alloc returned at p.
func (e *Engine) Free(p unsafe.Pointer) error {
	e.lock()
	defer e.unlock()
	i, found := e.search(uintptr(p))
	if !found {
		return fault.New(fault.Base, "address %p is not one that this session allocated", p)
	}
	e.Local.Free(e.owned[i])
	e.owned = slices.Delete(e.owned, i, i+1)
	return nil
}

// direct reports whether a peer can reach a buffer.
func (e *Engine) direct(p *peer, data []byte) bool {
	return len(e.owned) > 0 && e.locate(p, data).block != 0
}

// locate returns where a peer can find a buffer, if it can.
func (e *Engine) locate(p *peer, data []byte) address {
	if len(e.owned) == 0 || !p.local || len(data) < directFrom {
		return address{}
	}
	return e.find(data)
}

func (e *Engine) find(data []byte) address {
	i, found := e.search(addressOf(data))
	if !found {
		i--
	}
	if i >= 0 {
		b := e.owned[i]
		if offset := int(addressOf(data) - addressOf(b.Bytes)); offset+len(data) <= len(b.Bytes) {
			return address{b.ID, offset}
		}
	}
	return address{}
}

// reach returns n bytes of a peer's buffer, valid until the lock is released, or nil if
// they are private or cannot be mapped.
func (e *Engine) reach(at address, n int) []byte {
	if at.block == 0 || n == 0 {
		return nil
	}
	block, err := e.takeMapping(at.block, at.offset+n)
	if err != nil {
		return nil
	}
	e.keepMapping(block)
	return block.Bytes[at.offset:][:n]
}

// takeMapping maps at least the first n bytes of a block, or finds them mapped.
func (e *Engine) takeMapping(id uint64, n int) (transport.Block, error) {
	for i, b := range slices.Backward(e.mappings) {
		if b.ID != id {
			continue
		}
		e.mappings = slices.Delete(e.mappings, i, i+1)
		if len(b.Bytes) >= n {
			return b, nil
		}
		e.Local.Unmap(b)
		break
	}
	return e.Local.Map(id, n)
}

func (e *Engine) keepMapping(b transport.Block) {
	if len(e.mappings) == keptMappings {
		e.Local.Unmap(e.mappings[0])
		e.mappings = slices.Delete(e.mappings, 0, 1)
	}
	e.mappings = append(e.mappings, b)
}

func (e *Engine) releaseMemory() {
	for b := range e.boards {
		e.leaveBoard(b)
	}
	for _, b := range e.spare {
		e.dropBoard(b)
	}
	for _, b := range e.mappings {
		e.Local.Unmap(b)
	}
	e.spare, e.mappings = nil, nil
}
