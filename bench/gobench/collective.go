package main

import "github.com/tutti-mpi/tutti/mpi"

func (t *trial) openBarrier() {
	t.loop = func(first, end uint64) {
		for range end - first {
			must(t.world.Barrier(t.ctx))
		}
	}
}

// sumOf is the sum over all ranks of v + rank.
func (t *trial) sumOf(v int) float64 { return float64(v*t.ranks + t.ranks*(t.ranks-1)/2) }

func (t *trial) openAllreduce() {
	send, recv := make([]float64, t.doubles()), make([]float64, t.doubles())
	last := len(send) - 1
	t.fill = func() {
		for i := range send {
			send[i] = float64(i + t.seed + t.rank)
		}
	}
	t.loop = func(first, end uint64) {
		for v := int(first); v < int(end); v++ {
			send[0], send[last] = float64(v+t.rank), float64(v+t.rank)
			must(mpi.Allreduce(t.ctx, t.world, recv, send, mpi.Sum))
			expect(recv[0] == t.sumOf(v) && recv[last] == t.sumOf(v))
		}
	}
	t.check = func() {
		for i := 1; i < last; i++ {
			expect(recv[i] == t.sumOf(i+t.seed))
		}
	}
}

func (t *trial) openBcast() {
	buffer := t.oneWay(1)
	t.loop = func(first, end uint64) {
		for v := first; v < end; v++ {
			if t.rank == 0 {
				stamp(buffer, v)
			}
			must(mpi.Bcast(t.ctx, t.world, buffer, 0))
			expect(stamped(buffer, v))
		}
	}
}

func (t *trial) openAlltoall() {
	send, recv := make([]byte, t.ranks*t.size), make([]byte, t.ranks*t.size)
	t.useBlocks(send, recv, everyRank)
	t.loop = func(first, end uint64) {
		for v := first; v < end; v++ {
			for to := range t.ranks {
				stamp(t.block(send, to), v+uint64(t.rank*t.ranks+to))
			}
			must(mpi.Alltoall(t.ctx, t.world, recv, send))
			for from := range t.ranks {
				expect(stamped(t.block(recv, from), v+uint64(from*t.ranks+t.rank)))
			}
		}
	}
}

func (t *trial) openAllgather() {
	t.openGathering(t.ranks, func(recv, send []byte) error { return mpi.Allgather(t.ctx, t.world, recv, send) })
}

func (t *trial) openGather() {
	t.openGathering(t.blocksAtRoot(), func(recv, send []byte) error { return mpi.Gather(t.ctx, t.world, recv, send, 0) })
}

func (t *trial) blocksAtRoot() int {
	if t.rank == 0 {
		return t.ranks
	}
	return 0
}

func (t *trial) openGathering(blocks int, gather func(recv, send []byte) error) {
	send, recv := make([]byte, t.size), make([]byte, blocks*t.size)
	t.useBlocks(send, recv, everyRankAlike)
	t.loop = func(first, end uint64) {
		for v := first; v < end; v++ {
			stamp(send, v+uint64(t.rank))
			must(gather(recv, send))
			for from := range blocks {
				expect(stamped(t.block(recv, from), v+uint64(from)))
			}
		}
	}
}

func (t *trial) openScatter() {
	blocks := t.blocksAtRoot()
	send, recv := make([]byte, blocks*t.size), make([]byte, t.size)
	t.useBlocks(send, recv, scatterer)
	t.loop = func(first, end uint64) {
		for v := first; v < end; v++ {
			for to := range blocks {
				stamp(t.block(send, to), v+uint64(to))
			}
			must(mpi.Scatter(t.ctx, t.world, recv, send, 0))
			expect(stamped(recv, v+uint64(t.rank)))
		}
	}
}

func (t *trial) openReduceScatter() {
	n := t.doubles()
	send, recv := make([]float64, t.ranks*n), make([]float64, n)
	t.fill = func() {
		for i := range send {
			send[i] = float64(i + t.seed + t.rank)
		}
	}
	t.loop = func(first, end uint64) {
		for v := int(first); v < int(end); v++ {
			for to := range t.ranks {
				send[to*n] = float64(v + to + t.rank)
			}
			must(mpi.ReduceScatterBlock(t.ctx, t.world, recv, send, mpi.Sum))
			expect(recv[0] == t.sumOf(v+t.rank))
		}
	}
	t.check = func() {
		for i := 1; i < n; i++ {
			expect(recv[i] == t.sumOf(t.rank*n+i+t.seed))
		}
	}
}

// openSplit uses one colour, with keys that rotate the ranks by one more place each turn.
func (t *trial) openSplit() {
	t.loop = func(first, end uint64) {
		for v := int(first); v < int(end); v++ {
			key := (v + t.rank) % t.ranks
			comm, err := t.world.Split(t.ctx, 0, key)
			must(err)
			expect(comm.Rank() == key)
			must(comm.Close())
		}
	}
}
