package reduce

import "math"

// This file defines the predefined operations on one element. The vector loops must match it
// bit for bit.

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type float interface{ float32 | float64 }

func isNaN[T integer | float](a T) bool { return a != a }

// addFloat gives the left of two NaNs, as the vector loops do. A bare a + b leaves that
// choice to the compiler.
func addFloat[T float](a, b T) T {
	if isNaN(a) {
		return a + a
	}
	return a + b
}

func mulFloat[T float](a, b T) T {
	if isNaN(a) {
		return a * a
	}
	return a * b
}

// oneNaN32 replaces any NaN with that of all ones, which vector loops can make cheaply.
func oneNaN32(a float32) float32 {
	if isNaN(a) {
		return math.Float32frombits(math.MaxUint32)
	}
	return a
}

func oneNaN64(a float64) float64 {
	if isNaN(a) {
		return math.Float64frombits(math.MaxUint64)
	}
	return a
}

// mulComplex converts each product, which forbids the compiler to fuse it with the addition.
func mulComplex[T float](a, b [2]T) [2]T {
	return [2]T{T(a[0]*b[0]) - T(a[1]*b[1]), T(a[0]*b[1]) + T(a[1]*b[0])} //nolint:unconvert // see above
}

func truth[T integer | float](b bool) T {
	if b {
		return 1
	}
	return 0
}
