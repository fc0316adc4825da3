//go:build !amd64

package datatype

import "unsafe"

// Without masked vectors the plain loops do all the work.

func stridedVectors(unsafe.Pointer, int, unsafe.Pointer, int, int, int) bool { return false }

func (direction) scatteredVectors(unsafe.Pointer, []int, unsafe.Pointer, int, int) bool { return false }

func (direction) runVectors(unsafe.Pointer, []int, []int, []byte) bool { return false }

func (direction) squeezed(piece, unsafe.Pointer, int, unsafe.Pointer, int) int { return 0 }
