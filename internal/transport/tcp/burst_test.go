package tcp

import (
	"testing"
	"time"
)

func TestBurstLearnsFromAProgramThatComputes(t *testing.T) {
	var b burst
	var now time.Duration
	var polls uint
	// round sends frames, lets pause pass, polls, and returns how many were gathered.
	round := func(frames int, pause time.Duration) (gathered int) {
		polls++
		for range frames {
			if now += 100 * time.Nanosecond; b.next(polls, func() time.Duration { return now }, gathered > 0) {
				gathered++
			} else {
				b.wrote(polls, now)
			}
		}
		if now += pause; gathered > 0 {
			b.ended(now)
		}
		return gathered
	}
	for i, c := range []struct {
		frames int
		pause  time.Duration
		want   int
	}{
		{64, 0, 63},
		{64, time.Millisecond, 63}, // once may be a lost time slice
		{64, 0, 63},
		{2, time.Millisecond, 1},
		{2, time.Millisecond, 1},
		{2, time.Millisecond, 0},
		{64, 0, 62},
		{2, cautionTime, 0},
		{2, 0, 1},
		{400, time.Millisecond, 399},
		{400, time.Millisecond, 399},
		{400, time.Millisecond, 399},
	} {
		if got := round(c.frames, c.pause); got != c.want {
			t.Errorf("round %d: gathered %d of %d, want %d", i, got, c.frames, c.want)
		}
	}
}
