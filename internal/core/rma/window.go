// Package rma holds MPI's one-sided communication: windows, their accesses and their epochs.
//
// An origin reaches shared memory on its own host by plain loads and stores. For any other
// target it sends orders, which a service in the target's engine carries out in sequence,
// whatever the target's program is doing.
package rma

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// A Flavor says where a window's memory comes from. The values are the standard ABI's.
type Flavor int

// The flavors.
const (
	Created   Flavor = 311 + iota // the program's
	Allocated                     // shared with the ranks of the same host
	Dynamic                       // attached later; displacements are addresses
	Shared                        // one run of memory for all ranks, who are on one host
)

// A Window is this rank's view of the memory that all ranks of a communicator expose.
type Window struct {
	Flavor Flavor
	Base   unsafe.Pointer // of this rank's part
	Size   int
	Unit   int // of displacements, in bytes

	comm     *comm.Comm     // a duplicate, for collectives
	orders   engine.Channel // to the services
	payloads engine.Channel // everything else
	cards    []card
	targets  []atomic.Pointer[target]
	locks    *locks
	holder   uint32         // 1 + this rank
	whole    unsafe.Pointer // of a shared window
	server   server
	epochs

	mu      sync.Mutex // guards the targets, and keeps orders and their messages in step
	touched []*target  // those with orders that are not known to be done
	scratch []byte
	owned   [][]byte          // from Alloc
	mapped  []transport.Block // of other ranks
}

// A card is what a rank tells the others of its part.
type card struct {
	Size, Unit   int
	Locks, Block uint64 // in shared memory; Block may be 0
	Offset       int
	Failure      fault.Class
}

// locks are the words, in shared memory, that guard a rank's part.
type locks struct {
	epoch  atomic.Int32 // the number of shared holders, or exclusive
	_      [124]byte
	update atomic.Uint32 // during an accumulate, the holder that does it
}

const exclusive = -1

// A target is this rank's state as the origin of accesses to one rank.
type target struct {
	rank   int
	card   card
	locks  *locks         // or nil, on another host
	base   unsafe.Pointer // if direct
	direct bool
	memory []byte        // the same, as bytes
	access atomic.Uint32 // see the epoch constants

	verdict   [1]byte       // the reply to the last order of synchronization
	delayed   uint          // counts the orders that could not go at once
	unsettled bool          // in touched
	reply     engine.Handle // to the last order, if it has one and nobody else has it
}

// Create exposes memory of the program's. It is collective, as are the other constructors.
func Create(ctx context.Context, c *comm.Comm, base unsafe.Pointer, size, unit int) (*Window, error) {
	return open(ctx, c, &Window{Flavor: Created, Base: base, Size: size, Unit: unit})
}

// New returns a window of any other flavor. A dynamic one has size 0 and unit 1.
func New(ctx context.Context, c *comm.Comm, flavor Flavor, size, unit int) (*Window, error) {
	return open(ctx, c, &Window{Flavor: flavor, Size: size, Unit: unit})
}

func open(ctx context.Context, c *comm.Comm, w *Window) (*Window, error) {
	switch {
	case c.Check() != nil:
		return nil, c.Check()
	case c.Remote != nil:
		return nil, fault.New(fault.Comm, "an intercommunicator cannot have a window")
	case w.Size < 0:
		return nil, fault.New(fault.Size, "the size is %d", w.Size)
	case w.Unit <= 0:
		return nil, fault.New(fault.Disp, "the displacement unit is %d", w.Unit)
	case w.Flavor == Created && w.Base == nil && w.Size > 0:
		return nil, fault.New(fault.Arg, "the base of %d bytes is null", w.Size)
	case w.Flavor == Shared && !c.Shared && c.Size() > 1:
		return nil, fault.New(fault.RMAShared, "the ranks do not all share memory")
	}
	id := c.NextID()
	w.comm = comm.New(c.Process, id, "window", c.Local, nil)
	for i, ch := range []*engine.Channel{&w.orders, &w.payloads} {
		*ch = engine.Channel{ID: uint64(id.With(^uint64(i))), Peers: c.Local, Rank: c.Rank(), Name: "window", Whole: &w.comm.Collectives}
	}
	w.targets = make([]atomic.Pointer[target], c.Size())
	if w.pollMask = 1023; c.Engine.Crowded {
		w.pollMask = 15
	}
	w.server.window, w.holder = w, uint32(c.Rank())+1
	w.server.Service = c.Engine.Serve(&w.orders, &w.payloads, w.server.answer)
	err := w.introduce(ctx, c)
	if err == nil && w.Flavor == Shared {
		err = w.shareOut(ctx, c)
	}
	if err != nil {
		return nil, errors.Join(err, w.release())
	}
	return w, nil
}

// introduce gets this rank's memory, and exchanges cards.
func (w *Window) introduce(ctx context.Context, c *comm.Comm) error {
	own := card{Size: w.Size, Unit: w.Unit}
	words, err := w.allocate(int(unsafe.Sizeof(locks{})))
	if err == nil {
		w.locks = (*locks)(words)
		own.Locks, _ = c.Engine.Share(unsafe.Slice((*byte)(words), 1))
		if w.Flavor == Allocated && w.Size > 0 {
			w.Base, err = w.allocate(w.Size)
		}
	}
	if err == nil && w.Base != nil {
		own.Block, own.Offset = c.Engine.Share(unsafe.Slice((*byte)(w.Base), w.Size))
	}
	own.Failure = fault.ClassOf(err)
	w.cards = make([]card, c.Size())
	w.cards[c.Rank()] = own
	block := datatype.Buffer{Ptr: unsafe.Pointer(&w.cards[0]), Count: int(unsafe.Sizeof(own)), Type: datatype.Byte}
	if err := coll.Do(ctx, c, &coll.Call{Kind: plan.Allgather, InPlace: true, Recv: block}); err != nil {
		return err
	}
	if rank := slices.IndexFunc(w.cards, func(c card) bool { return c.Failure != fault.Success }); err == nil && rank >= 0 {
		return fault.New(w.cards[rank].Failure, "rank %d cannot have its %d bytes", rank, w.cards[rank].Size)
	}
	return err
}

// shareOut has rank 0 allocate the parts of all ranks, end to end.
func (w *Window) shareOut(ctx context.Context, c *comm.Comm) error {
	total := 0
	for i := range w.cards {
		w.cards[i].Offset = total
		if total += w.cards[i].Size; total < 0 {
			return fault.New(fault.NoMem, "the sizes add up to more than any memory")
		}
	}
	var start unsafe.Pointer
	block := new(uint64)
	if c.Rank() == 0 {
		if start, _ = w.allocate(max(total, 1)); start != nil { // else all ranks see block 0
			*block, _ = c.Engine.Share(unsafe.Slice((*byte)(start), 1))
		}
	}
	err := coll.Do(ctx, c, &coll.Call{Kind: plan.Bcast, Recv: datatype.Buffer{Ptr: unsafe.Pointer(block), Count: 1, Type: datatype.Uint64}})
	if err == nil && *block == 0 {
		err = fault.New(fault.NoMem, "rank 0 cannot have the %d bytes of all ranks", total)
	}
	if err == nil && c.Rank() != 0 {
		start, err = w.reach(*block, max(total, 1))
	}
	if err != nil {
		return err
	}
	w.whole = start
	w.Base = w.partOfWhole(c.Rank())
	return nil
}

func (w *Window) partOfWhole(rank int) unsafe.Pointer {
	if w.cards[rank].Size == 0 {
		return nil
	}
	return unsafe.Add(w.whole, w.cards[rank].Offset)
}

func (w *Window) allocate(n int) (unsafe.Pointer, error) {
	block, err := w.comm.Engine.Alloc(n)
	if err != nil {
		return nil, err
	}
	w.owned = append(w.owned, block)
	return unsafe.Pointer(unsafe.SliceData(block)), nil
}

func (w *Window) reach(id uint64, n int) (unsafe.Pointer, error) {
	block, err := w.comm.Engine.Local.Map(id, n)
	if err != nil {
		return nil, err
	}
	w.mapped = append(w.mapped, block)
	return unsafe.Pointer(unsafe.SliceData(block.Bytes)), nil
}

// Comm returns a communicator of the window's ranks, which the caller must not use for messages.
func (w *Window) Comm() *comm.Comm { return w.comm }

// known returns the target for a rank that has been met, and otherwise nil.
func (w *Window) known(rank int) *target {
	if uint(rank) < uint(len(w.targets)) {
		return w.targets[rank].Load()
	}
	return nil
}

func (w *Window) target(rank int) (*target, error) {
	if t := w.known(rank); t != nil {
		return t, nil
	}
	return w.meet(rank)
}

// meet maps what it can of a rank's memory. Without that, orders do as well.
func (w *Window) meet(rank int) (*target, error) {
	if uint(rank) >= uint(len(w.targets)) {
		return nil, fault.New(fault.Rank, "rank %d is not between 0 and %d", rank, len(w.targets)-1)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.comm.Check() != nil {
		return nil, errClosed()
	}
	if t := w.targets[rank].Load(); t != nil {
		return t, nil
	}
	t := &target{rank: rank, card: w.cards[rank]}
	if rank == w.comm.Rank() {
		t.locks, t.base, t.direct = w.locks, w.Base, true
	} else if w.comm.Engine.Local.Reaches(w.comm.Local.Peer(rank)) {
		words, _ := w.reach(t.card.Locks, int(unsafe.Sizeof(locks{})))
		switch t.locks = (*locks)(words); {
		case t.locks == nil:
		case w.Flavor == Shared:
			t.base, t.direct = w.partOfWhole(rank), true
		case t.card.Block != 0 && t.card.Size > 0:
			if start, err := w.reach(t.card.Block, t.card.Offset+t.card.Size); err == nil {
				t.base, t.direct = unsafe.Add(start, t.card.Offset), true
			}
		}
	}
	if t.base != nil {
		t.memory = unsafe.Slice((*byte)(t.base), t.card.Size)
	}
	w.targets[rank].Store(t)
	return t, nil
}

func errClosed() error { return fault.New(fault.Win, "the window is closed") }

// Query returns a rank's part, with size 0 if this rank cannot load and store there. For
// ProcNull it is that of the lowest rank that has any.
func (w *Window) Query(rank int) (base unsafe.Pointer, size, unit int, err error) {
	if w.Flavor == Dynamic {
		return nil, 0, 0, fault.New(fault.RMAFlavor, "a dynamic window has no memory to ask for")
	}
	if rank == comm.ProcNull {
		rank = max(slices.IndexFunc(w.cards, func(c card) bool { return c.Size > 0 }), 0)
	}
	t, err := w.target(rank)
	if err != nil {
		return nil, 0, 0, err
	}
	if !t.direct {
		return nil, 0, t.card.Unit, nil
	}
	return t.base, t.card.Size, t.card.Unit, nil
}

// Close frees the window and the memory that it allocated. It waits for all ranks, and
// frees it even if that fails.
func (w *Window) Close(ctx context.Context) error {
	if err := w.checkIdle(); err != nil {
		return err
	}
	return errors.Join(w.settleAndMeet(ctx), w.release())
}

func (w *Window) release() error {
	w.server.Stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	errs := []error{w.comm.Close()}
	for i := range w.targets {
		w.targets[i].Store(nil)
	}
	for _, block := range w.mapped {
		w.comm.Engine.Local.Unmap(block)
	}
	for _, block := range w.owned {
		errs = append(errs, w.comm.Engine.Free(unsafe.Pointer(unsafe.SliceData(block))))
	}
	w.mapped, w.owned = nil, nil
	return errors.Join(errs...)
}
