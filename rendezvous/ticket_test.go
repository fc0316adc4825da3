package rendezvous

import (
	"encoding/base64"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/internal/wire"
)

func TestTheLongestTicketFitsAndNoDamageGoesUnseen(t *testing.T) {
	ticket, err := NewTicket(Address{IPs: slices.Repeat([]netip.Addr{netip.IPv6Loopback()}, wire.MaxAddresses), Port: 65535}, MaxSize)
	text := ticket.Text()
	if err != nil || len(text) >= MaxTicket || strings.Contains(fmt.Sprint(ticket), string(ticket.Secret)) {
		t.Fatalf("%v has %d bytes; %v", ticket, len(text), err)
	}
	if got, err := ParseTicket(text); err != nil || !reflect.DeepEqual(got, ticket) {
		t.Errorf("got %v, %v", got, err)
	}
	for i := range len(text) - 1 {
		for _, damaged := range []string{text[:i], text[:i] + string(text[i]^1) + text[i+1:]} {
			if _, err := ParseTicket(damaged); err == nil {
				t.Errorf("damage at byte %d goes unseen", i)
			}
		}
	}
}

func FuzzTicket(f *testing.F) {
	for _, address := range []Address{{Name: "host", Port: 1}, {IPs: []netip.Addr{wire.Loopback()}, Port: 7440}} {
		text := Ticket{address, "w", 4, []byte(secret)}.Text()
		body, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(text, TicketPrefix))
		f.Add(text, body[:len(body)-checksumSize])
	}
	f.Fuzz(func(t *testing.T, text string, body []byte) {
		_, _ = ParseTicket(text)
		if ticket, err := decodeTicket(body); err == nil { // beyond the checksum, which no fuzzer passes
			if again, err := ParseTicket(ticket.Text()); err != nil || !reflect.DeepEqual(again, ticket) {
				t.Errorf("%v became %v, %v", ticket, again, err)
			}
		}
	})
}

func FuzzAddress(f *testing.F) {
	for _, text := range []string{"host:1", ":2", "[::1]:3", "127.0.0.1:65535", "::1:4", "host:0", "host"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := ParseAddress(text); err == nil {
			if again, err := ParseAddress(a.String()); err != nil || a.Port == 0 || !reflect.DeepEqual(again, a) {
				t.Errorf("%q became %v, then %v, %v", text, a, again, err)
			}
		}
	})
}
