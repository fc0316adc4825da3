package mpi

import (
	"context"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// A View is a sequence of elements that lie scattered in a slice, such as a column of a matrix.
// It travels as a slice of those elements would, so the other side may use a slice, or a view
// of another shape. The elements in between are neither read nor written.
//
// A view is checked against its slice when it is made, and is cheap to copy. Make it once and use
// it many times; [View.On] moves it to another slice. The zero View is empty.
// A view that names an element twice may be sent, but which value it receives is unspecified.
type View[T any] struct{ buffer datatype.Buffer }

// Strided returns the view of count blocks of length elements each, the first at the start
// of buf and each one stride elements after the last.
func Strided[T any](buf []T, count, length, stride int) (View[T], error) {
	return newView("Strided", buf, func(element *datatype.Type) (*datatype.Type, error) {
		return datatype.Vector(count, length, stride, element)
	})
}

// Indexed returns the view of the blocks buf[starts[i]:starts[i]+lengths[i]], in that order.
// If lengths is nil, every block is one element.
func Indexed[T any](buf []T, starts, lengths []int) (View[T], error) {
	return newView("Indexed", buf, func(element *datatype.Type) (*datatype.Type, error) {
		if lengths == nil {
			return datatype.IndexedBlock(1, starts, element)
		}
		return datatype.Indexed(lengths, starts, element)
	})
}

// Subarray returns the view of a box within an array of the given sizes, whose last index varies
// fastest in buf. In dimension i the box has subsizes[i] elements from index starts[i] on.
func Subarray[T any](buf []T, sizes, subsizes, starts []int) (View[T], error) {
	return newView("Subarray", buf, func(element *datatype.Type) (*datatype.Type, error) {
		return datatype.Subarray(sizes, subsizes, starts, datatype.OrderC, element)
	})
}

func newView[T any](op string, buf []T, layOut func(element *datatype.Type) (*datatype.Type, error)) (View[T], error) {
	t, err := datatype.Of[T]()
	if err == nil {
		t, err = layOut(t)
	}
	if err != nil {
		return View[T]{}, fault.In(op, "", err)
	}
	return place(op, t, buf)
}

func place[T any](op string, t *datatype.Type, buf []T) (View[T], error) {
	size := int(unsafe.Sizeof(buf[0]))
	if first, end := t.TrueLB(), t.TrueLB()+t.TrueExtent(); first < 0 || end > len(buf)*size {
		return View[T]{}, fault.In(op, "", fault.New(fault.Buffer,
			"the view reaches from index %d to %d, and the slice has length %d", first/size, end/size-1, len(buf)))
	}
	return View[T]{datatype.Buffer{Ptr: unsafe.Pointer(unsafe.SliceData(buf)), Count: 1, Type: t}}, nil
}

// On returns the view of the same positions in another slice. It takes constant time and does
// not allocate.
func (v View[T]) On(buf []T) (View[T], error) {
	if v.buffer.Count == 0 {
		return v, nil
	}
	return place("On", v.buffer.Type, buf)
}

// Len returns the number of elements in the view.
func (v View[T]) Len() int { return Count[T](Status{Bytes: v.buffer.Len()}) }

// Pack copies the view's elements to dst, as many as both have, and returns that number.
func (v View[T]) Pack(dst []T) int {
	v.buffer.Pack(bytesOf(dst), 0)
	return min(v.Len(), len(dst))
}

// Unpack copies src to the view's elements, as many as both have, and returns that number.
func (v View[T]) Unpack(src []T) int {
	v.buffer.Unpack(0, bytesOf(src))
	return min(v.Len(), len(src))
}

func bytesOf[T any](buf []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(buf))), len(buf)*int(unsafe.Sizeof(buf[0])))
}

// data describes the view to the engine, which wants a type even for no data.
func (v View[T]) data() datatype.Buffer {
	if v.buffer.Count == 0 {
		return datatype.Bytes(nil)
	}
	return v.buffer
}

// Send is [Send] for a view.
func (v View[T]) Send(ctx context.Context, c *Comm, to, tag int) error {
	if c.session.tools != nil {
		return c.observeSend(ctx, "Send", v.data(), to, tag, engine.Standard)
	}
	return c.core.Fail("Send", c.core.Send(ctx, v.data(), to, tag, engine.Standard))
}

// Ssend is [Ssend] for a view.
func (v View[T]) Ssend(ctx context.Context, c *Comm, to, tag int) error {
	if c.session.tools != nil {
		return c.observeSend(ctx, "Ssend", v.data(), to, tag, engine.Synchronous)
	}
	return c.core.Fail("Ssend", c.core.Send(ctx, v.data(), to, tag, engine.Synchronous))
}

// Bsend is [Bsend] for a view.
func (v View[T]) Bsend(c *Comm, to, tag int) error {
	if c.session.tools != nil {
		return c.observeBsend(v.data(), to, tag)
	}
	return c.core.Fail("Bsend", c.core.Bsend(&c.session.buffered, v.data(), to, tag))
}

// Isend is [Isend] for a view.
func (v View[T]) Isend(c *Comm, to, tag int) Request {
	if c.session.tools != nil {
		return c.observeIsend("Isend", v.data(), to, tag, engine.Standard)
	}
	h, err := c.core.Isend(v.data(), to, tag, engine.Standard)
	return c.request("Isend", h, err)
}

// SendInit is [SendInit] for a view.
func (v View[T]) SendInit(c *Comm, to, tag int) (Request, error) {
	h, err := c.core.SendInit(v.data(), to, tag, engine.Standard, nil)
	return Request{h}, c.core.Fail("SendInit", err)
}

// Recv is [Recv] for a view.
func (v View[T]) Recv(ctx context.Context, c *Comm, from, tag int) (Status, error) {
	if c.session.tools != nil {
		return c.observeRecv(ctx, v.data(), from, tag)
	}
	status, err := c.core.Recv(ctx, v.data(), from, tag)
	return Status(status), c.core.Fail("Recv", err)
}

// Irecv is [Irecv] for a view.
func (v View[T]) Irecv(c *Comm, from, tag int) Request {
	if c.session.tools != nil {
		return c.observeIrecv(v.data(), from, tag)
	}
	h, err := c.core.Irecv(v.data(), from, tag)
	return c.request("Irecv", h, err)
}

// RecvInit is [RecvInit] for a view.
func (v View[T]) RecvInit(c *Comm, from, tag int) (Request, error) {
	h, err := c.core.RecvInit(v.data(), from, tag)
	return Request{h}, c.core.Fail("RecvInit", err)
}

// Sendrecv is [Sendrecv] for views: it receives into v and sends src.
// They may lie in one slice, but must be the same view or share no element.
func (v View[T]) Sendrecv(ctx context.Context, c *Comm, from, recvTag int, src View[T], to, sendTag int) (Status, error) {
	if c.session.tools != nil {
		return c.observeSendrecv(ctx, &engine.Exchange{Send: src.data(), To: to, SendTag: sendTag, Recv: v.data(), From: from, RecvTag: recvTag})
	}
	status, err := c.core.Sendrecv(ctx, &engine.Exchange{
		Send: src.data(), To: to, SendTag: sendTag, Recv: v.data(), From: from, RecvTag: recvTag,
	})
	return Status(status), c.core.Fail("Sendrecv", err)
}

// Bcast is [Bcast] for a view.
func (v View[T]) Bcast(ctx context.Context, c *Comm, root int) error {
	if c.session.tools != nil {
		return c.observeCollective(ctx, "Bcast", &coll.Call{Kind: plan.Bcast, Root: root, Recv: v.data()}, v.data().Len())
	}
	return c.core.Fail("Bcast", coll.Do(ctx, c.core, &coll.Call{Kind: plan.Bcast, Root: root, Recv: v.data()}))
}

// Ibcast is [Ibcast] for a view.
func (v View[T]) Ibcast(c *Comm, root int) Request {
	h, err := coll.Start(c.core, &coll.Call{Kind: plan.Bcast, Root: root, Recv: v.data()})
	return c.request("Ibcast", h, err)
}

// BcastInit is [BcastInit] for a view.
func (v View[T]) BcastInit(c *Comm, root int) (Request, error) {
	h, err := coll.Init(c.core, &coll.Call{Kind: plan.Bcast, Root: root, Recv: v.data()})
	return Request{h}, c.core.Fail("BcastInit", err)
}
