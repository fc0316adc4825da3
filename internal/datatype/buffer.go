package datatype

import "unsafe"

// A Buffer is Count items of a Type, the first at Ptr and each one extent after the last.
// A nil Ptr is MPI_BOTTOM: the type's displacements are then addresses.
// Type may be nil only if Count is zero.
type Buffer struct {
	Ptr   unsafe.Pointer
	Count int
	Type  *Type
}

// Bytes returns b as a buffer of Byte.
func Bytes(b []byte) Buffer {
	return Buffer{Ptr: unsafe.Pointer(unsafe.SliceData(b)), Count: len(b), Type: Byte}
}

// Len returns the number of bytes in the buffer's packed stream.
func (b Buffer) Len() int {
	if b.Count == 0 {
		return 0
	}
	return b.Count * b.Type.size
}

// Contiguous returns the buffer's own memory if that is its packed stream.
func (b Buffer) Contiguous() ([]byte, bool) {
	if b.Count == 0 {
		return nil, true
	}
	if b.Count > b.Type.runLimit {
		return nil, false
	}
	return unsafe.Slice((*byte)(unsafe.Add(b.Ptr, b.Type.trueLB)), b.Count*b.Type.size), true
}

// Pack fills dst with the packed stream from the given offset on, as far as either reaches.
// It allocates nothing, and finds the offset by binary search at worst.
func (b Buffer) Pack(dst []byte, offset int) { b.move(packing, 0, offset, dst) }

// Unpack is the reverse of Pack: it stores src as the packed stream from the given offset on.
func (b Buffer) Unpack(offset int, src []byte) { b.move(unpacking, 0, offset, src) }

// PackAt is Pack for the buffer that starts shift bytes after Ptr. That address need not be
// valid by itself, as a Go pointer must be, as long as those of the data are.
func (b Buffer) PackAt(shift int, dst []byte, offset int) { b.move(packing, shift, offset, dst) }

// UnpackAt is Unpack for the buffer that starts shift bytes after Ptr.
func (b Buffer) UnpackAt(shift, offset int, src []byte) { b.move(unpacking, shift, offset, src) }

func (b Buffer) move(d direction, shift, offset int, packed []byte) {
	n := min(len(packed), b.Len()-offset)
	if n <= 0 {
		return
	}
	t := b.Type
	mem := unsafe.Add(b.Ptr, shift+t.first)
	switch {
	case b.Count <= t.runLimit:
		d.run(unsafe.Add(mem, offset), packed[:n])
	case b.Count == 1:
		d.node(t.node, mem, offset, packed[:n])
	default:
		d.repeated(t.layout(), t.extent, nil, mem, offset, packed[:n])
	}
}

// Copy moves the packed stream of src into dst, as far as the shorter of them reaches.
func Copy(dst, src Buffer) {
	to, dstIsRun := dst.Contiguous()
	from, srcIsRun := src.Contiguous()
	switch {
	case dstIsRun && srcIsRun:
		copy(to, from)
	case dstIsRun:
		src.Pack(to, 0)
	case srcIsRun:
		dst.Unpack(0, from)
	default:
		copyScattered(dst, src)
	}
}

// stageSize is the size of a temporary piece of a stream, which stays in the first-level cache.
const stageSize = 4096

func copyScattered(dst, src Buffer) {
	var stage [stageSize]byte
	total := min(dst.Len(), src.Len())
	for offset := 0; offset < total; offset += len(stage) {
		chunk := stage[:min(len(stage), total-offset)]
		src.Pack(chunk, offset)
		dst.Unpack(offset, chunk)
	}
}
