package mpi

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
)

// The special ranks and tags.
const (
	AnySource = comm.AnySource // receives from any rank
	AnyTag    = comm.AnyTag    // receives whatever the tag
	ProcNull  = comm.ProcNull  // a rank with which every exchange completes at once and moves nothing
	MaxTag    = comm.MaxTag    // tags run from 0 to this
)

// A Comm is a communicator: an ordered group of ranks with a space of messages of its own.
// It is safe for use from any goroutine, but all ranks must make its collective calls in
// the same order: give each goroutine that makes such calls a duplicate.
type Comm struct {
	core    *comm.Comm
	session *Session
}

// wrap returns a communicator of the same session, or nil if core is nil.
func (c *Comm) wrap(core *comm.Comm) *Comm {
	if core == nil {
		return nil
	}
	return &Comm{core, c.session}
}

// Rank returns this process's rank, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.core.Rank() }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.core.Size() }

// Session returns the session that the communicator belongs to.
func (c *Comm) Session() *Session { return c.session }

// Name returns what errors call the communicator.
func (c *Comm) Name() string { return c.core.Name() }

// SetName changes what errors call the communicator, on this rank.
func (c *Comm) SetName(name string) { c.core.SetName(name) }

// Close frees the communicator. It waits for nobody, and pending operations go on.
func (c *Comm) Close() error { return c.core.Fail("Close", c.core.Close()) }

// request returns the request of a call that has started, or has failed to.
func (c *Comm) request(op string, h engine.Handle, err error) Request {
	if err != nil {
		h = c.core.Engine.Failed(c.core.Fail(op, err))
	}
	return Request{h}
}

// bufferOf describes a slice to the engine.
func bufferOf[T any](buf []T) (datatype.Buffer, error) {
	t, err := datatype.Of[T]()
	return datatype.Buffer{Ptr: unsafe.Pointer(unsafe.SliceData(buf)), Count: len(buf), Type: t}, err
}
