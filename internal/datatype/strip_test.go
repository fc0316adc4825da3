package datatype_test

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
)

// nested returns a random type over a basic one, whose displacements all count items.
func nested(t *testing.T, random *rand.Rand, basic *datatype.Type) *datatype.Type {
	t.Helper()
	made, err := basic, error(nil)
	for range 3 {
		switch n := 1 + random.IntN(3); random.IntN(5) {
		case 0:
			made, err = datatype.Vector(1+random.IntN(20), n, n+random.IntN(3), made)
		case 1:
			made, err = datatype.Indexed([]int{n, 1, 2}, []int{1, 5, 9}, made)
		case 2:
			made, err = datatype.IndexedBlock(n, []int{0, 4, 11}, made)
		case 3:
			made, err = datatype.Subarray([]int{4, 5}, []int{n, 2}, []int{1, n}, datatype.OrderC, made)
		default:
			axis := datatype.Axis{Size: 11, Distribution: datatype.DistributeCyclic, Block: n, Processes: 2}
			made, err = datatype.Darray(2, 1, []datatype.Axis{axis}, datatype.OrderC, made)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return made
}

// The strips of a type of longs, scaled to external32, are where a type of ints packs from.
func TestStripsOfScaledTypes(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		longs, ints := nested(t, rand.New(rand.NewPCG(seed, 0)), datatype.Long), nested(t, random, datatype.Int)
		scaled, err := datatype.NewScale((*datatype.Type).ExternalSize).Type(longs)
		if err != nil {
			t.Fatal(err)
		}
		mem := make([]byte, 3*ints.Extent()+ints.TrueLB())
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(mem)
		from := random.IntN(ints.Size())
		want := make([]byte, random.IntN(2*ints.Size()))
		datatype.Buffer{Ptr: unsafe.Pointer(&mem[0]), Count: 3, Type: ints}.Pack(want, from)
		got, n := make([]byte, len(want)), 0
		scaled.Strips(0, from, len(got), func(s datatype.Strip) {
			s.Pack(got[n:], mem)
			n += s.Len()
		})
		if n != len(want) || !bytes.Equal(got, want) {
			t.Errorf("seed %d: the strips hold %d of %d bytes, or the wrong ones", seed, n, len(want))
		}
	}
}
