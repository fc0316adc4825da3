package launch

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"time"
)

const (
	// promptDelay is how long an unfinished line waits for its end before it is shown.
	promptDelay = 10 * time.Millisecond
	// holdTime and holdBytes bound what other ranks hold back while a line is unfinished.
	holdTime  = time.Second
	holdBytes = 24 << 20
	// longLine is the length from which an unfinished line is shown without delay.
	longLine = 64 << 10
	// stdioBlock divides the size of the buffers that C and Fortran write in one piece.
	stdioBlock = 4096
)

// A merger interleaves streams by whole lines. A stream may show an unfinished
// line, such as a prompt; it then owns the output, and the others are held for
// a bounded time. Without labels a merger never adds or changes a byte. It keeps
// no time of its own.
type merger struct {
	to      io.Writer
	grown   bool // to is a pipe that was enlarged, or none
	out     *bufio.Writer
	alone   bool      // all streams are one rank's, so nothing is held
	owner   *source   // whose unfinished line is showing
	torn    *source   // whose unfinished line is showing, but no longer owns the output
	waiting []*source // with bytes held, oldest first
	held    int
	// blocked is since when whole lines have been held for the owner; 0 if none are.
	blocked time.Duration
}

// A source is one stream of one rank.
type source struct {
	merger *merger
	label  func() string // nil if there is none
	held   []byte
	since  time.Duration // when the unfinished line in held began
	queued bool          // in waiting
	ended  bool
	// cut is set if the line is unfinished because a stdio buffer was full. It is
	// no prompt, and its end may be minutes away.
	cut bool
}

// write takes data from a source, or nil at its end. now is positive and never falls.
func (m *merger) write(s *source, data []byte, now time.Duration) {
	if m.alone {
		m.show(s, data)
		return
	}
	whole := bytes.LastIndexByte(data, '\n') + 1
	s.ended = len(data) == 0
	s.cut = whole > 0 && len(data)%stdioBlock == 0 && bytes.IndexByte(data[whole:], 0) < 0
	if whole > 0 || len(s.held) == 0 {
		s.since = now
	}
	switch {
	case m.owner == s && whole == 0:
		if m.show(s, data); s.ended {
			m.release()
		}
		data = nil
	case whole > 0 && (m.owner == s || m.owner == nil):
		m.showHeld(s, len(s.held))
		m.show(s, data[:whole])
		data = data[whole:]
	case m.owner != nil && m.blocked == 0 && (whole > 0 || s.ended):
		m.blocked = now
	}
	if len(data) > 0 {
		s.held, m.held = append(s.held, data...), m.held+len(data)
		if !s.queued {
			s.queued, m.waiting = true, append(m.waiting, s)
		}
	}
	if m.blocked != 0 || m.held > holdBytes || m.owner == nil && (s.ended || len(s.held) >= longLine) {
		m.advance(now)
	}
}

// advance shows whatever may be shown by now.
func (m *merger) advance(now time.Duration) {
	if m.owner != nil && m.held <= holdBytes && (m.blocked == 0 || now-m.blocked < holdTime) {
		return
	}
	m.release()
	for _, s := range m.waiting {
		m.showHeld(s, bytes.LastIndexByte(s.held, '\n')+1)
	}
	for _, s := range m.waiting {
		if s.ended || m.held > holdBytes {
			m.showHeld(s, len(s.held))
			m.release()
		}
	}
	for _, s := range m.waiting {
		if m.owner == nil && (len(s.held) >= longLine || !s.cut && now-s.since >= promptDelay) {
			m.showHeld(s, len(s.held))
		}
	}
	m.blocked = 0
	m.waiting = slices.DeleteFunc(m.waiting, func(s *source) bool {
		s.queued = len(s.held) > 0
		if s.queued && m.owner != nil && !s.cut {
			m.blocked = now // another prompt, which must not wait for ever
		}
		return !s.queued
	})
}

// pending reports whether time alone may let advance show more.
func (m *merger) pending() bool {
	return m.blocked != 0 || slices.ContainsFunc(m.waiting, func(s *source) bool { return len(s.held) > 0 && !s.cut })
}

// tick is advance for a caller that has no new data.
func (m *merger) tick(now time.Duration) {
	if m.owner != nil && m.blocked == 0 && m.pending() {
		m.blocked = now
	}
	m.advance(now)
}

// flush shows everything.
func (m *merger) flush(now time.Duration) {
	for _, s := range m.waiting {
		s.ended = true
	}
	if len(m.waiting) > 0 {
		m.release()
		m.advance(now)
	}
}

// release ends the ownership of an unfinished line. With labels, the next text still starts a new line.
func (m *merger) release() {
	if m.owner != nil {
		m.owner, m.torn = nil, m.owner
	}
}

func (m *merger) showHeld(s *source, n int) {
	m.show(s, s.held[:n])
	m.held -= n
	if s.held = s.held[:copy(s.held, s.held[n:])]; cap(s.held) > stdioBlock && n > 0 {
		s.held = bytes.Clone(s.held)
	}
}

// show writes data. The writer keeps its first error for the caller's Flush.
func (m *merger) show(s *source, data []byte) {
	if len(data) == 0 {
		return
	}
	if s.label == nil {
		_, _ = m.out.Write(data)
	} else {
		m.showLabelled(s, data)
	}
	if m.owner, m.torn = s, nil; data[len(data)-1] == '\n' {
		m.owner = nil
	}
}

func (m *merger) showLabelled(s *source, data []byte) {
	continued := m.owner == s || m.torn == s
	if !continued && (m.owner != nil || m.torn != nil) {
		_ = m.out.WriteByte('\n')
	}
	label := s.label()
	for line := range bytes.Lines(data) {
		if !continued {
			_, _ = m.out.WriteString(label)
		}
		_, _ = m.out.Write(line)
		continued = false
	}
}
