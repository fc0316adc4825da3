package datatype

// A Scale describes types as they lie in a file whose basic types have other sizes than in
// memory, and no alignment. It is not safe for concurrent use.
type Scale struct {
	basic func(*Type) int
	sizes map[*Type]int
	types map[*Type]*Type
}

// NewScale returns the scale that gives each basic type the positive size that basic returns.
func NewScale(basic func(*Type) int) *Scale {
	return &Scale{basic, map[*Type]int{}, map[*Type]*Type{}}
}

// Size returns the number of bytes in one item.
func (s *Scale) Size(t *Type) int {
	size, known := s.sizes[t]
	if known || t.size == 0 {
		return size
	}
	if len(t.parts) == 0 {
		size = s.basic(t)
	}
	for _, p := range t.parts {
		size += p.count * s.Size(p.of)
	}
	s.sizes[t] = size
	return size
}

// Native returns the size in memory of the whole elements in the first bytes of a stream of t.
func (s *Scale) Native(t *Type, bytes int) int {
	native, _ := t.convert(bytes, s.Size, (*Type).Size)
	return native
}

// Type returns a type of bytes with t's layout in the file. As the standard has it, displacements
// that were given in items follow the new sizes, and those given in bytes stay.
func (s *Scale) Type(t *Type) (scaled *Type, err error) {
	if scaled = s.types[t]; scaled == nil {
		scaled, err = s.rebuild(t)
		s.types[t] = scaled
	}
	return scaled, err
}

func (s *Scale) rebuild(t *Type) (*Type, error) {
	r := t.recipe
	if r == nil && t.size == 0 {
		return t, nil
	}
	if r == nil || len(r.types) == 0 && r.combiner != CombinerStruct || r.combiner == CombinerValueIndex {
		return Contiguous(s.Size(t), Byte)
	}
	old := make([]*Type, len(r.types))
	for i := range old {
		var err error
		if old[i], err = s.Type(r.types[i]); err != nil {
			return nil, err
		}
	}
	switch a := r.args; r.combiner {
	case CombinerContiguous:
		return Contiguous(a[0], old[0])
	case CombinerVector:
		return Vector(a[0], a[1], a[2], old[0])
	case CombinerHvector:
		return Hvector(a[0], a[1], a[2], old[0])
	case CombinerIndexed, CombinerIndexedBlock:
		return indexed(r.combiner, a[1:len(a)-a[0]], a[len(a)-a[0]:], old[0].extent, old)
	case CombinerHindexed, CombinerHindexedBlock, CombinerStruct:
		return indexed(r.combiner, a[1:len(a)-a[0]], a[len(a)-a[0]:], 1, old)
	case CombinerResized:
		return Resized(old[0], a[0], a[1])
	case CombinerSubarray:
		n := a[0]
		return Subarray(a[1:][:n], a[1+n:][:n], a[1+2*n:][:n], Order(a[len(a)-1]), old[0])
	case CombinerDarray:
		n := a[2]
		axes := make([]Axis, n)
		for i := range axes {
			axes[i] = Axis{a[3+i], Distribution(a[3+n+i]), a[3+2*n+i], a[3+3*n+i]}
		}
		return Darray(a[0], a[1], axes, Order(a[len(a)-1]), old[0])
	default:
		return old[0], nil
	}
}
