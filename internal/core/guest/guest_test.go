package guest

import (
	"errors"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/transport/inproc"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// alone returns the book of a world of one.
func alone(t *testing.T, world uint64) *Book {
	settings, _ := setting.Load(func(string) string { return "" })
	e := engine.New(engine.Config{Size: 1, World: world, Local: inproc.New(group.Range(0, 1, 1))[0]})
	t.Cleanup(func() { _ = e.Close() })
	return &Book{Engine: e, Settings: settings}
}

// learn returns a channel from b to the other.
func learn(t *testing.T, b, other *Book) *engine.Channel {
	_, errOwn := b.Card(false)
	card, errCard := other.Card(false)
	peer, err := b.Learn(card)
	if err := errors.Join(errOwn, errCard, err); err != nil || card.site != nil {
		t.Fatalf("%+v, %v", card, err)
	}
	return &engine.Channel{Peers: group.Range(peer, 1, 1)}
}

// All three callers give the same sign, and the last also the name of the first.
func TestOnlyTheOwnerOfACardGetsIn(t *testing.T) {
	host, first, second, stranger := alone(t, 1), alone(t, 2), alone(t, 2+1<<31), alone(t, 2)
	from := []*engine.Channel{learn(t, host, first), learn(t, host, second)}
	send := func(b *Book, value byte) error {
		return b.Engine.Send(t.Context(), learn(t, b, host), datatype.Bytes([]byte{value}), 0, 0, engine.Standard)
	}
	if err := send(stranger, 9); !errors.Is(err, fault.ProcFailed) {
		t.Errorf("the stranger's send: %v", err)
	}
	if err := errors.Join(send(second, 1), send(first, 0)); err != nil {
		t.Fatal(err)
	}
	for want, ch := range from {
		got := []byte{99}
		if _, err := host.Engine.Recv(t.Context(), ch, datatype.Bytes(got), 0, 0); err != nil || int(got[0]) != want {
			t.Errorf("guest %d sent %d: %v", want, got[0], err)
		}
	}
}

func FuzzCard(f *testing.F) {
	site := slices.Repeat(wire.Site{netip.IPv6Loopback()}, wire.MaxAddresses)
	f.Add(Card{engine.Name{World: math.MaxUint64, Rank: math.MaxInt32}, math.MaxInt32, site, math.MaxUint16, make([]byte, publicKeySize)}.Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		d := wire.Decode(data)
		if card := Decode(d); d.Finish() == nil {
			if encoded := card.Append(nil); len(encoded) > MaxCard || !reflect.DeepEqual(card, Decode(wire.Decode(encoded))) {
				t.Errorf("%+v became %x", card, encoded)
			}
		}
	})
}
