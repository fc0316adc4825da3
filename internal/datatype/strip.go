package datatype

import (
	"slices"
	"unsafe"
)

// A Strip is Count runs of Size bytes, the first at Offset and each Stride after the last.
type Strip struct{ Offset, Size, Count, Stride int }

// Len returns the number of bytes in the runs.
func (s Strip) Len() int { return s.Size * s.Count }

// End returns the offset just past the last run.
func (s Strip) End() int { return s.Offset + (s.Count-1)*s.Stride + s.Size }

// Pack copies the runs of mem to the start of dst. The stride must not be negative.
func (s Strip) Pack(dst, mem []byte) { s.move(packing, mem, dst) }

// Unpack is the reverse of Pack.
func (s Strip) Unpack(mem, src []byte) { s.move(unpacking, mem, src) }

func (s Strip) move(d direction, mem, packed []byte) {
	first := unsafe.Pointer(unsafe.SliceData(mem[s.Offset:s.End()]))
	if s.Count == 1 {
		d.run(first, packed[:s.Size])
	} else {
		d.repeated(piece{size: s.Size}, s.Stride, nil, first, 0, packed[:s.Len()])
	}
}

// Strips visits, in order, the places of n bytes from the given offset in the packed stream
// of any number of items. The first item is at displacement base. No strip is empty.
func (t *Type) Strips(base, from, n int, visit func(Strip)) {
	switch {
	case n == 0:
	case t.Dense():
		visit(Strip{base + t.first + from, n, 1, 0})
	default:
		repeatedStrips(t.layout(), t.extent, nil, base+t.first, from, n, visit)
	}
}

func (p *node) strips(base, from, n int, visit func(Strip)) {
	switch {
	case p == nil:
		visit(Strip{base + from, n, 1, 0})
	case p.starts == nil:
		repeatedStrips(p.item, p.stride, p.offsets, base, from, n, visit)
	default:
		i, _ := slices.BinarySearch(p.starts, from+1)
		for i--; n > 0; i++ {
			var inner *node
			if p.nodes != nil {
				inner = p.nodes[i]
			}
			some := min(n, p.starts[i+1]-from)
			inner.strips(base+p.offsets[i], from-p.starts[i], some, visit)
			from, n = from+some, n-some
		}
	}
}

// repeatedStrips walks copies of item, which lie at offsets or, if that is nil, stride apart.
func repeatedStrips(item piece, stride int, offsets []int, base, from, n int, visit func(Strip)) {
	for i, skip := from/item.size, from%item.size; n > 0; skip = 0 {
		at := base + i*stride
		if offsets != nil {
			at = base + offsets[i]
		}
		if count := n / item.size; count > 1 && skip == 0 && offsets == nil && item.node == nil {
			visit(Strip{at, item.size, count, stride})
			i, n = i+count, n-count*item.size
			continue
		}
		some := min(n, item.size-skip)
		item.node.strips(at, skip, some, visit)
		i, n = i+1, n-some
	}
}
