package datatype

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

func TestRandomTypesMatchTheirTypeMaps(t *testing.T) { checkRandomTypes(t) }

func checkRandomTypes(t *testing.T) {
	for seed := range uint64(2500) {
		checkSeed(t, seed)
	}
}

func FuzzTypes(f *testing.F) {
	f.Add(uint64(0))
	f.Fuzz(checkSeed)
}

func checkSeed(t *testing.T, seed uint64) {
	r := inventor{rand.New(rand.NewPCG(seed, 0))}
	m := r.invent(r.between(1, 4))
	count := r.count(m)
	for _, err := range []error{m.checkBounds(), m.checkElements(), m.checkMoves(r, count)} {
		if err != nil {
			t.Fatalf("seed %d, %d of %s: %v", seed, count, m.story, err)
		}
	}
}

func (m model) checkBounds() error {
	addresses := m.addresses(1)
	want := [5]int{len(addresses), m.lb, m.extent}
	if addresses != nil {
		want[3], want[4] = slices.Min(addresses), slices.Max(addresses)+1-slices.Min(addresses)
	}
	if got := [5]int{m.t.Size(), m.t.LB(), m.t.Extent(), m.t.TrueLB(), m.t.TrueExtent()}; got != want {
		return fmt.Errorf("size and bounds are %v, want %v", got, want)
	}
	if want := consecutive(m.addresses(2)); m.t.Dense() != want {
		return fmt.Errorf("Dense is not %t", want)
	}
	return nil
}

func consecutive(addresses []int) bool {
	for i, address := range addresses {
		if address != addresses[0]+i {
			return false
		}
	}
	return true
}

func (m model) checkElements() error {
	size := 0
	for i, e := range slices.Concat(m.entries, m.entries) {
		if _, ok := m.t.Elements(size + 1); ok != (e.basic.size == 1) {
			return fmt.Errorf("%d bytes are whole elements: %t", size+1, ok)
		}
		size += e.basic.size
		if got, ok := m.t.Elements(size); !ok || got != i+1 {
			return fmt.Errorf("%d bytes hold %d elements, want %d", size, got, i+1)
		}
		if got, ok := m.t.ElementBytes(i + 1); !ok || got != size {
			return fmt.Errorf("%d elements take %d bytes, want %d", i+1, got, size)
		}
	}
	return nil
}

func (r inventor) bytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(r.Uint32())}).Read(data)
	return data
}

// cut calls visit for the pieces of a random division of a stream, last piece first.
func (r inventor) cut(size int, visit func(from, to int)) {
	longest := []int{7, 200, 4 * size}[r.IntN(3)]
	for to := size; to > 0; {
		from := max(0, to-r.between(1, longest))
		visit(from, to)
		to = from
	}
}

func (m model) checkMoves(r inventor, count int) error {
	const margin = 70
	addresses := m.addresses(count)
	bounds := append([]int{0}, addresses...)
	origin := margin - slices.Min(bounds)
	if origin+slices.Max(bounds) > 1<<18 {
		return nil
	}
	memory := r.bytes(origin + slices.Max(bounds) + margin)
	b := Buffer{Ptr: unsafe.Pointer(&memory[origin]), Count: count, Type: m.t}
	stream := make([]byte, len(addresses))
	for i, address := range addresses {
		stream[i] = memory[origin+address]
	}
	if run, ok := b.Contiguous(); ok != consecutive(addresses) || ok && !bytes.Equal(run, stream) {
		return fmt.Errorf("Contiguous gives %d bytes and %t", len(run), ok)
	}
	packed := r.bytes(len(stream) + margin)
	want := slices.Concat(stream, packed[len(stream):])
	r.cut(len(packed), func(from, to int) { b.Pack(packed[from:to], from) })
	if !bytes.Equal(packed, want) {
		return fmt.Errorf("packed the wrong bytes")
	}

	// The stream comes from other memory so that bytes named twice get one value.
	other, want := r.bytes(len(memory)), slices.Clone(memory)
	for i, address := range addresses {
		packed[i], want[origin+address] = other[origin+address], other[origin+address]
	}
	copied := slices.Clone(memory)
	r.cut(len(packed), func(from, to int) { b.Unpack(from, packed[from:to]) })
	if !bytes.Equal(memory, want) {
		return fmt.Errorf("unpacked the wrong bytes")
	}
	Copy(Buffer{unsafe.Pointer(&copied[origin]), count, m.t}, Buffer{unsafe.Pointer(&other[origin]), count, m.t})
	if !bytes.Equal(copied, want) {
		return fmt.Errorf("copied the wrong bytes")
	}
	return nil
}
