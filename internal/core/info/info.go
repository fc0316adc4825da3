// Package info holds MPI's info objects: hints, as ordered pairs of a key and a value.
package info

import (
	"slices"
	"sync"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// The longest key and value in bytes, which fit the constants of both C ABIs.
const (
	MaxKey   = 255
	MaxValue = 1024
)

// A Pair is one hint.
type Pair struct{ Key, Value string }

// An Info keeps its keys in the order in which they were first set. It is safe for
// concurrent use. The zero value is empty, and so is a nil Info, which can only be read.
type Info struct {
	mu    sync.Mutex
	pairs []Pair
	index map[string]int
}

// CheckKey returns an error if key is empty or too long.
func CheckKey(key string) error {
	if key == "" || len(key) > MaxKey {
		return fault.New(fault.InfoKey, "key %.40q has %d bytes, and must have 1 to %d", key, len(key), MaxKey)
	}
	return nil
}

// Set adds a hint, or replaces its value.
func (in *Info) Set(key, value string) error {
	if err := CheckKey(key); err != nil {
		return err
	}
	if len(value) > MaxValue {
		return fault.New(fault.InfoValue, "the value of %q has %d bytes, and the limit is %d", key, len(value), MaxValue)
	}
	in.put(Pair{key, value})
	return nil
}

func (in *Info) put(pairs ...Pair) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, p := range pairs {
		if i, ok := in.index[p.Key]; ok {
			in.pairs[i] = p
			continue
		}
		if in.index == nil {
			in.index = map[string]int{}
		}
		in.index[p.Key] = len(in.pairs)
		in.pairs = append(in.pairs, p)
	}
}

// Get returns the value of a key.
func (in *Info) Get(key string) (value string, ok bool) {
	if in == nil {
		return "", false
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	i, ok := in.index[key]
	if !ok {
		return "", false
	}
	return in.pairs[i].Value, true
}

// Delete removes a key, which must be present.
func (in *Info) Delete(key string) error {
	if err := CheckKey(key); err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	i, ok := in.index[key]
	if !ok {
		return fault.New(fault.InfoNokey, "no key %q", key)
	}
	delete(in.index, key)
	in.pairs = slices.Delete(in.pairs, i, i+1)
	for _, p := range in.pairs[i:] {
		in.index[p.Key]--
	}
	return nil
}

// Len returns the number of keys.
func (in *Info) Len() int {
	if in == nil {
		return 0
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.pairs)
}

// Key returns the nth key, counting from 0.
func (in *Info) Key(n int) (string, error) {
	if in != nil {
		in.mu.Lock()
		defer in.mu.Unlock()
		if 0 <= n && n < len(in.pairs) {
			return in.pairs[n].Key, nil
		}
	}
	return "", fault.New(fault.Arg, "the info has no key number %d", n)
}

// Pairs returns a copy of the hints, in order.
func (in *Info) Pairs() []Pair {
	if in == nil {
		return nil
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.pairs)
}

// Update sets every hint of another Info.
func (in *Info) Update(from *Info) { in.put(from.Pairs()...) }

// Dup returns a new Info with the same hints. It is never nil.
func (in *Info) Dup() *Info {
	dup := new(Info)
	dup.Update(in)
	return dup
}
