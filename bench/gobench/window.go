package main

import "github.com/tutti-mpi/tutti/mpi"

// expose returns a window of n elements a rank, locked until the trial ends.
func expose[T any](t *trial, n int) *mpi.Window[T] {
	w, err := mpi.NewWindow[T](t.ctx, t.world, n)
	must(err)
	must(w.LockAll(t.ctx))
	t.close = func() {
		must(w.UnlockAll())
		must(w.Close(t.ctx))
	}
	return w
}

func (t *trial) openPut() {
	w, send := expose[byte](t, t.size), make([]byte, t.size)
	if t.rank == 1 {
		t.useBlocks(nil, w.Part(1), 0)
		checkBody := t.check
		t.check = func() {
			checkBody()
			expect(stamped(w.Part(1), t.tick-1))
		}
	} else {
		t.useBlocks(send, nil, 0)
	}
	t.loop = func(first, end uint64) {
		for v := first; v < end && t.rank == 0; v++ {
			stamp(send, v)
			must(w.Put(send, 1, 0))
			must(w.Flush(t.ctx, 1))
		}
	}
}

func (t *trial) openGet() {
	w, recv := expose[byte](t, t.size), make([]byte, t.size)
	if t.rank == 1 {
		stamp(w.Part(1), 0)
		t.useBlocks(w.Part(1), nil, 1)
	} else {
		t.useBlocks(nil, recv, 1)
	}
	t.loop = func(first, end uint64) {
		for v := first; v < end && t.rank == 0; v++ {
			stamp(recv, 1)
			must(w.Get(recv, 1, 0))
			must(w.Flush(t.ctx, 1))
			expect(stamped(recv, 0))
		}
	}
}

func (t *trial) openFetch() {
	w := expose[uint64](t, 1)
	t.useBlocks(nil, nil, 0)
	t.loop = func(first, end uint64) {
		for v := first; v < end && t.rank == 0; v++ {
			old, err := w.FetchAndOp(1, 1, 0, mpi.Sum)
			must(err)
			expect(old == v)
		}
	}
}
