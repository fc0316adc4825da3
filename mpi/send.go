package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/engine"
)

// Send sends buf to a rank, and returns once buf may be used again. That may be at once, or
// only when the message is received. Messages from one goroutine to one rank on one
// communicator are matched in the order that they were sent.
//
// If ctx ends, the message is withdrawn unless its receive has begun, in which case Send
// finishes. An error of class [ErrCanceled] means that nothing was delivered.
func Send[T any](ctx context.Context, c *Comm, buf []T, to, tag int) error {
	b, err := bufferOf(buf)
	if err == nil && c.session.tools != nil {
		return c.observeSend(ctx, "Send", b, to, tag, engine.Standard)
	}
	if err == nil {
		err = c.core.Send(ctx, b, to, tag, engine.Standard)
	}
	return c.core.Fail("Send", err)
}

// Ssend is a [Send] that does not return before its receive has begun.
func Ssend[T any](ctx context.Context, c *Comm, buf []T, to, tag int) error {
	b, err := bufferOf(buf)
	if err == nil && c.session.tools != nil {
		return c.observeSend(ctx, "Ssend", b, to, tag, engine.Synchronous)
	}
	if err == nil {
		err = c.core.Send(ctx, b, to, tag, engine.Synchronous)
	}
	return c.core.Fail("Ssend", err)
}

// Bsend sends a copy of buf, and so never waits. It fails with [ErrBuffer] if the copies
// still waiting to go would exceed the session's BsendLimit.
func Bsend[T any](c *Comm, buf []T, to, tag int) error {
	b, err := bufferOf(buf)
	if err == nil && c.session.tools != nil {
		return c.observeBsend(b, to, tag)
	}
	if err == nil {
		err = c.core.Bsend(&c.session.buffered, b, to, tag)
	}
	return c.core.Fail("Bsend", err)
}

// SendValue sends one value, as a slice of one would be.
func SendValue[T any](ctx context.Context, c *Comm, v T, to, tag int) error {
	return withValue(func(cell []T) error {
		cell[0] = v
		return Send(ctx, c, cell, to, tag)
	})
}

// Isend starts a [Send]. An error surfaces in the wait.
func Isend[T any](c *Comm, buf []T, to, tag int) Request {
	return isend("Isend", c, buf, to, tag, engine.Standard)
}

// Issend starts an [Ssend].
func Issend[T any](c *Comm, buf []T, to, tag int) Request {
	return isend("Issend", c, buf, to, tag, engine.Synchronous)
}

func isend[T any](op string, c *Comm, buf []T, to, tag int, mode engine.Mode) Request {
	var h engine.Handle
	b, err := bufferOf(buf)
	if err == nil && c.session.tools != nil {
		return c.observeIsend(op, b, to, tag, mode)
	}
	if err == nil {
		if h, err = c.core.Isend(b, to, tag, mode); err == nil {
			return Request{h}
		}
	}
	return c.request(op, h, err)
}

// Ibsend is [Bsend] with a request, which is complete from the start.
func Ibsend[T any](c *Comm, buf []T, to, tag int) Request {
	return c.request("Ibsend", engine.Done(), Bsend(c, buf, to, tag))
}

// SendInit returns a persistent request that does an [Isend] at each start.
func SendInit[T any](c *Comm, buf []T, to, tag int) (Request, error) {
	return sendInit("SendInit", c, buf, to, tag, engine.Standard, nil)
}

// SsendInit returns a persistent request that does an [Issend] at each start.
func SsendInit[T any](c *Comm, buf []T, to, tag int) (Request, error) {
	return sendInit("SsendInit", c, buf, to, tag, engine.Synchronous, nil)
}

// BsendInit returns a persistent request that does a [Bsend] at each start.
func BsendInit[T any](c *Comm, buf []T, to, tag int) (Request, error) {
	return sendInit("BsendInit", c, buf, to, tag, engine.Standard, func() (*engine.Pool, error) { return &c.session.buffered, nil })
}

func sendInit[T any](op string, c *Comm, buf []T, to, tag int, mode engine.Mode, pool func() (*engine.Pool, error)) (r Request, err error) {
	b, err := bufferOf(buf)
	if err == nil {
		r.h, err = c.core.SendInit(b, to, tag, mode, pool)
	}
	return r, c.core.Fail(op, err)
}

// Sendrecv sends src to one rank and receives dst from another, or the same, without the
// risk of deadlock. If dst and src are the same slice, the message replaces what was sent.
func Sendrecv[T any](ctx context.Context, c *Comm, dst []T, from, recvTag int, src []T, to, sendTag int) (Status, error) {
	var status engine.Status
	x, err := exchangeOf(dst, from, recvTag, src, to, sendTag)
	if err == nil && c.session.tools != nil {
		return c.observeSendrecv(ctx, &x)
	}
	if err == nil {
		status, err = c.core.Sendrecv(ctx, &x)
	}
	return Status(status), c.core.Fail("Sendrecv", err)
}

// Isendrecv starts a [Sendrecv].
func Isendrecv[T any](c *Comm, dst []T, from, recvTag int, src []T, to, sendTag int) Request {
	var h engine.Handle
	x, err := exchangeOf(dst, from, recvTag, src, to, sendTag)
	if err == nil {
		h, err = c.core.Isendrecv(&x)
	}
	return c.request("Isendrecv", h, err)
}

func exchangeOf[T any](dst []T, from, recvTag int, src []T, to, sendTag int) (x engine.Exchange, err error) {
	x = engine.Exchange{To: to, From: from, SendTag: sendTag, RecvTag: recvTag}
	x.Send, _ = bufferOf(src)
	x.Recv, err = bufferOf(dst)
	return x, err
}
