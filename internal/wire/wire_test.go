package wire

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var testKey = []byte("0123456789abcdef")

// shake runs a handshake, with one bit flipped at the given place among all its messages.
func shake(flip int) (caller, answerer *handshake, err error) {
	caller, answerer = new(handshake), new(handshake)
	carry := func(message []byte) []byte {
		if flip >= 0 && flip < 8*len(message) {
			message[flip/8] ^= 1 << (flip % 8)
		}
		flip -= 8 * len(message)
		return message
	}
	hello := carry(caller.call(testKey, 3, 7, true))
	answer, err := answerer.answer((*[helloSize]byte)(hello), [][]byte{[]byte("another key"), testKey}, 7, false)
	if err != nil {
		return nil, nil, err
	}
	proof, err := caller.prove((*[helloSize]byte)(carry(answer)))
	if err != nil {
		return nil, nil, err
	}
	return caller, answerer, answerer.verify((*[proofSize]byte)(carry(proof)))
}

func TestHandshakeNoticesEveryFlippedBit(t *testing.T) {
	if _, answerer, err := shake(-1); err != nil || answerer.from() != 3 {
		t.Fatalf("untouched: %v", err)
	}
	for bit := range 8 * (2*helloSize + proofSize) {
		if _, _, err := shake(bit); err == nil {
			t.Errorf("bit %d may be flipped", bit)
		}
	}
}

func TestHandshakeCannotBeReplayedOrReflected(t *testing.T) {
	var caller, first, second handshake
	hello := (*[helloSize]byte)(caller.call(testKey, 1, 1, false))
	answer, _ := first.answer(hello, [][]byte{testKey}, 1, false)
	proof, err := caller.prove((*[helloSize]byte)(answer))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := second.answer(hello, [][]byte{testKey}, 1, false); err != nil || second.verify((*[proofSize]byte)(proof)) == nil {
		t.Errorf("a recorded proof was accepted, or its hello was not: %v", err)
	}
	if _, err := caller.prove(hello); err == nil {
		t.Error("the caller accepted its own hello")
	}
}

func TestOtherVersionIsNamed(t *testing.T) {
	var caller, answerer handshake
	hello := (*[helloSize]byte)(caller.call(testKey, 0, 1, false))
	hello[versionAt]++
	refusal, err := answerer.answer(hello, [][]byte{testKey}, 1, false)
	if err == nil || refusal[versionAt] != Version {
		t.Fatalf("got %x, %v", refusal, err)
	}
	refusal[versionAt]++
	if _, err := caller.prove((*[helloSize]byte)(refusal)); err == nil || !strings.Contains(err.Error(), "wire format 2") {
		t.Errorf("got %v", err)
	}
}

func TestRecordsHideDataAndKeepTheirOrder(t *testing.T) {
	caller, answerer, _ := shake(-1)
	out, back := caller.ciphers()
	text := []byte("the same text twice")
	first, second := out.Seal(nil, text), out.Seal(nil, text)
	if bytes.Contains(first, text[:8]) || bytes.Equal(first, second) || bytes.Equal(first, back.Seal(nil, text)) {
		t.Error("records reveal their data")
	}
	in, _ := answerer.ciphers()
	if _, _, err := in.Open(nil, second); err == nil {
		t.Error("a dropped record went unnoticed")
	}
	in, _ = answerer.ciphers()
	if data, size, err := in.Open(nil, first[:len(first)-1]); len(data) > 0 || size != 0 || err != nil {
		t.Errorf("part of a record gave %q, %d, %v", data, size, err)
	}
	if data, size, err := in.Open(nil, slices.Concat(first, second)); !bytes.Equal(data, text) || size != len(first) || err != nil {
		t.Errorf("got %q, %d, %v", data, size, err)
	}
	in.count, out.count = recordsPerKey, recordsPerKey
	key := out.key
	if data, _, err := in.Open(nil, out.Seal(nil, text)); !bytes.Equal(data, text) || bytes.Equal(key, out.key) {
		t.Errorf("at the change of key: %q, %v", data, err)
	}
}

func FuzzUntrustedBytes(f *testing.F) {
	f.Add(new(handshake).call([]byte("some other key"), 0, 0, false))
	f.Add(NewCipher([]byte("some other key")).Seal(nil, []byte("data")))
	f.Fuzz(func(t *testing.T, data []byte) {
		var message [helloSize]byte
		copy(message[:], data)
		var caller handshake
		caller.call(testKey, 0, 0, false)
		_, errAnswer := new(handshake).answer(&message, [][]byte{testKey}, 0, false)
		_, errProve := caller.prove(&message)
		_, size, _ := NewCipher(testKey).Open(nil, data)
		if errAnswer == nil || errProve == nil || size > 0 {
			t.Error("accepted without the key")
		}
	})
}

func FuzzSite(f *testing.F) {
	f.Add(site("10.0.0.1", "fd00::1").Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		d := Decode(data)
		if s := d.Site(); d.Finish() == nil && (len(s) > MaxAddresses || !slices.Equal(s, Decode(s.Append(nil)).Site())) {
			t.Errorf("%v does not survive encoding", s)
		}
	})
}

func site(texts ...string) (s Site) {
	for _, text := range texts {
		s = append(s, netip.MustParseAddr(text))
	}
	return s
}

func TestRoutes(t *testing.T) {
	here := site("172.17.0.1", "10.0.0.1")
	for _, c := range []struct{ there, want Site }{
		{site("172.17.0.1", "10.0.0.2", "fd00::2"), site("10.0.0.2", "fd00::2")},
		{here, site("127.0.0.1")},
		{nil, site("127.0.0.1")},
	} {
		if got := here.Routes(c.there); !slices.Equal(got, c.want) {
			t.Errorf("to %v: got %v, want %v", c.there, got, c.want)
		}
	}
}

func TestHere(t *testing.T) {
	if s, err := Here(nil); err != nil || slices.ContainsFunc(s, netip.Addr.IsLoopback) {
		t.Errorf("by default: %v, %v", s, err)
	}
	for _, choice := range []string{"lo", "127.0.0.0/8"} {
		if s, err := Here([]string{"absent0", choice}); err != nil || !slices.Contains(s, Loopback()) {
			t.Errorf("%s: %v, %v", choice, s, err)
		}
	}
	if _, err := Here([]string{"absent0"}); err == nil || !strings.Contains(err.Error(), "absent0") {
		t.Errorf("got %v", err)
	}
}

// listenAt opens a port on a loopback address; port 0 leaves the choice to the kernel.
func listenAt(t *testing.T, ip string, port uint16) (*Socket, uint16) {
	t.Helper()
	if port == 0 {
		s, port, err := Listen(netip.MustParseAddr(ip), time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { s.Close() })
		return s, port
	}
	fd, address, err := tcpSocket(netip.AddrPortFrom(netip.MustParseAddr(ip), port), time.Minute)
	if err == nil {
		err = listen(fd, address)
	}
	if err != nil {
		t.Fatal(err)
	}
	s := adopt(fd)
	t.Cleanup(func() { s.Close() })
	return s, port
}

func serveEcho(t *testing.T, listener *Socket, key []byte) {
	gate := &Gate{Keys: [][]byte{key}, Self: 1, Encrypt: true, Admit: func(c *Conn) {
		defer c.Close()
		if message, err := c.ReceiveMessage(3 * MaxRecord); err == nil {
			_ = c.SendMessage(message)
		}
	}}
	gate.Serve(listener)
	t.Cleanup(gate.Close)
}

func TestDialFindsTheRightRouteAndListsTheWrongOnes(t *testing.T) {
	right, port := listenAt(t, "127.0.7.1", 0)
	serveEcho(t, right, testKey)
	otherWorld, _ := listenAt(t, "127.0.7.2", port)
	serveEcho(t, otherWorld, []byte("another key"))
	listenAt(t, "127.0.7.3", port) // never answers
	call := Call{Key: testKey, To: 1, Routes: site("127.0.7.4", "127.0.7.3", "127.0.7.2", "127.0.7.1"), Port: port, Timeout: time.Minute}
	for _, size := range []int{0, 1, MaxRecord, 3 * MaxRecord, 3*MaxRecord + 1} {
		conn, err := call.Dial(t.Context())
		if err != nil || conn.Route != call.Routes[3] {
			t.Fatalf("got %v, %v", conn, err)
		}
		sent := make([]byte, size)
		_, _ = rand.Read(sent)
		_, _ = conn.Prove(), conn.SendMessage(sent)
		got, err := conn.ReceiveMessage(size)
		if conn.Close(); (err == nil && bytes.Equal(got, sent)) != (size <= 3*MaxRecord) {
			t.Errorf("%d bytes: got %d, %v", size, len(got), err)
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	call.Routes = call.Routes[:3]
	_, err := call.Dial(ctx)
	for _, want := range []string{"127.0.7.4:", "refused", "127.0.7.3:", "no answer", "127.0.7.2:", "another job"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestDialTriesAgainWhenDropped(t *testing.T) {
	listener, port := listenAt(t, "127.0.0.1", 0)
	go func() {
		for range 3 {
			if s, err := listener.Accept(); err == nil {
				s.Close()
			}
		}
		serveEcho(t, listener, testKey)
	}()
	conn, err := Call{Key: testKey, To: 1, Routes: site("127.0.0.1"), Port: port, Timeout: time.Minute}.Dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
}

func TestLocalMessagesCarryFiles(t *testing.T) {
	name := "tutti-test-" + rand.Text()
	door, err := ListenLocal(name)
	if err != nil {
		t.Fatal(err)
	}
	defer door.Close()
	caller, err := DialLocal(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	answerer, err := door.AcceptLocal()
	if err != nil {
		t.Fatal(err)
	}
	defer answerer.Close()
	r, w, _ := os.Pipe()
	defer r.Close()
	if err := errors.Join(caller.SendLocal(nil, nil), caller.SendLocal([]byte("two"), w), caller.SendLocal([]byte("too long"), nil), w.Close(), caller.Close()); err != nil {
		t.Fatal(err)
	}
	if message, file, err := answerer.ReceiveLocal(3); len(message) > 0 || file != nil || err != nil {
		t.Fatalf("first: %q, %v, %v", message, file, err)
	}
	message, file, err := answerer.ReceiveLocal(3)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = file.Write(message)
	file.Close()
	if through, _ := io.ReadAll(r); string(through) != "two" {
		t.Errorf("got %q through the file", through)
	}
	if _, _, err := answerer.ReceiveLocal(3); !errors.Is(err, ErrMalformed) {
		t.Errorf("third: %v", err)
	}
}

// asNobody runs f on a thread of its own, whose effective user is another.
func asNobody(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good: the thread ends with the goroutine
		const keep, nobody = ^uintptr(0), 65534
		_, _, _ = syscall.RawSyscall(unix.SYS_SETRESUID, keep, nobody, keep)
		f()
	}()
	<-done
}

func TestLocalSocketsAdmitOnlyTheSameUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("changing the user needs root")
	}
	name := "tutti-test-" + rand.Text()
	door, err := ListenLocal(name)
	if err != nil {
		t.Fatal(err)
	}
	defer door.Close()
	asNobody(func() { _, err = DialLocal(t.Context(), name) })
	if err == nil || !strings.Contains(err.Error(), "belongs to user 0") {
		t.Errorf("the caller got %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	defer door.Until(ctx)()
	if _, err := door.AcceptLocal(); err == nil {
		t.Error("another user was admitted")
	}
}
