package engine

// A key is an envelope, or a pattern for one: peer may be AnySource and tag AnyTag.
type key struct {
	channel   uint64
	peer, tag int32
}

// The patterns that an envelope can match are numbered by their wildcards.
const (
	wildPeer = 1
	wildTag  = 2
	patterns = 4
)

func (k key) pattern() (p int) {
	if k.peer == AnySource {
		p = wildPeer
	}
	if k.tag == AnyTag {
		p |= wildTag
	}
	return p
}

func (k key) widen(pattern int) key {
	if pattern&wildPeer != 0 {
		k.peer = AnySource
	}
	if pattern&wildTag != 0 {
		k.tag = AnyTag
	}
	return k
}

// A node links its owner into a table.
type node[T any] struct {
	key        key
	next, prev *node[T] // the circle of nodes with this key, oldest first
	chain      *node[T] // in the oldest, the oldest of the bucket's next key
	owner      *T
}

// A table holds a queue for each key. All its operations take constant time and allocate
// only to grow.
type table[T any] struct {
	buckets []*node[T]
	keys    int
}

// find returns the link that points to the oldest node with the key, or the nil link at
// the end of its bucket.
func (t *table[T]) find(k key) **node[T] {
	hash := (k.channel ^ uint64(uint32(k.peer))<<32 ^ uint64(uint32(k.tag))) * 0x9e3779b97f4a7c15
	link := &t.buckets[(hash>>32)*uint64(len(t.buckets))>>32]
	for *link != nil && (*link).key != k {
		link = &(*link).chain
	}
	return link
}

func (t *table[T]) oldest(k key) *node[T] {
	if t.keys == 0 {
		return nil
	}
	return *t.find(k)
}

func (t *table[T]) push(n *node[T], k key) {
	if 2*t.keys >= len(t.buckets) {
		t.grow()
	}
	n.key = k
	link := t.find(k)
	if first := *link; first != nil {
		n.next, n.prev = first, first.prev
		first.prev.next, first.prev = n, n
		return
	}
	n.next, n.prev, n.chain = n, n, nil
	*link = n
	t.keys++
}

func (t *table[T]) remove(n *node[T]) { t.unlink(t.find(n.key), n) }

// unlink removes n, given what find returns for its key.
func (t *table[T]) unlink(link **node[T], n *node[T]) {
	if n.next == n {
		*link = n.chain
		t.keys--
		return
	}
	if *link == n {
		*link, n.next.chain = n.next, n.chain
	}
	n.prev.next, n.next.prev = n.next, n.prev
}

func (t *table[T]) grow() {
	old := t.buckets
	t.buckets = make([]*node[T], max(16, 4*len(old)))
	for _, n := range old {
		for n != nil {
			rest := n.chain
			n.chain = nil
			*t.find(n.key) = n
			n = rest
		}
	}
}
