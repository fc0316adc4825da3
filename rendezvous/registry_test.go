package rendezvous

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tutti-mpi/tutti/pmi"
)

func enrolment(c Client, size, rank int, host string) Enrol {
	return Enrol{World: "w", Size: size, Rank: rank, Host: host, Label: fmt.Sprint("c", c), Nonce: fmt.Sprint(c)}
}

// A script checks a conversation, one step at a time.
type script struct {
	Registry
	t *testing.T
}

func (s *script) expect(sends []Send, want ...string) {
	s.t.Helper()
	var got []string
	for _, send := range sends {
		text := fmt.Sprint(send.Message)
		if r, ok := send.Message.(Refusal); ok {
			text = r.Reason.Error() + ": " + text
		}
		got = append(got, fmt.Sprint(send.To, " < ", text))
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (s *script) say(c Client, m Message, want ...string) {
	s.t.Helper()
	s.expect(s.Receive(c, Key{}, m), want...)
}

func TestAWorldsLife(t *testing.T) {
	s := script{t: t}
	s.say(1, enrolment(1, 2, AnyRank, "a"))
	s.say(2, enrolment(2, 2, 0, "b"), "2 < {0 (vector,(0,2,1))}", "1 < {1 (vector,(0,2,1))}")
	s.say(1, Offer{"one", []int{0, 1}})
	s.say(2, Offer{"zero", []int{1}}, "2 < {[one]}", "1 < {[zero one]}")
	s.say(1, Ready{})
	s.say(2, Ready{})
	s.say(3, enrolment(3, 2, AnyRank, "a"), `3 < late: world "w" refuses c3: it is late: all 2 members have come`)
	s.say(1, Leave{})
	s.say(4, enrolment(4, 3, 1, "a"))
	s.expect(s.Drop(2)) // of the old world, which must not take the new one with it
	s.say(5, enrolment(5, 3, 0, "a"))
	s.expect(s.Drop(5))
	s.expect(s.Expire(4), `4 < members are missing: world "w" has 1 of its 3 members; missing: ranks 0, 2; came and left: c5`)
}

func TestAMemberLeavesAFormingWorld(t *testing.T) {
	s := script{t: t}
	s.say(1, enrolment(1, 2, 0, "a"))
	s.Receive(2, Key{}, enrolment(2, 2, 1, "a"))
	s.say(1, Offer{})
	s.expect(s.Drop(2), `1 < a member has left: rank 1, c2, left while world "w" was forming`)

	s.say(3, enrolment(3, 2, 0, "a"))
	s.Receive(4, Key{}, enrolment(4, 2, 1, "a"))
	s.say(3, Offer{})
	s.say(3, Leave{}, `3 < members are missing: world "w" has all its members, but these have not finished joining: rank 1, c4`,
		`4 < a member has left: rank 0, c3, left while world "w" was forming`)
}

func TestAttemptsNeverMix(t *testing.T) {
	s := script{t: t}
	again := enrolment(2, 2, AnyRank, "a")
	again.Attempt = 1
	s.say(1, enrolment(1, 2, AnyRank, "a"))
	s.say(2, again, `1 < stale attempt: attempt 0 of world "w" has given way to attempt 1`)
	s.say(3, enrolment(3, 2, AnyRank, "a"), `3 < stale attempt: world "w" refuses c3: it belongs to attempt 0, and attempt 1 has begun`)
	s.say(4, again, "2 < invalid request: the member has called again") // and so does not count twice
}

func TestTheOwnerTakesASquattedName(t *testing.T) {
	s := script{t: t, Registry: Registry{Trusted: map[Key]bool{{}: true}}}
	s.expect(s.Receive(1, Key{1}, enrolment(1, 2, 0, "a")))
	s.say(2, enrolment(2, 2, 0, "a"), `1 < wrong secret: world "w" has another secret`)
	s.expect(s.Receive(3, Key{1}, enrolment(3, 2, 1, "a")), `3 < wrong secret: world "w" refuses c3: its secret is not the world's`)
}

func TestRanksOfAHostAreAdjacent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 1, 30).Draw(t, "hosts")
		first := rapid.IntRange(-1, len(hosts)-1).Draw(t, "the member that wants rank 0")
		var r Registry
		var welcomes []Send
		for i, host := range hosts {
			e := enrolment(Client(i), len(hosts), AnyRank, host)
			if i == first {
				e.Rank = 0
			}
			welcomes = r.Receive(Client(i), Key{}, e)
		}
		byRank := make([]string, len(hosts))
		for _, w := range welcomes {
			byRank[w.Message.(Welcome).Rank] = hosts[w.To]
		}
		numbers := NumberHosts(byRank)
		if slices.Contains(byRank, "") || !slices.IsSorted(numbers) || first >= 0 && welcomes[0].To != Client(first) {
			t.Fatalf("the hosts by rank are %q", byRank)
		}
		if got := welcomes[0].Message.(Welcome).Mapping; got != pmi.FormatMapping(numbers) {
			t.Fatalf("%s for %q", got, byRank)
		}
	})
}

func TestNamesWaitAndAreBounded(t *testing.T) {
	s := script{t: t, Registry: Registry{Names: Names{Limit: 4 * entryCost}}}
	s.say(1, NameRequest{ID: 1, Op: Lookup, Name: "n", Least: 2})
	s.say(1, NameRequest{ID: 2, Op: Lookup, Name: "n", Least: 1})
	s.say(1, NameRequest{ID: 2, Op: Cancel, Name: "n"})
	s.say(3, NameRequest{ID: 1, Op: Share, Name: "n", Value: "x"}, "3 < {1 0 []}")
	s.say(2, NameRequest{ID: 1, Op: Publish, Name: "n"}, "2 < {1 1 []}")
	s.say(2, NameRequest{ID: 2, Op: Share, Name: "n", Value: "y"}, "2 < {2 0 []}", "1 < {1 0 [{2 y} {3 x}]}")
	s.say(1, NameRequest{ID: 3, Op: Publish, Name: "big", Value: strings.Repeat("v", entryCost)}, "1 < {3 3 []}")
	s.expect(s.Drop(3))
	s.say(1, NameRequest{ID: 4, Op: Lookup, Name: "n"}, "1 < {4 0 [{2 y}]}")
}

// converse plays the messages that a registry's driver would pass on. It checks that only
// like members are welcomed together, and that nothing is left when all have gone.
func converse(t interface{ Fatalf(string, ...any) }, steps int, next func() (Client, Key, Message)) {
	type application struct {
		Enrol
		key Key
	}
	var r Registry
	applied := map[Client]application{}
	for range steps {
		c, key, m := next()
		var sends []Send
		if m == nil {
			sends = r.Drop(c)
		} else if sends = r.Receive(c, key, m); r.seats[c] != nil {
			if e, ok := m.(Enrol); ok {
				applied[c] = application{e, key}
			}
		}
		ranks := map[int]bool{}
		for _, send := range sends {
			if _, err := Decode(Encode(send.Message)); err != nil {
				t.Fatalf("%v: %v", send.Message, err)
			}
			if w, ok := send.Message.(Welcome); ok {
				a, last := applied[send.To], applied[c]
				if ranks[w.Rank] || a.key != last.key || a.Size != last.Size || a.Attempt != last.Attempt || a.World != last.World || a.Rank != AnyRank && a.Rank != w.Rank {
					t.Fatalf("%+v is welcomed as rank %d beside %+v", a, w.Rank, last)
				}
				ranks[w.Rank] = true
			}
		}
		if len(ranks) > 0 && len(ranks) != applied[c].Size {
			t.Fatalf("%d are welcomed to a world of %d", len(ranks), applied[c].Size)
		}
	}
	for c := range Client(clients) {
		r.Drop(c)
	}
	if n := &r.Names; len(r.worlds)+len(r.seats)+r.forming+n.used+len(n.records)+len(n.uses) != 0 {
		t.Fatalf("left behind: %+v", r)
	}
}

const clients = 6

func TestRandomConversations(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "") }
		converse(t, 100, func() (Client, Key, Message) {
			c := Client(pick(clients))
			e := enrolment(Client(pick(clients)), 2+pick(4)/3, pick(3)-1, "a")
			e.Attempt = pick(4) / 3
			messages := []Message{e, e, e, Offer{Want: []int{pick(3)}}, Offer{}, Ready{}, Leave{}, nil,
				NameRequest{ID: pick(2), Op: NameOp(pick(5)), Least: pick(3), Name: fmt.Sprint(pick(2))}}
			return c, Key{byte(c / 5)}, messages[pick(len(messages))]
		})
	})
}

// FuzzConversation reads its input as records of a client, a length and a message.
func FuzzConversation(f *testing.F) {
	var seed []byte
	for i, m := range []Message{
		enrolment(0, 2, AnyRank, "a"), enrolment(1, 2, 0, "b"), Offer{"x", []int{1}}, Offer{}, Ready{}, Leave{},
		NameRequest{1, Lookup, 1, "n", ""}, NameRequest{1, Publish, 0, "n", "v"},
		Welcome{1, "m"}, Cards{[]string{"x"}}, Refusal{ErrLate, "late"}, NameReply{1, Done, []Entry{{1, "v"}}},
	} {
		seed = append(append(seed, byte(i%2), byte(len(Encode(m)))), Encode(m)...)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		converse(t, min(len(data)/2, 64), func() (Client, Key, Message) {
			if len(data) < 2 {
				return 0, Key{}, nil
			}
			c, record := Client(data[0]%clients), data[2:min(2+int(data[1]), len(data))]
			data = data[2+len(record):]
			m, err := Decode(record)
			if err == nil {
				if again, err := Decode(Encode(m)); err != nil || fmt.Sprint(again) != fmt.Sprint(m) {
					t.Fatalf("%v became %v, %v", m, again, err)
				}
			}
			return c, Key{byte(c / 5)}, m
		})
	})
}
