package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/capi/table"
)

// interfaces declares the routines for the module mpi.
func interfaces(routines []routine) string {
	var out strings.Builder
	for _, r := range routines {
		if r.large() {
			continue
		}
		specifics := []string{r.Symbol}
		fmt.Fprintf(&out, "interface\n%s", declare(r, r.Symbol, dialect{}))
		if r.has(pointer) {
			specifics = append(specifics, r.Symbol+"_cptr")
			out.WriteString(declare(r, specifics[1], dialect{cptr: true}))
		}
		out.WriteString("end interface\n")
		writeTwins(&out, specifics)
		if len(specifics) > 1 {
			writeGenerics(&out, r.Symbol, specifics)
		}
	}
	return out.String()
}

// interfaces08 declares the routines for mpi_f08, where a large-count form shares the
// generic name of the plain one.
func interfaces08(routines []routine) string {
	var out strings.Builder
	f08 := dialect{f08: true, cptr: true}
	signatures := map[string]string{}
	for _, r := range routines {
		generic := r.Symbol
		if !r.has(callback) { // a generic name cannot tell procedures apart
			generic = strings.TrimSuffix(generic, "_c")
		}
		signature := declare(r, "", f08)
		if r.old() || signatures[generic] == signature {
			continue
		}
		signatures[generic] = signature
		specifics := []string{r.Symbol + r.suffix08()}
		fmt.Fprintf(&out, "interface\n%send interface\n", declare(r, specifics[0], f08))
		writeTwins(&out, specifics)
		writeGenerics(&out, generic, specifics)
	}
	return out.String()
}

func writeTwins(out *strings.Builder, specifics []string) {
	for _, name := range specifics {
		fmt.Fprintf(out, "procedure(%s) :: P%[1]s\n", name)
	}
}

func writeGenerics(out *strings.Builder, generic string, specifics []string) {
	for _, prefix := range []string{"", "P"} {
		fmt.Fprintf(out, "interface %s%s\n  procedure %[1]s%[3]s\nend interface\n", prefix, generic, strings.Join(specifics, ", "+prefix))
	}
}

// A dialect is a way to declare a routine.
type dialect struct {
	f08  bool
	cptr bool // an address that the call returns is a C_PTR
}

func declare(r routine, name string, d dialect) string {
	var names, lines []string
	for _, a := range r.args {
		if a.role == absent {
			continue
		}
		names = append(names, a.keyword())
		if !d.f08 && (a.role == message || a.role == region || a.role == detached) {
			lines = append(lines, "!GCC$ ATTRIBUTES NO_ARG_CHECK :: "+a.keyword())
		}
		lines = append(lines, d.typeOf(a)+d.attributes(r, a)+" :: "+a.keyword()+d.shape(a))
	}
	unit := "subroutine"
	switch {
	case r.Returns.Name == "double":
		unit, lines = "function", append(lines, "real(8) :: "+name)
	case r.isFunction():
		unit, lines = "function", append(lines, "integer(8) :: "+name)
	case r.hasIerror() && d.f08:
		names, lines = append(names, "ierror"), append(lines, "integer, optional, intent(out) :: ierror")
	case r.hasIerror():
		names, lines = append(names, "ierror"), append(lines, "integer :: ierror")
	}
	return fmt.Sprintf("  %s %s(%s)\n    import\n    %s\n  end %[1]s\n",
		unit, name, strings.Join(names, ", &\n      "), strings.Join(lines, "\n    "))
}

// arraysOf are the arrays whose names begin with array_of_ in the standard.
var arraysOf = strings.Fields(`addresses blocklengths dargs datatypes displacements distribs gsizes indices info
	integers large_counts maxprocs partitions psizes requests sizes starts statuses subsizes types`)

// keyword returns the name that the standard gives the argument.
func (a argument) keyword() string {
	if a.isArray() && slices.Contains(arraysOf, a.Name) || a.role == commands || a.role == wordLists || a.role == errcodes {
		return "array_of_" + a.Name
	}
	return a.Name
}

func (d dialect) typeOf(a argument) string {
	switch {
	case a.role == pointer && d.cptr, a.role == detached && d.f08:
		return "type(c_ptr)"
	case a.role == message || a.role == region || a.role == detached:
		return "type(*)"
	case a.role == callback && d.f08:
		return "procedure(" + a.Kind.Name + ")"
	case a.role == callback:
		return "external"
	case a.isText():
		return "character(*)"
	case a.logical:
		return "logical"
	case d.isStatusType(a):
		return "type(MPI_Status)"
	case a.Kind.Family == table.Handle && d.f08:
		return "type(" + a.Kind.C + ")"
	case a.role == status || a.integer == "int":
		return "integer"
	}
	return "integer(8)"
}

func (d dialect) isStatusType(a argument) bool {
	return a.Kind.Name == "f08_status" || d.f08 && a.Kind.Family == table.Status
}

func (d dialect) attributes(r routine, a argument) string {
	switch {
	case a.role == region, a.role == message:
		attributes := ""
		if a.Kind.Name == "send" && d.f08 {
			attributes = ", intent(in)"
		}
		// Without TARGET, gfortran takes it that no later call can reach the buffer.
		if a.role == region || r.retains() {
			attributes += ", asynchronous, target"
		}
		return attributes
	case a.role == extraState && r.chapter == "request": // the callbacks may change it
		return ", target"
	case a.role == callback, a.role == textOut, a.role == attributeOut, a.Kind.Name == "outweights":
	case a.Passing == table.In, a.Passing == table.InArray:
		return ", intent(in)"
	case a.Passing == table.Out && a.role != status && d.f08 && r.Index("flag") < 0:
		return ", intent(out)"
	}
	return ""
}

func (d dialect) shape(a argument) string {
	switch {
	case a.role == message || a.role == region:
		if d.f08 {
			return "(..)"
		}
		return "(*)"
	case a.role == detached && !d.f08:
		return "(*)"
	case a.Kind.Name == "f08_status":
		return ""
	case a.role == status && !d.isStatusType(a):
		if a.Kind.Family == table.Status && a.isArray() {
			return "(MPI_STATUS_SIZE, *)"
		}
		return "(MPI_STATUS_SIZE)"
	case a.Kind.Name == "ranges":
		return "(3, *)"
	case a.role == wordLists:
		return "(count, *)"
	case a.isArray(), a.role == weights, a.role == words, a.role == commands:
		return "(*)"
	}
	return ""
}
