package multicast

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
)

func mustSeal(t testing.TB, secret string, salt int64) seal {
	t.Helper()
	key, err := newSeal([]byte(secret), [2]int64{salt, 0})
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func sealed(key seal, message string, author int, number uint64) []byte {
	return key.close(append(make([]byte, nonceSize, sealSize+len(message)), message...), author, number)
}

func TestSealAdmitsOnlyItsOwnTransfer(t *testing.T) {
	const text = "the weights of a model"
	key := mustSeal(t, "world", 1)
	datagram := sealed(key, text, 5, 9)
	if message, author, number, ok := key.open(slices.Clone(datagram)); !ok || string(message) != text || author != 5 || number != 9 {
		t.Errorf("got %q from %d, number %d, %v", message, author, number, ok)
	}
	if bytes.Contains(datagram, []byte(text[:6])) || bytes.Equal(datagram[nonceSize:][:6], sealed(key, text, 5, 10)[nonceSize:][:6]) {
		t.Error("the datagram gives its message away")
	}
	for name, other := range map[string]seal{"world": mustSeal(t, "other", 1), "transfer": mustSeal(t, "world", 2)} {
		if _, _, _, ok := other.open(slices.Clone(datagram)); ok {
			t.Errorf("it opens in another %s", name)
		}
	}
	for i := range datagram {
		changed := slices.Clone(datagram)
		changed[i] ^= 1
		_, _, _, opens := key.open(changed)
		if _, _, _, opensShort := key.open(slices.Clone(datagram[:i])); opens || opensShort {
			t.Errorf("it opens with byte %d changed (%v) or as its end (%v)", i, opens, opensShort)
		}
	}
}

func TestRepeatsHaveNoEffect(t *testing.T) {
	data := make([]byte, 10*(testMessage-chunkHeader))
	s, r := newSender(data, testMessage, 1, 100, false, testPatience), newReceiver(slices.Clone(data), testMessage, 0)
	var last []byte
	for message := s.next(nil, 0); message != nil; message = s.next(nil, 0) {
		last = message // a poll, after ten chunks that are lost
	}
	if !r.hear(s.calls, last, 0) || r.hear(s.calls, last, 0) {
		t.Error("a poll must be answered once")
	}
	report := r.report(nil, 100)
	for range 3 {
		s.hear(0, 1, report)
		s.next(nil, 0)
	}
	if s.hear(0, 2, report); len(s.queue) != 7 {
		t.Errorf("after three of ten repairs, %d are waiting", len(s.queue))
	}
}

func TestAStationAloneOnItsMachineOpensNothing(t *testing.T) {
	for want, routes := range map[reason][]netip.Addr{sameMachine: {netip.MustParseAddr("127.0.0.1")}, noNetwork: {netip.IPv6Unspecified()}} {
		s := &Station{Config: Config{Hops: 1, Routes: func(int) []netip.Addr { return routes }}}
		var terms Terms
		transfer := s.Propose(Proposal{Buffer: make([]byte, 10), Receivers: 2, Number: -1}, &terms)
		if transfer.Start(&terms, nil) || terms.refused() != want || len(s.groups) > 0 {
			t.Errorf("with routes %v: %v, and %d groups", routes, terms.refused(), len(s.groups))
		}
	}
}

func TestTheFasterWayIsKept(t *testing.T) {
	large := Proposal{Buffer: make([]byte, timedBytes), Receivers: 2, Number: -1}
	small, forced, receiving := large, large, large
	small.Buffer, forced.Forced, receiving.Number = large.Buffer[1:], true, 0
	for _, c := range []struct {
		doubtful    bool
		unicastRate float64
		proposal    Proposal
		want        reason
	}{
		{false, 0, large, 0}, {true, 0, large, trial}, {true, 105, large, 0}, {true, 120, large, slower},
		{true, 120, small, 0}, {true, 120, forced, 0}, {true, 120, receiving, 0},
	} {
		s := Station{doubtful: c.doubtful, multicastRate: 100, unicastRate: c.unicastRate}
		if got := s.objection(&c.proposal); got != c.want {
			t.Errorf("doubtful %v, unicast at %v, %d bytes: got %v", c.doubtful, c.unicastRate, len(c.proposal.Buffer), got)
		}
	}
}

// FuzzCall checks that no message makes a receiver write outside its chunk, or report nonsense.
func FuzzCall(f *testing.F) {
	const size = 10*(testMessage-chunkHeader) + 5
	f.Add(appendChunk(nil, 1, 2, 0, bytes.Repeat([]byte{1}, testMessage-chunkHeader)), appendPoll(nil, 9, 11, []int{3, 0}))
	f.Add(appendChunk(nil, 1, 10, nobody, []byte("tail!")), []byte{})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		memory := make([]byte, size+testMessage)
		r := newReceiver(memory[:size], testMessage, 0)
		r.hear(2, first, 5)
		r.hear(1, second, 3)
		r.hear(3, second, 7)
		var parsed report
		if !parsed.parse(r.report(nil, 64), r.chunks) || parsed.held > 2 || slices.Max(memory[size:]) != 0 {
			t.Errorf("the report is %+v", parsed)
		}
	})
}

// FuzzReport checks that no report makes a sender call for what it does not have.
func FuzzReport(f *testing.F) {
	f.Add((&report{20, 15, 100, 15, 3, []run{{3, 5}, {9, 12}}}).append(nil, 100))
	f.Fuzz(func(t *testing.T, message []byte) {
		s := newSender(make([]byte, 100*testMessage), testMessage, 2, 40, false, testPatience)
		for round := range 3 {
			for b := s.next(nil, 0); b != nil; b = s.next(nil, 0) {
				if c, ok := parseCall(b); !ok || c.sent > s.sent || len(b) > testMessage {
					t.Fatalf("the call is %+v", c)
				}
			}
			s.hear(round, 1, message)
		}
		if s.delivered() > s.sent*s.size {
			t.Errorf("%d bytes count as delivered of %d chunks", s.delivered(), s.sent)
		}
	})
}

// FuzzDatagram checks that junk never opens.
func FuzzDatagram(f *testing.F) {
	key := mustSeal(f, "world", 1)
	f.Add(sealed(mustSeal(f, "world", 2), "text", nobody, 1))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		if _, _, _, ok := key.open(slices.Clone(datagram)); ok {
			t.Error("it opens")
		}
	})
}
