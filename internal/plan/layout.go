package plan

// A layout says where each rank's block lies in one of the caller's buffers. It may be
// narrowed to the same slice of every block, which is how algorithms that stage blocks in
// Scratch keep it bounded.
type layout struct {
	area       Area
	n          int    // blocks
	each       int    // the length of a block, if list is nil
	list       []Span // irregular blocks
	off, width int    // the slice; a width of 0 is the whole block
}

// layoutIn returns the blocks of an area: list for the irregular kinds, else equal ones.
func layoutIn(area Area, s *Shape, list []Span) layout {
	_, n := s.peers()
	return layout{area: area, n: n, each: s.Bytes, list: list}
}

// sends returns the irregular blocks to send, or nil for a regular kind; recvs is alike.
func sends(s *Shape, v *Blocks) []Span {
	if !s.Kind.Irregular() {
		return nil
	}
	return v.Send
}

func recvs(s *Shape, v *Blocks) []Span {
	if !s.Kind.Irregular() {
		return nil
	}
	return v.Recv
}

// Irregular reports whether plans of the kind depend on Blocks.
func (k Kind) Irregular() bool {
	switch k {
	case Gatherv, Scatterv, Allgatherv, Alltoallv, ReduceScatter, Neighbor:
		return true
	}
	return false
}

func (l *layout) at(i int) Span {
	off, n := i*l.each, l.each
	if l.list != nil {
		off, n = l.list[i].Off, l.list[i].Len
	}
	if l.width > 0 {
		off, n = off+l.off, max(0, min(n-l.off, l.width))
	}
	return l.area.Span(off, n)
}

// packed returns where block i starts when the blocks are laid end to end.
func (l *layout) packed(i int) int {
	if l.list == nil {
		return i * l.at(0).Len
	}
	sum := 0
	for j := range i {
		sum += l.at(j).Len
	}
	return sum
}

// stage returns a span for the blocks laid end to end: the buffer itself if they lie so.
func (b *Builder) stage(l *layout) Span {
	if l.list == nil && l.at(0).Len == l.each {
		return l.area.Span(0, l.n*l.each)
	}
	return b.Temp(l.packed(l.n))
}

// staged calls move with each block but one, and its place in stage.
func (l *layout) staged(stage Span, except int, move func(block, place Span)) {
	off := 0
	for i := range l.n {
		block := l.at(i)
		if i != except {
			move(block, stage.Sub(off, block.Len))
		}
		off += block.Len
	}
}

// slices narrows l to successive slices of the given width until all blocks are covered,
// and calls body, which must end its round, for each. Slices that look alike share a Repeat.
func (b *Builder) slices(l *layout, width int, body func()) {
	base := b.Scratch
	for off := 0; ; {
		l.off, l.width = 0, 0
		shortest := 0 // of what is left of the blocks
		for i := range l.n {
			if left := l.at(i).Len - off; left > 0 && (shortest == 0 || left < shortest) {
				shortest = left
			}
		}
		if shortest == 0 {
			return
		}
		times := max(shortest/width, 1)
		l.off, l.width = off, width
		b.reusing(base, func() { b.Repeat(times, width, body) })
		off += times * width
	}
}

// A bound returns the offset at which part i of a span starts, and the span's length for i
// past the last part.
type bound func(i int) int

// between returns parts lo to hi-1 of a span.
func (at bound) between(s Span, lo, hi int) Span {
	off := at(lo)
	return s.Sub(off, at(hi)-off)
}

// evenCut is the bound of n bytes cut into near-equal parts at multiples of unit.
func evenCut(i, parts, n, unit int) int {
	unit = max(unit, 1)
	units := n / unit
	return (units/parts*i + min(i, units%parts)) * unit
}
