package dynamic_test

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
)

func survived(t *testing.T, out string) {
	t.Helper()
	if strings.Count(out, "survived\n") != 7 || strings.Count(out, "(SIGKILL); the job goes on\n") != 1 || strings.Count(out, "\n") != 8 {
		t.Errorf("seven should have survived one:\n%s", out)
	}
}

// TUTTI_TEST_KILLS=200 makes it the full test, and 50-75 a slice of that. Each run has its own
// victim and moment, and they take turns at shared memory, TCP, and both.
func TestOneOfEightIsKilledDuringCollectives(t *testing.T) {
	first, last := 0, 0
	if n, _ := fmt.Sscanf(cmp.Or(os.Getenv("TUTTI_TEST_KILLS"), "6"), "%d-%d", &first, &last); n == 1 {
		first, last = 0, first
	}
	if last <= first {
		t.Fatal("TUTTI_TEST_KILLS is neither a count nor FIRST-END")
	}
	for seed := first; seed < last; seed++ {
		flags := "-survive -n 8 " + []string{"", "-genv TUTTI_TRANSPORT tcp", "-launcher fork -hosts a:3,b:5"}[seed%3]
		survived(t, expect(t, run(t, flags, "survive", strconv.Itoa(seed)), 0))
	}
}

func TestADeathEndsTheJobByDefault(t *testing.T) {
	if out := expect(t, run(t, "-n 8", "survive", "1"), 137, "SIGKILL"); strings.Contains(out, "goes on") {
		t.Error(out)
	}
}

func TestSurviveNeedsASurvivor(t *testing.T) {
	expect(t, run(t, "-survive -n 1", "survive", "1"), 137, "SIGKILL")
	expect(t, run(t, "-survive -n 2 false : -n 1", "survive", "1"), 1, "exited with code 1")
}

// In the end none of the first ranks is left.
func TestReplacements(t *testing.T) {
	out := expect(t, run(t, "-survive -n 4", "replace", "0"), 0, "rank 0 of 4", "rank 1 of 4", "rank 2 of 4", "rank 3 of 4")
	if strings.Count(out, "the job goes on") != 6 || strings.Count(out, "\n") != 10 {
		t.Error(out)
	}
}
