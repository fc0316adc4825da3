package softfloat

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

// A format says how to read a type's bits, for checking it against math/big.
type format[T any] struct {
	precision, exponentBits int
	make                    func(negative bool, exponent int, fraction *big.Int) T
}

func signed(negative bool, exponent int, exponentBits int) uint16 {
	if negative {
		exponent |= 1 << exponentBits
	}
	return uint16(exponent)
}

var (
	quadFormat = format[Quad]{113, 15, func(negative bool, exponent int, fraction *big.Int) Quad {
		low := new(big.Int).And(fraction, new(big.Int).SetUint64(math.MaxUint64))
		return Quad{low.Uint64(), uint64(signed(negative, exponent, 15))<<48 | new(big.Int).Rsh(fraction, 64).Uint64()}
	}}
	x87Format = format[X87]{64, 15, func(negative bool, exponent int, fraction *big.Int) X87 {
		return X87{Significand: fraction.Uint64() | uint64(min(exponent, 1))<<63, Exponent: signed(negative, exponent, 15)}
	}}
	halfFormat = format[Half]{11, 5, func(negative bool, exponent int, fraction *big.Int) Half {
		return Half(signed(negative, exponent, 5)<<10 | uint16(fraction.Uint64()))
	}}
	brainFormat = format[Brain]{8, 8, func(negative bool, exponent int, fraction *big.Int) Brain {
		return Brain(signed(negative, exponent, 8)<<7 | uint16(fraction.Uint64()))
	}}
)

func (f format[T]) top() int { return 1<<f.exponentBits - 1 }

// lastBit returns the power of two of the last place, for a biased exponent.
func (f format[T]) lastBit(exponent int) int { return max(exponent, 1) - f.top()/2 - (f.precision - 1) }

// random returns a finite number, often near a limit and with long runs of equal bits.
func (f format[T]) random(r *rand.Rand) (T, *big.Float) {
	spread := min(f.precision+5, f.top()/2)
	exponent := []int{0, r.IntN(3), r.IntN(spread), f.top()/2 - r.IntN(spread), f.top()/2 + r.IntN(2), f.top() - 1 - r.IntN(2)}[r.IntN(6)]
	fraction, bit, flips := new(big.Int), uint(r.IntN(2)), []int{2, f.precision, 1 << 20}[r.IntN(3)]
	for i := range f.precision - 1 {
		if r.IntN(flips) == 0 {
			bit ^= 1
		}
		fraction.SetBit(fraction, i, bit)
	}
	negative := r.IntN(2) == 0
	value := new(big.Float).SetInt(new(big.Int).SetBit(fraction, f.precision-1, uint(min(exponent, 1))))
	if negative {
		value.Neg(value)
	}
	return f.make(negative, exponent, fraction), value.SetMantExp(value, f.lastBit(exponent))
}

// round returns the number of the format that is nearest to an exact value.
func (f format[T]) round(exact *big.Float) T {
	exponent := max(exact.MantExp(nil)-1+f.top()/2, 1)
	scaled := new(big.Float).Abs(exact)
	significand, _ := scaled.SetMantExp(scaled, -f.lastBit(exponent)).Int(nil)
	if c := scaled.Sub(scaled, new(big.Float).SetInt(significand)).Cmp(big.NewFloat(0.5)); c > 0 || c == 0 && significand.Bit(0) == 1 {
		significand.Add(significand, big.NewInt(1))
	}
	switch {
	case significand.BitLen() > f.precision:
		exponent, significand = exponent+1, new(big.Int)
	case significand.BitLen() < f.precision:
		exponent = 0
	}
	if exponent >= f.top() {
		exponent, significand = f.top(), new(big.Int)
	}
	return f.make(exact.Signbit(), exponent, significand.SetBit(significand, f.precision-1, 0))
}

type arithmetic[T any] interface {
	comparable
	Add(T) T
	Mul(T) T
	Neg() T
	Less(T) bool
	IsNaN() bool
}

func check[T arithmetic[T]](t *testing.T, f format[T]) {
	r := rand.New(rand.NewPCG(3, 4))
	exact := func() *big.Float { return new(big.Float).SetPrec(1 << 16) }
	for range 20000 {
		a, x := f.random(r)
		b, y := f.random(r)
		if got, want := a.Add(b), f.round(exact().Add(x, y)); got != want {
			t.Fatalf("%x + %x = %x, want %x", any(a), any(b), any(got), any(want))
		}
		if got, want := a.Mul(b), f.round(exact().Mul(x, y)); got != want {
			t.Fatalf("%x * %x = %x, want %x", any(a), any(b), any(got), any(want))
		}
		if a.Less(b) != (x.Cmp(y) < 0) {
			t.Fatalf("%x < %x is %t", any(a), any(b), a.Less(b))
		}
	}
	var zero T
	infinity, nan := f.make(false, f.top(), new(big.Int)), f.make(false, f.top(), big.NewInt(1))
	one := f.round(big.NewFloat(1))
	for i, holds := range []bool{
		infinity.Add(infinity.Neg()).IsNaN(), infinity.Mul(zero).IsNaN(), one.Add(nan).IsNaN(), zero.Mul(nan).IsNaN(),
		infinity.Add(one) == infinity, infinity.Mul(one.Neg()) == infinity.Neg(), !infinity.IsNaN(),
		one.Less(infinity), !one.Less(nan), !nan.Less(one),
	} {
		if !holds {
			t.Errorf("rule %d about infinities and NaNs does not hold", i)
		}
	}
}

func TestArithmeticRoundsCorrectly(t *testing.T) {
	t.Run("Quad", func(t *testing.T) { check(t, quadFormat) })
	t.Run("X87", func(t *testing.T) { check(t, x87Format) })
	t.Run("Half", func(t *testing.T) { check(t, halfFormat) })
	t.Run("Brain", func(t *testing.T) { check(t, brainFormat) })
}

func TestConversions(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 10000 {
		if a, x := quadFormat.random(r); a.X87() != x87Format.round(x) {
			t.Fatalf("%x narrows to %x", a, a.X87())
		}
		if a, x := x87Format.random(r); a.Quad() != quadFormat.round(x) {
			t.Fatalf("%x widens to %x", a, a.Quad())
		}
	}
}
