// Package attr holds MPI's attribute caching: keys with callbacks, and the values stored
// under them on communicators, datatypes and windows.
//
// Objects and values are opaque words, as C has them. Callbacks run on the calling goroutine
// with no lock held, so they may use attributes themselves.
package attr

import (
	"sync"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// An Owner is the kind of object that a key is for.
type Owner string

// The owners.
const (
	Comm Owner = "communicator"
	Type Owner = "datatype"
	Win  Owner = "window"
)

// Callbacks say what becomes of a value when its object is duplicated, and when the value is
// dropped. A nil Copy copies nothing, and a nil Delete does nothing. Their errors are
// returned unchanged.
type Callbacks struct {
	Copy   func(object uintptr, key int, value uintptr) (copied uintptr, keep bool, err error)
	Delete func(object uintptr, key int, value uintptr) error
}

// Dup is the Copy that keeps the value as it is.
func Dup(_ uintptr, _ int, value uintptr) (uintptr, bool, error) { return value, true, nil }

// The numbers of keys lie clear of the predefined and invalid ones of both C ABIs.
const (
	firstID = 1 << 12
	maxKeys = 1 << 24
)

// A Key lives until it has been freed and no value is stored under it.
type Key struct {
	Callbacks
	id    int
	owner Owner
	keys  *Keys
	uses  int  // values, and one more until freed; guarded by keys.mu
	freed bool // guarded by keys.mu
}

// Keys numbers the keys of a process. The zero value is ready, and safe for concurrent use.
type Keys struct {
	mu   sync.Mutex
	byID map[int]*Key
	next int // numbers are reused as late as possible, so that stale ones are noticed
}

// Create returns the number of a new key.
func (ks *Keys) Create(owner Owner, callbacks Callbacks) (int, error) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	if len(ks.byID) == maxKeys {
		return 0, fault.New(fault.Other, "all %d attribute keys are in use", maxKeys)
	}
	if ks.byID == nil {
		ks.byID = map[int]*Key{}
	}
	for {
		id := firstID + ks.next
		ks.next = (ks.next + 1) % maxKeys
		if ks.byID[id] == nil {
			ks.byID[id] = &Key{Callbacks: callbacks, id: id, owner: owner, keys: ks, uses: 1}
			return id, nil
		}
	}
}

// Find returns the key with the given number, which must be for that kind of object.
func (ks *Keys) Find(owner Owner, id int) (*Key, error) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	k := ks.byID[id]
	switch {
	case k == nil:
		return nil, fault.New(fault.Keyval, "there is no key %d", id)
	case k.owner != owner:
		return nil, fault.New(fault.Keyval, "key %d is for a %s, not a %s", id, k.owner, owner)
	}
	return k, nil
}

// Free gives up a key. Values already stored under it stay, and their callbacks still run.
// Until they have gone, freeing it again is harmless: delete callbacks often do.
func (ks *Keys) Free(owner Owner, id int) error {
	k, err := ks.Find(owner, id)
	if err != nil {
		return err
	}
	ks.mu.Lock()
	again := k.freed
	k.freed = true
	ks.mu.Unlock()
	if !again {
		k.use(-1)
	}
	return nil
}

func (k *Key) use(delta int) {
	k.keys.mu.Lock()
	defer k.keys.mu.Unlock()
	if k.uses += delta; k.uses == 0 {
		delete(k.keys.byID, k.id)
	}
}
