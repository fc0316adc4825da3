package coll

import (
	"math"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/topo"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// A Vector lays out the blocks of a buffer, one for each rank or neighbour.
type Vector struct {
	Counts []int            // in items; nil gives every block the buffer's Count
	Displs []int            // in extents, or with Types in bytes; nil lays the blocks end to end
	Types  []*datatype.Type // for the w forms; nil gives every block the buffer's Type
	Same   bool             // every block starts at the buffer: the send of a neighbourhood all-gather

	// Buffers, if not empty, are the blocks themselves, wherever they lie. They are staged.
	Buffers []datatype.Buffer
}

// vectors is reusable storage for the blocks of one call.
type vectors struct {
	plan.Blocks
	pieces []piece
	order  []plan.Span
}

var vectorPool = sync.Pool{New: func() any { return new(vectors) }}

func (v *vectors) release() {
	if v != nil {
		clear(v.pieces[:cap(v.pieces)])
		v.From = nil
		vectorPool.Put(v)
	}
}

func prepareVectors(c *comm.Comm, call *Call, job *engine.Job, sends, receives int, persistent bool) (v *vectors, err error) {
	v, _ = vectorPool.Get().(*vectors)
	job.Blocks = &v.Blocks
	s := &job.Shape
	if s.Kind == plan.ReduceScatter {
		return v, v.prepareShares(call, job, persistent)
	}
	if v.Send, job.Src, err = v.layOut(v.Send[:0], plan.Src, call.Send, call.SendV, sends, job, persistent); err != nil {
		return v, err
	}
	if v.Recv, job.Dst, err = v.layOut(v.Recv[:0], plan.Dst, call.Recv, call.RecvV, receives, job, persistent); err != nil {
		return v, err
	}
	if s.Kind == plan.Neighbor {
		v.address(c.Neighbors)
		return v, nil
	}
	if s.Kind == plan.Allgatherv && s.Remote == 0 {
		longest := 0
		for _, block := range v.Recv {
			s.Bytes, longest = s.Bytes+block.Len, max(longest, block.Len)
		}
		s.Lopsided = longest >= s.Bytes/2
	}
	if sends > 0 && receives > 0 && s.Remote == 0 {
		if sent, room := v.Send[min(s.Rank, sends-1)].Len, v.Recv[min(s.Rank, receives-1)].Len; sent > room {
			return v, mismatch(sent, room)
		}
	}
	return v, nil
}

// address gives the blocks their neighbours, and puts the sends in the order of their receives.
func (v *vectors) address(n *topo.Neighbors) {
	v.From, v.To, v.order = n.From, v.To[:0], v.order[:0]
	for i := range n.To {
		block := n.SendOrder(i)
		v.To, v.order = append(v.To, n.To[block]), append(v.order, v.Send[block])
	}
	v.Send, v.order = v.order, v.Send
}

// layOut appends the spans of the n blocks of a buffer, and returns their base.
func (v *vectors) layOut(spans []plan.Span, area plan.Area, buf datatype.Buffer, vec *Vector, n int, job *engine.Job, persistent bool) ([]plan.Span, unsafe.Pointer, error) {
	dense, err := v.cut(buf, vec, n)
	if err != nil {
		return spans, nil, err
	}
	offset := 0
	for _, p := range v.pieces {
		size := p.buffer.Len()
		if dense && size > 0 {
			offset = p.shift + p.buffer.Type.TrueLB()
		}
		spans = append(spans, area.Span(offset, size))
		offset += size
	}
	if dense {
		return spans, buf.Ptr, nil
	}
	st := newStage(job, persistent)
	if area == plan.Src {
		return spans, st.src.hold(v.pieces...), nil
	}
	st.readsDst = true // a block may be in place, come short, or have no neighbour
	return spans, st.dst.hold(v.pieces...), nil
}

// cut sets v.pieces to the n blocks of a buffer, and reports whether each is one run of bytes.
func (v *vectors) cut(buf datatype.Buffer, vec *Vector, n int) (dense bool, err error) {
	if vec == nil || n == 0 {
		vec = &Vector{}
	}
	for _, given := range [...]int{len(vec.Counts), len(vec.Displs), len(vec.Types), len(vec.Buffers)} {
		if given != 0 && given < n {
			return false, fault.New(fault.Arg, "%d counts, displacements or types for %d blocks", given, n)
		}
	}
	v.pieces, dense = v.pieces[:0], true
	if len(vec.Buffers) > 0 {
		for _, block := range vec.Buffers[:n] {
			v.pieces = append(v.pieces, piece{buffer: block})
		}
		return false, nil
	}
	next, total := 0, uint(0)
	for i := range n {
		p := piece{buffer: buf}
		if len(vec.Counts) > 0 {
			p.buffer.Count = vec.Counts[i]
		}
		if len(vec.Types) > 0 {
			p.buffer.Type = vec.Types[i]
		}
		if p.buffer.Count < 0 {
			return false, fault.New(fault.Count, "block %d has count %d", i, p.buffer.Count)
		}
		if t := p.buffer.Type; p.buffer.Count > 0 {
			high, size := bits.Mul(uint(p.buffer.Count), uint(t.Size()))
			if total += size; high != 0 || size|total > math.MaxInt {
				return false, fault.New(fault.Count, "block %d with count %d overflows", i, p.buffer.Count)
			}
			switch {
			case vec.Same:
			case len(vec.Displs) == 0:
				p.shift = next
				next += p.buffer.Count * t.Extent()
			case len(vec.Types) > 0:
				p.shift = vec.Displs[i]
			default:
				p.shift = vec.Displs[i] * t.Extent()
			}
			dense = dense && t.Dense()
		}
		v.pieces = append(v.pieces, p)
	}
	return dense, nil
}

// prepareShares lays out a ReduceScatter, whose blocks cut up the input.
func (v *vectors) prepareShares(call *Call, job *engine.Job, persistent bool) error {
	s := &job.Shape
	if call.RecvV == nil || len(call.RecvV.Counts) < s.Size {
		return fault.New(fault.Arg, "%d ranks need as many counts", s.Size)
	}
	if _, err := v.cut(call.Recv, &Vector{Counts: call.RecvV.Counts}, s.Size); err != nil {
		return err
	}
	input, output := call.Send, v.pieces[s.Rank].buffer
	input.Count, v.Send, v.Recv = 0, v.Send[:0], v.Recv[:0]
	for _, p := range v.pieces {
		v.Recv = append(v.Recv, plan.Dst.Span(s.Bytes, p.buffer.Len()))
		s.Bytes += p.buffer.Len()
		input.Count += p.buffer.Count
	}
	if s.InPlace {
		input.Count, output.Count = 0, input.Count
	}
	bind(job, input, output, persistent)
	return nil
}
