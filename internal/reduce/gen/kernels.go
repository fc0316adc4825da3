package main

import (
	"fmt"
	"go/format"
	"slices"
	"strings"
)

// A family groups the kinds to which the same operations apply in the same way.
type family int

const (
	signed family = iota
	unsigned
	floating
	softInteger
	softFloating
	complexNumber
	logical
	raw // MPI_BYTE
	pair
	opaque
)

// An element is one of package datatype's kinds.
type element struct {
	kind   string // without the prefix Kind
	family family
	size   int
	goType string
	part   string // the kind of a complex number's halves, or of a pair's value
	index  string // the Go type of a pair's index
}

var elements = []element{
	{kind: "Opaque", family: opaque, size: 1},
	{kind: "Byte", family: raw, size: 1},
	{kind: "Int8", family: signed, size: 1, goType: "int8"},
	{kind: "Int16", family: signed, size: 2, goType: "int16"},
	{kind: "Int32", family: signed, size: 4, goType: "int32"},
	{kind: "Int64", family: signed, size: 8, goType: "int64"},
	{kind: "Int128", family: softInteger, size: 16, goType: "int128"},
	{kind: "Uint8", family: unsigned, size: 1, goType: "uint8"},
	{kind: "Uint16", family: unsigned, size: 2, goType: "uint16"},
	{kind: "Uint32", family: unsigned, size: 4, goType: "uint32"},
	{kind: "Uint64", family: unsigned, size: 8, goType: "uint64"},
	{kind: "Bool8", family: logical, size: 1},
	{kind: "Bool16", family: logical, size: 2},
	{kind: "Bool32", family: logical, size: 4},
	{kind: "Bool64", family: logical, size: 8},
	{kind: "Bool128", family: logical, size: 16},
	{kind: "Float16", family: softFloating, size: 2, goType: "softfloat.Half"},
	{kind: "BFloat16", family: softFloating, size: 2, goType: "softfloat.Brain"},
	{kind: "Float32", family: floating, size: 4, goType: "float32"},
	{kind: "Float64", family: floating, size: 8, goType: "float64"},
	{kind: "Float80", family: softFloating, size: 16, goType: "softfloat.X87"},
	{kind: "Float128", family: softFloating, size: 16, goType: "softfloat.Quad"},
	{kind: "Complex32", family: complexNumber, size: 4, part: "Float16"},
	{kind: "Complex64", family: complexNumber, size: 8, part: "Float32"},
	{kind: "Complex128", family: complexNumber, size: 16, part: "Float64"},
	{kind: "Complex160", family: complexNumber, size: 32, part: "Float80"},
	{kind: "Complex256", family: complexNumber, size: 32, part: "Float128"},
	{kind: "Int16Int32", family: pair, size: 6, part: "Int16", index: "int32"},
	{kind: "Int32Int32", family: pair, size: 8, part: "Int32", index: "int32"},
	{kind: "Int64Int32", family: pair, size: 12, part: "Int64", index: "int32"},
	{kind: "Float32Int32", family: pair, size: 8, part: "Float32", index: "int32"},
	{kind: "Float64Int32", family: pair, size: 12, part: "Float64", index: "int32"},
	{kind: "LongDoubleInt32", family: pair, size: 20},
	{kind: "Float32Float32", family: pair, size: 8, part: "Float32", index: "float32"},
	{kind: "Float64Float64", family: pair, size: 16, part: "Float64", index: "float64"},
}

func elementOf(kind string) element {
	return elements[slices.IndexFunc(elements, func(e element) bool { return e.kind == kind })]
}

// bits returns the integer of the given size that stands for all where the sign does not matter.
func bits(size int) element {
	if size == 16 {
		return elementOf("Int128")
	}
	return elementOf(fmt.Sprint("Uint", 8*size))
}

func (e element) integer() bool {
	return e.family == signed || e.family == unsigned || e.family == softInteger
}

func (e element) soft() bool { return e.family == softInteger || e.family == softFloating }

// operators are Go's for the operations; the logical ones take truth values.
var operators = map[string]string{
	"sum": "+", "prod": "*", "band": "&", "bor": "|", "bxor": "^", "land": "&&", "lor": "||", "lxor": "!=",
}

// A source is the Go file being written. Its methods return the name of the function that
// applies an operation to an element, or "" if there is none, and define it if need be.
type source struct {
	functions strings.Builder
	defined   []string
	loops     []loop
}

func writeKernels() (string, []loop, error) {
	var s source
	var tables strings.Builder
	for _, group := range []struct {
		ops    string
		kernel func(op string, e element) string
	}{
		{"sum prod", s.arithmetic}, {"min max", s.extreme}, {"land lor lxor", s.logical}, {"band bor bxor", s.bitwise},
		{"minLoc maxLoc", s.locate}, {"minLocPadded maxLocPadded", s.locatePadded}, {"replace noOp", oneSided},
	} {
		for op := range strings.FieldsSeq(group.ops) {
			fmt.Fprintf(&tables, "var %sKernels = table{\n", op)
			for _, e := range elements {
				tables.WriteString(row(op, e, group.kernel(op, e)))
			}
			tables.WriteString("}\n\n")
		}
	}
	text, err := format.Source([]byte(header + `package reduce

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/datatype/softfloat"
)

` + tables.String() + s.functions.String()))
	return string(text), s.loops, err
}

func row(op string, e element, function string) string {
	if function == "" {
		return ""
	}
	if e.family != opaque {
		e.kind = "Kind" + e.kind
	}
	if strings.HasSuffix(op, "Padded") {
		e.size = 16
	}
	commutative := op != "replace" && op != "noOp"
	return fmt.Sprintf("datatype.%s: {Apply: %s, Unit: %d, Commutative: %t},\n", e.kind, function, e.size, commutative)
}

func (s *source) arithmetic(op string, e element) string {
	switch {
	case e.soft():
		return fmt.Sprintf("%sSoft[%s]", op, e.goType)
	case e.integer():
		return s.vector(op, bits(e.size), "a "+operators[op]+" b")
	case e.family == floating && op == "sum":
		return s.vector(op, e, "addFloat(a, b)")
	case e.family == floating:
		return s.vector(op, e, "mulFloat(a, b)")
	case e.family != complexNumber:
		return ""
	}
	part := elementOf(e.part)
	switch {
	case op == "sum":
		return s.arithmetic(op, part)
	case part.soft():
		return fmt.Sprintf("prodSoftComplex[%s]", part.goType)
	default:
		e.goType = "[2]" + part.goType
		return s.scalar(op, e, "mulComplex(a, b)", "")
	}
}

func (s *source) extreme(op string, e element) string {
	switch {
	case e.soft():
		return fmt.Sprintf("%sSoft[%s]", op, e.goType)
	case e.integer():
		return s.vector(op, e, op+"(a, b)")
	case e.family == floating:
		return s.vector(op, e, fmt.Sprintf("oneNaN%d(%s(a, b))", 8*e.size, op))
	default:
		return ""
	}
}

func (s *source) logical(op string, e element) string {
	expression := func(e element) string {
		return fmt.Sprintf("truth[%s]((a != 0) %s (b != 0))", e.goType, operators[op])
	}
	switch {
	case e.family == floating:
		return s.scalar(op, e, expression(e), "")
	case !e.integer() && e.family != logical:
		return ""
	case e.size == 16:
		return s.scalar(op, bits(16), "truth128(a.isTrue() "+operators[op]+" b.isTrue())", "")
	default:
		return s.vector(op, bits(e.size), expression(bits(e.size)))
	}
}

func (s *source) bitwise(op string, e element) string {
	if !e.integer() && e.family != raw {
		return ""
	}
	return s.vector(op, bits(min(e.size, 8)), "a "+operators[op]+" b")
}

func (s *source) locate(op string, e element) string {
	switch {
	case e.family != pair:
		return ""
	case e.part == "":
		return s.define(op, e, fmt.Sprintf("locatePairs(dst, left, right, bytes, datatype.LongDouble, datatype.Int, %t)", op == "maxLoc"))
	}
	value := elementOf(e.part)
	return s.define(op, e, fmt.Sprintf("locate[%s, %s](dst, left, right, bytes, %d, %t)", value.goType, e.index, value.size, op == "maxLoc"))
}

func (s *source) locatePadded(op string, e element) string {
	if e.family != signed && e.family != unsigned && e.family != floating {
		return ""
	}
	return s.define(op, e, fmt.Sprintf("locate[%s, int64](dst, left, right, bytes, 8, %t)", e.goType, op == "maxLocPadded"))
}

func oneSided(op string, _ element) string {
	if op == "replace" {
		return "keepLeft"
	}
	return "keepRight"
}

// vector defines a function that leaves to the expression only what a vector loop cannot take.
func (s *source) vector(op string, e element, expression string) string {
	l := loop{op, e}
	if op == "band" || op == "bor" || op == "bxor" {
		l.lane = bits(1)
	}
	if !slices.Contains(s.loops, l) {
		s.loops = append(s.loops, l)
	}
	return s.scalar(op, e, expression,
		fmt.Sprintf("if bytes >= vectorMin {\ni = vectorized(%d, dst, left, right, bytes)\n}\n", slices.Index(s.loops, l)))
}

func (s *source) scalar(op string, e element, expression, before string) string {
	return s.define(op, e, fmt.Sprintf(`i := 0
%sfor ; i < bytes; i += %d {
a, b := *(*%[3]s)(unsafe.Add(left, i)), *(*%[3]s)(unsafe.Add(right, i))
*(*%[3]s)(unsafe.Add(dst, i)) = %s
}`, before, e.size, e.goType, expression))
}

func (s *source) define(op string, e element, body string) string {
	name := op + e.kind
	if !slices.Contains(s.defined, name) {
		s.defined = append(s.defined, name)
		fmt.Fprintf(&s.functions, "func %s(dst, left, right unsafe.Pointer, bytes int) {\n%s\n}\n\n", name, body)
	}
	return name
}
