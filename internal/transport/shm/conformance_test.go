package shm_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/transport/shm"
	"github.com/tutti-mpi/tutti/internal/transport/transporttest"
)

func TestConformance(t *testing.T) {
	transporttest.Run(t, func(t *testing.T, n int) []transport.Transport {
		file, err := shm.Create(n)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		transports := make([]transport.Transport, n)
		for rank := range n {
			fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
			if err != nil {
				t.Fatal(err)
			}
			if transports[rank], err = shm.Attach(os.NewFile(uintptr(fd), file.Name()), group.Range(0, 1, n), rank); err != nil {
				t.Fatal(err)
			}
		}
		return transports
	})
}
