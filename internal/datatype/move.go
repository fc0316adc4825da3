package datatype

import (
	"slices"
	"unsafe"
)

const (
	// tileItems is how many items of few runs are copied a run at a time. Their cache lines must
	// stay in the first-level cache from one run to the next.
	tileItems = 64
	// sliceBytes bounds one stay in assembly, where a goroutine cannot be preempted.
	sliceBytes = 256 << 10
)

// A direction says whether bytes go to the packed stream or come from it.
//
// Its methods walk a layout. In each, mem is the address of the layout's first packed byte, and
// packed is the part of the layout's stream that begins at from. It is never empty.
type direction bool

const (
	packing   direction = false
	unpacking direction = true
)

func (d direction) run(mem unsafe.Pointer, packed []byte) {
	if d == packing {
		copy(packed, unsafe.Slice((*byte)(mem), len(packed)))
	} else {
		copy(unsafe.Slice((*byte)(mem), len(packed)), packed)
	}
}

func (d direction) node(n *node, mem unsafe.Pointer, from int, packed []byte) {
	switch {
	case n == nil:
		d.run(unsafe.Add(mem, from), packed)
	case n.starts == nil:
		d.repeated(n.item, n.stride, n.offsets, mem, from, packed)
	default:
		d.mixed(n, mem, from, packed)
	}
}

// repeated walks copies of item, which lie at offsets or, if that is nil, stride apart.
func (d direction) repeated(item piece, stride int, offsets []int, mem unsafe.Pointer, from int, packed []byte) {
	i, skip := 0, 0
	if from > 0 {
		i, skip = from/item.size, from%item.size
	}
	for len(packed) > 0 {
		offset := i * stride
		if offsets != nil {
			offset = offsets[i]
		}
		count, n := 1, min(item.size-skip, len(packed))
		if n == item.size && (item.node == nil || item.node.few != nil) {
			count = max(1, min(len(packed), sliceBytes)/item.size)
			n = count * item.size
		}
		switch {
		case count == 1:
			d.node(item.node, unsafe.Add(mem, offset), skip, packed[:n])
		case offsets != nil:
			d.listedItems(item, mem, offsets[i:i+count], packed[:n])
		default:
			d.items(item, unsafe.Add(mem, offset), stride, packed[:n], count)
		}
		i, skip, packed = i+count, 0, packed[n:]
	}
}

// items moves count whole items of one or few runs each. It takes the same run of many items in
// one loop, where taking an item at a time would choose a loop for every run.
func (d direction) items(item piece, mem unsafe.Pointer, stride int, packed []byte, count int) {
	i := d.squeezed(item, mem, stride, unsafe.Pointer(&packed[0]), count)
	if item.node == nil && i < count {
		d.strided(unsafe.Add(mem, i*stride), stride, unsafe.Pointer(&packed[i*item.size]), item.size, item.size, count-i)
		return
	}
	for ; i < count; i += tileItems {
		start := i * item.size
		for _, run := range item.node.few {
			d.strided(unsafe.Add(mem, i*stride+run.offset), stride, unsafe.Pointer(&packed[start]), item.size, run.size, min(tileItems, count-i))
			start += run.size
		}
	}
}

// listedItems is items for those that lie at offsets.
func (d direction) listedItems(item piece, mem unsafe.Pointer, offsets []int, packed []byte) {
	if item.node == nil {
		d.scattered(mem, offsets, unsafe.Pointer(&packed[0]), item.size, item.size)
		return
	}
	for i := 0; i < len(offsets); i += tileItems {
		start := i * item.size
		for _, run := range item.node.few {
			d.scattered(unsafe.Add(mem, run.offset), offsets[i:min(i+tileItems, len(offsets))], unsafe.Pointer(&packed[start]), item.size, run.size)
			start += run.size
		}
	}
}

func (d direction) mixed(n *node, mem unsafe.Pointer, from int, packed []byte) {
	i := n.pieceAt(from)
	for len(packed) > 0 {
		skip, next := from-n.starts[i], i+1
		size := min(n.starts[next]-from, len(packed))
		switch {
		case n.nodes != nil:
			d.node(n.nodes[i], unsafe.Add(mem, n.offsets[i]), skip, packed[:size])
		case skip > 0 || size >= min(len(packed), sliceBytes):
			d.run(unsafe.Add(mem, n.offsets[i]+skip), packed[:size])
		default:
			next = n.pieceAt(from + min(len(packed), sliceBytes))
			size = n.starts[next] - from
			d.runs(mem, n.offsets[i:next], n.starts[i:next+1], packed[:size])
		}
		i, from, packed = next, from+size, packed[size:]
	}
}

// pieceAt returns the index of the piece of a mixed node that holds the given packed byte,
// or the number of pieces for the end of the stream.
func (n *node) pieceAt(from int) int {
	switch from {
	case 0:
		return 0
	case n.starts[len(n.offsets)]:
		return len(n.offsets)
	}
	i, exact := slices.BinarySearch(n.starts, from)
	if !exact {
		i--
	}
	return i
}
