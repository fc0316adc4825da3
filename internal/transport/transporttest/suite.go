// Package transporttest checks that a transport keeps the contract of package transport.
package transporttest

import (
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/internal/transport"
)

// A Factory returns the unopened transports of a world of n ranks, all in this process.
type Factory func(t *testing.T, n int) []transport.Transport

// Run runs the conformance suite.
func Run(t *testing.T, factory Factory) {
	for _, c := range []struct {
		name  string
		ranks int
		check func(*testing.T, []*Node)
	}{
		{"EverySizeArrivesInOrder", 2, allToAll},
		{"ManyPeersAtOnce", 6, allToAll},
		{"SleepersAreWoken", 2, pingPong},
		{"SinkMaySend", 2, echo},
		{"FullLinkWakesItsSender", 2, backPressure},
		{"BurstLeavesWhileSenderComputes", 2, burst},
		{"CloseLosesNothing", 2, orderlyClose},
		{"SilentPeerDepartsInOrder", 4, silentDeparture},
		{"DeathInMidFrame", 2, death},
		{"LinkToTheDeparted", 4, lateLink},
		{"SomeoneNoticesADeath", 4, unwatchedDeath},
		{"InterruptEndsEveryWait", 2, interrupt},
		{"SteadyStateAllocatesNothing", 2, allocations},
	} {
		t.Run(c.name, func(t *testing.T) { c.check(t, Nodes(t, factory(t, c.ranks))) })
	}
}

// Nodes opens the transports of a world.
func Nodes(t testing.TB, transports []transport.Transport) []*Node {
	nodes := make([]*Node, len(transports))
	for rank, tr := range transports {
		nodes[rank] = NewNode(t, rank, tr)
	}
	return nodes
}

// Together runs the functions at the same time and waits for them.
func Together(parts ...func()) {
	var running sync.WaitGroup
	for _, part := range parts {
		running.Go(part)
	}
	running.Wait()
}

// Greet has two nodes trade one frame each, after which they are connected.
func Greet(a, b *Node) {
	greet := func(from, to *Node) func() {
		return func() {
			count := from.Received(to.rank) + 1
			from.Send(to.rank, 1)
			from.Flush()
			from.Poll()
			from.Await(to.rank, count)
		}
	}
	Together(greet(a, b), greet(b, a))
}

func mustClose(t *testing.T, n *Node) {
	if err := n.Close(true); err != nil {
		t.Errorf("rank %d: Close: %v", n.rank, err)
	}
}

// sizes returns the edge cases, then random sizes of every magnitude.
func sizes(count int, seed uint64) []int {
	list := []int{0, 1, transport.Whole, transport.Whole + 1, transport.MaxFrame, 0, transport.MaxFrame - 1}
	for shift := 5; shift < 18; shift++ {
		list = append(list, 1<<shift-24, 1<<shift, 1<<shift+1)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	for len(list) < count {
		list = append(list, random.IntN(1<<random.IntN(19)))
	}
	return list
}

func allToAll(t *testing.T, nodes []*Node) {
	count := 6000 / (len(nodes) * (len(nodes) - 1))
	var parts []func()
	for _, n := range nodes {
		n.Vary(1)
		parts = append(parts, func() {
			for i, size := range sizes(count, uint64(n.rank)) {
				for peer := range nodes {
					if peer != n.rank {
						n.Send(peer, size)
					}
				}
				if i%16 == 0 {
					n.Flush()
				}
			}
			n.Flush()
			for peer := range nodes {
				if peer != n.rank && !n.Reaches(peer) {
					t.Errorf("rank %d does not reach rank %d", n.rank, peer)
				} else if peer != n.rank {
					n.Await(peer, count)
				}
			}
			mustClose(t, n)
		})
	}
	Together(parts...)
}

func pingPong(_ *testing.T, nodes []*Node) {
	const rounds = 3000
	Together(func() {
		for i := 1; i <= rounds; i++ {
			if nodes[0].Send(1, i%50); !nodes[0].Await(1, i) {
				return
			}
		}
	}, func() {
		for i := 1; i <= rounds && nodes[1].Await(0, i); i++ {
			nodes[1].Send(0, i%50)
		}
		nodes[1].Flush()
	})
}

func echo(t *testing.T, nodes []*Node) {
	list := sizes(500, 2)
	nodes[1].Vary(2)
	nodes[1].OnFrame = func(peer int, h transport.Header) { nodes[1].Send(peer, int(h.Len)) }
	Together(func() {
		for _, size := range list {
			nodes[0].Send(1, size)
		}
		nodes[0].Await(1, len(list))
		mustClose(t, nodes[0])
	}, func() { _ = nodes[1].AwaitDeparture(0) })
}

// fill sends frames that nobody reads until the link stays full, and returns their number.
func fill(t *testing.T, from *Node, to, size int) (count int) {
	const bound = 256 << 20
	for ; count*size < bound; count++ {
		for patience := 5; from.Queued(to) > 0; patience-- {
			if patience == 0 {
				return count
			}
			time.Sleep(time.Millisecond)
			from.Step()
		}
		from.Send(to, size)
	}
	t.Errorf("the link took %d bytes that nobody read", bound)
	return count
}

func backPressure(t *testing.T, nodes []*Node) {
	Greet(nodes[0], nodes[1])
	total := 1
	for _, size := range []int{200, transport.MaxFrame} {
		total += fill(t, nodes[0], 1, size)
		delivered := make(chan struct{})
		Together(func() {
			nodes[0].Flush()
			nodes[0].Compute(delivered)
		}, func() {
			time.Sleep(20 * time.Millisecond)
			nodes[1].Await(0, total)
			close(delivered)
		})
	}
}

func burst(_ *testing.T, nodes []*Node) {
	Greet(nodes[0], nodes[1])
	for round := 1; round <= 20; round++ {
		delivered := make(chan struct{})
		Together(func() {
			for range 10 {
				nodes[0].Send(1, 8)
			}
			nodes[0].Flush()
			nodes[0].Compute(delivered)
		}, func() {
			nodes[1].Await(0, 1+10*round)
			close(delivered)
		})
	}
}

// orderlyClose closes a full link, whose reader is late and sends frames of its own.
func orderlyClose(t *testing.T, nodes []*Node) {
	Greet(nodes[0], nodes[1])
	taken := 1 + fill(t, nodes[0], 1, transport.Whole) - nodes[0].Queued(1)
	Together(func() { mustClose(t, nodes[0]) }, func() {
		for range 10 {
			nodes[1].Send(0, 100)
			time.Sleep(10 * time.Millisecond)
		}
		nodes[1].OnFrame = func(int, transport.Header) {
			if nodes[1].Received(0)%1000 == 0 {
				nodes[1].Send(0, 100)
			}
		}
		if err := nodes[1].AwaitDeparture(0); err != nil || nodes[1].Received(0) != taken {
			t.Errorf("got %d of %d frames, then Gone(%v)", nodes[1].Received(0), taken, err)
		}
	})
}

func silentDeparture(t *testing.T, nodes []*Node) {
	Greet(nodes[0], nodes[2])
	nodes[3].Watch(2)
	mustClose(t, nodes[2])
	for _, rank := range []int{0, 3} {
		if err := nodes[rank].AwaitDeparture(2); err != nil {
			t.Errorf("rank %d: Gone(%v) for a peer that closed in good order", rank, err)
		}
	}
}

func death(t *testing.T, nodes []*Node) {
	Greet(nodes[0], nodes[1])
	fill(t, nodes[0], 1, transport.MaxFrame)
	fill(t, nodes[1], 0, transport.MaxFrame)
	_ = nodes[0].Close(false)
	if nodes[1].AwaitDeparture(0) == nil {
		t.Error("a death was reported as an orderly close")
	}
	for range 3 { // a link to the dead stays safe to use
		nodes[1].peers[0].link.Continue([]byte{0})
		nodes[1].Poll()
	}
	mustClose(t, nodes[1])
}

func lateLink(t *testing.T, nodes []*Node) {
	_ = nodes[2].Close(false)
	nodes[0].Send(2, 8)
	if nodes[0].AwaitDeparture(2) == nil {
		t.Error("a death was reported as an orderly close")
	}
	mustClose(t, nodes[1])
	nodes[3].Watch(1)
	if err := nodes[3].AwaitDeparture(1); err != nil && !errors.Is(err, transport.ErrAbsent) {
		t.Errorf("an orderly close was reported as a death: %v", err)
	}
}

// unwatchedDeath kills a rank that nobody has asked a link to.
func unwatchedDeath(t *testing.T, nodes []*Node) {
	_ = nodes[2].Close(false)
	if err := nodes[1].AwaitDeparture(2); err == nil || errors.Is(err, transport.ErrAbsent) {
		t.Errorf("a death was reported as %v", err)
	}
}

func interrupt(t *testing.T, nodes []*Node) {
	n := nodes[0]
	returned := make(chan struct{})
	for n.Arm(); n.Poll(); {
		n.Arm()
	}
	go func() {
		for range 100 {
			n.Arm()
			n.Wait()
		}
		close(returned)
	}()
	time.Sleep(10 * time.Millisecond)
	n.Interrupt()
	select {
	case <-returned:
	case <-time.After(stuck):
		t.Fatal("Wait outlasted Interrupt")
	}
}

func allocations(t *testing.T, nodes []*Node) {
	Greet(nodes[0], nodes[1])
	round := func() {
		for from, n := range nodes {
			to := nodes[1-from]
			for _, size := range [...]int{8, 8, 8, 1000, 100_000, transport.MaxFrame} {
				n.Send(to.rank, size)
			}
			for deadline := time.Now().Add(stuck); to.Received(from) < n.peers[to.rank].sent; {
				if n.Step(); !to.Step() && time.Now().After(deadline) {
					t.Fatal("frames did not arrive")
				}
			}
		}
	}
	for range 20 {
		round()
	}
	if allocs := testing.AllocsPerRun(50, round); allocs > 0 {
		t.Errorf("%v allocations a round", allocs)
	}
}
