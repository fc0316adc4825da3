package transporttest

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/internal/transport"
)

// stuck is how long a node sleeps before it calls a wake-up lost.
const stuck = 20 * time.Second

// A Node plays the engine for one transport, and checks every frame that it gets. It sleeps
// whenever the contract lets it, so that a lost wake-up fails the test. One goroutine at a
// time uses it.
type Node struct {
	transport.Transport
	// OnFrame, if set, is called from within Poll for each complete frame.
	OnFrame func(peer int, h transport.Header)

	t        testing.TB
	rank     int
	noise    []byte     // every payload is the piece of it that starts at the header's Context
	random   *rand.Rand // if set, picks among all that the contract allows
	peers    map[int]*peer
	order    []*peer
	window   []byte
	nudged   chan struct{}
	sleep    chan struct{}
	woken    chan struct{}
	sleeping bool
	waiter   sync.WaitGroup
	closed   bool
}

type peer struct {
	rank     int
	link     transport.Link
	queue    []transport.Header
	sent     int // frames queued so far
	begun    bool
	taken    int // of the payload of queue[0]
	current  transport.Header
	awaited  []byte // the rest of its payload
	received int
	gone     bool
	cause    error
}

// NewNode opens the transport. The node closes it at the end of the test if need be.
func NewNode(t testing.TB, rank int, tr transport.Transport) *Node {
	n := &Node{
		Transport: tr, t: t, rank: rank, peers: map[int]*peer{},
		noise: make([]byte, transport.MaxFrame+4096), window: make([]byte, transport.MaxFrame),
		nudged: make(chan struct{}, 1), sleep: make(chan struct{}), woken: make(chan struct{}, 1),
	}
	_, _ = rand.NewChaCha8([32]byte{}).Read(n.noise)
	n.waiter.Go(func() {
		for range n.sleep {
			tr.Wait()
			n.woken <- struct{}{}
		}
	})
	tr.Open((*sink)(n))
	t.Cleanup(func() { _ = n.Close(false) })
	return n
}

// Vary makes the node choose at random how it hands over and takes bytes.
func (n *Node) Vary(seed uint64) { n.random = rand.New(rand.NewPCG(seed, uint64(n.rank))) }

// oneIn is always false for a node that does not vary.
func (n *Node) oneIn(count int) bool { return n.random != nil && n.random.IntN(count) == 0 }

func (n *Node) peer(rank int) *peer {
	p := n.peers[rank]
	if p == nil {
		p = &peer{rank: rank}
		n.peers[rank], n.order = p, append(n.order, p)
	}
	return p
}

// Watch asks for the link to a peer.
func (n *Node) Watch(rank int) {
	if p := n.peer(rank); p.link == nil {
		p.link = n.Link(rank)
	}
}

// Send queues a frame of the given size, and gives the link what it will take now.
func (n *Node) Send(rank, size int) {
	n.Watch(rank)
	p := n.peers[rank]
	p.queue = append(p.queue, transport.Header{
		Context: uint64(p.sent * 61 % 4096), Tag: int32(p.sent), Source: int32(-1 - n.rank), Len: uint32(size), Kind: uint32(1<<31 - 1 - p.sent%3),
	})
	p.sent++
	n.push(p)
}

// Queued returns how many frames the link to a peer has not taken whole.
func (n *Node) Queued(rank int) int { return len(n.peer(rank).queue) }

// Received returns how many whole frames have come from a peer.
func (n *Node) Received(rank int) int { return n.peer(rank).received }

// Departed reports whether Gone was called for a peer, and with what.
func (n *Node) Departed(rank int) (gone bool, cause error) {
	return n.peer(rank).gone, n.peer(rank).cause
}

func (n *Node) payload(h transport.Header) []byte { return n.noise[h.Context:][:h.Len] }

func (n *Node) push(p *peer) (progress bool) {
	for len(p.queue) > 0 && !p.gone {
		h := p.queue[0]
		data := n.payload(h)[p.taken:]
		whole, lent := h.Len <= transport.Whole, false
		if !whole && n.oneIn(3) {
			data = data[:1+n.random.IntN(len(data))]
		}
		if !whole && n.oneIn(3) {
			space := p.link.Space(len(data))
			if len(space) == 0 {
				break
			}
			data, lent = space[:copy(space, data)], true
		}
		var taken int
		if p.begun {
			if taken = p.link.Continue(data); taken == 0 && !lent {
				break
			}
		} else if taken, p.begun = p.link.Begin(h, data); !p.begun && !lent {
			break
		}
		if (whole || lent) && taken != len(data) {
			n.t.Errorf("rank %d: the link took %d of %d bytes that it must take whole", n.rank, taken, len(data))
			break
		}
		if progress, p.taken = true, p.taken+taken; p.taken == int(h.Len) {
			p.queue, p.begun, p.taken = p.queue[:copy(p.queue, p.queue[1:])], false, 0
		}
	}
	return progress
}

// Step polls once and pushes what is queued.
func (n *Node) Step() (progress bool) {
	progress = n.Poll()
	for _, p := range n.order {
		progress = n.push(p) || progress
	}
	return progress
}

// Until drives the node until done reports true. It fails the test, and returns false, if
// the node sleeps for too long.
func (n *Node) Until(what string, done func() bool) bool {
	for !done() {
		if n.t.Failed() {
			return false
		}
		if n.Step() {
			continue
		}
		if n.Arm(); n.Step() || done() {
			continue
		}
		if !n.sleeping {
			n.sleeping = true
			n.sleep <- struct{}{}
		}
		select {
		case <-n.woken:
			n.sleeping = false
		case <-n.nudged:
		case <-time.After(stuck):
			n.t.Errorf("rank %d slept for %v, waiting for %s", n.rank, stuck, what)
		}
	}
	return true
}

// Flush drives the node until its links have taken every frame.
func (n *Node) Flush() bool {
	return n.Until("room on its links", func() bool {
		for _, p := range n.order {
			if len(p.queue) > 0 && !p.gone {
				return false
			}
		}
		return true
	})
}

// Await drives the node until count frames in all have come from a peer.
func (n *Node) Await(rank, count int) bool {
	p := n.peer(rank)
	if n.Until("frames", func() bool { return p.received >= count || p.gone }) && p.received < count {
		n.t.Errorf("rank %d: rank %d is gone after %d of %d frames: %v", n.rank, rank, p.received, count, p.cause)
	}
	return p.received >= count
}

// AwaitDeparture drives the node until a peer is gone, and returns the cause.
func (n *Node) AwaitDeparture(rank int) error {
	p := n.peer(rank)
	n.Until("a departure", func() bool { return p.gone })
	return p.cause
}

// Compute plays a program that makes no call until done is closed: it polls only if nudged.
func (n *Node) Compute(done <-chan struct{}) {
	for {
		select {
		case <-n.nudged:
			n.Poll()
		case <-done:
			return
		}
	}
}

// Close closes the transport, once.
func (n *Node) Close(orderly bool) error {
	if n.closed {
		return nil
	}
	n.closed = true
	n.Interrupt()
	close(n.sleep)
	n.waiter.Wait()
	return n.Transport.Close(orderly)
}

type sink Node

func (s *sink) Frame(rank int, h transport.Header, data []byte) bool {
	n := (*Node)(s)
	p := n.peer(rank)
	if len(p.awaited) > 0 || int(h.Tag) != p.received || int(h.Source) != -1-rank || h.Kind != uint32(1<<31-1-p.received%3) {
		n.t.Errorf("rank %d: frame %d from rank %d is %+v, with %d bytes of the last one missing", n.rank, p.received, rank, h, len(p.awaited))
		return false
	}
	if h.Len <= transport.Whole && len(data) != int(h.Len) {
		n.t.Errorf("rank %d: a frame of %d bytes was split", n.rank, h.Len)
	}
	p.current, p.awaited = h, n.payload(h)
	return s.More(rank, data)
}

func (s *sink) More(rank int, data []byte) bool {
	n := (*Node)(s)
	p := n.peer(rank)
	if p.gone || n.closed || !bytes.HasPrefix(p.awaited, data) {
		n.t.Errorf("rank %d: wrong or late bytes in frame %d from rank %d", n.rank, p.received, rank)
		return false
	}
	if p.awaited = p.awaited[len(data):]; len(p.awaited) == 0 {
		if p.received++; n.OnFrame != nil {
			n.OnFrame(rank, p.current)
		}
	}
	return !n.oneIn(4)
}

func (s *sink) Window(rank int) []byte {
	n := (*Node)(s)
	size := len(n.peer(rank).awaited)
	switch {
	case n.oneIn(3):
		return nil
	case n.oneIn(3): // a receive that is too small
		size = n.random.IntN(size + 1)
	}
	return n.window[:size]
}

func (s *sink) Gone(rank int, err error) {
	n := (*Node)(s)
	p := n.peer(rank)
	if p.gone || n.closed {
		n.t.Errorf("rank %d: Gone(%d, %v) was repeated or late", n.rank, rank, err)
	}
	p.gone, p.cause = true, err
}

func (s *sink) Nudge() {
	select {
	case s.nudged <- struct{}{}:
	default:
	}
}
