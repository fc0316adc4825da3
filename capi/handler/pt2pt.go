package handler

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/engine"
)

// started returns the request for an operation that the core has begun, or failed to.
func (c *Comm) started(core engine.Handle, err error) (*Request, error) {
	if err != nil {
		return nil, err
	}
	return newRequest(c, core), nil
}

func send(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm, mode engine.Mode) error {
	buf, err := t.buffer(p, count)
	if err != nil {
		return err
	}
	return c.Send(forever, buf, dest, tag, mode)
}

func mpiSend(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm) error {
	return send(p, count, t, dest, tag, c, engine.Standard)
}

func mpiSsend(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm) error {
	return send(p, count, t, dest, tag, c, engine.Synchronous)
}

func isend(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm, mode engine.Mode) (*Request, error) {
	buf, err := t.buffer(p, count)
	if err != nil {
		return nil, err
	}
	return c.started(c.Isend(buf, dest, tag, mode))
}

func mpiIsend(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm) (*Request, error) {
	return isend(p, count, t, dest, tag, c, engine.Standard)
}

func mpiIssend(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm) (*Request, error) {
	return isend(p, count, t, dest, tag, c, engine.Synchronous)
}

func sendInit(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm, mode engine.Mode, pool func() (*engine.Pool, error)) (*Request, error) {
	buf, err := t.buffer(p, count)
	if err != nil {
		return nil, err
	}
	return c.started(c.SendInit(buf, dest, tag, mode, pool))
}

func mpiSendInit(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm) (*Request, error) {
	return sendInit(p, count, t, dest, tag, c, engine.Standard, nil)
}

func mpiSsendInit(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm) (*Request, error) {
	return sendInit(p, count, t, dest, tag, c, engine.Synchronous, nil)
}

func mpiRecv(p unsafe.Pointer, count int, t *Type, source, tag int, c *Comm, s status) error {
	buf, err := t.buffer(p, count)
	if err != nil {
		return err
	}
	received, err := c.Recv(forever, buf, source, tag)
	s.set(received)
	return err
}

func mpiIrecv(p unsafe.Pointer, count int, t *Type, source, tag int, c *Comm) (*Request, error) {
	buf, err := t.buffer(p, count)
	if err != nil {
		return nil, err
	}
	return c.started(c.Irecv(buf, source, tag))
}

func mpiRecvInit(p unsafe.Pointer, count int, t *Type, source, tag int, c *Comm) (*Request, error) {
	buf, err := t.buffer(p, count)
	if err != nil {
		return nil, err
	}
	return c.started(c.RecvInit(buf, source, tag))
}

func exchange(from unsafe.Pointer, sendCount int, sendType *Type, dest, sendTag int,
	into unsafe.Pointer, recvCount int, recvType *Type, source, recvTag int,
) (x engine.Exchange, err error) {
	x.To, x.SendTag, x.From, x.RecvTag = dest, sendTag, source, recvTag
	if x.Send, err = sendType.buffer(from, sendCount); err == nil {
		x.Recv, err = recvType.buffer(into, recvCount)
	}
	return x, err
}

func mpiSendrecv(from unsafe.Pointer, sendCount int, sendType *Type, dest, sendTag int,
	into unsafe.Pointer, recvCount int, recvType *Type, source, recvTag int, c *Comm, s status,
) error {
	x, err := exchange(from, sendCount, sendType, dest, sendTag, into, recvCount, recvType, source, recvTag)
	if err != nil {
		return err
	}
	received, err := c.Sendrecv(forever, &x)
	s.set(received)
	return err
}

func mpiIsendrecv(from unsafe.Pointer, sendCount int, sendType *Type, dest, sendTag int,
	into unsafe.Pointer, recvCount int, recvType *Type, source, recvTag int, c *Comm,
) (*Request, error) {
	x, err := exchange(from, sendCount, sendType, dest, sendTag, into, recvCount, recvType, source, recvTag)
	if err != nil {
		return nil, err
	}
	return c.started(c.Isendrecv(&x))
}

func mpiSendrecvReplace(p unsafe.Pointer, count int, t *Type, dest, sendTag, source, recvTag int, c *Comm, s status) error {
	return mpiSendrecv(p, count, t, dest, sendTag, p, count, t, source, recvTag, c, s)
}

func mpiIsendrecvReplace(p unsafe.Pointer, count int, t *Type, dest, sendTag, source, recvTag int, c *Comm) (*Request, error) {
	return mpiIsendrecv(p, count, t, dest, sendTag, p, count, t, source, recvTag, c)
}

// A Message has been taken out of matching by a probe.
type Message struct {
	object
	comm  *Comm
	match engine.Match
}

// noMessage is MPI_MESSAGE_NO_PROC.
var noMessage = Message{match: engine.Match{Status: comm.Nobody()}}

// probe returns the message that it finds only if it is to take it.
func probe(source, tag int, c *Comm, s status, wait, take bool) (bool, *Message, error) {
	match, found, err := c.Probe(forever, source, tag, wait, take)
	if !found {
		return false, nil, err
	}
	s.set(match.Status)
	if !take || source == stdProcNull {
		return true, &noMessage, nil
	}
	return true, &Message{comm: c, match: match}, nil
}

func mpiProbe(source, tag int, c *Comm, s status) error {
	_, _, err := probe(source, tag, c, s, true, false)
	return err
}

func mpiIprobe(source, tag int, c *Comm, s status) (bool, error) {
	found, _, err := probe(source, tag, c, s, false, false)
	return found, err
}

func mpiMprobe(source, tag int, c *Comm, s status) (*Message, error) {
	_, message, err := probe(source, tag, c, s, true, true)
	return message, err
}

func mpiImprobe(source, tag int, c *Comm, s status) (bool, *Message, error) {
	return probe(source, tag, c, s, false, true)
}

func mpiImrecv(p unsafe.Pointer, count int, t *Type, handle array) (*Request, error) {
	m, err := messages.get(handle.get(0), handle.name)
	if err != nil {
		return nil, err
	}
	buf, err := t.buffer(p, count)
	if err != nil {
		return nil, blame(m.comm, err)
	}
	messages.release(m)
	messages.put(handle.start, nil)
	if m == &noMessage {
		return newRequest(nil, engine.FromNobody()), nil
	}
	return newRequest(m.comm, m.comm.Imrecv(m.match, buf)), nil
}

func mpiMrecv(p unsafe.Pointer, count int, t *Type, handle array, s status) error {
	r, err := mpiImrecv(p, count, t, handle)
	if err != nil {
		return err
	}
	return r.wait(s, 0)
}
