package table

import (
	"slices"
	"strings"
	"testing"
)

func TestFunctionCounts(t *testing.T) {
	loaded, err := Load()
	if err != nil {
		t.Fatal(err)
	}
	// The standard's 662, the two large-count forms of its erratum, and MPICH's 38 more.
	for abi, want := range map[ABI]int{Standard: 664, MPICH: 702} {
		extension := func(e Entry) bool { return strings.HasPrefix(e.Symbol, "MPIX_") }
		if got := len(slices.DeleteFunc(loaded.Entries(abi), extension)); got != want {
			t.Errorf("ABI %d has %d functions, want %d", abi, got, want)
		}
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"Send":                "line 2: want Name(",
		"Send(buf parcel)":    `unknown kind "parcel"`,
		"Send(a b c)":         "malformed parameter",
		"Send(ranks [n]int)":  "no parameter n",
		"Send(count) quickly": `unknown attribute "quickly"`,
	} {
		if _, err := parseFunctions("chapter a A\n" + line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("chapter a A\nBcast(buffer recv!, n count, types [n]Type, out *[]status) large forms returns=aint")
	f.Add("section Comm MPI_Comm\nCOMM_NULL 0x100 -")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseConstants(text) // it must only not panic
		chapters, _ := parseFunctions(text)
		for _, entry := range (&Table{Chapters: chapters}).Entries(MPICH) {
			if got := entry.Prototype(entry.Symbol); !strings.Contains(got, entry.Symbol+"(") {
				t.Errorf("%s is declared as %s", entry.Symbol, got)
			}
		}
	})
}
