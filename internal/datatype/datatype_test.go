package datatype

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/fault"
)

func errorOf(_ *Type, err error) error { return err }

func TestOf(t *testing.T) {
	type celsius float32
	type point struct {
		X, Y float64
		Tag  [3]int8
		_    [0]*int
	}
	if got := must(Of[celsius]()); got != Float {
		t.Errorf("a named float32 is %v", got)
	}
	if got := must(Of[point]()); got.Size() != int(unsafe.Sizeof(point{})) || !got.Dense() || got != must(Of[point]()) {
		t.Errorf("a struct has %d bytes, is dense: %t, or changes between calls", got.Size(), got.Dense())
	}
	type labelled struct {
		point
		Labels [2]struct{ Text string }
	}
	for want, err := range map[string]error{
		".Labels[0].Text has type string": errorOf(Of[labelled]()),
		"datatype.labelled":               errorOf(Of[labelled]()),
		"[]int holds a pointer":           errorOf(Of[[]int]()),
		".loc has type *time.Location":    errorOf(Of[time.Time]()),
		"error holds a pointer":           errorOf(Of[error]()),
		"unsafe.Pointer holds a pointer":  errorOf(Of[unsafe.Pointer]()),
	} {
		if !errors.Is(err, fault.Type) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a type error with %q", err, want)
		}
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	huge := must(Contiguous(1<<59, Double))
	block := func(size, length, processes int) []Axis { return []Axis{{size, DistributeBlock, length, processes}} }
	for _, c := range []struct {
		err   error
		class fault.Class
		text  string
	}{
		{errorOf(Contiguous(-1, Int)), fault.Count, "-1"},
		{errorOf(Vector(1, -2, 1, Int)), fault.Arg, "-2"},
		{errorOf(Indexed([]int{1, -3}, []int{0, 1}, Int)), fault.Arg, "-3"},
		{errorOf(Indexed([]int{1}, []int{0, 1}, Int)), fault.Arg, "2 displacements"},
		{errorOf(Struct([]int{1}, []int{0}, nil)), fault.Arg, "0 types"},
		{errorOf(Contiguous(2, huge)), fault.Arg, "64 bits"},
		{errorOf(Hvector(4, 1, 0, huge)), fault.Arg, "64 bits"},
		{errorOf(Vector(2, 1, math.MinInt, Int)), fault.Arg, "64 bits"},
		{errorOf(HindexedBlock(1, []int{-1 << 62, 1 << 62}, Int)), fault.Arg, "64 bits"},
		{errorOf(Resized(Int, math.MaxInt, 1)), fault.Arg, "64 bits"},
		{errorOf(Subarray([]int{1 << 40, 1 << 40}, []int{1, 1}, []int{0, 0}, OrderC, Int)), fault.Arg, "64 bits"},
		{errorOf(Subarray([]int{4}, []int{2}, []int{3}, OrderC, Int)), fault.Arg, "no 2 items from index 3"},
		{errorOf(Subarray([]int{4}, []int{2}, []int{0}, 0, Int)), fault.Arg, "order"},
		{errorOf(Subarray(nil, nil, nil, OrderC, Int)), fault.Arg, "not 0"},
		{errorOf(Darray(2, 2, block(8, 4, 2), OrderC, Int)), fault.Rank, "rank 2"},
		{errorOf(Darray(4, 0, block(8, 4, 2), OrderC, Int)), fault.Arg, "2 processes, not 4"},
		{errorOf(Darray(2, 0, block(8, 3, 2), OrderC, Int)), fault.Arg, "blocks of 3"},
		{errorOf(MatchSize(ClassReal, 3)), fault.Arg, "3 bytes"},
		{errorOf(F90Integer(39)), fault.Arg, "39"},
		{errorOf(F90Real(-1, -1)), fault.Arg, "neither"},
		{errorOf(F90Complex(34, -1)), fault.Arg, "34"},
	} {
		if !errors.Is(c.err, c.class) || !strings.Contains(c.err.Error(), c.text) {
			t.Errorf("got %v, want %v with %q", c.err, c.class, c.text)
		}
	}
}

func TestNestingUpToTheLimit(t *testing.T) {
	nested := Byte
	for depth := 1; depth <= MaxDepth; depth++ {
		nested = must(Struct([]int{1, 1}, []int{0, 2 * depth}, []*Type{nested, Char}))
	}
	if _, err := Dup(nested); !errors.Is(err, fault.Type) {
		t.Errorf("one level more gives %v", err)
	}
	b := sample{count: 1, t: nested}.buffer()
	packed := make([]byte, b.Len())
	b.Pack(packed, 0)
	for i, got := range packed {
		if want := *at[uint8](b.Ptr, 2*i); got != want {
			t.Fatalf("byte %d is %d, want %d", i, got, want)
		}
	}
}

// A type of 2^50 bytes must cost no more than its description, to make or to seek in.
func TestVastTypesStaySmall(t *testing.T) {
	doubled := Byte
	for range 50 {
		doubled = must(Struct([]int{1, 1}, []int{0, 1}, []*Type{doubled, must(Dup(doubled))}))
	}
	memory := make([]byte, 51)
	for i := range memory {
		memory[i] = byte(i)
	}
	var last [2]byte
	Buffer{unsafe.Pointer(&memory[0]), 1, doubled}.Pack(last[:], 1<<50-2)
	if n, _ := doubled.Elements(1<<50 - 1); last != [2]byte{49, 50} || n != 1<<50-1 {
		t.Errorf("the stream ends with %v and has %d elements", last, n+1)
	}
}

func TestStreamsLongerThanOneSlice(t *testing.T) {
	for _, s := range samples(3 * sliceBytes) {
		b := s.buffer()
		whole, pieces := make([]byte, b.Len()), make([]byte, b.Len())
		b.Pack(whole, 0)
		for offset := 0; offset < len(pieces); offset += 1001 {
			b.Pack(pieces[offset:min(offset+1001, len(pieces))], offset)
		}
		if !bytes.Equal(whole, pieces) {
			t.Errorf("%s: one call and many disagree", s.name)
		}
		slices.Reverse(whole)
		b.Unpack(0, whole)
		if b.Pack(pieces, 0); !bytes.Equal(whole, pieces) {
			t.Errorf("%s: what was unpacked does not come back", s.name)
		}
	}
}

func TestMovesDoNotAllocate(t *testing.T) {
	for _, s := range samples(8 << 10) {
		from, to, chunk := s.buffer(), s.buffer(), make([]byte, 3000)
		if n := testing.AllocsPerRun(3, func() {
			from.Pack(chunk, 13)
			to.Unpack(13, chunk)
			Copy(to, from)
			_, _ = Of[struct{ X, Y int }]()
		}); n != 0 {
			t.Errorf("%s: %v allocations", s.name, n)
		}
	}
}

// onHeap holds data that types refer to by address, since a stack may move.
var onHeap struct {
	a int32
	_ [100]byte
	b [2]int16
}

func TestBottomAndShift(t *testing.T) {
	onHeap.a, onHeap.b = 0x04030201, [2]int16{0x0605, 0x0807}
	a, b := int(uintptr(unsafe.Pointer(&onHeap.a))), int(uintptr(unsafe.Pointer(&onHeap.b)))
	got, want := make([]byte, 8), []byte{5, 6, 7, 8, 1, 2, 3, 4}
	Copy(Bytes(got), Buffer{nil, 1, must(Struct([]int{2, 1}, []int{b, a}, []*Type{Short, Int}))})
	if !bytes.Equal(got, want) {
		t.Errorf("from the bottom: %v", got)
	}
	clear(got)
	Buffer{nil, 1, must(Struct([]int{2, 1}, []int{b - 8, a - 8}, []*Type{Short, Int}))}.PackAt(8, got, 0)
	if !bytes.Equal(got, want) {
		t.Errorf("shifted: %v", got)
	}
}

func TestContents(t *testing.T) {
	two, at := []int{2, 3}, []int{10, 20}
	for _, c := range []struct {
		t                       *Type
		combiner                Combiner
		integers, addresses     []int
		largeIntegers, ofCounts []int
	}{
		{must(Vector(1, 2, 3, Int)), CombinerVector, []int{1, 2, 3}, nil, nil, []int{1, 2, 3}},
		{must(Hvector(1, 2, 3, Int)), CombinerHvector, []int{1, 2}, []int{3}, nil, []int{1, 2, 3}},
		{must(Hindexed(two, at, Int)), CombinerHindexed, []int{2, 2, 3}, at, nil, []int{2, 2, 3, 10, 20}},
		{must(HindexedBlock(5, at, Int)), CombinerHindexedBlock, []int{2, 5}, at, nil, []int{2, 5, 10, 20}},
		{must(Resized(Int, -1, 9)), CombinerResized, nil, []int{-1, 9}, nil, []int{-1, 9}},
		{must(Subarray(at, two, []int{0, 1}, OrderC, Int)), CombinerSubarray,
			[]int{2, 10, 20, 2, 3, 0, 1, 12}, nil, []int{2, 12}, []int{10, 20, 2, 3, 0, 1}},
		{must(Darray(3, 1, []Axis{{9, DistributeCyclic, 2, 3}}, OrderFortran, Int)), CombinerDarray,
			[]int{3, 1, 1, 9, 18, 2, 3, 15}, nil, []int{3, 1, 1, 18, 2, 3, 15}, []int{9}},
	} {
		got, large := c.t.Contents(), c.t.Large().Contents()
		if got.Combiner != c.combiner || !slices.Equal(got.Integers, c.integers) || !slices.Equal(got.Addresses, c.addresses) ||
			len(got.Counts) != 0 || !slices.Equal(got.Types, []*Type{Int}) {
			t.Errorf("combiner %d: %+v", c.combiner, got)
		}
		if !slices.Equal(large.Integers, c.largeIntegers) || !slices.Equal(large.Counts, c.ofCounts) || len(large.Addresses) != 0 {
			t.Errorf("combiner %d, large: %+v", c.combiner, large)
		}
	}
	if got := DoubleInt.Contents(); !reflect.DeepEqual(got, Contents{Combiner: CombinerNamed}) {
		t.Errorf("a predefined type: %+v", got)
	}
}

func TestPredefinedPairsAreStructs(t *testing.T) {
	for _, pair := range []*Type{TwoInt, TwoInteger, TwoReal, TwoDoublePrecision, FloatInt, DoubleInt, LongInt, LongDoubleInt, ShortInt} {
		value, index, _ := pair.Pair()
		want := *must(Struct([]int{1, 1}, []int{0, max(value.size, index.align)}, []*Type{value, index}))
		want.name, want.kind, want.parts, want.recipe, want.depth = pair.name, pair.kind, pair.parts, nil, 0
		if !reflect.DeepEqual(*pair, want) || ValueIndex(value, index) != pair {
			t.Errorf("%v is %#v, want %#v", pair, *pair, want)
		}
	}
	if got := ValueIndex(Short, Long); got.Size() != 10 || got.Extent() != 16 || got.Contents().Combiner != CombinerValueIndex {
		t.Errorf("a short and a long have size %d and extent %d", got.Size(), got.Extent())
	}
	if got := ValueIndex(Complex, Int); got != nil {
		t.Errorf("complex numbers have no order, yet give %v", got)
	}
}

func TestFortranKinds(t *testing.T) {
	for _, c := range [][2]*Type{
		{must(F90Integer(9)), Integer4}, {must(F90Integer(10)), Integer8},
		{must(F90Real(6, -1)), Real4}, {must(F90Real(6, 38)), Real8}, {must(F90Real(16, -1)), LongDouble},
		{must(F90Complex(19, 0)), Complex32}, {must(MatchSize(ClassComplex, 16)), Complex16},
	} {
		if c[0].Kind() != c[1].Kind() || c[0].Size() != c[1].Size() {
			t.Errorf("%v with contents %+v is unlike %v", c[0], c[0].Contents(), c[1])
		}
	}
}

func TestExternal32(t *testing.T) {
	type record struct {
		Short    int16
		Wide     int32
		Long     int64
		Unsigned uint64
		Complex  complex64
		Double   [2]uint64
	}
	minusOneAndAHalf := [2]uint64{3 << 62, 0xbfff}
	if LongDouble.Kind() == KindFloat128 {
		minusOneAndAHalf = [2]uint64{0, 0xbfff8 << 44}
	}
	const count = 3
	recordType := must(Struct([]int{1, 1, 1, 1, 1, 1}, []int{0, 4, 8, 16, 24, 32},
		[]*Type{Short, WChar, Long, UnsignedLong, CFloatComplex, LongDouble}))
	records := slices.Repeat([]record{{0x102, 0xabcd, -2, 0xfffffffe, complex(1, -2), minusOneAndAHalf}}, count)
	want := strings.Repeat("0102"+"abcd"+"fffffffe"+"fffffffe"+"3f800000c0000000"+"bfff8"+strings.Repeat("0", 27), count)
	external := make([]byte, count*recordType.ExternalSize())
	Buffer{unsafe.Pointer(&records[0]), count, recordType}.PackExternal(external)
	if got := hex.EncodeToString(external); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	back := make([]record, count)
	Buffer{unsafe.Pointer(&back[0]), count, recordType}.UnpackExternal(external)
	if !slices.Equal(back, records) {
		t.Errorf("unpacked %v, want %v", back, records)
	}
}

func FuzzExternal32(f *testing.F) {
	f.Add(bytes.Repeat([]byte{0x80, 1, 2}, 5000))
	item := must(Struct([]int{1, 2, 1}, []int{0, 9600, 9700}, []*Type{must(Vector(600, 1, 2, Long)), DoubleInt, Packed}))
	f.Fuzz(func(t *testing.T, external []byte) {
		count := len(external) / item.ExternalSize()
		if count == 0 {
			return
		}
		b, again := sample{count: count, t: item}.buffer(), make([]byte, count*item.ExternalSize())
		b.UnpackExternal(external)
		if b.PackExternal(again); !bytes.HasPrefix(external, again) {
			t.Error("the stream changed on its way through memory")
		}
	})
}
