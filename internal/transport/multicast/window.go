package multicast

import "time"

// A window is how many calls may be on their way to the slowest receiver. Like LEDBAT
// (RFC 6817) it shrinks as soon as queues on the path exceed a small target, whereas TCP goes
// on until they overflow; so it gives way to TCP.
type window struct {
	size, most float64
	calm       uint64 // the last call sent before the last cut, which cannot show its effect
}

const (
	firstWindow = 64
	leastWindow = 8
	// queueTarget outlasts a time slice, so that a link stays busy while the sender has no
	// processor.
	queueTarget = 5 * time.Millisecond
	// A queue shorter than this is no sign that a link is full.
	shortQueue = queueTarget / 4
)

// grow follows the news that calls have left the network after some time in queues.
func (w *window) grow(calls uint64, queued time.Duration) {
	step := float64(calls) / w.size // one a round trip
	if queued < shortQueue {
		step = max(step, float64(calls)/4)
	}
	w.size = min(w.size+step, w.most)
}

// cut shrinks the window for the trouble seen up to call heard, at most once a round trip.
func (w *window) cut(factor float64, heard, sent uint64) {
	if heard > w.calm {
		w.size, w.calm = max(w.size*max(factor, 0.5), leastWindow), sent
	}
}

// A lossMeter tells the loss of an overflowing queue from a link's occasional one.
type lossMeter struct {
	calls, lost uint64
	recent      bool // the last sample was heavy
}

// heavy takes some more calls, and reports whether too many of the recent ones were lost.
func (m *lossMeter) heavy(calls, lost uint64) bool {
	const sample, share = 128, 32
	m.calls, m.lost = m.calls+calls, m.lost+lost
	heavy := m.lost > max(m.calls, sample)/share
	if heavy || m.calls >= sample {
		*m = lossMeter{recent: heavy}
	}
	return heavy
}
