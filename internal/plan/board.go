package plan

// The algorithms for ranks that share memory. They send no messages: a rank writes to the
// board, makes a mark, and reads what the others have marked.

// The limits come from the shared-memory and crowded rows of the benchmark.
const (
	// flatRanks is how many ranks may each read the marks of all the others, when each has
	// a processor; beyond it, the trees of messages win.
	flatRanks = 16
	// flatCrowd is the same for ranks that take turns on processors, where a tree costs
	// a turn a level.
	flatCrowd = 96
	// commonLimit bounds the common bytes of a segment.
	commonLimit = 4 << 20
)

func shared(s *Shape) bool { return s.Shared && s.Size > 1 }

func flat(s *Shape) bool { return s.Size <= flatRanks || s.Crowded && s.Size <= flatCrowd }

func flatUpTo(bytes, crowdedBytes int) func(*Shape) bool {
	return func(s *Shape) bool {
		return flat(s) && (s.Bytes <= bytes || s.Crowded && s.Bytes <= crowdedBytes)
	}
}

const anySize = 1<<63 - 1

// boardAlgorithms are the rows for ranks that share memory. Choose consults them first.
var boardAlgorithms = []Algorithm{
	{Kind: Barrier, Name: "flat", Needs: shared, Suits: flat, Build: barrierFlat},
	{Kind: Barrier, Name: "star", Needs: shared, Suits: crowded, Build: barrierStar},

	{Kind: Bcast, Name: "flat", Needs: shared, Suits: worthBoardBcast, Build: bcastFlat},
	{Kind: Allgather, Name: "flat", Needs: shared, Suits: func(s *Shape) bool { return s.Size > 2 || s.Bytes <= NoteSize }, Build: allgatherFlat},
	{Kind: Alltoall, Name: "flat", Needs: shared, Suits: func(s *Shape) bool {
		return s.Size > 2 && s.Size*s.Size*s.Bytes <= commonLimit && flatUpTo(2<<10, anySize)(s)
	}, Build: alltoallFlat},

	{Kind: Allreduce, Name: "flat", Needs: shared, Suits: func(s *Shape) bool {
		return flat(s) && (s.Bytes <= 1<<10 && s.Size*s.Bytes <= 8<<10 || s.Crowded && s.Size*s.Bytes <= 64<<10)
	}, Build: allreduceFlat},
	{Kind: Allreduce, Name: "star", Needs: shared, Suits: func(s *Shape) bool { return s.Crowded && s.Bytes <= 1<<10 }, Build: allreduceStar},
	{Kind: Allreduce, Name: "relay", Needs: func(s *Shape) bool { return shared(s) && s.Commutative && s.Size <= MaxStage }, Suits: func(s *Shape) bool {
		return s.Size > 2 && s.Size <= flatCrowd && s.Bytes >= max(s.Size*(16<<10), 384<<10)
	}, Build: allreduceRelay},
	{Kind: Allreduce, Name: "shares", Needs: shared, Suits: func(s *Shape) bool { return flat(s) || s.Bytes >= s.Size<<10 }, Build: allreduceShares},
	{Kind: Rooted, Name: "shares", Needs: shared, Suits: func(s *Shape) bool { return s.Size > 2 && flat(s) && s.Bytes > 16<<10 }, Build: allreduceShares},
	{Kind: Rooted, Name: "flat", Needs: shared, Suits: func(s *Shape) bool { return s.Size > 2 && flat(s) }, Build: allreduceFlat},
	{Kind: Scan, Name: "flat", Needs: shared, Suits: flatUpTo(1<<10, 8<<10), Build: allreduceFlat},
	{Kind: Exscan, Name: "flat", Needs: shared, Suits: flatUpTo(1<<10, 8<<10), Build: allreduceFlat},
}

// worthBoardBcast leaves tiny data to messages when ranks take turns, since those let the
// root run further ahead.
func worthBoardBcast(s *Shape) bool {
	if s.Crowded {
		return s.Size > 2 && s.Bytes > 32 && s.Size*s.Bytes > 1<<10
	}
	return s.Size > 2 && (flat(s) || s.Bytes > NoteSize)
}

func crowded(s *Shape) bool { return s.Crowded }

// boardPiece is how much of a rank's data one segment carries: little enough to stay in
// the caches, but more where every segment costs each rank a turn on a processor.
func boardPiece(s *Shape, copies int) int {
	limit := 128 << 10
	if s.Crowded {
		limit = 256 << 10
	}
	return s.Piece(max(min(limit, commonLimit/copies), 64))
}

func wholeLines(n int) int { return (n + 63) &^ 63 }

// slots are equal spans of a segment, one for each rank.
type slots struct {
	first  Span
	stride int
}

func (l slots) of(rank int) Span {
	if l.first.Area == Note {
		return NoteOf(rank, l.first.Len)
	}
	return l.first.Sub(rank*l.stride, l.first.Len)
}

// segmentFor enters a segment, a deep one if the data flows one way and is small.
func (b *Builder) segmentFor(s *Shape, common int) {
	if oneWay := s.Kind == Bcast || s.Kind == Rooted || s.Kind == Scan || s.Kind == Exscan; oneWay && common <= 64<<10 {
		b.DeepSegment(common)
	} else {
		b.Segment(common)
	}
}

// slots enters a segment with a slot of n bytes for each rank: its note if that will do.
func (b *Builder) slots(s *Shape, n int) slots {
	if n <= NoteSize {
		b.Segment(0)
		return slots{first: NoteOf(0, n)}
	}
	b.segmentFor(s, s.Size*wholeLines(n))
	return slots{Common.Span(0, n), wholeLines(n)}
}

// barrierFlat has each rank read every mark. Cost: one turn, and p cache lines a rank.
func barrierFlat(b *Builder, _ *Shape, _ *Blocks) {
	b.Segment(0)
	b.Mark(1)
	b.AwaitAll(1)
}

// barrierStar has rank 0 read every mark, and the others read only its own.
// Cost: two turns, and 2p cache lines in all.
func barrierStar(b *Builder, s *Shape, _ *Blocks) {
	b.Segment(0)
	b.star(s, func() {})
}

// star marks stage 1, and returns once rank 0 has seen that of every rank and run hub.
func (b *Builder) star(s *Shape, hub func()) {
	b.Mark(1)
	if s.Rank == 0 {
		b.AwaitAll(1)
		hub()
		b.Mark(2)
	} else {
		b.Await(0, 2)
	}
}

// bcastFlat has the root write once what all the others read, in a pipeline of segments.
// Cost: one copy a rank.
func bcastFlat(b *Builder, s *Shape, _ *Blocks) {
	piece := 64 << 10
	if s.Crowded {
		piece = 512 << 10
	}
	b.Pieces(s.Bytes, piece, func(off, n int) {
		place := NoteOf(s.Root, n)
		if n <= NoteSize {
			b.Segment(0)
		} else {
			place = Common.Span(0, n)
			b.segmentFor(s, n)
		}
		if s.Rank == s.Root {
			b.Copy(place, Dst.Span(off, n))
			b.Mark(1)
		} else {
			b.Mark(1)
			b.Await(s.Root, 1)
			b.Copy(Dst.Span(off, n), place)
		}
	})
}

// allgatherFlat has each rank write its block once, and read all the others.
// Cost: one turn a segment, and p+1 copies of a block.
func allgatherFlat(b *Builder, s *Shape, _ *Blocks) {
	b.Pieces(s.Bytes, boardPiece(s, s.Size), func(off, n int) {
		slot := b.slots(s, n)
		own := Src.Span(off, n)
		if s.InPlace {
			own = Dst.Span(s.Rank*s.Bytes+off, n)
		}
		b.Copy(slot.of(s.Rank), own)
		b.Mark(1)
		b.Copy(Dst.Span(s.Rank*s.Bytes+off, n), own)
		b.AwaitAll(1)
		for i := 1; i < s.Size; i++ {
			b.Copy(Dst.Span(s.ahead(i)*s.Bytes+off, n), slot.of(s.ahead(i)))
		}
	})
}

// alltoallFlat has each rank write a row of a table and read a column.
// Cost: one turn a segment, and two copies.
func alltoallFlat(b *Builder, s *Shape, _ *Blocks) {
	b.Pieces(s.Bytes, boardPiece(s, s.Size*s.Size), func(off, n int) {
		row := b.slots(s, s.Size*n)
		if n == s.Bytes {
			b.Copy(row.of(s.Rank), s.Input().Span(0, s.Size*n))
		} else {
			for to := range s.Size {
				b.Copy(row.of(s.Rank).Sub(to*n, n), s.Input().Span(to*s.Bytes+off, n))
			}
		}
		b.Mark(1)
		b.AwaitAll(1)
		for from := range s.Size {
			b.Copy(Dst.Span(from*s.Bytes+off, n), row.of(from).Sub(s.Rank*n, n))
		}
	})
}

// contributors returns how many ranks, from rank 0 on, contribute to this rank's result.
func contributors(s *Shape) int {
	switch {
	case s.Kind == Scan:
		return s.Rank + 1
	case s.Kind == Exscan:
		return s.Rank
	case s.Kind == Rooted && s.Rank != s.Root:
		return 0
	}
	return s.Size
}

// allreduceFlat has each rank write its data, and each that wants a result combine all of
// it. It also serves Rooted and the scans. Cost: one turn a segment, and pn bytes read.
func allreduceFlat(b *Builder, s *Shape, _ *Blocks) {
	b.Pieces(s.Bytes, boardPiece(s, s.Size), func(off, n int) {
		slot := b.slots(s, n)
		b.Copy(slot.of(s.Rank), s.Input().Span(off, n))
		b.Mark(1)
		count := contributors(s)
		if count == s.Size {
			b.AwaitAll(1)
		} else {
			for rank := range min(count, s.Rank) {
				b.Await(rank, 1)
			}
		}
		// The other rank has just taken this one's lines, so the original is nearer.
		if own := s.Input().Span(off, n); count == 2 && s.Rank == 0 {
			b.Reduce(Dst.Span(off, n), own, slot.of(1))
		} else if count == 2 && s.Rank == 1 {
			b.Reduce(Dst.Span(off, n), slot.of(0), own)
		} else if count > 0 {
			b.Fold(Dst.Span(off, n), slot.of(0), count, slot.stride)
		}
	})
}

// allreduceStar has rank 0 combine all the data for the others to read.
// Cost: two turns a segment, and 3pn bytes in all.
func allreduceStar(b *Builder, s *Shape, _ *Blocks) {
	b.Pieces(s.Bytes, boardPiece(s, s.Size), func(off, n int) {
		slot := b.slots(s, n)
		b.Copy(slot.of(s.Rank), s.Input().Span(off, n))
		b.star(s, func() {
			b.Fold(Dst.Span(off, n), slot.of(0), s.Size, slot.stride)
			b.Copy(slot.of(0), Dst.Span(off, n))
		})
		if s.Rank != 0 {
			b.Copy(Dst.Span(off, n), slot.of(0))
		}
	})
}

// allreduceShares has each rank combine one share of everybody's data, for all to read.
// It also serves Rooted. Cost: two turns a segment, and three passes over n bytes a rank.
//
// A share's result replaces its first operand. Between two ranks, each thus writes only
// cache lines that it has just read.
func allreduceShares(b *Builder, s *Shape, _ *Blocks) {
	b.Pieces(s.Bytes, boardPiece(s, s.Size), func(off, n int) {
		unit := shareUnit(s, n)
		cut := bound(func(i int) int { return evenCut(i, s.Size, n, unit) })
		stride := wholeLines(cut(1))
		b.Segment(s.Size * (s.Size - 1) * stride)
		// operand returns where a rank puts its part of another's share.
		operand := func(owner, rank int) Span {
			if rank > owner {
				rank--
			}
			return Common.Span((owner*(s.Size-1)+rank)*stride, cut(owner+1)-cut(owner))
		}
		result := func(owner int) Span { return operand(owner, max(1-owner, 0)) }
		input, output := s.Input().Span(off, n), Dst.Span(off, n)
		for i := 1; i < s.Size; i++ {
			owner := s.ahead(i)
			b.Copy(operand(owner, s.Rank), cut.between(input, owner, owner+1))
		}
		b.Mark(1)
		b.AwaitAll(1)
		var sum Span
		for rank := range s.Size {
			next := operand(s.Rank, rank)
			if rank == s.Rank {
				next = cut.between(input, rank, rank+1)
			}
			if rank > 0 {
				b.Reduce(result(s.Rank), sum, next)
				next = result(s.Rank)
			}
			sum = next
		}
		wanted := contributors(s) > 0
		if wanted {
			b.Copy(cut.between(output, s.Rank, s.Rank+1), sum)
		}
		b.Mark(2)
		if wanted {
			b.AwaitAll(2)
			for i := 1; i < s.Size; i++ {
				owner := s.ahead(i)
				b.Copy(cut.between(output, owner, owner+1), result(owner))
			}
		}
	})
}

// allreduceRelay passes each share round the ring of ranks, each of which combines its own
// part into it, in place. Cost: up to p turns a segment, but only two passes over n bytes a
// rank, and only n bytes of the board.
func allreduceRelay(b *Builder, s *Shape, _ *Blocks) {
	b.Pieces(s.Bytes, s.Piece(commonLimit/2), func(off, n int) {
		b.Segment(n)
		unit := shareUnit(s, n)
		cut := bound(func(i int) int { return evenCut(i, s.Size, n, unit) })
		input, output, sums := s.Input().Span(off, n), Dst.Span(off, n), Common.Span(0, n)
		for turn := range s.Size {
			share := s.ahead(-turn)
			sum, own := cut.between(sums, share, share+1), cut.between(input, share, share+1)
			if turn == 0 {
				b.Copy(sum, own)
			} else {
				b.Await(s.ahead(-1), turn)
				b.Reduce(sum, sum, own)
			}
			b.Mark(turn + 1)
		}
		for i := range s.Size {
			last, share := s.ahead(-i), s.ahead(1-i)
			if i > 0 {
				b.Await(last, s.Size)
			}
			b.Copy(cut.between(output, share, share+1), cut.between(sums, share, share+1))
		}
	})
}

// shareUnit returns where n bytes may be cut into shares: at cache lines if possible.
func shareUnit(s *Shape, n int) int {
	if unit := max(s.Unit, 1); 64%unit != 0 || n%64 != 0 {
		return unit
	}
	return 64
}
