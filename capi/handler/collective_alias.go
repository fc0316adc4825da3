package handler

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
)

func errAliased() error {
	return fault.New(fault.Buffer, "sendbuf and recvbuf are the same; pass MPI_IN_PLACE for one of them")
}

// aliased reports whether a call that only moves data would send this rank's own block onto
// itself. That is the usual way to forget MPI_IN_PLACE; other overlaps go unnoticed.
func (c *Comm) aliased(call *coll.Call) bool {
	if call.InPlace || c.Remote != nil {
		return false
	}
	from, to, rank := call.Send, call.Recv, c.Rank()
	switch call.Kind {
	case plan.Gather, plan.Allgather, plan.Gatherv, plan.Allgatherv:
		to = blockOf(to, call.RecvV, rank)
	case plan.Scatter, plan.Scatterv:
		from = blockOf(from, call.SendV, rank)
	case plan.Alltoall, plan.Alltoallv:
		from, to = blockOf(from, call.SendV, rank), blockOf(to, call.RecvV, rank)
	default:
		return false
	}
	return from == to && from.Len() > 0
}

// blockOf returns a block of a buffer whose layout is v, or regular if that is nil. The
// block is empty if the buffer is unused or at MPI_BOTTOM.
func blockOf(buf datatype.Buffer, v *coll.Vector, i int) datatype.Buffer {
	switch {
	case buf.Ptr == nil || v != nil && (len(v.Counts) == 0 || v.Counts[i] == 0):
		return datatype.Buffer{}
	case v == nil:
		buf.Ptr = unsafe.Add(buf.Ptr, i*buf.Count*buf.Type.Extent())
	case len(v.Types) > 0:
		buf = datatype.Buffer{Ptr: unsafe.Add(buf.Ptr, v.Displs[i]), Count: v.Counts[i], Type: v.Types[i]}
	default:
		buf.Ptr, buf.Count = unsafe.Add(buf.Ptr, v.Displs[i]*buf.Type.Extent()), v.Counts[i]
	}
	return buf
}
