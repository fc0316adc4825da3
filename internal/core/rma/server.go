package rma

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/reduce"
	"github.com/tutti-mpi/tutti/internal/sys"
)

// A server carries out the orders that come to this rank. It runs with the engine's lock.
type server struct {
	*engine.Service
	window   *Window
	refused  map[int]bool // the origins that have to be told of an access out of range
	kernels  map[[2]uint8]*reduce.Kernel
	verdict  [1]byte
	old      []byte
	operand  []byte
	regionMu sync.Mutex
	regions  [][]byte // of a dynamic window
}

// keptBytes bounds the temporary memory that a window keeps between accesses.
const keptBytes = 1 << 20

func resize(kept *[]byte, n int) []byte {
	if n > keptBytes {
		return make([]byte, n)
	}
	*kept = slices.Grow((*kept)[:0], n)
	return (*kept)[:n]
}

func (s *server) answer(origin int, message []byte) {
	w := s.window
	o, count, t, payload, ok := parseOrder(message)
	if ok && o.verb >= flush {
		s.synchronize(origin, o)
		return
	}
	var place datatype.Buffer
	if ok {
		place, ok = w.locate(o.offset, count, t)
	}
	if !ok {
		if s.refused == nil {
			s.refused = map[int]bool{}
		}
		s.refused[origin] = true
	}
	switch {
	case t == nil: // it made no sense
	case o.payload() <= inlineUpTo:
		s.access(origin, o, place, payload)
	case o.verb == put && ok:
		s.Receive(place, origin, operandTag, nil)
	default:
		operand, late := resize(&s.operand, o.payload()), o
		latePlace := place
		s.Receive(datatype.Bytes(operand), origin, operandTag, func() { s.access(origin, late, latePlace, operand) })
	}
}

// access carries out an order whose payload is at hand. The place is empty if it is refused.
func (s *server) access(origin int, o order, place datatype.Buffer, payload []byte) {
	w := s.window
	reply := place
	switch {
	case place.Count == 0 || o.verb == get:
	case o.verb == put:
		place.Unpack(0, payload)
	default:
		s.lockUpdate()
		if o.verb != accumulate {
			reply = datatype.Bytes(resize(&s.old, o.size))
			datatype.Copy(reply, place)
		}
		modify(place, o.verb, operations[o.op], s.kernel(o), payload)
		w.locks.update.Store(0)
	}
	if o.verb == get || o.verb == fetch || o.verb == swap {
		s.Send(reply, origin, replyTag)
	}
}

// lockUpdate takes this rank's update lock, once it is free or its holder is gone.
func (s *server) lockUpdate() {
	w := s.window
	for word := &w.locks.update; ; sys.Yield() {
		if holder := word.Load(); (holder == 0 || s.Lost(int(holder)-1)) && word.CompareAndSwap(holder, w.holder) {
			return
		}
	}
}

// kernel returns the loop for an order's operation and kind of element, if there is one.
func (s *server) kernel(o order) *reduce.Kernel {
	key := [2]uint8{o.op, uint8(o.kind)}
	k, known := s.kernels[key]
	if !known {
		for _, t := range datatype.Predefined() {
			if k == nil && t.Kind() == o.kind && t.Size() > 0 {
				k, _ = operations[o.op].For(t) // another type of the kind may suit it
			}
		}
		if s.kernels == nil {
			s.kernels = map[[2]uint8]*reduce.Kernel{}
		}
		s.kernels[key] = k
	}
	return k
}

// modify does the writing half of an accumulate, fetch or swap. The caller holds the
// target's update lock.
func modify(place datatype.Buffer, v verb, op *reduce.Op, k *reduce.Kernel, payload []byte) {
	data, dense := place.Contiguous()
	switch {
	case v == swap:
		if half := len(payload) / 2; string(data) == string(payload[half:]) {
			copy(data, payload[:half])
		}
	case op == reduce.Replace:
		place.Unpack(0, payload)
	case op == reduce.NoOp || k == nil || len(payload) == 0:
	case dense:
		k.Apply(unsafe.Pointer(&data[0]), unsafe.Pointer(&data[0]), unsafe.Pointer(&payload[0]), len(payload)/k.Unit*k.Unit)
	default:
		packed := make([]byte, len(payload))
		place.Pack(packed, 0)
		modify(datatype.Bytes(packed), v, op, k, payload)
		place.Unpack(0, packed)
	}
}

func (s *server) synchronize(origin int, o order) {
	w := s.window
	s.verdict[0] = byte(fault.Success)
	if o.verb == lock {
		if !w.locks.tryLock(o.offset == exclusive) {
			s.verdict[0] = byte(fault.Pending)
		}
	} else if s.refused[origin] {
		s.verdict[0] = byte(fault.RMARange)
		delete(s.refused, origin)
	}
	if o.verb == unlock {
		w.locks.unlock(o.offset == exclusive)
	}
	s.Send(datatype.Bytes(s.verdict[:]), origin, replyTag)
}

func (l *locks) tryLock(alone bool) bool {
	for {
		holders := l.epoch.Load()
		want := holders + 1
		if alone {
			want = exclusive
		}
		if holders == exclusive || alone && holders != 0 {
			return false
		}
		if l.epoch.CompareAndSwap(holders, want) {
			return true
		}
	}
}

func (l *locks) unlock(alone bool) {
	if alone {
		l.epoch.Store(0)
	} else {
		l.epoch.Add(-1)
	}
}

// locate returns count items at an offset of this rank's part, if they lie within it.
func (w *Window) locate(offset, count int, t *datatype.Type) (datatype.Buffer, bool) {
	low, high, ok := span(offset, count, t)
	if !ok || count == 0 || t.Size() == 0 {
		return datatype.Buffer{}, false
	}
	if w.Flavor != Dynamic {
		if low < 0 || high > w.Size {
			return datatype.Buffer{}, false
		}
		return at(w.Base, offset, count, t), true
	}
	// A type's runs may lie in different regions.
	s := &w.server
	s.regionMu.Lock()
	defer s.regionMu.Unlock()
	if !s.attached(low, high) {
		for item := 0; item < count && ok; item++ {
			t.Runs(func(start, n int) {
				start += offset + item*t.Extent()
				ok = ok && s.attached(start, start+n)
			})
		}
	}
	if !ok {
		return datatype.Buffer{}, false
	}
	return at(nil, offset, count, t), true
}

// at returns the buffer at an offset from base. Its origin may lie outside the window,
// where a Go pointer must not, and is then moved into the type.
func at(base unsafe.Pointer, offset, count int, t *datatype.Type) datatype.Buffer {
	if t.TrueLB() == 0 {
		return datatype.Buffer{Ptr: unsafe.Add(base, offset), Count: count, Type: t}
	}
	moved, _ := datatype.Hindexed([]int{count}, []int{offset}, t) // span has ruled out overflow
	return datatype.Buffer{Ptr: base, Count: 1, Type: moved}
}

func addressOf(region []byte) int { return int(uintptr(unsafe.Pointer(unsafe.SliceData(region)))) }

func (s *server) search(address int) (int, bool) {
	return slices.BinarySearchFunc(s.regions, address, func(r []byte, address int) int { return addressOf(r) - address })
}

// attached reports whether the bytes from low to high lie in regions.
func (s *server) attached(low, high int) bool {
	i, found := s.search(low)
	if !found {
		i--
	}
	for ; i >= 0 && i < len(s.regions) && addressOf(s.regions[i]) <= low; i++ {
		if low = max(low, addressOf(s.regions[i])+len(s.regions[i])); low >= high {
			return true
		}
	}
	return false
}

// Attach exposes memory in a dynamic window.
func (w *Window) Attach(region []byte) error {
	if w.Flavor != Dynamic {
		return fault.New(fault.RMAFlavor, "only a dynamic window takes attached memory")
	}
	s := &w.server
	s.regionMu.Lock()
	defer s.regionMu.Unlock()
	start := addressOf(region)
	i, _ := s.search(start)
	if len(region) > 0 && (s.attached(start, start+1) || i < len(s.regions) && addressOf(s.regions[i]) < start+len(region) && len(s.regions[i]) > 0) {
		return fault.New(fault.RMAAttach, "the %d bytes at %#x overlap memory that is attached", len(region), start)
	}
	s.regions = slices.Insert(s.regions, i, region)
	return nil
}

// Detach withdraws the memory that was attached at an address.
func (w *Window) Detach(address uintptr) error {
	s := &w.server
	s.regionMu.Lock()
	defer s.regionMu.Unlock()
	i, found := s.search(int(address))
	if !found {
		return fault.New(fault.RMAAttach, "no memory is attached at %#x", address)
	}
	s.regions = slices.Delete(s.regions, i, i+1)
	return nil
}
