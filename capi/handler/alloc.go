package handler

import (
	"os"
	"strconv"
	"sync"
	"unsafe"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// sharedFrom is the least size for which MPI_Alloc_mem gives memory that peers can reach.
// Smaller messages are not copied directly, and each such block costs a mapping.
const sharedFrom = 32 << 10

// allocations records the engine that each block came from: nil for C's heap.
var allocations struct {
	sync.Mutex
	source map[address]*engine.Engine
}

func mpiAllocMem(size int, in *Info) (address, error) {
	if size < 0 {
		return 0, fault.New(fault.Arg, "size is %d", size)
	}
	alignment := 64
	if text, ok := in.hints().Get("mpi_minimum_memory_alignment"); ok {
		asked, err := strconv.Atoi(text)
		if err != nil || asked <= 0 || asked&(asked-1) != 0 {
			return 0, fault.New(fault.InfoValue, "mpi_minimum_memory_alignment is %q, not a power of two", text)
		}
		alignment = max(alignment, asked)
	}
	start, source := allocate(size, alignment)
	if start == 0 {
		return 0, fault.New(fault.NoMem, "cannot allocate %d bytes", size)
	}
	allocations.Lock()
	defer allocations.Unlock()
	if allocations.source == nil {
		allocations.source = map[address]*engine.Engine{}
	}
	allocations.source[start] = source
	return start, nil
}

// allocate prefers shared memory, which is only faster, and settles for the heap.
func allocate(size, alignment int) (address, *engine.Engine) {
	core := process.core.Load()
	if core != nil && core.Engine.Local.Members() > 1 && size >= sharedFrom && alignment <= os.Getpagesize() {
		if block, err := core.Engine.Alloc(size); err == nil {
			return address(uintptr(unsafe.Pointer(&block[0]))), core.Engine
		}
	}
	return address(bridge.Allocate(max(size, 1), alignment)), nil
}

func mpiFreeMem(start address) error {
	allocations.Lock()
	source, known := allocations.source[start]
	delete(allocations.source, start)
	allocations.Unlock()
	switch {
	case !known && start != 0:
		return fault.New(fault.Base, "base is %#x, which MPI_Alloc_mem did not return", start)
	case source != nil:
		return source.Free(start.pointer())
	}
	bridge.Free(start.pointer())
	return nil
}
