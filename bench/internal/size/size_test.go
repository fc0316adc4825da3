package size_test

import (
	"testing"

	"github.com/tutti-mpi/tutti/bench/internal/size"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]int{"0": 0, "1000": 1000, "16K": 16384, "1024M": 1 << 30} {
		if got, err := size.Parse(text); got != want || err != nil || size.Format(got) != text {
			t.Errorf("Parse(%q) = %d, %v, written back as %q", text, got, err, size.Format(got))
		}
	}
	for _, text := range []string{"", "K", "-1", "1G", "1KM", "1025M", "9007199254740993K"} {
		if got, err := size.Parse(text); err == nil {
			t.Errorf("Parse(%q) = %d, want an error", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("70K")
	f.Fuzz(func(t *testing.T, text string) {
		n, err := size.Parse(text)
		if err != nil {
			return
		}
		if again, err := size.Parse(size.Format(n)); again != n || err != nil {
			t.Errorf("%q is %d, but %q is %d, %v", text, n, size.Format(n), again, err)
		}
	})
}
