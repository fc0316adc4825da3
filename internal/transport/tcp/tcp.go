// Package tcp carries frames over one TCP connection a pair of ranks, made on demand.
//
// Goroutines dial, accept and authenticate, so that connections form while the program
// computes. The data path has none: it is non-blocking system calls made by the engine's
// caller, and a private epoll set to sleep on.
package tcp

import (
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// An Address says where a peer listens.
type Address struct {
	Host   int // equal for peers that have the same routes
	Routes []netip.Addr
	Port   uint16
}

// Config places a transport in its world.
type Config struct {
	Self, Size int
	Secret     []byte       // the world's
	Listener   *wire.Socket // taken over by New
	// Reaches tells the peers that TCP serves, and gives the same answer at both ends.
	// Locate finds one of them. Both may be called from any goroutine.
	Reaches func(peer int) bool
	Locate  func(peer int) (Address, error)
	Guests  Guests // if set, it stands in for Self, Size and Secret
	Encrypt bool
	// Visit, if set, takes over the proved calls of [wire.Visitor]. It must not block.
	Visit func(*wire.Conn)
	// HostTimeout bounds the silence of a peer's kernel. Patience bounds the wait for the
	// process itself: to answer a call, or to read what is left at Close.
	HostTimeout, Patience time.Duration
}

// directLinks is the most connections that Poll reads one by one. Asking epoll first
// costs a message one more system call.
const directLinks = 2

// While those are busy they are taken out of the epoll set, whose upkeep costs each message
// 0.1 µs. That pays once Poll has found something this many times without an Arm.
const deafAfter = 64

// idlePauses spaces out fruitless reads, which contend for the socket with the delivery.
const idlePauses = 8

// bellEvent marks the bell in the epoll set, where a connection is marked by its peer.
const bellEvent = -1

// Transport implements transport.Transport.
type Transport struct {
	config    Config
	connector *connector
	sink      transport.Sink
	epoll     int
	bell      int // an eventfd that ends Wait
	born      time.Time

	links     map[int]*link
	connected []*link
	holding   []*link // those that may have bytes which the kernel has not taken
	stalled   int     // connections that wait for room
	spare     [][]byte
	input     []byte // shared by all connections
	backlog   []byte // what the sink has yet to get of input
	backlogOf *link
	polls     uint
	polling   bool
	armed     bool
	streak    int  // fruitful direct polls since the last Arm
	deaf      bool // the connections are out of the epoll set
	events    [64]unix.EpollEvent

	gatherTimer, stallTimer, watchTimer timer

	news        atomic.Bool // the connector has arrivals, or the hosts are due for a check
	checkDue    atomic.Bool
	holds       atomic.Bool // holding is not empty
	interrupted atomic.Bool

	closing sync.RWMutex // keeps background work from the bell and the sink after Close
	closed  bool
}

// New returns a transport that answers its listener from Open on.
func New(config Config) (*Transport, error) {
	t := &Transport{config: config, links: map[int]*link{}, born: time.Now(), bell: -1}
	var err error
	if t.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err == nil {
		t.bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	}
	if err == nil {
		err = t.watch(unix.EPOLL_CTL_ADD, t.bell, bellEvent, unix.EPOLLIN)
	}
	if err != nil {
		unix.Close(t.epoll)
		unix.Close(t.bell)
		config.Listener.Close()
		return nil, os.NewSyscallError("making an epoll set", err)
	}
	t.connector = newConnector(config, t.announce)
	t.gatherTimer = timer{delay: gatherDelay, action: t.remind}
	t.stallTimer = timer{delay: stallDelay, action: t.remind}
	t.watchTimer = timer{delay: config.HostTimeout / 4, action: func() { t.checkDue.Store(true); t.announce() }}
	return t, nil
}

// Name implements transport.Transport.
func (t *Transport) Name() string { return "tcp" }

// Open implements transport.Transport. It also connects to the next rank, if TCP serves
// that one, so that no death goes unseen.
func (t *Transport) Open(sink transport.Sink) {
	t.sink = sink
	t.connector.start()
}

// Reaches implements transport.Transport.
func (t *Transport) Reaches(peer int) bool { return t.connector.serves(peer) }

// Link implements transport.Transport.
func (t *Transport) Link(peer int) transport.Link {
	t.connector.dial(peer)
	return t.link(peer)
}

func (t *Transport) link(peer int) *link {
	l := t.links[peer]
	if l == nil {
		l = &link{t: t, peer: peer, fd: -1}
		t.links[peer] = l
	}
	return l
}

// Poll implements transport.Transport. With no connection it makes no system call.
func (t *Transport) Poll() (progress bool) {
	if t.news.Load() {
		progress = t.takeNews()
	}
	if len(t.connected) == 0 {
		return progress
	}
	t.polling = true
	progress = t.flushAll() || progress
	progress = t.receiveAll() || progress
	t.flushAll()
	t.polling = false
	t.polls++
	if t.backlogOf != nil && t.armed { // epoll knows nothing of it
		t.armed = false
		t.ring()
	}
	return progress
}

func (t *Transport) receiveAll() (progress bool) {
	if l := t.backlogOf; l != nil {
		l.deliver(t.backlog)
		return true
	}
	if n := uint(len(t.connected)); n <= directLinks && t.stalled == 0 {
		for i := uint(0); i < n && n == uint(len(t.connected)); i++ {
			got, more := t.connected[(t.polls+i)%n].receive()
			if progress = progress || got; !more {
				break
			}
		}
		t.pace(progress)
		return progress
	}
	for _, event := range t.events[:epollReady(t.epoll, t.events[:])] {
		if event.Fd == bellEvent {
			continue
		}
		l, more := t.links[int(event.Fd)], true
		if event.Events&unix.EPOLLOUT != 0 {
			l.resume()
		}
		if event.Events != unix.EPOLLOUT {
			_, more = l.receive()
		}
		if progress = true; !more {
			break
		}
	}
	return progress
}

// pace follows a direct poll.
func (t *Transport) pace(progress bool) {
	if !progress {
		for range idlePauses {
			sys.Pause()
		}
	} else if t.streak++; t.streak == deafAfter && t.stalled == 0 {
		for _, l := range t.connected {
			_ = t.watch(unix.EPOLL_CTL_DEL, l.fd, 0, 0) // it is there, so this cannot fail
		}
		t.deaf = true
		t.ring() // a Wait may be under way, and its caller must arm again
	}
}

// listen makes sure that the connections are in the epoll set.
func (t *Transport) listen() {
	if t.streak = 0; !t.deaf {
		return
	}
	t.deaf = false
	for _, l := range t.connected {
		if err := t.watch(unix.EPOLL_CTL_ADD, l.fd, l.peer, unix.EPOLLIN); err != nil {
			l.fail(err)
			t.ring()
		}
	}
}

// takeNews brings in what happened in the background.
func (t *Transport) takeNews() (progress bool) {
	t.news.Store(false)
	for _, a := range t.connector.take() {
		if err := t.adopt(a); err != nil {
			t.sink.Gone(a.peer, err)
		}
		progress = true
	}
	if t.checkDue.Swap(false) {
		t.checkHosts()
	}
	return progress
}

// adopt puts a new connection on the data path.
func (t *Transport) adopt(a arrival) error {
	if a.err != nil {
		return a.err
	}
	t.listen()
	if err := t.watch(unix.EPOLL_CTL_ADD, a.fd, a.peer, unix.EPOLLIN); err != nil {
		unix.Close(a.fd)
		return os.NewSyscallError("epoll_ctl", err)
	}
	if t.input == nil {
		t.input = make([]byte, inputSize)
	}
	l := t.link(a.peer)
	l.fd, l.state = a.fd, ready
	l.burst.poll = t.polls - 1
	if a.in != nil {
		l.sealed = &sealed{in: a.in, out: a.out, input: make([]byte, 0, 4<<10)}
	}
	t.connected = append(t.connected, l)
	t.watchTimer.start()
	return nil
}

// checkHosts fails the connections whose data has gone unanswered for too long. The
// kernel's keep-alive covers only idle ones, and its TCP_USER_TIMEOUT would also fail a
// peer that is merely too busy to read.
func (t *Transport) checkHosts() {
	for _, l := range t.connected {
		if l.state != broken && silence(l.fd) > t.config.HostTimeout {
			l.fail(unix.ETIMEDOUT)
		}
	}
	if len(t.connected) > 0 {
		t.watchTimer.start()
	}
}

// drop takes a connection off the data path and closes it.
func (t *Transport) drop(l *link) {
	l.setState(broken)
	l.release()
	_ = t.watch(unix.EPOLL_CTL_DEL, l.fd, 0, 0) // closing is not enough while a forked child shares it
	unix.Close(l.fd)
	l.fd, l.sealed = -1, nil
	i := slices.Index(t.connected, l)
	t.connected = slices.Delete(t.connected, i, i+1)
}

func (t *Transport) watch(op, fd, mark int, events uint32) error {
	return unix.EpollCtl(t.epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(mark)})
}

func (t *Transport) clock() time.Duration { return time.Since(t.born) }

// Arm implements transport.Transport.
func (t *Transport) Arm() {
	t.armed = true
	t.listen()
}

// Wait implements transport.Transport. The epoll set is level-triggered, so Wait takes
// nothing away from Poll.
func (t *Transport) Wait() {
	if t.interrupted.Load() {
		return
	}
	var events [4]unix.EpollEvent
	n, _ := unix.EpollWait(t.epoll, events[:], -1) // a signal only makes it return early
	for _, event := range events[:max(n, 0)] {
		if event.Fd == bellEvent {
			var count [8]byte
			_, _ = unix.Read(t.bell, count[:])
		}
	}
}

// Interrupt implements transport.Transport.
func (t *Transport) Interrupt() {
	t.interrupted.Store(true)
	t.unlessClosed(t.ring)
}

func (t *Transport) ring() {
	_, _ = unix.Write(t.bell, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // fails only if it is ringing already
}

// announce has takeNews run soon, whether or not the engine is waiting.
func (t *Transport) announce() {
	t.news.Store(true)
	t.unlessClosed(func() {
		t.ring()
		t.sink.Nudge()
	})
}

// remind has Poll run soon if links still hold bytes.
func (t *Transport) remind() {
	if t.holds.Load() {
		t.unlessClosed(t.sink.Nudge)
	}
}

func (t *Transport) unlessClosed(action func()) {
	t.closing.RLock()
	defer t.closing.RUnlock()
	if !t.closed {
		action()
	}
}

// A timer runs its action once, a delay after the first of any number of starts.
type timer struct {
	delay   time.Duration
	action  func()
	running atomic.Bool
	timer   *time.Timer
}

func (t *timer) start() {
	if t.running.Load() {
		return
	}
	t.running.Store(true)
	if t.timer != nil {
		t.timer.Reset(t.delay)
		return
	}
	t.timer = time.AfterFunc(t.delay, func() {
		t.running.Store(false)
		t.action()
	})
}

func (t *timer) stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
}
