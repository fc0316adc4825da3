package ring

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// A Host supplies the memory of a transport and its ways to wait. Members are numbered
// by their seats. Every method is safe from any goroutine.
type Host interface {
	transport.Memory
	Name() string
	// Sleep blocks while this member's armed word holds 1. It may return early.
	Sleep(armed *atomic.Uint32)
	// Rouse ends the Sleep of a member whose armed word has just been cleared.
	Rouse(member int, armed *atomic.Uint32)
	Yield()
	// Alive reports whether a member that once took its seat still exists.
	Alive(member int) bool
	// Release gives up the roster.
	Release() error
}

// watchPeriod bounds the time in which a death is noticed.
const watchPeriod = 200 * time.Millisecond

// watchShare stretches that period, for each member on a processor. Waking a process costs
// up to 0.3 ms, so with hundreds on each the probes alone would fill the machine.
const watchShare = 4 * time.Millisecond

var errDied = errors.New("its process ended without closing its session")

// Transport implements transport.Local.
type Transport struct {
	Host
	roster  Roster
	seat    *Seat
	self    int
	members *group.Group
	sink    transport.Sink

	polled     []*reader
	polls      uint32
	departures uint32 // the roster's count when the seats were last read
	failure    error  // why this member can go on no longer

	readers  map[uint64]*reader    // by the block id of their lane
	taps     map[int]transport.Tap // the same, by peer
	writers  []*writer
	batons   map[int]*batons // by member
	buffered int             // bytes of the buffers and batons that this member has made
	staging  []byte          // what Space lends
	reported map[int]bool

	interrupted atomic.Bool
	stop        chan struct{}
	watcher     sync.WaitGroup
}

// New takes seat self of the roster. The members are the peers in the order of their seats.
func New(host Host, roster Roster, members *group.Group, self int) *Transport {
	t := &Transport{
		Host: host, roster: roster, seat: &roster.Seats[self], self: self, members: members,
		readers: map[uint64]*reader{}, taps: map[int]transport.Tap{}, batons: map[int]*batons{}, reported: map[int]bool{}, stop: make(chan struct{}),
	}
	t.seat.state.Store(present)
	return t
}

// Open implements transport.Transport.
func (t *Transport) Open(sink transport.Sink) {
	t.sink = sink
	if t.Members() > 1 {
		t.watcher.Go(t.watch)
	}
}

// Members implements transport.Local.
func (t *Transport) Members() int { return len(t.roster.Seats) }

// Reaches implements transport.Transport.
func (t *Transport) Reaches(peer int) bool { return t.members.Rank(peer) >= 0 }

// Link implements transport.Transport.
func (t *Transport) Link(peer int) transport.Link {
	member := t.members.Rank(peer)
	w := &writer{t: t, member: member, seat: &t.roster.Seats[member], batons: t.batonsWith(member)}
	t.writers = append(t.writers, w)
	return w
}

// Poll implements transport.Transport.
func (t *Transport) Poll() (worked bool) {
	if t.seat.inbox.Load() != 0 {
		t.emptyInbox()
	}
	for i, r := range t.polled {
		if !r.ready() {
			continue
		}
		worked = true
		if !r.deliver() {
			// The busy lane goes last, or it could starve the others.
			last := len(t.polled) - 1
			t.polled[i], t.polled[last] = t.polled[last], r
			return true
		}
	}
	if t.roster.Departures.Load() != t.departures {
		t.reportDepartures()
		return true
	}
	if t.polls++; t.polls%sweepEvery == 0 && len(t.polled) > alwaysPolled {
		t.parkQuietLanes()
	}
	return worked
}

// Arm implements transport.Transport.
func (t *Transport) Arm() { t.seat.armed.Store(1) }

// Wait implements transport.Transport.
func (t *Transport) Wait() {
	if !t.interrupted.Load() {
		t.Sleep(&t.seat.armed)
	}
}

// Interrupt implements transport.Transport.
func (t *Transport) Interrupt() {
	t.interrupted.Store(true)
	t.rouse(t.self, t.seat)
}

// Wake implements transport.Local.
func (t *Transport) Wake(peer int) {
	member := t.members.Rank(peer)
	t.rouse(member, &t.roster.Seats[member])
}

func (t *Transport) rouse(member int, seat *Seat) {
	if seat.armed.Load() != 0 && seat.armed.Swap(0) != 0 {
		t.Rouse(member, &seat.armed)
	}
}

// Close implements transport.Transport. Lanes outlive their writer, so nothing is lost.
func (t *Transport) Close(orderly bool) error {
	close(t.stop)
	t.watcher.Wait()
	if orderly {
		t.depart(t.self, closed)
	} else {
		t.depart(t.self, dead)
	}
	for _, w := range t.writers {
		t.unmap(w.block, w.buffer)
	}
	for _, r := range t.readers {
		t.unmap(r.block, r.buffer)
	}
	for _, b := range t.batons {
		t.unmap(b.blocks[:]...)
	}
	return t.Release()
}

func (t *Transport) unmap(blocks ...transport.Block) {
	for _, b := range blocks {
		if b.ID != 0 {
			t.Unmap(b)
		}
	}
}

// watch has each member look after the next one present, so that a death costs one probe
// a member and period, however many wait for the dead one.
func (t *Transport) watch() {
	tick := time.NewTicker(max(watchPeriod, time.Duration(t.Members()/runtime.NumCPU())*watchShare))
	defer tick.Stop()
	var seen uint32
	for {
		select {
		case <-t.stop:
			return
		case <-tick.C:
		}
		for step := 1; step < t.Members(); step++ {
			member := (t.self + step) % t.Members()
			if t.roster.Seats[member].state.Load() != present {
				continue
			}
			if t.Alive(member) {
				break
			}
			t.depart(member, dead)
		}
		if now := t.roster.Departures.Load(); now != seen {
			seen = now
			t.sink.Nudge()
		}
	}
}

func (t *Transport) depart(member int, state uint32) {
	if !t.roster.Seats[member].state.CompareAndSwap(present, state) {
		return
	}
	t.roster.Departures.Add(1)
	if state == dead {
		for i := range t.roster.Seats {
			t.rouse(i, &t.roster.Seats[i])
		}
	}
}

// fail withdraws this member when it cannot have the memory for a lane. Going on would
// lose messages; this way every peer that depends on it gets an error.
func (t *Transport) fail(err error) {
	if t.failure == nil {
		t.failure = fmt.Errorf("this process has no shared memory left to reach it: %w", err)
		t.depart(t.self, dead)
	}
}

func (t *Transport) reportDepartures() {
	t.departures = t.roster.Departures.Load()
	for member := range t.roster.Seats {
		state := t.roster.Seats[member].state.Load()
		if state < closed && t.failure == nil || t.reported[member] {
			continue
		}
		t.reported[member] = true
		t.drain(member)
		cause := t.failure
		if cause == nil && state == dead {
			cause = errDied
		}
		t.sink.Gone(t.members.Peer(member), cause)
	}
}

// drain delivers all that a departed member wrote.
func (t *Transport) drain(member int) {
	t.emptyInbox()
	for _, r := range t.polled {
		for r.member == member && t.failure == nil && r.ready() {
			r.deliver()
		}
	}
}
