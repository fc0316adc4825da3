package handler

import (
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A status points to an MPI_Status, or to an array of them. It is 0 if the program
// ignores it; its methods that write then do nothing.
type status address

// status checks the argument called name.
func (a address) status(mayBeIgnored bool, name string) (status, error) {
	switch {
	case a > 1:
		return status(a), nil
	case a != abi.statusIgnore:
		return 0, nullPointer(name)
	case !mayBeIgnored:
		return 0, fault.New(fault.Arg, "%s is MPI_STATUS_IGNORE", name)
	}
	return 0, nil
}

// statuses converts an array, which may be a null pointer when it is empty.
func (a address) statuses() status {
	if a == abi.statusIgnore {
		return 0
	}
	return status(a)
}

// at returns element i of an array.
func (s status) at(i int) status {
	if s == 0 {
		return 0
	}
	return s + status(i*abi.statusSize)
}

type publicStatus struct{ source, tag, code int32 }

// privateStatus holds the size in bytes, with the cancelled flag below its high bits.
// libmpi/answers.h reads it too.
type privateStatus struct{ low, highAndCancelled uint32 }

func (s status) public() *publicStatus {
	return (*publicStatus)((address(s) + address(abi.statusPublic)).pointer())
}

func (s status) private() *privateStatus {
	return (*privateStatus)((address(s) + address(abi.statusPrivate)).pointer())
}

// set describes a message. It leaves MPI_ERROR alone, as the standard asks.
func (s status) set(from engine.Status) {
	if s != 0 {
		public := s.public()
		public.source, public.tag = int32(sourceValues.out(from.Source)), int32(anytagValues.out(from.Tag))
		s.setPrivate(from.Bytes, from.Canceled)
	}
}

// setEmpty gives the status of the null request.
func (s status) setEmpty() {
	s.set(engine.Empty())
	s.setCode(stdSuccess)
}

// bytes returns the size of the message.
func (s status) bytes() int {
	p := s.private()
	return int(p.low) | int(p.highAndCancelled>>1)<<32
}

func (s status) cancelled() bool { return s.private().highAndCancelled&1 != 0 }

func (s status) setPrivate(bytes int, cancelled bool) {
	*s.private() = privateStatus{uint32(bytes), uint32(bytes>>32<<1 | number(cancelled))}
}

// setBytes sets the size of the message.
func (s status) setBytes(bytes int) { s.setPrivate(bytes, s.cancelled()) }

// setCode sets MPI_ERROR.
func (s status) setCode(code int) {
	if s != 0 {
		s.public().code = int32(code)
	}
}

func mpiStatusSetCancelled(s status, flag bool) error {
	s.setPrivate(s.bytes(), flag)
	return nil
}

func mpiTestCancelled(s status) (bool, error) { return s.cancelled(), nil }
