// Package softfloat computes in the floating-point formats of C and Fortran that Go lacks.
// Results are rounded to nearest, ties to even, as IEEE 754 requires, on every processor alike.
package softfloat

import "math/bits"

// A Quad is IEEE 754's binary128.
type Quad struct{ Lo, Hi uint64 }

// An X87 is the 80-bit format of x86's long double, in its 16 bytes of storage.
type X87 struct {
	Significand uint64
	Exponent    uint16 // with the sign on top
	_           [6]byte
}

// The two formats share their exponent and differ in precision.
const (
	bias          = 16383
	maxExponent   = 0x7fff
	quadPrecision = 113
	x87Precision  = 64
)

// Add returns a + b.
func (a Quad) Add(b Quad) Quad { return add(a.open(), b.open()).quad() }

// Mul returns a * b.
func (a Quad) Mul(b Quad) Quad { return mul(a.open(), b.open()).quad() }

// Neg returns -a.
func (a Quad) Neg() Quad { return Quad{a.Lo, a.Hi ^ 1<<63} }

// Less reports whether a < b.
func (a Quad) Less(b Quad) bool { return less(a.open(), b.open()) }

// IsNaN reports whether a is not a number.
func (a Quad) IsNaN() bool { return a.open().class == notNumber }

// X87 returns a, rounded.
func (a Quad) X87() X87 { return a.open().x87() }

// Add returns a + b.
func (a X87) Add(b X87) X87 { return add(a.open(), b.open()).x87() }

// Mul returns a * b.
func (a X87) Mul(b X87) X87 { return mul(a.open(), b.open()).x87() }

// Neg returns -a.
func (a X87) Neg() X87 { return X87{Significand: a.Significand, Exponent: a.Exponent ^ 1<<15} }

// Less reports whether a < b.
func (a X87) Less(b X87) bool { return less(a.open(), b.open()) }

// IsNaN reports whether a is not a number.
func (a X87) IsNaN() bool { return a.open().class == notNumber }

// Quad returns a, exactly.
func (a X87) Quad() Quad { return a.open().quad() }

// A class orders numbers by magnitude.
type class uint8

const (
	zero class = iota
	finite
	infinite
	notNumber
)

// point is the bit of a finite number's significand that holds its leading one.
// It leaves a bit above for a carry and, even in a Quad, 14 below for rounding.
const point = 126

// A number is a value taken apart. A finite one is significand * 2^(exponent - bias - point).
type number struct {
	significand uint128
	exponent    int
	negative    bool
	class       class
}

func (a Quad) open() number {
	fraction := uint128{hi: a.Hi & (1<<48 - 1), lo: a.Lo}
	return open(uint16(a.Hi>>48), fraction.shiftLeft(point-(quadPrecision-1)))
}

func (a X87) open() number {
	fraction := uint128{lo: a.Significand &^ (1 << 63)}
	return open(a.Exponent, fraction.shiftLeft(point-(x87Precision-1)))
}

func open(signAndExponent uint16, fraction uint128) number {
	n := number{fraction, int(signAndExponent & maxExponent), signAndExponent > maxExponent, finite}
	switch {
	case n.exponent == 0:
		n.exponent = 1
		return n.normalize()
	case n.exponent < maxExponent:
		n.significand.hi |= 1 << (point - 64)
	case fraction == uint128{}:
		n.class = infinite
	default:
		n.class = notNumber
	}
	return n
}

func (n number) quad() Quad {
	top, significand := n.round(quadPrecision)
	return Quad{Lo: significand.lo, Hi: uint64(top)<<48 | significand.hi&(1<<48-1)}
}

func (n number) x87() X87 {
	top, significand := n.round(x87Precision)
	return X87{Significand: significand.lo, Exponent: top}
}

// round returns the fields of n in a format of the given precision, leading one included.
func (n number) round(precision int) (signAndExponent uint16, significand uint128) {
	if n.negative {
		signAndExponent = 1 << 15
	}
	one := uint128{lo: 1}.shiftLeft(precision - 1)
	switch n.class {
	case zero:
		return signAndExponent, uint128{}
	case infinite:
		return signAndExponent | maxExponent, one
	case notNumber:
		return signAndExponent | maxExponent, uint128{lo: 3}.shiftLeft(precision - 2)
	}
	exponent := max(n.exponent, 1)
	guarded := n.significand.shiftRightSticky(point - (precision - 1) - 2 + exponent - n.exponent)
	guarded = guarded.add(uint128{lo: 1 + guarded.lo>>2&1})
	significand = guarded.shiftRight(2)
	switch {
	case significand == one.shiftLeft(1):
		significand = one
		exponent++
	case significand.less(one):
		exponent = 0
	}
	if exponent >= maxExponent {
		return signAndExponent | maxExponent, one
	}
	return signAndExponent | uint16(exponent), significand
}

func (n number) normalize() number {
	shift := point + 1 - n.significand.length()
	switch {
	case n.significand == uint128{}:
		return number{negative: n.negative}
	case shift < 0:
		n.significand = n.significand.shiftRightSticky(-shift)
	default:
		n.significand = n.significand.shiftLeft(shift)
	}
	n.exponent -= shift
	return n
}

func add(a, b number) number {
	if smaller(a, b) {
		a, b = b, a
	}
	switch {
	case a.class == infinite && b.class == infinite && a.negative != b.negative:
		return number{class: notNumber}
	case a.class == zero:
		return number{negative: a.negative && b.negative}
	case a.class != finite || b.class == zero:
		return a
	}
	aligned := b.significand.shiftRightSticky(a.exponent - b.exponent)
	switch {
	case a.negative == b.negative:
		a.significand = a.significand.add(aligned)
	case a.significand == aligned:
		return number{}
	default:
		a.significand = a.significand.sub(aligned)
	}
	return a.normalize()
}

func mul(a, b number) number {
	product := number{negative: a.negative != b.negative, class: max(a.class, b.class)}
	if min(a.class, b.class) == zero {
		if product.class <= finite {
			return number{negative: product.negative}
		}
		product.class = notNumber
	}
	if product.class != finite {
		return product
	}
	product.significand = a.significand.mulHighSticky(b.significand)
	product.exponent = a.exponent + b.exponent - bias + 128 - point
	return product.normalize()
}

func less(a, b number) bool {
	switch {
	case a.class == notNumber || b.class == notNumber || a.class == zero && b.class == zero:
		return false
	case a.negative != b.negative:
		return a.negative
	case a.negative:
		return smaller(b, a)
	default:
		return smaller(a, b)
	}
}

// smaller compares magnitudes.
func smaller(a, b number) bool {
	if a.class != b.class {
		return a.class < b.class
	}
	if a.exponent != b.exponent {
		return a.exponent < b.exponent
	}
	return a.significand.less(b.significand)
}

type uint128 struct{ hi, lo uint64 }

func (a uint128) less(b uint128) bool { return a.hi < b.hi || a.hi == b.hi && a.lo < b.lo }

func (a uint128) length() int {
	if a.hi != 0 {
		return 64 + bits.Len64(a.hi)
	}
	return bits.Len64(a.lo)
}

func (a uint128) add(b uint128) uint128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return uint128{a.hi + b.hi + carry, lo}
}

func (a uint128) sub(b uint128) uint128 {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	return uint128{a.hi - b.hi - borrow, lo}
}

func (a uint128) shiftLeft(n int) uint128 {
	if n >= 64 {
		return uint128{a.lo << (n - 64), 0}
	}
	return uint128{a.hi<<n | a.lo>>(64-n), a.lo << n}
}

func (a uint128) shiftRight(n int) uint128 {
	if n >= 64 {
		return uint128{0, a.hi >> (n - 64)}
	}
	return uint128{a.hi >> n, a.lo>>n | a.hi<<(64-n)}
}

// shiftRightSticky sets the lowest bit if any one is shifted out, which is all that
// rounding needs to know of them.
func (a uint128) shiftRightSticky(n int) uint128 {
	shifted := a.shiftRight(n)
	if shifted.shiftLeft(n) != a {
		shifted.lo |= 1
	}
	return shifted
}

// mulHighSticky returns the upper half of the product of two numbers below 2^127,
// with the lowest bit set if the lower half is not zero.
func (a uint128) mulHighSticky(b uint128) uint128 {
	wide := func(x, y uint64) uint128 {
		hi, lo := bits.Mul64(x, y)
		return uint128{hi, lo}
	}
	low := wide(a.lo, b.lo)
	middle := wide(a.hi, b.lo).add(wide(a.lo, b.hi)).add(uint128{lo: low.hi})
	high := wide(a.hi, b.hi).add(uint128{lo: middle.hi})
	if middle.lo|low.lo != 0 {
		high.lo |= 1
	}
	return high
}
