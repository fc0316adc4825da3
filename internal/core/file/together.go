package file

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/rma"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// A claim is what a rank tells the others of its part in a collective access.
type claim struct {
	Low, High   int // the places that enclose it
	Bytes, Runs int
	Alone       int // 1 if it cannot take part in two phases
	Write       int
	FileSize    int // in a read
	tuning
}

const (
	// longRun is the mean length of a run from which ranks do as well on their own.
	longRun = 64 << 10
	// sparseness is how many times its bytes an access may reach over, and still have two phases.
	sparseness = 16
)

// together makes a collective transfer. If the ranks' runs are short and interleaved, it does so
// in two phases: aggregators access long runs of the file, and the ranks exchange the pieces.
func (f *File) together(ctx context.Context, t *transfer) (n int, err error) {
	claims := make([]claim, f.comm.Size())
	own := &claims[f.comm.Rank()]
	err = cmp.Or(t.Refusal, f.stake(t, own))
	own.Alone |= number(err != nil)
	block := bytesOf(claims[:1])
	if failure := coll.Do(ctx, f.comm, &coll.Call{Kind: plan.Allgather, InPlace: true, Recv: block}); failure != nil {
		return 0, cmp.Or(err, failure)
	}
	if slices.ContainsFunc(claims, func(c claim) bool { return c.Write != own.Write }) {
		return 0, fault.New(fault.NotSame, "some ranks read and others write")
	}
	x := f.planPhases(t, claims)
	if x == nil {
		if err == nil {
			n, err = f.alone(t)
		}
		return n, f.agree(ctx, err)
	}
	if err := x.run(ctx); err != nil {
		return 0, err
	}
	if err := f.agree(ctx, x.failure); err != nil {
		return 0, err
	}
	return x.rest.from - t.span.from, nil
}

func (f *File) stake(t *transfer, c *claim) (err error) {
	f.mu.Lock()
	c.tuning = f.tuning
	f.mu.Unlock()
	c.Write, c.Alone = number(t.Write), number(f.Atomic())
	if s := t.span; s.len() > 0 {
		c.Low, c.High = t.view.bounds(s)
		c.Bytes, c.Runs = s.len(), t.view.runsIn(s)
		c.Alone |= number(!t.view.rises(s))
		if !t.Write {
			c.FileSize, err = f.Size()
		}
	}
	return err
}

// planPhases returns nil if the ranks are better off alone. It decides the same on all.
func (f *File) planPhases(t *transfer, claims []claim) *phases {
	x := &phases{f: f, t: t, tuning: claims[0].tuning, low: farthest, rest: t.span}
	bytes, runs, reach, size := 0, 0, 0.0, farthest
	for _, c := range claims {
		if c.Alone != 0 {
			return nil
		}
		if c.Bytes > 0 {
			x.low, x.high, size = min(x.low, c.Low), max(x.high, c.High), min(size, c.FileSize)
			bytes, runs, reach = bytes+c.Bytes, runs+c.Runs, reach+float64(c.High-c.Low)
		}
	}
	whole := x.high - x.low
	if bytes == 0 || reach <= float64(whole) || bytes/runs >= longRun || whole/sparseness > bytes {
		return nil
	}
	if !t.Write {
		x.high = min(x.high, size)
		x.rest = t.view.before(x.rest, size)
	}
	return x
}

// boardPart returns an aggregator's two buffers, in memory that the ranks share.
func (f *File) boardPart(rank int) ([]byte, error) {
	base, size, _, err := f.board.Query(rank)
	return unsafe.Slice((*byte)(base), size), err
}

// openBoard returns the buffers of all aggregators, which last until the tuning changes.
func (x *phases) openBoard(ctx context.Context) (parts [][]byte, err error) {
	f := x.f
	if f.board == nil || f.boardTuning != x.tuning {
		if err := f.closeBoard(ctx); err != nil {
			return nil, err
		}
		if f.board, err = rma.New(ctx, f.comm, rma.Shared, 2*x.Chunk*number(x.role() >= 0), 1); err != nil {
			return nil, err
		}
		f.boardTuning = x.tuning
	}
	parts = make([][]byte, x.Aggregators)
	for a := 0; a < len(parts) && err == nil; a++ {
		parts[a], err = f.boardPart(x.rankOf(a))
	}
	return parts, err
}

func (f *File) closeBoard(ctx context.Context) error {
	board := f.board
	if f.board = nil; board == nil {
		return nil
	}
	return board.Close(ctx)
}

// copyStrips moves data to the strips of an image of the file in a write, and else from there.
// It returns the rest of data.
func copyStrips(write bool, strips []datatype.Strip, image, data []byte) []byte {
	for _, s := range strips {
		if write {
			s.Unpack(image, data)
		} else {
			s.Pack(data, image)
		}
		data = data[s.Len():]
	}
	return data
}
