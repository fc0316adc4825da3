package handler

import (
	"math"
	"sync"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/core/file"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A datarep is a data representation.
type datarep struct {
	name   string
	inFile *file.Representation // nil if it is that of memory

	// Those of a registered one. The first two may be 0.
	read, write, extent, extra address
	mostElements               int
}

var (
	nativeDatarep = datarep{name: "native"}
	datareps      sync.Map // the registered ones, by name
)

// findDatarep returns the native representation with an error for a name that it does not know.
func findDatarep(name string) (*datarep, error) {
	switch name {
	case "native", "internal":
		return &datarep{name: name}, nil
	case "external32":
		return &datarep{name: name, inFile: file.External32()}, nil
	}
	found, _ := datareps.Load(name)
	if d, ok := found.(*datarep); ok {
		return d, nil
	}
	return &nativeDatarep, fault.New(fault.UnsupportedDatarep, "no data representation is called %q", name)
}

func mpiRegisterDatarep(name string, read, write, extent, extra address) error {
	return register(&datarep{name, nil, read, write, extent, extra, math.MaxInt32})
}

func mpiRegisterDatarepC(name string, read, write, extent, extra address) error {
	return register(&datarep{name, nil, read, write, extent, extra, math.MaxInt})
}

func register(d *datarep) error {
	switch {
	case d.name == "" || len(d.name) >= stdMaxDatarepString:
		return fault.New(fault.Arg, "datarep has %d characters, not from 1 to %d", len(d.name), stdMaxDatarepString-1)
	case d.extent == 0:
		return nullPointer("dtype_file_extent_fn")
	}
	d.inFile = &file.Representation{Size: d.size}
	if _, unknown := findDatarep(d.name); unknown != nil {
		if _, taken := datareps.LoadOrStore(d.name, d); !taken {
			return nil
		}
	}
	return fault.New(fault.DupDatarep, "there is a data representation called %q already", d.name)
}

func (d *datarep) size(basic *datatype.Type) (int, error) {
	t := namedTypes[basic]
	if t == nil { // one of Fortran's, which have no names
		t = permanentType(basic)
	}
	types.hold(t)
	defer types.release(t)
	size, code := bridge.Measure(uintptr(d.extent), t.word(), uintptr(d.extra))
	return size, d.failure("extent", code)
}

func (d *datarep) failure(function string, code int) error {
	if code == stdSuccess {
		return nil
	}
	return fault.New(fault.Conversion, "the %s function of %q returned %d", function, d.name, code)
}

// converter returns nil unless the representation is a registered one.
func (d *datarep) converter(write bool, buf datatype.Buffer, t *Type) file.Converter {
	if d.extent == 0 {
		return nil
	}
	function := d.read
	if write {
		function = d.write
	}
	return func(elements int, inFile []byte) error {
		switch native, _ := buf.Type.ElementBytes(elements); {
		case function != 0 && elements > d.mostElements:
			return fault.New(fault.ValueTooLarge, "%d elements need a representation from MPI_Register_datarep_c", elements)
		case function != 0:
			return d.failure("conversion", bridge.Convert(uintptr(function), uintptr(buf.Ptr), t.word(), elements, inFile, uintptr(d.extra)))
		case len(inFile) < native || write && len(inFile) > native:
			return fault.New(fault.Conversion, "%q changes the size of %v, and has no conversion function", d.name, buf.Type)
		case write:
			buf.Pack(inFile, 0)
		default:
			buf.Unpack(0, inFile[:native])
		}
		return nil
	}
}
