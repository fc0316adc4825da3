package rma

import (
	"bytes"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/tutti-mpi/tutti/internal/datatype"
)

func drawType(t *rapid.T, depth int) *datatype.Type {
	if depth == 0 {
		return rapid.SampledFrom([]*datatype.Type{datatype.Byte, datatype.Int, datatype.ShortInt}).Draw(t, "basic")
	}
	n := rapid.IntRange(1, 20).Draw(t, "blocks")
	made, err := datatype.Hvector(n, rapid.IntRange(1, 3).Draw(t, "length"), rapid.IntRange(-40, 40).Draw(t, "stride"), drawType(t, depth-1))
	if rapid.Bool().Draw(t, "irregular") {
		types := rapid.SliceOfN(rapid.SampledFrom([]*datatype.Type{made, drawType(t, depth-1)}), n, n).Draw(t, "types")
		made, err = datatype.Struct(rapid.SliceOfN(rapid.IntRange(1, 2), n, n).Draw(t, "lengths"), rapid.SliceOfN(rapid.IntRange(-99, 99), n, n).Draw(t, "offsets"), types)
	}
	if err != nil {
		t.Fatal(err)
	}
	return made
}

func gather(t *datatype.Type, count int) []byte {
	low, high, _ := span(0, count, t)
	memory, packed := make([]byte, high-low), make([]byte, count*t.Size())
	for i := range memory {
		memory[i] = byte(i % 251)
	}
	at(unsafe.Pointer(&memory[0]), -low, count, t).Pack(packed, 0)
	return packed
}

func TestLayoutsSurviveTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent, count := drawType(t, rapid.IntRange(0, 2).Draw(t, "depth")), rapid.IntRange(1, 3).Draw(t, "count")
		want := order{verb: get, offset: 8, size: count * sent.Size()}
		got, gotCount, received, _, ok := parseOrder(want.appendTo(nil, count, sent))
		if !ok || got != want || gotCount != count || !bytes.Equal(gather(received, count), gather(sent, count)) {
			t.Fatalf("got %+v, or another layout", got)
		}
	})
}

// FuzzOrder checks that whatever is accepted stays within the window.
func FuzzOrder(f *testing.F) {
	vector, _ := datatype.Vector(3, 1, 2, datatype.Int)
	f.Add(order{verb: get, offset: 4, size: 24}.appendTo(nil, 2, vector))
	f.Add(append(order{verb: put, size: 2}.appendTo(nil, 0, nil), 1, 2))
	f.Fuzz(func(t *testing.T, message []byte) {
		o, count, layout, _, ok := parseOrder(message)
		if !ok || o.size > 1<<16 {
			return
		}
		memory := make([]byte, 192)
		w := &Window{Flavor: Created, Base: unsafe.Pointer(&memory[64]), Size: 64}
		place, _ := w.locate(o.offset, count, layout)
		place.Unpack(0, bytes.Repeat([]byte{1}, o.size))
		if bytes.Contains(memory[:64], []byte{1}) || bytes.Contains(memory[128:], []byte{1}) {
			t.Fatalf("%+v wrote outside the window", o)
		}
	})
}
