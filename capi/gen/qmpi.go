package main

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tutti-mpi/tutti/capi/table"
)

// qmpiNumber is the entry's member of enum QMPI_Functions_enum.
func qmpiNumber(entry table.Entry) string { return strings.ToUpper(entry.Symbol) + "_T" }

// qmpiPrototype declares the entry with the two parameters that QMPI puts first.
func qmpiPrototype(entry table.Entry, name string) string {
	const first = "QMPI_Context context, int tool_id"
	result, rest, _ := strings.Cut(entry.Prototype(""), "(")
	if len(entry.Args) == 0 {
		return result + name + "(" + first + ")"
	}
	return result + name + "(" + first + ", " + rest
}

// qmpiDeclarations returns the part of the header that has a line for each function.
func qmpiDeclarations(entries []table.Entry) string {
	var numbers, types strings.Builder
	for _, entry := range entries {
		fmt.Fprintf(&numbers, "    %s,\n", qmpiNumber(entry))
		fmt.Fprintf(&types, "typedef %s;\nQ%s_t Q%[2]s;\n", qmpiPrototype(entry, "(Q"+entry.Symbol+"_t)"), entry.Symbol)
	}
	return fmt.Sprintf("enum QMPI_Functions_enum {\n%s    MPI_LAST_FUNC_T\n};\n\n%s", &numbers, &types)
}

// writeDoor defines the names by which a program enters the entry's chain of tools.
func writeDoor(out *bytes.Buffer, entry table.Entry) {
	fmt.Fprintf(out, "%s\n{\n\treturn TUTTI_ENTER(%s, %s", entry.Prototype("P"+entry.Symbol), entry.Symbol, qmpiNumber(entry))
	for _, p := range entry.Args {
		if p.Name != "..." {
			out.WriteString(", " + p.Name)
		}
	}
	fmt.Fprintf(out, ");\n}\nTUTTI_ALIAS(%s);\n", entry.Symbol)
}

// writeChains defines the chains as they are without tools, and the functions' names.
func writeChains(out *bytes.Buffer, entries []table.Entry) {
	out.WriteString("\nstruct tutti_link tutti_first[MPI_LAST_FUNC_T] = {\n")
	for _, entry := range entries {
		switch entry.Name {
		case "Init", "Init_thread", "Session_init":
			fmt.Fprintf(out, "\t{(tutti_function *)tutti_open_chains, %s},\n", qmpiNumber(entry))
		default:
			fmt.Fprintf(out, "\t{(tutti_function *)last_%s},\n", entry.Symbol)
		}
	}
	out.WriteString("};\n\nconst char tutti_names[] =")
	for _, entry := range entries {
		fmt.Fprintf(out, "\n\t\"%s\\0\"", entry.Symbol)
	}
	out.WriteString(";\n")
}
