package pmi

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func expand(m Mapping, ranks int) (hosts []int) {
	for rank := range ranks {
		hosts = append(hosts, m.Host(rank))
	}
	return hosts
}

func TestMappingsOfOtherLaunchers(t *testing.T) {
	for text, want := range map[string][]int{
		"(vector,(0,1,1))":                         {0, 0},
		"(vector,(0,2,2))":                         {0, 0, 1, 1},
		"(vector,[(0,2,1)]x2)":                     {0, 1, 0, 1},
		"(vector,(0,1,2),(1,1,1))":                 {0, 0, 1, 0, 0, 1, 0},
		"(vector,[(0,1,2),1]x2,0)":                 {0, 0, 1, 0, 0, 1, 0},
		"(vector,(0,3,1),(0,1,1),(0,1,1),(0,1,1))": {0, 1, 2, 0, 0, 0},
		"(vector,2,[[0]x2,1]x2)":                   {2, 0, 0, 1, 0, 0, 1, 2},
	} {
		m, err := ParseMapping(text)
		if err != nil || !slices.Equal(expand(m, len(want)), want) {
			t.Errorf("%s: got %v, %v", text, m, err)
		}
	}
}

func TestMalformedMappings(t *testing.T) {
	for _, text := range []string{
		"", "(vector)", "(vector,)", "(vector,(0,0,1))", "(vector,(0,1,-1))", "(vector,(0,1,1)", "(vector,0)x", "(vector,[0]x0)",
		"(vector,(0,99999,99999))", "(vector," + strings.Repeat("[", 1000),
	} {
		if _, err := ParseMapping(text); err == nil {
			t.Errorf("%.40q was taken", text)
		}
	}
}

func TestRegularLayoutsAreShort(t *testing.T) {
	block, cyclic := make([]int, 229376), make([]int, 229376)
	for rank := range block {
		block[rank], cyclic[rank] = rank/64, rank%3584
	}
	if got := FormatMapping(block) + FormatMapping(cyclic); got != "(vector,(0,3584,64))(vector,(0,3584,1))" {
		t.Errorf("got %.200s", got)
	}
}

func TestMappingSurvivesARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(rapid.IntRange(0, 2), 1, 30).Draw(t, "hosts")
		m, err := ParseMapping(FormatMapping(hosts))
		if err != nil || !slices.Equal(expand(m, len(hosts)), hosts) {
			t.Fatalf("%s: %v", FormatMapping(hosts), err)
		}
	})
}

func FuzzMapping(f *testing.F) {
	f.Add("(vector,[(0,1,2),1]x2,0)", uint16(5))
	f.Fuzz(func(t *testing.T, text string, rank uint16) {
		if m, err := ParseMapping(text); err == nil && m.Host(int(rank)) < 0 {
			t.Fatal("a negative host")
		}
	})
}
