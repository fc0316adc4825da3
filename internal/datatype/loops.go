package datatype

import "unsafe"

// A word is what one load and one store can move, at any alignment.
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
	switch width {
	case 1:
		stridedWords[uint8](dst, dstStride, src, srcStride, count)
	case 2:
		stridedWords[uint16](dst, dstStride, src, srcStride, count)
	case 4:
		stridedWords[uint32](dst, dstStride, src, srcStride, count)
	case 8:
		stridedWords[uint64](dst, dstStride, src, srcStride, count)
	case 16:
		stridedWords[[16]byte](dst, dstStride, src, srcStride, count)
	default:
		for i := range count {
			copyRun(unsafe.Add(dst, i*dstStride), unsafe.Add(src, i*srcStride), width)
		}
	}
}

func stridedWords[W word](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, count int) {
	for to, from := 0, 0; count > 0; count-- {
		*(*W)(unsafe.Add(dst, to)) = *(*W)(unsafe.Add(src, from))
		to += dstStride
		from += srcStride
	}
}

// scattered moves a run of width bytes at each of offsets.
func (d direction) scattered(mem unsafe.Pointer, offsets []int, packed unsafe.Pointer, width int) {
	switch width {
	case 1:
		scatteredWords[uint8](d, mem, offsets, packed)
	case 2:
		scatteredWords[uint16](d, mem, offsets, packed)
	case 4:
		scatteredWords[uint32](d, mem, offsets, packed)
	case 8:
		scatteredWords[uint64](d, mem, offsets, packed)
	case 16:
		scatteredWords[[16]byte](d, mem, offsets, packed)
	default:
		for i, offset := range offsets {
			d.run(unsafe.Add(mem, offset), unsafe.Slice((*byte)(unsafe.Add(packed, i*width)), width))
		}
	}
}

func scatteredWords[W word](d direction, mem unsafe.Pointer, offsets []int, packed unsafe.Pointer) {
	words := unsafe.Slice((*W)(packed), len(offsets))
	if d == packing {
		for i, offset := range offsets {
			words[i] = *(*W)(unsafe.Add(mem, offset))
		}
		return
	}
	for i, offset := range offsets {
		*(*W)(unsafe.Add(mem, offset)) = words[i]
	}
}

// runs moves a run at each of offsets. Run i spans starts[i] to starts[i+1] of the stream,
// of which packed begins at starts[0].
func (d direction) runs(mem unsafe.Pointer, offsets, starts []int, packed []byte) {
	for i, offset := range offsets {
		d.run(unsafe.Add(mem, offset), packed[starts[i]-starts[0]:starts[i+1]-starts[0]])
	}
}

func copyRun(dst, src unsafe.Pointer, width int) {
	copy(unsafe.Slice((*byte)(dst), width), unsafe.Slice((*byte)(src), width))
}
