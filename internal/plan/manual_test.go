package plan

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestManualListsEveryRow(t *testing.T) {
	manual, err := os.ReadFile("../../docs/collectives.md")
	if err != nil {
		t.Fatal(err)
	}
	names := make([][]string, len(kindNames))
	for a := range Algorithms() {
		if !a.Inter {
			names[a.Kind] = append(names[a.Kind], a.Name)
		}
	}
	for kind, list := range names {
		if row := fmt.Sprintf("| `%v` | `%s` |\n", Kind(kind), strings.Join(list, "`, `")); !strings.Contains(string(manual), row) {
			t.Errorf("the manual lacks the row %s", row)
		}
	}
}
