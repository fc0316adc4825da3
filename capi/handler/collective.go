package handler

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// An operand is a buffer of a collective, as the program gave it. Nothing about it is
// checked unless the standard makes it significant on this rank.
type operand struct {
	p     unsafe.Pointer
	count int
	t     *Type
}

// launch runs a collective in one of its forms.
func (c *Comm) launch(f form, call *coll.Call) (*Request, error) {
	switch f {
	case nonblocking:
		return c.started(coll.Start(c.Comm, call))
	case persistent:
		return c.started(coll.Init(c.Comm, call))
	default:
		return nil, coll.Do(forever, c.Comm, call)
	}
}

// blocks notes whether the call is in place, and returns how many blocks its buffers hold.
func (c *Comm) blocks(call *coll.Call, send, recv unsafe.Pointer) (sends, receives int, err error) {
	// On these ranks of an intercommunicator, the buffer that may say so is ignored.
	ignored := call.Root == comm.Root || call.Root == comm.ProcNull
	call.InPlace = (send == inPlace || recv == inPlace) && !ignored
	return coll.Blocks(c.Comm, call)
}

// regular runs a collective whose blocks are equal. A reduction has an op.
func (c *Comm) regular(f form, call *coll.Call, send, recv operand, op *Op, reduces bool) (*Request, error) {
	sends, receives, err := c.blocks(call, send.p, recv.p)
	if err == nil && reduces && sends+receives > 0 {
		call.Op, err = op.kernel(send.t)
	}
	if err == nil && sends > 0 {
		call.Send, err = send.t.buffer(send.p, send.count)
	}
	if err == nil && receives > 0 {
		call.Recv, err = recv.t.buffer(recv.p, recv.count)
	}
	if err == nil && (reduces && call.Send == call.Recv && call.Send.Len() > 0 || !reduces && c.aliased(call)) {
		err = errAliased()
	}
	if err != nil {
		return nil, err
	}
	return c.launch(f, call)
}

func (c *Comm) move(f form, kind plan.Kind, send, recv operand, root int) (*Request, error) {
	return c.regular(f, &coll.Call{Kind: kind, Root: root}, send, recv, nil, false)
}

func (c *Comm) combine(f form, kind plan.Kind, send, recv unsafe.Pointer, count int, t *Type, op *Op, root int) (*Request, error) {
	return c.regular(f, &coll.Call{Kind: kind, Root: root}, operand{send, count, t}, operand{recv, count, t}, op, true)
}

func mpiBarrier(f form, c *Comm) (*Request, error) {
	return c.launch(f, &coll.Call{Kind: plan.Barrier})
}

func mpiBcast(f form, p unsafe.Pointer, count int, t *Type, root int, c *Comm) (*Request, error) {
	return c.move(f, plan.Bcast, operand{}, operand{p, count, t}, root)
}

func mpiGather(f form, send unsafe.Pointer, sendCount int, sendType *Type, recv unsafe.Pointer, recvCount int, recvType *Type, root int, c *Comm) (*Request, error) {
	return c.move(f, plan.Gather, operand{send, sendCount, sendType}, operand{recv, recvCount, recvType}, root)
}

func mpiScatter(f form, send unsafe.Pointer, sendCount int, sendType *Type, recv unsafe.Pointer, recvCount int, recvType *Type, root int, c *Comm) (*Request, error) {
	return c.move(f, plan.Scatter, operand{send, sendCount, sendType}, operand{recv, recvCount, recvType}, root)
}

func mpiAllgather(f form, send unsafe.Pointer, sendCount int, sendType *Type, recv unsafe.Pointer, recvCount int, recvType *Type, c *Comm) (*Request, error) {
	return c.move(f, plan.Allgather, operand{send, sendCount, sendType}, operand{recv, recvCount, recvType}, 0)
}

func mpiAlltoall(f form, send unsafe.Pointer, sendCount int, sendType *Type, recv unsafe.Pointer, recvCount int, recvType *Type, c *Comm) (*Request, error) {
	return c.move(f, plan.Alltoall, operand{send, sendCount, sendType}, operand{recv, recvCount, recvType}, 0)
}

func mpiReduce(f form, send, recv unsafe.Pointer, count int, t *Type, op *Op, root int, c *Comm) (*Request, error) {
	return c.combine(f, plan.Rooted, send, recv, count, t, op, root)
}

func mpiAllreduce(f form, send, recv unsafe.Pointer, count int, t *Type, op *Op, c *Comm) (*Request, error) {
	return c.combine(f, plan.Allreduce, send, recv, count, t, op, 0)
}

func mpiReduceScatterBlock(f form, send, recv unsafe.Pointer, count int, t *Type, op *Op, c *Comm) (*Request, error) {
	return c.combine(f, plan.ReduceScatterBlock, send, recv, count, t, op, 0)
}

func mpiScan(f form, send, recv unsafe.Pointer, count int, t *Type, op *Op, c *Comm) (*Request, error) {
	return c.combine(f, plan.Scan, send, recv, count, t, op, 0)
}

func mpiExscan(f form, send, recv unsafe.Pointer, count int, t *Type, op *Op, c *Comm) (*Request, error) {
	return c.combine(f, plan.Exscan, send, recv, count, t, op, 0)
}

func mpiNeighborAlltoall(f form, send unsafe.Pointer, sendCount int, sendType *Type, recv unsafe.Pointer, recvCount int, recvType *Type, c *Comm) (*Request, error) {
	return c.move(f, plan.Neighbor, operand{send, sendCount, sendType}, operand{recv, recvCount, recvType}, 0)
}
