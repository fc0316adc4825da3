package multicast

import (
	"bytes"
	"container/heap"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// The simulated links carry one call in callTime, as 400 Mbit/s do, whatever its length.
// Messages are short, so that a thousand buffers are.
const (
	callTime     = 30 * time.Microsecond
	latency      = 50 * time.Microsecond
	testMessage  = 112
	testCapacity = 2000
	testPatience = 500 * time.Millisecond
)

// A link is a queue of bounded length in front of a wire.
type link struct {
	each, limit time.Duration
	free        time.Duration
}

// cross returns when a packet that comes now has crossed, unless the queue drops it.
func (l *link) cross(now time.Duration) (time.Duration, bool) {
	if l.free-now > l.limit {
		return 0, false
	}
	l.free = max(l.free, now) + l.each
	return l.free, true
}

type host struct {
	*receiver
	link
	clock   uint32 // its offset
	reports uint64
	cutOff  func(now time.Duration, message []byte) bool
}

type event struct {
	at time.Duration
	do func()
}

type agenda []event

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].at < a[j].at }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)        { *a = append(*a, e.(event)) }
func (a *agenda) Pop() any          { e := (*a)[len(*a)-1]; *a = (*a)[:len(*a)-1]; return e }

// A network runs the real state machines under a seeded simulation.
type network struct {
	random                     *rand.Rand
	loss, reorder, duplication float64
	sender                     *sender
	uplink                     link
	hosts                      []*host
	now                        time.Duration
	agenda                     agenda
	reports                    int
}

func newNetwork(seed uint64, receivers, chunks int) *network {
	n := &network{random: rand.New(rand.NewPCG(seed, 7)), uplink: link{each: callTime, limit: 20 * time.Millisecond}}
	data := make([]byte, chunks*(testMessage-chunkHeader)-n.random.IntN(testMessage-chunkHeader))
	for i := range data {
		data[i] = byte(n.random.Uint32())
	}
	n.sender = newSender(data, testMessage, receivers, testCapacity, true, testPatience)
	for i := range receivers {
		n.hosts = append(n.hosts, &host{receiver: newReceiver(make([]byte, len(data)), testMessage, i), link: n.uplink, clock: n.random.Uint32()})
	}
	return n
}

func (n *network) at(when time.Duration, do func()) { heap.Push(&n.agenda, event{when, do}) }

// carry has a datagram arrive never, once or twice, and perhaps late.
func (n *network) carry(when time.Duration, arrive func()) {
	for again := n.random.Float64() >= n.loss; again; again = n.random.Float64() < n.duplication {
		delay := latency
		if n.random.Float64() < n.reorder {
			delay += time.Duration(n.random.IntN(100)) * callTime
		}
		n.at(when+delay, arrive)
	}
}

func (n *network) call(number uint64, message []byte) {
	left, ok := n.uplink.cross(n.now)
	for i := 0; ok && i < len(n.hosts); i++ {
		h := n.hosts[i]
		if when, ok := h.cross(left); ok && (h.cutOff == nil || !h.cutOff(when, message)) {
			n.carry(when, func() {
				if !h.hear(number, message, uint32(n.now/time.Microsecond)+h.clock) {
					return
				}
				h.reports++
				n.reports++
				number, report := h.reports, h.report(nil, 1400)
				n.carry(n.now, func() { n.sender.hear(i, number, report) })
			})
		}
	}
}

// run goes on until the sender ends, and checks all that it claims to have delivered.
func (n *network) run(t *testing.T) {
	t.Helper()
	s := n.sender
	for {
		for message := s.next(nil, n.now); message != nil; message = s.next(nil, n.now) {
			n.call(s.calls, message)
		}
		if s.over() {
			break
		}
		if n.now > time.Minute {
			t.Fatalf("stalled after %d calls, with %d receivers unfinished", s.calls, s.unfinished)
		}
		if len(n.agenda) == 0 || n.agenda[0].at > s.due {
			n.now = s.due
			continue
		}
		e := heap.Pop(&n.agenda).(event)
		n.now = e.at
		e.do()
	}
	delivered := s.delivered()
	for i, h := range n.hosts {
		if !bytes.Equal(h.buffer[:delivered], s.buffer[:delivered]) {
			t.Fatalf("receiver %d has wrong data in the first %d bytes", i, delivered)
		}
	}
}

// complete is run for a transfer that must succeed. It returns the share of the link's rate
// that the data got.
func (n *network) complete(t *testing.T) float64 {
	t.Helper()
	n.run(t)
	s := n.sender
	if s.culprit != nobody || s.delivered() != len(s.buffer) {
		t.Fatalf("gave up on receiver %d after %v, with %d of %d bytes", s.culprit, n.now, s.delivered(), len(s.buffer))
	}
	share := float64(time.Duration(s.chunks)*callTime) / float64(n.now)
	t.Logf("%d chunks, %d calls, %d reports, %.1f%% of the link", s.chunks, s.calls, n.reports, 100*share)
	return share
}

func TestAnyNetworkGetsTheRightData(t *testing.T) {
	for seed := range uint64(150) {
		draw := rand.New(rand.NewPCG(seed, 1))
		n := newNetwork(seed, 1+draw.IntN(12), 1+draw.IntN(1<<draw.IntN(12)))
		n.loss, n.reorder, n.duplication = draw.Float64()*0.2, draw.Float64()*0.2, draw.Float64()*0.2
		slow := n.hosts[draw.IntN(len(n.hosts))]
		slow.each, slow.limit = callTime*time.Duration(1+draw.IntN(10)), time.Duration(1+draw.IntN(30))*time.Millisecond
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { n.complete(t) })
	}
}

func TestRateAndTraffic(t *testing.T) {
	for _, c := range []struct {
		receivers, chunks  int
		loss, share, calls float64
	}{
		{7, 12000, 0, 0.98, 1.01},
		{31, 4000, 0, 0.98, 1.01},
		{7, 12000, 0.01, 0.85, 1.1},
		{31, 6000, 0.01, 0.74, 1.3},
		{7, 4000, 0.2, 0.1, 2.5},
		{1000, 400, 0, 0.5, 1.2},
		{1000, 200, 0.01, 0.02, 3},
	} {
		t.Run(fmt.Sprintf("%d receivers lose %v", c.receivers, c.loss), func(t *testing.T) {
			n := newNetwork(1, c.receivers, c.chunks)
			n.loss = c.loss
			if share := n.complete(t); share < c.share || float64(n.sender.calls) > c.calls*float64(c.chunks) {
				t.Errorf("want at least %v of the link, and at most %v calls a chunk", c.share, c.calls)
			}
			// Under light loss, feedback is a fraction of the calls and a few reports a receiver.
			if most := int(n.sender.calls)/4 + 8*c.receivers; c.loss <= 0.01 && n.reports > most {
				t.Errorf("want at most %d reports", most)
			}
		})
	}
}

func TestPaceFollowsTheSlowestLink(t *testing.T) {
	const slowdown = 8
	for _, queue := range []time.Duration{3 * time.Millisecond, 50 * time.Millisecond} {
		n := newNetwork(2, 7, 12000)
		n.hosts[4].link = link{each: slowdown * callTime, limit: queue}
		share := n.complete(t)
		if s := n.sender; share < 0.85/slowdown || s.pacer != 4 || float64(s.calls) > 1.15*float64(s.chunks) {
			t.Errorf("behind a queue of %v, the pacer is %d", queue, s.pacer)
		}
	}
}

func TestGivesWayToTCP(t *testing.T) {
	n := newNetwork(3, 3, 12000)
	// The rival adds a packet to its window each round trip, and halves it on a loss.
	window, flying, delivered, recovered := 10.0, 0, 0, time.Duration(0)
	var send func()
	send = func() {
		for ; flying < int(window); flying++ {
			when, ok := n.uplink.cross(n.now)
			n.at(max(when, n.uplink.free)+2*latency, func() {
				if flying--; ok {
					window, delivered = window+1/window, delivered+1
				} else if n.now > recovered {
					window, recovered = window/2, n.now+n.uplink.limit
				}
				send()
			})
		}
	}
	send()
	if n.complete(t); delivered < 2*n.sender.chunks {
		t.Errorf("TCP got only %d packets through", delivered)
	}
}

func TestGivesUpOnAReceiverThatGetsNoFurther(t *testing.T) {
	const chunks = 8000
	for name, c := range map[string]struct {
		cutOff      func(now time.Duration, message []byte) bool
		least, most int // chunks delivered
	}{
		"never reached":  {func(time.Duration, []byte) bool { return true }, 0, 0},
		"too narrow":     {func(_ time.Duration, m []byte) bool { return len(m) == testMessage }, 0, 0},
		"cut half-way":   {func(now time.Duration, _ []byte) bool { return now > chunks/2*callTime }, chunks / 4, chunks / 2},
		"narrowed later": {func(now time.Duration, m []byte) bool { return now > chunks/2*callTime && len(m) == testMessage }, chunks / 4, chunks / 2},
	} {
		for _, victim := range []int{0, 3} {
			n := newNetwork(4, 5, chunks)
			n.hosts[victim].cutOff = c.cutOff
			n.run(t)
			s := n.sender
			if got := s.delivered() / s.size; s.culprit != victim || got < c.least || got > c.most || (s.unprobed > 0) != (c.most == 0) || n.now > 2*testPatience {
				t.Errorf("%s: gave up on receiver %d, not %d, after %v with %d chunks", name, s.culprit, victim, n.now, got)
			}
		}
	}
}
