package file

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// phases is one rank's part of a two-phase access.
//
// The file is cut into chunks, which are dealt to the aggregators in turn, one each in a round.
// An aggregator holds an image of its chunk, and each rank tells it which strips of that are its
// own. On one host the images are in shared memory, and ranks copy their strips themselves.
type phases struct {
	f *File
	t *transfer
	tuning
	low, high int   // the places that enclose all ranks' accesses
	rest      span  // of this rank's, for later rounds
	failure   error // of the file system; the rounds go on, so that no rank is left waiting

	board   [][]byte           // two images for each aggregator, used in turn; or nil
	strips  [][]datatype.Strip // this rank's in each chunk of the round
	pending []engine.Handle
	stage   []byte

	// An aggregator's own.
	image, piece []byte
	asked        [][]datatype.Strip // by each rank
	covered      coverage
}

const (
	stripsTag = iota
	dataTag
)

func (x *phases) rankOf(aggregator int) int { return aggregator * x.f.comm.Size() / x.Aggregators }

// role returns which aggregator this rank is, or -1.
func (x *phases) role() int {
	rank, size := x.f.comm.Rank(), x.f.comm.Size()
	if a := (rank*x.Aggregators + size - 1) / size; x.rankOf(a) == rank {
		return a
	}
	return -1
}

// run returns an error if the ranks could not communicate. The file is then of no further use.
func (x *phases) run(ctx context.Context) (err error) {
	c := x.f.comm
	x.strips = make([][]datatype.Strip, x.Aggregators)
	if x.role() >= 0 {
		x.asked = make([][]datatype.Strip, c.Size())
	}
	round := x.byMessages
	if c.Shared {
		round = x.onBoard
		x.board, err = x.openBoard(ctx)
	}
	for start, turn := x.low-x.low%x.Chunk, 0; start < x.high && err == nil; start, turn = start+x.Aggregators*x.Chunk, 1-turn {
		part := x.divide(start)
		data := x.t.room(part, &x.stage)
		if err = round(ctx, start, turn, data); err == nil {
			err = engine.WaitAll(ctx, x.pending, nil)
		}
		if err == nil {
			x.pending = x.pending[:0]
			x.t.deliver(part.from, data)
		}
	}
	if err != nil {
		_ = c.Revoke() // frees the other ranks, and the buffers of what is pending
		for i := range x.pending {
			_, _ = x.pending[i].Wait(context.WithoutCancel(ctx))
		}
	}
	return err
}

// divide finds this rank's strips in the round that starts at a place, and returns their span.
func (x *phases) divide(start int) span {
	from, v := x.rest.from, x.t.view
	for a := range x.strips {
		origin := start + a*x.Chunk
		part := v.before(x.rest, origin+x.Chunk)
		x.strips[a] = x.strips[a][:0]
		v.strips(part, origin, func(s datatype.Strip) { x.strips[a] = append(x.strips[a], s) })
		x.rest.from = part.to
	}
	return span{from, x.rest.from}
}

// onBoard runs a round in shared memory. Its one barrier also shows that the round before has
// ended everywhere, so the next may use that round's images again.
func (x *phases) onBoard(ctx context.Context, start, turn int, data []byte) error {
	image := func(aggregator int) []byte { return x.board[aggregator][turn*x.Chunk:][:x.Chunk] }
	copyAll := func() {
		for a, strips := range x.strips {
			data = copyStrips(x.t.Write, strips, image(a), data)
		}
	}
	role := x.role()
	if x.t.Write {
		copyAll()
		if err := x.exchangeStrips(ctx); err != nil {
			return err
		}
	} else if role >= 0 {
		x.load(image(role), start+role*x.Chunk)
	}
	if err := x.f.barrier(ctx); err != nil {
		return err
	}
	if !x.t.Write {
		copyAll()
	} else if role >= 0 {
		x.store(image(role), start+role*x.Chunk)
	}
	return nil
}

// byMessages runs a round in which the data travels too.
func (x *phases) byMessages(ctx context.Context, start, _ int, data []byte) error {
	c := x.f.comm
	for a, strips := range x.strips {
		piece := datatype.Bytes(data[:total(strips)])
		var err error
		if data = data[piece.Count:]; piece.Count > 0 && x.t.Write {
			err = x.await(c.Isend(piece, x.rankOf(a), dataTag, engine.Standard))
		} else if piece.Count > 0 {
			err = x.await(c.Irecv(piece, x.rankOf(a), dataTag))
		}
		if err != nil {
			return err
		}
	}
	if err := x.exchangeStrips(ctx); err != nil || x.role() < 0 {
		return err
	}
	reach := 0
	for _, strips := range x.asked {
		if len(strips) > 0 {
			reach = max(reach, strips[len(strips)-1].End())
		}
	}
	x.image = slices.Grow(x.image[:0], reach)[:reach]
	origin := start + x.role()*x.Chunk
	if !x.t.Write {
		x.load(x.image, origin)
	}
	for rank := range x.asked {
		if err := x.serve(ctx, c, rank); err != nil {
			return err
		}
	}
	if x.t.Write {
		x.store(x.image, origin)
	}
	return nil
}

// serve moves a rank's piece of the aggregator's image.
func (x *phases) serve(ctx context.Context, c *comm.Comm, rank int) error {
	n := total(x.asked[rank])
	if n == 0 {
		return nil
	}
	x.piece = slices.Grow(x.piece[:0], n)[:n]
	if !x.t.Write {
		copyStrips(false, x.asked[rank], x.image, x.piece)
		return c.Send(ctx, datatype.Bytes(x.piece), rank, dataTag, engine.Standard)
	}
	_, err := c.Recv(ctx, datatype.Bytes(x.piece), rank, dataTag)
	copyStrips(true, x.asked[rank], x.image, x.piece)
	return err
}

func total(strips []datatype.Strip) (n int) {
	for _, s := range strips {
		n += s.Len()
	}
	return n
}

// await adds a request to those that the round waits for.
func (x *phases) await(h engine.Handle, err error) error {
	if err == nil {
		x.pending = append(x.pending, h)
	}
	return err
}

// exchangeStrips tells each aggregator of every rank's strips in its chunk.
func (x *phases) exchangeStrips(ctx context.Context) error {
	c := x.f.comm
	for a, strips := range x.strips {
		if err := x.await(c.Isend(bytesOf(strips), x.rankOf(a), stripsTag, engine.Standard)); err != nil {
			return err
		}
	}
	for rank := range x.asked {
		match, _, err := c.Probe(ctx, rank, stripsTag, true, false)
		if err != nil {
			return err
		}
		n := match.Bytes / int(unsafe.Sizeof(datatype.Strip{}))
		x.asked[rank] = slices.Grow(x.asked[rank][:0], n)[:n]
		if _, err := c.Recv(ctx, bytesOf(x.asked[rank]), rank, stripsTag); err != nil {
			return err
		}
	}
	return nil
}

// load fills the image of the chunk at origin, as far as any rank's access reaches.
func (x *phases) load(image []byte, origin int) {
	from, to := max(x.low-origin, 0), min(x.high-origin, len(image))
	if from >= to || x.failure != nil {
		return
	}
	n, err := x.f.moveRun(false, image[from:to], origin+from)
	if x.failure = err; n < to-from {
		x.failure = cmp.Or(err, error(fault.New(fault.IO, "%s shrank to %d bytes while it was read", x.f.Name, origin+from+n)))
	}
}

// store writes those bytes of the image of the chunk at origin that some rank has given.
func (x *phases) store(image []byte, origin int) {
	x.covered.runs(x.asked, func(from, to int) {
		if x.failure == nil {
			_, x.failure = x.f.moveRun(true, image[from:to], origin+from)
		}
	})
}
