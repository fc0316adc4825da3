package reduce

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/tutti-mpi/tutti/internal/datatype"
)

var arithmeticOps = []*Op{Sum, Prod, Min, Max, Land, Lor, Lxor, Band, Bor, Bxor}

// awkwardBytes returns elements of which many are zeros, limits, infinities and NaNs.
func awkwardBytes(random *rand.Rand, t *datatype.Type, count int) []byte {
	size := t.Size()
	top := uint64(1) << (8*size - 1)
	special := []uint64{0, 1, top, top - 1, math.MaxUint64, top >> (4 * size)}
	switch t.Kind() {
	case datatype.KindFloat32:
		special = append(special, 0x7f800000, 0xff800000, 0x7fc00001, 0xffc00002, 0x7f800003)
	case datatype.KindFloat64:
		special = append(special, 0x7ff<<52, 0xfff<<52, 0x7ff8<<48|1, 0xfff8<<48|2, 0x7ff<<52|3)
	}
	if t.Kind().Float() && runtime.GOARCH == "arm64" {
		// Of a quiet and a signalling NaN, NEON gives the signalling one even from the right.
		special = special[:len(special)-1]
	}
	var data []byte
	for range count {
		value := random.Uint64()
		if t.Kind().Float() {
			value &^= top >> 3
		}
		if random.IntN(2) == 0 {
			value = special[random.IntN(len(special))]
		}
		data = append(data, binary.LittleEndian.AppendUint64(nil, value)[:size]...)
	}
	return data
}

// checkVectorLoops compares whole calls with calls on one element, which run in plain Go.
func checkVectorLoops(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, op := range arithmeticOps {
		for _, typ := range []*datatype.Type{
			datatype.Int8, datatype.Int16, datatype.Int32, datatype.Int64, datatype.Float,
			datatype.Uint8, datatype.Uint16, datatype.Uint32, datatype.Uint64, datatype.Double,
		} {
			k, err := op.For(typ)
			if err != nil {
				continue
			}
			sizes := []int{64, 72, 248, 256, 328, alignMin + 8, 3000}
			if op == Sum && typ.Size() == 8 {
				sizes = append(sizes, sliceBytes, 2*sliceBytes+40)
			}
			for _, size := range sizes {
				count := size/k.Unit + random.IntN(2)
				left, right := awkwardBytes(random, typ, count), awkwardBytes(random, typ, count)
				want := make([]byte, len(left))
				for i := 0; i < len(want); i += k.Unit {
					k.Apply(pointer(want[i:]), pointer(left[i:]), pointer(right[i:]), k.Unit)
				}
				for _, shift := range []int{0, 1, 8, 48} {
					if err := checkEveryOverlap(k, left, right, want, shift); err != nil {
						t.Fatalf("%v of %d %v, shifted by %d: %v", op, count, typ, shift, err)
					}
				}
			}
		}
	}
}

// checkEveryOverlap applies a kernel into other memory, onto left and onto right.
func checkEveryOverlap(k *Kernel, left, right, want []byte, shift int) error {
	fence := bytes.Repeat([]byte{0xa5}, 64)
	for target, name := range []string{"apart", "onto left", "onto right"} {
		var operands [3][]byte
		for i, data := range [][]byte{make([]byte, len(want)), left, right} {
			operands[i] = slices.Concat(fence[:shift], data, fence)
		}
		k.Apply(pointer(operands[target][shift:]), pointer(operands[1][shift:]), pointer(operands[2][shift:]), len(want))
		for i, data := range [][]byte{make([]byte, len(want)), left, right} {
			if i == target {
				data = want
			}
			if !bytes.Equal(operands[i], slices.Concat(fence[:shift], data, fence)) {
				return fmt.Errorf("%s: operand %d is wrong afterwards", name, i)
			}
		}
	}
	return nil
}

func TestVectorLoopsMatchPlainGo(t *testing.T) { checkVectorLoops(t) }

func BenchmarkApply(b *testing.B) {
	for _, op := range []*Op{Sum, Max} {
		k, _ := op.For(datatype.Double)
		for _, size := range []int{8, 32, 56, 64, 256, 8 << 10, 256 << 10, 1 << 20, 16 << 20} {
			b.Run(fmt.Sprint(op, "/", size), func(b *testing.B) {
				dst, left, right := make([]byte, size), bytes.Repeat([]byte{0x3f}, size), bytes.Repeat([]byte{0x3e}, size)
				b.SetBytes(int64(size))
				b.ResetTimer()
				for range b.N {
					k.Apply(pointer(dst), pointer(left), pointer(right), size)
				}
			})
		}
	}
}
