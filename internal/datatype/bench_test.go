package datatype

import (
	"math/rand/v2"
	"testing"
	"unsafe"
)

func must(t *Type, err error) *Type {
	if err != nil {
		panic(err)
	}
	return t
}

type sample struct {
	name  string
	count int
	t     *Type
}

// samples returns a buffer of every shape of layout, each of about the given packed size.
func samples(size int) []sample {
	random := rand.New(rand.NewPCG(1, 1))
	strided := func(length, stride int) *Type { return must(Hvector(size/length, length, stride, Byte)) }
	listed := func(shortest, longest int, old *Type) *Type {
		var lengths, displacements []int
		for total, next := 0, 0; total < size/old.size; {
			length := shortest + random.IntN(longest-shortest+1)
			lengths, displacements = append(lengths, length), append(displacements, next)
			total, next = total+length, next+length+1+random.IntN(3)
		}
		return must(Indexed(lengths, displacements, old))
	}
	record := must(Struct([]int{1, 2, 3}, []int{0, 8, 28}, []*Type{Int, Double, Char}))
	wide := must(Resized(must(Struct([]int{3, 1, 3}, []int{0, 40, 72}, []*Type{Double, Int, Double})), 0, 128))
	return []sample{
		{"1 in 2", 1, strided(1, 2)}, {"4 in 12", 1, strided(4, 12)}, {"8 in 16", 1, strided(8, 16)},
		{"8 in 72", 1, strided(8, 72)}, {"24 in 48", 1, strided(24, 48)}, {"64 in 128", 1, strided(64, 128)},
		{"200 in 256", 1, strided(200, 256)}, {"1000 in 1200", 1, strided(1000, 1200)}, {"4096 in 4200", 1, strided(4096, 4200)},
		{"listed 8", 1, listed(1, 1, Double)}, {"listed 24", 1, listed(3, 3, Double)}, {"listed 8 to 32", 1, listed(1, 4, Double)},
		{"listed 8 to 128", 1, listed(1, 16, Double)}, {"listed records", 1, listed(1, 1, record)}, {"runs of records", 1, listed(1, 20, record)},
		{"records", size / record.size, record}, {"wide records", size / wide.size, wide},
		{"box", 1, must(Subarray([]int{size/256 + 1, 20, 4}, []int{size/256 + 1, 16, 2}, []int{0, 1, 1}, OrderC, Double))},
	}
}

func (s sample) buffer() Buffer {
	memory := make([]byte, s.count*s.t.extent+s.t.trueLB)
	for i := range memory {
		memory[i] = byte(i * 7 >> 3)
	}
	return Buffer{unsafe.Pointer(&memory[0]), s.count, s.t}
}

func BenchmarkPack(b *testing.B) {
	benchmarkMove(b, func(buffer Buffer, chunk []byte, offset int) { buffer.Pack(chunk, offset) })
}

func BenchmarkUnpack(b *testing.B) {
	benchmarkMove(b, func(buffer Buffer, chunk []byte, offset int) { buffer.Unpack(offset, chunk) })
}

func benchmarkMove(b *testing.B, move func(buffer Buffer, chunk []byte, offset int)) {
	for _, s := range samples(64 << 10) {
		buffer, chunk := s.buffer(), make([]byte, 16<<10)
		b.Run(s.name, func(b *testing.B) {
			b.SetBytes(int64(buffer.Len()))
			for b.Loop() {
				for offset := 0; offset < buffer.Len(); offset += len(chunk) {
					move(buffer, chunk, offset)
				}
			}
		})
	}
}

func BenchmarkIndexed(b *testing.B) {
	lengths, displacements := make([]int, 100000), make([]int, 100000)
	for i := range lengths {
		lengths[i], displacements[i] = 1+i%7, 10*i
	}
	for b.Loop() {
		must(Indexed(lengths, displacements, Double))
	}
}

func BenchmarkOf(b *testing.B) {
	b.Run("number", benchmarkOf[float64])
	b.Run("struct", benchmarkOf[struct{ X, Y float64 }])
}

func benchmarkOf[T any](b *testing.B) {
	for range b.N {
		if _, err := Of[T](); err != nil {
			b.Fatal(err)
		}
	}
}
