package sys

import "testing"

func TestOverloaded(t *testing.T) {
	for _, c := range []struct {
		load, online string
		want         bool
	}{
		{"9.20 0.18 0.12 4/80 11206\n", "0-1\n", false},
		{"0.20 0.18 0.12 5/80 11206\n", "0-1\n", true},
		{"0.20 0.18 0.12 3/80 11206\n", "0\n", true},
		{"0.20 0.18 0.12 20/80 11206\n", "0-3,8-11\n", false},
		{"0.20 0.18 0.12 20/80 11206\n", "", false},
		{"", "0-1\n", false},
	} {
		if got := overloaded([]byte(c.load), []byte(c.online)); got != c.want {
			t.Errorf("%q on %q: got %v", c.load, c.online, got)
		}
	}
}
