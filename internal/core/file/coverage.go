package file

import (
	"math/bits"
	"slices"

	"github.com/tutti-mpi/tutti/internal/datatype"
)

// A coverage is room for a map of a chunk, with a bit for each grain that some strip covers.
// Adding up sizes would not do, since an overlap can hide a gap.
type coverage []uint64

// runs visits, in order, the longest runs of bytes that the strips cover together.
func (c *coverage) runs(lists [][]datatype.Strip, visit func(from, to int)) {
	multiples, end := 0, 0
	for _, strips := range lists {
		for _, s := range strips {
			multiples, end = multiples|s.Offset|s.Size|s.Stride, max(end, s.End())
		}
	}
	if end == 0 {
		return
	}
	shift := bits.TrailingZeros(uint(multiples)) // a grain is the greatest power of two that divides all
	words := end>>shift/64 + 1                   // so the last bit stays clear
	*c = slices.Grow((*c)[:0], words)[:words]
	clear(*c)
	for _, strips := range lists {
		for _, s := range strips {
			c.mark(s.Offset>>shift, s.Size>>shift, s.Count, s.Stride>>shift)
		}
	}
	for from := c.next(0, 0); from >= 0; {
		to := c.next(from, ^uint64(0))
		visit(from<<shift, to<<shift)
		from = c.next(to, 0)
	}
}

func (c *coverage) mark(first, size, count, stride int) {
	words := *c
	for ; count > 0; count, first = count-1, first+stride {
		for at, left := uint(first), uint(size); left > 0; {
			n := min(left, 64-at%64)
			words[at/64] |= ^uint64(0) >> ((64 - n) % 64) << (at % 64)
			at, left = at+n, left-n
		}
	}
}

// next returns the first bit from the given one on that differs from those of skip, or -1.
func (c *coverage) next(from int, skip uint64) int {
	mask := ^uint64(0) << (from % 64)
	for i := from / 64; i < len(*c); i, mask = i+1, ^uint64(0) {
		if word := ((*c)[i] ^ skip) & mask; word != 0 {
			return 64*i + bits.TrailingZeros64(word)
		}
	}
	return -1
}
