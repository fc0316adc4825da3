package datatype

// A Kind says how the bytes of an element are to be read. Predefined types that differ only
// in name share a kind.
type Kind uint8

// The kinds. A number in a name counts bits.
const (
	Opaque Kind = iota // no arithmetic applies
	KindByte

	KindInt8
	KindInt16
	KindInt32
	KindInt64
	KindInt128
	KindUint8
	KindUint16
	KindUint32
	KindUint64

	KindBool8
	KindBool16
	KindBool32
	KindBool64
	KindBool128

	KindFloat16
	KindBFloat16
	KindFloat32
	KindFloat64
	KindFloat80 // the x87 format, stored in 16 bytes
	KindFloat128

	KindComplex32
	KindComplex64
	KindComplex128
	KindComplex160 // two of KindFloat80
	KindComplex256

	// A value and then its index, with no padding between or after them once packed.
	KindInt16Int32
	KindInt32Int32
	KindInt64Int32
	KindFloat32Int32
	KindFloat64Int32
	KindLongDoubleInt32
	KindFloat32Float32
	KindFloat64Float64

	// Kinds is the number of kinds.
	Kinds
)

// Integer reports whether the kind is a signed or unsigned integer.
func (k Kind) Integer() bool { return KindInt8 <= k && k <= KindUint64 }

// Float reports whether the kind is a real floating-point number.
func (k Kind) Float() bool { return KindFloat16 <= k && k <= KindFloat128 }

// Complex reports whether the kind is a complex number.
func (k Kind) Complex() bool { return KindComplex32 <= k && k <= KindComplex256 }

func (k Kind) signed() bool { return KindInt8 <= k && k <= KindInt128 }
