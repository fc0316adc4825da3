package inspect

import (
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// protocol changes with the fields of a Request or a Rank, which travel in their order.
const protocol = 1

// Encode returns the bytes of a Request or of a list of ranks.
func Encode[T Request | []Rank](value T) []byte {
	return appendValue([]byte{protocol}, reflect.ValueOf(value))
}

// Decode undoes Encode.
func Decode[T Request | []Rank](message []byte) (value T, err error) {
	if len(message) == 0 || message[0] != protocol {
		return value, fmt.Errorf("it speaks another version of the inspection protocol: %w", wire.ErrVersion)
	}
	d := decoder{rest: message[1:]}
	if d.value(reflect.ValueOf(&value).Elem()); d.bad || len(d.rest) > 0 {
		return *new(T), wire.ErrMalformed
	}
	return value, nil
}

// appendValue leaves out pointers.
func appendValue(b []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Bool:
		if v.Bool() {
			return binary.AppendVarint(b, 1)
		}
		return binary.AppendVarint(b, 0)
	case reflect.Int, reflect.Int64:
		return binary.AppendVarint(b, v.Int())
	case reflect.Uint64:
		return binary.AppendVarint(b, int64(v.Uint()))
	case reflect.String:
		return append(binary.AppendVarint(b, int64(v.Len())), v.String()...)
	case reflect.Slice:
		b = binary.AppendVarint(b, int64(v.Len()))
		for i := range v.Len() {
			b = appendValue(b, v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			b = appendValue(b, v.Field(i))
		}
	}
	return b
}

type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.rest)
	if d.bad = d.bad || size <= 0; d.bad {
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) length() int {
	n := d.number()
	if d.bad = d.bad || n < 0 || n > int64(len(d.rest)); d.bad {
		return 0
	}
	return int(n)
}

func (d *decoder) value(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(d.number() != 0)
	case reflect.Int, reflect.Int64:
		v.SetInt(d.number())
	case reflect.Uint64:
		v.SetUint(uint64(d.number()))
	case reflect.String:
		n := d.length()
		v.SetString(string(d.rest[:n]))
		d.rest = d.rest[n:]
	case reflect.Slice:
		for i, n := 0, d.length(); i < n && !d.bad; i++ {
			v.Grow(1)
			v.SetLen(i + 1)
			d.value(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			d.value(v.Field(i))
		}
	}
}
