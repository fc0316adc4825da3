// Package inproc connects ranks that are goroutines of one process. It runs the lanes of
// package ring on the Go heap, where the race detector can see them.
package inproc

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/transport/ring"
)

// New returns a transport for each of the members, in their order.
func New(members *group.Group) []transport.Local {
	shared := &heap{blocks: map[uint64][]byte{}, bells: make([]chan struct{}, members.Size())}
	roster := ring.Roster{Departures: new(atomic.Uint32), Seats: make([]ring.Seat, members.Size())}
	transports := make([]transport.Local, members.Size())
	for i := range transports {
		shared.bells[i] = make(chan struct{}, 1)
		transports[i] = ring.New(host{shared, i}, roster, members, i)
	}
	return transports
}

type heap struct {
	bells  []chan struct{}
	mu     sync.Mutex
	blocks map[uint64][]byte
	lastID uint64
}

type host struct {
	*heap
	self int
}

func (h *heap) Alloc(n int) (transport.Block, error) {
	if err := sys.CheckFits(n); err != nil {
		return transport.Block{}, fault.New(fault.NoMem, "%w", err)
	}
	const page = 4096
	raw := make([]byte, n+page)
	skip := int(-uintptr(unsafe.Pointer(&raw[0])) % page)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastID++
	h.blocks[h.lastID] = raw[skip : skip+n : skip+n]
	return transport.Block{ID: h.lastID, Bytes: h.blocks[h.lastID]}, nil
}

func (h *heap) Map(id uint64, n int) (transport.Block, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if n > len(h.blocks[id]) {
		return transport.Block{}, fault.New(fault.Buffer, "shared block %d has been freed", id)
	}
	return transport.Block{ID: id, Bytes: h.blocks[id][:n]}, nil
}

func (*heap) Unmap(transport.Block) {}

func (h *heap) Free(b transport.Block) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.blocks, b.ID)
}

func (h host) Sleep(armed *atomic.Uint32) {
	if armed.Load() != 0 {
		<-h.bells[h.self]
	}
}

func (h host) Rouse(member int, _ *atomic.Uint32) {
	select {
	case h.bells[member] <- struct{}{}:
	default:
	}
}

// Yield goes to the kernel when the only member is this one, since the peers that it
// waits for are then other processes.
func (h host) Yield() {
	if len(h.bells) == 1 {
		sys.Yield()
	} else {
		runtime.Gosched()
	}
}

func (host) Name() string   { return "inproc" }
func (host) Alive(int) bool { return true }
func (host) Release() error { return nil }
