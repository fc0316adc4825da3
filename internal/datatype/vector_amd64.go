package datatype

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// These loops use the byte masks of AVX-512 to move a run of any length without a branch on
// it. A masked-off byte is neither read nor written. Each reports whether it did the work.

const (
	vectorBytes = 64
	// longRun is the length from which the runtime's memmove is as fast (BenchmarkPack).
	longRun = 4096
	// minSqueezed is the fewest items that pay for making a mask.
	minSqueezed = 16
)

func hasMasks() bool { return cpu.X86.HasAVX512BW && cpu.X86.HasBMI2 }

func stridedVectors(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, width, count int) bool {
	if width >= longRun || !hasMasks() {
		return false
	}
	stridedAVX512(dst, dstStride, src, srcStride, width, count)
	return true
}

func (d direction) scatteredVectors(mem unsafe.Pointer, offsets []int, packed unsafe.Pointer, packedStride, width int) bool {
	switch {
	case width >= longRun || !hasMasks():
		return false
	case d == packing:
		gatherAVX512(mem, &offsets[0], packed, width, len(offsets), packedStride)
	default:
		scatterAVX512(mem, &offsets[0], packed, width, len(offsets), packedStride)
	}
	return true
}

func (d direction) runVectors(mem unsafe.Pointer, offsets, starts []int, packed []byte) bool {
	switch {
	case len(packed) >= longRun*len(offsets) || !hasMasks():
		return false
	case d == packing:
		gatherRunsAVX512(mem, &offsets[0], unsafe.Pointer(&packed[0]), &starts[0], len(offsets))
	default:
		scatterRunsAVX512(mem, &offsets[0], unsafe.Pointer(&packed[0]), &starts[0], len(offsets))
	}
	return true
}

// squeezed moves small items a vector of memory at a time, closing or opening their gaps in a
// register. It returns how many of the count items it moved.
func (d direction) squeezed(item piece, mem unsafe.Pointer, stride int, packed unsafe.Pointer, count int) int {
	if count < minSqueezed || stride <= 0 || !cpu.X86.HasAVX512VBMI2 || !hasMasks() {
		return 0
	}
	mask, reach := item.byteMask()
	if mask == 0 || reach > stride {
		return 0
	}
	items := 1 + (vectorBytes-reach)/stride
	if item.node == nil && items < 3 || count < items {
		return 0
	}
	for filled := stride; filled < vectorBytes; filled *= 2 {
		mask |= mask << filled
	}
	mask &= 1<<(items*stride) - 1
	if d == packing {
		compressAVX512(mem, items*stride, mask, packed, items*item.size, count/items)
	} else {
		expandAVX512(mem, items*stride, mask, packed, items*item.size, count/items)
	}
	return count - count%items
}

// byteMask returns a bit for each byte of the piece and the distance that they span. The mask
// is zero unless the bytes ascend within one vector.
func (p piece) byteMask() (mask uint64, reach int) {
	runs := []piece{{size: p.size}}
	if p.node != nil {
		runs = p.node.few
	}
	for _, run := range runs {
		if run.offset < reach || run.size > vectorBytes-run.offset {
			return 0, 0
		}
		mask |= (1<<run.size - 1) << run.offset
		reach = run.offset + run.size
	}
	return mask, reach
}

// Every count below is positive.

//go:noescape
func stridedAVX512(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, width, count int)

//go:noescape
func gatherAVX512(mem unsafe.Pointer, offsets *int, packed unsafe.Pointer, width, count, packedStride int)

//go:noescape
func scatterAVX512(mem unsafe.Pointer, offsets *int, packed unsafe.Pointer, width, count, packedStride int)

//go:noescape
func gatherRunsAVX512(mem unsafe.Pointer, offsets *int, packed unsafe.Pointer, starts *int, count int)

//go:noescape
func scatterRunsAVX512(mem unsafe.Pointer, offsets *int, packed unsafe.Pointer, starts *int, count int)

//go:noescape
func compressAVX512(mem unsafe.Pointer, memStep int, mask uint64, packed unsafe.Pointer, packedStep, count int)

//go:noescape
func expandAVX512(mem unsafe.Pointer, memStep int, mask uint64, packed unsafe.Pointer, packedStep, count int)
