package reduce

import (
	"math/bits"
	"unsafe"
)

// A soft number is one for which Go has no operators.
type soft[T any] interface {
	Add(T) T
	Mul(T) T
	Neg() T
	Less(T) bool
	IsNaN() bool
}

func each[T any](dst, left, right unsafe.Pointer, bytes int, combine func(a, b T) T) {
	for i := 0; i < bytes; i += sizeOf[T]() {
		*at[T](dst, i) = combine(*at[T](left, i), *at[T](right, i))
	}
}

func sumSoft[T soft[T]](dst, left, right unsafe.Pointer, bytes int) {
	each(dst, left, right, bytes, T.Add)
}

func prodSoft[T soft[T]](dst, left, right unsafe.Pointer, bytes int) {
	each(dst, left, right, bytes, T.Mul)
}

func prodSoftComplex[T soft[T]](dst, left, right unsafe.Pointer, bytes int) {
	each(dst, left, right, bytes, func(a, b [2]T) [2]T {
		return [2]T{a[0].Mul(b[0]).Add(a[1].Mul(b[1]).Neg()), a[0].Mul(b[1]).Add(a[1].Mul(b[0]))}
	})
}

func minSoft[T soft[T]](dst, left, right unsafe.Pointer, bytes int) {
	each(dst, left, right, bytes, func(a, b T) T { return choose(beatsSoft(b, a, false), b, a) })
}

func maxSoft[T soft[T]](dst, left, right unsafe.Pointer, bytes int) {
	each(dst, left, right, bytes, func(a, b T) T { return choose(beatsSoft(b, a, true), b, a) })
}

// beatsSoft is beats for soft numbers.
func beatsSoft[T soft[T]](a, b T, greatest bool) bool {
	return greatest && b.Less(a) || !greatest && a.Less(b) || a.IsNaN() && !b.IsNaN()
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

// An int128 is Fortran's INTEGER(16) or LOGICAL(16).
type int128 struct {
	lo uint64
	hi int64
}

func (a int128) Add(b int128) int128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return int128{lo, a.hi + b.hi + int64(carry)}
}

func (a int128) Mul(b int128) int128 {
	hi, lo := bits.Mul64(a.lo, b.lo)
	return int128{lo, int64(hi) + a.hi*int64(b.lo) + b.hi*int64(a.lo)}
}

func (a int128) Neg() int128 { return int128{^a.lo, ^a.hi}.Add(int128{lo: 1}) }

func (a int128) Less(b int128) bool { return a.hi < b.hi || a.hi == b.hi && a.lo < b.lo }

func (int128) IsNaN() bool { return false }

func (a int128) isTrue() bool { return a != int128{} }

func truth128(b bool) int128 { return int128{lo: truth[uint64](b)} }
