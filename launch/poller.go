package launch

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A poller watches many descriptors from one thread. Ranks' pipes and sockets
// use it rather than a goroutine each, which saves their stacks and buffers, and
// a hand-over between threads on every PMI request.
type poller[T any] struct {
	fd int

	mu      sync.Mutex
	watched map[int32]*T // by a token that, unlike a descriptor, is never reused
	last    int32
}

func newPoller[T any]() (*poller[T], error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return &poller[T]{fd: fd, watched: map[int32]*T{}}, os.NewSyscallError("epoll_create1", err)
}

// A watch is a descriptor in a poller.
type watch struct {
	fd    int
	token int32
}

// add watches w.fd for input on behalf of item, and fills in w.token.
func (p *poller[T]) add(w *watch, item *T) error {
	p.mu.Lock()
	p.last++
	w.token = p.last
	p.watched[w.token] = item
	p.mu.Unlock()
	return p.control(unix.EPOLL_CTL_ADD, *w, unix.EPOLLIN)
}

func (p *poller[T]) control(operation int, w watch, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, operation, w.fd, &unix.EpollEvent{Events: events, Fd: w.token}))
}

// remove stops watching a descriptor and closes it.
func (p *poller[T]) remove(w watch) {
	p.mu.Lock()
	delete(p.watched, w.token)
	p.mu.Unlock()
	// Closing alone would not do while a rank that is being started holds a copy.
	_ = p.control(unix.EPOLL_CTL_DEL, w, 0) // fails only if add did
	unix.Close(w.fd)
}

// wait returns those of events that it has filled within the time-out, which
// is in milliseconds and may be -1. They are in the order of their occurrence.
func (p *poller[T]) wait(events []unix.EpollEvent, timeout int) []unix.EpollEvent {
	n, err := unix.EpollWait(p.fd, events, timeout)
	if err != nil && !errors.Is(err, unix.EINTR) {
		panic(os.NewSyscallError("epoll_wait", err))
	}
	return events[:max(n, 0)]
}

// item returns what an event is for, or nil if that has been removed since.
func (p *poller[T]) item(event unix.EpollEvent) *T {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.watched[event.Fd]
}

func (p *poller[T]) items() (items []*T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, item := range p.watched {
		items = append(items, item)
	}
	return items
}

func (p *poller[T]) len() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.watched)
}
