package handler

import (
	"sync"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// A spread is an operand with the arrays that lay out its blocks. An array that the call
// does not have is the zero value.
type spread struct {
	operand
	counts, displs, types array
	same                  bool // one block goes to every neighbour
}

func whole(p unsafe.Pointer, count int, t *Type) spread { return spread{operand: operand{p, count, t}} }

func toAll(p unsafe.Pointer, count int, t *Type) spread {
	return spread{operand: operand{p, count, t}, same: true}
}

func counted(p unsafe.Pointer, counts, displs array, t *Type) spread {
	return spread{operand: operand{p: p, t: t}, counts: counts, displs: displs}
}

func typed(p unsafe.Pointer, counts, displs, types array) spread {
	return spread{operand: operand{p: p}, counts: counts, displs: displs, types: types}
}

// vectorPairs is reusable storage for the arrays of a call's two buffers.
var vectorPairs = sync.Pool{New: func() any { return new([2]coll.Vector) }}

// load checks the first n blocks, and copies their arrays to v.
func (s *spread) load(v *coll.Vector, n int) (buf datatype.Buffer, err error) {
	*v = coll.Vector{Counts: v.Counts[:0], Displs: v.Displs[:0], Types: v.Types[:0], Same: s.same}
	switch {
	case n == 0:
		return buf, nil
	case s.counts.width == 0:
		return s.t.buffer(s.p, s.count)
	}
	if v.Counts, err = s.counts.appendTo(v.Counts, n); err != nil {
		return buf, err
	}
	if v.Displs, err = s.displs.appendTo(v.Displs, n); err != nil {
		return buf, err
	}
	hasTypes := s.types.width != 0
	if hasTypes {
		err = s.types.check(n)
	}
	for i := 0; i < n && err == nil; i++ {
		t := s.t
		if hasTypes {
			if t = types.find(s.types.get(i)); t == nil && v.Counts[i] != 0 {
				return buf, types.invalid(s.types.get(i), s.types.element(i))
			}
		}
		if buf, err = s.block(t, v.Counts[i], v.Displs[i], i); hasTypes {
			v.Types = append(v.Types, buf.Type)
		}
	}
	if s.t != nil {
		buf.Type = s.t.Type
	}
	return datatype.Buffer{Ptr: s.p, Type: buf.Type}, err
}

// block checks block i, and returns its count and type.
func (s *spread) block(t *Type, count, displ, i int) (datatype.Buffer, error) {
	switch {
	case count == 0:
		return datatype.Bytes(nil), nil
	case count < 0:
		return datatype.Buffer{}, fault.New(fault.Count, "%s is %d", s.counts.element(i), count)
	}
	if err := t.checkUse(count); err != nil {
		return datatype.Buffer{}, err
	}
	if s.types.width == 0 {
		displ *= t.Extent()
	}
	if s.p == nil && t.Size() > 0 && displ+t.TrueLB()+min(0, (count-1)*t.Extent()) < lowestAddress {
		return datatype.Buffer{}, fault.New(fault.Buffer, "%s is %d, and its buffer is a null pointer", s.counts.element(i), count)
	}
	return datatype.Buffer{Count: count, Type: t.Type}, nil
}

// irregular runs a collective whose blocks may differ.
func (c *Comm) irregular(f form, kind plan.Kind, send, recv spread, root int) (*Request, error) {
	v, _ := vectorPairs.Get().(*[2]coll.Vector)
	defer vectorPairs.Put(v)
	call := coll.Call{Kind: kind, Root: root, SendV: &v[0], RecvV: &v[1]}
	sends, receives, err := c.blocks(&call, send.p, recv.p)
	if err == nil {
		call.Send, err = send.load(call.SendV, sends)
	}
	if err == nil {
		call.Recv, err = recv.load(call.RecvV, receives)
	}
	if err == nil && c.aliased(&call) {
		err = errAliased()
	}
	if err != nil {
		return nil, err
	}
	return c.launch(f, &call)
}

func mpiReduceScatter(f form, send, recv unsafe.Pointer, counts array, t *Type, op *Op, c *Comm) (*Request, error) {
	v, _ := vectorPairs.Get().(*[2]coll.Vector)
	defer vectorPairs.Put(v)
	call := coll.Call{Kind: plan.ReduceScatter, InPlace: send == inPlace, RecvV: &v[1]}
	var err error
	if call.Op, err = op.kernel(t); err != nil {
		return nil, err
	}
	if v[1].Counts, err = counts.appendTo(v[1].Counts[:0], c.Size()); err != nil {
		return nil, err
	}
	total := 0
	for i, count := range v[1].Counts {
		if total += count; count < 0 || total < 0 {
			return nil, fault.New(fault.Count, "%s is %d", counts.element(i), count)
		}
	}
	share := v[1].Counts[c.Rank()]
	if call.InPlace {
		send, share = recv, total
	} else if send == recv && send != nil && share > 0 {
		return nil, errAliased()
	}
	if call.Send, err = t.buffer(send, total); err != nil {
		return nil, err
	}
	if call.Recv, err = t.buffer(recv, share); err != nil {
		return nil, err
	}
	return c.launch(f, &call)
}

func mpiGatherv(f form, send unsafe.Pointer, sendCount int, sendType *Type, recv unsafe.Pointer, recvCounts, recvDispls array, recvType *Type, root int, c *Comm) (*Request, error) {
	return c.irregular(f, plan.Gatherv, whole(send, sendCount, sendType), counted(recv, recvCounts, recvDispls, recvType), root)
}

func mpiScatterv(f form, send unsafe.Pointer, sendCounts, sendDispls array, sendType *Type, recv unsafe.Pointer, recvCount int, recvType *Type, root int, c *Comm) (*Request, error) {
	return c.irregular(f, plan.Scatterv, counted(send, sendCounts, sendDispls, sendType), whole(recv, recvCount, recvType), root)
}

func mpiAllgatherv(f form, send unsafe.Pointer, sendCount int, sendType *Type, recv unsafe.Pointer, recvCounts, recvDispls array, recvType *Type, c *Comm) (*Request, error) {
	return c.irregular(f, plan.Allgatherv, whole(send, sendCount, sendType), counted(recv, recvCounts, recvDispls, recvType), 0)
}

func mpiAlltoallv(f form, send unsafe.Pointer, sendCounts, sendDispls array, sendType *Type, recv unsafe.Pointer, recvCounts, recvDispls array, recvType *Type, c *Comm) (*Request, error) {
	return c.irregular(f, plan.Alltoallv, counted(send, sendCounts, sendDispls, sendType), counted(recv, recvCounts, recvDispls, recvType), 0)
}

func mpiAlltoallw(f form, send unsafe.Pointer, sendCounts, sendDispls, sendTypes array, recv unsafe.Pointer, recvCounts, recvDispls, recvTypes array, c *Comm) (*Request, error) {
	return c.irregular(f, plan.Alltoallv, typed(send, sendCounts, sendDispls, sendTypes), typed(recv, recvCounts, recvDispls, recvTypes), 0)
}

func mpiNeighborAllgather(f form, send unsafe.Pointer, sendCount int, sendType *Type, recv unsafe.Pointer, recvCount int, recvType *Type, c *Comm) (*Request, error) {
	return c.irregular(f, plan.Neighbor, toAll(send, sendCount, sendType), whole(recv, recvCount, recvType), 0)
}

func mpiNeighborAllgatherv(f form, send unsafe.Pointer, sendCount int, sendType *Type, recv unsafe.Pointer, recvCounts, recvDispls array, recvType *Type, c *Comm) (*Request, error) {
	return c.irregular(f, plan.Neighbor, toAll(send, sendCount, sendType), counted(recv, recvCounts, recvDispls, recvType), 0)
}

func mpiNeighborAlltoallv(f form, send unsafe.Pointer, sendCounts, sendDispls array, sendType *Type, recv unsafe.Pointer, recvCounts, recvDispls array, recvType *Type, c *Comm) (*Request, error) {
	return c.irregular(f, plan.Neighbor, counted(send, sendCounts, sendDispls, sendType), counted(recv, recvCounts, recvDispls, recvType), 0)
}

func mpiNeighborAlltoallw(f form, send unsafe.Pointer, sendCounts, sendDispls, sendTypes array, recv unsafe.Pointer, recvCounts, recvDispls, recvTypes array, c *Comm) (*Request, error) {
	return c.irregular(f, plan.Neighbor, typed(send, sendCounts, sendDispls, sendTypes), typed(recv, recvCounts, recvDispls, recvTypes), 0)
}
