package pmi

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// This file holds OpenPMIx's "v3" encoding, in its non-described form.

// Data types.
const (
	typeBool       = 1
	typeByte       = 2
	typeString     = 3
	typeSize       = 4
	typePid        = 5
	typeInt        = 6
	typeInt8       = 7
	typeInt16      = 8
	typeInt32      = 9
	typeInt64      = 10
	typeUint       = 11
	typeUint8      = 12
	typeUint16     = 13
	typeUint32     = 14
	typeUint64     = 15
	typeStatus     = 20
	typeProc       = 22
	typeBytes      = 27
	typePersist    = 30
	typeScope      = 32
	typeRange      = 33
	typeRank       = 40
	pmixHeaderSize = 16
)

// A packer appends items to a message body.
type packer []byte

func (p packer) u16(v int) packer { return binary.BigEndian.AppendUint16(p, uint16(v)) }
func (p packer) u32(v int) packer { return binary.BigEndian.AppendUint32(p, uint32(v)) }

// item begins an item that holds one value.
func (p packer) item() packer { return p.u32(1) }

func (p packer) size(n int) packer {
	return binary.BigEndian.AppendUint64(p.u16(typeUint64), uint64(n))
}
func (p packer) str(s string) packer   { return append(append(p.u32(len(s)+1), s...), 0) }
func (p packer) bytes(b []byte) packer { return append(p.size(len(b)), b...) }

func (p packer) pair(key string, kind int) packer { return p.item().str(key).u16(kind) }
func (p packer) pairU16(key string, v int) packer { return p.pair(key, typeUint16).u16(v) }
func (p packer) pairU32(key string, v int) packer { return p.pair(key, typeUint32).u32(v) }
func (p packer) pairString(key, v string) packer  { return p.pair(key, typeString).str(v) }

// An unpacker consumes a message body. Once bad, it yields zero values.
type unpacker struct {
	data []byte
	bad  bool
}

func (u *unpacker) take(n int) []byte {
	if u.bad = u.bad || n < 0 || n > len(u.data); u.bad {
		return nil
	}
	taken := u.data[:n]
	u.data = u.data[n:]
	return taken
}

// uint reads a big-endian integer of the given width in bytes.
func (u *unpacker) uint(width int) (v int) {
	for _, b := range u.take(width) {
		v = v<<8 | int(b)
	}
	return v
}

func (u *unpacker) i32() int { return int(int32(u.uint(4))) }

// item consumes the count before an item of one value.
func (u *unpacker) item() *unpacker {
	u.bad = u.uint(4) != 1 || u.bad
	return u
}

// size reads an integer whose width is that of the sender's C type, and which says so.
func (u *unpacker) size() int {
	width := fixedWidth(u.uint(2))
	u.bad = u.bad || width == 0
	return u.uint(width)
}

func (u *unpacker) str() string { return strings.TrimSuffix(string(u.take(u.i32())), "\x00") }

// terminated reads a string of the hello, which has no length.
func (u *unpacker) terminated() string {
	text := u.take(bytes.IndexByte(u.data, 0))
	u.take(1)
	return string(text)
}

// list reads a size and then, unless that is 0, an item of so many values.
func (u *unpacker) list(each func()) {
	n := u.item().size()
	if n != 0 {
		u.bad = u.i32() != n || u.bad
	}
	for ; n > 0 && !u.bad; n-- {
		each()
	}
}

// A pmixValue is a decoded value: a number, or a string or bytes.
type pmixValue struct {
	kind   int
	number int
	text   string
}

// enabled reports whether the value is a true flag; a flag without a value is true.
func (v pmixValue) enabled() bool { return v.kind == 0 || v.number != 0 }

func fixedWidth(kind int) int {
	switch kind {
	case typeBool, typeByte, typeInt8, typeUint8, typePersist, typeScope, typeRange:
		return 1
	case typeInt16, typeUint16:
		return 2
	case typeInt32, typeUint32, typeStatus, typeRank:
		return 4
	case typeInt64, typeUint64:
		return 8
	}
	return 0
}

// value reads a typed value. A compound type makes the unpacker bad.
func (u *unpacker) value() pmixValue {
	v := pmixValue{kind: u.uint(2)}
	switch v.kind {
	case 0:
	case typeString:
		v.text = u.str()
	case typeBytes:
		v.text = string(u.take(u.size()))
	case typeSize, typePid, typeInt, typeUint:
		v.number = u.size()
	case typeProc:
		v.text, v.number = u.str(), u.i32()
	default:
		u.bad = u.bad || fixedWidth(v.kind) == 0
		v.number = u.uint(fixedWidth(v.kind))
	}
	return v
}

// infos reads a list of directives, as far as their types are known.
func (u *unpacker) infos() map[string]pmixValue {
	infos := map[string]pmixValue{}
	u.list(func() {
		key := u.str()
		u.take(4) // flags
		if value := u.value(); !u.bad {
			infos[key] = value
		}
	})
	return infos
}
