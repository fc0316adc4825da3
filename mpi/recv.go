package mpi

import (
	"context"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/sys"
)

// Recv receives the oldest message from a rank, or [AnySource], with a tag, or [AnyTag].
// The message may be shorter than buf; a longer one fills buf and gives [ErrTruncate].
//
// If ctx ends, the receive is withdrawn unless a message has matched it, in which case Recv
// finishes. An error of class [ErrCanceled] means that no message was consumed.
func Recv[T any](ctx context.Context, c *Comm, buf []T, from, tag int) (Status, error) {
	var status engine.Status
	b, err := bufferOf(buf)
	if err == nil && c.session.tools != nil {
		return c.observeRecv(ctx, b, from, tag)
	}
	if err == nil {
		status, err = c.core.Recv(ctx, b, from, tag)
	}
	return Status(status), c.core.Fail("Recv", err)
}

// RecvValue receives a message of exactly one value.
func RecvValue[T any](ctx context.Context, c *Comm, from, tag int) (v T, status Status, err error) {
	err = withValue(func(cell []T) (err error) {
		status, err = Recv(ctx, c, cell, from, tag)
		if size := int(unsafe.Sizeof(v)); err == nil && status.Bytes != size && from != ProcNull {
			return fault.New(fault.Count, "rank %d sent %d bytes, and a %T has %d", status.Source, status.Bytes, *new(T), size)
		}
		v = cell[0]
		return err
	})
	return v, status, c.core.Fail("RecvValue", err)
}

// RecvAlloc receives a message of any length into a new slice.
func RecvAlloc[T any](ctx context.Context, c *Comm, from, tag int) (buf []T, status Status, err error) {
	b, err := bufferOf(buf)
	if err != nil {
		return nil, status, c.core.Fail("RecvAlloc", err)
	}
	m, err := c.Mprobe(ctx, from, tag)
	if err != nil {
		return nil, status, c.core.Fail("RecvAlloc", err)
	}
	var unfit error
	if m.Bytes > 1<<20 {
		if err := sys.CheckFits(m.Bytes); err != nil {
			unfit = fault.New(fault.NoMem, "%w", err)
		}
	}
	if unfit == nil {
		buf = make([]T, Count[T](m.Status))
		if len(buf)*b.Type.Size() != m.Bytes {
			unfit = fault.New(fault.Type, "rank %d sent %d bytes, which is not a whole number of %T", m.Source, m.Bytes, *new(T))
		}
	}
	if status, err = Mrecv(m, buf); unfit != nil {
		err = unfit
	}
	return buf, status, c.core.Fail("RecvAlloc", err)
}

// Irecv starts a [Recv]. An error surfaces in the wait.
func Irecv[T any](c *Comm, buf []T, from, tag int) Request {
	var h engine.Handle
	b, err := bufferOf(buf)
	if err == nil && c.session.tools != nil {
		return c.observeIrecv(b, from, tag)
	}
	if err == nil {
		if h, err = c.core.Irecv(b, from, tag); err == nil {
			return Request{h}
		}
	}
	return c.request("Irecv", h, err)
}

// RecvInit returns a persistent request that does an [Irecv] at each start.
func RecvInit[T any](c *Comm, buf []T, from, tag int) (r Request, err error) {
	b, err := bufferOf(buf)
	if err == nil {
		r.h, err = c.core.RecvInit(b, from, tag)
	}
	return r, c.core.Fail("RecvInit", err)
}

// Probe waits for a message that [Recv] would match, and describes it without receiving it.
// Another goroutine may receive it first; [Comm.Mprobe] rules that out.
func (c *Comm) Probe(ctx context.Context, from, tag int) (Status, error) {
	match, _, err := c.core.Probe(ctx, from, tag, true, false)
	return Status(match.Status), c.core.Fail("Probe", err)
}

// Iprobe is [Comm.Probe] without the wait.
func (c *Comm) Iprobe(from, tag int) (status Status, found bool, err error) {
	match, found, err := c.core.Probe(context.Background(), from, tag, false, false)
	return Status(match.Status), found, c.core.Fail("Iprobe", err)
}

// A Message has been taken out of matching by [Comm.Mprobe]. It must be passed, once, to
// [Mrecv] or [Imrecv].
type Message struct {
	Status
	comm  *Comm
	match engine.Match
}

// Mprobe waits for a message that [Recv] would match, and reserves it for the caller.
func (c *Comm) Mprobe(ctx context.Context, from, tag int) (Message, error) {
	match, _, err := c.core.Probe(ctx, from, tag, true, true)
	return Message{Status(match.Status), c, match}, c.core.Fail("Mprobe", err)
}

// Improbe is [Comm.Mprobe] without the wait.
func (c *Comm) Improbe(from, tag int) (m Message, found bool, err error) {
	match, found, err := c.core.Probe(context.Background(), from, tag, false, true)
	return Message{Status(match.Status), c, match}, found, c.core.Fail("Improbe", err)
}

// Mrecv receives a reserved message. It takes no context: like any receive that has been
// matched, it finishes unless the sender dies.
func Mrecv[T any](m Message, buf []T) (Status, error) {
	status, err := Imrecv(m, buf).Wait(context.Background())
	return status, m.comm.core.Fail("Mrecv", err)
}

// Imrecv starts an [Mrecv].
func Imrecv[T any](m Message, buf []T) Request {
	var h engine.Handle
	b, err := bufferOf(buf)
	if err == nil {
		h = m.comm.core.Imrecv(m.match, b)
	}
	return m.comm.request("Imrecv", h, err)
}
