package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/mpi"
)

// An exercise is one rank's arguments for one collective, and what a plain sequential
// program would make of them. All ranks draw it from generators in the same state.
type exercise struct {
	kind    plan.Kind
	count   int // of a block, or the most of an irregular one
	inPlace bool
	ordered bool // whether the operation is non-commutative
	exact   bool // irregular blocks have count elements too

	c           *mpi.Comm
	self        int   // processes are numbered through both groups of an intercommunicator
	local, from []int // the processes of this group, and those whose data it gets
	rootID      int
	root        int // as this rank passes it

	dst, src []uint64
	in, out  mpi.Layout
	inputs   []stretch
	results  []stretch
	spoiled  bool // dst is not expected to keep what lies outside the results
}

// A stretch of a buffer holds the combination of some processes' data, from origin on.
type stretch struct {
	buf       []uint64
	origin    int
	processes []int
}

const untouched = 0xfeedfacecafebeef

func datum(process, index, round int) uint64 {
	return (uint64(process)<<56^uint64(round)<<52^uint64(index))*0x9e3779b97f4a7c15 | 1<<32
}

// compose chains two maps x → ax + b, which is associative but not commutative.
func compose(f, g uint64) uint64 {
	a, b := uint32(g>>32), uint32(g)
	return uint64(a*uint32(f>>32))<<32 | uint64(a*uint32(f)+b)
}

func (s stretch) at(i, round int, ordered bool) uint64 {
	v := datum(s.processes[0], s.origin+i, round)
	for _, p := range s.processes[1:] {
		if next := datum(p, s.origin+i, round); ordered {
			v = compose(v, next)
		} else {
			v += next
		}
	}
	return v
}

func numbers(lo, hi int) (all []int) {
	for ; lo < hi; lo++ {
		all = append(all, lo)
	}
	return all
}

// setUp draws the arguments. In an intercommunicator, second is true in one of the groups.
func (x *exercise) setUp(c *mpi.Comm, second bool, random *rand.Rand) {
	x.c, x.local, x.from = c, numbers(0, c.Size()), numbers(c.Size(), c.Size()+c.RemoteSize())
	if second {
		x.local, x.from = numbers(c.RemoteSize(), c.RemoteSize()+c.Size()), numbers(0, c.RemoteSize())
	}
	x.self, x.rootID = x.local[c.Rank()], random.IntN(c.Size()+c.RemoteSize())
	switch x.root = slices.Index(x.from, x.rootID); {
	case !c.IsInter():
		x.from, x.root = x.local, x.rootID
	case x.rootID == x.self:
		x.root = mpi.Root
	case x.root < 0:
		x.root = mpi.ProcNull
	}
	x.inPlace = x.inPlace && !c.IsInter()
	// Ranks draw different amounts from here on.
	random = rand.New(rand.NewPCG(random.Uint64(), 0))
	switch x.kind {
	case plan.Barrier:
	case plan.Bcast:
		x.dst = make([]uint64, x.count)
		if x.results = []stretch{{x.dst, 0, []int{x.rootID}}}; x.root == mpi.ProcNull {
			x.results = nil
		} else if x.self == x.rootID {
			x.inputs = x.results
		}
	case plan.Rooted, plan.Allreduce, plan.Scan, plan.Exscan, plan.ReduceScatter, plan.ReduceScatterBlock:
		x.setUpReduction(random, second)
	default:
		x.setUpMovement(random)
	}
}

func (x *exercise) setUpReduction(random *rand.Rand, second bool) {
	total, start, count, operands := x.count, 0, x.count, x.from
	switch rank, size := x.c.Rank(), x.c.Size(); x.kind {
	case plan.Scan:
		operands = operands[:rank+1]
	case plan.Exscan:
		operands = operands[:rank]
	case plan.Rooted:
		if x.self != x.rootID {
			operands = nil
		}
	case plan.ReduceScatter, plan.ReduceScatterBlock:
		total = x.count * size * max(x.c.RemoteSize(), 1)
		if second {
			random.Uint64()
		}
		ends := make([]int, size+1)
		for i := range ends {
			if ends[i] = total / size * i; x.kind == plan.ReduceScatter && !x.exact && 0 < i && i < size {
				ends[i] = random.IntN(total + 1)
			}
		}
		slices.Sort(ends)
		for i := range size {
			x.in.Counts = append(x.in.Counts, ends[i+1]-ends[i])
		}
		start, count = ends[rank], x.in.Counts[rank]
	}
	x.src = make([]uint64, total)
	if x.dst, x.spoiled = x.src, x.inPlace; !x.inPlace {
		x.dst = make([]uint64, count)
	} else if random.IntN(2) == 0 {
		x.dst = x.src[:count]
	}
	x.inputs = []stretch{{x.src, 0, []int{x.self}}}
	if len(operands) > 0 {
		x.results = []stretch{{x.dst[:count], start, operands}}
	}
}

// lay makes a buffer of blocks: irregular ones often in any order, with gaps.
func (x *exercise) lay(counts []int, random *rand.Rand) (buf []uint64, l mpi.Layout, blocks [][]uint64) {
	order, loose := numbers(0, len(counts)), x.kind.Irregular() && random.IntN(4) > 0
	if loose {
		order = random.Perm(len(counts))
	}
	displs, end := make([]int, len(counts)), 0
	for _, i := range order {
		displs[i] = end
		if end += counts[i]; loose {
			end += random.IntN(3)
		}
	}
	buf, l.Counts = make([]uint64, end), counts
	for i, count := range counts {
		blocks = append(blocks, buf[displs[i]:][:count])
	}
	if loose {
		l.Displs = displs
	}
	return buf, l, blocks
}

func (x *exercise) setUpMovement(random *rand.Rand) {
	gathers, scatters := x.kind == plan.Gather || x.kind == plan.Gatherv, x.kind == plan.Scatter || x.kind == plan.Scatterv
	oneBlock := gathers || x.kind == plan.Allgather || x.kind == plan.Allgatherv
	flows := func(from, to int) bool { return (!gathers || to == x.rootID) && (!scatters || from == x.rootID) }
	seed := random.Uint64()
	block := func(from, to int) (count, origin int) {
		if oneBlock {
			to = 0
		}
		pair := from<<16 | to
		if x.inPlace && !oneBlock {
			pair = min(from, to)<<16 | max(from, to)
		}
		if count = x.count; x.kind.Irregular() && !x.exact {
			own := rand.New(rand.NewPCG(seed, uint64(pair)))
			count = min(own.IntN(3), 1) * own.IntN(count+1)
		}
		return count, to << 36
	}
	var outCounts, inCounts []int
	for _, peer := range x.from {
		if count, origin := block(x.self, peer); flows(x.self, peer) && (!oneBlock || outCounts == nil) {
			outCounts, x.inputs = append(outCounts, count), append(x.inputs, stretch{nil, origin, []int{x.self}})
		}
		if count, origin := block(peer, x.self); flows(peer, x.self) {
			inCounts, x.results = append(inCounts, count), append(x.results, stretch{nil, origin, []int{peer}})
		}
	}

	random = rand.New(rand.NewPCG(seed, uint64(x.self)))
	var sent, received [][]uint64
	inPlace, rank := x.inPlace && flows(x.self, x.self), x.c.Rank()
	switch {
	case inPlace && scatters:
		x.src, x.out, sent = x.lay(outCounts, random)
		x.dst, received = sent[rank], sent[rank:]
	case inPlace && oneBlock:
		x.dst, x.in, received = x.lay(inCounts, random)
		x.src, sent = received[rank], received[rank:]
	case inPlace:
		x.dst, x.in, received = x.lay(inCounts, random)
		x.src, x.out, sent = x.dst, x.in, received
	default:
		x.dst, x.in, received = x.lay(inCounts, random)
		x.src, x.out, sent = x.lay(outCounts, random)
		if oneBlock && sent != nil {
			x.src = sent[0]
		} else if scatters && received != nil {
			x.dst = received[0]
		}
	}
	if inPlace && random.IntN(2) == 0 { // the other way to say so
		if x.spoiled = scatters; scatters {
			x.dst = x.src
		} else {
			x.src = x.dst
		}
	}
	for i := range x.inputs {
		x.inputs[i].buf = sent[i]
	}
	for i := range x.results {
		x.results[i].buf = received[i]
	}
}

// forms returns the blocking, nonblocking and persistent forms of the call.
func (x *exercise) forms(ctx context.Context) (func() error, func() mpi.Request, func() (mpi.Request, error)) {
	type request = mpi.Request
	c, dst, src, in, out, root := x.c, x.dst, x.src, x.in, x.out, x.root
	op := mpi.Op[uint64](mpi.Sum[uint64])
	if x.ordered {
		op = mpi.NewOp(compose)
	}
	switch x.kind {
	case plan.Barrier:
		return func() error { return c.Barrier(ctx) }, c.Ibarrier, c.BarrierInit
	case plan.Bcast:
		return func() error { return mpi.Bcast(ctx, c, dst, root) },
			func() request { return mpi.Ibcast(c, dst, root) },
			func() (request, error) { return mpi.BcastInit(c, dst, root) }
	case plan.Gather:
		return func() error { return mpi.Gather(ctx, c, dst, src, root) },
			func() request { return mpi.Igather(c, dst, src, root) },
			func() (request, error) { return mpi.GatherInit(c, dst, src, root) }
	case plan.Gatherv:
		return func() error { return mpi.Gatherv(ctx, c, dst, in, src, root) },
			func() request { return mpi.Igatherv(c, dst, in, src, root) },
			func() (request, error) { return mpi.GathervInit(c, dst, in, src, root) }
	case plan.Scatter:
		return func() error { return mpi.Scatter(ctx, c, dst, src, root) },
			func() request { return mpi.Iscatter(c, dst, src, root) },
			func() (request, error) { return mpi.ScatterInit(c, dst, src, root) }
	case plan.Scatterv:
		return func() error { return mpi.Scatterv(ctx, c, dst, src, out, root) },
			func() request { return mpi.Iscatterv(c, dst, src, out, root) },
			func() (request, error) { return mpi.ScattervInit(c, dst, src, out, root) }
	case plan.Allgather:
		return func() error { return mpi.Allgather(ctx, c, dst, src) },
			func() request { return mpi.Iallgather(c, dst, src) },
			func() (request, error) { return mpi.AllgatherInit(c, dst, src) }
	case plan.Allgatherv:
		return func() error { return mpi.Allgatherv(ctx, c, dst, in, src) },
			func() request { return mpi.Iallgatherv(c, dst, in, src) },
			func() (request, error) { return mpi.AllgathervInit(c, dst, in, src) }
	case plan.Alltoall:
		return func() error { return mpi.Alltoall(ctx, c, dst, src) },
			func() request { return mpi.Ialltoall(c, dst, src) },
			func() (request, error) { return mpi.AlltoallInit(c, dst, src) }
	case plan.Alltoallv:
		return func() error { return mpi.Alltoallv(ctx, c, dst, in, src, out) },
			func() request { return mpi.Ialltoallv(c, dst, in, src, out) },
			func() (request, error) { return mpi.AlltoallvInit(c, dst, in, src, out) }
	case plan.Rooted:
		return func() error { return mpi.Reduce(ctx, c, dst, src, op, root) },
			func() request { return mpi.Ireduce(c, dst, src, op, root) },
			func() (request, error) { return mpi.ReduceInit(c, dst, src, op, root) }
	case plan.Allreduce:
		return func() error { return mpi.Allreduce(ctx, c, dst, src, op) },
			func() request { return mpi.Iallreduce(c, dst, src, op) },
			func() (request, error) { return mpi.AllreduceInit(c, dst, src, op) }
	case plan.ReduceScatterBlock:
		return func() error { return mpi.ReduceScatterBlock(ctx, c, dst, src, op) },
			func() request { return mpi.IreduceScatterBlock(c, dst, src, op) },
			func() (request, error) { return mpi.ReduceScatterBlockInit(c, dst, src, op) }
	case plan.ReduceScatter:
		return func() error { return mpi.ReduceScatter(ctx, c, dst, src, in.Counts, op) },
			func() request { return mpi.IreduceScatter(c, dst, src, in.Counts, op) },
			func() (request, error) { return mpi.ReduceScatterInit(c, dst, src, in.Counts, op) }
	case plan.Scan:
		return func() error { return mpi.Scan(ctx, c, dst, src, op) },
			func() request { return mpi.Iscan(c, dst, src, op) },
			func() (request, error) { return mpi.ScanInit(c, dst, src, op) }
	case plan.Exscan:
		return func() error { return mpi.Exscan(ctx, c, dst, src, op) },
			func() request { return mpi.Iexscan(c, dst, src, op) },
			func() (request, error) { return mpi.ExscanInit(c, dst, src, op) }
	}
	panic(x.kind)
}

func (x *exercise) fill(round int) {
	for i := range x.dst {
		x.dst[i] = untouched
	}
	for _, s := range x.inputs {
		for i := range s.buf {
			s.buf[i] = s.at(i, round, false)
		}
	}
}

func (x *exercise) check(round int) error {
	stretches := x.results
	if !x.inPlace && x.kind != plan.Bcast {
		stretches = slices.Concat(x.inputs, x.results)
	}
	for _, s := range stretches {
		for i, got := range s.buf {
			if want := s.at(i, round, x.ordered); got != want {
				return fmt.Errorf("element %d from %v is %x, want %x", i, s.processes, got, want)
			}
			s.buf[i] = untouched
		}
	}
	if i := slices.IndexFunc(x.dst, func(v uint64) bool { return v != untouched }); i >= 0 && !x.spoiled {
		return fmt.Errorf("element %d, outside the result, was written", i)
	}
	return nil
}

const (
	blocking = iota
	nonblocking
	persistent
	formCount
)

// run makes the call in one of its forms, and checks the outcome.
func (x *exercise) run(ctx context.Context, form int) (err error) {
	call, start, prepare := x.forms(ctx)
	rounds := 1
	switch form {
	case nonblocking:
		call = func() error { return mpi.WaitAll(ctx, start()) }
	case persistent:
		var r mpi.Request
		if r, err = prepare(); err == nil {
			defer func() { err = errors.Join(err, r.Close()) }()
		}
		rounds, call = 2, func() error { return errors.Join(r.Start(), mpi.WaitAll(ctx, r)) }
	}
	for round := 0; round < rounds && err == nil; round++ {
		x.fill(round)
		if err = call(); err == nil {
			err = x.check(round)
		}
	}
	if err != nil {
		return fmt.Errorf("%v, form %d, %d+%d ranks, count %d, root %d, in place %v, ordered %v: %w",
			x.kind, form, x.c.Size(), x.c.RemoteSize(), x.count, x.root, x.inPlace, x.ordered, err)
	}
	return nil
}
