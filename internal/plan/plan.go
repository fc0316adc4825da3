// Package plan holds every collective algorithm, each written once, as a pure function
// that appends steps to a Builder. The engine interprets the steps; blocking, nonblocking
// and persistent calls all run the same plan.
//
// Plans see only runs of bytes. Scattered buffers are packed before a plan runs and
// unpacked after it. Steps name areas and offsets, never addresses.
package plan

// An Area is one of the memories that a plan works on.
type Area uint8

// The areas. Common and Note belong to the current segment of the communicator's board,
// the memory that ranks on one host share.
const (
	Src     Area = iota // the caller's send buffer; never written
	Dst                 // the caller's receive buffer
	Scratch             // private, Plan.Scratch bytes, not cleared
	Common              // shared by all ranks, Plan.Common bytes
	Note                // NoteSize bytes for each rank, which travel with its mark
)

// NoteSize is what fits beside a rank's mark in one cache line.
const NoteSize = 56

// A Span is a run of bytes in an area. Off may be negative in Src and Dst.
type Span struct {
	Area Area
	Rank int32 // whose Note
	Off  int
	Len  int
}

// Span returns n bytes of the area, from off.
func (a Area) Span(off, n int) Span { return Span{Area: a, Off: off, Len: n} }

// Sub returns n bytes of the span, from off.
func (s Span) Sub(off, n int) Span { return Span{s.Area, s.Rank, s.Off + off, n} }

// NoteOf returns the first n bytes of a rank's note.
func NoteOf(rank, n int) Span { return Span{Area: Note, Rank: int32(rank), Len: n} }

// An Action is what a step does.
type Action uint8

// The actions; the Builder's methods of the same names say what they mean.
const (
	Send Action = iota
	Recv
	EndRound
	Copy
	Reduce
	Fold
	Repeat
	Segment
	Mark
	Await
	AwaitAll

	// The steps of a multicast, which Builder.multicast describes.
	Propose
	Multicast
	Settle
	Confirm
	Conclude
)

// A Step is one action with its operands.
type Step struct {
	Action   Action
	Peer     int  // Send, Recv, Await
	N        int  // Fold: operands; Repeat: times; Mark, Await, AwaitAll: the stage
	Stride   int  // Fold, Repeat; Segment: 1 if deep
	Back     int  // Repeat: how many steps before this one form the body
	To, A, B Span // Recv writes To; Send reads A
}

func (s *Step) spans() [3]*Span { return [...]*Span{&s.To, &s.A, &s.B} }

// A Plan is one rank's part of one collective operation. It ends with an implied EndRound.
type Plan struct {
	Steps   []Step
	Scratch int  // bytes of Scratch
	Board   bool // whether it has Segment steps
	Common  int  // bytes of Common in a segment; the same on every rank
}
