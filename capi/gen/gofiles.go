package main

import (
	"bytes"
	"fmt"
	"go/format"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/capi/table"
)

// goFiles returns the generated part of package handler: a file for each chapter, and
// one for the constants.
func goFiles(t *table.Table, handlers handlerSet, dir string) (files, error) {
	bodies := map[string][]byte{"table": tableSource(t), "outline": outlineSource(t)}
	for _, chapter := range t.Chapters {
		bodies[chapter.Name] = chapterSource(chapter, handlers)
	}
	generated := files{}
	for name, body := range bodies {
		text, err := format.Source(fmt.Appendf(nil, "// %s\n\npackage handler\n\n%s", marker, body))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		generated[filepath.Join(dir, name+"_gen.go")] = text
	}
	return generated, nil
}

func chapterSource(chapter *table.Chapter, handlers handlerSet) []byte {
	var list, bodies bytes.Buffer
	fmt.Fprintf(&list, "var %sCalls = [...]func(*call) error{\n", chapter.Name)
	for _, f := range chapter.Functions {
		g := glue{Buffer: &bodies, f: f}
		owner := ownerIndex(f)
		switch {
		case f.Cast || f.Local && !slices.ContainsFunc(f.Params, isFollowed):
			fmt.Fprintf(&list, "nil, // %s never enters Go\n", f.Name)
			continue
		case f.Local:
			g.writeRefusal()
		case handlers.support(f):
			g.write()
		case owner >= 0 && f.Params[owner].Kind.Name == "Comm" && f.Params[owner].Passing == table.In:
			g.line("func %s(c *call) error { return blame(comms.find(c.Args[%d]), unsupported(c)) }\n", glueName(f), owner)
		default:
			fmt.Fprintf(&list, "unsupported, // %s\n", f.Name)
			continue
		}
		fmt.Fprintf(&list, "%s,\n", glueName(f))
	}
	list.WriteString("}\n\n")
	return append(list.Bytes(), bodies.Bytes()...)
}

func tableSource(t *table.Table) []byte {
	var out bytes.Buffer
	out.WriteString("// chapters holds the glue of every function, in the order of functions.txt.\n")
	out.WriteString("var chapters = [...][]func(*call) error{\n")
	for _, chapter := range t.Chapters {
		fmt.Fprintf(&out, "%sCalls[:],\n", chapter.Name)
	}
	out.WriteString("}\n")
	for _, section := range t.Sections {
		var names, pairs bytes.Buffer
		for _, constant := range section.Constants {
			values := constant.Values
			for abi, value := range values {
				if value == "" {
					values[abi] = "absent"
				}
			}
			name := "std" + camel(constant.Name)
			fmt.Fprintf(&names, "%s = %s\n", name, values[table.Standard])
			fmt.Fprintf(&pairs, "{%q, %s, %s},\n", table.Symbol(constant.Name), name, values[table.MPICH])
		}
		fmt.Fprintf(&out, "\nconst (\n%s)\n\nvar %sConstants = constants{\n%s}\n", &names, strings.ToLower(section.Name), &pairs)
	}
	return out.Bytes()
}
