package launch

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tutti-mpi/tutti/pmi"
)

func sampleMessages() []message {
	return []message{
		&plan{
			Name: "n", Hosts: []Host{{Name: "a", User: "u", BindTo: "core"}}, Mapping: "(vector,0)",
			Programs: []Program{{Args: []string{"x", "", "\xff"}, Ranks: 2, Dir: "/", Path: []string{"p"}, Inherit: []string{"A=1"}, Env: []string{"B=2"}}},
			Binding:  Binding{"core", "numa", true}, Universe: 3, StdinRank: -1, Subtree: []int{0}, Window: 9,
			Remote:         Remote{Method: Srun, Command: []string{"srun"}, Fanout: 2, Interface: "lo", Ports: [2]int{1, 2}, StartTimeout: 3, HostTimeout: 4},
			StdinInherited: true, Terminal: true, Direct: true, OneWriter: true, MergeStderr: true, KeepGoing: true, PMIPort: true,
		},
		&heartbeat{}, &started{}, &step{1}, &ended{1, 2}, &fence{[]pmi.Entry{{Key: "k", Value: "v"}}}, &segment{1, "l", "r"}, &place{1, "l", "r"},
		&nameRequest{1, 2, pmi.Meet, "n", "p", 3}, &nameReply{1, 2, "v", true}, &failure{1, 2, 3, -1, true, true, "why"}, &dead{1},
		&forward{10}, &stop{15, 7}, &input{1, "in"}, &inputTaken{}, &output{Rank: 1, Stream: Stderr}, &credit{5}, &writeError{"full", true},
		&done{[]result{{1, 2, 3}}, []tally{{"get", 4}}, []tally{{"a note", 1}}},
		&look{1, "request"}, &sighting{1, 2, "states"}, &roster{1, []string{"/a"}, []int{2, 3}}, &release{},
	}
}

type recording struct{ io.Reader }

func (recording) Write(data []byte) (int, error) { return len(data), nil }
func (recording) Close() error                   { return nil }

func replay(frames []byte) *link {
	l := newLink()
	l.attach(recording{bytes.NewReader(frames)})
	return l
}

func TestEveryMessageSurvivesTheWire(t *testing.T) {
	for i, want := range sampleMessages() {
		if want.kind() != kind(i+1) {
			t.Fatalf("kind %d has no sample", i+1)
		}
		frame := appendFrame(nil, want, 0)
		got, err := replay(frame).receive()
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(output{})); err != nil || diff != "" {
			t.Errorf("%T: %v\n%s", want, err, diff)
		}
		for n := range len(frame) - headerSize {
			if _, err := decode(want.kind(), frame[headerSize:][:n]); err == nil {
				t.Errorf("%T was decoded from its first %d bytes", want, n)
			}
		}
	}
}

func FuzzControl(f *testing.F) {
	for _, m := range sampleMessages() {
		f.Add(appendFrame(nil, m, 0))
	}
	f.Fuzz(func(t *testing.T, frames []byte) {
		m, err := replay(frames).receive()
		if err != nil {
			return
		}
		frame := appendFrame(nil, m, 0)
		if again, err := replay(frame).receive(); err != nil || !bytes.Equal(appendFrame(nil, again, 0), frame) {
			t.Fatalf("%+v changed on its second trip: %v", m, err)
		}
		if p, ok := m.(*plan); ok && !slices.ContainsFunc(p.Programs, func(p Program) bool { return p.Ranks > 1000 }) {
			if layout, err := p.layout(); err == nil && len(layout.HostOf) > 0 {
				layout.Rank(len(layout.HostOf) - 1)
			}
		}
	})
}

func TestRelayMergesItsParts(t *testing.T) {
	var sent []string
	r := newRelay(3, func(m message) { sent = append(sent, fmt.Sprintf("%T%v", m, m)[len("*launch."):]) })
	entry := func(key string) *fence { return &fence{[]pmi.Entry{{Key: key}}} }
	for i, c := range []struct {
		from int
		m    message
		want []string
	}{
		{0, &step{1}, []string{"step&{1}"}},
		{1, &step{1}, nil},
		{0, entry("a"), nil},
		{2, entry("c"), nil},
		{1, entry("b"), []string{"fence&{[{a } {c } {b }]}"}},
		{2, &ended{5, 2}, []string{"ended&{5 2}"}},
		{1, &ended{4, 2}, nil},
		{2, &segment{1, "c", "c"}, nil},
		{0, &segment{2, "a", "b"}, nil},
		{1, &done{[]result{{4, 0, 2}}, []tally{{"get", 1}}, []tally{{"a", 1}}}, []string{"segment&{3 a c}"}},
		{0, entry("d"), nil},
		{0, &done{}, nil},
		{2, entry("e"), []string{"fence&{[{d } {e }]}"}},
		{2, &done{[]result{{5, 0, 2}}, []tally{{"get", 2}}, []tally{{"a", 1}, {"b", 1}}}, []string{"done&{[{4 0 2} {5 0 2}] [{get 3}] [{a 2} {b 1}]}"}},
	} {
		sent = nil
		if r.take(c.from, c.m); !slices.Equal(sent, c.want) {
			t.Fatalf("step %d: sent %q, want %q", i, sent, c.want)
		}
	}
}

func TestTreeHoldsEveryHostOnceAndIsShallow(t *testing.T) {
	hosts := make([]int, 3584)
	for i := range hosts {
		hosts[i] = i
	}
	var visited []int
	var visit func(hosts []int, depth int)
	visit = func(hosts []int, depth int) {
		subtrees := divide(hosts, DefaultFanout)
		if len(subtrees) > DefaultFanout || len(subtrees) > 0 && depth > 2 {
			t.Fatalf("%d children at depth %d", len(subtrees), depth)
		}
		for _, subtree := range subtrees {
			visited = append(visited, subtree[0])
			visit(subtree[1:], depth+1)
		}
	}
	if visit(hosts, 1); !slices.Equal(visited, hosts) {
		t.Error("hosts are missing, repeated or out of order")
	}
}

func TestVerdict(t *testing.T) {
	fails := func(rank, lost int) message { return &failure{Rank: rank, Lost: lost} }
	for name, c := range map[string]struct {
		news  []message
		rank  int
		final bool
	}{
		"the first":            {[]message{fails(2, -1), fails(0, -1)}, 2, true},
		"blame, still unheard": {[]message{fails(0, 2), fails(1, 2)}, 0, false},
		"a chain of blame":     {[]message{fails(0, 1), fails(1, 2), fails(2, -1)}, 2, true},
		"a cycle of blame":     {[]message{fails(0, 1), fails(1, 0)}, 0, true},
		"a lost host":          {[]message{fails(0, 2), fails(-1, -1)}, -1, true},
		"left before the step": {[]message{&ended{1, 0}, &step{1}}, 1, true},
		"left after the step":  {[]message{&step{2}, &ended{1, 1}}, 1, true},
	} {
		v := newVerdict(&Layout{HostOf: []int{0, 0, 0}})
		for _, m := range c.news {
			v.take(m)
		}
		if f, final := v.cause(); f.Rank != c.rank || final != c.final {
			t.Errorf("%s: got rank %d, %v", name, f.Rank, final)
		}
	}
}
