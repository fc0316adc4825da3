package sys

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopiesAgreeWithCopy(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	pick := rand.New(random)
	source := make([]byte, 3<<20)
	_, _ = random.Read(source)
	for name, kernel := range map[string]func(dst, src []byte){"Copy": Copy, "CopyOut": CopyOut} {
		for range 300 {
			most := 1 << pick.IntN(22)
			src, skip, room := source[pick.IntN(100):][:pick.IntN(most)], pick.IntN(100), pick.IntN(most+most/4)
			got, want := make([]byte, skip+room+100), make([]byte, skip+room+100)
			kernel(got[skip:skip+room], src)
			if copy(want[skip:skip+room], src); !bytes.Equal(got, want) {
				t.Fatalf("%s of %d bytes into %d at offset %d differs", name, len(src), room, skip)
			}
		}
	}
}
