package softfloat

import "math"

// A Half is IEEE 754's binary16.
//
// It and Brain compute in float32, which has more than twice their precision,
// so that rounding twice gives the same sum or product as rounding once.
type Half uint16

// A Brain is a bfloat16: the upper half of a float32.
type Brain uint16

// Add returns a + b.
func (a Half) Add(b Half) Half { return toHalf(a.float() + b.float()) }

// Mul returns a * b.
func (a Half) Mul(b Half) Half { return toHalf(a.float() * b.float()) }

// Neg returns -a.
func (a Half) Neg() Half { return a ^ 1<<15 }

// Less reports whether a < b.
func (a Half) Less(b Half) bool { return a.float() < b.float() }

// IsNaN reports whether a is not a number.
func (a Half) IsNaN() bool { return a&0x7fff > halfInfinity }

// Add returns a + b.
func (a Brain) Add(b Brain) Brain { return toBrain(a.float() + b.float()) }

// Mul returns a * b.
func (a Brain) Mul(b Brain) Brain { return toBrain(a.float() * b.float()) }

// Neg returns -a.
func (a Brain) Neg() Brain { return a ^ 1<<15 }

// Less reports whether a < b.
func (a Brain) Less(b Brain) bool { return a.float() < b.float() }

// IsNaN reports whether a is not a number.
func (a Brain) IsNaN() bool { return a&0x7fff > 0x7f80 }

const (
	halfInfinity = 0x7c00
	halfNaN      = 0x7e00
	brainNaN     = 0x7fc0
	halfShift    = 23 - 10          // from a Half's fraction to a float32's
	halfRebias   = (127 - 15) << 23 // from a Half's exponent to a float32's
)

func (a Half) float() float32 {
	sign, magnitude := uint32(a>>15)<<31, uint32(a&0x7fff)
	switch {
	case magnitude >= halfInfinity:
		magnitude = magnitude<<halfShift | 0xff<<23
	case magnitude >= 1<<10:
		magnitude = magnitude<<halfShift + halfRebias
	default:
		magnitude = math.Float32bits(float32(magnitude) * 0x1p-24)
	}
	return math.Float32frombits(sign | magnitude)
}

func toHalf(f float32) Half {
	sign, magnitude := Half(math.Float32bits(f)>>31)<<15, math.Float32bits(f)&^(1<<31)
	switch abs := math.Float32frombits(magnitude); {
	case math.IsNaN(float64(f)):
		return halfNaN
	case abs < 0x1p-14:
		// The last bit of 0.5 is worth that of a subnormal Half, so the addition rounds.
		return sign | Half(math.Float32bits(abs+0.5)-math.Float32bits(0.5))
	default:
		return sign | Half(min(roundShift(magnitude-halfRebias, halfShift), halfInfinity))
	}
}

func (a Brain) float() float32 { return math.Float32frombits(uint32(a) << 16) }

func toBrain(f float32) Brain {
	if math.IsNaN(float64(f)) {
		return brainNaN
	}
	return Brain(roundShift(math.Float32bits(f), 16))
}

// roundShift drops the n lowest bits, rounding to nearest, ties to even.
func roundShift(x uint32, n int) uint32 { return (x + 1<<(n-1) - 1 + x>>n&1) >> n }
