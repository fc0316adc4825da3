package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/capi/table"
)

// procedures defines the routines in C. mpi_f08 shares the procedure of mpif.h unless
// it passes a buffer, for which it uses an array descriptor.
func procedures(routines []routine) string {
	var out strings.Builder
	for _, r := range routines {
		name := strings.ToLower(r.Symbol)
		target := "p" + name + "_"
		if !r.large() {
			out.WriteString(define(r, target, false))
			names := []string{name}
			if r.has(pointer) {
				names = append(names, name+"_cptr")
			}
			for _, name := range names {
				upper := strings.ToUpper(name)
				writeAliases(&out, target, name, name+"_", name+"__", upper, "p"+name, "p"+name+"_", "p"+name+"__", "P"+upper)
			}
		}
		if r.old() {
			continue
		}
		names := []string{name + r.suffix08() + "_"}
		if r.large() {
			names = append(names, strings.TrimSuffix(name, "_c")+r.suffix08()+"_large_") // MPICH 4.0's
		}
		if r.large() || r.has(message, region, detached) {
			target = "p" + names[0]
			out.WriteString(define(r, target, true))
		}
		for _, name := range names {
			writeAliases(&out, target, name, "p"+name, "p"+strings.Replace(name, "_", "r_", 1)) // pmpir_ is MPICH's
		}
	}
	return out.String()
}

func writeAliases(out *strings.Builder, target string, names ...string) {
	for _, name := range names {
		if name != target {
			fmt.Fprintf(out, "ALIAS(%s, %s);\n", name, target)
		}
	}
}

// A body is a procedure in the making.
type body struct {
	routine
	f08           bool
	params        []string
	before, after []string
	values        []string // what the C function gets for each of args
}

func define(r routine, name string, f08 bool) string {
	b := body{routine: r, f08: f08, values: make([]string, len(r.args))}
	var lengths []string
	for i, a := range r.args {
		if b.values[i] == "" { // a buffer may have supplied its count and datatype
			b.values[i] = b.convert(i, a)
		}
		if a.role != absent {
			b.params = append(b.params, b.pointee(a)+" *"+a.Name)
		}
		if a.isText() {
			lengths = append(lengths, "size_t "+a.Name+"_length")
		}
	}
	result := "void"
	switch {
	case r.isFunction():
		result = r.Returns.C
		b.before = append(b.before, "return "+b.call())
	case r.hasIerror():
		b.params = append(b.params, "int *ierror")
		b.before = append(b.before, "int code = "+b.call())
		b.after = append(b.after, "report(ierror, code)")
	default:
		b.before = append(b.before, b.call())
	}
	return fmt.Sprintf("\n%s %s(%s)\n{\n\t%s;\n}\n", result, name,
		strings.Join(append(b.params, lengths...), ", "), strings.Join(append(b.before, b.after...), ";\n\t"))
}

func (b *body) pointee(a argument) string {
	switch {
	case b.f08 && (a.role == message || a.role == region):
		return "const struct array"
	case a.integer == "" || a.Kind.Name == "ranges":
		return "void"
	}
	return a.integer
}

// call uses the MPI_ name, so that a profiling tool written in C sees Fortran's calls too.
func (b *body) call() string {
	values := strings.Join(slices.DeleteFunc(b.values, func(v string) bool { return v == "" }), ", ")
	switch {
	case !b.has(extraState):
		return fmt.Sprintf("%s(%s)", b.Symbol, values)
	case b.chapter == "attr":
		owner, _, _ := strings.Cut(b.Handler, "_")
		return fmt.Sprintf("CREATE_KEYVAL(%s, %s)", strings.ToUpper(owner), values)
	}
	return fmt.Sprintf("proxy_%s(%s)", strings.TrimPrefix(b.Symbol, "MPI_"), values)
}

// convert returns the C function's argument, and adds the statements around the call.
// The formats use @ for the argument's name.
func (b *body) convert(i int, a argument) string {
	named := func(format string) string { return strings.ReplaceAll(format, "@", a.Name) }
	before := func(format string) { b.before = append(b.before, named(format)) }
	after := func(format string) { b.after = append(b.after, named(format)) }
	succeeded := "code == MPI_SUCCESS"
	if b.Index("flag") >= 0 {
		succeeded += " && *flag"
	}
	in := a.Passing == table.In

	switch a.role {
	case absent:
		if a.Name == "..." {
			return ""
		}
		return "0"
	case plain:
		if in {
			return named("*@")
		}
	case short:
		switch {
		case in:
			return named("*@")
		case a.isArray():
			before("OWNED MPI_Aint *@_ = widen(@, *" + a.Length + ")")
			return named("@_")
		}
		before("MPI_Aint @_ = 0")
		after("*@ = @_")
		return named("&@_")
	case file:
		if in {
			return named("PMPI_File_f2c(*@)")
		}
		before("MPI_File @_ = " + map[bool]string{true: "MPI_FILE_NULL", false: "PMPI_File_f2c(*@)"}[a.Passing == table.Out])
		after("*@ = PMPI_File_c2f(@_)")
		return named("&@_")
	case status:
		return named("status_in(@)")
	case message:
		if b.f08 {
			return b.section(i, a)
		}
		return named("buffer_in(@)")
	case region:
		if b.f08 {
			return named("buffer08_in(@->start)")
		}
		return named("buffer_in(@)")
	case detached:
		if b.f08 {
			after("detached_out(@)")
			break
		}
		return "&(void *){0}"
	case textIn:
		// Leading blanks count only in the names of objects and in error texts.
		trim := !strings.HasSuffix(b.Name, "_set_name") && b.Name != "Add_error_string"
		before(fmt.Sprintf("OWNED char *@_ = text_in(@, @_length, %t)", trim))
		return named("@_")
	case textOut:
		if room := slices.IndexFunc(b.args, func(a argument) bool { return a.role == textRoom }); room >= 0 {
			succeeded += " && " + b.args[room].Name + "_given > 0"
		}
		before("char @_[LONGEST_TEXT]")
		after("if (" + succeeded + ") text_out(@, @_length, @_)")
		return named("@_")
	case textRoom:
		before("int @_given = *@, @_ = room_in(*@)")
		after("if (" + succeeded + ") *@ = @_ - 1")
		return named("&@_")
	case commands:
		before("OWNED char **@_ = is_root(*root, *comm) ? texts_in(@, @_length, *count) : NULL")
		return named("@_")
	case words:
		before("OWNED char **@_ = is_root(*root, *comm) ? argv_in(@, @_length) : NULL")
		return named("@_")
	case wordLists:
		before("OWNED char ***@_ = is_root(*root, *comm) ? argvs_in(@, @_length, *count) : NULL")
		return named("@_")
	case weights:
		return named("weights_in(@)")
	case errcodes:
		return named("errcodes_in(@)")
	case index:
		if a.isArray() {
			before("*outcount = MPI_UNDEFINED")
			after("indices_out(@, *outcount)")
		} else {
			before("*@ = MPI_UNDEFINED")
			after("indices_out(@, 1)")
		}
	case keyval:
		return named("keyval_in(*@)")
	case attributeIn:
		return named("attribute_in(*@)")
	case attributeOut:
		before("void *@_")
		after("if (" + succeeded + ") *@ = attribute_out(" + b.values[i-1] + ", @_)")
		return named("&@_")
	case pointer, callback, extraState:
	}
	return a.Name
}

// section converts an array of mpi_f08, which need not be contiguous. See lib/section.h.
func (b *body) section(i int, a argument) string {
	section, open := a.Name+"_section", "section_copy"
	statements := []string{"struct section " + section}
	switch {
	case !b.retains():
	case b.Index("datatype") >= 0 && b.chapter == "rma" || strings.HasSuffix(b.Name, "_end"): // one element, or none
		return "buffer08_in(" + a.Name + "->start)"
	case b.Forms && b.Name != "Bcast", b.args[i+1].Kind.Name != "count": // no count and datatype are this buffer's alone
		return "section_whole(" + a.Name + ")"
	default:
		open = "section_describe"
		b.values[i+1], b.values[i+2] = section+".count", section+".type"
		statements = append(statements, b.values[i+1]+" = *"+b.args[i+1].Name, b.values[i+2]+" = *"+b.args[i+2].Name)
	}
	b.before = append(append(b.before, statements...), fmt.Sprintf("void *%s_ = %s(&%s, %[1]s)", a.Name, open, section))
	b.after = append(b.after, fmt.Sprintf("section_close(&%s, %t)", section, a.Kind.Name != "send"))
	return a.Name + "_"
}
