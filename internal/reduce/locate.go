package reduce

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/datatype/softfloat"
)

// beats reports whether a wins outright in a search for the greatest or else the least.
func beats[T integer | float](a, b T, greatest bool) bool {
	return greatest && a > b || !greatest && a < b || isNaN(a) && !isNaN(b)
}

// locate is MinLoc or MaxLoc on items of a value and, at indexAt, an index that ends the item.
// Of equal values, that with the lower index wins.
func locate[V, I integer | float](dst, left, right unsafe.Pointer, bytes, indexAt int, greatest bool) {
	for i := 0; i < bytes; i += indexAt + sizeOf[I]() {
		value, index := *at[V](left, i), *at[I](left, i+indexAt)
		rival, rivalIndex := *at[V](right, i), *at[I](right, i+indexAt)
		if beats(rival, value, greatest) || rivalIndex < index && !beats(value, rival, greatest) {
			value, index = rival, rivalIndex
		}
		*at[V](dst, i), *at[I](dst, i+indexAt) = value, index
	}
}

// A contest is beats for the numbers at two addresses.
type contest func(a, b unsafe.Pointer, greatest bool) bool

func contestOf[T integer | float](a, b unsafe.Pointer, greatest bool) bool {
	return beats(*(*T)(a), *(*T)(b), greatest)
}

func contestOfSoft[T soft[T]](a, b unsafe.Pointer, greatest bool) bool {
	return beatsSoft(*(*T)(a), *(*T)(b), greatest)
}

var contests = [datatype.Kinds]contest{
	datatype.KindInt8: contestOf[int8], datatype.KindUint8: contestOf[uint8],
	datatype.KindInt16: contestOf[int16], datatype.KindUint16: contestOf[uint16],
	datatype.KindInt32: contestOf[int32], datatype.KindUint32: contestOf[uint32],
	datatype.KindInt64: contestOf[int64], datatype.KindUint64: contestOf[uint64],
	datatype.KindFloat32: contestOf[float32], datatype.KindFloat64: contestOf[float64],
	datatype.KindInt128:   contestOfSoft[int128],
	datatype.KindFloat16:  contestOfSoft[softfloat.Half],
	datatype.KindBFloat16: contestOfSoft[softfloat.Brain],
	datatype.KindFloat80:  contestOfSoft[softfloat.X87],
	datatype.KindFloat128: contestOfSoft[softfloat.Quad],
}

// locateAny returns MinLoc or MaxLoc for t, or nil unless t is a pair of real numbers.
func locateAny(t *datatype.Type, greatest bool) func(dst, left, right unsafe.Pointer, bytes int) {
	value, index, ok := t.Pair()
	if !ok || contests[value.Kind()] == nil || contests[index.Kind()] == nil {
		return nil
	}
	return func(dst, left, right unsafe.Pointer, bytes int) {
		locatePairs(dst, left, right, bytes, value, index, greatest)
	}
}

// locatePairs is locate for types that are known only at run time.
func locatePairs(dst, left, right unsafe.Pointer, bytes int, value, index *datatype.Type, greatest bool) {
	byValue, byIndex := contests[value.Kind()], contests[index.Kind()]
	indexAt, unit := value.Size(), value.Size()+index.Size()
	for i := 0; i < bytes; i += unit {
		best, rival := unsafe.Add(left, i), unsafe.Add(right, i)
		if byValue(rival, best, greatest) ||
			!byValue(best, rival, greatest) && byIndex(unsafe.Add(rival, indexAt), unsafe.Add(best, indexAt), false) {
			best = rival
		}
		copy(span(unsafe.Add(dst, i), unit), span(best, unit))
	}
}
