package rendezvous

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// A Ticket is all that a process needs to join a world.
type Ticket struct {
	Address Address
	World   string
	Size    int
	Secret  []byte
}

// TicketPrefix begins the text of every ticket.
const TicketPrefix = "tutti-ticket:"

// MaxTicket bounds the text of a ticket that [Host] makes, with a C string's final zero.
const MaxTicket = 512

const (
	ticketVersion = 1
	checksumSize  = 4
)

// NewTicket returns a ticket for a world with a random name and secret.
func NewTicket(address Address, size int) (Ticket, error) {
	t := Ticket{address, rand.Text()[:12], size, []byte(rand.Text())}
	return t, t.check()
}

// Host starts a server for one new world, and returns it with the world's ticket. The
// interfaces, named as in TUTTI_INTERFACE, choose the addresses; by default it has them all.
func Host(size int, interfaces []string) (*Server, Ticket, error) {
	site, err := wire.Here(interfaces)
	if err != nil {
		return nil, Ticket{}, err
	}
	listen := site.Wildcard()
	if listen.IsLoopback() {
		site = wire.Site{listen}
	}
	t, err := NewTicket(Address{IPs: site}, size)
	if err != nil {
		return nil, Ticket{}, err
	}
	server, err := Listen(netip.AddrPortFrom(listen, 0), Options{Secrets: [][]byte{t.Secret}, Guests: -1})
	if err != nil {
		return nil, Ticket{}, err
	}
	t.Address.Port = server.Address().Port()
	return server, t, nil
}

func (t Ticket) check() error {
	switch {
	case t.World == "" || len(t.World) > MaxName:
		return fmt.Errorf("the world's name has %d bytes, and needs 1 to %d", len(t.World), MaxName)
	case t.Size < 1 || t.Size > MaxSize:
		return fmt.Errorf("the size %d is not between 1 and %d", t.Size, MaxSize)
	}
	return nil
}

// Text returns the ticket as one printable word. It holds the secret.
func (t Ticket) Text() string {
	b := wire.Site(t.Address.IPs).Append(appendNumbers(nil, ticketVersion, t.Size, int(t.Address.Port)))
	b = appendText(b, t.Address.Name, t.World, string(t.Secret))
	sum := sha256.Sum256(b)
	return TicketPrefix + base64.RawURLEncoding.EncodeToString(append(b, sum[:checksumSize]...))
}

// String describes the ticket without its secret.
func (t Ticket) String() string { return fmt.Sprintf("world %q at %v", t.World, t.Address) }

// ParseTicket is the inverse of [Ticket.Text]. Its errors do not repeat the text.
func ParseTicket(text string) (Ticket, error) {
	text, ok := strings.CutPrefix(text, TicketPrefix)
	if !ok {
		return Ticket{}, fmt.Errorf("a ticket begins with %q", TicketPrefix)
	}
	b, err := base64.RawURLEncoding.DecodeString(text)
	body := b[:max(len(b)-checksumSize, 0)]
	if sum := sha256.Sum256(body); err != nil || !slices.Equal(sum[:checksumSize], b[len(body):]) {
		return Ticket{}, errors.New("the ticket is cut short or altered")
	}
	return decodeTicket(body)
}

func decodeTicket(body []byte) (t Ticket, err error) {
	d := wire.Decode(body)
	if version := d.Number(); version != ticketVersion {
		return Ticket{}, fmt.Errorf("the ticket has format %d, and this release of Tutti reads %d", version, ticketVersion)
	}
	t.Size = d.Number()
	port := d.Number()
	d.Require(port > 0 && port <= math.MaxUint16)
	t.Address = Address{Port: uint16(port), IPs: d.Site(), Name: printable(string(d.Bytes()))}
	t.World, t.Secret = string(d.Bytes()), d.Bytes()
	d.Require(len(t.Secret) >= MinSecret && (t.Address.Name == "") != (len(t.Address.IPs) == 0))
	if err := errors.Join(d.Finish(), t.check()); err != nil {
		return Ticket{}, fmt.Errorf("the ticket is invalid: %w", err)
	}
	return t, nil
}
