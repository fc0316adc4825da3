package tcp

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// What is read into the shared input is copied once more by the sink. So a read that may
// be the start of a long frame is kept short, and the rest goes to the sink's window.
const (
	inputSize = 256 << 10
	firstRead = 32 << 10
	// lookahead is read after a window, to learn the next frame without another call.
	lookahead = 512
	// windowMin is the least payload that is worth a window.
	windowMin = 4 << 10
)

var errNoGoodbye = errors.New("its connection ended without a goodbye")

// receive reads once and delivers the result. It reports whether anything came, and
// whether Poll may go on to another link.
func (l *link) receive() (got, more bool) {
	if l.sealed != nil {
		return l.receiveSealed()
	}
	t := l.t
	var window []byte
	limit := firstRead
	if l.awaited >= windowMin {
		window = t.sink.Window(l.peer)
		switch window = window[:min(len(window), l.awaited)]; {
		case len(window) == l.awaited:
			limit = lookahead
		case len(window) < windowMin:
			window, limit = nil, inputSize
		}
	}
	first, second := window, t.input[l.stubLen:limit]
	if len(window) == 0 {
		first, second = second, nil
	}
	n, errno := receive(l.fd, first, second)
	if n == 0 {
		return l.ended(errno), true
	}
	if direct := min(n, len(window)); direct > 0 {
		l.awaited, n = l.awaited-direct, n-direct
		if !t.sink.More(l.peer, window[:direct]) {
			l.postpone(t.input[:n])
			return true, false
		}
	}
	return true, l.deliver(t.input[:l.takeStub(t.input)+n])
}

// receiveSealed opens every whole record that it has read, since epoll would not tell of
// one that stayed behind.
func (l *link) receiveSealed() (got, more bool) {
	s := l.sealed
	room := s.input[len(s.input):min(cap(s.input), inputSize-len(l.stub))]
	n, errno := receive(l.fd, room, nil)
	if n == 0 {
		return l.ended(errno), true
	}
	records := s.input[:len(s.input)+n]
	data := l.t.input[:l.takeStub(l.t.input)]
	for size := 1; size > 0; records = records[size:] {
		var err error
		if data, size, err = s.in.Open(data, records); err != nil {
			l.end(err)
			return true, true
		}
	}
	s.input = append(s.input[:0], records...)
	if n == len(room) && cap(s.input) < 2*wire.MaxRecord {
		s.input = slices.Grow(s.input, cap(s.input)+1)
	}
	return true, l.deliver(data)
}

// deliver parses data, which lies in the shared input.
func (l *link) deliver(data []byte) (more bool) {
	rest, more, err := l.parse(l.t.sink, l.peer, data)
	l.postpone(rest)
	if err != nil {
		l.end(err)
	}
	return more
}

// postpone leaves data for the next Poll, which reads nothing before it is delivered.
func (l *link) postpone(data []byte) {
	if len(data) > 0 {
		l.t.backlog, l.t.backlogOf = data, l
	} else if l.t.backlogOf != nil {
		l.t.backlog, l.t.backlogOf = nil, nil
	}
}

// ended handles a read that gave nothing, and reports whether the stream is over.
func (l *link) ended(errno unix.Errno) bool {
	switch {
	case errno == unix.EAGAIN:
		return false
	case l.failure != nil:
		l.end(fmt.Errorf("its connection failed: %w", l.failure))
	case errno != 0:
		l.end(fmt.Errorf("its connection failed: %w", errno))
	default:
		l.end(errNoGoodbye)
	}
	return true
}

func (l *link) end(err error) {
	if errors.Is(err, errGoodbye) {
		err = nil
	}
	l.t.drop(l)
	l.t.sink.Gone(l.peer, err)
}
