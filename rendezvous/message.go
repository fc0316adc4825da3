package rendezvous

import (
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// A Message is one step of a conversation with a server. A member's goes like this:
//
//	member > Enrol
//	server > Welcome, once all have enrolled
//	member > Offer
//	server > Cards, once all have offered
//	member > Ready, when it has no more need of the others' good will
//	member > Leave, at any time
//
// A [Refusal] from the server ends it at any step. The other kind of conversation has only
// [NameRequest], [NameReply] and a last [Leave].
type Message interface{ append(b []byte) []byte }

// Enrol asks for a place in a world.
type Enrol struct {
	World   string
	Size    int
	Rank    int // or AnyRank
	Attempt int
	Host    string // equal among members that can share memory
	Label   string // what refusals call the member
	Nonce   string // equal when a member calls again after its connection broke
}

// AnyRank leaves the choice of a rank to the server.
const AnyRank = -1

// Welcome tells a member its place.
type Welcome struct {
	Rank    int
	Mapping string // which ranks share a host, as pmi.ParseMapping reads it
}

// Offer gives a card for others to ask for, and asks for theirs.
type Offer struct {
	Card string
	Want []int // ranks
}

// Cards answers an Offer, in the order of its Want.
type Cards struct{ Cards []string }

// Ready says that the member is connected to its world.
type Ready struct{}

// Leave ends a conversation. To a member that still waits, the server says who is missing.
type Leave struct{}

// A Refusal turns a client away. It is also the error that the client returns.
type Refusal struct {
	Reason Reason
	Text   string
}

func (r Refusal) Error() string { return r.Text }

// Unwrap returns the reason.
func (r Refusal) Unwrap() error { return r.Reason }

const (
	enrolKind = iota + 1
	welcomeKind
	offerKind
	cardsKind
	readyKind
	leaveKind
	refusalKind
	nameRequestKind
	nameReplyKind
)

// Bounds on what a client may make a server keep.
const (
	maxID      = 32
	maxLabel   = 512
	maxCard    = 1 << 10
	maxWant    = 4
	sealMargin = 64
	maxRequest = MaxName + MaxValue + 4*sealMargin
	maxReply   = 32 << 20
)

func appendText(b []byte, texts ...string) []byte {
	for _, text := range texts {
		b = append(wire.AppendNumber(b, len(text)), text...)
	}
	return b
}

func appendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = wire.AppendNumber(b, n)
	}
	return b
}

func (m Enrol) append(b []byte) []byte {
	return appendText(appendNumbers(b, enrolKind, m.Size, m.Rank+1, m.Attempt), m.World, m.Host, m.Label, m.Nonce)
}

func (m Welcome) append(b []byte) []byte {
	return appendText(appendNumbers(b, welcomeKind, m.Rank), m.Mapping)
}

func (m Offer) append(b []byte) []byte {
	return appendNumbers(appendText(appendNumbers(b, offerKind), m.Card), m.Want...)
}

func (m Cards) append(b []byte) []byte { return appendText(appendNumbers(b, cardsKind), m.Cards...) }
func (Ready) append(b []byte) []byte   { return appendNumbers(b, readyKind) }
func (Leave) append(b []byte) []byte   { return appendNumbers(b, leaveKind) }

func (r Refusal) append(b []byte) []byte {
	return appendText(appendNumbers(b, refusalKind, int(r.Reason)), r.Text)
}

func (m NameRequest) append(b []byte) []byte {
	return appendText(appendNumbers(b, nameRequestKind, m.ID, int(m.Op), m.Least), m.Name, m.Value)
}

func (m NameReply) append(b []byte) []byte {
	b = appendNumbers(b, nameReplyKind, m.ID, int(m.Outcome))
	for _, e := range m.Entries {
		b = appendText(appendNumbers(b, int(e.Owner)), e.Value)
	}
	return b
}

// Encode returns the bytes of a message.
func Encode(m Message) []byte { return m.append(nil) }

// Decode is the inverse of [Encode]. It refuses a message that exceeds the limits.
func Decode(data []byte) (Message, error) {
	d := wire.Decode(data)
	text := func(limit int) string {
		b := d.Bytes()
		d.Require(len(b) <= limit)
		return string(b)
	}
	var m Message
	switch d.Number() {
	case enrolKind:
		m = Enrol{
			Size: d.Number(), Rank: d.Number() - 1, Attempt: d.Number(),
			World: text(MaxName), Host: text(maxID), Label: printable(text(maxLabel)), Nonce: text(maxID),
		}
	case welcomeKind:
		m = Welcome{d.Number(), text(maxReply)}
	case offerKind:
		offer := Offer{Card: text(maxCard)}
		for d.More() && len(offer.Want) < maxWant {
			offer.Want = append(offer.Want, d.Number())
		}
		m = offer
	case cardsKind:
		var cards Cards
		for d.More() && len(cards.Cards) < maxWant {
			cards.Cards = append(cards.Cards, text(maxCard))
		}
		m = cards
	case readyKind:
		m = Ready{}
	case leaveKind:
		m = Leave{}
	case refusalKind:
		m = Refusal{Reason(d.Number()), printable(text(maxRequest))}
	case nameRequestKind:
		request := NameRequest{ID: d.Number(), Op: NameOp(d.Number()), Least: d.Number(), Name: text(MaxName + sealMargin), Value: text(MaxValue + sealMargin)}
		d.Require(request.Op <= Cancel)
		m = request
	case nameReplyKind:
		reply := NameReply{ID: d.Number(), Outcome: Outcome(d.Number())}
		for d.Require(reply.Outcome <= NoRoom); d.More() && len(reply.Entries) < MaxSize; {
			reply.Entries = append(reply.Entries, Entry{Client(d.Number()), text(MaxValue + sealMargin)})
		}
		m = reply
	default:
		d.Require(false)
	}
	if err := d.Finish(); err != nil {
		return nil, err
	}
	return m, nil
}

// printable keeps another's text from acting on the terminal that shows it.
func printable(text string) string {
	b := []byte(text)
	for i, c := range b {
		if c < ' ' || c == 0x7f {
			b[i] = '?'
		}
	}
	return string(b)
}

// mostListed bounds the lists in a refusal.
const mostListed = 8

// joinSome joins the first few items.
func joinSome(items []string) string {
	if len(items) > mostListed {
		items = append(slices.Clone(items[:mostListed]), "and more")
	}
	return strings.Join(items, ", ")
}
