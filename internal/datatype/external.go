package datatype

import (
	"encoding/binary"
	"slices"

	"github.com/tutti-mpi/tutti/internal/datatype/softfloat"
)

// External32 is the standard's portable form of a packed stream. Its numbers are big-endian,
// its long double is a binary128, and its long and wchar_t keep only their 4 and 2 low bytes.

// ExternalSize returns the number of bytes that one item takes in external32.
func (t *Type) ExternalSize() int { return t.external }

// PackExternal writes the buffer to dst in external32; dst must have room for it.
func (b Buffer) PackExternal(dst []byte) {
	b.eachStretch(dst, func(t *Type, offset int, native, external []byte) {
		b.Pack(native, offset)
		t.recode(native, external, encodeNumber)
	})
}

// UnpackExternal is the reverse of PackExternal.
func (b Buffer) UnpackExternal(src []byte) {
	b.eachStretch(src, func(t *Type, offset int, native, external []byte) {
		t.recode(native, external, decodeNumber)
		b.Unpack(offset, native)
	})
}

// eachStretch visits the buffer's elements in stretches of one basic type, with their offset in
// the packed stream, room for their packed form, and their place in the external stream.
func (b Buffer) eachStretch(external []byte, visit func(t *Type, offset int, native, external []byte)) {
	if b.Len() == 0 {
		return
	}
	var stage []byte
	offset := 0
	b.Type.eachBasic(b.Count, func(t *Type, count int) {
		for count > 0 {
			n := min(count, max(1, stageSize/t.size))
			stage = slices.Grow(stage, n*t.size)
			visit(t, offset, stage[:n*t.size], external[:n*t.external])
			count, offset, external = count-n, offset+n*t.size, external[n*t.external:]
		}
	})
}

// eachBasic visits the signature of count items in order.
func (t *Type) eachBasic(count int, visit func(basic *Type, count int)) {
	switch len(t.parts) {
	case 0:
		visit(t, count)
	case 1:
		t.parts[0].of.eachBasic(count*t.parts[0].count, visit)
	default:
		for range count {
			for _, p := range t.parts {
				p.of.eachBasic(p.count, visit)
			}
		}
	}
}

// recode converts each number in elements of a basic type; a complex element has two.
func (t *Type) recode(native, external []byte, convert func(kind Kind, native, external []byte)) {
	size, externalSize := t.size, t.external
	switch {
	case t.kind.Complex():
		size, externalSize = size/2, externalSize/2
	case t.kind == Opaque && size == externalSize:
		size, externalSize = 1, 1
	}
	for ; len(native) > 0; native, external = native[size:], external[externalSize:] {
		convert(t.kind, native[:size], external[:externalSize])
	}
}

func encodeNumber(kind Kind, native, external []byte) {
	if kind == KindFloat80 || kind == KindComplex160 {
		x := softfloat.X87{Significand: binary.LittleEndian.Uint64(native), Exponent: binary.LittleEndian.Uint16(native[8:])}
		quad := x.Quad()
		binary.BigEndian.PutUint64(external, quad.Hi)
		binary.BigEndian.PutUint64(external[8:], quad.Lo)
		return
	}
	for i := range external {
		external[len(external)-1-i] = native[i]
	}
}

func decodeNumber(kind Kind, native, external []byte) {
	if kind == KindFloat80 || kind == KindComplex160 {
		x := softfloat.Quad{Hi: binary.BigEndian.Uint64(external), Lo: binary.BigEndian.Uint64(external[8:])}.X87()
		binary.LittleEndian.PutUint64(native, x.Significand)
		binary.LittleEndian.PutUint64(native[8:], uint64(x.Exponent))
		return
	}
	for i, b := range external {
		native[len(external)-1-i] = b
	}
	for i := len(external); i < len(native); i++ {
		native[i] = 0
		if kind.signed() && external[0] >= 0x80 {
			native[i] = 0xff
		}
	}
}
