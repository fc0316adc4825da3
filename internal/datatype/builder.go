package datatype

import (
	"math"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// MaxDepth is how deeply derived types may nest.
const MaxDepth = 10000

// checked is integer arithmetic that remembers an overflow.
type checked struct{ overflow bool }

func (c *checked) add(a, b int) int {
	sum := a + b
	c.overflow = c.overflow || (sum > a) != (b > 0)
	return sum
}

func (c *checked) sub(a, b int) int {
	difference := a - b
	c.overflow = c.overflow || (difference < a) != (b > 0)
	return difference
}

func (c *checked) mul(a, b int) int {
	product := a * b
	small := int(int32(a)) == a && int(int32(b)) == b
	c.overflow = c.overflow || !small && a != 0 && (product/a != b || a == -1 && b == math.MinInt)
	return product
}

// A bound is the lowest or highest of some displacements. Marked ones outrank the others.
type bound struct {
	at            int
	found, marked bool
}

func (b *bound) include(at int, marked, beyond bool) {
	if !b.found || marked && !b.marked || marked == b.marked && beyond {
		*b = bound{at: at, found: true, marked: marked}
	}
}

func (b *bound) lower(at int, marked bool) { b.include(at, marked, at < b.at) }
func (b *bound) raise(at int, marked bool) { b.include(at, marked, at > b.at) }

// A builder gathers the blocks of a new type.
type builder struct {
	*checked
	t                      Type
	lb, ub, trueLB, trueUB bound
	pieces                 []piece
	layouts                map[repetition]piece // equal blocks share their nodes, so that join sees them as alike
}

// A repetition is count items of a type, stride apart.
type repetition struct {
	count, stride int
	of            *Type
}

// block appends count items of old, the first at displacement and each stride after the last.
func (b *builder) block(displacement, count, stride int, old *Type) {
	if count == 0 || old.size == 0 && !old.markedLB && !old.markedUB {
		return
	}
	reach := b.mul(count-1, stride)
	low, high := b.add(displacement, min(reach, 0)), b.add(displacement, max(reach, 0))
	b.lb.lower(b.add(low, old.lb), old.markedLB)
	b.ub.raise(b.add(high, old.lb+old.extent), old.markedUB)
	if old.size == 0 {
		return
	}
	b.trueLB.lower(b.add(low, old.trueLB), false)
	b.trueUB.raise(b.add(high, old.trueLB+old.trueExtent), false)
	b.extendSignature(count, old)
	if b.overflow {
		return
	}
	b.pieces = append(b.pieces, b.layOut(repetition{count, stride, old}).at(displacement+old.first))
}

func (b *builder) layOut(r repetition) piece {
	p, known := b.layouts[r]
	if !known {
		p = repeat(r.of.layout(), r.count, r.stride)
		if p.node != r.of.node {
			if b.layouts == nil {
				b.layouts = map[repetition]piece{}
			}
			b.layouts[r] = p
		}
	}
	return p
}

func (b *builder) extendSignature(count int, old *Type) {
	t := &b.t
	if t.size == 0 {
		t.kind = old.kind
	} else if t.kind != old.kind {
		t.kind = Opaque
	}
	t.size = b.add(t.size, b.mul(count, old.size))
	t.elements += count * old.elements
	t.external += count * old.external
	t.align = max(t.align, old.align)
	if len(old.parts) == 1 {
		count, old = count*old.parts[0].count, old.parts[0].of
	}
	if last := len(t.parts) - 1; last >= 0 && t.parts[last].of == old {
		t.parts[last].count += count
	} else {
		t.parts = append(t.parts, part{count, old})
	}
}

// resize replaces the bounds with marked ones.
func (b *builder) resize(lb, extent int) {
	b.lb = bound{at: lb, found: true, marked: true}
	b.ub = bound{at: b.add(lb, extent), found: true, marked: true}
}

// pad rounds the extent up to the alignment, as a C compiler does for a struct.
func (b *builder) pad() {
	if b.ub.marked || b.t.align == 0 {
		return
	}
	if excess := b.sub(b.ub.at, b.lb.at) % b.t.align; excess > 0 {
		b.ub.at = b.add(b.ub.at, b.t.align-excess)
	}
}

// build returns the type, which means nothing after an overflow.
func (b *builder) build() *Type {
	t := b.t
	t.lb, t.extent = b.lb.at, b.sub(b.ub.at, b.lb.at)
	t.markedLB, t.markedUB = b.lb.marked, b.ub.marked
	t.trueLB, t.trueExtent = b.trueLB.at, b.sub(b.trueUB.at, b.trueLB.at)
	t.align = max(t.align, 1)
	if b.overflow {
		return &t
	}
	whole := join(b.pieces)
	t.first, t.node = whole.offset, whole.node
	switch {
	case t.size == 0 || t.node == nil && t.extent == t.size:
		t.runLimit = math.MaxInt
	case t.node == nil:
		t.runLimit = 1
	}
	return &t
}

// finish returns the type that a constructor was asked for with the given arguments.
func (b *builder) finish(combiner Combiner, args []int, types ...*Type) (*Type, error) {
	t := b.build()
	if b.overflow {
		return nil, fault.New(fault.Arg, "the size or a bound of the new type does not fit in 64 bits")
	}
	for _, old := range types {
		t.depth = max(t.depth, old.depth+1)
	}
	if t.depth > MaxDepth {
		return nil, fault.New(fault.Type, "types may nest at most %d deep", MaxDepth)
	}
	t.recipe = &recipe{combiner: combiner, args: args, types: types}
	return t, nil
}

func newBuilder() *builder { return &builder{checked: new(checked)} }

// inner returns count items of old, stride apart, as a type for use in the one being built.
func (b *builder) inner(count, stride int, old *Type) *Type {
	inner := builder{checked: b.checked}
	inner.block(0, count, stride, old)
	return inner.build()
}
