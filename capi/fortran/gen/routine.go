package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/capi/table"
)

// A routine is a C function as Fortran sees it.
type routine struct {
	table.Entry
	chapter string
	args    []argument // one for each of Args
}

// A role says how an argument is converted.
type role int

const (
	plain        role = iota // a number, logical or handle, or an array of them: the same bits in C
	absent                   // only C has it
	short                    // an MPI_Aint in C, but an INTEGER
	file                     // a pointer in C
	status                   // or an array of them
	message                  // a buffer of message data
	region                   // a buffer of which only the address counts
	pointer                  // an address that the call returns
	detached                 // the same, but only mpi_f08 receives it
	textIn                   // a string
	textOut                  //
	textRoom                 // the room for a textOut, which in C includes the NUL
	commands                 // the strings of MPI_Comm_spawn_multiple
	words                    // a command's arguments
	wordLists                // those of several commands
	weights                  // or MPI_UNWEIGHTED, or MPI_WEIGHTS_EMPTY
	errcodes                 // or MPI_ERRCODES_IGNORE
	index                    // of a request, counted from 1; or an array of them
	keyval                   //
	attributeIn              //
	attributeOut             //
	callback                 //
	extraState               //
)

// An argument is a parameter of a routine.
type argument struct {
	table.Param
	role    role
	integer string // the C type of the integer that Fortran passes, if it passes one
	logical bool
}

// Functions that only C has, those that mpi_f08 has dropped, and those whose values are INTEGERs.
var (
	onlyC = []string{"Status_c2f", "Status_f2c", "Status_c2f08", "Status_f082c"}
	mpi1  = []string{"Attr_delete", "Attr_get", "Attr_put", "Keyval_create", "Keyval_free"}
)

// bind returns the routines of Fortran.
func bind(t *table.Table) ([]routine, error) {
	var routines []routine
	for _, chapter := range t.Chapters {
		for _, f := range chapter.Functions {
			extension := strings.HasPrefix(f.Name, "X_") && chapter.Name != "survival"
			if chapter.Name == "tool" || extension || f.Cast || slices.Contains(onlyC, f.Name) {
				continue
			}
			for _, entry := range f.Entries(table.MPICH) {
				r := routine{Entry: entry, chapter: chapter.Name}
				for _, p := range entry.Args {
					a := r.argument(p)
					if a.role == plain && a.integer == "" {
						return nil, fmt.Errorf("%s: Fortran has no type for %s", entry.Symbol, p.Name)
					}
					r.args = append(r.args, a)
				}
				routines = append(routines, r)
			}
		}
	}
	return routines, nil
}

func (r routine) argument(p table.Param) argument {
	a := argument{Param: p, role: r.roleOf(p), integer: p.Kind.C}
	if r.Wide && p.Kind.LargeC != "" {
		a.integer = p.Kind.LargeC
	}
	switch {
	case a.role == attributeIn || a.role == attributeOut || a.role == extraState:
		a.integer = "MPI_Aint"
		if r.old() {
			a.integer = "int"
		}
	case strings.HasPrefix(p.Name, "logical_") && p.Name != "logical_size":
		a.integer, a.logical, a.Passing = "int", true, table.Pointer
	case p.Kind.Name == "ranges":
		a.integer, a.Passing = "int", table.InArray
	case p.Kind.Family == table.Handle || a.role == short || a.role == weights || a.integer == "const int":
		a.integer = "int"
	case !slices.Contains([]string{"int", "MPI_Aint", "MPI_Count", "MPI_Offset"}, a.integer):
		a.integer = ""
	}
	a.logical = a.logical || p.Kind.Family == table.Flag || p.Name == "periods" || p.Name == "remain_dims"
	return a
}

func (r routine) roleOf(p table.Param) role {
	kind := p.Kind.Name
	switch {
	case kind == "..." || p.Name == "argc" || p.Name == "argv" && r.chapter != "spawn":
		return absent
	case p.Name == "commands":
		return commands
	case kind == "argv":
		return words
	case kind == "argvs":
		return wordLists
	case p.Name == "errcodes":
		return errcodes
	case kind == "weights" || kind == "outweights":
		return weights
	case r.Removed && kind == "aint":
		return short
	case kind == "File":
		return file
	case p.Kind.Family == table.Status || kind == "f08_status" || kind == "fint":
		return status
	case p.Kind.Family == table.Buffer:
		return message
	case p.Kind.Family == table.String || kind == "rootstring":
		return textIn
	case kind == "text":
		return textOut
	case p.Name == "buflen" || p.Name == "pset_len":
		return textRoom
	case r.chapter == "request" && (p.Name == "index" || p.Name == "indices"):
		return index
	case strings.HasSuffix(p.Name, "keyval") && p.Passing == table.In:
		return keyval
	case p.Name == "attribute_val" && r.Index("flag") >= 0:
		return attributeOut
	case p.Name == "attribute_val":
		return attributeIn
	case strings.HasPrefix(kind, "MPI_"):
		return callback
	case p.Name == "extra_state":
		return extraState
	case p.Name == "baseptr":
		return pointer
	case p.Name == "buffer_addr":
		return detached
	case p.Name == "buffer" || p.Name == "base" && kind != "aint" || p.Name == "location":
		return region
	}
	return plain
}

// old reports whether mpi_f08 lacks the routine.
func (r routine) old() bool { return r.Removed || slices.Contains(mpi1, r.Name) }

// large reports whether it is a large-count form, which only mpi_f08 has.
func (r routine) large() bool { return strings.HasSuffix(r.Symbol, "_c") }

func (r routine) isFunction() bool { return r.Returns.Name != "int" }

func (r routine) hasIerror() bool { return !r.isFunction() && r.Name != "Pcontrol" }

func (r routine) has(roles ...role) bool {
	return slices.ContainsFunc(r.args, func(a argument) bool { return slices.Contains(roles, a.role) })
}

// retains reports whether the routine's buffers are still in use after it returns, or were before.
func (r routine) retains() bool {
	return r.chapter == "rma" || strings.HasSuffix(r.Name, "_begin") || strings.HasSuffix(r.Name, "_end") ||
		slices.ContainsFunc(r.args, func(a argument) bool { return a.Kind.Name == "Request" })
}

// suffix08 ends the name of the specific procedure in mpi_f08.
func (r routine) suffix08() string {
	if r.has(message, region) {
		return "_f08ts"
	}
	return "_f08"
}

func (a argument) isArray() bool { return a.Passing == table.InArray || a.Passing == table.OutArray }

func (a argument) isText() bool {
	return slices.Contains([]role{textIn, textOut, commands, words, wordLists}, a.role)
}
