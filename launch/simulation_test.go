package launch

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/internal/virtual"
	"github.com/tutti-mpi/tutti/pmi"
)

var (
	simulatedHosts = flag.Int("hosts", 0, "also simulate a launch on this many hosts, with 64 ranks on each")
	simulatedCores = flag.Int("cores", measured.cores, "the cores of each of those hosts")
	simulatedLogin = flag.Duration("login", 0, "the processor time of a remote shell's login to one, both ends together")
)

// A model is the costs of a simulated cluster. Durations other than latency are processor time.
type model struct {
	cores   int
	latency time.Duration // of a packet, one way; each gets up to a half more at random
	perByte float64       // nanoseconds on a link

	login      time.Duration // half of it at each end
	spawn      time.Duration // for the parent to start a process
	shell      time.Duration // to run the script that starts a remote agent
	agentStart time.Duration // twice for a remote agent, which has a guard
	handshake  time.Duration // at each end
	rankStart  time.Duration
	request    time.Duration // a PMI request with its reply; also a control message, at each end
	handOver   time.Duration // for a rank to get memory, a port and the directory from its host's first

	codeByte float64 // nanoseconds at each end to code and seal a byte of a control message
	place    float64 // nanoseconds of the launcher for each rank of the job
	expand   float64 // likewise of each agent
	survey   float64 // likewise of each rank
}

// measured takes its processor times from BenchmarkCosts here and in internal/wireup, and from
// the pmi-get benchmark. It assumes 10 Gbit/s Ethernet.
var measured = model{
	cores: 64, latency: 25 * time.Microsecond, perByte: 0.8,
	spawn: 87 * time.Microsecond, shell: 530 * time.Microsecond, agentStart: 5100 * time.Microsecond, handshake: 310 * time.Microsecond,
	rankStart: 1580 * time.Microsecond, request: 21 * time.Microsecond, handOver: 610 * time.Microsecond,
	codeByte: 7.1 + 1.6, place: 113, expand: 97, survey: 8.1,
}

const (
	cardSize    = 106 // what a host with one IPv4 address gives PMI
	tlsOverhead = 22  // of a record
	tlsRecord   = 16 << 10
)

// A station is the launcher or an agent, with its host. All that it does itself is charged
// to one thread, though the real one starts ranks and shakes hands on several.
type station struct {
	node   *node
	agent  *agent // nil in the launcher
	parent *station
	part   int
	below  []*station
	depth  int

	cores, thread, link *virtual.Pool
	firstRank           *virtual.Pool // the thread that hands over
	server              *pmi.Server
	awaiting            map[*pmi.Conn]func(reply string)

	lastArrival    time.Duration // of a message here; none overtakes another
	messages, sent int           // messages count both ways
}

// A simulation runs a job's launcher, relays and PMI servers on a virtual network, until
// every rank has its neighbours' cards. internal/wireup simulates what follows.
type simulation struct {
	model
	virtual.Clock
	t        testing.TB
	random   *rand.Rand
	launcher *launcher
	names    []string
	machine  *virtual.Pool // the cores, if all hosts share them
	stations []*station
	ring     []ringPlace // by position
	simulated
}

type ringPlace struct{ left, own, right string }

// simulated is the outcome of a simulation.
type simulated struct {
	byKind                       map[kind]int
	requests                     map[string]int
	messages, bytes, plan, depth int
	mostMessages, mostSent       int
	elapsed, busiest             time.Duration
}

// simulatedJob has an environment of 4 kB.
func simulatedJob(hosts, perHost int, method Method) *Job {
	program := Program{Args: []string{"./app"}, Dir: "/home/user", Inherit: slices.Repeat([]string{"NAME=" + strings.Repeat("x", 59)}, 64)}
	job := &Job{Programs: []Program{program}, PerHost: perHost, Remote: Remote{Method: method}, Report: new(Report)}
	for host := range hosts {
		job.Hosts = append(job.Hosts, Host{Name: fmt.Sprintf("node%04d", host)})
	}
	return job
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// planned returns a job's launcher and its plan.
func planned(t testing.TB, job *Job) (*launcher, *plan) {
	layout, err := job.Place()
	must(t, err)
	l := &launcher{job: job, layout: layout, verdict: newVerdict(layout)}
	p, err := l.newPlan()
	must(t, err)
	return l, p
}

// simulate launches a job from a machine that has none of its ranks, or with Fork from the one that has all.
func simulate(t testing.TB, m model, job *Job, seed uint64) simulated {
	l, p := planned(t, job)
	s := &simulation{model: m, t: t, random: rand.New(rand.NewPCG(seed, 0)), launcher: l, ring: make([]ringPlace, len(l.layout.HostOf))}
	s.byKind, s.requests = map[kind]int{}, map[string]int{}
	var hosts []int
	for i, host := range p.Hosts {
		hosts, s.names = append(hosts, i), append(s.names, host.Name)
	}
	fanout := p.Remote.Fanout
	if job.Remote.Method == Fork {
		s.machine, fanout = &virtual.Pool{Clock: &s.Clock, Idle: m.cores}, len(hosts)
	}
	root := s.newStation()
	root.thread.Use(virtual.Times(len(s.ring), m.place), func() {
		l.node = newNode(p, divide(hosts, fanout), false, l.post, nil)
		root.node = l.node
		s.startAgents(root)
	})
	s.Run()
	s.check()
	for _, st := range s.stations {
		s.depth, s.mostMessages, s.mostSent = max(s.depth, st.depth), max(s.mostMessages, st.messages), max(s.mostSent, st.sent)
		s.busiest = max(s.busiest, st.thread.Busy)
		if st != root {
			for command, count := range st.server.Requests() {
				s.requests[command] += count
			}
		}
	}
	return s.simulated
}

// check wants the launcher to have heard of every rank, and all of them in one ring.
func (s *simulation) check() {
	if !s.launcher.started {
		s.t.Fatal("the launcher has not heard that all ranks have started")
	}
	for i, here := range s.ring {
		if next := s.ring[(i+1)%len(s.ring)]; here.own == "" || here.right != next.own || next.left != here.own {
			s.t.Fatalf("the ring is broken after position %d: %q, %q", i, here, next)
		}
	}
}

func (s *simulation) newStation() *station {
	st := &station{cores: s.machine, link: &virtual.Pool{Clock: &s.Clock, Idle: 1}}
	if st.cores == nil {
		st.cores = &virtual.Pool{Clock: &s.Clock, Idle: s.cores}
	}
	st.thread, st.firstRank = &virtual.Pool{Idle: 1, Within: st.cores}, &virtual.Pool{Idle: 1, Within: st.cores}
	s.stations = append(s.stations, st)
	return st
}

// trips returns the time for so many packets to cross the network in turn.
func (s *simulation) trips(count int) (total time.Duration) {
	for ; count > 0 && s.machine == nil; count-- {
		total += s.latency + time.Duration(s.random.Int64N(int64(s.latency/2)))
	}
	return total
}

// startAgents charges for the start of a station's children, and then sends each its plan.
func (s *simulation) startAgents(parent *station) {
	for part := range parent.node.children {
		st := s.newStation()
		st.parent, st.part, st.depth = parent, part, parent.depth+1
		connected := func() {
			parent.below = append(parent.below, st)
			s.carry(parent, st, parent.node.children[part].link)
		}
		parent.thread.Use(s.spawn, func() {
			if s.machine != nil {
				st.thread.Use(s.agentStart, connected)
				return
			}
			parent.cores.Use(s.login/2, func() {
				st.thread.Use(s.login/2+s.shell+2*s.agentStart+s.handshake, func() {
					// The script, then two packets of TCP's handshake and three of TLS's.
					s.At(s.Now+s.trips(6), func() { parent.thread.Use(s.handshake, connected) })
				})
			})
		})
	}
}

// flush carries off what a station's real links have queued, having no connection.
func (s *simulation) flush(st *station) {
	for _, child := range st.below {
		s.carry(st, child, st.node.children[child.part].link)
	}
	if st.agent != nil {
		s.carry(st, st.parent, st.agent.parent)
	}
}

func (s *simulation) carry(from, to *station, l *link) {
	for len(l.queue) > 0 {
		size := headerSize + int(binary.BigEndian.Uint32(l.queue))
		k, body := kind(l.queue[4]), l.queue[headerSize:size]
		l.queue = l.queue[size:]
		if k == kindPlan {
			s.plan = max(s.plan, size)
		}
		size += (size/tlsRecord + 1) * tlsOverhead
		s.byKind[k]++
		s.messages, s.bytes, from.sent = s.messages+1, s.bytes+size, from.sent+size
		from.messages, to.messages = from.messages+1, to.messages+1
		work := s.request + virtual.Times(size, s.codeByte)
		// A new connection sends ten segments, and twice as many with each round trip.
		flight := s.trips(1 + 2*bits.Len(uint(size/14600)))
		from.thread.Use(work, func() {
			from.link.Use(virtual.Times(size, s.perByte), func() {
				to.lastArrival = max(to.lastArrival, s.Now+flight)
				s.At(to.lastArrival, func() { to.thread.Use(work, func() { s.deliver(from, to, k, body) }) })
			})
		})
	}
	l.queue = nil
}

func (s *simulation) deliver(from, to *station, k kind, body []byte) {
	m, err := decode(k, body)
	must(s.t, err)
	switch {
	case k == kindPlan:
		p := m.(*plan)
		p.Hosts = s.launcher.layout.Hosts // the same, and one copy spares a gigabyte
		to.thread.Use(virtual.Times(len(s.ring), s.expand), func() { s.startHost(to, p) })
		return
	case from.parent == to:
		if to.node.take(from.part, m); to.agent == nil {
			s.launcher.readInbox()
		}
	default:
		switch m := to.node.down(m).(type) {
		case *fence:
			to.server.FinishFence(m.Entries)
		case *place:
			to.server.FinishRing(pmi.Neighbours(*m))
		}
		s.dispatch(to)
	}
	s.flush(to)
}

// startHost stands in for [agent.start].
func (s *simulation) startHost(st *station, p *plan) {
	a := &agent{parent: newLink(), layout: s.launcher.layout, host: p.Subtree[0]}
	a.node = newNode(p, divide(p.Subtree[1:], p.Remote.Fanout), true, a.up, nil)
	st.agent, st.node, st.awaiting = a, a.node, map[*pmi.Conn]func(string){}
	st.server = pmi.NewServer(pmi.Job{Name: p.Name, HostNames: s.names, Hosts: a.layout.HostOf, Host: a.host})
	s.startAgents(st)
	for rank, host := range a.layout.HostOf {
		if host == a.host {
			a.ranks = append(a.ranks, &process{rank: rank})
		}
	}
	for local, rank := range a.ranks {
		st.thread.Use(s.spawn, func() {
			st.cores.Use(s.rankStart, func() { s.join(st, rank.rank, local == 0) })
			if local == len(a.ranks)-1 {
				a.report(&started{})
				s.flush(st)
			}
		})
	}
}

// dispatch stands in for [service.dispatch].
func (s *simulation) dispatch(st *station) {
	for _, event := range st.server.Events() {
		if reply, ok := event.(pmi.Reply); ok {
			st.awaiting[reply.Conn](string(reply.Data))
		} else {
			st.agent.pmiEvent(event)
			s.flush(st)
		}
	}
}

// join plays a rank's part in the wire-up. BenchmarkModel compares its requests with a real job's.
func (s *simulation) join(st *station, rank int, first bool) {
	conn, card := st.server.Open(rank), fmt.Sprintf("%0*d", cardSize, st.agent.host)
	var script []func()
	next := func() {
		do := script[0]
		script = script[1:]
		do()
	}
	var reply string
	st.awaiting[conn] = func(text string) {
		if reply = text; strings.Contains(text, "rc=-1") || strings.Contains(text, "found=FALSE") {
			s.t.Fatalf("rank %d is told %q", rank, text)
		}
		next()
	}
	work := func(pool *virtual.Pool, d time.Duration) { script = append(script, func() { pool.Use(d, next) }) }
	ask := func(parts ...string) {
		script = append(script, func() {
			st.thread.Use(s.request, func() {
				request := []byte(strings.Join(parts, ""))
				if !bytes.HasSuffix(request, []byte("\n")) {
					request = fmt.Appendf(nil, "%-6d%s", len(request), request)
				}
				must(s.t, st.server.Receive(conn, 0, request))
				s.dispatch(st)
			})
		})
	}
	ask("cmd=init pmi_version=2 pmi_subversion=0\n")
	ask("cmd=fullinit;pmirank=", fmt.Sprint(rank), ";threaded=FALSE;")
	ask("cmd=job-getid;")
	ask("cmd=info-getjobattr;key=", pmi.MappingKey, ";")
	work(st.cores, virtual.Times(len(s.ring), s.survey))
	if first && len(st.agent.ranks) > 1 {
		ask("cmd=info-putnodeattr;key=tutti-1;value=", card, ";")
	}
	ask("cmd=kvs-fence;")
	if !first {
		ask("cmd=info-getnodeattr;key=tutti-1;wait=TRUE;")
	}
	work(st.firstRank, s.handOver)
	ask("cmd=ring;ring-count=1;ring-left=", card, ";ring-right=", card, ";")
	script = append(script, func() {
		position, here := 0, ringPlace{own: card}
		_, err := fmt.Sscanf(strings.ReplaceAll(reply[strings.Index(reply, "ring-count"):], ";", " "),
			"ring-count=%d ring-left=%s ring-right=%s", &position, &here.left, &here.right)
		must(s.t, err)
		s.ring[position], s.elapsed = here, s.Now
		delete(st.awaiting, conn)
	})
	next()
}

func TestSimulatedLaunch(t *testing.T) {
	type shape struct{ hosts, perHost, fanout, depth int }
	shapes := []shape{{2, 1, 64, 1}, {14, 3, 2, 3}, {15, 2, 2, 4}, {65, 1, 64, 2}, {16, 64, 64, 1}, {256, 64, 64, 2}}
	if *simulatedHosts > 1 {
		shapes = append(shapes, shape{*simulatedHosts, 64, 64, 0})
	}
	m := measured
	m.cores, m.login = *simulatedCores, *simulatedLogin
	for seed, c := range shapes {
		job := simulatedJob(c.hosts, c.perHost, Shell)
		job.Remote.Fanout = c.fanout
		o, ranks := simulate(t, m, job, uint64(seed)), c.hosts*c.perHost
		if c.depth > 0 && o.depth != c.depth {
			t.Errorf("%v: the tree is %d deep", c, o.depth)
		}
		h := c.hosts
		want := map[kind]int{kindPlan: h, kindStarted: h, kindStep: 3 * h, kindFence: 2 * h, kindSegment: h, kindPlace: h}
		if !maps.Equal(o.byKind, want) || o.mostMessages > 9*(c.fanout+1) {
			t.Errorf("%v: messages by kind are %v, and %d at one host", c, o.byKind, o.mostMessages)
		}
		requests := 0
		for _, count := range o.requests {
			requests += count
		}
		if each := 6 + min(c.perHost-1, 1); requests != each*ranks {
			t.Errorf("%v: PMI requests are %v", c, o.requests)
		}
		if most := 4500 + 13*h; o.plan > most {
			t.Errorf("%v: a plan has %d bytes; the environment and the hosts' names take at most %d", c, o.plan, most)
		}
		if c.perHost == 64 {
			t.Logf("simulated, %d ranks on %d hosts of %d cores, login %v: depth %d, %d messages, %d bytes, plan %d bytes, %d PMI requests; "+
				"at most %d messages, %d bytes sent and %v of work for the launcher or an agent; %v", ranks, h, m.cores, m.login,
				o.depth, o.messages, o.bytes, o.plan, requests, o.mostMessages, o.mostSent, o.busiest.Round(time.Millisecond), o.elapsed.Round(time.Millisecond))
		}
	}
}
