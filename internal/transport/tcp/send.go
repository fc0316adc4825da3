package tcp

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/wire"
)

const (
	// stallDelay paces the retries for bytes that the kernel refused, if nobody polls.
	stallDelay = 10 * time.Millisecond

	outputSize = wire.MaxRecord
	flushSize  = outputSize / 2
	// copyLimit is the most payload that is gathered; more goes straight to the kernel.
	// In a burst the socket is then corked, which gathers it into whole segments.
	copyLimit = outputSize / 4
)

type state uint8

const (
	connecting state = iota
	ready
	stalled // the kernel's buffer is full, and epoll watches for room
	broken  // nothing more can be sent, though frames may still arrive
)

// A link is the connection to one peer.
type link struct {
	t       *Transport
	peer    int
	fd      int
	state   state
	failure error   // why it is broken
	sealed  *sealed // nil unless the connection is encrypted

	output  []byte // lent by the transport while it holds anything
	written int    // of output
	owed    int    // payload bytes of the current frame that have not been taken yet
	listed  bool   // in t.holding
	corked  bool
	burst   burst

	parser
}

// sealed is the state of an encrypted connection.
type sealed struct {
	in, out *wire.Cipher
	input   []byte // the start of a record; it grows with the traffic
	output  []byte
	unsent  []byte // the end of output
}

// Begin implements transport.Link.
func (l *link) Begin(h transport.Header, data []byte) (int, bool) {
	if l.state != ready {
		return 0, false
	}
	l.reserve()
	l.output, l.owed = appendHeader(l.output, h), int(h.Len)
	return l.take(data), true
}

// Continue implements transport.Link.
func (l *link) Continue(data []byte) int {
	if l.state != ready {
		return 0
	}
	l.reserve()
	return l.take(data)
}

// Space implements transport.Link. It lends the very place where take would put the bytes.
func (l *link) Space(n int) []byte {
	if l.state != ready {
		return nil
	}
	l.reserve()
	start := len(l.output)
	if l.owed == 0 {
		start += headerSize
	}
	return l.output[start:min(start+n, outputSize)]
}

// take accepts payload. A ready link holds less than flushSize, so what it copies fits.
func (l *link) take(data []byte) int {
	t, n := l.t, len(data)
	inBurst := l.burst.next(t.polls, t.clock, len(l.output) > headerSize)
	if free := l.output[len(l.output):outputSize]; n > copyLimit && &data[0] != &free[0] {
		l.cork(inBurst)
		n = l.flush(data)
	} else if l.output = append(l.output, data...); !inBurst || len(l.output) >= flushSize {
		l.cork(inBurst && l.corked)
		l.flush(nil)
	}
	if inBurst {
		l.hold()
		if !t.polling {
			t.gatherTimer.start()
		}
	}
	l.owed -= n
	return n
}

// cork has the kernel send only whole segments, or ends that and sends the rest.
func (l *link) cork(on bool) {
	if l.corked != on {
		l.corked = on
		setCork(l.fd, on)
	}
}

func (l *link) reserve() {
	if l.output != nil {
		return
	}
	if last := len(l.t.spare) - 1; last >= 0 {
		l.output, l.t.spare = l.t.spare[last], l.t.spare[:last]
	} else {
		l.output = make([]byte, 0, outputSize)
	}
}

func (l *link) release() {
	if l.output != nil {
		l.t.spare = append(l.t.spare, l.output[:0])
		l.output, l.written = nil, 0
	}
}

// held returns how many bytes the link has taken that the kernel has not.
func (l *link) held() int {
	n := len(l.output) - l.written
	if l.sealed != nil {
		n += len(l.sealed.unsent)
	}
	return n
}

// hold lists the link for the next Poll.
func (l *link) hold() {
	if !l.listed {
		l.listed, l.t.holding = true, append(l.t.holding, l)
		l.t.holds.Store(true)
	}
}

// flush writes what the link holds and then data, as far as the kernel takes them, and
// returns how much of data it has taken.
func (l *link) flush(data []byte) (n int) {
	t := l.t
	if l.sealed != nil {
		n = l.writeSealed(data)
	} else {
		n = l.write(l.output[l.written:], data)
		own := min(n, len(l.output)-l.written)
		l.written, n = l.written+own, n-own
	}
	l.burst.wrote(t.polls, t.clock())
	if l.written == len(l.output) {
		l.release()
	}
	if l.state == stalled && l.held() > 0 {
		l.hold()
		t.stallTimer.start()
	}
	return n
}

func (l *link) writeSealed(data []byte) (n int) {
	for s := l.sealed; ; {
		if len(s.unsent) == 0 {
			s.output = s.output[:0]
			if len(l.output) > 0 {
				s.output, l.output = s.out.Seal(s.output, l.output), l.output[:0]
			}
			if piece := data[n:min(n+wire.MaxRecord, len(data))]; len(piece) > 0 {
				s.output, n = s.out.Seal(s.output, piece), n+len(piece)
			}
			s.unsent = s.output
		}
		if len(s.unsent) == 0 {
			return n
		}
		if s.unsent = s.unsent[l.write(s.unsent, nil):]; l.state != ready {
			return n
		}
	}
}

// write makes one system call, and stalls the link if that does not take everything.
func (l *link) write(first, second []byte) int {
	n, errno := send(l.fd, first, second)
	switch {
	case errno != 0 && errno != unix.EAGAIN:
		l.fail(errno)
	case n < len(first)+len(second):
		l.setState(stalled)
	}
	return n
}

// resume goes on with a link that has room again.
func (l *link) resume() {
	if l.state == stalled {
		l.setState(ready)
		if l.held() > 0 {
			l.flush(nil)
		}
	}
}

// fail ends the sending side. The reading side then delivers what had arrived before,
// finds the end of the stream, and reports err unless the peer had said goodbye.
func (l *link) fail(err error) {
	l.setState(broken)
	l.failure = err
	_ = unix.Shutdown(l.fd, unix.SHUT_RD) // fails only if the stream has ended already
}

func (l *link) setState(next state) {
	var events uint32
	switch {
	case l.state != stalled && next == stalled:
		l.t.listen()
		l.t.stalled++
		events = unix.EPOLLIN | unix.EPOLLOUT
	case l.state == stalled && next != stalled:
		l.t.stalled--
		events = unix.EPOLLIN
	}
	if l.state = next; events != 0 {
		_ = l.t.watch(unix.EPOLL_CTL_MOD, l.fd, l.peer, events) // allocates nothing, so cannot fail
	}
}

// flushAll writes out what links have gathered.
func (t *Transport) flushAll() (progress bool) {
	if len(t.holding) == 0 {
		return false
	}
	kept := t.holding[:0]
	for _, l := range t.holding {
		if l.state == ready && (l.held() > 0 || l.corked) {
			l.burst.ended(t.clock())
		}
		if l.state == ready && l.held() > 0 {
			l.flush(nil)
			progress = true
		}
		if l.state != broken {
			l.cork(false)
		}
		if l.listed = l.state == stalled && l.held() > 0; l.listed {
			kept = append(kept, l)
		}
	}
	if t.holding = kept; len(kept) == 0 {
		t.holds.Store(false)
	} else {
		t.stallTimer.start()
	}
	return progress
}
