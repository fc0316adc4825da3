package handler

import (
	"cmp"
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// generalized is the part of a request that the program completes itself.
type generalized struct {
	queryFunction, freeFunction, cancelFunction, extra address

	state   atomic.Uint32
	ignored [8]int32 // the status that queryFunction fills in when the program wants none
}

// The bits of a generalized request's state.
const (
	completed = 1 << iota
	abandoned // by MPI_Request_free
)

func mpiGrequestStart(query, free, cancel, extra address) (*Request, error) {
	core, err := coreSession()
	if err != nil {
		return nil, err
	}
	r := newRequest(nil, core.Engine.NewEvent())
	r.general = &generalized{queryFunction: query, freeFunction: free, cancelFunction: cancel, extra: extra}
	return r, nil
}

func mpiGrequestComplete(r *Request) error {
	if r.general == nil {
		return fault.New(fault.Request, "request is not a generalized request")
	}
	core := r.core // once it is complete, another thread may recycle r
	switch r.general.state.Or(completed) {
	case 0:
		return core.Complete()
	case abandoned:
		return cmp.Or(core.Complete(), r.endGeneralized())
	}
	return fault.New(fault.Request, "request is complete already")
}

// abandonGeneralized frees the request now if it is complete, and else when it is.
func (r *Request) abandonGeneralized() error {
	if r.general.state.Or(abandoned) == completed {
		return r.endGeneralized()
	}
	return nil
}

func (r *Request) endGeneralized() error {
	core, general := r.core, r.general
	_, err := core.Wait(forever)
	requests.release(r)
	return cmp.Or(err, general.free())
}

// invoke runs one of the callbacks, which the program may have left out.
func (g *generalized) invoke(function address, argument int) error {
	if function == 0 {
		return nil
	}
	return callbackError(bridge.Invoke(uintptr(function), int(g.extra), argument))
}

func (g *generalized) free() error { return g.invoke(g.freeFunction, 0) }

func (g *generalized) cancel() error {
	return g.invoke(g.cancelFunction, int(g.state.Load()&completed))
}

// query has the program fill in the status.
func (g *generalized) query(s status) error {
	if s == 0 {
		s = status(uintptr(unsafe.Pointer(&g.ignored)))
	}
	s.set(engine.Empty())
	code := s.public().code
	err := g.invoke(g.queryFunction, int(s))
	s.public().code = code
	return err
}
