package datatype

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// A model is a type as the standard defines it: a list of every element and marker.
type model struct {
	t          *Type
	story      string
	entries    []entry
	lbs, ubs   []int // the explicit markers
	lb, extent int
}

type entry struct {
	at    int
	basic *Type
}

func basicModel(t *Type) model {
	m := model{t: t, story: t.name, extent: t.extent}
	switch t {
	case LowerBound:
		m.lbs = []int{0}
	case UpperBound:
		m.ubs = []int{0}
	case ShortInt:
		m.entries = []entry{{0, Short}, {4, Int}}
	case DoubleInt:
		m.entries = []entry{{0, Double}, {8, Int}}
	default:
		m.entries = []entry{{0, t}}
	}
	return m
}

// A placement is one copy of a type within another.
type placement struct {
	at  int
	old model
}

func place(list []placement, at, count int, old model) []placement {
	for i := range count {
		list = append(list, placement{at + i*old.extent, old})
	}
	return list
}

func combine(placements []placement, padded bool) model {
	var m model
	var lows, highs []int
	align := 1
	for _, p := range placements {
		for _, e := range p.old.entries {
			m.entries = append(m.entries, entry{p.at + e.at, e.basic})
			align = max(align, e.basic.align)
		}
		for _, lb := range p.old.lbs {
			m.lbs = append(m.lbs, p.at+lb)
		}
		for _, ub := range p.old.ubs {
			m.ubs = append(m.ubs, p.at+ub)
		}
		if len(p.old.entries)+len(p.old.lbs)+len(p.old.ubs) > 0 {
			lows, highs = append(lows, p.at+p.old.lb), append(highs, p.at+p.old.lb+p.old.extent)
		}
	}
	if lows == nil {
		return m
	}
	if m.lbs != nil {
		lows = m.lbs
	}
	if m.ubs != nil {
		highs = m.ubs
	}
	m.lb = slices.Min(lows)
	m.extent = slices.Max(highs) - m.lb
	for padded && m.ubs == nil && m.extent > 0 && m.extent%align != 0 {
		m.extent++
	}
	return m
}

func (m model) resized(lb, extent int) model {
	m.lbs, m.ubs, m.lb, m.extent = []int{lb}, []int{lb + extent}, lb, extent
	return m
}

// addresses returns the displacement of every byte in the stream of count items.
func (m model) addresses(count int) []int {
	var addresses []int
	for i := range count {
		for _, e := range m.entries {
			for b := range e.basic.size {
				addresses = append(addresses, i*m.extent+e.at+b)
			}
		}
	}
	return addresses
}

// An inventor makes random types together with their models.
type inventor struct{ *rand.Rand }

func (r inventor) between(low, high int) int { return low + r.IntN(high-low+1) }

// count is mostly small, and at times large enough for the vector loops.
func (r inventor) count(old model) int {
	if len(old.entries) < 20 && r.IntN(3) == 0 {
		return r.between(5, 80)
	}
	return r.between(0, 4)
}

func (r inventor) invent(depth int) model {
	if depth == 0 {
		basics := []*Type{Byte, Byte, Short, Int, Long, Double, CDoubleComplex, ShortInt, DoubleInt}
		return basicModel(basics[r.IntN(len(basics))])
	}
	old := r.invent(depth - 1)
	if len(old.entries) > 500 {
		return old
	}
	m, t, err := []func(model) (model, *Type, error){
		r.contiguous, r.vector, r.vector, r.indexed, r.indexed, r.structure, r.resized, r.subarray, r.darray,
	}[r.IntN(9)](old)
	if err != nil {
		panic(err)
	}
	m.t, m.story = t, fmt.Sprintf("%d%v(%s)", t.recipe.combiner, t.recipe.args, old.story)
	return m
}

func (r inventor) contiguous(old model) (model, *Type, error) {
	count := r.count(old)
	if count == 1 {
		t, err := Dup(old.t)
		return old, t, err
	}
	t, err := Contiguous(count, old.t)
	return combine(place(nil, 0, count, old), false), t, err
}

func (r inventor) vector(old model) (model, *Type, error) {
	count, length, stride := r.count(old), r.between(0, 5), r.between(-3, 8)
	construct, unit := Vector, old.extent
	if r.IntN(3) == 0 {
		construct, unit, stride = Hvector, 1, stride*old.extent+r.between(0, 3)
	}
	var list []placement
	for i := range count {
		list = place(list, i*stride*unit, length, old)
	}
	t, err := construct(count, length, stride, old.t)
	return combine(list, false), t, err
}

func (r inventor) indexed(old model) (model, *Type, error) {
	form, length := r.IntN(4), r.between(0, 5)
	unit, scale := old.extent, 1
	if form%2 == 1 {
		unit, scale = 1, old.extent
	}
	var lengths, displacements []int
	next := r.between(-5, 5)
	for range r.count(old) {
		if form < 2 {
			length = r.between(0, 5)
		}
		lengths, displacements = append(lengths, length), append(displacements, next*scale)
		next += length + r.between(0, 2)
	}
	if r.IntN(3) == 0 {
		slices.Reverse(lengths)
		slices.Reverse(displacements)
	}
	var list []placement
	for i, displacement := range displacements {
		list = place(list, displacement*unit, lengths[i], old)
	}
	var t *Type
	var err error
	if form < 2 {
		t, err = []func([]int, []int, *Type) (*Type, error){Indexed, Hindexed}[form](lengths, displacements, old.t)
	} else {
		t, err = []func(int, []int, *Type) (*Type, error){IndexedBlock, HindexedBlock}[form-2](length, displacements, old.t)
	}
	return combine(list, false), t, err
}

func (r inventor) structure(old model) (model, *Type, error) {
	var lengths, displacements []int
	var types []*Type
	var list []placement
	next := r.between(-8, 8)
	for range r.between(0, 5) {
		field, length := []model{old, old, r.invent(0), r.invent(1), basicModel(LowerBound), basicModel(UpperBound)}[r.IntN(4+2*(r.IntN(4)/3))], r.between(0, 3)
		lengths, displacements, types = append(lengths, length), append(displacements, next), append(types, field.t)
		list = place(list, next, length, field)
		next += length*field.extent + r.between(0, 1)*r.between(0, 9)
	}
	t, err := Struct(lengths, displacements, types)
	return combine(list, true), t, err
}

func (r inventor) resized(old model) (model, *Type, error) {
	lb, extent := r.between(-8, 8), []int{old.extent + r.between(0, 9), old.t.size, -old.extent, 0}[r.IntN(4)]
	t, err := Resized(old.t, lb, extent)
	return old.resized(lb, extent), t, err
}

// selected returns the model of those items of an array whose every index is kept.
func selected(sizes []int, order Order, old model, keep func(dimension, index int) bool) model {
	total := 1
	for _, size := range sizes {
		total *= size
	}
	var list []placement
	for position := range total {
		kept, rest := true, position
		for dimension := range sizes {
			if order == OrderC {
				dimension = len(sizes) - 1 - dimension
			}
			kept = kept && keep(dimension, rest%sizes[dimension])
			rest /= sizes[dimension]
		}
		if kept {
			list = place(list, position*old.extent, 1, old)
		}
	}
	return combine(list, false).resized(0, total*old.extent)
}

func (r inventor) order() Order { return []Order{OrderC, OrderFortran}[r.IntN(2)] }

func (r inventor) subarray(old model) (model, *Type, error) {
	var sizes, subsizes, starts []int
	for range r.between(1, 3) {
		size := r.between(1, 6)
		subsize := r.between(r.IntN(8)/7^1, size)
		sizes, subsizes, starts = append(sizes, size), append(subsizes, subsize), append(starts, r.between(0, size-subsize))
	}
	order := r.order()
	t, err := Subarray(sizes, subsizes, starts, order, old.t)
	return selected(sizes, order, old, func(d, i int) bool { return starts[d] <= i && i < starts[d]+subsizes[d] }), t, err
}

func (r inventor) darray(old model) (model, *Type, error) {
	var axes []Axis
	var sizes, blocks, coordinates []int
	size, rank := 1, 0
	for range r.between(1, 2) {
		axis := Axis{Size: r.between(1, 11), Distribution: DistributeNone + Distribution(r.IntN(3)), Block: DefaultBlock, Processes: r.between(1, 3)}
		block := (axis.Size + axis.Processes - 1) / axis.Processes
		switch axis.Distribution {
		case DistributeNone:
			axis.Processes, block = 1, axis.Size
		case DistributeCyclic:
			block = 1
		}
		if r.IntN(2) == 0 {
			block += r.IntN(3)
			axis.Block = block
		}
		coordinate := r.IntN(axis.Processes)
		size, rank = size*axis.Processes, rank*axis.Processes+coordinate
		axes, sizes, blocks, coordinates = append(axes, axis), append(sizes, axis.Size), append(blocks, block), append(coordinates, coordinate)
	}
	order := r.order()
	t, err := Darray(size, rank, axes, order, old.t)
	return selected(sizes, order, old, func(d, i int) bool { return i/blocks[d]%axes[d].Processes == coordinates[d] }), t, err
}
