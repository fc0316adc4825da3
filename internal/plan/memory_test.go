package plan

import (
	"fmt"
	"slices"
	"sort"
)

// A term is an expression over the ranks' inputs. Equal terms are one pointer, so two ranks
// hold the same bits exactly when they hold the same term.
type term struct {
	left, right *term // nil in one rank's input
	ranks       []int // the operands, from left to right
}

type terms struct {
	inputs map[int]*term
	sums   map[[2]*term]*term
}

func (t *terms) input(rank int) *term {
	if t.inputs[rank] == nil {
		t.inputs[rank] = &term{ranks: []int{rank}}
	}
	return t.inputs[rank]
}

func (t *terms) sum(left, right *term) *term {
	key := [2]*term{left, right}
	if t.sums[key] == nil {
		t.sums[key] = &term{left, right, slices.Concat(left.ranks, right.ranks)}
	}
	return t.sums[key]
}

func (t *term) String() string {
	if t.left == nil {
		return fmt.Sprint(t.ranks[0])
	}
	return fmt.Sprintf("(%v %v)", t.left, t.right)
}

// A run is n bytes: a term, applied to the ranks' inputs from the offset origin on.
type run struct {
	term      *term
	origin, n int
}

// A value is the content of a span.
type value []run

func (v value) len() (n int) {
	for _, r := range v {
		n += r.n
	}
	return n
}

func (v value) append(r run) value {
	if last := len(v) - 1; last >= 0 && v[last].term == r.term && v[last].origin+v[last].n == r.origin {
		v[last].n += r.n
		return v
	}
	return append(v, r)
}

// A memory holds runs by offset, at a cost that does not depend on their lengths. What lies
// between them is garbage.
type memory []extent

type extent struct {
	off int
	run
}

func (e extent) end() int { return e.off + e.n }

func (e extent) clip(lo, hi int) extent {
	lo, hi = max(lo, e.off), min(hi, e.end())
	return extent{lo, run{e.term, e.origin + lo - e.off, hi - lo}}
}

// after returns the first extent that ends beyond off.
func (m memory) after(off int) int {
	return sort.Search(len(m), func(i int) bool { return m[i].end() > off })
}

func (m memory) read(off, n int) (v value, ok bool) {
	for i, end := m.after(off), off+n; off < end; i++ {
		if i == len(m) || m[i].off > off {
			return nil, false
		}
		e := m[i].clip(off, end)
		v, off = v.append(e.run), e.end()
	}
	return v, true
}

func (m *memory) write(off int, v value) {
	for _, r := range v {
		old := *m
		lo, hi := old.after(off), old.after(off+r.n)
		fresh := make([]extent, 0, 3)
		if lo < len(old) && old[lo].off < off {
			fresh = append(fresh, old[lo].clip(old[lo].off, off))
		}
		fresh = append(fresh, extent{off, r})
		off += r.n
		if hi < len(old) && old[hi].off < off {
			fresh = append(fresh, old[hi].clip(off, old[hi].end()))
			hi++
		}
		*m = slices.Replace(old, lo, hi, fresh...)
	}
}

func overlap(a, b Span) bool {
	return a.Area == b.Area && a.Rank == b.Rank && max(a.Off, b.Off) < min(a.Off+a.Len, b.Off+b.Len)
}
