package datatype

// Runs calls visit with the displacement and length of each run of bytes in one item, in
// the order of the packed stream.
func (t *Type) Runs(visit func(offset, size int)) { t.layout().runs(visit) }

func (p piece) runs(visit func(offset, size int)) {
	switch n := p.node; {
	case p.size == 0:
	case n == nil:
		visit(p.offset, p.size)
	case n.offsets == nil:
		for i := range n.count {
			n.item.at(p.offset + i*n.stride).runs(visit)
		}
	default:
		for i, offset := range n.offsets {
			part := n.item
			if n.starts != nil {
				if part = (piece{size: n.starts[i+1] - n.starts[i]}); n.nodes != nil {
					part.node = n.nodes[i]
				}
			}
			part.at(p.offset + offset).runs(visit)
		}
	}
}
