package main

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tutti-mpi/tutti/capi/table"
)

// A constant is a named integer or a predefined handle.
type constant struct {
	Name  string
	Type  string // of a handle, in mpi_f08
	Kind  string // of an integer that is not of the default kind, in parentheses
	Value int32
}

// toolSections hold the constants of the tool interface, which has no Fortran binding.
var toolSections = []string{"verbosity", "bind", "scope", "pvarclass", "safety", "ordering"}

func (c *contents) addConstants(t *table.Table) {
	c.Integers = []constant{
		{Name: "MPI_INTEGER_KIND", Value: 4},
		{Name: "MPI_ADDRESS_KIND", Value: 8},
		{Name: "MPI_OFFSET_KIND", Value: 8},
		{Name: "MPI_COUNT_KIND", Value: 8},
	}
	for _, section := range t.Sections {
		if slices.Contains(toolSections, section.Name) {
			continue
		}
		isHandle := strings.HasSuffix(section.Constants[0].Name, "_NULL")
		if isHandle {
			c.HandleTypes = append(c.HandleTypes, handleType{strings.TrimPrefix(section.CType, "MPI_")})
		}
		for _, row := range section.Constants {
			value, err := strconv.ParseInt(row.Values[table.MPICH], 0, 64)
			switch {
			case err != nil: // MPICH's ABI lacks it
			case isHandle:
				c.Handles = append(c.Handles, constant{Name: table.Symbol(row.Name), Type: section.CType, Value: int32(value)})
			default:
				c.Integers = append(c.Integers, integer(section, row.Name, int32(value)))
			}
		}
	}
}

// integer returns the Fortran form of a C constant.
func integer(section *table.Section, name string, value int32) constant {
	c := constant{Name: table.Symbol(name), Value: value}
	switch {
	case section.CType == "MPI_Offset":
		c.Kind = "(MPI_OFFSET_KIND)"
	case strings.HasPrefix(name, "MAX_"): // no room is needed for a NUL
		c.Value--
	case section.Name == "keyval" && name != "KEYVAL_INVALID": // see keyval_in in lib/convert.h
		c.Value++
	case name == "F_STATUS_SIZE":
		c.Name = "MPI_STATUS_SIZE"
	case strings.HasPrefix(name, "F_"): // an index into a status
		c.Name = table.Symbol(name[2:])
		c.Value++
	}
	return c
}
