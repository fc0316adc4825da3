// Package datatype describes where the bytes of a message lie in memory, and moves them
// between there and the packed stream that travels.
//
// A Type keeps three descriptions of itself: its layout, reduced to a few shapes that copy
// in tight loops; its signature, the sequence of basic types; and the arguments that made it.
// Each takes space in proportion to those arguments, never to the data.
package datatype

import "fmt"

// A Type is an immutable MPI datatype. It is safe for concurrent use and needs no commit.
type Type struct {
	size     int
	trueLB   int
	runLimit int // the greatest count that is still one run of bytes
	kind     Kind

	lb, extent, trueExtent int
	markedLB, markedUB     bool // whether a bound was set explicitly, which derived types inherit
	align                  int

	first int   // the displacement of the first packed byte
	node  *node // nil if the data is one run

	parts    []part // the signature; empty in a basic type
	elements int    // the number of basic elements
	external int    // the size in external32

	name   string
	depth  int
	recipe *recipe // nil in a predefined type
}

// Size returns the number of packed bytes in one item.
func (t *Type) Size() int { return t.size }

// Extent returns the distance from one item to the next, which may be zero or negative.
func (t *Type) Extent() int { return t.extent }

// LB returns the lower bound.
func (t *Type) LB() int { return t.lb }

// TrueLB returns the displacement of the lowest byte of data.
func (t *Type) TrueLB() int { return t.trueLB }

// TrueExtent returns the distance from the lowest byte of data to just past the highest.
func (t *Type) TrueExtent() int { return t.trueExtent }

// Align returns the strictest alignment among the type's basic elements.
func (t *Type) Align() int { return t.align }

// Dense reports whether any count of the type is one run of bytes from TrueLB.
func (t *Type) Dense() bool { return t.runLimit > 1 }

// Kind returns the kind that all the type's elements share, or else Opaque.
func (t *Type) Kind() Kind { return t.kind }

// Name returns the name of a predefined type or a Go type, and otherwise "".
func (t *Type) Name() string { return t.name }

// String describes the type in error messages.
func (t *Type) String() string {
	if t.name != "" {
		return t.name
	}
	return fmt.Sprintf("a derived type of %d bytes", t.size)
}

func (t *Type) layout() piece { return piece{offset: t.first, size: t.size, node: t.node} }
