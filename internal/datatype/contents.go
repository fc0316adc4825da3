package datatype

import "slices"

// A Combiner names the constructor that made a type, numbered as in the standard ABI.
type Combiner int

// The combiners.
const (
	CombinerNamed Combiner = 101 + iota
	CombinerDup
	CombinerContiguous
	CombinerVector
	CombinerHvector
	CombinerIndexed
	CombinerHindexed
	CombinerIndexedBlock
	CombinerHindexedBlock
	CombinerStruct
	CombinerSubarray
	CombinerDarray
	CombinerF90Real
	CombinerF90Complex
	CombinerF90Integer
	CombinerResized
	CombinerValueIndex
)

// A recipe is the call that made a type.
type recipe struct {
	combiner Combiner
	args     []int // every number, in the order of the C function's parameters
	types    []*Type
	large    bool
}

// Contents is the call that made a type, with its arguments sorted as MPI_Type_get_contents
// returns them. The slices must not be changed.
type Contents struct {
	Combiner                    Combiner
	Integers, Addresses, Counts []int
	Types                       []*Type
}

// Large returns a derived type as if the large-count form of its constructor had made it,
// which shows only in its contents.
func (t *Type) Large() *Type {
	large, r := *t, *t.recipe
	r.large = true
	large.recipe = &r
	return &large
}

// Contents returns the call that made the type.
func (t *Type) Contents() Contents {
	r := t.recipe
	if r == nil {
		return Contents{Combiner: CombinerNamed}
	}
	c := Contents{Combiner: r.combiner, Types: r.types}
	if r.large {
		from, to := r.counts()
		c.Integers, c.Counts = slices.Concat(r.args[:from], r.args[to:]), r.args[from:to]
	} else {
		from := len(r.args) - r.addresses()
		c.Integers, c.Addresses = r.args[:from], r.args[from:]
	}
	return c
}

// addresses returns how many arguments, at the end, are addresses in the ordinary form.
func (r *recipe) addresses() int {
	switch r.combiner {
	case CombinerHvector:
		return 1
	case CombinerResized:
		return 2
	case CombinerHindexed, CombinerHindexedBlock, CombinerStruct:
		return r.args[0]
	default:
		return 0
	}
}

// counts returns which arguments are large counts in the large-count form.
func (r *recipe) counts() (from, to int) {
	switch r.combiner {
	case CombinerSubarray:
		return 1, len(r.args) - 1
	case CombinerDarray:
		return 3, 3 + r.args[2]
	default:
		return 0, len(r.args)
	}
}
