package main

import (
	"context"
	"errors"
	"iter"

	"github.com/tutti-mpi/tutti/mpi"
)

// A tile is one rank's part of the square. Its own points are in rows 1 to
// rows and columns 1 to cols. Around them lies the halo: a copy of each
// neighbour's border, or zeros at the edge of the square.
type tile struct {
	u          []float64 // temperatures, row after row
	rows, cols int
	top, left  int // the square's row and column of u[0]
	spacing    float64
	halo       []mpi.Request // persistent sends and receives
}

func newTile(grid *mpi.Comm, dims []int, size int) (*tile, error) {
	at, err := grid.CartCoords(grid.Rank())
	if err != nil {
		return nil, err
	}
	t := &tile{spacing: 1 / float64(size+1)}
	t.top, t.rows = share(size, dims[0], at[0])
	t.left, t.cols = share(size, dims[1], at[1])
	t.u = make([]float64, (t.rows+2)*(t.cols+2))

	// Views send rows and columns from where they lie, with no copy of ours.
	row := func(i int) (mpi.View[float64], error) { return mpi.Strided(t.row(i)[1:], 1, t.cols, t.cols) }
	column := func(j int) (mpi.View[float64], error) { return mpi.Strided(t.u[t.cols+2+j:], t.rows, 1, t.cols+2) }
	up, down, errRows := grid.CartShift(0, 1)
	left, right, errCols := grid.CartShift(1, 1)
	return t, errors.Join(errRows, errCols,
		t.connect(grid, up, row, 1, 0),
		t.connect(grid, down, row, t.rows, t.rows+1),
		t.connect(grid, left, column, 1, 0),
		t.connect(grid, right, column, t.cols, t.cols+1))
}

// share divides n points among parts as evenly as it can.
func share(n, parts, part int) (first, count int) {
	first = n * part / parts
	return first, n*(part+1)/parts - first
}

// connect prepares to send one line to a neighbour and to receive another from
// it. At the edge of the grid the neighbour is mpi.ProcNull, and nothing moves.
func (t *tile) connect(grid *mpi.Comm, neighbour int, line func(int) (mpi.View[float64], error), border, halo int) error {
	out, errOut := line(border)
	in, errIn := line(halo)
	send, errSend := out.SendInit(grid, neighbour, 0)
	recv, errRecv := in.RecvInit(grid, neighbour, 0)
	t.halo = append(t.halo, recv, send)
	return errors.Join(errOut, errIn, errSend, errRecv)
}

// exchange brings the halo up to date.
func (t *tile) exchange(ctx context.Context) error {
	if err := mpi.StartAll(t.halo...); err != nil {
		return err
	}
	return mpi.WaitAll(ctx, t.halo...)
}

// advance sets t to what old becomes after one time step.
func (t *tile) advance(old *tile) {
	for i := 1; i <= t.rows; i++ {
		above, here, below, next := old.row(i-1), old.row(i), old.row(i+1), t.row(i)
		for j := 1; j <= t.cols; j++ {
			next[j] = here[j] + rate*(above[j]+below[j]+here[j-1]+here[j+1]-4*here[j])
		}
	}
}

func (t *tile) row(i int) []float64 { return t.u[i*(t.cols+2):][:t.cols+2] }

type position struct{ x, y float64 }

// points yields each of the tile's own points, and where it lies in the square.
func (t *tile) points() iter.Seq2[*float64, position] {
	return func(yield func(*float64, position) bool) {
		for i := 1; i <= t.rows; i++ {
			for j := 1; j <= t.cols; j++ {
				if !yield(&t.row(i)[j], position{float64(t.left+j) * t.spacing, float64(t.top+i) * t.spacing}) {
					return
				}
			}
		}
	}
}
