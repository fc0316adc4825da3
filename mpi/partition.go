package mpi

import (
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// PsendInit returns a persistent send of a buffer that is cut into equal partitions, which
// goroutines may fill after the start. The message leaves when [Request.Ready] has named them all.
//
// It matches only a [PrecvInit]: the first with the first for the same ranks and tag, and so on.
func PsendInit[T any](c *Comm, buf []T, partitions, to, tag int) (Request, error) {
	return partitioned("PsendInit", c, buf, partitions, to, tag, c.core.PsendInit)
}

// PrecvInit returns the persistent receive for a [PsendInit], whose number of partitions may
// differ. It takes no wildcards.
func PrecvInit[T any](c *Comm, buf []T, partitions, from, tag int) (Request, error) {
	return partitioned("PrecvInit", c, buf, partitions, from, tag, c.core.PrecvInit)
}

func partitioned[T any](op string, c *Comm, buf []T, partitions, rank, tag int,
	create func(datatype.Buffer, int, int, int) (engine.Handle, error),
) (r Request, err error) {
	if partitions <= 0 || len(buf)%partitions != 0 {
		return r, c.core.Fail(op, fault.New(fault.Arg, "%d items do not make %d equal partitions", len(buf), partitions))
	}
	data, err := bufferOf(buf)
	if err == nil {
		r.h, err = create(data, partitions, rank, tag)
	}
	return r, c.core.Fail(op, err)
}

// Ready says that a partition of a started [PsendInit] is filled in. Any goroutine may call
// it on its own copy of the request, also while another waits.
func (r Request) Ready(partition int) error { return named("Ready", r.h.Ready(partition, partition)) }

// Arrived reports whether a partition of a [PrecvInit] may be read. The request must still be waited for.
func (r Request) Arrived(partition int) (bool, error) {
	arrived, err := r.h.Arrived(partition)
	return arrived, named("Arrived", err)
}
