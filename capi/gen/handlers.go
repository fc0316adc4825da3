package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"

	"github.com/tutti-mpi/tutti/capi/table"
)

const handlerDir = "capi/handler"

// A handlerSet holds the names of the functions that are written by hand in handlerDir.
type handlerSet map[string]bool

func findHandlers(dir string) (handlerSet, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil || len(paths) == 0 {
		return nil, fmt.Errorf("no Go files in %s: run gen in the module's root", dir)
	}
	found := handlerSet{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_gen.go") || strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv == nil {
				found[f.Name.Name] = true
			}
		}
	}
	return found, nil
}

// support reports whether f does its job, in C or through a handler.
func (h handlerSet) support(f *table.Function) bool {
	return f.Local || f.Cast || h[handlerName(f)]
}

func handlerName(f *table.Function) string { return "mpi" + camel(f.Handler) }

// camel turns Comm_split or COMM_SPLIT into CommSplit.
func camel(name string) string {
	var joined strings.Builder
	for word := range strings.SplitSeq(name, "_") {
		joined.WriteString(strings.ToUpper(word[:1]) + strings.ToLower(word[1:]))
	}
	return joined.String()
}

func lowerCamel(name string) string { return strings.ToLower(name[:1]) + camel(name)[1:] }

// isArgument reports whether a handler takes p.
func isArgument(p table.Param) bool { return p.Passing != table.Out || p.Kind.Family == table.Status }

// isResult reports whether a handler returns p.
func isResult(p table.Param) bool {
	return !isArgument(p) || p.Passing == table.InOut && p.Kind.Family != table.Handle
}

// goType returns the type that p has in a handler.
func goType(p table.Param) string {
	scalar := map[table.Family]string{
		table.Number: "int", table.Enum: "int", table.Flag: "bool", table.Handle: "*" + p.Kind.Name,
		table.Buffer: "unsafe.Pointer", table.Address: "address", table.String: "string", table.Status: "status",
	}[p.Kind.Family]
	switch {
	case p.Kind.Family == table.Status:
		return scalar
	case p.Length != "":
		return "[]" + scalar
	case p.Passing == table.InArray || p.Passing == table.OutArray || p.Passing == table.Pointer:
		return "array"
	}
	return scalar
}

// signature declares the handler of f.
func signature(f *table.Function) string {
	var arguments, results []string
	if f.Forms {
		arguments, results = []string{"f form"}, []string{"*Request"}
	}
	for _, p := range f.Params {
		if isArgument(p) {
			arguments = append(arguments, lowerCamel(p.Name)+" "+goType(p))
		}
		if isResult(p) {
			results = append(results, goType(p))
		}
	}
	if f.Width {
		arguments = append(arguments, "large bool")
	}
	returns := "error"
	if results != nil {
		returns = "(" + strings.Join(results, ", ") + ", error)"
	}
	return fmt.Sprintf("func %s(%s) %s", handlerName(f), strings.Join(arguments, ", "), returns)
}
