package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/tutti-mpi/tutti/capi/table"
)

//go:embed mpi.h.tmpl
var headerTemplate string

// render runs one of the embedded templates.
func render[Data any](text string, data Data) ([]byte, error) {
	parsed, err := template.New("").Parse(text)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, data)
	return out.Bytes(), err
}

func header(t *table.Table, abi table.ABI) ([]byte, error) {
	var constants, prototypes strings.Builder
	for _, section := range t.Sections {
		writeSection(&constants, section, abi)
	}
	for _, prefix := range []string{"", "P"} {
		for _, chapter := range t.Chapters {
			fmt.Fprintf(&prototypes, "\n/* %s */\n", chapter.Title)
			for _, f := range chapter.Functions {
				for _, entry := range f.Entries(abi) {
					fmt.Fprintf(&prototypes, "%s;\n", entry.Prototype(prefix+entry.Symbol))
				}
			}
		}
	}
	return render(headerTemplate, struct {
		Marker, Constants, Prototypes, QMPI string
		MPICH                               bool
	}{marker, constants.String(), prototypes.String(), qmpiDeclarations(t.Entries(abi)), abi == table.MPICH})
}

func writeSection(out *strings.Builder, section *table.Section, abi table.ABI) {
	out.WriteString("\n")
	if strings.HasPrefix(section.CType, "MPI_T_") {
		var members []string
		for _, constant := range section.Constants {
			members = append(members, fmt.Sprintf("    MPI_%s = %s", constant.Name, constant.Values[abi]))
		}
		fmt.Fprintf(out, "typedef enum %s {\n%s\n} %[1]s;\n", section.CType, strings.Join(members, ",\n"))
		return
	}
	for _, constant := range section.Constants {
		value := constant.Values[abi]
		switch {
		case value == "":
			continue
		case section.CType != "":
			value = fmt.Sprintf("((%s)%s)", section.CType, value)
		case value[0] == '-':
			value = "(" + value + ")"
		}
		fmt.Fprintf(out, "#define %-34s %s\n", table.Symbol(constant.Name), value)
	}
}

// entryPoints defines every function of a library. PMPI_X enters a chain of tools that
// ends in QMPI_X, and MPI_X is a weak alias of it that a profiling tool may replace.
func entryPoints(t *table.Table, abi table.ABI) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "/* %s */\n\n#include \"answers.h\"\n", marker)
	for chapterIndex, chapter := range t.Chapters {
		for index, f := range chapter.Functions {
			for _, entry := range f.Entries(abi) {
				fmt.Fprintf(&out, "\nstatic %s\n{\n", qmpiPrototype(entry, "last_"+entry.Symbol))
				if !writeAnswer(&out, entry) {
					writeCrossing(&out, entry, chapter.Name, chapterIndex, index)
				}
				fmt.Fprintf(&out, "}\nTUTTI_LAST(%s);\n", entry.Symbol)
				writeDoor(&out, entry)
			}
		}
	}
	writeChains(&out, t.Entries(abi))
	return out.Bytes()
}

// writeAnswer writes the part of an entry that stays in C, and reports whether that is all of it.
func writeAnswer(out *bytes.Buffer, entry table.Entry) bool {
	var names, valid []string
	for _, p := range entry.Args {
		if p.Name == "..." {
			continue
		}
		names = append(names, p.Name)
		if p.Kind.Family == table.Status {
			valid = append(valid, p.Name+" != MPI_STATUS_IGNORE")
		}
		if isFollowed(p) {
			valid = append(valid, p.Name)
		}
	}
	answer := fmt.Sprintf("answer_%s(%s)", strings.TrimPrefix(entry.Symbol, "MPI_"), strings.Join(names, ", "))
	switch {
	case entry.Cast:
		fmt.Fprintf(out, "\treturn (%s)(intptr_t)%s;\n", entry.Returns.C, names[0])
		return true
	case entry.Local && valid == nil:
		fmt.Fprintf(out, "\treturn %s;\n", answer)
		return true
	case entry.Local:
		fmt.Fprintf(out, "\tif (%s)\n\t\treturn %s;\n", strings.Join(valid, " && "), answer)
	case entry.Quick:
		fmt.Fprintf(out, "\tif (%s && %s)\n\t\treturn MPI_SUCCESS;\n", strings.Join(valid, " && "), answer)
	}
	return false
}

func writeCrossing(out *bytes.Buffer, entry table.Entry, chapter string, chapterIndex, index int) {
	flags := []string{"0", "TUTTI_NONBLOCKING", "TUTTI_PERSISTENT"}[entry.Form]
	if entry.Wide {
		flags += " | TUTTI_LARGE"
	}
	// MPI_T has no error handlers.
	if chapter == "tool" {
		flags += " | TUTTI_RETURNS"
	}
	out.WriteString("\tstruct tutti_call call;\n")
	for i, p := range entry.Args {
		fmt.Fprintf(out, "\tcall.args[%d] = (intptr_t)%s;\n", i, p.Name)
	}
	fmt.Fprintf(out, "\treturn tutti_cross(&call, context, %q, %d, %d, %s);\n", entry.Symbol, chapterIndex, index, strings.TrimPrefix(flags, "0 | "))
}
