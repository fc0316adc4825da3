package plan

// A Builder appends the steps of a plan. Steps take effect in order, except that sends
// and receives only start: their spans are in use until the next EndRound.
type Builder struct {
	Plan
	Forced []string // as for Choose; it applies to each level of a two-level plan

	unrolling bool // a Repeat must write out its passes
	// What the levels of a plan are told, kept here so that building allocates nothing.
	inner  Shape
	blocks Blocks
	lists  []Span
}

// Reset empties the builder and keeps its storage.
func (b *Builder) Reset() { b.Plan, b.lists = Plan{Steps: b.Steps[:0]}, b.lists[:0] }

func (b *Builder) add(s Step) { b.Steps = append(b.Steps, s) }

// Temp reserves n bytes of Scratch.
func (b *Builder) Temp(n int) Span {
	const align = 64
	s := Scratch.Span(b.Scratch, n)
	b.Scratch += (n + align - 1) &^ (align - 1)
	return s
}

// Send starts a message to another rank. The sends from one rank to another meet its
// receives in order. A send may not complete until its receive has started.
func (b *Builder) Send(peer int, from Span) { b.add(Step{Action: Send, Peer: peer, A: from}) }

// Recv starts a receive from another rank.
func (b *Builder) Recv(peer int, to Span) { b.add(Step{Action: Recv, Peer: peer, To: to}) }

// EndRound waits for all the sends and receives started so far.
func (b *Builder) EndRound() { b.add(Step{Action: EndRound}) }

// Copy copies from.Len bytes. The spans are the same or do not overlap.
func (b *Builder) Copy(to, from Span) {
	if from.Len > 0 && to != from {
		b.add(Step{Action: Copy, To: to, A: from})
	}
}

// Reduce sets to = left op right, where left holds the lower ranks' part.
// The result may replace either operand.
func (b *Builder) Reduce(to, left, right Span) {
	if to.Len > 0 {
		b.add(Step{Action: Reduce, To: to, A: left, B: right})
	}
}

// Fold reduces n operands from left to right into to, which overlaps none of them.
// They start at first and lie stride bytes apart, or are the notes of successive ranks.
func (b *Builder) Fold(to, first Span, n, stride int) {
	if to.Len > 0 {
		b.add(Step{Action: Fold, To: to, A: first, N: n, Stride: stride})
	}
}

// Repeat runs the steps that body appends the given number of times. Each pass sees its
// Src and Dst spans stride bytes further on. A Repeat within another is written out.
func (b *Builder) Repeat(times, stride int, body func()) {
	if times == 0 {
		return
	}
	start, unrolling := len(b.Steps), b.unrolling
	b.unrolling = unrolling || times > 1
	body()
	b.unrolling = unrolling
	switch n := len(b.Steps) - start; {
	case times == 1 || n == 0:
	case !unrolling:
		b.add(Step{Action: Repeat, N: times, Stride: stride, Back: n})
	default:
		for i := range (times - 1) * n {
			step := b.Steps[start+i]
			for _, span := range step.spans() {
				if span.Area <= Dst {
					span.Off += stride
				}
			}
			b.add(step)
		}
	}
}

// Pieces covers total bytes of Src and Dst with a Repeat of whole pieces and one shorter
// pass. The passes share what body takes with Temp, so such a body must end its round.
func (b *Builder) Pieces(total, piece int, body func(off, n int)) {
	base := b.Scratch
	b.Repeat(total/piece, piece, func() { body(0, piece) })
	if rest := total % piece; rest > 0 {
		b.reusing(base, func() { body(total-rest, rest) })
	}
}

// reusing lets body take again the Scratch that was reserved after base.
func (b *Builder) reusing(base int, body func()) {
	top := b.Scratch
	b.Scratch = base
	body()
	b.Scratch = max(b.Scratch, top)
}

// put is Send, unless the span is empty; get is its match.
func (b *Builder) put(peer int, from Span) {
	if from.Len > 0 {
		b.Send(peer, from)
	}
}

func (b *Builder) get(peer int, to Span) {
	if to.Len > 0 {
		b.Recv(peer, to)
	}
}

// exchange is a whole round of one receive and one send.
func (b *Builder) exchange(from int, in Span, to int, out Span) {
	b.get(from, in)
	b.put(to, out)
	b.EndRound()
}

// keep delivers a rank's block to itself, and never writes past the end of to.
func (b *Builder) keep(to, from Span) {
	n := min(to.Len, from.Len)
	b.Copy(to.Sub(0, n), from.Sub(0, n))
}

// merge ends the round with a receive of a peer's operand, and sets to = mine op theirs, or
// the reverse if the peer's ranks are the lower ones. The operand lands in to, or in tmp if
// to is mine.
func (b *Builder) merge(to, mine, tmp Span, peer int, peerIsLower bool) {
	theirs := to
	if to == mine {
		theirs = tmp.Sub(0, to.Len)
	}
	b.get(peer, theirs)
	b.EndRound()
	if peerIsLower {
		b.Reduce(to, theirs, mine)
	} else {
		b.Reduce(to, mine, theirs)
	}
}

// Segment gives up the current Common and notes, and moves to fresh ones that hold
// garbage. Every rank enters the same segments, asks for the same number of common bytes,
// and makes at least one Mark in each.
func (b *Builder) Segment(common int) {
	b.Board, b.Common = true, max(b.Common, common)
	b.add(Step{Action: Segment, N: common})
}

// Depth is how many segments a rank may be ahead of the slowest, if they are deep or have
// no common bytes. With ordinary ones it is two.
const Depth = 16

// DeepSegment is Segment for a plan in which some ranks wait for nobody, and so gain by
// running far ahead in a series of calls. It takes Depth/2 times the memory.
func (b *Builder) DeepSegment(common int) {
	b.Board, b.Common = true, max(b.Common, wholeLines(common)*Depth/2)
	b.add(Step{Action: Segment, N: common, Stride: 1})
}

// MaxStage is the highest stage of a Mark.
const MaxStage = 1<<16 - 1

// Mark publishes this rank's writes so far, and that it has reached a stage of the
// segment. Stages rise from 1.
func (b *Builder) Mark(stage int) { b.add(Step{Action: Mark, N: stage}) }

// Await waits until a rank has marked the stage or a later one.
func (b *Builder) Await(peer, stage int) { b.add(Step{Action: Await, Peer: peer, N: stage}) }

// AwaitAll is Await for every other rank.
func (b *Builder) AwaitAll(stage int) { b.add(Step{Action: AwaitAll, N: stage}) }
