package tcp

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/transport"
)

// Close implements transport.Transport. In good order it waits until every peer's kernel
// has all the frames, and fails only if none has taken a byte for the Patience.
func (t *Transport) Close(orderly bool) (err error) {
	t.closing.Lock()
	again := t.closed
	t.closed = true
	t.closing.Unlock()
	if again {
		return nil
	}
	t.connector.stop(orderly)
	for _, a := range t.connector.take() {
		_ = t.adopt(a) // without a connection there is nobody to take leave of
	}
	if orderly {
		err = t.linger()
	}
	for len(t.connected) > 0 {
		t.drop(t.connected[0])
	}
	t.gatherTimer.stop()
	t.stallTimer.stop()
	t.watchTimer.stop()
	unix.Close(t.epoll)
	unix.Close(t.bell)
	return err
}

// linger says goodbye on every connection. Closing one early would lose data: the kernel
// drops all that it has yet to send as soon as a byte arrives that nobody can read.
func (t *Transport) linger() error {
	t.listen()
	_ = t.watch(unix.EPOLL_CTL_DEL, t.bell, 0, 0)
	leaves := make([]*leave, len(t.connected))
	for i, l := range t.connected {
		leaves[i] = &leave{link: l}
	}
	lastLeft, lastProgress := -1, time.Now()
	for {
		left := 0
		leaves = slices.DeleteFunc(leaves, func(l *leave) bool {
			n := l.advance()
			if left += n; n == 0 {
				t.drop(l.link)
			}
			return n == 0
		})
		if len(leaves) == 0 {
			return nil
		}
		if left != lastLeft {
			lastLeft, lastProgress = left, time.Now()
		}
		idle := time.Since(lastProgress)
		if idle > t.config.Patience {
			return fmt.Errorf("rank %d has read nothing for %v, so the last messages to it may be lost", leaves[0].peer, t.config.Patience)
		}
		// No event tells of an acknowledgement, so look again soon.
		_, _ = unix.EpollWait(t.epoll, t.events[:], int(min(1+idle.Milliseconds()/4, 100)))
	}
}

// A leave is a connection that is being closed in good order.
type leave struct {
	*link
	saidGoodbye, shutDown bool
}

// advance does what can be done without waiting. It returns how many bytes the peer's
// kernel still lacks, or 0 if the peer is gone.
func (l *leave) advance() int {
	t := l.t
	l.resume()
	if !l.saidGoodbye && l.state == ready {
		if l.saidGoodbye = true; l.owed == 0 { // inside a frame it would pass for payload
			l.Begin(transport.Header{Kind: kindGoodbye}, nil)
		}
		l.flush(nil)
	}
	if l.saidGoodbye && !l.shutDown && l.state == ready {
		l.shutDown = true
		_ = unix.Shutdown(l.fd, unix.SHUT_WR) // a failure shows in the read below
	}
	n, errno := receive(l.fd, t.input, nil)
	if n == 0 && errno != unix.EAGAIN || l.state == broken || silence(l.fd) > t.config.HostTimeout {
		return 0
	}
	if !l.shutDown {
		return 1 + l.held() + unacknowledged(l.fd)
	}
	// The end of the stream counts as a byte, and its acknowledgement is often delayed.
	return max(unacknowledged(l.fd)-1, 0)
}
