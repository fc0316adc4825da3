package datatype

import "unsafe"

// This file has the innermost loops in plain Go. Each first offers its work to a vector loop.

// A word is what the compiler moves without a call, at any alignment.
type word interface {
	uint8 | uint16 | uint32 | uint64 | [16]byte
}

// strided moves count runs of width bytes; each side has its own stride.
func (d direction) strided(mem unsafe.Pointer, memStride int, packed unsafe.Pointer, packedStride, width, count int) {
	if d == packing {
		copyStrided(packed, packedStride, mem, memStride, width, count)
	} else {
		copyStrided(mem, memStride, packed, packedStride, width, count)
	}
}

func copyStrided(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, width, count int) {
	switch {
	case width == 8:
		stridedWords[uint64](dst, dstStride, src, srcStride, count)
	case width == 4:
		stridedWords[uint32](dst, dstStride, src, srcStride, count)
	case width == 16:
		stridedWords[[16]byte](dst, dstStride, src, srcStride, count)
	case width == 1:
		stridedWords[uint8](dst, dstStride, src, srcStride, count)
	case width == 2:
		stridedWords[uint16](dst, dstStride, src, srcStride, count)
	case width < 4:
		stridedEnds[uint16](dst, dstStride, src, srcStride, width, count)
	case width < 8:
		stridedEnds[uint32](dst, dstStride, src, srcStride, width, count)
	case width < 16:
		stridedEnds[uint64](dst, dstStride, src, srcStride, width, count)
	case width <= 32:
		stridedEnds[[16]byte](dst, dstStride, src, srcStride, width, count)
	case !stridedVectors(dst, dstStride, src, srcStride, width, count):
		for i := range count {
			copy(unsafe.Slice((*byte)(unsafe.Add(dst, i*dstStride)), width), unsafe.Slice((*byte)(unsafe.Add(src, i*srcStride)), width))
		}
	}
}

func stridedWords[W word](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, count int) {
	to, from := 0, 0
	for ; count >= 2; count -= 2 {
		*at[W](dst, to) = *at[W](src, from)
		*at[W](dst, to+dstStride) = *at[W](src, from+srcStride)
		to, from = to+2*dstStride, from+2*srcStride
	}
	if count > 0 {
		*at[W](dst, to) = *at[W](src, from)
	}
}

// stridedEnds copies runs of one to two words as their first word and their last.
func stridedEnds[W word](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, width, count int) {
	last := width - int(unsafe.Sizeof(*new(W)))
	for to, from := 0, 0; count > 0; count-- {
		*at[W](dst, to) = *at[W](src, from)
		*at[W](dst, to+last) = *at[W](src, from+last)
		to, from = to+dstStride, from+srcStride
	}
}

// scattered moves a run of width bytes at each of offsets.
func (d direction) scattered(mem unsafe.Pointer, offsets []int, packed unsafe.Pointer, packedStride, width int) {
	switch {
	case width == 8:
		scatteredWords[uint64](d, mem, offsets, packed, packedStride)
	case width == 4:
		scatteredWords[uint32](d, mem, offsets, packed, packedStride)
	case width == 16:
		scatteredWords[[16]byte](d, mem, offsets, packed, packedStride)
	case width == 1:
		scatteredWords[uint8](d, mem, offsets, packed, packedStride)
	case width == 2:
		scatteredWords[uint16](d, mem, offsets, packed, packedStride)
	case !d.scatteredVectors(mem, offsets, packed, packedStride, width):
		for i, offset := range offsets {
			d.run(unsafe.Add(mem, offset), unsafe.Slice(at[byte](packed, i*packedStride), width))
		}
	}
}

func scatteredWords[W word](d direction, mem unsafe.Pointer, offsets []int, packed unsafe.Pointer, stride int) {
	if d == packing {
		for i, offset := range offsets {
			*at[W](packed, i*stride) = *at[W](mem, offset)
		}
		return
	}
	for i, offset := range offsets {
		*at[W](mem, offset) = *at[W](packed, i*stride)
	}
}

// runs moves a run at each of offsets. Run i spans starts[i] to starts[i+1] of the stream,
// and packed is the stream from the first run to the last.
func (d direction) runs(mem unsafe.Pointer, offsets, starts []int, packed []byte) {
	if d.runVectors(mem, offsets, starts, packed) {
		return
	}
	for i, offset := range offsets {
		d.run(unsafe.Add(mem, offset), packed[starts[i]-starts[0]:starts[i+1]-starts[0]])
	}
}

func at[W word](p unsafe.Pointer, offset int) *W { return (*W)(unsafe.Add(p, offset)) }
