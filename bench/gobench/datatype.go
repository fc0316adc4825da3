package main

import "github.com/tutti-mpi/tutti/mpi"

// openStrided sends every second double.
func (t *trial) openStrided() {
	places := make([]int, t.doubles())
	for i := range places {
		places[i] = 2 * i
	}
	t.usePlaces(places, func(buffer []float64) (mpi.View[float64], error) {
		return mpi.Strided(buffer, len(places), 1, 2)
	})
}

// openIndexed sends runs of 1 to 8 doubles with gaps of 1 to 4, in no regular order.
func (t *trial) openIndexed() {
	var places, starts, lengths []int
	for at, x := 0, uint32(1); len(places) < t.doubles(); {
		x = nextRandom(x)
		length := min(1+int(x>>29), t.doubles()-len(places))
		starts, lengths = append(starts, at), append(lengths, length)
		for i := range length {
			places = append(places, at+i)
		}
		at += length + 1 + int(x>>27&3)
	}
	t.usePlaces(places, func(buffer []float64) (mpi.View[float64], error) {
		return mpi.Indexed(buffer, starts, lengths)
	})
}

// usePlaces plays ping-pong with views that cover places, and checks that the
// gaps between them stay as they were.
func (t *trial) usePlaces(places []int, view func([]float64) (mpi.View[float64], error)) {
	last := places[len(places)-1]
	send, recv := make([]float64, last+1), make([]float64, last+1)
	out, err := view(send)
	must(err)
	in, err := view(recv)
	must(err)
	t.per = 2
	t.fill = func() {
		for i := range send {
			send[i], recv[i] = float64(i+t.seed+t.rank), -1
		}
	}
	t.loop = func(first, end uint64) {
		for v := first; v < end; v++ {
			if t.rank == 1 {
				received(in.Recv(t.ctx, t.world, 0, 0))
			}
			send[0], send[last] = float64(v), float64(v)
			must(out.Send(t.ctx, t.world, 1-t.rank, 0))
			if t.rank == 0 {
				received(in.Recv(t.ctx, t.world, 1, 0))
			}
			expect(recv[0] == float64(v) && recv[last] == float64(v))
		}
	}
	t.check = func() {
		for i, next := 1, 1; i < last; i++ {
			want := -1
			if i == places[next] {
				want = i + t.seed + 1 - t.rank
				next++
			}
			expect(recv[i] == float64(want))
		}
	}
}
