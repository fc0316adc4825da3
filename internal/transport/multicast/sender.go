package multicast

import (
	"math"
	"time"
)

// Feedback is bounded. The receiver that sets the pace is asked four times a window, and the
// others take turns, at most one in leastTurn calls. When the sender can do nothing else, it
// polls those that it waits for, pollSize at a time.
const (
	leastTurn = 8
	pollSize  = 32

	// The wait for the answers to a poll doubles from firstPause to lastPause.
	firstPause = 2 * time.Millisecond
	lastPause  = 32 * time.Millisecond
	// leastPolls must have been in vain before the sender gives up, however long it has
	// been without a processor itself.
	leastPolls = 8

	// repairSlots bounds the repairs that are waiting or on their way.
	repairSlots = 1 << 14
)

// A listener is what the sender knows of a receiver.
type listener struct {
	reports         uint64 // the number of the last one
	heard, received uint64
	held, prefix    int
	queued          time.Duration
	loss            lossMeter

	awaited bool          // it has not answered the last poll
	polls   int           // since it last got further
	since   time.Duration // of the first of those
}

// A repair is the latest one of all the chunks that share its slot.
type repair struct {
	chunk int
	call  uint64 // or waiting
}

const waiting = math.MaxUint64

// A sender is the root's end of a transfer. Times count from its start.
type sender struct {
	cutting
	message   int // the longest that the path carries
	patience  time.Duration
	listeners []listener

	calls   uint64 // made so far
	sent    int    // chunks, not counting repairs
	repairs []repair
	queue   []int // chunks to repair
	scratch report

	window    window
	pacer     int    // the receiver that the window is for
	pacerCall uint64 // the last that asked it
	turn      uint64 // calls between two that ask the next receiver
	turns     int
	nextTurn  uint64
	lead      uint64 // how far calls may be ahead of any receiver
	floor     uint64 // no unfinished receiver is known to be further behind

	unprobed, unfinished int
	polled               []int
	awaited              int // answers to the last poll
	cursor               int // where the next one starts to look
	pause, due           time.Duration

	culprit int // the receiver that made it give up, or nobody
	// Of the reports from the pacer, those that showed a busy link.
	pacings, busy int
}

// newSender returns a sender to receivers that can each hold capacity calls unread. If probe
// is set, it sends no data until each has answered a call of the full length.
func newSender(buffer []byte, message, receivers, capacity int, probe bool, patience time.Duration) *sender {
	s := &sender{cutting: cut(buffer, message), message: message, patience: patience, culprit: nobody, pause: firstPause}
	s.listeners, s.unfinished = make([]listener, receivers), receivers
	s.repairs = make([]repair, min(s.chunks, repairSlots))
	capacity = max(capacity, leastWindow)
	s.window = window{size: float64(min(firstWindow, capacity)), most: float64(capacity)}
	s.turn = uint64(max(capacity/4/receivers, leastTurn))
	s.lead = max(uint64(capacity), 2*s.turn*uint64(receivers))
	if probe {
		s.unprobed = receivers
	}
	return s
}

// over reports whether the sender has succeeded or given up.
func (s *sender) over() bool { return s.unfinished == 0 || s.culprit != nobody }

// delivered returns how many bytes from the start every receiver is known to have.
func (s *sender) delivered() int {
	prefix := s.chunks
	for i := range s.listeners {
		prefix = min(prefix, s.listeners[i].prefix)
	}
	return min(prefix*s.size, len(s.buffer))
}

// next appends call number s.calls. If there is none to make before a report comes or
// s.due passes, it returns nil.
func (s *sender) next(b []byte, now time.Duration) []byte {
	if s.over() {
		return nil
	}
	stamp := uint32(now / time.Microsecond)
	if s.unprobed > 0 || !s.hasChunk() || s.windowIsFull() || s.tooFarAhead() {
		return s.poll(b, stamp, now)
	}
	s.calls++
	chunk := s.sent
	if len(s.queue) > 0 {
		chunk, s.queue = s.queue[0], s.queue[1:]
		s.repairs[chunk%len(s.repairs)].call = s.calls
	} else {
		s.sent++
	}
	asked := nobody
	if s.calls >= s.nextTurn {
		// The first turns are short, so that a slow receiver is found before it has lost much.
		asked, s.turns = s.turns%len(s.listeners), s.turns+1
		s.nextTurn = s.calls + min(max(s.calls/uint64(4*len(s.listeners)), leastTurn), s.turn)
	} else if float64(s.calls-s.pacerCall) >= s.window.size/4 {
		asked, s.pacerCall = s.pacer, s.calls
	}
	s.due = now + s.pause
	return appendChunk(b, stamp, chunk, asked, s.chunk(chunk))
}

func (s *sender) hasChunk() bool { return s.sent < s.chunks || len(s.queue) > 0 }

func (s *sender) windowIsFull() bool {
	return float64(s.calls-s.listeners[s.pacer].heard) >= s.window.size
}

// tooFarAhead reports whether another call could overflow some receiver's socket.
func (s *sender) tooFarAhead() bool {
	if s.calls-s.floor < s.lead {
		return false
	}
	s.floor = s.calls
	for i := range s.listeners {
		if l := &s.listeners[i]; l.held < s.chunks {
			s.floor = min(s.floor, l.heard)
		}
	}
	return s.calls-s.floor >= s.lead
}

// waitsFor reports whether a receiver's report could let the sender go on.
func (s *sender) waitsFor(receiver int) bool {
	l := &s.listeners[receiver]
	switch {
	case s.unprobed > 0:
		return l.reports == 0
	case !s.hasChunk():
		return l.held < s.chunks
	}
	return receiver == s.pacer && s.windowIsFull() || l.held < s.chunks && s.calls-l.heard >= s.lead/2
}

// poll is next when no chunk may be sent. While there are chunks to send, reports come
// without a poll unless they are lost.
func (s *sender) poll(b []byte, stamp uint32, now time.Duration) []byte {
	switch expects := s.awaited > 0 || s.unprobed == 0 && s.hasChunk(); {
	case expects && now < s.due:
		return nil
	case expects:
		s.pause = min(2*s.pause, lastPause)
	}
	for _, receiver := range s.polled {
		s.listeners[receiver].awaited = false
	}
	s.polled = s.polled[:0]
	for range s.listeners {
		if s.cursor = (s.cursor + 1) % len(s.listeners); !s.waitsFor(s.cursor) {
			continue
		}
		l := &s.listeners[s.cursor]
		if l.polls++; l.polls == 1 {
			l.since = now
		} else if l.polls > leastPolls && now-l.since > s.patience {
			s.culprit = s.cursor
			return nil
		}
		if l.awaited, s.polled = true, append(s.polled, s.cursor); len(s.polled) == pollSize {
			break
		}
	}
	s.calls++
	s.awaited, s.due = len(s.polled), now+s.pause
	start := len(b)
	if b = appendPoll(b, stamp, s.sent, s.polled); s.unprobed > 0 {
		b = append(b, make([]byte, s.message-(len(b)-start))...)
	}
	return b
}

// hear takes a receiver's report, and ignores one that is repeated or overtaken.
func (s *sender) hear(receiver int, number uint64, message []byte) {
	r := &s.scratch
	if receiver >= len(s.listeners) || number <= s.listeners[receiver].reports || !r.parse(message, s.sent) {
		return
	}
	l := &s.listeners[receiver]
	if r.heard > s.calls || r.heard < l.heard || r.received < l.received || r.held < l.held {
		return
	}
	if l.reports == 0 && s.unprobed > 0 {
		s.unprobed--
	} else if s.unprobed == 0 {
		s.pace(receiver, r)
	}
	if l.awaited {
		l.awaited = false
		s.awaited--
	}
	if r.held > l.held || r.held == s.sent {
		l.polls, s.pause = 0, firstPause
	}
	if r.held == s.chunks && l.held < s.chunks {
		s.unfinished--
	}
	l.reports, l.heard, l.received, l.held, l.prefix = number, r.heard, r.received, r.held, r.prefix
	for _, missing := range r.missing {
		for chunk := missing.start; chunk < missing.end && len(s.queue) < len(s.repairs); chunk++ {
			// A repair that the receiver cannot have heard yet may still reach it.
			if slot := &s.repairs[chunk%len(s.repairs)]; slot.call <= r.heard || slot.chunk != chunk && slot.call != waiting {
				*slot, s.queue = repair{chunk, waiting}, append(s.queue, chunk)
			}
		}
	}
}

// pace fits the window to a report. A receiver in more trouble than the pacer takes its place.
func (s *sender) pace(receiver int, r *report) {
	l := &s.listeners[receiver]
	calls := r.heard - l.heard
	lost := calls - min(r.received-l.received, calls)
	l.queued = time.Duration(r.queued) * time.Microsecond
	heavy := l.loss.heavy(calls, lost)
	if pacer := &s.listeners[s.pacer]; heavy || !pacer.loss.recent && l.queued > pacer.queued+shortQueue {
		s.pacer = receiver
	}
	if receiver != s.pacer {
		return
	}
	if s.pacings++; l.queued >= shortQueue {
		s.busy++
	}
	switch {
	case heavy:
		s.window.cut(0.5, r.heard, s.calls)
	case l.queued > queueTarget:
		s.window.cut(float64(queueTarget)/float64(l.queued), r.heard, s.calls)
	case lost > 0 && l.queued >= queueTarget/2:
		s.window.cut(0.8, r.heard, s.calls)
	default:
		s.window.grow(min(calls, uint64(s.window.size)), l.queued)
	}
}

// filledTheLink reports whether the network set the pace, and few calls were repairs. If so,
// unicast could not have been faster.
func (s *sender) filledTheLink() bool {
	return 2*s.busy >= s.pacings && s.calls <= uint64(s.chunks+s.chunks/4)
}
