package tcp

import "time"

// A write costs microseconds, whatever its size. So a link sends the first frame after a
// Poll at once, and gathers those that follow it closely. They leave at the next Poll, when
// burstTime has passed or flushSize is reached, or else after gatherDelay.
//
// That last case is a loss: a program that sends two messages and then computes would keep
// its peer waiting every time. So a link that has met it twice in a row sends bursts of
// that length frame by frame, for the next cautionTime.
const (
	burstTime   = 50 * time.Microsecond
	gatherDelay = 500 * time.Microsecond
	cautionTime = 200 * time.Millisecond
	// longBurst frames save more than gatherDelay by being gathered.
	longBurst = 200
)

// A burst decides which frames of a link are gathered. It does no I/O.
type burst struct {
	poll       uint // the number of Polls at the last write
	lastWrite  time.Duration
	length     int // frames so far
	late       int // bursts in a row whose end had to wait
	direct     int // frames that go at once, until cautionEnd
	cautionEnd time.Duration
}

// next reports whether to gather the next frame. It reads the clock only if it must, which
// keeps that off the path of a lone message.
func (b *burst) next(polls uint, clock func() time.Duration, holding bool) bool {
	if polls != b.poll {
		b.length = 1
		return false
	}
	now := clock()
	near := now-b.lastWrite < burstTime
	if b.length++; !near && !holding {
		b.length = 1
	}
	return near && (b.length > b.direct || now > b.cautionEnd)
}

func (b *burst) wrote(polls uint, now time.Duration) { b.poll, b.lastWrite = polls, now }

// ended notes that a Poll has found gathered frames.
func (b *burst) ended(now time.Duration) {
	if now-b.lastWrite < 4*burstTime || b.length >= longBurst {
		b.late = 0
	} else if b.late++; b.late >= 2 {
		if now > b.cautionEnd {
			b.direct = 0
		}
		b.direct, b.cautionEnd = max(b.direct, b.length), now+cautionTime
	}
}
