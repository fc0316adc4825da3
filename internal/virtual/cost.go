package virtual

import (
	"testing"

	"golang.org/x/sys/unix"
)

// Cost runs f as the benchmark's loop, and returns the nanoseconds of processor time that one
// run takes of who, which is [unix.RUSAGE_SELF] or [unix.RUSAGE_CHILDREN].
func Cost(b *testing.B, who int, f func() error) float64 {
	used := func() int64 {
		var usage unix.Rusage
		if err := unix.Getrusage(who, &usage); err != nil {
			b.Fatal(err)
		}
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	before := used()
	for b.Loop() {
		if err := f(); err != nil {
			b.Fatal(err)
		}
	}
	return float64(used()-before) / float64(b.N)
}
