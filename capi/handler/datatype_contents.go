package handler

import (
	"slices"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

func mpiTypeGetEnvelopeC(t *Type) (integers, addresses, counts, parts, combiner int, err error) {
	c := t.Contents()
	return len(c.Integers), len(c.Addresses), len(c.Counts), len(c.Types), int(c.Combiner), nil
}

func mpiTypeGetEnvelope(t *Type) (integers, addresses, parts, combiner int, err error) {
	c := t.Contents()
	return len(c.Integers), len(c.Addresses), len(c.Types), int(c.Combiner), refuseLargeCounts(c)
}

func refuseLargeCounts(c datatype.Contents) error {
	if len(c.Counts) > 0 {
		return fault.New(fault.Type, "datatype was made by a large-count call, and needs the _c form of this one")
	}
	return nil
}

func mpiTypeGetContents(t *Type, maxIntegers, maxAddresses, maxParts int, integers, addresses, parts array) error {
	if err := refuseLargeCounts(t.Contents()); err != nil {
		return err
	}
	return mpiTypeGetContentsC(t, maxIntegers, maxAddresses, 0, maxParts, integers, addresses, array{}, parts)
}

func mpiTypeGetContentsC(t *Type, maxIntegers, maxAddresses, maxCounts, maxParts int, integers, addresses, counts, parts array) error {
	c := t.Contents()
	if c.Combiner == datatype.CombinerNamed {
		return fault.New(fault.Type, "datatype is %v, which no constructor made", t.Type)
	}
	if err := checkRoom(parts, maxParts, len(t.parts)); err != nil {
		return err
	}
	for _, out := range []struct {
		array
		room   int
		values []int
	}{{integers, maxIntegers, programIntegers(c)}, {addresses, maxAddresses, c.Addresses}, {counts, maxCounts, c.Counts}} {
		if err := checkRoom(out.array, out.room, len(out.values)); err != nil {
			return err
		}
		if err := out.store(out.values); err != nil {
			return err
		}
	}
	for i, part := range t.parts {
		types.put(parts.at(i), part.twin())
	}
	return nil
}

// twin returns a predefined type itself, and for any other an equal one that the program may free.
func (t *Type) twin() *Type {
	if t.permanent {
		return t
	}
	return &Type{Type: t.Type, countLimit: countLimit(t.Type), parts: t.parts}
}

func checkRoom(a array, room, needed int) error {
	if room < needed {
		return fault.New(fault.Arg, "%s has room for %d, and the datatype has %d", a.name, room, needed)
	}
	return a.check(needed)
}

// programIntegers returns the integers of a type's contents with the program's constants.
func programIntegers(c datatype.Contents) []int {
	if c.Combiner != datatype.CombinerSubarray && c.Combiner != datatype.CombinerDarray {
		return c.Integers
	}
	values := slices.Clone(c.Integers)
	order := len(values) - 1
	values[order] = orderValues.out(values[order])
	if c.Combiner == datatype.CombinerDarray {
		dimensions := values[2]
		distributions, blocks := values[order-3*dimensions:], values[order-2*dimensions:]
		for i := range dimensions {
			distributions[i] = distributionValues.out(distributions[i])
			if blocks[i] == datatype.DefaultBlock {
				blocks[i] = dargConstants.out(stdDistributeDfltDarg)
			}
		}
	}
	return values
}
