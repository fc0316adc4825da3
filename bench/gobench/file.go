package main

import (
	"fmt"
	"os"

	"github.com/tutti-mpi/tutti/mpi"
)

// fileRun is how many bytes of a file belong to each rank in turn.
const fileRun = 256

func (t *trial) openFile() (f *mpi.File, send, recv []byte) {
	name := fmt.Sprintf("/tmp/gobench.%.0f", t.largest(float64(os.Getpid())))
	f, err := mpi.OpenFile(t.ctx, t.world, name, os.O_RDWR|os.O_CREATE|os.O_EXCL)
	must(err)
	if t.rank == 0 {
		must(os.Remove(name))
	}
	must(f.SetView(t.ctx, int64(t.rank*fileRun), mpi.StridedTile[byte](fileRun, t.ranks*fileRun)))
	send, recv = make([]byte, t.size), make([]byte, t.size)
	t.useBlocks(send, recv, t.rank)
	t.close = func() { must(f.Close(t.ctx)) }
	return f, send, recv
}

func moved(_ int, err error) { must(err) }

func (t *trial) openWriteAll() {
	f, send, recv := t.openFile()
	checkBody := t.check
	t.check = func() {
		moved(f.ReadAt(recv, 0))
		expect(stamped(recv, t.tick-1))
		checkBody()
	}
	t.loop = func(first, end uint64) {
		for v := first; v < end; v++ {
			stamp(send, v)
			moved(f.WriteAtAll(t.ctx, send, 0))
		}
	}
}

func (t *trial) openReadAll() {
	f, send, recv := t.openFile()
	fillBody := t.fill
	t.fill = func() {
		fillBody()
		moved(f.WriteAtAll(t.ctx, send, 0))
	}
	t.loop = func(first, end uint64) {
		for range end - first {
			stamp(recv, 1)
			moved(f.ReadAtAll(t.ctx, recv, 0))
			expect(stamped(recv, 0))
		}
	}
}
