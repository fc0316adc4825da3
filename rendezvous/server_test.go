package rendezvous

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tutti-mpi/tutti/internal/wire"
)

const secret = "sixteen or more bytes"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(t *testing.T, o Options) (*Server, Application) {
	s, err := Listen(netip.AddrPortFrom(wire.Loopback(), 0), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s, Application{Ticket: Ticket{Address{IPs: []netip.Addr{wire.Loopback()}, Port: s.Address().Port()}, "w", 1, []byte(secret)}, Label: "me"}
}

func join(t *testing.T, a Application) (*Member, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	m, err := Join(ctx, a)
	if err == nil {
		t.Cleanup(m.Close)
	}
	return m, err
}

func TestLimitsSpareTheOwner(t *testing.T) {
	_, a := listen(t, Options{Secrets: [][]byte{[]byte(secret)}, Guests: 1})
	guest := a
	guest.Secret, guest.World = []byte(secret+"x"), "first"
	if _, err := join(t, guest); err != nil {
		t.Fatal(err)
	}
	guest.World = "second"
	if _, err := join(t, guest); !errors.Is(err, ErrFull) {
		t.Errorf("a second guest: %v", err)
	}
	if _, err := join(t, a); err != nil {
		t.Errorf("the owner: %v", err)
	}
}

func TestAGuestsWaitIsBounded(t *testing.T) {
	s, a := listen(t, Options{Patience: 10 * time.Millisecond})
	a.Size = MaxSize
	if _, err := join(t, a); !errors.Is(err, ErrIncomplete) || s.Worlds() != 0 {
		t.Errorf("%v; %d worlds are left", err, s.Worlds())
	}
}

func TestStrangersDisturbNothing(t *testing.T) {
	s, a := listen(t, Options{})
	for _, text := range append(make([]string, 150), "GET / HTTP/1.1\r\n\r\n", strings.Repeat("Tutti", 100)) {
		conn, err := net.Dial("tcp", s.Address().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, text) // it may have hung up
	}
	m, err := join(t, a)
	if err != nil {
		t.Fatal(err)
	}
	if cards, err := m.Trade(t.Context(), "card", 0); err != nil || cards[0] != "card" {
		t.Errorf("got %q, %v", cards, err)
	}
	m.Ready()
}

func TestAKeyMustBeProved(t *testing.T) {
	s, a := listen(t, Options{})
	owner, _ := newCredential(a.Secret)
	other, _ := newCredential([]byte(secret + "x"))
	conn, err := wire.Call{Key: []byte(doorKey), Routes: a.Address.IPs, Port: a.Address.Port, Timeout: time.Minute}.Dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var server Key
	claimed := owner.key()
	answer := append(claimed[:], make([]byte, saltSize)...)
	err = errors.Join(conn.Prove(), conn.Receive(server[:]), conn.Send(answer))
	conn.Out, conn.In, _ = ciphers(other.private, server, append(server[:], answer...))
	if err := errors.Join(err, conn.SendMessage(Encode(enrolment(0, 2, 0, "a")))); err != nil {
		t.Fatal(err)
	}
	if err := conn.Receive(server[:1]); !errors.Is(err, io.EOF) || s.Worlds() != 0 {
		t.Errorf("%v; %d worlds", err, s.Worlds())
	}
}

func TestMembersHearOfOneThatLeavesAfterTheTrade(t *testing.T) {
	_, a := listen(t, Options{})
	a.Size, a.Rank = 2, AnyRank
	go func() {
		if m, err := Join(t.Context(), a); err == nil {
			_, _ = m.Trade(t.Context(), "")
			m.Close()
		}
	}()
	m, err := join(t, a)
	if err == nil {
		_, err = m.Trade(t.Context(), "")
	}
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := m.Watch(t.Context())
	defer stop()
	if <-ctx.Done(); !errors.Is(context.Cause(ctx), ErrBroken) {
		t.Error(context.Cause(ctx))
	}
}
