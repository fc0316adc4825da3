package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/capi/table"
)

// A glue writes the Go function that converts the arguments of one call, runs its
// handler and stores the results.
type glue struct {
	*bytes.Buffer
	f     *table.Function
	owner string // the variable whose error handler hears of a failure, once it is known
}

func glueName(f *table.Function) string { return "call" + camel(f.Name) }

func (g *glue) line(format string, args ...any) { fmt.Fprintf(g, format+"\n", args...) }

// failure is the expression that reports err to the right error handler.
func (g *glue) failure(err string) string {
	if g.owner == "" {
		return err
	}
	return fmt.Sprintf("blame(%s, %s)", g.owner, err)
}

// try assigns the first result of a conversion that may fail.
func (g *glue) try(variable, format string, args ...any) {
	g.line("%s, err := %s", variable, fmt.Sprintf(format, args...))
	g.line("if err != nil { return %s }", g.failure("err"))
}

// concernsFiles reports whether the errors of f go to the handler of a file, or else of MPI_FILE_NULL.
func concernsFiles(f *table.Function) bool {
	return strings.HasPrefix(f.Name, "File_") && f.Name != "File_create_errhandler" || strings.HasPrefix(f.Name, "Register_datarep")
}

// ownerIndex returns the parameter that decides the error handler, or -1.
func ownerIndex(f *table.Function) int {
	return slices.IndexFunc(f.Params, func(p table.Param) bool {
		if concernsFiles(f) {
			return p.Kind.Name == "File" && p.Passing == table.In
		}
		switch p.Kind.Name {
		case "Comm", "Session", "Win":
			return p.Passing == table.In || p.Passing == table.Freed
		case "Errhandler":
			return p.Passing == table.In
		}
		return false
	})
}

func variable(p table.Param) string { return lowerCamel(p.Name) + "In" }
func result(p table.Param) string   { return lowerCamel(p.Name) + "Out" }

// converter names the handle table or the enumeration that converts p.
func converter(p table.Param) string {
	if p.Kind.Family == table.Handle {
		return strings.ToLower(p.Kind.Name) + "s"
	}
	return p.Kind.Name + "Values"
}

// width is the expression for the bytes that one p takes in C.
func width(p table.Param) string {
	switch {
	case p.Kind.Family == table.Handle && p.Kind.Name != "File": // which is a pointer in both ABIs
		return "abi.handleWidth"
	case p.Kind.C != "int" && p.Kind.C != "MPI_Fint":
		return "8"
	case p.Kind.LargeC != "":
		return "c.countWidth()"
	}
	return "4"
}

func arrayOf(p table.Param, i int) string {
	return fmt.Sprintf("array{c.address(%d), %s, %q}", i, width(p), p.Name)
}

func (g *glue) write() {
	g.line("func %s(c *call) error {", glueName(g.f))
	defer g.line("}\n")
	if concernsFiles(g.f) {
		g.owner = "noFile"
	}
	owner := ownerIndex(g.f)
	if owner >= 0 {
		g.convert(owner)
		g.owner = variable(g.f.Params[owner])
	}
	for i := range g.f.Params {
		if i != owner {
			g.convert(i)
		}
	}
	var arguments, results []string
	if g.f.Forms {
		g.try("started", "c.requestAddress(%d)", len(g.f.Params))
		arguments, results = []string{"c.form()"}, []string{"request"}
	}
	for i, p := range g.f.Params {
		if isArgument(p) {
			arguments = append(arguments, g.argument(p, i))
		}
		if isResult(p) {
			results = append(results, result(p))
		}
	}
	if g.f.Width {
		arguments = append(arguments, "c.large()")
	}
	g.line("%s := %s(%s)", strings.Join(append(results, "failed"), ", "), handlerName(g.f), strings.Join(arguments, ", "))
	if !g.f.Always {
		g.line("if failed != nil {")
		for i, p := range g.f.Params {
			if p.Passing == table.Out && p.Kind.Family == table.Handle {
				g.line("%s.write(c.address(%d), %[1]s.null)", converter(p), i)
			}
		}
		g.line("return %s\n}", g.failure("failed"))
	}
	if g.f.Forms {
		g.line("if started != 0 { requests.put(started, request) }")
	}
	for i, p := range g.f.Params {
		g.store(p, i)
	}
	if g.f.Always {
		g.line("return %s", g.failure("failed"))
	} else {
		g.line("return nil")
	}
}

// needPointer refuses a null pointer that the glue or a handler would follow.
func (g *glue) needPointer(p table.Param, i int) {
	g.line("if c.Args[%d] == 0 { return %s }", i, g.failure(fmt.Sprintf("nullPointer(%q)", p.Name)))
}

// convert checks argument i and, if that takes more than an expression, defines its variable.
func (g *glue) convert(i int) {
	p := g.f.Params[i]
	word := fmt.Sprintf("c.Args[%d]", i)
	switch p.Passing {
	case table.InArray, table.OutArray:
		if p.Length != "" {
			load := "loadNumbers"
			if p.Kind.Family != table.Number {
				load = converter(p) + ".load"
			}
			g.try(variable(p), "%s(%s, c.Args[%d])", load, arrayOf(p, i), g.f.Index(p.Length))
		}
		return
	case table.Out, table.Pointer:
		if p.Optional {
			return
		}
		if p.Kind.Family != table.Status {
			g.needPointer(p, i)
			return
		}
	case table.InOut, table.Freed:
		g.needPointer(p, i)
		word = fmt.Sprintf("c.address(%d).get(%s)", i, width(p))
		if p.Kind.Family == table.Number || p.Kind.Family == table.Address {
			g.line("%s := %s", variable(p), word)
		}
	}
	switch p.Kind.Family {
	case table.Handle:
		switch {
		case p.Optional:
			g.line("%s := %s.find(%s)", variable(p), converter(p), word)
		case p.Special:
			g.try(variable(p), "%s.getOrNull(%s, %q)", converter(p), word, p.Name)
		case p.Passing == table.Freed:
			g.try(variable(p), "%s.getToFree(%s, %q)", converter(p), word, p.Name)
		default:
			g.try(variable(p), "%s.get(%s, %q)", converter(p), word, p.Name)
		}
	case table.Enum:
		g.try(variable(p), "%s.in(%s, %q)", converter(p), word, p.Name)
	case table.Buffer:
		g.try(variable(p), "c.address(%d).buffer(%t, %q)", i, p.Special, p.Name)
	case table.String:
		g.needPointer(p, i)
	case table.Status:
		g.try(variable(p), "c.address(%d).status(%t, %q)", i, p.Passing == table.Out, p.Name)
	}
}

// argument is the expression that the handler receives for p.
func (g *glue) argument(p table.Param, i int) string {
	switch kind := goType(p); {
	case kind == "array":
		return arrayOf(p, i)
	case p.Kind.Family == table.Status && p.Passing == table.OutArray:
		return fmt.Sprintf("c.address(%d).statuses()", i)
	case p.Kind.Family == table.Number && p.Passing == table.In:
		return fmt.Sprintf("c.Args[%d]", i)
	case kind == "bool":
		return fmt.Sprintf("c.Args[%d] != 0", i)
	case kind == "address" && p.Passing == table.InOut:
		return fmt.Sprintf("address(%s)", variable(p))
	case kind == "address":
		return fmt.Sprintf("c.address(%d)", i)
	case kind == "string":
		return fmt.Sprintf("c.address(%d).text()", i)
	}
	return variable(p)
}

func (g *glue) store(p table.Param, i int) {
	at := fmt.Sprintf("c.address(%d)", i)
	if p.Passing == table.Freed {
		g.line("%s.release(%s)", converter(p), variable(p))
		g.line("%s.put(%s, nil)", converter(p), at)
	}
	if !isResult(p) {
		return
	}
	switch p.Kind.Family {
	case table.Handle:
		g.line("%s.put(%s, %s)", converter(p), at, result(p))
	case table.Enum:
		g.line("%s.set(4, %s.out(%s))", at, converter(p), result(p))
	case table.Flag:
		g.line("%s.setFlag(%s)", at, result(p))
	case table.Address:
		g.line("%s.set(8, int(%s))", at, result(p))
	default:
		g.line("%s.set(%s, %s)", at, width(p), result(p))
	}
}

// writeRefusal writes the glue of a local function, which enters Go only to report a
// pointer that it cannot follow.
func (g *glue) writeRefusal() {
	g.line("func %s(c *call) error {", glueName(g.f))
	for i, p := range g.f.Params {
		switch {
		case p.Kind.Family == table.Status:
			g.line("if _, err := c.address(%d).status(false, %q); err != nil { return err }", i, p.Name)
		case isFollowed(p):
			g.needPointer(p, i)
		}
	}
	g.line("return nil\n}\n")
}

// isFollowed reports whether a local function reads or writes through p.
func isFollowed(p table.Param) bool {
	return p.Passing != table.In || p.Kind.Family == table.Status || p.Kind.Name == "text"
}
