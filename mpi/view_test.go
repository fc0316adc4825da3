package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// A sample is an element of an awkward size.
type sample [3]int32

// A shape is a view and the positions that it should name.
type shape struct {
	name      string
	view      func(buf []sample) (mpi.View[sample], error)
	positions []int
}

// shapes returns views of 6n elements each, within a slice of 12n.
func shapes(n int) []shape {
	where := func(keep func(i int) bool) (positions []int) {
		for i := range 12 * n {
			if keep(i) {
				positions = append(positions, i)
			}
		}
		return positions
	}
	backwards := where(func(i int) bool { return i%2 == 1 })
	slices.Reverse(backwards)
	uneven := where(func(i int) bool { return slices.Contains([]int{1, 3, 4, 9, 10, 11}, i%12) })
	return []shape{
		{"strided", func(buf []sample) (mpi.View[sample], error) { return mpi.Strided(buf, 3*n, 2, 4) },
			where(func(i int) bool { return i%4 < 2 })},
		{"backwards", func(buf []sample) (mpi.View[sample], error) { return mpi.Indexed(buf, backwards, nil) }, backwards},
		{"uneven", func(buf []sample) (mpi.View[sample], error) {
			var starts []int
			for i := range n {
				starts = append(starts, 12*i+1, 12*i+3, 12*i+9)
			}
			return mpi.Indexed(buf, starts, slices.Repeat([]int{1, 2, 3}, n))
		}, uneven},
		{"box", func(buf []sample) (mpi.View[sample], error) {
			return mpi.Subarray(buf, []int{n, 3, 4}, []int{n, 2, 3}, []int{0, 1, 1})
		}, where(func(i int) bool { return i%12 >= 4 && i%4 >= 1 })},
	}
}

// filled returns a slice whose named positions hold their place in the view, and whose
// others hold the given filler.
func (s shape) filled(filler int32) []sample {
	buf := slices.Repeat([]sample{{filler, filler, filler}}, 2*len(s.positions))
	for i, position := range s.positions {
		buf[position] = sample{int32(i), 1, -int32(i)}
	}
	return buf
}

func TestViewsTravelInEveryForm(t *testing.T) {
	type view = mpi.View[sample]
	type step = func(ctx context.Context, c *mpi.Comm, v view) error
	wait := func(ctx context.Context, r mpi.Request) error { return errOf(r.Wait(ctx)) }
	once := func(ctx context.Context) func(mpi.Request, error) error {
		return func(r mpi.Request, err error) error { return errors.Join(err, r.Start(), wait(ctx, r), r.Close()) }
	}
	recv := func(ctx context.Context, c *mpi.Comm, v view) error { return errOf(v.Recv(ctx, c, 0, 5)) }
	both := func(s step) [2]step { return [2]step{s, s} }
	for form, steps := range map[string][2]step{
		"blocking":    {func(ctx context.Context, c *mpi.Comm, v view) error { return v.Send(ctx, c, 1, 5) }, recv},
		"synchronous": {func(ctx context.Context, c *mpi.Comm, v view) error { return v.Ssend(ctx, c, 1, 5) }, recv},
		"buffered":    {func(_ context.Context, c *mpi.Comm, v view) error { return v.Bsend(c, 1, 5) }, recv},
		"nonblocking": {
			func(ctx context.Context, c *mpi.Comm, v view) error { return wait(ctx, v.Isend(c, 1, 5)) },
			func(ctx context.Context, c *mpi.Comm, v view) error { return wait(ctx, v.Irecv(c, 0, 5)) },
		},
		"persistent": {
			func(ctx context.Context, c *mpi.Comm, v view) error { return once(ctx)(v.SendInit(c, 1, 5)) },
			func(ctx context.Context, c *mpi.Comm, v view) error { return once(ctx)(v.RecvInit(c, 0, 5)) },
		},
		"exchange": {
			func(ctx context.Context, c *mpi.Comm, v view) error {
				return errOf(view{}.Sendrecv(ctx, c, 1, 4, v, 1, 5))
			},
			func(ctx context.Context, c *mpi.Comm, v view) error {
				return errOf(v.Sendrecv(ctx, c, 0, 5, view{}, 0, 4))
			},
		},
		"Bcast":     both(func(ctx context.Context, c *mpi.Comm, v view) error { return v.Bcast(ctx, c, 0) }),
		"Ibcast":    both(func(ctx context.Context, c *mpi.Comm, v view) error { return wait(ctx, v.Ibcast(c, 0)) }),
		"BcastInit": both(func(ctx context.Context, c *mpi.Comm, v view) error { return once(ctx)(v.BcastInit(c, 0)) }),
	} {
		t.Run(form, func(t *testing.T) {
			mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
				for _, n := range []int{0, 1, 50, 5001} {
					all := shapes(n)
					for i := range all {
						s := all[(i+c.Rank())%len(all)]
						buf := s.filled(7)
						if c.Rank() == 1 {
							buf = slices.Repeat([]sample{{9, 9, 9}}, len(buf))
						}
						v, err := s.view(buf)
						if err := errors.Join(err, steps[c.Rank()](ctx, c, v)); err != nil {
							return err
						}
						if !slices.Equal(buf, s.filled(int32(7+2*c.Rank()))) {
							return fmt.Errorf("the %s view of %d elements holds the wrong data", s.name, v.Len())
						}
					}
				}
				return nil
			})
		})
	}
}

func TestViewsPackAndMove(t *testing.T) {
	for _, s := range shapes(10) {
		v, err := s.view(s.filled(7))
		if err != nil {
			t.Fatal(err)
		}
		packed, other := make([]sample, v.Len()+1), make([]sample, 120)
		if n := v.Pack(packed); n != 60 || packed[59] != (sample{59, 1, -59}) || packed[60] != (sample{}) {
			t.Errorf("%s: packed %d elements, ending in %v", s.name, n, packed[59:])
		}
		if n := testing.AllocsPerRun(3, func() { v, err = v.On(other) }); n != 0 || err != nil {
			t.Errorf("%s: On allocates %v times, and gives %v", s.name, n, err)
		}
		if v.Unpack(packed[:3]) != 3 || v.Unpack(packed) != 60 || !slices.Equal(other, s.filled(0)) {
			t.Errorf("%s: unpacked %v", s.name, other)
		}
	}
}

func TestViewsAreChecked(t *testing.T) {
	buf, failure := make([]float64, 10, 100), func(_ mpi.View[float64], err error) error { return err }
	v, err := mpi.Strided(buf, 4, 1, 3)
	_, pointers := mpi.Strided(make([]string, 2), 1, 1, 1)
	if err := errors.Join(err,
		wantError(failure(mpi.Strided(buf, 4, 2, 3)), mpi.ErrBuffer, "Strided", "index 0 to 10", "length 10"),
		wantError(failure(mpi.Strided(buf, 2, 1, -1)), mpi.ErrBuffer, "index -1"),
		wantError(failure(mpi.Strided(buf, -1, 1, 1)), mpi.ErrCount, "-1"),
		wantError(failure(mpi.Strided(buf, 3, 1, math.MinInt)), mpi.ErrArg, "64 bits"),
		wantError(failure(mpi.Indexed(buf, []int{0, 1 << 61}, nil)), mpi.ErrArg, "Indexed", "64 bits"),
		wantError(failure(mpi.Indexed(buf, []int{0, 1}, []int{1})), mpi.ErrArg, "1 block lengths"),
		wantError(failure(mpi.Subarray(buf, []int{3, 4}, []int{1, 1}, []int{2, 2})), mpi.ErrBuffer, "index 10"),
		wantError(failure(mpi.Subarray(buf, []int{2, 4}, []int{1, 3}, []int{0, 2})), mpi.ErrArg, "dimension 1"),
		wantError(failure(v.On(buf[1:])), mpi.ErrBuffer, "On", "length 9"),
		wantError(pointers, mpi.ErrType, "string"),
	); err != nil {
		t.Error(err)
	}
}

func TestViewTruncationStaysInsideTheView(t *testing.T) {
	pair(t, func(ctx context.Context, c *mpi.Comm) error {
		return mpi.Send(ctx, c, []int{1, 2, 3}, 1, 0)
	}, func(ctx context.Context, c *mpi.Comm) error {
		buf := make([]int, 6)
		v, _ := mpi.Strided(buf, 2, 1, 2)
		if err := errOf(v.Recv(ctx, c, 0, 0)); !errors.Is(err, mpi.ErrTruncate) || !slices.Equal(buf, []int{1, 0, 2, 0, 0, 0}) {
			return fmt.Errorf("received %v: %w", buf, err)
		}
		return nil
	})
}
