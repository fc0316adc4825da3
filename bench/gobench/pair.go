package main

import (
	"sync"

	"github.com/tutti-mpi/tutti/mpi"
)

const (
	window  = 64 // sends in flight
	threads = 4
)

func received(_ mpi.Status, err error) { must(err) }

// signal sends an empty message, and await receives it.
func (j job) signal(to, tag int)  { must(mpi.Send[byte](j.ctx, j.world, nil, to, tag)) }
func (j job) await(from, tag int) { received(mpi.Recv[byte](j.ctx, j.world, nil, from, tag)) }

func (t *trial) openPingpong() { t.usePingpong(make([]byte, t.size), make([]byte, t.size)) }

func (t *trial) openAlloc() {
	send, err := mpi.Alloc[byte](t.session, t.size)
	must(err)
	recv, err := mpi.Alloc[byte](t.session, t.size)
	must(err)
	t.usePingpong(send, recv)
	t.close = func() {
		must(mpi.Free(t.session, send))
		must(mpi.Free(t.session, recv))
	}
}

func (t *trial) usePingpong(send, recv []byte) {
	t.useBlocks(send, recv, 1-t.rank)
	t.per = 2
	t.loop = func(first, end uint64) {
		for v := first; v < end; v++ {
			if t.rank == 1 {
				received(mpi.Recv(t.ctx, t.world, recv, 0, 0))
			}
			stamp(send, v)
			must(mpi.Send(t.ctx, t.world, send, 1-t.rank, 0))
			if t.rank == 0 {
				received(mpi.Recv(t.ctx, t.world, recv, 1, 0))
			}
			expect(stamped(recv, v))
		}
	}
}

// streamLane returns a loop that sends windows from rank 0 to rank 1, which
// acknowledges each. A lane has its own tag and its own blocks.
func (t *trial) streamLane(buffer []byte, lane int) func(first, end uint64) {
	blocks, requests := buffer[lane*window*t.size:], make([]mpi.Request, window)
	return func(first, end uint64) {
		for v := first; v < end; v++ {
			if t.rank == 0 {
				for i := range requests {
					stamp(t.block(blocks, i), v+uint64(i))
					requests[i] = mpi.Isend(t.world, t.block(blocks, i), 1, lane)
				}
				must(mpi.WaitAll(t.ctx, requests...))
				t.await(1, lane)
				continue
			}
			for i := range requests {
				requests[i] = mpi.Irecv(t.world, t.block(blocks, i), 0, lane)
			}
			must(mpi.WaitAll(t.ctx, requests...))
			for i := range requests {
				expect(stamped(t.block(blocks, i), v+uint64(i)))
			}
			t.signal(0, lane)
		}
	}
}

func (t *trial) openStream() {
	t.per = window
	t.loop = t.streamLane(t.oneWay(t.per), 0)
}

// openThreads runs each lane in a goroutine.
func (t *trial) openThreads() {
	t.per = threads * window
	buffer := t.oneWay(t.per)
	var lanes [threads]func(first, end uint64)
	for i := range lanes {
		lanes[i] = t.streamLane(buffer, i)
	}
	t.loop = func(first, end uint64) {
		var running sync.WaitGroup
		for _, lane := range lanes {
			running.Go(func() { lane(first, end) })
		}
		running.Wait()
	}
}

// openReverse takes the size as the number of receives; each takes 8 bytes.
func (t *trial) openReverse() {
	t.per, t.size = max(1, t.size), 8
	buffer, requests := t.oneWay(t.per), make([]mpi.Request, t.per)
	t.loop = func(first, end uint64) {
		for v := first; v < end; v++ {
			if t.rank == 0 {
				t.await(1, 0)
				for tag := t.per - 1; tag >= 0; tag-- {
					stamp(t.block(buffer, tag), v+uint64(tag))
					must(mpi.Send(t.ctx, t.world, t.block(buffer, tag), 1, tag))
				}
				continue
			}
			for tag := range requests {
				requests[tag] = mpi.Irecv(t.world, t.block(buffer, tag), 0, tag)
			}
			t.signal(0, 0)
			must(mpi.WaitAll(t.ctx, requests...))
			for tag := range requests {
				expect(stamped(t.block(buffer, tag), v+uint64(tag)))
			}
		}
	}
}
