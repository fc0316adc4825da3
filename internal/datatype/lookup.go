package datatype

import "github.com/tutti-mpi/tutti/internal/fault"

// A Class is a family of Fortran's types, numbered as in the standard ABI.
type Class int

// The classes.
const (
	ClassLogical Class = 191 + iota
	ClassInteger
	ClassReal
	ClassComplex
)

// MatchSize returns the predefined type of a class that has the given size in bytes.
func MatchSize(class Class, size int) (*Type, error) {
	candidates, ok := map[Class][]*Type{
		ClassLogical: {Logical1, Logical2, Logical4, Logical8, Logical16},
		ClassInteger: {Integer1, Integer2, Integer4, Integer8, Integer16},
		ClassReal:    {Real2, Real4, Real8, Real16},
		ClassComplex: {Complex4, Complex8, Complex16, Complex32},
	}[class]
	if !ok {
		return nil, fault.New(fault.Arg, "the type class is unknown")
	}
	for _, t := range candidates {
		if t.size == size {
			return t, nil
		}
	}
	return nil, fault.New(fault.Arg, "the class has no type of %d bytes", size)
}

// F90Integer returns the type of Fortran's selected_int_kind(digits).
func F90Integer(digits int) (*Type, error) {
	for _, kind := range []struct {
		digits int
		t      *Type
	}{{2, Integer1}, {4, Integer2}, {9, Integer4}, {18, Integer8}, {38, Integer16}} {
		if digits <= kind.digits {
			return unnamed(CombinerF90Integer, []int{digits}, kind.t), nil
		}
	}
	return nil, fault.New(fault.Arg, "no integer type has %d digits", digits)
}

// F90Real returns the type of Fortran's selected_real_kind(precision, exponent).
// One of the two may be negative, which leaves it open.
func F90Real(precision, exponent int) (*Type, error) {
	return selectFloat(CombinerF90Real, precision, exponent, Real4, Real8, LongDouble, Real16)
}

// F90Complex is F90Real for complex numbers.
func F90Complex(precision, exponent int) (*Type, error) {
	return selectFloat(CombinerF90Complex, precision, exponent, Complex8, Complex16, CLongDoubleComplex, Complex32)
}

// selectFloat chooses among the types of gfortran's kinds 4, 8, 10 and 16.
func selectFloat(combiner Combiner, precision, exponent int, kinds ...*Type) (*Type, error) {
	if precision < 0 && exponent < 0 {
		return nil, fault.New(fault.Arg, "neither precision nor exponent range is given")
	}
	for i, limit := range [][2]int{{6, 37}, {15, 307}, {18, 4931}, {33, 4931}} {
		if precision <= limit[0] && exponent <= limit[1] {
			return unnamed(combiner, []int{precision, exponent}, kinds[i]), nil
		}
	}
	return nil, fault.New(fault.Arg, "no floating-point type has precision %d and exponent range %d", precision, exponent)
}

func unnamed(combiner Combiner, args []int, like *Type) *Type {
	t := *like
	t.name, t.recipe = "", &recipe{combiner: combiner, args: args}
	return &t
}

// ValueIndex returns the type of a C struct of a value and an index, for MinLoc and MaxLoc:
// a predefined one if there is one. It returns nil if those operations do not apply.
func ValueIndex(value, index *Type) *Type {
	for _, t := range Predefined() {
		if t.parts != nil && t.parts[0].of == value && t.parts[1].of == index {
			return t
		}
	}
	if value.parts != nil || index.parts != nil || !value.kind.Integer() && !value.kind.Float() || !index.kind.Integer() {
		return nil
	}
	b := newBuilder()
	b.block(0, 1, 0, value)
	b.block(max(value.size, index.align), 1, 0, index)
	b.pad()
	t := b.build()
	t.recipe = &recipe{combiner: CombinerValueIndex, types: []*Type{value, index}}
	return t
}
