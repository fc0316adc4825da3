package handler

import (
	"math"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// partitionedBuffer returns the buffer of so many partitions, each of count items.
func (t *Type) partitionedBuffer(p unsafe.Pointer, partitions, count int) (datatype.Buffer, error) {
	if count < 0 || partitions > 0 && count > math.MaxInt/partitions {
		return datatype.Buffer{}, fault.New(fault.Count, "a buffer cannot have %d partitions of %d items", partitions, count)
	}
	return t.buffer(p, max(partitions, 0)*count) // the core refuses a negative number
}

func mpiPsendInit(p unsafe.Pointer, partitions, count int, t *Type, dest, tag int, c *Comm, _ *Info) (*Request, error) {
	buf, err := t.partitionedBuffer(p, partitions, count)
	if err != nil {
		return nil, err
	}
	return c.started(c.PsendInit(buf, partitions, dest, tag))
}

func mpiPrecvInit(p unsafe.Pointer, partitions, count int, t *Type, source, tag int, c *Comm, _ *Info) (*Request, error) {
	buf, err := t.partitionedBuffer(p, partitions, count)
	if err != nil {
		return nil, err
	}
	return c.started(c.PrecvInit(buf, partitions, source, tag))
}

func mpiPready(partition int, r *Request) error { return mpiPreadyRange(partition, partition, r) }

func mpiPreadyRange(low, high int, r *Request) error {
	c := r.comm // once the last is ready, another thread may free r
	return blame(c, r.core.Ready(low, high))
}

func mpiPreadyList(_ int, partitions []int, r *Request) error {
	for _, partition := range partitions {
		if err := mpiPready(partition, r); err != nil {
			return err
		}
	}
	return nil
}

func mpiParrived(r *Request, partition int) (bool, error) {
	if r == nil {
		return true, nil
	}
	arrived, err := r.core.Arrived(partition)
	return arrived, blame(r.comm, err)
}
