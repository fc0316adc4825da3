// Package size reads and writes the benchmarks' sizes: 8, 16K, 4M.
package size

import (
	"fmt"
	"strconv"
	"strings"
)

// The units, and the largest size.
const (
	K   = 1 << 10
	M   = 1 << 20
	Max = 1024 * M
)

// Parse reads a number, with K or M after it if wanted.
func Parse(text string) (int, error) {
	digits, unit := text, 1
	if rest, ok := strings.CutSuffix(text, "K"); ok {
		digits, unit = rest, K
	} else if rest, ok := strings.CutSuffix(text, "M"); ok {
		digits, unit = rest, M
	}
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 || n > Max/unit {
		return 0, fmt.Errorf("size %q must be a number, with K or M if wanted, up to %s", text, Format(Max))
	}
	return n * unit, nil
}

// Format writes n in the largest unit that divides it.
func Format(n int) string {
	switch {
	case n > 0 && n%M == 0:
		return strconv.Itoa(n/M) + "M"
	case n > 0 && n%K == 0:
		return strconv.Itoa(n/K) + "K"
	}
	return strconv.Itoa(n)
}
