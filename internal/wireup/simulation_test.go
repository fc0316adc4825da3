package wireup

import (
	"flag"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/internal/virtual"
	"github.com/tutti-mpi/tutti/internal/wire"
)

var (
	simulatedHosts = flag.Int("hosts", 0, "also simulate a start on this many hosts")
	simulatedRanks = flag.Int("ppn", 64, "ranks on each of those hosts")
)

// A model is the costs of a simulated cluster. A host has one processor for the exchange,
// and one link.
type model struct {
	latency    time.Duration // of a packet, one way; each gets up to a half more at random
	perByte    float64       // nanoseconds on a link
	connection time.Duration // processor time at each end for a handshake and a small message
	sealByte   float64       // nanoseconds of processor time at each end
	agreement  time.Duration // processor time for a host's key pair and two agreements
	perRank    time.Duration // processor time to put a rank in the directory
	skew       time.Duration // hosts begin at random within it
}

// measured takes its processor times from BenchmarkCosts, and assumes 10 Gbit/s Ethernet.
var measured = model{
	latency: 25 * time.Microsecond, perByte: 0.8, skew: 10 * time.Millisecond,
	connection: 80 * time.Microsecond, sealByte: 1.6, agreement: 210 * time.Microsecond, perRank: 50 * time.Nanosecond,
}

// Before a question arrives: TCP's SYN and its answer, then the hello and its answer, and
// last the proof with the question.
const tripsToAsk, bytesToAsk = 5, 64 + 64 + 32 + 1 + wire.RecordOverhead

type simulatedHost struct {
	*exchange
	began            bool
	early            []func() // questions that came before it began
	askers           map[int]int
	processor, link  time.Duration // when each is free
	calls, sent, got int
}

// A simulation runs the real exchange of every host on a virtual network.
type simulation struct {
	model
	virtual.Clock
	t       testing.TB
	random  *rand.Rand
	ring    []int // the host after each
	perHost int
	hosts   []simulatedHost
}

// use queues work for a processor or a link, and returns when it is done.
func use(free *time.Duration, from, work time.Duration) time.Duration {
	*free = max(*free, from) + work
	return *free
}

func (s *simulation) trips(count int) (total time.Duration) {
	for range count {
		total += s.latency + time.Duration(s.random.Int64N(int64(s.latency/2)))
	}
	return total
}

func (s *simulation) must(err error) {
	if err != nil {
		s.t.Fatal(err)
	}
}

func simulatedRecord(host, perHost int) record {
	address := netip.AddrFrom4([4]byte{10, byte(host >> 16), byte(host >> 8), byte(host)})
	r := record{endpoint: endpoint{host * perHost, wire.Site{address}, 40000}, key: make([]byte, keySize)}
	for rank := range perHost {
		r.addPort(uint16(host*7 + rank))
	}
	return r
}

func (s *simulation) begin(host int) {
	h := &s.hosts[host]
	var first *question
	h.exchange, first = newExchange(len(s.hosts), simulatedRecord(host, s.perHost))
	h.began, h.askers = true, map[int]int{}
	use(&h.processor, s.Now, s.agreement)
	s.ask(host, first)
	for _, hear := range h.early {
		s.At(s.Now+s.trips(2), hear)
	}
}

func (s *simulation) ask(from int, q *question) {
	if q == nil {
		return
	}
	to := s.ring[from]
	if q.to != nil {
		to = q.to.first / s.perHost
	}
	asker, asked := &s.hosts[from], &s.hosts[to]
	asker.sent, asked.calls = asker.sent+bytesToAsk, asked.calls+1
	var hear func()
	hear = func() {
		if !asked.began {
			asked.early = append(asked.early, hear)
			return
		}
		use(&asked.processor, s.Now, s.connection)
		asked.askers[q.step] = from
		answers, err := asked.asked(q.step)
		s.must(err)
		s.answer(to, answers)
	}
	s.At(use(&asker.processor, s.Now, s.connection)+s.trips(tripsToAsk), hear)
}

func (s *simulation) answer(from int, answers []answer) {
	h := &s.hosts[from]
	for _, a := range answers {
		size := len(a.records) + (len(a.records)/wire.MaxRecord+1)*wire.RecordOverhead
		// A new connection sends ten segments, and twice as many with each round trip.
		slowStart := 2 * bits.Len(uint(size/14600))
		sealed := use(&h.processor, s.Now, virtual.Times(size, s.sealByte))
		arrival := use(&h.link, sealed, virtual.Times(size, s.perByte)) + s.trips(1+slowStart)
		to := h.askers[a.step]
		h.sent, s.hosts[to].got = h.sent+size, s.hosts[to].got+size
		s.At(arrival, func() {
			use(&s.hosts[to].processor, s.Now, virtual.Times(size, s.sealByte))
			next, answers, err := s.hosts[to].answered(a.records)
			s.must(err)
			s.ask(to, next)
			s.answer(to, answers)
		})
	}
}

type outcome struct {
	connections, bytes                  int
	mostCalls, mostSent, mostGot, table int
	elapsed, processor                  time.Duration
}

// simulate returns the cost from the end of PMI's part until every host has its directory.
// The ring's order is random.
func simulate(t testing.TB, m model, hosts, perHost int, seed uint64) (o outcome) {
	s := &simulation{model: m, t: t, random: rand.New(rand.NewPCG(seed, 0)), perHost: perHost, hosts: make([]simulatedHost, hosts), ring: make([]int, hosts)}
	order := s.random.Perm(hosts)
	for i, host := range order {
		s.ring[host] = order[(i+1)%hosts]
		s.At(time.Duration(s.random.Int64N(int64(m.skew))), func() { s.begin(host) })
	}
	s.Run()
	for host, h := range s.hosts {
		if !h.done() || len(h.records) != hosts {
			t.Fatalf("host %d of %d is stuck with %d records", host, hosts, len(h.records))
		}
		o.connections, o.bytes = o.connections+h.calls, o.bytes+h.sent
		o.mostCalls, o.mostSent, o.mostGot = max(o.mostCalls, h.calls), max(o.mostSent, h.sent), max(o.mostGot, h.got)
		o.elapsed = max(o.elapsed, h.processor+time.Duration(hosts*perHost)*m.perRank)
	}
	o.processor = time.Duration(hosts)*(m.agreement+time.Duration(hosts*perHost)*m.perRank) + time.Duration(2*o.connections)*m.connection + virtual.Times(2*o.bytes, m.sealByte)
	o.table = s.checkDirectory(s.random.IntN(hosts))
	return o
}

// checkDirectory builds one host's directory, looks up some ranks, and returns its size.
func (s *simulation) checkDirectory(host int) int {
	size := len(s.hosts) * s.perHost
	records, err := s.hosts[host].result()
	s.must(err)
	table, _, err := compile(records, survey(func(rank int) int { return rank / s.perHost }, host*s.perHost, size))
	s.must(err)
	d, err := newDirectory(table)
	s.must(err)
	defer d.close()
	for range 200 {
		rank := s.random.IntN(size)
		got, err := d.locate(rank)
		s.must(err)
		want := simulatedRecord(rank/s.perHost, s.perHost).site
		if rank/s.perHost == host {
			want = wire.Site{wire.Loopback()}
		}
		if got.Port != uint16(rank/s.perHost*7+rank%s.perHost) || !slices.Equal(got.Routes, want) {
			s.t.Fatalf("host %d finds rank %d at %v", host, rank, got)
		}
	}
	return len(table)
}

func TestSimulatedExchange(t *testing.T) {
	type shape struct{ hosts, perHost int }
	shapes := []shape{{16, 64}, {256, 64}, {1025, 1}}
	for hosts := 2; hosts <= 70; hosts++ {
		shapes = append(shapes, shape{hosts, 1 + hosts%3})
	}
	if *simulatedHosts > 1 {
		shapes = append(shapes, shape{*simulatedHosts, *simulatedRanks})
	}
	for seed, c := range shapes {
		o := simulate(t, measured, c.hosts, c.perHost, uint64(seed))
		steps := 1 + bits.Len(uint(c.hosts-2))
		if o.mostCalls != steps || o.connections != c.hosts*steps {
			t.Errorf("%v: %d connections, and %d to one host", c, o.connections, o.mostCalls)
		}
		if once := (c.hosts-1)*(2*c.perHost+52) + 2*steps*wire.RecordOverhead; o.mostGot > once {
			t.Errorf("%v: a host got %d bytes, and every record once is %d", c, o.mostGot, once)
		}
		if c.perHost == 64 || c.hosts == *simulatedHosts {
			t.Log(fmt.Sprintf("simulated, %d ranks on %d hosts: %d connections, %d bytes, %v of processor time; ", c.hosts*c.perHost, c.hosts, o.connections, o.bytes, o.processor.Round(time.Millisecond)) +
				fmt.Sprintf("the busiest host takes %d calls and sends %d bytes; directory %d bytes; %v", o.mostCalls, o.mostSent, o.table, o.elapsed.Round(100*time.Microsecond)))
		}
	}
}
