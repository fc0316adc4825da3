package derive

import (
	"reflect"
	"testing"
)

func FuzzOpening(f *testing.F) {
	f.Add(opening{head{1, 2, false, true}, []int{0, 300}}.encode())
	f.Fuzz(func(t *testing.T, message []byte) {
		if first, err := decodeOpening(message); err == nil {
			if second, err := decodeOpening(first.encode()); err != nil || !reflect.DeepEqual(first, second) {
				t.Errorf("%+v became %+v, %v", first, second, err)
			}
		}
	})
}
