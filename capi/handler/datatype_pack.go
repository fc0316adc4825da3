package handler

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A packedArea is the program's memory for packed data, and the position reached in it.
type packedArea struct {
	start          unsafe.Pointer
	size, position int
}

// A representation is a form of packed data.
type representation struct {
	itemSize     func(*datatype.Type) int
	pack, unpack func(data datatype.Buffer, packed []byte)
}

var (
	native = representation{
		itemSize: (*datatype.Type).Size,
		pack:     func(data datatype.Buffer, packed []byte) { data.Pack(packed, 0) },
		unpack:   func(data datatype.Buffer, packed []byte) { data.Unpack(0, packed) },
	}
	external32 = representation{(*datatype.Type).ExternalSize, datatype.Buffer.PackExternal, datatype.Buffer.UnpackExternal}
)

func checkExternal(name string) error {
	if name != "external32" {
		return fault.New(fault.UnsupportedDatarep, "datarep is %q, not \"external32\"", name)
	}
	return nil
}

// transfer calls move on count items at p and their place in the area, and returns the next position.
func (r *representation) transfer(move func(datatype.Buffer, []byte), p unsafe.Pointer, count int, t *Type, area packedArea) (int, error) {
	data, err := t.buffer(p, count)
	if err != nil {
		return 0, err
	}
	bytes := count * r.itemSize(t.Type)
	switch {
	case area.position < 0 || area.position > area.size:
		return 0, fault.New(fault.Arg, "position %d is outside the packed buffer of %d bytes", area.position, area.size)
	case bytes > area.size-area.position:
		return 0, fault.New(fault.Truncate, "%d bytes from position %d exceed the packed buffer of %d", bytes, area.position, area.size)
	case bytes == 0:
	case area.start == nil:
		return 0, fault.New(fault.Buffer, "the packed buffer is a null pointer")
	default:
		move(data, unsafe.Slice((*byte)(unsafe.Add(area.start, area.position)), bytes))
	}
	return area.position + bytes, nil
}

func mpiPack(in unsafe.Pointer, count int, t *Type, out unsafe.Pointer, size, position int, _ *Comm) (int, error) {
	return native.transfer(native.pack, in, count, t, packedArea{out, size, position})
}

func mpiUnpack(in unsafe.Pointer, size, position int, out unsafe.Pointer, count int, t *Type, _ *Comm) (int, error) {
	return native.transfer(native.unpack, out, count, t, packedArea{in, size, position})
}

func mpiPackSize(count int, t *Type, _ *Comm) (int, error) {
	return count * t.Size(), t.checkCount(count)
}

func mpiPackExternal(datarep string, in unsafe.Pointer, count int, t *Type, out unsafe.Pointer, size, position int) (int, error) {
	if err := checkExternal(datarep); err != nil {
		return 0, err
	}
	return external32.transfer(external32.pack, in, count, t, packedArea{out, size, position})
}

func mpiUnpackExternal(datarep string, in unsafe.Pointer, size, position int, out unsafe.Pointer, count int, t *Type) (int, error) {
	if err := checkExternal(datarep); err != nil {
		return 0, err
	}
	return external32.transfer(external32.unpack, out, count, t, packedArea{in, size, position})
}

func mpiPackExternalSize(datarep string, count int, t *Type) (int, error) {
	if err := checkExternal(datarep); err != nil {
		return 0, err
	}
	return count * t.ExternalSize(), t.checkCount(count)
}
