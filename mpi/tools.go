package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/core/observe"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/tool"
)

// The calls come here only if their session has tools.

func (c *Comm) observeSend(ctx context.Context, op string, b datatype.Buffer, to, tag int, mode engine.Mode) error {
	f := observe.Frame{Name: op, Comm: c.core, Sends: true, Peer: to, Bytes: b.Len()}
	f.Do = func() error { return c.core.Send(ctx, b, to, tag, mode) }
	return c.core.Fail(op, c.session.tools.Run(&f))
}

func (c *Comm) observeRecv(ctx context.Context, b datatype.Buffer, from, tag int) (Status, error) {
	var status engine.Status
	err := c.observe("Recv", false, from, b.Len(), func() (err error) { status, err = c.core.Recv(ctx, b, from, tag); return err })
	return Status(status), err
}

func (c *Comm) observeIsend(op string, b datatype.Buffer, to, tag int, mode engine.Mode) Request {
	var h engine.Handle
	err := c.observe(op, true, to, b.Len(), func() (err error) { h, err = c.core.Isend(b, to, tag, mode); return err })
	return c.request(op, h, err)
}

func (c *Comm) observeIrecv(b datatype.Buffer, from, tag int) Request {
	var h engine.Handle
	err := c.observe("Irecv", false, from, b.Len(), func() (err error) { h, err = c.core.Irecv(b, from, tag); return err })
	return c.request("Irecv", h, err)
}

func (c *Comm) observeSendrecv(ctx context.Context, x *engine.Exchange) (Status, error) {
	var status engine.Status
	err := c.observe("Sendrecv", true, x.To, x.Send.Len(), func() (err error) { status, err = c.core.Sendrecv(ctx, x); return err })
	return Status(status), err
}

func (c *Comm) observe(op string, sends bool, peer, bytes int, do func() error) error {
	return c.core.Fail(op, c.session.tools.Run(&observe.Frame{Name: op, Comm: c.core, Sends: sends, Peer: peer, Bytes: bytes, Do: do}))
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
