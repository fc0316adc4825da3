package handler

import (
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A sendBuffer is where the process, a session or a communicator may attach memory for
// buffered sends. The engine keeps the copies itself, so the memory only sets their limit.
type sendBuffer struct{ attached atomic.Pointer[attachment] }

type attachment struct {
	start  address
	size   int
	pool   engine.Pool
	engine *engine.Engine
}

// processBuffer is the one of MPI_Buffer_attach.
var processBuffer sendBuffer

func (b *sendBuffer) attach(s *Session, start address, size int) error {
	core, err := s.membership()
	if err != nil {
		return err
	}
	a := &attachment{start: start, engine: core.Engine}
	if start != abi.bufferAutomatic {
		if size < 0 {
			return fault.New(fault.Arg, "size is %d", size)
		}
		a.size, a.pool.Limit = size, max(size, 1) // a limit of 0 is none
	}
	if !b.attached.CompareAndSwap(nil, a) {
		return fault.New(fault.Buffer, "a buffer is attached already")
	}
	return nil
}

// detach gives a null pointer if nothing is attached.
func (b *sendBuffer) detach() (address, int, error) {
	err := b.flush()
	if a := b.attached.Swap(nil); a != nil {
		return a.start, a.size, err
	}
	return 0, 0, nil
}

// emptied returns a request that completes when all buffered messages have gone.
func (b *sendBuffer) emptied() engine.Handle {
	if a := b.attached.Load(); a != nil {
		return a.engine.Flush(&a.pool)
	}
	return engine.Done()
}

func (b *sendBuffer) flush() error {
	emptied := b.emptied()
	_, err := emptied.Wait(forever)
	return err
}

// pool returns the account of the nearest buffer that is attached.
func (c *Comm) pool() (*engine.Pool, error) {
	a := c.sendBuffer.attached.Load()
	if a == nil && c.session != nil {
		a = c.session.sendBuffer.attached.Load()
	}
	if a == nil {
		a = processBuffer.attached.Load()
	}
	if a == nil {
		return nil, fault.New(fault.Buffer, "no buffer is attached for buffered sends")
	}
	return &a.pool, nil
}

func mpiBsend(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm) error {
	buf, err := t.buffer(p, count)
	if err != nil {
		return err
	}
	pool, err := c.pool()
	if err != nil && dest != stdProcNull {
		return err
	}
	return c.Bsend(pool, buf, dest, tag)
}

func mpiIbsend(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm) (*Request, error) {
	return c.started(engine.Done(), mpiBsend(p, count, t, dest, tag, c))
}

func mpiBsendInit(p unsafe.Pointer, count int, t *Type, dest, tag int, c *Comm) (*Request, error) {
	return sendInit(p, count, t, dest, tag, c, engine.Standard, c.pool)
}

func mpiBufferAttach(start address, size int) error { return processBuffer.attach(nil, start, size) }
func mpiBufferDetach() (address, int, error)        { return processBuffer.detach() }
func mpiBufferFlush() error                         { return processBuffer.flush() }
func mpiBufferIflush() (*Request, error)            { return newRequest(nil, processBuffer.emptied()), nil }

func mpiCommAttachBuffer(c *Comm, start address, size int) error {
	return c.sendBuffer.attach(c.session, start, size)
}
func mpiCommDetachBuffer(c *Comm) (address, int, error) { return c.sendBuffer.detach() }
func mpiCommFlushBuffer(c *Comm) error                  { return c.sendBuffer.flush() }
func mpiCommIflushBuffer(c *Comm) (*Request, error) {
	return newRequest(c, c.sendBuffer.emptied()), nil
}

func mpiSessionAttachBuffer(s *Session, start address, size int) error {
	return s.sendBuffer.attach(s, start, size)
}
func mpiSessionDetachBuffer(s *Session) (address, int, error) { return s.sendBuffer.detach() }
func mpiSessionFlushBuffer(s *Session) error                  { return s.sendBuffer.flush() }
func mpiSessionIflushBuffer(s *Session) (*Request, error) {
	return newRequest(nil, s.sendBuffer.emptied()), nil
}
