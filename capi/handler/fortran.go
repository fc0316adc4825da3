package handler

import (
	"bytes"
	"sync"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/info"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// fortran is what a Fortran layer has announced about its compiler. It does so once.
var fortran struct {
	sync.Mutex
	info     *info.Info
	logicals map[int][2][]byte // the bits of .TRUE. and .FALSE., by size
}

func mpiAbiGetInfo() (*Info, error) {
	return newInfo(
		info.Pair{Key: "mpi_aint_size", Value: "8"},
		info.Pair{Key: "mpi_count_size", Value: "8"},
		info.Pair{Key: "mpi_offset_size", Value: "8"},
	), nil
}

func mpiAbiSetFortranInfo(in *Info) error {
	fortran.Lock()
	defer fortran.Unlock()
	if fortran.info != nil {
		return fault.New(fault.ABI, "the Fortran compiler has been described before")
	}
	for key, size := range map[string]string{
		"mpi_logical_size": "4", "mpi_integer_size": "4", "mpi_real_size": "4", "mpi_double_precision_size": "8",
	} {
		if given, ok := in.Get(key); ok && given != size {
			return fault.New(fault.ABI, "%s is %s, and only %s is supported", key, given, size)
		}
	}
	fortran.info = in.Dup()
	return nil
}

func mpiAbiGetFortranInfo() (*Info, error) {
	fortran.Lock()
	defer fortran.Unlock()
	if fortran.info == nil {
		return nil, nil
	}
	return &Info{Info: fortran.info.Dup()}, nil
}

// logicals returns the program's two variables.
func logicals(size int, yes, no address) (pair [2][]byte, err error) {
	switch {
	case size <= 0 || size > 16 || size&(size-1) != 0:
		return pair, fault.New(fault.Arg, "logical_size is %d", size)
	case yes == 0 || no == 0:
		return pair, nullPointer("logical_true or logical_false")
	}
	return [2][]byte{unsafe.Slice((*byte)(yes.pointer()), size), unsafe.Slice((*byte)(no.pointer()), size)}, nil
}

func mpiAbiSetFortranBooleans(size int, yes, no address) error {
	given, err := logicals(size, yes, no)
	if err != nil {
		return err
	}
	fortran.Lock()
	defer fortran.Unlock()
	if _, set := fortran.logicals[size]; set {
		return fault.New(fault.ABI, "logicals of %d bytes have been described before", size)
	}
	if fortran.logicals == nil {
		fortran.logicals = map[int][2][]byte{}
	}
	fortran.logicals[size] = [2][]byte{bytes.Clone(given[0]), bytes.Clone(given[1])}
	return nil
}

func mpiAbiGetFortranBooleans(size int, yes, no address) (bool, error) {
	out, err := logicals(size, yes, no)
	fortran.Lock()
	defer fortran.Unlock()
	known, set := fortran.logicals[size]
	copy(out[0], known[0])
	copy(out[1], known[1])
	return set, err
}
