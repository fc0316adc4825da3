package reduce

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

const (
	// stageBytes is how much of an operand is laid out at a time, if an item is no larger.
	// Two stages fit the first-level cache.
	stageBytes = 16 << 10
	// stageAlign suits every basic type.
	stageAlign = 16
	// MaxGaps is the most bytes that may lie between the data of one item under a user's
	// function. The function sees items as they lie in memory, so the gaps need addresses too.
	MaxGaps = 4 << 30
	// maxBound is how many types' kernels an operation remembers.
	maxBound = 16
)

// A Func is a user's operation in MPI's form: it sets inout to in op inout, for count items of
// the type that handle stands for.
//
// The operands are addresses, valid during the call. They are not pointers because the origin of
// a type may lie outside its data, where a Go pointer must not.
type Func func(in, inout uintptr, count int, handle any)

type userOp struct {
	apply       Func
	commutative bool
	bound       atomic.Pointer[[]*binding] // the most recent first
}

// New returns the operation that apply defines. It must be associative.
func New(apply Func, commutative bool) *Op {
	return &Op{name: "a user's operation", user: &userOp{apply: apply, commutative: commutative}}
}

// Elementwise returns a kernel that sets each T in dst to combine(left, right).
// T must hold no pointers.
func Elementwise[T any](combine func(left, right T) T, commutative bool) *Kernel {
	return &Kernel{
		Apply: func(dst, left, right unsafe.Pointer, bytes int) { each(dst, left, right, bytes, combine) },
		Unit:  sizeOf[T](), Commutative: commutative, User: true,
	}
}

// A binding applies a user's function to one type.
type binding struct {
	Kernel
	apply  Func
	t      *datatype.Type
	handle any
	batch  int                    // the most items in a stage
	idle   atomic.Pointer[stages] // taken during a call, so that concurrent calls make their own
}

// stages hold a batch of each operand, laid out as the type says.
type stages struct {
	in, inout unsafe.Pointer
	items     int
	origin    int // from the start of a stage to the origin of its first item
}

func (u *userOp) kernel(t *datatype.Type, handle any) (*Kernel, error) {
	var known []*binding
	if bound := u.bound.Load(); bound != nil {
		known = *bound
	}
	for _, b := range known {
		if b.t == t && b.handle == handle {
			return &b.Kernel, nil
		}
	}
	if gaps := t.TrueExtent() - t.Size(); gaps > MaxGaps {
		return nil, fault.New(fault.Type, "%v has %d bytes of gaps, and a user's operation allows %d", t, gaps, MaxGaps)
	}
	b := &binding{apply: u.apply, t: t, handle: handle, batch: 1}
	if t.Extent() > 0 && t.Size() > 0 {
		b.batch = max(1, stageBytes/t.Extent())
	}
	b.Kernel = Kernel{Apply: b.run, Unit: t.Size(), Commutative: u.commutative, User: true}
	bound := append([]*binding{b}, known[:min(len(known), maxBound-1)]...)
	u.bound.Store(&bound)
	return &b.Kernel, nil
}

func (b *binding) run(dst, left, right unsafe.Pointer, bytes int) {
	if bytes == 0 {
		return
	}
	if dst != left && b.usable(dst) && b.usable(left) {
		if dst != right {
			copy(span(dst, bytes), span(right, bytes))
		}
		b.call(left, dst, -b.t.TrueLB(), bytes/b.Unit)
		return
	}
	s := b.idle.Swap(nil)
	if items := min(b.batch, bytes/b.Unit); s == nil || s.items < items {
		s = b.newStages(items)
	}
	for done := 0; done < bytes; done += b.batch * b.Unit {
		count := min(b.batch, (bytes-done)/b.Unit)
		size := count * b.Unit
		in, inout := datatype.Buffer{Ptr: s.in, Count: count, Type: b.t}, datatype.Buffer{Ptr: s.inout, Count: count, Type: b.t}
		in.UnpackAt(s.origin, 0, span(unsafe.Add(left, done), size))
		inout.UnpackAt(s.origin, 0, span(unsafe.Add(right, done), size))
		b.call(s.in, s.inout, s.origin, count)
		inout.PackAt(s.origin, span(unsafe.Add(dst, done), size), 0)
	}
	b.idle.Store(s)
}

// usable reports whether packed bytes at p are also items as the user's function expects them.
func (b *binding) usable(p unsafe.Pointer) bool {
	return b.t.Dense() && (int(uintptr(p))-b.t.TrueLB())&(b.t.Align()-1) == 0
}

// call runs the function on operands that are not on a goroutine's stack. Those of Apply never
// are, since the compiler cannot see through a function value.
func (b *binding) call(in, inout unsafe.Pointer, origin, count int) {
	b.apply(uintptr(in)+uintptr(origin), uintptr(inout)+uintptr(origin), count, b.handle)
	runtime.KeepAlive(in)
	runtime.KeepAlive(inout)
}

// newStages covers an item's bounds as well as its data, when they are near, because a
// function may assign whole C structs, padding included.
func (b *binding) newStages(items int) *stages {
	t := b.t
	low, high := t.TrueLB(), t.TrueLB()+t.TrueExtent()
	low = max(min(low, t.LB()), low-stageBytes)
	high = min(max(high, t.LB()+t.Extent()), high+stageBytes)
	low &^= stageAlign - 1
	size := (high - low + (items-1)*t.Extent() + stageAlign - 1) &^ (stageAlign - 1)
	memory := make([]byte, 2*size+stageAlign)
	start := int(-uintptr(unsafe.Pointer(&memory[0])) % stageAlign)
	return &stages{in: unsafe.Pointer(&memory[start]), inout: unsafe.Pointer(&memory[start+size]), items: items, origin: -low}
}
