package pmi

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

var sampleSpawn = Spawn{
	Programs: []SpawnProgram{{[]string{"a.out", "x y", "k=v", ";a;;", "maxprocs"}, 2, []Entry{{"wdir", "/a b"}}}, {[]string{"b"}, 1, nil}},
	Preput:   []Entry{{"key", "value"}},
}

// The server makes the same request of either protocol.
func TestSpawnReachesTheLauncher(t *testing.T) {
	framed, _ := sampleSpawn.Encode()
	blocks, _ := sampleSpawn.blocks1()
	for version, request := range map[string][]byte{"1": blocks, "2": framed} {
		s := NewServer(Job{Name: "job", Hosts: []int{0, 0}})
		conn := s.Open(1)
		if err := s.Receive(conn, 7, append([]byte("cmd=init pmi_version="+version+"\n"), request...)); err != nil {
			t.Fatal(err)
		}
		events := s.Events()
		asked, _ := events[len(events)-1].(NameRequest)
		got, err := ReadSpawn(strings.NewReader(asked.Port))
		if err != nil || asked.Op != Start || asked.Count != 1 || !reflect.DeepEqual(got.Programs, sampleSpawn.Programs) || got.Preput[0] != sampleSpawn.Preput[0] {
			t.Fatalf("PMI-%s: %+v, %v", version, got, err)
		}
		s.FinishName(NameReply{ID: asked.ID, Value: "no room"})
		if reply := s.Events()[0].(Reply).Data; !bytes.Contains(reply, []byte("rc=-1")) || !bytes.Contains(reply, []byte("room")) {
			t.Errorf("PMI-%s: the refusal is %q", version, reply)
		}
	}
}

func TestSpawnsThatDoNotFit(t *testing.T) {
	with := func(arg string) Spawn { return Spawn{Programs: []SpawnProgram{{Args: []string{"a", arg}, Ranks: 1}}} }
	for _, arg := range []string{"", "a\nendcmd", strings.Repeat("x", maxValue)} {
		if _, err := with(arg).blocks1(); err == nil {
			t.Errorf("PMI-1 took %.20q", arg)
		}
	}
	if _, err := with(strings.Repeat("x", maxMessage)).Encode(); err == nil {
		t.Error("PMI-2 took more than a message")
	}
}

func FuzzReadSpawn(f *testing.F) {
	seed, _ := sampleSpawn.Encode()
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := ReadSpawn(bytes.NewReader(data))
		encoded, full := first.Encode()
		if err != nil || full != nil {
			return
		}
		if second, err := ReadSpawn(bytes.NewReader(encoded)); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v became %+v, %v", first, second, err)
		}
	})
}
