package rma

import (
	"encoding/binary"
	"math/bits"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/reduce"
)

// A verb is what an order asks of its target.
type verb uint8

const (
	put        verb = iota
	get             // replies with the data
	accumulate      // by op
	fetch           // replies with the data, and then accumulates
	swap            // replies with the data; its payload is the new value, then the expected one
	flush           // replies with the class of the first failure since the last flush
	lock            // replies whether it got the lock; offset is what to add to the lock word
	unlock          // likewise; replies as flush does
)

// The tags of a window's payload channel.
const (
	operandTag = iota // too large for its order
	replyTag
	postTag
	completeTag
)

// inlineUpTo is the size of the largest payload that travels inside its order.
const inlineUpTo = 4 << 10

// operations numbers the operations of an accumulate.
var operations = [...]*reduce.Op{
	reduce.Sum, reduce.Replace, reduce.NoOp, reduce.Prod, reduce.Min, reduce.Max, reduce.Land, reduce.Lor,
	reduce.Lxor, reduce.Band, reduce.Bor, reduce.Bxor, reduce.MinLoc, reduce.MaxLoc,
}

// An order is one access or step of synchronization. On the wire it is a few bytes and
// varints; then, unless the data is one run, its layout; then the payload if that is small.
type order struct {
	verb   verb
	op     uint8
	kind   datatype.Kind
	offset int // in the target's part, in bytes
	size   int // of the packed data
}

// payload returns how many bytes the origin supplies.
func (o order) payload() int {
	switch {
	case o.verb == swap:
		return 2 * o.size
	case o.verb == put || (o.verb == accumulate || o.verb == fetch) && operations[o.op] != reduce.NoOp:
		return o.size
	}
	return 0
}

func appendInts(b []byte, values ...int) []byte {
	for _, v := range values {
		b = binary.AppendVarint(b, int64(v))
	}
	return b
}

// appendTo encodes the order for count items of a type, which is nil for one run.
func (o order) appendTo(b []byte, count int, t *datatype.Type) []byte {
	b = appendInts(append(b, byte(o.verb), o.op, byte(o.kind)), o.offset, o.size)
	if t == nil {
		return appendInts(b, 0)
	}
	// The layout is a list of series of equal runs, evenly spaced.
	b = appendInts(b, count, t.Extent())
	var runs, first, size, stride int
	t.Runs(func(offset, n int) {
		if runs == 1 && n == size {
			stride = offset - first
		} else if n != size || offset != first+runs*stride {
			if runs > 0 {
				b = appendInts(b, runs, first, size, stride)
			}
			runs, first, size, stride = 0, offset, n, 0
		}
		runs++
	})
	return appendInts(b, runs, first, size, stride, 0)
}

type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) int() int {
	v, n := binary.Varint(d.rest)
	if n <= 0 {
		d.bad = true
		return 0
	}
	d.rest = d.rest[n:]
	return int(v)
}

// parseOrder returns an order, where its data lies from its offset, and its inline payload.
func parseOrder(message []byte) (o order, count int, t *datatype.Type, payload []byte, ok bool) {
	if len(message) < 3 || verb(message[0]) > unlock || int(message[1]) >= len(operations) {
		return o, 0, nil, nil, false
	}
	d := decoder{rest: message[3:]}
	o = order{verb(message[0]), message[1], datatype.Kind(message[2]), d.int(), d.int()}
	if count = d.int(); count == 0 {
		count, t = o.size, datatype.Byte
	} else {
		t = d.layout()
	}
	if d.bad || t == nil || count < 0 || o.size < 0 || o.size > 1<<60 {
		return o, 0, nil, nil, false
	}
	high, size := bits.Mul(uint(count), uint(t.Size()))
	inline := o.payload()
	if inline > inlineUpTo {
		inline = 0
	}
	return o, count, t, d.rest, high == 0 && size == uint(o.size) && len(d.rest) == inline
}

func (d *decoder) layout() *datatype.Type {
	extent := d.int()
	var lengths, offsets []int
	var types []*datatype.Type
	for runs := d.int(); runs != 0; runs = d.int() {
		first, length, stride := d.int(), d.int(), d.int()
		series := datatype.Byte
		if runs != 1 {
			var err error
			if series, err = datatype.Hvector(runs, length, stride, datatype.Byte); err != nil {
				return nil
			}
			length = 1
		}
		lengths, offsets, types = append(lengths, length), append(offsets, first), append(types, series)
	}
	t, err := datatype.Struct(lengths, offsets, types)
	if err == nil {
		t, _ = datatype.Resized(t, 0, extent) // nil on failure
	}
	return t
}

// span returns the bytes that count items at an offset touch. It reports false on overflow.
func span(offset, count int, t *datatype.Type) (low, high int, ok bool) {
	const limit = 1 << 60
	overflow, reach := bits.Mul(uint(count-1), uint(max(t.Extent(), -t.Extent())))
	if overflow != 0 || reach|uint(max(offset, -offset))|uint(max(t.TrueLB(), -t.TrueLB()))|uint(t.TrueExtent()) >= limit {
		return 0, 0, false
	}
	low, high = offset+t.TrueLB(), offset+t.TrueLB()+t.TrueExtent()
	if t.Extent() < 0 {
		return low - int(reach), high, true
	}
	return low, high + int(reach), true
}

func outOfRange(rank, low, high, size int) error {
	err := fault.New(fault.RMARange, "bytes %d to %d of rank %d, which exposes %d", low, high, rank, size)
	err.Peer = rank
	return err
}
