// Package handler serves the calls of the C libraries.
//
// Each MPI function has a handler, written by hand and named after it: mpiCommSplit
// serves MPI_Comm_split. The generated glue in *_gen.go looks up handles, converts
// constants to the standard ABI's values, refuses null pointers, calls the handler and
// stores what it returns. A handler takes the function's inputs in order and returns
// its scalar outputs, then an error; "go run ./capi/gen -want CHAPTER" prints the
// signatures that are missing. A function without a handler is unsupported.
//
// C's MPI has one state for the whole process, and so has this package.
package handler

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/sys"
)

// forever is the context of every call: C has no cancellation.
var forever = context.Background()

// library is the state shared with the C library that the process uses.
var library *bridge.Library

var attached atomic.Bool

// Attach makes the package serve l. It fails if the package already serves a library.
func Attach(l *bridge.Library) bool {
	if attached.Swap(true) {
		return false
	}
	library = l
	chooseABI(l.MPICH != 0)
	defineErrhandlers()
	infos.define(infoConstants.out(stdInfoEnv), infoEnv)
	messages.define(messageConstants.out(stdMessageNoProc), &noMessage)
	defineTypes()
	defineOps()
	defineGroups()
	return true
}

// signalRoom is how much of a calling thread's Go stack is kept for signal handlers.
const signalRoom = 400 << 10

// maxProcessors bounds what AdoptThread asks for.
const maxProcessors = 256

// AdoptThread prepares the calling thread, one of so many, which keeps its goroutine for life.
//
// A thread also keeps one of Go's processors while it is in C, until the runtime takes it
// back, which can take milliseconds. So there is one for each thread, and more to spare.
func AdoptThread(threads int) {
	sys.ReserveStack(signalRoom)
	if threads < maxProcessors && runtime.GOMAXPROCS(0) <= threads {
		runtime.GOMAXPROCS(min(2*threads, maxProcessors))
	}
}

// A call is one invocation of an MPI function.
type call bridge.Call

// Serve runs a call and leaves its result in it.
func Serve(request *bridge.Call) {
	c := (*call)(request)
	var err error
	if tools := chain.Load(); tools != nil {
		err = c.observe(tools)
	} else {
		err = chapters[c.Chapter][c.Index](c)
	}
	if err != nil {
		c.fail(err)
	}
}

func (c *call) name() string          { return address(c.Name).text() }
func (c *call) address(i int) address { return address(c.Args[i]) }
func (c *call) large() bool           { return c.Flags&bridge.Large != 0 }

// countWidth is the size of a count that is an int in the plain form of the call.
func (c *call) countWidth() int {
	if c.large() {
		return 8
	}
	return 4
}

// A form is one of the three ways to call a collective.
type form uint8

const (
	blocking    form = 0
	nonblocking form = bridge.Nonblocking
	persistent  form = bridge.Persistent
)

func (c *call) form() form { return form(c.Flags) & (nonblocking | persistent) }

// requestAddress checks the arguments that a collective's form adds from position i on,
// and returns where its request goes: nowhere, if it blocks.
func (c *call) requestAddress(i int) (address, error) {
	switch c.form() {
	case blocking:
		return 0, nil
	case persistent:
		if _, err := infos.getOrNull(c.Args[i], "info"); err != nil {
			return 0, err
		}
		i++
	}
	if c.Args[i] == 0 {
		return 0, nullPointer("request")
	}
	return c.address(i), nil
}

func unsupported(*call) error {
	return fault.New(fault.UnsupportedOperation, "Tutti does not have this function yet")
}
