package virtual

import (
	"slices"
	"testing"
	"time"
)

func TestThreadWaitsForItselfAndForACore(t *testing.T) {
	var clock Clock
	cores := &Pool{Clock: &clock, Idle: 2}
	thread := &Pool{Idle: 1, Within: cores}
	ends := make([]time.Duration, 4)
	for i, pool := range []*Pool{thread, thread, cores, cores} {
		pool.Use(time.Duration(10+i), func() { ends[i] = clock.Now })
	}
	clock.Run()
	if want := []time.Duration{10, 23, 12, 23}; !slices.Equal(ends, want) || cores.Busy != 46 {
		t.Errorf("ended at %d after %d of work, want %d", ends, cores.Busy, want)
	}
}
