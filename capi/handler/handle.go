package handler

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// An object is embedded in everything that the program can hold a handle to.
type object struct {
	handle     uint32 // valid while refs is positive
	refs       int    // how many times the handle was given out and not yet freed
	predefined bool
}

func (o *object) header() *object { return o }

// word returns the handle as a callback receives it.
func (o *object) word() int { return int(int32(o.handle)) }

// An answerer is an object whose rank and size the C library may report by itself.
type answerer interface {
	answer() (rank, size int)
}

// firstDynamic is the index of the first handle that is made at run time.
// Both ABIs reserve those below 4096, and the next would share their answers with predefined ones.
const firstDynamic = 4096 + 768

// maxHandles is how many objects of one kind can have handles: an index has 26 bits.
const maxHandles = 1<<26 - firstDynamic

// A handleSpace is the numbering of one kind of handle.
type handleSpace struct {
	base  uint32 // the handle of slot 0
	null  uint32
	names constants
	class fault.Class
	width int // of a handle in C
}

func (s *handleSpace) prepare(kind uint32, names constants, class fault.Class) {
	*s = handleSpace{kind<<26 + firstDynamic, uint32(names[0].value()), names, class, abi.handleWidth}
	if abi.mpich {
		s.base |= 1 << 31
	}
}

// invalid explains why the argument called name is no use.
func (s *handleSpace) invalid(word int, name string) error {
	c, predefined := s.names.find(int(uint32(word)))
	switch {
	case !predefined:
		return fault.New(s.class, "%s is %#x, which was freed or never was such a handle", name, uint32(word))
	case uint32(word) == s.null:
		return fault.New(s.class, "%s is %s", name, c.name)
	case library.Finalized.Load() != 0:
		return fault.New(s.class, "%s is %s, but MPI_Finalize has been called", name, c.name)
	}
	return fault.New(s.class, "%s is %s, but MPI_Init has not been called", name, c.name)
}

// write stores a handle in the program's memory.
func (s *handleSpace) write(at address, handle uint32) { at.set(s.width, int(int32(handle))) }

// answerKey spreads handles so that no two predefined ones of a kind share their low byte.
func answerKey(handle uint32) uint32 { return handle ^ handle>>24&0xc0 }

// A table maps one kind of handle to objects. Looking up takes no lock.
type table[T any, P interface {
	*T
	header() *object
}] struct {
	handleSpace
	predefined [256]struct {
		handle atomic.Uint32
		object atomic.Pointer[T]
	}
	slots   atomic.Pointer[[]atomic.Pointer[T]]
	answers *[bridge.Answers]bridge.Answer // nil for most kinds

	mu     sync.Mutex // guards the rest, and the objects' headers
	used   uint32     // slots below this have been handed out
	vacant []uint32
}

// The tables.
var (
	comms       table[Comm, *Comm]
	errhandlers table[Errhandler, *Errhandler]
	groups      table[Group, *Group]
	infos       table[Info, *Info]
	messages    table[Message, *Message]
	ops         table[Op, *Op]
	sessions    table[Session, *Session]
	types       table[Type, *Type]
)

// find returns the object that a handle stands for, or nil.
func (t *table[T, P]) find(word int) *T {
	handle := uint32(word)
	if entry := &t.predefined[uint8(answerKey(handle))]; entry.handle.Load() == handle {
		return entry.object.Load()
	}
	if slots := t.slots.Load(); slots != nil && handle-t.base < uint32(len(*slots)) {
		return (*slots)[handle-t.base].Load()
	}
	return nil
}

// get returns the object of the argument called name.
func (t *table[T, P]) get(word int, name string) (*T, error) {
	if found := t.find(word); found != nil {
		return found, nil
	}
	return nil, t.invalid(word, name)
}

// getOrNull is get, but gives nil for the null handle.
func (t *table[T, P]) getOrNull(word int, name string) (*T, error) {
	if uint32(word) == t.null {
		return nil, nil
	}
	return t.get(word, name)
}

// getToFree is get for an object that is about to be freed. Of the predefined ones, only
// error handlers and the empty group may be, since calls return them like any other.
func (t *table[T, P]) getToFree(word int, name string) (*T, error) {
	if c, ok := t.names.find(int(uint32(word))); ok && t.class != fault.Errhandler && t.class != fault.Group {
		return nil, fault.New(t.class, "%s is %s, which cannot be freed", name, c.name)
	}
	return t.get(word, name)
}

// load returns the objects of the first n handles in an array.
func (t *table[T, P]) load(a array, n int) ([]*T, error) {
	if err := a.check(n); err != nil {
		return nil, err
	}
	found := make([]*T, n)
	for i := range found {
		if found[i] = t.find(a.get(i)); found[i] == nil {
			return nil, t.invalid(a.get(i), a.element(i))
		}
	}
	return found, nil
}

// define makes a predefined handle, given as the program knows it, stand for o.
func (t *table[T, P]) define(handle int, o P) {
	*o.header() = object{handle: uint32(handle), refs: 1, predefined: true}
	entry := &t.predefined[uint8(answerKey(uint32(handle)))]
	entry.object.Store(o)
	entry.handle.Store(uint32(handle))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.publish(o)
}

// undefine ends the life of a predefined object.
func (t *table[T, P]) undefine(o P) {
	t.predefined[uint8(answerKey(o.header().handle))].object.Store(nil)
	t.withdraw(o.header().handle)
}

// hold returns a handle for o, which stays valid until a matching release.
func (t *table[T, P]) hold(o P) uint32 {
	header := o.header()
	if header.predefined {
		return header.handle
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if header.refs++; header.refs == 1 {
		slot := t.takeSlot()
		header.handle = t.base + slot
		(*t.slots.Load())[slot].Store(o)
		t.publish(o)
	}
	return header.handle
}

func (t *table[T, P]) takeSlot() uint32 {
	if last := len(t.vacant) - 1; last >= 0 {
		slot := t.vacant[last]
		t.vacant = t.vacant[:last]
		return slot
	}
	makeRoom(&t.slots, t.used)
	t.used++
	return t.used - 1
}

// makeRoom grows a table's slots, if need be, to include the given one.
// Readers of the old slots still find every handle that they can know of.
func makeRoom[T any](slots *atomic.Pointer[[]atomic.Pointer[T]], slot uint32) {
	var old []atomic.Pointer[T]
	if current := slots.Load(); current != nil {
		old = *current
	}
	if int(slot) < len(old) {
		return
	}
	if slot == maxHandles {
		die(fmt.Sprintf("more than %d handles of one kind are in use", maxHandles), 1)
	}
	grown := make([]atomic.Pointer[T], min(2*len(old)+64, maxHandles))
	for i := range old {
		grown[i].Store(old[i].Load())
	}
	slots.Store(&grown)
}

// put gives the program a handle for o, or the null handle for nil.
func (t *table[T, P]) put(at address, o P) {
	if o == nil {
		t.write(at, t.null)
		return
	}
	t.write(at, t.hold(o))
}

// release undoes one hold or put. The object itself lives while anything uses it.
func (t *table[T, P]) release(o P) {
	header := o.header()
	if header.predefined {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if header.refs--; header.refs == 0 {
		t.withdraw(header.handle)
		(*t.slots.Load())[header.handle-t.base].Store(nil)
		t.vacant = append(t.vacant, header.handle-t.base)
	}
}

// publish lets the C library answer for o, unless another object has taken its entry.
func (t *table[T, P]) publish(o P) {
	known, ok := any(o).(answerer)
	if !ok {
		return
	}
	handle := o.header().handle
	if entry := &t.answers[answerKey(handle)%bridge.Answers]; entry.Handle.Load() == 0 {
		rank, size := known.answer()
		entry.Rank, entry.Size = int32(rank), int64(size)
		entry.Handle.Store(handle)
	}
}

func (t *table[T, P]) withdraw(handle uint32) {
	if t.answers != nil {
		t.answers[answerKey(handle)%bridge.Answers].Handle.CompareAndSwap(handle, 0)
	}
}
