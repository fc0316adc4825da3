package datatype

import "math"

// The constructors in this file are single expressions, so the compiler lays the predefined
// types out as static data. Only a few pointers between them are stored at start-up.

// basic returns a type of one element; external is its size in external32.
func basic(name string, kind Kind, size, align, external int) *Type {
	return &Type{
		name: name, kind: kind, size: size, extent: size, trueExtent: size, align: align,
		runLimit: math.MaxInt, elements: 1, external: external,
	}
}

// The types without a language.
var (
	Byte   = basic("MPI_BYTE", KindByte, 1, 1, 1)
	Packed = basic("MPI_PACKED", Opaque, 1, 1, 1)
	Aint   = basic("MPI_AINT", KindInt64, 8, 8, 8)
	Offset = basic("MPI_OFFSET", KindInt64, 8, 8, 8)
	Count  = basic("MPI_COUNT", KindInt64, 8, 8, 8)
)

// The types of C, whose long has 64 bits, and of C++.
var (
	Char                 = basic("MPI_CHAR", kindChar, 1, 1, 1)
	SignedChar           = basic("MPI_SIGNED_CHAR", KindInt8, 1, 1, 1)
	UnsignedChar         = basic("MPI_UNSIGNED_CHAR", KindUint8, 1, 1, 1)
	WChar                = basic("MPI_WCHAR", Opaque, 4, 4, 2)
	Short                = basic("MPI_SHORT", KindInt16, 2, 2, 2)
	UnsignedShort        = basic("MPI_UNSIGNED_SHORT", KindUint16, 2, 2, 2)
	Int                  = basic("MPI_INT", KindInt32, 4, 4, 4)
	Unsigned             = basic("MPI_UNSIGNED", KindUint32, 4, 4, 4)
	Long                 = basic("MPI_LONG", KindInt64, 8, 8, 4)
	UnsignedLong         = basic("MPI_UNSIGNED_LONG", KindUint64, 8, 8, 4)
	LongLong             = basic("MPI_LONG_LONG_INT", KindInt64, 8, 8, 8)
	UnsignedLongLong     = basic("MPI_UNSIGNED_LONG_LONG", KindUint64, 8, 8, 8)
	Int8                 = basic("MPI_INT8_T", KindInt8, 1, 1, 1)
	Int16                = basic("MPI_INT16_T", KindInt16, 2, 2, 2)
	Int32                = basic("MPI_INT32_T", KindInt32, 4, 4, 4)
	Int64                = basic("MPI_INT64_T", KindInt64, 8, 8, 8)
	Uint8                = basic("MPI_UINT8_T", KindUint8, 1, 1, 1)
	Uint16               = basic("MPI_UINT16_T", KindUint16, 2, 2, 2)
	Uint32               = basic("MPI_UINT32_T", KindUint32, 4, 4, 4)
	Uint64               = basic("MPI_UINT64_T", KindUint64, 8, 8, 8)
	Float16              = basic("MPIX_C_FLOAT16", KindFloat16, 2, 2, 2)
	BFloat16             = basic("MPIX_BFLOAT16", KindBFloat16, 2, 2, 2)
	Float                = basic("MPI_FLOAT", KindFloat32, 4, 4, 4)
	Double               = basic("MPI_DOUBLE", KindFloat64, 8, 8, 8)
	LongDouble           = basic("MPI_LONG_DOUBLE", kindLongDouble, 16, 16, 16)
	CBool                = basic("MPI_C_BOOL", KindBool8, 1, 1, 1)
	CFloatComplex        = basic("MPI_C_COMPLEX", KindComplex64, 8, 4, 8)
	CDoubleComplex       = basic("MPI_C_DOUBLE_COMPLEX", KindComplex128, 16, 8, 16)
	CLongDoubleComplex   = basic("MPI_C_LONG_DOUBLE_COMPLEX", kindLongDoubleComplex, 32, 16, 32)
	CXXBool              = basic("MPI_CXX_BOOL", KindBool8, 1, 1, 1)
	CXXFloatComplex      = basic("MPI_CXX_FLOAT_COMPLEX", KindComplex64, 8, 4, 8)
	CXXDoubleComplex     = basic("MPI_CXX_DOUBLE_COMPLEX", KindComplex128, 16, 8, 16)
	CXXLongDoubleComplex = basic("MPI_CXX_LONG_DOUBLE_COMPLEX", kindLongDoubleComplex, 32, 16, 32)
)

// The types of Fortran, with the default sizes of gfortran. A number in a name counts bytes.
var (
	Character       = basic("MPI_CHARACTER", KindUint8, 1, 1, 1)
	Logical         = basic("MPI_LOGICAL", KindBool32, 4, 4, 4)
	Integer         = basic("MPI_INTEGER", KindInt32, 4, 4, 4)
	Real            = basic("MPI_REAL", KindFloat32, 4, 4, 4)
	DoublePrecision = basic("MPI_DOUBLE_PRECISION", KindFloat64, 8, 8, 8)
	Complex         = basic("MPI_COMPLEX", KindComplex64, 8, 4, 8)
	DoubleComplex   = basic("MPI_DOUBLE_COMPLEX", KindComplex128, 16, 8, 16)
	Logical1        = basic("MPI_LOGICAL1", KindBool8, 1, 1, 1)
	Logical2        = basic("MPI_LOGICAL2", KindBool16, 2, 2, 2)
	Logical4        = basic("MPI_LOGICAL4", KindBool32, 4, 4, 4)
	Logical8        = basic("MPI_LOGICAL8", KindBool64, 8, 8, 8)
	Logical16       = basic("MPI_LOGICAL16", KindBool128, 16, 16, 16)
	Integer1        = basic("MPI_INTEGER1", KindInt8, 1, 1, 1)
	Integer2        = basic("MPI_INTEGER2", KindInt16, 2, 2, 2)
	Integer4        = basic("MPI_INTEGER4", KindInt32, 4, 4, 4)
	Integer8        = basic("MPI_INTEGER8", KindInt64, 8, 8, 8)
	Integer16       = basic("MPI_INTEGER16", KindInt128, 16, 16, 16)
	Real2           = basic("MPI_REAL2", KindFloat16, 2, 2, 2)
	Real4           = basic("MPI_REAL4", KindFloat32, 4, 4, 4)
	Real8           = basic("MPI_REAL8", KindFloat64, 8, 8, 8)
	Real16          = basic("MPI_REAL16", KindFloat128, 16, 16, 16)
	Complex4        = basic("MPI_COMPLEX4", KindComplex32, 4, 2, 4)
	Complex8        = basic("MPI_COMPLEX8", KindComplex64, 8, 4, 8)
	Complex16       = basic("MPI_COMPLEX16", KindComplex128, 16, 8, 16)
	Complex32       = basic("MPI_COMPLEX32", KindComplex256, 32, 16, 32)
)

// pair returns the type of a C struct of a value and an index with no gap between them.
func pair(name string, kind Kind, value, index *Type, size, extent, runLimit, align, external int) *Type {
	return &Type{
		name: name, kind: kind, size: size, extent: extent, trueExtent: size, align: align,
		runLimit: runLimit, elements: 2, external: external, parts: []part{{1, value}, {1, index}},
	}
}

// The pairs of a value and an index, for MinLoc and MaxLoc.
var (
	TwoInt             = pair("MPI_2INT", KindInt32Int32, Int, Int, 8, 8, math.MaxInt, 4, 8)
	TwoInteger         = pair("MPI_2INTEGER", KindInt32Int32, Integer, Integer, 8, 8, math.MaxInt, 4, 8)
	TwoReal            = pair("MPI_2REAL", KindFloat32Float32, Real, Real, 8, 8, math.MaxInt, 4, 8)
	TwoDoublePrecision = pair("MPI_2DOUBLE_PRECISION", KindFloat64Float64, DoublePrecision, DoublePrecision, 16, 16, math.MaxInt, 8, 16)
	FloatInt           = pair("MPI_FLOAT_INT", KindFloat32Int32, Float, Int, 8, 8, math.MaxInt, 4, 8)
	DoubleInt          = pair("MPI_DOUBLE_INT", KindFloat64Int32, Double, Int, 12, 16, 1, 8, 12)
	LongInt            = pair("MPI_LONG_INT", KindInt64Int32, Long, Int, 12, 16, 1, 8, 8)
	LongDoubleInt      = pair("MPI_LONG_DOUBLE_INT", KindLongDoubleInt32, LongDouble, Int, 20, 32, 1, 16, 20)
	ShortInt           = &Type{
		name: "MPI_SHORT_INT", kind: KindInt16Int32, size: 6, extent: 8, trueExtent: 8, align: 4,
		elements: 2, external: 6, parts: []part{{1, Short}, {1, Int}},
		node: &node{offsets: []int{0, 4}, starts: []int{0, 2, 6}, few: []piece{{size: 2}, {offset: 4, size: 4}}},
	}
)

// The markers MPI_LB and MPI_UB, which the standard has removed and MPICH's ABI keeps.
// Each holds no data, and sets one bound of a struct that contains it.
var (
	LowerBound = &Type{name: "MPI_LB", markedLB: true, align: 1, runLimit: math.MaxInt}
	UpperBound = &Type{name: "MPI_UB", markedUB: true, align: 1, runLimit: math.MaxInt}
)

// Predefined returns all the types above.
func Predefined() []*Type {
	return []*Type{
		Byte, Packed, Aint, Offset, Count, Char, SignedChar, UnsignedChar, WChar, Short, UnsignedShort, Int,
		Unsigned, Long, UnsignedLong, LongLong, UnsignedLongLong, Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32,
		Uint64, Float16, BFloat16, Float, Double, LongDouble, CBool, CFloatComplex, CDoubleComplex,
		CLongDoubleComplex, CXXBool, CXXFloatComplex, CXXDoubleComplex, CXXLongDoubleComplex, Character, Logical,
		Integer, Real, DoublePrecision, Complex, DoubleComplex, Logical1, Logical2, Logical4, Logical8, Logical16,
		Integer1, Integer2, Integer4, Integer8, Integer16, Real2, Real4, Real8, Real16, Complex4, Complex8,
		Complex16, Complex32, TwoInt, TwoInteger, TwoReal, TwoDoublePrecision, FloatInt, DoubleInt, LongInt,
		LongDoubleInt, ShortInt, LowerBound, UpperBound,
	}
}
