package main

func (t *trial) openBarrier() {
	t.loop = func(first, end uint64) {
		for range end - first {
			must(t.world.Barrier(t.ctx))
		}
	}
}
