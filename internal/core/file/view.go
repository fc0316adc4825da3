package file

import (
	"cmp"
	"context"
	"sort"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A View selects the bytes of a file that a rank sees: those of Filetype, repeated from Disp on.
// Offsets count Etypes of those bytes.
type View struct {
	Disp            int
	AtShared        bool // Disp is to be where the shared pointer is
	Etype, Filetype *datatype.Type
	Representation  *Representation // nil for that of memory
}

// A view is a View that is ready for use, and never changes. A position counts the bytes that
// it selects, and a place those of the file.
type view struct {
	View
	tile     *datatype.Type // the filetype, as it lies in the file
	unit     int            // the size of an etype there
	runs     int            // in a tile
	overlaps bool           // some of those do
}

// farthest bounds places and positions, so that sums of two do not overflow.
const farthest = 1 << 62

func plainView() *view {
	return &view{View: View{Etype: datatype.Byte, Filetype: datatype.Byte}, tile: datatype.Byte, unit: 1, runs: 1}
}

func newView(given View, writable bool) (*view, error) {
	if given.Disp < 0 || given.Disp >= farthest {
		return nil, fault.New(fault.Arg, "the displacement is %d", given.Disp)
	}
	etype, err := given.Representation.layOut(given.Etype)
	if err != nil {
		return nil, err
	}
	v := &view{View: given, unit: etype.Size()}
	if v.tile, err = given.Representation.layOut(given.Filetype); err != nil {
		return nil, err
	}
	if size := v.tile.Size(); size > 0 && (v.unit == 0 || size%v.unit != 0) {
		return nil, fault.New(fault.Type, "the filetype has %d bytes, which is no multiple of the etype's %d", size, v.unit)
	}
	if _, _, err := survey(etype, "etype", writable); err != nil {
		return nil, err
	}
	v.runs, v.overlaps, err = survey(v.tile, "filetype", writable)
	return v, err
}

// survey counts the runs of a type, and checks that they go forward.
func survey(t *datatype.Type, name string, writable bool) (runs int, overlaps bool, err error) {
	start, end, backward := 0, 0, t.Extent() < 0
	t.Strips(0, 0, t.Size(), func(s datatype.Strip) {
		backward = backward || s.Offset < start || s.Stride < 0
		overlaps = overlaps || s.Offset < end || s.Count > 1 && s.Stride < s.Size
		runs += s.Count - number(runs > 0 && s.Offset == end)
		start, end = s.End()-s.Size, s.End()
	})
	switch {
	case backward:
		err = fault.New(fault.IO, "the %s has a displacement that is negative or less than the one before", name)
	case overlaps && writable:
		err = fault.New(fault.IO, "the %s overlaps itself, and the file is open for writing", name)
	}
	return runs, overlaps, err
}

// A span is the positions from one up to another.
type span struct{ from, to int }

func (s span) len() int { return s.to - s.from }

// span returns the positions of n bytes at an offset.
func (v *view) span(offset, n int) (span, error) {
	size, end := v.tile.Size(), float64(offset)*float64(v.unit)+float64(n)
	switch {
	case offset < 0:
		return span{}, fault.New(fault.Arg, "the offset is %d", offset)
	case n == 0:
		return span{}, nil
	case size == 0:
		return span{}, fault.New(fault.IO, "the view selects no bytes, and the access has %d", n)
	case end >= farthest || float64(v.Disp)+(end-1)/float64(size)*float64(v.tile.Extent())+float64(v.tile.TrueLB()) >= farthest:
		return span{}, fault.New(fault.Arg, "offset %d is beyond any file", offset)
	}
	return span{offset * v.unit, offset*v.unit + n}, nil
}

// strips visits the places of a span, counted from origin.
func (v *view) strips(s span, origin int, visit func(datatype.Strip)) {
	v.tile.Strips(v.Disp-origin, s.from, s.len(), visit)
}

func (v *view) place(position int) (place int) {
	v.strips(span{position, position + 1}, 0, func(s datatype.Strip) { place = s.Offset })
	return place
}

// rises reports whether each byte of a span, which is not empty, lies after the last.
func (v *view) rises(s span) bool {
	t := v.tile
	return !v.overlaps && (t.TrueExtent() <= t.Extent() || s.from/t.Size() == (s.to-1)/t.Size())
}

// bounds returns places that enclose a span, which is not empty.
func (v *view) bounds(s span) (low, high int) {
	if v.rises(s) {
		return v.place(s.from), v.place(s.to-1) + 1
	}
	t := v.tile
	first := v.Disp + t.TrueLB()
	return first + s.from/t.Size()*t.Extent(), first + (s.to-1)/t.Size()*t.Extent() + t.TrueExtent()
}

// before returns the start of a rising span that lies before a place.
func (v *view) before(s span, place int) span {
	if s.len() > 0 && v.place(s.to-1) >= place {
		s.to = s.from + sort.Search(s.len(), func(i int) bool { return v.place(s.from+i) >= place })
	}
	return s
}

// runsIn estimates the number of runs in a span.
func (v *view) runsIn(s span) int {
	if v.tile.Dense() {
		return 1
	}
	return s.len()/(v.tile.Size()/v.runs) + 1
}

// end returns the offset of the first etype that starts beyond a file of the given size.
func (v *view) end(size int) int {
	t := v.tile
	if t.Size() == 0 || size <= v.Disp {
		return 0
	}
	tiles := (size-v.Disp)/max(t.Extent(), 1) + 1
	return (v.before(span{0, tiles * t.Size()}, size).to + v.unit - 1) / v.unit
}

func (f *File) currentView() *view {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.view
}

// View returns the view.
func (f *File) View() View { return f.currentView().View }

// SetView changes the view, and sets both pointers to 0. It is collective.
func (f *File) SetView(ctx context.Context, given View, refusal error) error {
	err := f.enter(ctx)
	if err == nil && f.Mode&Sequential != 0 {
		err = f.barrier(ctx) // for the shared pointer to come to rest
	}
	if err != nil {
		return err
	}
	var v *view
	if refusal == nil {
		v, refusal = f.resolve(ctx, given)
	}
	if err := f.agree(ctx, refusal); err != nil {
		return err
	}
	f.mu.Lock()
	f.view, f.pointer = v, 0
	f.mu.Unlock()
	return f.resetShared(ctx, func() (int, error) { return 0, nil })
}

func (f *File) resolve(ctx context.Context, given View) (*view, error) {
	if given.AtShared != (f.Mode&Sequential != 0) {
		return nil, fault.New(fault.Arg, "the current displacement is required for a sequential file, and allowed for no other")
	}
	if given.AtShared {
		offset, err := f.addShared(ctx, 0)
		if err == nil {
			given.Disp, err = f.Place(offset)
		}
		if err != nil {
			return nil, err
		}
	}
	return newView(given, f.Mode&ReadOnly == 0)
}

// Place returns where in the file the etype at an offset starts.
func (f *File) Place(offset int) (int, error) {
	v := f.currentView()
	s, err := v.span(offset, min(1, v.tile.Size()))
	if err != nil || s.len() == 0 {
		return v.Disp, err
	}
	return v.place(s.from), nil
}

// Extent returns the extent of a type in the file's representation.
func (f *File) Extent(t *datatype.Type) (int, error) {
	inFile, err := f.currentView().Representation.layOut(t)
	if err = cmp.Or(err, f.check()); err != nil {
		return 0, err
	}
	return inFile.Extent(), nil
}
