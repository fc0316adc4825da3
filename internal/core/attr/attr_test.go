package attr_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/tutti-mpi/tutti/internal/core/attr"
	"github.com/tutti-mpi/tutti/internal/fault"
)

var errRefused = errors.New("refused")

// A bench makes keys whose callbacks keep a log, and refuse one value.
type bench struct {
	*testing.T
	keys    attr.Keys
	log     []string
	refused uintptr
}

func (b *bench) note(event string, object, value uintptr) error {
	b.log = append(b.log, fmt.Sprint(event, " ", value, " of ", object))
	if value == b.refused {
		return errRefused
	}
	return nil
}

func (b *bench) key() (*attr.Key, int) {
	id, err := b.keys.Create(attr.Comm, attr.Callbacks{
		Copy: func(object uintptr, _ int, value uintptr) (uintptr, bool, error) {
			return value + 100, true, b.note("copy", object, value)
		},
		Delete: func(object uintptr, _ int, value uintptr) error { return b.note("delete", object, value) },
	})
	b.expect(err, nil)
	k, err := b.keys.Find(attr.Comm, id)
	b.expect(err, nil)
	return k, id
}

func (b *bench) expect(err, want error, log ...string) {
	b.Helper()
	if !errors.Is(err, want) || !slices.Equal(b.log, log) {
		b.Fatalf("got %v and %q, want %v and %q", err, b.log, want, log)
	}
	b.log = nil
}

func TestCallbacksRunInOrder(t *testing.T) {
	b := &bench{T: t}
	first, _ := b.key()
	second, _ := b.key()
	var c, dup attr.Cache
	b.expect(c.Set(1, first, 10), nil)
	b.expect(c.Set(1, first, 11), nil, "delete 10 of 1")
	b.expect(c.Set(1, second, 20), nil)
	b.expect(c.CopyTo(1, &dup, 2), nil, "copy 11 of 1", "copy 20 of 1")
	b.expect(dup.Clear(2), nil, "delete 120 of 2", "delete 111 of 2")
	b.expect(dup.Delete(2, first), nil)

	b.refused = 20
	b.expect(c.CopyTo(1, &dup, 2), errRefused, "copy 11 of 1", "copy 20 of 1", "delete 111 of 2")
	b.expect(c.Set(1, second, 21), errRefused, "delete 20 of 1")
	b.expect(c.Clear(1), errRefused, "delete 20 of 1")
	b.refused = 0
	b.expect(c.Clear(1), nil, "delete 20 of 1", "delete 11 of 1")
}

func TestKeyOutlivesFreeWhileInUse(t *testing.T) {
	b := &bench{T: t}
	k, id := b.key()
	var c attr.Cache
	b.expect(c.Set(1, k, 10), nil)
	b.expect(b.keys.Free(attr.Type, id), fault.Keyval)
	b.expect(b.keys.Free(attr.Comm, id), nil)
	b.expect(b.keys.Free(attr.Comm, id), nil)
	_, err := b.keys.Find(attr.Comm, id)
	b.expect(err, nil)
	b.expect(c.Clear(1), nil, "delete 10 of 1")
	_, err = b.keys.Find(attr.Comm, id)
	b.expect(err, fault.Keyval)
}

func TestCallbacksMayUseTheCache(t *testing.T) {
	b := &bench{T: t}
	other, _ := b.key()
	k, _ := b.key()
	var c attr.Cache
	k.Delete = func(object uintptr, _ int, value uintptr) error {
		if got, ok := c.Get(k); !ok || got != value {
			t.Errorf("in its callback the value is %d, %v", got, ok)
		}
		return errors.Join(c.Delete(object, k), c.Delete(object, other))
	}
	b.expect(errors.Join(c.Set(1, other, 10), c.Set(1, k, 20)), nil)
	b.expect(c.Clear(1), nil, "delete 10 of 1")
	if _, ok := c.Get(k); ok {
		t.Error("the value is still there")
	}
}

func TestConcurrentUse(t *testing.T) {
	var keys attr.Keys
	var c attr.Cache
	var wg sync.WaitGroup
	for value := range uintptr(8) {
		wg.Go(func() {
			for range 100 {
				var dup attr.Cache
				id, _ := keys.Create(attr.Comm, attr.Callbacks{Copy: attr.Dup})
				k, _ := keys.Find(attr.Comm, id)
				err := errors.Join(c.Set(1, k, value), keys.Free(attr.Comm, id), c.CopyTo(1, &dup, 2))
				got, _ := dup.Get(k)
				if err = errors.Join(err, dup.Clear(2), c.Delete(1, k)); err != nil || got != value {
					t.Errorf("got %d and %v, want %d", got, err, value)
				}
			}
		})
	}
	wg.Wait()
}
