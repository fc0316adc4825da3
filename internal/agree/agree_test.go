package agree

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// A simulation runs one agreement in a seeded order. A step is a rank's start, one message
// sent, one delivered, or one rank's learning that another is gone.
type simulation struct {
	random *rand.Rand
	ranks  []*node
	kills  []kill
	leave  bool // some ranks leave as soon as they have a result
	steps  int
	sent   int
}

// A kill takes effect before the given step, and so also between two messages of one turn.
type kill struct{ step, rank int }

type node struct {
	*simulation
	rank           int
	machine        *Machine
	dead           bool
	inbox          [][]Message // by sender
	watches, knows []bool      // by rank: it has asked whether that is gone, and has been told
	result         *Value
}

func (s *simulation) step() {
	for _, k := range s.kills {
		if k.step == s.steps {
			s.ranks[k.rank].die(true)
		}
	}
	s.steps++
}

// die ends a rank. A crash may also lose the last of its messages.
func (n *node) die(crash bool) {
	for _, to := range n.ranks {
		if queue := to.inbox[n.rank]; crash && !n.dead && n.random.IntN(4) == 0 {
			to.inbox[n.rank] = queue[:n.random.IntN(len(queue)+1)]
		}
	}
	n.dead = true
}

func (n *node) Send(to int, m Message) {
	if n.step(); n.dead {
		return
	}
	decoded, ok := Decode(m.Words(), len(n.ranks))
	if !ok || to == n.rank {
		panic(fmt.Sprintf("rank %d sends %+v to %d", n.rank, m, to))
	}
	n.sent++
	n.ranks[to].inbox[n.rank] = append(n.ranks[to].inbox[n.rank], decoded)
}

func (n *node) Gone(rank int) bool {
	n.watches[rank] = true
	return n.knows[rank]
}

// Each rank clears its own bit, so the decision shows who has contributed.
func (n *node) contribution() Value { return Value{Flags: [2]uint64{^(1 << n.rank), 0}} }

// An event is something that can happen next to a rank: its start, if from is its own rank.
type event struct {
	to   *node
	from int
}

func (s *simulation) possible(events []event) []event {
	for _, n := range s.ranks {
		for from, other := range s.ranks {
			switch {
			case n.dead:
			case n.machine == nil && other == n,
				n.machine != nil && len(n.inbox[from]) > 0,
				n.watches[from] && other.dead && !n.knows[from]:
				events = append(events, event{n, from})
			}
		}
	}
	return events
}

func (e event) happen() {
	switch n := e.to; {
	case n.machine == nil:
		n.machine = Start(n, n.rank, len(n.ranks), n.contribution())
	case len(n.inbox[e.from]) > 0:
		m := n.inbox[e.from][0]
		n.inbox[e.from] = n.inbox[e.from][1:]
		n.machine.Receive(e.from, m)
	default:
		n.knows[e.from] = true
		n.machine.Review()
	}
}

func simulate(size int, seed uint64, leave bool, kills ...kill) (*simulation, error) {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), kills: kills, leave: leave}
	for rank := range size {
		s.ranks = append(s.ranks, &node{simulation: s, rank: rank, inbox: make([][]Message, size), watches: make([]bool, size), knows: make([]bool, size)})
	}
	slow := s.random.IntN(2 * size) // a rank that lags far behind, in half of the runs
	for events := []event(nil); ; {
		s.step()
		if events = s.possible(events[:0]); len(events) == 0 {
			break
		}
		e := events[s.random.IntN(len(events))]
		for tries := 0; e.to.rank == slow && tries < 8; tries++ {
			e = events[s.random.IntN(len(events))]
		}
		e.happen()
		if value, done := e.to.machine.Result(); done && !e.to.dead && e.to.result == nil {
			if e.to.result = &value; leave && s.random.IntN(2) == 0 {
				e.to.die(false)
			}
		}
	}
	if err := s.check(); err != nil {
		return s, fmt.Errorf("%d ranks, seed %d, leaving %v, kills %+v: %w", size, seed, leave, kills, err)
	}
	return s, nil
}

func (s *simulation) check() error {
	var common *Value
	for _, n := range s.ranks {
		switch {
		case n.result == nil && !n.dead:
			return fmt.Errorf("rank %d waits for ever", n.rank)
		case n.result == nil:
		case common == nil:
			common = n.result
		case common.Flags != n.result.Flags || !slices.Equal(common.Failed, n.result.Failed):
			return fmt.Errorf("rank %d has %+v, and another %+v", n.rank, *n.result, *common)
		}
	}
	for _, n := range s.ranks {
		if common == nil {
			break
		}
		failed, contributed := has(common.Failed, n.rank), common.Flags[0]>>n.rank&1 == 0
		if failed && (!n.dead || n.result != nil) || !failed && !contributed || contributed && n.machine == nil {
			return fmt.Errorf("%+v is wrong about rank %d", *common, n.rank)
		}
	}
	return nil
}

func must(t *testing.T) func(*simulation, error) *simulation {
	return func(s *simulation, err error) *simulation {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
}

func TestCostWithoutFailures(t *testing.T) {
	for size := 1; size <= 64; size++ {
		if s := must(t)(simulate(size, 1, false)); s.sent != 4*(size-1) {
			t.Errorf("%d ranks sent %d messages", size, s.sent)
		}
	}
}

func TestEachRankDiesAtEveryStep(t *testing.T) {
	for _, size := range []int{1, 2, 3, 4, 6, 8, 11, 23} {
		for seed := range uint64(max(1, 32/size)) {
			leave := seed%2 == 0
			for step := range must(t)(simulate(size, seed, leave)).steps {
				for rank := range size {
					must(t)(simulate(size, seed, leave, kill{step, rank}))
				}
			}
		}
	}
}

// The second rank also dies at every step of the recovery from the first.
func TestTwoRanksDieAtEveryPairOfSteps(t *testing.T) {
	const size = 7
	for seed, pair := range [][2]int{{0, 1}, {1, 0}, {0, 2}, {0, 5}, {1, 5}, {5, 1}} {
		seed, leave := uint64(seed), seed%2 == 0
		for step := range must(t)(simulate(size, seed, leave)).steps {
			first := kill{step, pair[0]}
			for later := range must(t)(simulate(size, seed, leave, first)).steps - step {
				must(t)(simulate(size, seed, leave, first, kill{step + later, pair[1]}))
			}
		}
	}
}

func TestManyRanksDie(t *testing.T) {
	for seed := range uint64(6000) {
		random := rand.New(rand.NewPCG(seed, 1))
		size := 2 + random.IntN(1+random.IntN(28))
		kills, step := make([]kill, random.IntN(size)), random.IntN(8*size)
		for i := range kills {
			step += random.IntN(2 * size)
			kills[i] = kill{step, random.IntN(1 + random.IntN(size))} // mostly near the root
		}
		must(t)(simulate(size, seed, seed%2 == 0, kills...))
	}
}

func TestValuesCombine(t *testing.T) {
	got := Value{[2]uint64{6, 1}, []int{1, 4}, []int{1, 4}}.with(Value{[2]uint64{3, 3}, []int{1, 2}, []int{1}})
	if want := (Value{[2]uint64{2, 1}, []int{1, 2, 4}, []int{1}}); !reflect.DeepEqual(got, want) || got.Unacknowledged() != 2 {
		t.Errorf("got %+v", got)
	}
}

func FuzzDecode(f *testing.F) {
	seed, _ := binary.Append(nil, binary.LittleEndian, Message{Report, Value{Failed: []int{1, 5}, Acked: []int{5}}}.Words())
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		words := make([]uint64, len(data)/8)
		_, _ = binary.Decode(data, binary.LittleEndian, words)
		if m, ok := Decode(words, 100); ok && (!slices.Equal(m.Words(), words) || len(words) > MaxWords(100)) {
			t.Errorf("%v became %+v", words, m)
		}
	})
}
