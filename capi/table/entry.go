package table

import (
	"fmt"
	"slices"
	"strings"
)

// A Form is one of the three ways to call a collective.
type Form int

// The forms. Every other function has only the first.
const (
	Plain Form = iota
	Nonblocking
	Persistent
)

// An Entry is one C function.
type Entry struct {
	*Function
	Symbol string  // with MPI_
	Args   []Param // the Function's parameters and those that the form adds
	Form   Form
	Wide   bool // it is the large-count form
}

// Symbol returns the C name of a function or constant. That of an extension has X_ in the
// table for its MPIX_.
func Symbol(name string) string {
	if strings.HasPrefix(name, "X_") {
		return "MPI" + name
	}
	return "MPI_" + name
}

// Entries returns the C functions that f stands for in the given ABI.
func (f *Function) Entries(abi ABI) []Entry {
	if f.MPICHOnly && abi != MPICH {
		return nil
	}
	entries := []Entry{{Function: f, Symbol: Symbol(f.Name), Args: f.Params}}
	if f.Forms {
		infoKind, _ := kindNamed("Info")
		requestKind, _ := kindNamed("Request")
		info := Param{Name: "info", Kind: infoKind, Special: true}
		request := Param{Name: "request", Kind: requestKind, Passing: Out}
		entries = append(entries,
			Entry{Function: f, Form: Nonblocking, Symbol: "MPI_I" + strings.ToLower(f.Name),
				Args: slices.Concat(f.Params, []Param{request})},
			Entry{Function: f, Form: Persistent, Symbol: "MPI_" + f.Name + "_init",
				Args: slices.Concat(f.Params, []Param{info, request})})
	}
	if f.Large {
		for _, entry := range entries {
			entry.Symbol += "_c"
			entry.Wide = true
			entries = append(entries, entry)
		}
	}
	return entries
}

// Entries returns every C function of the given ABI.
func (t *Table) Entries(abi ABI) []Entry {
	var entries []Entry
	for _, chapter := range t.Chapters {
		for _, f := range chapter.Functions {
			entries = append(entries, f.Entries(abi)...)
		}
	}
	return entries
}

// Prototype declares the entry in C under the given name, without a semicolon.
func (e Entry) Prototype(name string) string {
	declarations := make([]string, len(e.Args))
	for i, param := range e.Args {
		declarations[i] = param.declare(e.Wide)
		if e.Removed {
			declarations[i] = strings.TrimPrefix(declarations[i], "const ")
		}
	}
	if len(declarations) == 0 {
		declarations = []string{"void"}
	}
	return fmt.Sprintf("%s %s(%s)", e.Returns.C, name, strings.Join(declarations, ", "))
}

func (p Param) declare(wide bool) string {
	ctype := p.Kind.C
	if wide && p.Kind.LargeC != "" {
		ctype = p.Kind.LargeC
	}
	switch {
	case ctype == "...":
		return ctype
	case strings.Contains(ctype, "%s"):
		return fmt.Sprintf(ctype, p.Name)
	case p.Passing == InArray:
		return "const " + ctype + " " + p.Name + "[]"
	case p.Passing == OutArray && p.Kind.Family != Status: // MPI_STATUSES_IGNORE is no array
		return ctype + " " + p.Name + "[]"
	case p.Passing != In:
		return ctype + " *" + p.Name
	case p.Kind.Family == Status:
		return "const " + ctype + " *" + p.Name
	}
	return ctype + " " + p.Name
}
