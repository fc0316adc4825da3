package dynamic

import (
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/tutti-mpi/tutti/internal/wire"
)

func TestLongestNameFits(t *testing.T) {
	site := slices.Repeat(wire.Site{netip.MustParseAddr("2001:db8::1")}, wire.MaxAddresses)
	name := address{site, 65535, make([]byte, secretSize)}.name()
	if a, err := parseName(name); len(name) > maxName || err != nil || len(a.site) < 8 || a.port != 65535 {
		t.Errorf("%q is %+v, %v", name, a, err)
	}
}

func FuzzPortName(f *testing.F) {
	f.Add(address{wire.Site{wire.Loopback()}, 9, make([]byte, secretSize)}.name())
	f.Fuzz(func(t *testing.T, name string) {
		if first, err := parseName(name); err == nil && len(name) <= maxName {
			if second, err := parseName(first.name()); err != nil || !reflect.DeepEqual(first, second) {
				t.Errorf("%+v became %+v, %v", first, second, err)
			}
		}
	})
}
