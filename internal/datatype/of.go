package datatype

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// scalars maps the kinds of Go that have a predefined type to it.
var scalars = [32]*Type{
	reflect.Bool: CBool,
	reflect.Int:  Int64, reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64,
	reflect.Uint: Uint64, reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
	reflect.Uintptr: Uint64,
	reflect.Float32: Float, reflect.Float64: Double,
	reflect.Complex64: CFloatComplex, reflect.Complex128: CDoubleComplex,
}

// The table above, and every size in this package, takes an int to have 64 bits.
const _ = unsafe.Sizeof(int(0)) - 8

// A verdict is what reflection found out about a Go type.
type verdict struct {
	of  reflect.Type
	t   *Type
	err error
}

// verdicts remembers every Go type examined. A verdict depends on nothing but the type, so
// sessions that share this memo cannot affect each other.
var verdicts struct {
	front [256]atomic.Pointer[verdict] // by hash; the first type to want a slot keeps it
	all   sync.Map                     // reflect.Type to *verdict
}

// Of returns the datatype of T, or an error if T holds a pointer. Booleans and numbers, named
// or not, get a predefined type. A struct or an array is opaque bytes, padding included.
func Of[T any]() (*Type, error) {
	goType := reflect.TypeFor[T]()
	if t := scalars[goType.Kind()%32]; t != nil {
		return t, nil
	}
	return composite(goType)
}

func composite(goType reflect.Type) (*Type, error) {
	address := uint64(reflect.ValueOf(goType).Pointer())
	slot := &verdicts.front[address*0x9e3779b97f4a7c15>>56]
	if v := slot.Load(); v != nil && v.of == goType {
		return v.t, v.err
	}
	known, ok := verdicts.all.Load(goType)
	if !ok {
		known, _ = verdicts.all.LoadOrStore(goType, examine(goType))
	}
	v, _ := known.(*verdict)
	if slot.Load() == nil {
		slot.Store(v)
	}
	return v.t, v.err
}

func examine(goType reflect.Type) *verdict {
	path, culprit := findPointer(goType)
	switch {
	case culprit == nil:
		size := int(goType.Size())
		return &verdict{of: goType, t: basic(goType.String(), Opaque, size, goType.Align(), size)}
	case path == "":
		return &verdict{of: goType, err: fault.New(fault.Type, "%v holds a pointer, which means nothing to another process", goType)}
	default:
		return &verdict{of: goType, err: fault.New(fault.Type, "%v holds a pointer, which means nothing to another process: %s has type %v", goType, path, culprit)}
	}
}

// findPointer returns the first part of a type that holds a pointer, and the selectors that
// lead to it. The type is nil if there is none.
func findPointer(goType reflect.Type) (path string, culprit reflect.Type) {
	switch kind := goType.Kind(); kind {
	case reflect.Array:
		if goType.Len() > 0 {
			path, culprit = findPointer(goType.Elem())
		}
		return "[0]" + path, culprit
	case reflect.Struct:
		for i := range goType.NumField() {
			field := goType.Field(i)
			if path, culprit = findPointer(field.Type); culprit != nil {
				return "." + field.Name + path, culprit
			}
		}
		return "", nil
	default:
		if scalars[kind] != nil {
			return "", nil
		}
		return "", goType
	}
}
