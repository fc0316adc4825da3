// Command libpmi is built as a shared library with the PMI-1 and PMI-2 interfaces. It makes
// the process a rank of a Tutti world, found as mpi.Init finds it, and does the work of a
// PMI server through that world's collectives and names.
//
// C's PMI has one state for the whole process, and so has this package.
package main

import "C"

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/capi/keyspace"
	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/pmi"
)

func main() {}

// A code is a result that both interfaces have.
type code C.int

const (
	failed        code = -1
	uninitialized code = 1
	invalidArg    code = 3
	invalidKey    code = 4
	invalidKeyLen code = 5
	invalidValLen code = 7
	invalidLength code = 8
)

func (c code) Error() string { return "PMI error " + strconv.Itoa(int(c)) }

// The limits count the final zero.
const maxName, maxKey, maxValue = 256, 64, 1024

// forever is the context of every call: C has no cancellation.
var forever = context.Background()

// current is nil outside the calls of init and finalize.
var current atomic.Pointer[member]

// lifecycle keeps those calls apart.
var lifecycle sync.Mutex

type member struct {
	keyspace.Layout
	*mpi.Session

	collective sync.Mutex // held through a fence or a ring exchange
	mu         sync.Mutex
	store      map[string]string
	fresh      []pmi.Entry // put since the last fence
}

// result turns an error into a code. PMI has no way to return a text, so one that says more
// than its code goes to standard error.
func result(err error) C.int {
	if c, ok := errors.AsType[code](err); ok || err == nil {
		return C.int(c)
	}
	if !errors.Is(err, mpi.ErrName) && !errors.Is(err, mpi.ErrService) {
		fmt.Fprintln(os.Stderr, "tutti: libpmi:", err)
	}
	return C.int(failed)
}

// with runs a call that needs the world, if none of its required pointers is null.
func with(call func(*member) error, required ...unsafe.Pointer) C.int {
	m := current.Load()
	if m == nil {
		return result(uninitialized)
	}
	for _, p := range required {
		if p == nil {
			return result(invalidArg)
		}
	}
	return result(call(m))
}

// answer stores a number.
func answer(out *C.int, value func(*member) int) C.int {
	return with(func(m *member) error { *out = C.int(value(m)); return nil }, unsafe.Pointer(out))
}

func setText(out *C.char, room C.int, text string) error {
	if int(room) <= len(text) {
		return invalidLength
	}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(out)), len(text)+1), text+"\x00")
	return nil
}

func initialize() error {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	if current.Load() != nil {
		return nil
	}
	s, err := mpi.Init(forever, &mpi.Config{Getenv: bridge.Getenv})
	if err != nil {
		return err
	}
	m := &member{Session: s}
	if m.Layout, err = keyspace.Survey(forever, s.World()); err != nil {
		return errors.Join(err, s.Close())
	}
	m.store = map[string]string{"universeSize": strconv.Itoa(len(m.Hosts))}
	if mapping := pmi.FormatMapping(m.Hosts); len(mapping) < maxValue {
		m.store[pmi.MappingKey] = mapping
	}
	current.Store(m)
	return nil
}

// finalize waits for all ranks, since some may have yet to read this one's node attributes.
func finalize(m *member) error {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	current.Store(nil)
	_, err := keyspace.Gather(forever, m.World(), "end")
	return errors.Join(err, m.Close())
}

func abort(exitCode int, message *C.char) {
	if message != nil {
		fmt.Fprintln(os.Stderr, C.GoString(message))
	}
	if m := current.Load(); m != nil {
		m.Abort(exitCode)
	}
	bridge.Exit(exitCode)
}

func checkPair(key, value string) error {
	switch {
	case key == "":
		return invalidKey
	case len(key) >= maxKey:
		return invalidKeyLen
	case len(value) >= maxValue:
		return invalidValLen
	}
	return nil
}

func put(key, value *C.char) C.int {
	return with(func(m *member) error {
		e := pmi.Entry{Key: C.GoString(key), Value: C.GoString(value)}
		if err := checkPair(e.Key, e.Value); err != nil {
			return err
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.store[e.Key], m.fresh = e.Value, append(m.fresh, e)
		return nil
	}, unsafe.Pointer(key), unsafe.Pointer(value))
}

func (m *member) get(key string) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, ok := m.store[key]
	return value, ok
}

func fence(m *member) error {
	m.collective.Lock()
	defer m.collective.Unlock()
	m.mu.Lock()
	own := m.fresh
	m.fresh = nil
	m.mu.Unlock()
	all, err := keyspace.Fence(forever, m.World(), own)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range all {
		m.store[e.Key] = e.Value
	}
	return err
}

func publish(service, port *C.char) C.int {
	return with(func(m *member) error { return m.Publish(forever, C.GoString(service), C.GoString(port)) },
		unsafe.Pointer(service), unsafe.Pointer(port))
}

func unpublish(service *C.char) C.int {
	return with(func(m *member) error { return m.Unpublish(forever, C.GoString(service)) }, unsafe.Pointer(service))
}

func lookup(service, port *C.char, room C.int) C.int {
	return with(func(m *member) error {
		value, err := m.Lookup(forever, C.GoString(service))
		if err != nil {
			return err
		}
		return setText(port, room, value)
	}, unsafe.Pointer(service), unsafe.Pointer(port))
}

func jobName(out *C.char, room C.int) C.int {
	return with(func(m *member) error { return setText(out, room, m.Layout.Name) }, unsafe.Pointer(out))
}

func (m *member) rank() int      { return m.World().Rank() }
func (m *member) size() int      { return m.World().Size() }
func (m *member) localSize() int { return m.Local.Size() }
func (m *member) appNum() int    { return max(m.AppNum(), 0) }

var errNoLauncher = errors.New("this library can neither spawn jobs nor connect them")
