package datatype

// fewRuns is the most runs of bytes that a node lists outright.
const fewRuns = 16

// A piece is size packed bytes, the first of which lies at offset.
type piece struct {
	offset, size int
	node         *node // where the bytes lie; nil if they are one run
}

// A node places packed bytes relative to the first of them, so every address computed on the
// way to a byte is that of some data, and never points outside the user's object.
// It has one of three shapes:
//
//   - strided: count copies of item, stride apart;
//   - scattered: copies of item, one at each of offsets;
//   - mixed: different pieces, one at each of offsets.
type node struct {
	item          piece // its offset is zero
	count, stride int
	offsets       []int

	starts []int   // mixed: where each piece starts in the packed stream, and then the size
	nodes  []*node // mixed: each piece's node; nil if all are runs

	few []piece // all the node's runs, if there are at most fewRuns
}

// repeat returns count copies of p, stride apart.
func repeat(p piece, count, stride int) piece {
	whole := piece{offset: p.offset, size: count * p.size}
	switch {
	case whole.size == 0:
		return piece{}
	case count == 1:
		return p
	case p.node == nil && stride == p.size:
		return whole
	}
	if inner := p.node; inner != nil && inner.offsets == nil && stride == inner.count*inner.stride {
		p, count, stride = inner.item, count*inner.count, inner.stride
	}
	p.offset = 0
	whole.node = &node{item: p, count: count, stride: stride}
	if count <= fewRuns {
		copies := make([]piece, count)
		for i := range copies {
			copies[i] = p.at(i * stride)
		}
		whole.node.few = listRuns(copies, 0)
	}
	return whole
}

// join returns the pieces, none of them empty, one after another in the simplest shape.
func join(pieces []piece) piece {
	if len(pieces) == 0 {
		return piece{}
	}
	// Equal pieces copy faster than unequal ones, so merging has to save a good many.
	if equal := alike(pieces); !equal || pieces[0].node == nil {
		if merged := coalesce(pieces); !equal || 4*len(merged) <= len(pieces) || alike(merged) {
			pieces = merged
		}
	}
	first := pieces[0]
	if len(pieces) == 1 {
		return first
	}
	n := &node{offsets: make([]int, len(pieces)), few: listRuns(pieces, first.offset)}
	for i, p := range pieces {
		n.offsets[i] = p.offset - first.offset
	}
	if !alike(pieces) {
		return piece{offset: first.offset, size: n.fillMixed(pieces), node: n}
	}
	if evenlySpaced(n.offsets) {
		return repeat(first, len(pieces), n.offsets[1])
	}
	n.item = first.at(0)
	return piece{offset: first.offset, size: len(pieces) * first.size, node: n}
}

// fillMixed records unequal pieces and returns their total size.
func (n *node) fillMixed(pieces []piece) int {
	n.starts = make([]int, len(pieces)+1)
	for i, p := range pieces {
		n.starts[i+1] = n.starts[i] + p.size
		if p.node != nil {
			if n.nodes == nil {
				n.nodes = make([]*node, len(pieces))
			}
			n.nodes[i] = p.node
		}
	}
	return n.starts[len(pieces)]
}

// coalesce opens up the pieces that have few runs, and merges runs that touch.
func coalesce(pieces []piece) []piece {
	merged := make([]piece, 0, len(pieces))
	add := func(p piece) {
		if len(merged) > 0 {
			last := &merged[len(merged)-1]
			if p.node == nil && last.node == nil && last.offset+last.size == p.offset {
				last.size += p.size
				return
			}
		}
		merged = append(merged, p)
	}
	for _, p := range pieces {
		if p.node == nil || p.node.few == nil {
			add(p)
			continue
		}
		for _, run := range p.node.few {
			add(run.at(p.offset + run.offset))
		}
	}
	return merged
}

// listRuns returns the runs of the pieces relative to origin, or nil if they are not few.
func listRuns(pieces []piece, origin int) []piece {
	if len(pieces) > fewRuns {
		return nil
	}
	runs := coalesce(pieces)
	for i := range runs {
		if runs[i].node != nil || i == fewRuns {
			return nil
		}
		runs[i].offset -= origin
	}
	return runs
}

func alike(pieces []piece) bool {
	for _, p := range pieces[1:] {
		if p.size != pieces[0].size || p.node != pieces[0].node {
			return false
		}
	}
	return true
}

func evenlySpaced(offsets []int) bool {
	for i := 2; i < len(offsets); i++ {
		if offsets[i]-offsets[i-1] != offsets[1]-offsets[0] {
			return false
		}
	}
	return true
}

func (p piece) at(offset int) piece {
	p.offset = offset
	return p
}
