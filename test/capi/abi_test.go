package capi_test

import (
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tutti-mpi/tutti/test/peer"
)

// An abi says how to get one of the two interfaces, from us and from MPICH 5 alike.
type abi struct{ define, header, library string }

// besideMPICH runs a subtest for each ABI.
func besideMPICH(t *testing.T, test func(t *testing.T, a abi, mpich *peer.Peer)) {
	mpich := peer.Need(t, peer.MPICH)
	for _, a := range []abi{{"-UMPI_ABI", "mpi.h", "libmpi.so.12"}, {"-DMPI_ABI", "mpi_abi.h", "libmpi_abi.so.1"}} {
		t.Run(a.library, func(t *testing.T) { test(t, a, mpich) })
	}
}

// cc compiles the text, after mpi.h from the given tree.
func (a abi) cc(t *testing.T, tree, text string, flags ...string) string {
	t.Helper()
	source := filepath.Join(t.TempDir(), "source.c")
	if err := os.WriteFile(source, []byte("#include <mpi.h>\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return succeed(t, command(t, "cc", append([]string{a.define, "-I" + filepath.Join(tree, "include"), source}, flags...)...))
}

var (
	constantName = regexp.MustCompile(`(?m)^(?:#define |\s+)(MPI_[A-Z0-9_]+)(?: +[^ \n]|,|$)`)
	// These are our switch and MPICH's own additions.
	notConstant = regexp.MustCompile(`^MPI_(ABI|AINT_FMT_.*)$`)
)

func (a abi) constants(t *testing.T, tree string) map[string]string {
	program := "#include <stddef.h>\n#include <stdio.h>\n" + read(t, "testdata/show.h") + "int main(void) {\nSHOW_TYPES\n"
	for _, match := range constantName.FindAllStringSubmatch(a.cc(t, tree, "", "-E", "-P", "-dD"), -1) {
		switch name := match[1]; {
		case notConstant.MatchString(name):
		case strings.HasSuffix(name, "_T") && match[0][0] != '#': // QMPI's numbering of functions
		case strings.HasSuffix(name, "DUP_FN") && a.header == "mpi.h":
			program += fmt.Sprintf("SHOW_AS(%q, (void *)%[1]s == (void *)MPIR_Dup_fn)\n", name)
		default:
			program += fmt.Sprintf("SHOW_AS(%q, %[1]s)\n", name)
		}
	}
	out := filepath.Join(t.TempDir(), "show")
	a.cc(t, tree, program+"}\n", "-o", out, installed("lib", a.library), "-Wl,-rpath,"+installed("lib"))
	values := map[string]string{}
	for line := range strings.Lines(succeed(t, command(t, out))) {
		name, value, _ := strings.Cut(line, " ")
		values[name] = value
	}
	return values
}

func TestConstantsAndSizesMatchMPICH(t *testing.T) {
	besideMPICH(t, func(t *testing.T, a abi, mpich *peer.Peer) {
		ours, theirs := a.constants(t, prefix), a.constants(t, mpich.Prefix)
		if len(ours) < 350 {
			t.Errorf("found only %d constants", len(ours))
		}
		if diff := cmp.Diff(theirs, ours); diff != "" {
			t.Errorf("-MPICH +Tutti:\n%s", diff)
		}
	})
}

// exports returns the names that a library defines, and its soname.
func exports(t *testing.T, path string) (map[string]bool, string) {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for _, symbol := range symbols {
		if symbol.Section != elf.SHN_UNDEF {
			names[symbol.Name] = true
		}
	}
	soname, _ := file.DynString(elf.DT_SONAME)
	return names, strings.Join(soname, "")
}

// An erratum of the standard that MPICH 5.0 predates, and extensions.
var newerThanMPICH = regexp.MustCompile(`^P?MPI(_P(send|recv)_init_c$|X_)`)

// C refuses a second declaration that differs from the first, so ours follow MPICH's.
func TestPrototypesMatchMPICH(t *testing.T) {
	besideMPICH(t, func(t *testing.T, a abi, mpich *peer.Peer) {
		header := read(t, installed("include", a.header))
		exported, _ := exports(t, installed("lib", a.library))
		var again strings.Builder
		for _, callback := range regexp.MustCompile(`(?m)^typedef \w+ \*?\w+(\(.*\))?;$|^typedef struct \w+ \*\w+;$|^extern .*;$`).FindAllString(header, -1) {
			again.WriteString(callback + "\n")
		}
		functions := regexp.MustCompile(`(?m)^\w+ (P?MPI_\w+)\(.*\);$`).FindAllStringSubmatch(header, -1)
		for i, function := range functions {
			if name := function[1]; !exported[name] {
				t.Errorf("%s is declared but not exported", name)
			} else if !newerThanMPICH.MatchString(name) {
				fmt.Fprintf(&again, "#undef %s\nvoid *known%d = %[1]s;\n%[3]s\n", name, i, function[0])
			}
		}
		if len(functions) < 2*662 {
			t.Errorf("found only %d prototypes", len(functions))
		}
		a.cc(t, mpich.Prefix, again.String(), "-fsyntax-only")
	})
}

func TestExportsMatchMPICH(t *testing.T) {
	besideMPICH(t, func(t *testing.T, a abi, mpich *peer.Peer) {
		ours, soname := exports(t, installed("lib", a.library))
		theirs, _ := exports(t, mpich.Path("lib", a.library))
		if soname != a.library {
			t.Errorf("the soname is %q", soname)
		}
		declared := a.cc(t, mpich.Prefix, "", "-E", "-P")
		for _, name := range slices.Sorted(maps.Keys(theirs)) {
			standard := strings.HasPrefix(name, "MPI_") || strings.HasPrefix(name, "PMPI_")
			if standard && !ours[name] && strings.Contains(declared, name) {
				t.Errorf("%s is missing", name)
			}
		}
		for name := range ours {
			if !theirs[name] && !strings.HasPrefix(name, "QMPI") && !newerThanMPICH.MatchString(name) && name != "MPIR_dll_name" {
				t.Errorf("%s is ours alone", name)
			}
		}
	})
}
