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
