package reduce

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/datatype/softfloat"
	"github.com/tutti-mpi/tutti/internal/fault"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// expect applies an operation to two items, each of which lies in memory as a T.
func expect[T comparable](t *testing.T, op *Op, typ *datatype.Type, left, right, want T) {
	t.Helper()
	pack := func(item T) []byte {
		packed := make([]byte, 1+2*typ.Size())[1:]
		datatype.Buffer{Ptr: unsafe.Pointer(&[2]T{item, item}), Count: 2, Type: typ}.Pack(packed, 0)
		return packed
	}
	k, result := must(op.For(typ)), pack(left)
	k.Apply(pointer(result), pointer(result), pointer(pack(right)), len(result))
	var got [2]T
	datatype.Buffer{Ptr: unsafe.Pointer(&got), Count: 2, Type: typ}.Unpack(0, result)
	if got != [2]T{want, want} || k.Unit != typ.Size() {
		t.Errorf("%v of %v: %v and %v give %v, want %v", op, typ, left, right, got, want)
	}
}

func checkReal[T integer | float](t *testing.T, typ *datatype.Type) {
	var zero T
	low, high := zero-3, T(5) // low wraps around in an unsigned type
	for op, want := range map[*Op]T{
		Sum: 2, Prod: low * high, Min: min(low, high), Max: max(low, high), Land: 1, Lor: 1, Lxor: 0, Replace: low, NoOp: high,
	} {
		expect(t, op, typ, low, high, want)
	}
	for op, want := range map[*Op]T{Land: 0, Lor: 1, Lxor: 1} {
		expect(t, op, typ, 0, high, want)
	}
	if typ.Kind().Integer() {
		for op, want := range map[*Op]T{Band: 4, Bor: 7, Bxor: 3} {
			expect(t, op, typ, 6, high, want)
		}
	}
}

func TestRealNumbers(t *testing.T) {
	checkReal[int8](t, datatype.SignedChar)
	checkReal[int16](t, datatype.Short)
	checkReal[int32](t, datatype.Integer)
	checkReal[int64](t, datatype.Aint)
	checkReal[uint8](t, datatype.UnsignedChar)
	checkReal[uint16](t, datatype.UnsignedShort)
	checkReal[uint32](t, datatype.Unsigned)
	checkReal[uint64](t, datatype.UnsignedLong)
	checkReal[float32](t, datatype.Real)
	checkReal[float64](t, datatype.Double)
}

// checkSoft takes the number one in a type without operators.
func checkSoft[T interface {
	soft[T]
	comparable
}](t *testing.T, typ, complexType *datatype.Type, one T) {
	number := func(n int) (x T) {
		for range max(n, -n) {
			x = x.Add(choose(n > 0, one, one.Neg()))
		}
		return x
	}
	for op, want := range map[*Op]int{Sum: 2, Prod: -15, Min: -3, Max: 5} {
		expect(t, op, typ, number(-3), number(5), number(want))
	}
	if complexType != nil {
		a, b := [2]T{number(1), number(2)}, [2]T{number(3), number(4)}
		expect(t, Sum, complexType, a, b, [2]T{number(4), number(6)})
		expect(t, Prod, complexType, a, b, [2]T{number(-5), number(10)})
	}
	checkLocate(t, datatype.ValueIndex(typ, datatype.Int), number(-3), number(5), int32(1), 2)
}

func TestSoftNumbers(t *testing.T) {
	quadOne := softfloat.Quad{Hi: 0x3fff << 48}
	checkSoft(t, datatype.Integer16, nil, int128{lo: 1})
	checkSoft(t, datatype.Real2, datatype.Complex4, softfloat.Half(0x3c00))
	checkSoft(t, datatype.BFloat16, nil, softfloat.Brain(0x3f80))
	checkSoft(t, datatype.Real16, datatype.Complex32, quadOne)
	if datatype.LongDouble.Kind() == datatype.KindFloat80 {
		checkSoft(t, datatype.LongDouble, datatype.CLongDoubleComplex, quadOne.X87())
	}
	expect(t, Land, datatype.Logical16, int128{hi: 1}, int128{lo: 2}, int128{lo: 1})
	expect(t, Bxor, datatype.Integer16, int128{1, 3}, int128{3, 1}, int128{2, 2})
}

func TestOtherKinds(t *testing.T) {
	expect(t, Sum, datatype.Complex, complex64(1+2i), 3+4i, 4+6i)
	expect(t, Prod, datatype.CXXFloatComplex, complex64(1+2i), 3+4i, -5+10i)
	expect(t, Prod, datatype.DoubleComplex, 1+2i, 3+4i, -5+10i)
	expect(t, Lxor, datatype.CBool, true, false, true)
	expect(t, Land, datatype.Logical, int32(-1), 1, 1)
	expect(t, Bor, datatype.Byte, byte(1), 2, 3)
	expect(t, Replace, datatype.WChar, 'a', 'b', 'a')
	expect(t, Sum, must(datatype.Resized(must(datatype.Vector(2, 1, 2, datatype.Long)), 0, 24)), [3]int{1, 9, 2}, [3]int{3, 9, 4}, [3]int{4, 0, 6})
}

func checkLocate[V, I comparable](t *testing.T, typ *datatype.Type, low, high V, first, second I) {
	t.Helper()
	type pair struct {
		Value V
		Index I
	}
	typ = must(datatype.Resized(typ, 0, sizeOf[pair]()))
	for _, c := range []struct {
		op            *Op
		winner, loser pair
	}{
		{MinLoc, pair{Value: low, Index: second}, pair{Value: high, Index: first}},
		{MaxLoc, pair{Value: high, Index: second}, pair{Value: low, Index: first}},
		{MinLoc, pair{Value: low, Index: first}, pair{Value: low, Index: second}},
		{MaxLoc, pair{Value: low, Index: first}, pair{Value: low, Index: second}},
	} {
		expect(t, c.op, typ, c.winner, c.loser, c.winner)
		expect(t, c.op, typ, c.loser, c.winner, c.winner)
	}
}

func TestPairs(t *testing.T) {
	checkLocate[int16, int32](t, datatype.ShortInt, -1, 1, -1, 1)
	checkLocate[int32, int32](t, datatype.TwoInt, -1, 1, -1, 1)
	checkLocate[int64, int32](t, datatype.LongInt, -1, 1<<40, -1, 1)
	checkLocate[float32, int32](t, datatype.FloatInt, -2, -1, -1, 1)
	checkLocate[float64, int32](t, datatype.DoubleInt, -2, -1, -1, 1)
	checkLocate[float32, float32](t, datatype.TwoReal, -2, -1, -2, -1)
	checkLocate[float64, float64](t, datatype.TwoDoublePrecision, -2, -1, -2, -1)
	checkLocate[uint8, uint64](t, datatype.ValueIndex(datatype.Uint8, datatype.Uint64), 1, 200, 1, 1<<63)
}

func TestNaNIsNeverHidden(t *testing.T) {
	for _, op := range []*Op{Min, Max, MinLoc, MaxLoc} {
		k := must(op.For(choose(op.padded == nil, datatype.Double, datatype.TwoDoublePrecision)))
		for _, operands := range [][4]float64{{math.NaN(), 2, 0, 1}, {0, 1, math.NaN(), 2}} {
			var got [2]float64
			k.Apply(unsafe.Pointer(&got), unsafe.Pointer(&operands[0]), unsafe.Pointer(&operands[2]), k.Unit)
			if !math.IsNaN(got[0]) {
				t.Errorf("%v of %v is %v", op, operands, got)
			}
		}
	}
}

func TestUnsuitedTypesAreRefused(t *testing.T) {
	mixed := must(datatype.Struct([]int{2, 1}, []int{0, 8}, []*datatype.Type{datatype.Int, datatype.Float}))
	for op, types := range map[*Op][]*datatype.Type{
		Sum:    {datatype.Byte, datatype.Packed, datatype.CBool, datatype.TwoInt, datatype.WChar, mixed},
		Max:    {datatype.Complex, datatype.Logical},
		Band:   {datatype.Double, datatype.CBool},
		Lor:    {datatype.Byte, datatype.Complex},
		MinLoc: {datatype.Int, datatype.Complex, mixed},
	} {
		for _, typ := range types {
			if _, err := op.For(typ); !errors.Is(err, fault.Op) || !strings.Contains(err.Error(), op.String()+" does not apply to "+typ.String()) {
				t.Errorf("%v of %v: %v", op, typ, err)
			}
		}
	}
}

func TestPredefinedKernelsDoNotAllocate(t *testing.T) {
	data := make([]byte, 480)
	for op, typ := range map[*Op]*datatype.Type{Sum: datatype.Double, Prod: datatype.CLongDoubleComplex, MaxLoc: datatype.LongDoubleInt} {
		if n := testing.AllocsPerRun(3, func() { must(op.For(typ)).Apply(pointer(data), pointer(data), pointer(data), len(data)) }); n != 0 {
			t.Errorf("%v of %v: %v allocations", op, typ, n)
		}
	}
}

// int32At follows an address as C would, unseen by the pointer checks of the race detector.
func int32At(address uintptr) *int32 { return *(**int32)(unsafe.Pointer(&address)) }

// subtract is a user's function that shows the order of its operands: inout = in - inout,
// on items made of int32s at the given displacements.
func subtract(t *testing.T, displacements []int) Func {
	return func(in, inout uintptr, count int, handle any) {
		typ, _ := handle.(*datatype.Type)
		if (in|inout)%4 != 0 {
			t.Errorf("the operands at %#x and %#x are not aligned", in, inout)
		}
		for i := range count {
			for _, displacement := range displacements {
				offset := uintptr(i*typ.Extent() + displacement)
				*int32At(inout + offset) = *int32At(in + offset) - *int32At(inout + offset)
			}
		}
	}
}

func TestUserFunctionsSeeTheLayout(t *testing.T) {
	for _, c := range []struct {
		displacements []int
		lb, extent    int
	}{
		{[]int{0}, 0, 4}, {[]int{40, 44}, 40, 8}, {[]int{8, -20}, -20, 48}, {[]int{0, 400000}, 0, 4},
		{[]int{1 << 46}, 0, 12}, {[]int{0, 8}, 0, -16}, {[]int{0}, 0, 1 << 20},
	} {
		typ := must(datatype.Resized(must(datatype.HindexedBlock(1, c.displacements, datatype.Int)), c.lb, c.extent))
		op := New(subtract(t, c.displacements), false)
		for _, count := range []int{1, 5000} {
			left, right, want := make([]int32, count*len(c.displacements)), make([]int32, count*len(c.displacements)), []int32(nil)
			for i := range left {
				left[i], right[i], want = int32(3*i), int32(i+1), append(want, int32(2*i-1))
			}
			raw := func(numbers []int32) []byte { return slices.Clone(span(unsafe.Pointer(&numbers[0]), 4*len(numbers))) }
			for shift := range 2 {
				if err := checkEveryOverlap(must(op.For(typ)), raw(left), raw(right), raw(want), shift); err != nil {
					t.Errorf("%d items of %+v, shifted by %d: %v", count, c, shift, err)
				}
			}
		}
		data := make([]byte, 4*typ.Size())
		if n := testing.AllocsPerRun(3, func() { must(op.For(typ)).Apply(pointer(data), pointer(data), pointer(data), len(data)) }); n != 0 {
			t.Errorf("%+v: %v allocations", c, n)
		}
	}
}

func TestAccumulateSkipsGaps(t *testing.T) {
	const count = 3*stageBytes/8 + 1
	in, inout := slices.Repeat([]int{1, 2}, count), slices.Repeat([]int{10, 20}, count)
	even := must(datatype.Resized(datatype.Long, 0, 16))
	must(Sum.For(even)).Accumulate(
		datatype.Buffer{Ptr: unsafe.Pointer(&inout[0]), Count: count, Type: even},
		datatype.Buffer{Ptr: unsafe.Pointer(&in[0]), Count: count, Type: even})
	if !slices.Equal(inout, slices.Repeat([]int{11, 20}, count)) {
		t.Errorf("got %v ... %v", inout[:4], inout[len(inout)-4:])
	}
}

func TestUserFunctionsRefuseVastGaps(t *testing.T) {
	vast := must(datatype.HindexedBlock(1, []int{0, 2 * MaxGaps}, datatype.Int))
	if _, err := New(subtract(t, nil), true).For(vast); !errors.Is(err, fault.Type) {
		t.Errorf("got %v", err)
	}
}
