package file

import (
	"cmp"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Representation is a form of data in files that differs from that in memory.
type Representation struct {
	// Size returns the number of bytes that a basic type takes.
	Size func(basic *datatype.Type) (int, error)
}

// A Converter translates the buffer of one access to or from a representation of the program's.
// It is given the number of basic elements, and is called only by the goroutine that starts
// the access.
type Converter func(elements int, inFile []byte) error

// External32 returns the standard's portable representation, which needs no Converter.
func External32() *Representation {
	return &Representation{Size: func(t *datatype.Type) (int, error) { return t.ExternalSize(), nil }}
}

// scale returns the sizes of the representation. It records the first failure to learn one.
func (r *Representation) scale(failure *error) *datatype.Scale {
	return datatype.NewScale(func(t *datatype.Type) int {
		size, err := r.Size(t)
		if err == nil && (size < 1 || size > greatestElement) {
			err = fault.New(fault.Conversion, "the data representation gives %v a size of %d", t, size)
		}
		if *failure = cmp.Or(*failure, err); err != nil {
			return 1
		}
		return size
	})
}

// greatestElement bounds the size of a basic type in a representation.
const greatestElement = 1 << 16

// layOut returns a type as it lies in the file. The representation may be nil.
func (r *Representation) layOut(t *datatype.Type) (*datatype.Type, error) {
	if r == nil {
		return t, nil
	}
	var failure error
	scaled, err := r.scale(&failure).Type(t)
	return scaled, cmp.Or(failure, err)
}

// encode puts a copy of the access's buffer, in the view's representation, in its place.
func (t *transfer) encode() (err error) {
	t.scale = t.view.Representation.scale(&err)
	if t.Buffer.Len() == 0 {
		return nil
	}
	size := t.scale.Size(t.Buffer.Type)
	if err != nil {
		return err
	}
	inFile := make([]byte, t.Buffer.Count*size)
	t.data = datatype.Bytes(inFile)
	switch {
	case !t.Write:
	case t.Convert != nil:
		elements, _ := t.Buffer.Type.Elements(t.Buffer.Len())
		return t.Convert(elements, inFile)
	default:
		t.Buffer.PackExternal(inFile)
	}
	return nil
}

// decode ends an access that has moved n bytes of the file's, and returns their size in memory.
func (t *transfer) decode(n int) (int, error) {
	if t.scale == nil || n == 0 {
		return n, nil
	}
	buf := t.Buffer
	native := t.scale.Native(buf.Type, n)
	inFile, _ := t.data.Contiguous()
	switch {
	case t.Write:
	case t.Convert != nil:
		elements, _ := buf.Type.Elements(native)
		return native, t.Convert(elements, inFile[:n])
	default:
		buf.Count = (native + buf.Type.Size() - 1) / buf.Type.Size()
		unread := make([]byte, buf.Len()-native) // of an item that the file's end has cut short
		buf.Pack(unread, native)
		buf.UnpackExternal(inFile)
		buf.Unpack(native, unread)
	}
	return native, nil
}
