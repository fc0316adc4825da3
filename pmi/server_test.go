package pmi

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// A stage plays a host's server, with a launcher that has no other host to wait for.
type stage struct {
	*Server
	directory Directory
	conns     map[string]*Conn
	alive     map[int]bool
	log       []string
}

func newStage(hosts ...int) *stage {
	s := &stage{conns: map[string]*Conn{}, alive: map[int]bool{}}
	s.Server = NewServer(Job{
		Name: "job", HostNames: []string{"a", "b"}, Hosts: hosts, Universe: 9, TempDir: "/tmp/x",
		Alive: func(pid int) bool { return s.alive[pid] },
	})
	return s
}

// send delivers data from a process, byte by byte if asked to. A connection
// named by a number is that rank's inherited one.
func (s *stage) send(name string, pid int, data string, bytewise bool) (err error) {
	if s.conns[name] == nil {
		if s.conns[name] = s.Accept(); name[0] <= '9' {
			s.conns[name] = s.Open(int(name[0] - '0'))
		}
	}
	s.alive[pid] = true
	for len(data) > 0 && err == nil {
		n := len(data)
		if bytewise {
			n = 1
		}
		err, data = s.Receive(s.conns[name], pid, []byte(data[:n])), data[n:]
		s.settle()
	}
	return err
}

func (s *stage) settle() {
	for events := s.Events(); len(events) > 0; events = s.Events() {
		for _, event := range append([]Event(nil), events...) {
			switch e := event.(type) {
			case Reply:
				for name, c := range s.conns {
					if c == e.Conn {
						s.log = append(s.log, name+" < "+string(e.Data))
					}
				}
			case Fence:
				s.FinishFence(e.Entries)
			case Segment:
				s.FinishRing(e.Closed())
			case NameRequest:
				for _, reply := range s.directory.Apply(e) {
					s.FinishName(reply)
				}
			case Step, Scratch:
			default:
				s.log = append(s.log, fmt.Sprintf("event %T%+v", e, e))
			}
		}
	}
}

// converse plays the lines "CONN > request", "CONN/PID > request", "PID ends"
// and "retire RANK", and wants the other lines in return. A request that ends
// in ";" is framed as PMI-2.
func converse(t *testing.T, s *stage, bytewise bool, script string) {
	t.Helper()
	var want, got []string
	for line := range strings.Lines(strings.TrimSpace(script)) {
		line = strings.TrimSpace(line)
		want = append(want, line)
		who, request, isRequest := strings.Cut(line, " > ")
		var number int
		if isRequest {
			name, pid, _ := strings.Cut(who, "/")
			if number = 100 + int(name[0]); pid != "" {
				number, _ = strconv.Atoi(pid)
			}
			if strings.HasSuffix(request, ";") {
				request = fmt.Sprintf("%6d%s", len(request), request)
			} else {
				request = strings.ReplaceAll(request, " | ", "\n") + "\n"
			}
			if err := s.send(name, number, request, bytewise); err != nil {
				s.log = append(s.log, "error "+err.Error())
			}
		} else if _, err := fmt.Sscanf(line, "%d ends", &number); err == nil {
			s.alive[number] = false
		} else if _, err := fmt.Sscanf(line, "retire %d", &number); err == nil {
			s.Retire(number)
			s.settle()
		} else {
			continue
		}
		got = append(got, line)
		for _, entry := range s.log {
			got = append(got, strings.Join(strings.Fields(entry), " "))
		}
		s.log = nil
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

const (
	init1   = "cmd=init pmi_version=1 pmi_subversion=1"
	welcome = "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0"
	taken   = "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=-1 msg=rank_taken"

	bothInit1 = "0 > " + init1 + "\n0 < " + welcome + "\n1 > " + init1 + "\n1 < " + welcome
	bothInit2 = `0 > cmd=init pmi_version=2 pmi_subversion=0
		0 < cmd=response_to_init pmi_version=2 pmi_subversion=0 rc=0
		1 > cmd=init pmi_version=2 pmi_subversion=0
		1 < cmd=response_to_init pmi_version=2 pmi_subversion=0 rc=0`
)

var conversations = map[string]string{
	"queries": bothInit1 + `
		0 > cmd=get_maxes
		0 < cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024
		0 > cmd=get_appnum
		0 < cmd=appnum rc=0 appnum=0
		0 > cmd=get_universe_size
		0 < cmd=universe_size rc=0 size=9
		0 > cmd=get_my_kvsname
		0 < cmd=my_kvsname rc=0 kvsname=job
		0 > cmd=get kvsname=job key=PMI_process_mapping
		0 < cmd=get_result rc=0 value=(vector,(0,1,2),(1,1,1))`,
	"put, barrier, get": bothInit1 + `
		0 > cmd=put kvsname=job key=-a[0]/x value=b c=d
		0 < cmd=put_result rc=0
		0 > cmd=barrier_in
		1 > cmd=barrier_in
		0 < cmd=barrier_out rc=0
		1 < cmd=barrier_out rc=0
		0 > cmd=put kvsname=job key=-a[0]/x value=second
		0 < cmd=put_result rc=0
		1 > cmd=get kvsname=job key=-a[0]/x
		1 < cmd=get_result rc=0 value=b c=d
		1 > cmd=barrier_in
		0 > cmd=barrier_in
		0 < cmd=barrier_out rc=0
		1 < cmd=barrier_out rc=0
		1 > cmd=get kvsname=job key=-a[0]/x
		1 < cmd=get_result rc=0 value=second
		1 > cmd=get kvsname=job key=other
		1 < cmd=get_result rc=-1 msg=key_not_found`,
	"refusals": bothInit1 + `
		0 > cmd=put key=PMI_process_mapping value=x
		0 < cmd=put_result rc=-1 msg=reserved_key
		0 > cmd=put key=` + strings.Repeat("k", 64) + ` value=x
		0 < cmd=put_result rc=-1 msg=invalid_key_length
		0 > cmd=put key=k value=` + strings.Repeat("v", 1024) + `
		0 < cmd=put_result rc=-1 msg=invalid_value
		0 > mcmd=spawn | execname=a b | totspawns=2 | spawnssofar=1 | endcmd
		0 > mcmd=spawn | execname=c | totspawns=2 | spawnssofar=2 | endcmd
		0 < cmd=spawn_result rc=-1 msg="a_b"_has_no_positive_number_of_processes
		0 > cmd=dance
		error PMI protocol error: unknown command "dance"
		1 > cmd=barrier_in
		1 > cmd=barrier_in
		error PMI protocol error: a second fence began before the first had ended`,
	"names": bothInit1 + `
		0 > cmd=publish_name service=s port=p
		0 < cmd=publish_result rc=0
		1 > cmd=publish_name service=s port=q
		1 < cmd=publish_result rc=-1 msg=service_exists
		1 > cmd=lookup_name service=s
		1 < cmd=lookup_result rc=0 port=p
		0 > cmd=unpublish_name service=s
		0 < cmd=unpublish_result rc=0
		1 > cmd=lookup_name service=s
		1 < cmd=lookup_result rc=-1 msg=service_not_found`,
	"abort": bothInit1 + `
		1 > cmd=abort exitcode=7 message=free text
		event pmi.Abort{Rank:1 Code:7 Message:free text}`,
	"claiming a rank": `
		x > cmd=get key=k
		error PMI protocol error: "get" came before init
		y > cmd=initack pmiid=2
		error PMI protocol error: rank 2 is not on this host
		z/7 > cmd=initack pmiid=1
		z < cmd=initack
		z < cmd=set size=3
		z < cmd=set rank=1
		z < cmd=set debug=0
		z/7 > ` + init1 + `
		z < ` + welcome + `
		1/8 > ` + init1 + `
		1 < ` + taken + `
		z/7 > cmd=finalize
		z < cmd=finalize_ack rc=0
		1/8 > ` + init1 + `
		1 < ` + taken + `
		z/7 > ` + init1 + `
		z < ` + welcome + `
		7 ends
		1/8 > ` + init1 + `
		1 < ` + welcome,
	"a rank retires": bothInit1 + `
		0 > cmd=barrier_in
		retire 1
		0 < cmd=barrier_out rc=0
		0 > cmd=barrier_in
		0 < cmd=barrier_out rc=0`,
	"PMI-2": bothInit2 + `
		1 > cmd=fullinit;pmirank=1;
		1 < 113 cmd=fullinit-response;rc=0;pmi-version=2;pmi-subversion=0;rank=1;size=3;appnum=0;debugged=FALSE;pmiverbose=FALSE;
		0 > cmd=kvs-put;` + threadKey + `=5;key=k;value=a;;b c;
		0 < 34 cmd=kvs-put-response;` + threadKey + `=5;rc=0;
		1 > cmd=kvs-get;key=k;
		1 < 50 cmd=kvs-get-response;rc=0;found=TRUE;value=a;;b c;
		1 > cmd=info-getnodeattr;key=n;wait=FALSE;
		1 < 47 cmd=info-getnodeattr-response;rc=0;found=FALSE;
		1 > cmd=info-getnodeattr;key=n;wait=TRUE;
		0 > cmd=info-putnodeattr;key=n;value=v;
		1 < 54 cmd=info-getnodeattr-response;rc=0;found=TRUE;value=v;
		0 < 35 cmd=info-putnodeattr-response;rc=0;
		0 > cmd=ring;ring-count=1;ring-left=x;ring-right=x;
		1 > cmd=ring;ring-count=1;ring-left=y;ring-right=y;
		0 < 61 cmd=ring-response;rc=0;ring-count=0;ring-left=y;ring-right=y;
		1 < 61 cmd=ring-response;rc=0;ring-count=1;ring-left=x;ring-right=x;
		0 > cmd=job-connect;
		0 < 58 cmd=job-connect-response;rc=-1;errmsg=unsupported_command;
		0 > cmd=finalize;
		0 < 27 cmd=finalize-response;rc=0;
		0 > ` + init1 + `
		0 < ` + welcome,
}

func TestConversations(t *testing.T) {
	for name, script := range conversations {
		t.Run(name, func(t *testing.T) {
			converse(t, newStage(0, 0, 1), false, script)
			converse(t, newStage(0, 0, 1), true, script)
		})
	}
}

func TestChildOnItsParentsSocket(t *testing.T) {
	s := newStage(0, 0)
	converse(t, s, false, bothInit1+`
		0/5 > `+init1+`
		0 < `+taken+`
		0/5 > cmd=finalize
		0 < `+taken+`
		0/5 > cmd=abort exitcode=1
		event pmi.Evict{Pid:5}
		0 > cmd=lost rank=1`)
	if got, want := s.State(0), (State{InSession: true, Steps: 1, Pid: 148, Lost: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if !s.Closed(s.conns["0"]) {
		t.Error("closing did not cut the session short")
	}
}

func TestEndlessRequestIsRefused(t *testing.T) {
	if err := newStage(0).send("0", 1, strings.Repeat("x", 2*maxMessage), false); !errors.Is(err, ErrProtocol) {
		t.Errorf("got %v", err)
	}
}

func TestMappingThatIsTooLongIsLeftOut(t *testing.T) {
	hosts := []int{0}
	for run := range 200 {
		for range run + 1 {
			hosts = append(hosts, run%2)
		}
	}
	if _, ok := newStage(hosts...).get(MappingKey); ok {
		t.Error("the key is there")
	}
}

func TestSegmentsSplitAsTheyWereJoined(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var parts []Segment
		size := 0
		for _, count := range rapid.SliceOfN(rapid.IntRange(0, 3), 1, 8).Draw(t, "counts") {
			parts = append(parts, Segment{count, fmt.Sprint(size), fmt.Sprint(size + count - 1)})
			size += count
		}
		position := 0
		for i, got := range SplitSegment(JoinSegments(parts).Closed(), parts) {
			if parts[i].Count == 0 {
				continue
			}
			want := Neighbours{position, fmt.Sprint((position + size - 1) % size), fmt.Sprint((position + parts[i].Count) % size)}
			if position += parts[i].Count; got != want {
				t.Fatalf("part %d: got %v, want %v", i, got, want)
			}
		}
	})
}

// fuzzServer gives both ranks a greeting and then the input. The server may refuse it, but only as a protocol error.
func fuzzServer(f *testing.F, greet func(s *stage, rank int) (conn string)) {
	f.Fuzz(func(t *testing.T, data []byte, bytewise bool) {
		s := newStage(0, 0, 1)
		for rank := range 2 {
			if err := s.send(greet(s, rank), 1+rank, string(data), bytewise); err != nil && !errors.Is(err, ErrProtocol) {
				t.Fatal(err)
			}
		}
	})
}

func greetWith(line string) func(*stage, int) string {
	return func(s *stage, rank int) string {
		_ = s.send(fmt.Sprint(rank), 1+rank, line, false)
		return fmt.Sprint(rank)
	}
}

func FuzzPMI1(f *testing.F) {
	f.Add([]byte("cmd=put kvsname=job key=k value=v\ncmd=barrier_in\ncmd=get key=k\ncmd=lost rank=1\ncmd=finalize\n"), false)
	f.Add([]byte("mcmd=spawn\ntotspawns=1\nspawnssofar=1\nendcmd\ncmd=publish_name service=s port=p\ncmd=abort exitcode=1\n"), true)
	fuzzServer(f, greetWith(init1+"\n"))
}

func FuzzPMI2(f *testing.F) {
	f.Add([]byte("    29cmd=kvs-put;key=k;value=a;;b;14    cmd=kvs-fence;9     cmd=ring;13    cmd=finalize;"), true)
	f.Add([]byte("37    cmd=info-getnodeattr;key=n;wait=TRUE;27    cmd=info-putnodeattr;key=n;"), false)
	fuzzServer(f, greetWith("cmd=init pmi_version=2\n"))
}

func FuzzGreeting(f *testing.F) {
	f.Add([]byte("cmd=initack pmiid=0\n"+init1+"\n"), false)
	f.Add([]byte(helloX("job", 0)), true)
	f.Add([]byte("GET / HTTP/1.1\r\nHost: x\r\n\r\n"), false)
	fuzzServer(f, func(_ *stage, rank int) string { return fmt.Sprint("x", rank) })
}

func FuzzFramesSurviveARoundTrip(f *testing.F) {
	f.Add("cmd=kvs-put;key=k;value=a;;b;")
	f.Fuzz(func(t *testing.T, body string) {
		first, err := parseFrame(body)
		if err != nil || len(body) > maxMessage/2 {
			return
		}
		for _, f := range first.fields {
			if strings.Contains(f.key, ";") { // keys are never escaped
				return
			}
		}
		second, err := parseFrame(string(first.appendFrame(nil)[lengthDigits:]))
		if err != nil || fmt.Sprint(first) != fmt.Sprint(second) {
			t.Fatalf("%q became %q, %v", first, second, err)
		}
	})
}
