package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/observe"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/tool"
)

// The calls come here only if their session has tools.

func (c *Comm) observeSend(ctx context.Context, op string, b datatype.Buffer, to, tag int, mode engine.Mode) error {
	f := observe.Frame{Name: op, Comm: c.core, Sends: true, Peer: to, Tag: tag, Buffer: b, Bytes: b.Len()}
	f.Do = func() error { return c.core.Send(ctx, b, to, tag, mode) }
	return c.core.Fail(op, c.session.tools.Run(&f))
}

func (c *Comm) observeBsend(b datatype.Buffer, to, tag int) error {
	f := observe.Frame{Name: "Bsend", Comm: c.core, Sends: true, Peer: to, Tag: tag, Buffer: b, Bytes: b.Len()}
	f.Do = func() error { return c.core.Bsend(&c.session.buffered, b, to, tag) }
	return c.core.Fail("Bsend", c.session.tools.Run(&f))
}

func (c *Comm) observeRecv(ctx context.Context, b datatype.Buffer, from, tag int) (Status, error) {
	var status engine.Status
	f := observe.Frame{Name: "Recv", Comm: c.core, Peer: from, Tag: tag, Buffer: b, Bytes: b.Len()}
	f.Do = func() (err error) { status, err = c.core.Recv(ctx, b, from, tag); return err }
	err := c.core.Fail("Recv", c.session.tools.Run(&f))
	return Status(status), err
}

func (c *Comm) observeIsend(op string, b datatype.Buffer, to, tag int, mode engine.Mode) Request {
	f := observe.Frame{Name: op, Comm: c.core, Sends: true, Peer: to, Tag: tag, Buffer: b, Bytes: b.Len()}
	f.Do = func() (err error) { f.Request, err = c.core.Isend(b, to, tag, mode); return err }
	err := c.session.tools.Run(&f)
	return c.request(op, f.Request, err)
}

func (c *Comm) observeIrecv(b datatype.Buffer, from, tag int) Request {
	f := observe.Frame{Name: "Irecv", Comm: c.core, Peer: from, Tag: tag, Buffer: b, Bytes: b.Len()}
	f.Do = func() (err error) { f.Request, err = c.core.Irecv(b, from, tag); return err }
	err := c.session.tools.Run(&f)
	return c.request("Irecv", f.Request, err)
}

func (c *Comm) observeSendrecv(ctx context.Context, x *engine.Exchange) (Status, error) {
	var status engine.Status
	f := observe.Frame{Name: "Sendrecv", Comm: c.core, Sends: true, Peer: x.To, Tag: x.SendTag, Buffer: x.Send, Bytes: x.Send.Len()}
	f.Do = func() (err error) { status, err = c.core.Sendrecv(ctx, x); return err }
	err := c.core.Fail("Sendrecv", c.session.tools.Run(&f))
	return Status(status), err
}

func (c *Comm) observeCollective(ctx context.Context, op string, k *coll.Call, bytes int) error {
	f := observe.Frame{Name: op, Comm: c.core, Peer: -1, Bytes: bytes, Collective: k.Kind.String(), Root: -1, Context: ctx}
	switch k.Kind {
	case plan.Bcast, plan.Gather, plan.Gatherv, plan.Scatter, plan.Scatterv, plan.Rooted:
		f.Root = k.Root
	}
	switch k.Kind {
	case plan.Bcast:
		f.Buffer, f.Uniform = k.Recv, true
	case plan.Rooted, plan.Allreduce, plan.Scan, plan.Exscan:
		f.Buffer, f.Uniform = k.Send, true
	}
	f.Do = func() error { return coll.Do(ctx, c.core, k) }
	return c.core.Fail(op, c.session.tools.Run(&f))
}

func (c *Comm) observe(op string, bytes int, do func() error) error {
	return c.session.tools.Run(&observe.Frame{Name: op, Comm: c.core, Peer: -1, Bytes: bytes, Do: do})
}

// bytes is the size of the source, or else of the destination, before they are cut into blocks.
func (k *call) bytes() int {
	switch {
	case k.err != nil:
		return 0
	case k.Send.Count > 0:
		return k.Send.Len()
	}
	return k.Recv.Len()
}

// toolsOf returns the tools of the first request that was ever pending, or nil.
func toolsOf(reqs ...Request) *tool.Chain {
	for _, r := range reqs {
		if e := r.h.Engine(); e != nil {
			return (*tool.Chain)(e.Tools)
		}
	}
	return nil
}

func observeWait(tools *tool.Chain, op string, do func() error) error {
	return named(op, tools.Run(&observe.Frame{Name: op, Peer: -1, Do: do}))
}
