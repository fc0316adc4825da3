package mpi

import (
	"context"
	"slices"
	"sync"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// A Layout says where the block of each rank, or neighbour, lies in a slice. Block i has
// Counts[i] elements, from index Displs[i] on. With no Displs, the blocks lie end to end.
// The blocks of a destination must overlap neither each other nor those of the source.
// A call does not keep its Layout, even if it is nonblocking or persistent.
type Layout struct{ Counts, Displs []int }

// A call is the arguments of a collective. Its buffers are whole slices, until fit has
// checked their lengths and cut them into blocks.
type call struct {
	coll.Call
	err   error
	views bool // the blocks are views, which were checked when they were made
}

var vectors = sync.Pool{New: func() any { return new(coll.Vector) }}

// movement fills in a call that only moves data.
func movement[T any](k *call, kind plan.Kind, dst, src []T, root int) *call {
	t, err := datatype.Of[T]()
	k.Kind, k.Root, k.err = kind, root, err
	k.Recv = datatype.Buffer{Ptr: unsafe.Pointer(unsafe.SliceData(dst)), Count: len(dst), Type: t}
	k.Send = datatype.Buffer{Ptr: unsafe.Pointer(unsafe.SliceData(src)), Count: len(src), Type: t}
	return k
}

func reduction[T any](k *call, kind plan.Kind, dst, src []T, op Op[T], root int) *call {
	if movement(k, kind, dst, src, root); k.err == nil {
		k.Op, k.err = op.kernel(k.Send.Type)
	}
	return k
}

func vectorOf(v coll.Vector) *coll.Vector {
	p, _ := vectors.Get().(*coll.Vector)
	*p = v
	return p
}

// into gives the destination a layout.
func (k *call) into(l Layout) *call {
	k.RecvV = vectorOf(coll.Vector{Counts: l.Counts, Displs: l.Displs})
	return k
}

// from gives the source a layout.
func (k *call) from(l Layout) *call {
	k.SendV = vectorOf(coll.Vector{Counts: l.Counts, Displs: l.Displs})
	return k
}

// fromAll sends the whole source to every neighbour.
func (k *call) fromAll() *call {
	k.SendV = vectorOf(coll.Vector{Same: true})
	return k
}

// scattered fills in a call whose blocks are views.
func scattered[T any](k *call, kind plan.Kind, dst, src []View[T]) *call {
	blocks := func(views []View[T]) *coll.Vector {
		return vectorOf(coll.Vector{Buffers: unsafe.Slice((*datatype.Buffer)(unsafe.Pointer(unsafe.SliceData(views))), len(views))})
	}
	k.Kind, k.SendV, k.RecvV, k.views = kind, blocks(src), blocks(dst), true
	return k
}

func (k *call) release() {
	for _, v := range [...]*coll.Vector{k.SendV, k.RecvV} {
		if v != nil {
			*v = coll.Vector{}
			vectors.Put(v)
		}
	}
}

// run, start and persist are the three forms of every collective.
func (c *Comm) run(ctx context.Context, op string, k *call) error {
	size := 0
	if c.session.tools != nil {
		size = k.bytes()
	}
	err := k.fit(c)
	if err == nil && c.session.tools != nil {
		err = c.observeCollective(ctx, op, &k.Call, size)
	} else if err == nil {
		err = coll.Do(ctx, c.core, &k.Call)
	}
	k.release()
	return c.core.Fail(op, err)
}

func (c *Comm) start(op string, k *call) Request {
	var h engine.Handle
	size := k.bytes()
	err := k.fit(c)
	if err == nil && c.session.tools != nil {
		err = c.observe(op, size, func() (err error) { h, err = coll.Start(c.core, &k.Call); return err })
	} else if err == nil {
		h, err = coll.Start(c.core, &k.Call)
	}
	k.release()
	return c.request(op, h, err)
}

func (c *Comm) persist(op string, k *call) (Request, error) {
	var h engine.Handle
	err := k.fit(c)
	if err == nil {
		h, err = coll.Init(c.core, &k.Call)
	}
	k.release()
	return Request{h}, c.core.Fail(op, err)
}

// fit makes sure that the call stays within its slices, and finds whether it is in place.
func (k *call) fit(c *Comm) error {
	if k.err != nil || k.Kind == plan.Bcast {
		return k.err
	}
	if k.Kind == plan.ReduceScatter || k.Kind == plan.ReduceScatterBlock {
		return k.fitShares(c)
	}
	if k.Kind == plan.Allreduce && k.Send.Count == k.Recv.Count && k.Send.Ptr != k.Recv.Ptr {
		return checkApart(k.Recv, k.Send) // the commonest of all, and often tiny
	}
	sends, receives, err := coll.Blocks(c.core, &k.Call)
	if err != nil {
		return err
	}
	if k.views {
		if len(k.SendV.Buffers) != sends || len(k.RecvV.Buffers) != receives {
			return fault.New(fault.Arg, "src has %d views and dst %d, for %d and %d ranks", len(k.SendV.Buffers), len(k.RecvV.Buffers), sends, receives)
		}
		return nil
	}
	src, dst := k.Send, k.Recv
	both := sends > 0 && receives > 0
	equal := both && src.Count > 0 && src.Ptr == dst.Ptr && src.Count == dst.Count
	if equal && k.worksInPlace() {
		k.InPlace = true
		if k.Kind == plan.Scatter || k.Kind == plan.Scatterv {
			return cut("src", &k.Send, k.SendV, sends)
		}
		return cut("dst", &k.Recv, k.RecvV, receives)
	}
	if err := cut("src", &k.Send, k.SendV, sends); err != nil {
		return err
	}
	if err := cut("dst", &k.Recv, k.RecvV, receives); err != nil {
		return err
	}
	if !both {
		return nil
	}
	if c.core.Remote != nil && k.Op != nil || c.core.Remote == nil && k.Kind != plan.Neighbor {
		sent, room := blockOf(k.Send, k.SendV, c.Rank(), sends), blockOf(k.Recv, k.RecvV, c.Rank(), receives)
		if sent.Count != room.Count {
			return fault.New(fault.Count, "src has %d elements and dst %d, so this rank's block has %d in one and %d in the other",
				src.Count, dst.Count, sent.Count, room.Count)
		}
		if k.InPlace = sends != receives && sent.Count > 0 && sent.Ptr == room.Ptr; k.InPlace {
			return nil
		}
	}
	if !k.Kind.Irregular() || k.Kind == plan.Neighbor && k.RecvV == nil {
		return checkApart(dst, src)
	}
	return nil
}

// worksInPlace reports whether equal slices mean in place. The blocks of an all-to-all may
// also be different parts of one slice.
func (k *call) worksInPlace() bool {
	if k.Kind == plan.Alltoallv {
		return slices.Equal(k.SendV.Counts, k.RecvV.Counts) && slices.Equal(k.SendV.Displs, k.RecvV.Displs)
	}
	return k.Kind != plan.Neighbor
}

// fitShares is fit for the reduce-scatters.
func (k *call) fitShares(c *Comm) error {
	src, dst := k.Send, k.Recv
	if err := cut("src", &k.Send, k.RecvV, c.Size()); err != nil {
		return err
	}
	if k.RecvV != nil {
		last := c.Size() - 1
		if total := offsetOf(k.RecvV, last) + k.RecvV.Counts[last]; total != src.Count {
			return fault.New(fault.Count, "src has %d elements, and the counts add up to %d", src.Count, total)
		}
	}
	k.Recv.Count = blockOf(k.Send, k.RecvV, c.Rank(), c.Size()).Count
	k.InPlace = dst.Count > 0 && dst.Ptr == src.Ptr
	switch {
	case dst.Count != k.Recv.Count && (!k.InPlace || dst.Count != src.Count):
		return fault.New(fault.Count, "dst has %d elements, and this rank's share is %d", dst.Count, k.Recv.Count)
	case k.InPlace:
		return nil
	}
	return checkApart(dst, src)
}

// cut checks that a slice holds n blocks: those of v, or else equal ones, whose length
// then replaces its Count.
func cut(name string, buf *datatype.Buffer, v *coll.Vector, n int) error {
	switch {
	case n == 0 || v == nil && n == 1 || v != nil && v.Same:
	case v != nil:
		return checkLayout(name, buf.Count, v, n)
	case buf.Count%n != 0:
		return fault.New(fault.Count, "%s has %d elements, which do not make %d equal blocks", name, buf.Count, n)
	default:
		buf.Count /= n
	}
	return nil
}

func checkLayout(name string, length int, v *coll.Vector, n int) error {
	if len(v.Counts) != n || len(v.Displs) != 0 && len(v.Displs) != n {
		return fault.New(fault.Arg, "%s has %d blocks, but %d counts and %d displacements", name, n, len(v.Counts), len(v.Displs))
	}
	start := 0
	for i, count := range v.Counts {
		if len(v.Displs) > 0 {
			start = v.Displs[i]
		}
		if count < 0 || count > 0 && (start < 0 || count > length-start) {
			return fault.New(fault.Count, "block %d, of %d elements from index %d, is not within the %d of %s", i, count, start, length, name)
		}
		start += count
	}
	return nil
}

// blockOf returns a rank's block of a buffer that has been cut into n.
func blockOf(buf datatype.Buffer, v *coll.Vector, rank, n int) datatype.Buffer {
	start := 0
	switch {
	case v != nil:
		start, buf.Count = offsetOf(v, rank), v.Counts[rank]
	case n > 1:
		start = rank * buf.Count
	}
	if buf.Count > 0 {
		buf.Ptr = unsafe.Add(buf.Ptr, start*buf.Type.Size())
	}
	return buf
}

func offsetOf(v *coll.Vector, block int) (offset int) {
	if len(v.Displs) > 0 {
		return v.Displs[block]
	}
	for _, count := range v.Counts[:block] {
		offset += count
	}
	return offset
}

func checkApart(dst, src datatype.Buffer) error {
	d, s := uintptr(dst.Ptr), uintptr(src.Ptr)
	if max(d, s) < min(d+uintptr(dst.Len()), s+uintptr(src.Len())) {
		return fault.New(fault.Buffer, "dst and src overlap, but not in a way that means in place")
	}
	return nil
}
