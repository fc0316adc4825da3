package coll

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// bind gives a job its two buffers, through a stage if either is scattered.
func bind(job *engine.Job, send, recv datatype.Buffer, persistent bool) {
	src, srcDense := send.Contiguous()
	dst, dstDense := recv.Contiguous()
	job.Src, job.Dst = unsafe.Pointer(unsafe.SliceData(src)), unsafe.Pointer(unsafe.SliceData(dst))
	if !srcDense {
		job.Src = newStage(job, persistent).src.hold(piece{buffer: send})
	}
	if !dstDense {
		st, s := newStage(job, persistent), &job.Shape
		job.Dst = st.dst.hold(piece{buffer: recv})
		st.keepsDst = s.Kind == plan.Bcast && s.Root == s.Rank
		st.readsDst = s.InPlace || st.keepsDst
	}
}

// A piece is the buffer that starts shift bytes after buffer.Ptr.
type piece struct {
	buffer datatype.Buffer
	shift  int
}

// A packing is the packed copy of some pieces, end to end.
type packing struct {
	pieces []piece
	bytes  []byte
}

func (p *packing) hold(pieces ...piece) unsafe.Pointer {
	size := 0
	for _, part := range pieces {
		size += part.buffer.Len()
	}
	p.pieces = append(p.pieces, pieces...)
	p.bytes = slices.Grow(p.bytes[:0], size)[:size]
	return unsafe.Pointer(unsafe.SliceData(p.bytes))
}

func (p *packing) each(do func(part piece, packed []byte)) {
	rest := p.bytes
	for _, part := range p.pieces {
		size := part.buffer.Len()
		do(part, rest[:size])
		rest = rest[size:]
	}
}

func (p *packing) reset() {
	clear(p.pieces)
	p.pieces = p.pieces[:0]
}

// A stage lets a plan work on packed copies of scattered buffers.
type stage struct {
	src, dst   packing
	readsDst   bool
	keepsDst   bool // the plan only reads it
	persistent bool
}

var stagePool = sync.Pool{New: func() any { return new(stage) }}

// newStage returns the job's stage, which it makes on first use.
func newStage(job *engine.Job, persistent bool) *stage {
	st, ok := job.Stager.(*stage)
	if !ok {
		st, _ = stagePool.Get().(*stage)
		st.readsDst, st.keepsDst, st.persistent = false, false, persistent
		job.Stager = st
	}
	return st
}

func pack(part piece, packed []byte)   { part.buffer.PackAt(part.shift, packed, 0) }
func unpack(part piece, packed []byte) { part.buffer.UnpackAt(part.shift, 0, packed) }

func (st *stage) Before() {
	st.src.each(pack)
	if st.readsDst {
		st.dst.each(pack)
	}
}

func (st *stage) After() {
	if !st.keepsDst {
		st.dst.each(unpack)
	}
	if !st.persistent {
		st.src.reset()
		st.dst.reset()
		stagePool.Put(st)
	}
}
