package shm

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
)

// populateUpTo is the size up to which a block is mapped whole at once, which is far
// cheaper than a fault a page.
const populateUpTo = 1 << 20

func wholePages(n int) uint64 {
	page := uint64(os.Getpagesize())
	return (uint64(n) + page - 1) &^ (page - 1)
}

func (h *host) Alloc(n int) (transport.Block, error) {
	if n > populateUpTo {
		if err := sys.CheckFits(n); err != nil {
			return transport.Block{}, fault.New(fault.NoMem, "%w", err)
		}
	}
	size := wholePages(n)
	return h.reserve(h.preface.end.Add(size)-size, n)
}

// reserve backs a range of the file with pages now, so that touching it cannot raise SIGBUS.
func (h *host) reserve(id uint64, n int) (transport.Block, error) {
	// A signal undoes a whole call, and the runtime sends one every 10 ms.
	const step = 2 << 20
	fd := int(h.file.Fd())
	var err error
	for done := 0; done < n && err == nil; {
		switch err = unix.Fallocate(fd, 0, int64(id)+int64(done), int64(min(step, n-done))); {
		case err == nil:
			done += step
		case errors.Is(err, unix.EINTR):
			err = nil
		default:
			err = fault.New(fault.NoMem, "reserving %d bytes of shared memory: %w", n, err)
		}
	}
	var block transport.Block
	if err == nil {
		block, err = h.Map(id, n)
	}
	if err != nil {
		_ = unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(id), int64(wholePages(n)))
	}
	return block, err
}

func (h *host) Map(id uint64, n int) (transport.Block, error) {
	flags := unix.MAP_SHARED
	if n <= populateUpTo {
		flags |= unix.MAP_POPULATE
	}
	bytes, err := unix.Mmap(int(h.file.Fd()), int64(id), n, unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		return transport.Block{}, fault.New(fault.NoMem, "mapping %d bytes of shared memory: %w", n, err)
	}
	return transport.Block{ID: id, Bytes: bytes}, nil
}

// Unmap and Free can fail only for a block that is not mapped.

func (*host) Unmap(b transport.Block) { _ = unix.Munmap(b.Bytes) }

func (h *host) Free(b transport.Block) {
	_ = unix.Madvise(b.Bytes, unix.MADV_REMOVE)
	h.Unmap(b)
}
