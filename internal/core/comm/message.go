package comm

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// ordinary reports whether a call names a real rank and tag. It is the only check on the
// fast path; checkSend and checkRecv sort out the rest.
func (c *Comm) ordinary(rank, tag int) bool {
	return uint(rank) < c.peers && uint(tag) <= MaxTag && !c.closed.Load()
}

func (c *Comm) checkSend(to, tag int) error {
	switch {
	case c.closed.Load():
		return errClosed()
	case uint(to) >= c.peers && to != ProcNull:
		return fault.New(fault.Rank, "rank %d is not between 0 and %d", to, c.peers-1)
	case uint(tag) > MaxTag:
		return fault.New(fault.Tag, "tag %d is not between 0 and %d", tag, MaxTag)
	}
	return nil
}

func (c *Comm) checkRecv(from, tag int) error {
	if from == AnySource {
		from = 0
	}
	if tag == AnyTag {
		tag = 0
	}
	return c.checkSend(from, tag)
}

// Nobody is the status of a receive from ProcNull.
func Nobody() engine.Status { return engine.Status{Source: ProcNull, Tag: AnyTag} }

// Send sends a message.
func (c *Comm) Send(ctx context.Context, buf datatype.Buffer, to, tag int, mode engine.Mode) error {
	if !c.ordinary(to, tag) {
		return c.checkSend(to, tag)
	}
	return c.Engine.Send(ctx, &c.messages, buf, to, tag, mode)
}

// Isend starts to send a message.
func (c *Comm) Isend(buf datatype.Buffer, to, tag int, mode engine.Mode) (engine.Handle, error) {
	if !c.ordinary(to, tag) {
		return engine.Done(), c.checkSend(to, tag)
	}
	return c.Engine.Isend(&c.messages, buf, to, tag, mode), nil
}

// Bsend sends a copy of a message, which is charged to the pool until it has gone.
func (c *Comm) Bsend(pool *engine.Pool, buf datatype.Buffer, to, tag int) error {
	if !c.ordinary(to, tag) {
		return c.checkSend(to, tag)
	}
	return c.Engine.Bsend(pool, &c.messages, buf, to, tag)
}

// SendInit returns a persistent send, which is buffered if pool is not nil.
func (c *Comm) SendInit(buf datatype.Buffer, to, tag int, mode engine.Mode, pool func() (*engine.Pool, error)) (engine.Handle, error) {
	if err := c.checkSend(to, tag); err != nil {
		return engine.Handle{}, err
	}
	return c.Engine.SendInit(&c.messages, buf, to, tag, mode, pool), nil
}

// Recv receives a message.
func (c *Comm) Recv(ctx context.Context, buf datatype.Buffer, from, tag int) (engine.Status, error) {
	if !c.ordinary(from, tag) {
		if err := c.checkRecv(from, tag); err != nil || from == ProcNull {
			return Nobody(), err
		}
	}
	return c.Engine.Recv(ctx, &c.messages, buf, from, tag)
}

// Irecv starts to receive a message.
func (c *Comm) Irecv(buf datatype.Buffer, from, tag int) (engine.Handle, error) {
	if !c.ordinary(from, tag) {
		if err := c.checkRecv(from, tag); err != nil || from == ProcNull {
			return engine.FromNobody(), err
		}
	}
	return c.Engine.Irecv(&c.messages, buf, from, tag), nil
}

// RecvInit returns a persistent receive.
func (c *Comm) RecvInit(buf datatype.Buffer, from, tag int) (engine.Handle, error) {
	if err := c.checkRecv(from, tag); err != nil {
		return engine.Handle{}, err
	}
	return c.Engine.RecvInit(&c.messages, buf, from, tag), nil
}

// Sendrecv sends and receives together. If the two buffers are the same, what is sent is
// replaced by what is received.
func (c *Comm) Sendrecv(ctx context.Context, x *engine.Exchange) (engine.Status, error) {
	if err := c.prepare(x); err != nil {
		return Nobody(), err
	}
	return c.Engine.Sendrecv(ctx, &c.messages, x)
}

// Isendrecv starts a Sendrecv.
func (c *Comm) Isendrecv(x *engine.Exchange) (engine.Handle, error) {
	if err := c.prepare(x); err != nil {
		return engine.Handle{}, err
	}
	return c.Engine.Isendrecv(&c.messages, x), nil
}

func (c *Comm) prepare(x *engine.Exchange) error {
	if !c.ordinary(x.To, x.SendTag) || !c.ordinary(x.From, x.RecvTag) {
		if err := c.checkSend(x.To, x.SendTag); err != nil {
			return err
		}
		if err := c.checkRecv(x.From, x.RecvTag); err != nil || x.To == ProcNull || x.From == ProcNull {
			return err
		}
	}
	if x.Send.Ptr == x.Recv.Ptr && x.Send.Type == x.Recv.Type && x.Send.Count > 0 {
		packed := make([]byte, x.Send.Len())
		x.Send.Pack(packed, 0)
		x.Send = datatype.Bytes(packed)
	}
	return nil
}

// Probe looks for a message; see engine.Engine.Probe. ProcNull gives a match with no message.
func (c *Comm) Probe(ctx context.Context, from, tag int, wait, take bool) (match engine.Match, found bool, err error) {
	if err := c.checkRecv(from, tag); err != nil || from == ProcNull {
		return engine.Match{Status: Nobody()}, err == nil, err
	}
	return c.Engine.Probe(ctx, &c.messages, from, tag, wait, take)
}

// Imrecv starts to receive a message that Probe has taken.
func (c *Comm) Imrecv(match engine.Match, buf datatype.Buffer) engine.Handle {
	if match.Source == ProcNull {
		return engine.FromNobody()
	}
	return c.Engine.Imrecv(match, buf)
}
