package wireup

import (
	"context"
	"encoding/base64"
	"fmt"
	"math"

	"github.com/tutti-mpi/tutti/internal/wire"
	"github.com/tutti-mpi/tutti/pmi"
)

// An endpoint is where a host's first rank takes part in the exchange between hosts.
type endpoint struct {
	first int
	site  wire.Site
	port  uint16
}

func (e endpoint) append(b []byte) []byte {
	return wire.AppendNumber(e.site.Append(wire.AppendNumber(b, e.first)), int(e.port))
}

func decodeEndpoint(d *wire.Decoder) endpoint { return endpoint{d.Number(), d.Site(), decodePort(d)} }

func decodePort(d *wire.Decoder) uint16 {
	port := d.Number()
	d.Require(port <= math.MaxUint16)
	return uint16(port)
}

// A card is all that a host gives to PMI, which may travel in clear. On one host it has
// only the socket.
type card struct {
	endpoint
	socket    string // the local socket for the host's other ranks
	publicKey []byte
}

func (c card) encode() string {
	b := c.append(wire.AppendNumber(nil, wire.Version))
	return base64.RawURLEncoding.EncodeToString(wire.AppendBytes(wire.AppendBytes(b, []byte(c.socket)), c.publicKey))
}

func decodeCard(text string) (card, error) {
	b, err := base64.RawURLEncoding.DecodeString(text)
	d := wire.Decode(b)
	d.Require(err == nil)
	if version := d.Number(); version != wire.Version && d.More() {
		return card{}, fmt.Errorf("another rank speaks wire format %d, and this one %d: use one release of Tutti", version, wire.Version)
	}
	c := card{decodeEndpoint(d), string(d.Bytes()), d.Bytes()}
	if err := d.Finish(); err != nil {
		return card{}, fmt.Errorf("the address %.80q from the launcher: %w", text, err)
	}
	return c, nil
}

// neighbours are the encoded cards of the hosts on either side. A rank that has not been
// told one leaves it empty.
type neighbours struct{ left, right string }

// A meeting is a way to use PMI. Every rank calls both methods, in order.
type meeting interface {
	// meetHost returns the card of this host, which its first rank supplies.
	meetHost(ctx context.Context, own string) (string, error)
	// meetNeighbours tells the ranks of a host, between them, of the hosts on either side.
	meetNeighbours(ctx context.Context, own string) (neighbours, error)
}

func barrier(ctx context.Context, client *pmi.Client) error {
	if err := client.Barrier(ctx); err != nil {
		return fmt.Errorf("not all %d ranks have come to the launcher's barrier: %w", client.Size(), err)
	}
	return nil
}

// A storeMeeting works under any server, with one put a host, one barrier, and at most two
// gets a rank.
type storeMeeting struct {
	client *pmi.Client
	join   int
	layout layout
}

func (m storeMeeting) key(first int) string { return fmt.Sprintf("tutti-%d-%d", m.join, first) }

func (m storeMeeting) meetHost(ctx context.Context, own string) (string, error) {
	key := m.key(m.layout.first())
	if own != "" {
		if err := m.client.Put(ctx, key, own); err != nil {
			return "", err
		}
	}
	if err := barrier(ctx, m.client); err != nil {
		return "", err
	}
	if own != "" {
		return own, nil
	}
	return m.client.Get(ctx, key)
}

func (m storeMeeting) meetNeighbours(ctx context.Context, _ string) (n neighbours, err error) {
	if m.layout.rank != m.layout.first() {
		return n, nil
	}
	if n.left, err = m.client.Get(ctx, m.key(m.layout.left)); err == nil {
		n.right, err = m.client.Get(ctx, m.key(m.layout.right))
	}
	return n, err
}

// A ringMeeting uses the ring exchange of Slurm and of Tutti's launcher, in which no host is sent more than two cards.
// A host's ranks have consecutive places in the ring, in an order that need not be that of
// the ranks. All give their host's card, so those at the two ends see another's.
type ringMeeting struct {
	client *pmi.Client
	join   int
	layout layout
	// fence is for a server that lets one session follow another, whose card may still be
	// there under the same key.
	fence bool
}

func (m ringMeeting) meetHost(ctx context.Context, own string) (string, error) {
	key := fmt.Sprint("tutti-", m.join)
	if own != "" && m.layout.members.Size() > 1 {
		if err := m.client.PutNodeAttr(ctx, key, own); err != nil {
			return "", err
		}
	}
	if m.fence {
		if err := barrier(ctx, m.client); err != nil {
			return "", err
		}
	}
	if own != "" {
		return own, nil
	}
	own, err := m.client.NodeAttr(ctx, key)
	if err != nil {
		return "", fmt.Errorf("rank %d, the first of this host, never came: %w", m.layout.first(), err)
	}
	return own, nil
}

func (m ringMeeting) meetNeighbours(ctx context.Context, own string) (n neighbours, err error) {
	ring, err := m.client.Ring(ctx, own)
	if err != nil {
		return n, fmt.Errorf("not all ranks have come to the launcher's ring: %w", err)
	}
	if ring.Left != own {
		n.left = ring.Left
	}
	if ring.Right != own {
		n.right = ring.Right
	}
	return n, nil
}
