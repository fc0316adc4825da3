package file

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/datatype"
)

const (
	// stageBytes is how much of a scattered buffer is packed at a time.
	stageBytes = 1 << 20
	// sieveBytes is how much of the file one read fetches for the sake of the small runs in it.
	sieveBytes = 256 << 10
	// callBytes is how many bytes the kernel copies in about the time of one more system call.
	callBytes = 4 << 10
)

// room returns memory for the bytes of a part of the transfer's span, and in a write fills it.
// That is the buffer's own if possible, and otherwise the stage, which grows as needed.
func (t *transfer) room(part span, stage *[]byte) []byte {
	from := part.from - t.span.from
	if whole, ok := t.data.Contiguous(); ok {
		return whole[from:][:part.len()]
	}
	*stage = slices.Grow((*stage)[:0], part.len())[:part.len()]
	if t.Write {
		t.data.Pack(*stage, from)
	}
	return *stage
}

// deliver completes a read into what room returned for the part that starts at a position.
func (t *transfer) deliver(position int, data []byte) {
	if _, ok := t.data.Contiguous(); !ok && !t.Write {
		t.data.Unpack(position-t.span.from, data)
	}
}

// alone makes a transfer without the other ranks, and returns how many bytes it has moved.
func (f *File) alone(t *transfer) (n int, err error) {
	if t.span.len() == 0 {
		return 0, nil
	}
	if f.Atomic() {
		f.ranges.Lock()
		defer f.ranges.Unlock()
		kind := int16(unix.F_RDLCK)
		if t.Write {
			kind = unix.F_WRLCK
		}
		if err := f.lockRange(t, kind); err != nil {
			return 0, err
		}
		defer func() { err = cmp.Or(err, f.lockRange(t, unix.F_UNLCK)) }()
	}
	step := stageBytes
	if _, ok := t.data.Contiguous(); ok {
		step = t.span.len()
	}
	var stage []byte
	for n < t.span.len() {
		part := span{t.span.from + n, min(t.span.from+n+step, t.span.to)}
		data := t.room(part, &stage)
		moved, err := f.move(t.view, t.Write, part, data)
		t.deliver(part.from, data[:moved])
		if n += moved; err != nil || moved < len(data) {
			return n, err
		}
	}
	return n, nil
}

// lockRange uses the locks that belong to an open file and not to a process, so that it works
// for ranks that share one, and survives the closing of another descriptor.
func (f *File) lockRange(t *transfer, kind int16) error {
	low, high := t.view.bounds(t.span)
	lock := unix.Flock_t{Type: kind, Start: int64(low), Len: int64(high - low)}
	return classify(f.control("lock", func(fd uintptr) error { return unix.FcntlFlock(fd, unix.F_OFD_SETLKW, &lock) }))
}

// move reads or writes the bytes of a span, up to the first error or the end of the file.
func (f *File) move(v *view, write bool, s span, data []byte) (n int, err error) {
	if runs := v.runsIn(s); !write && runs > 2 && v.rises(s) {
		if low, high := v.bounds(s); (high-low)/runs <= callBytes {
			return f.sieve(v, s, data, high-low)
		}
	}
	place, size, stopped := 0, 0, false // a run, which the next may lengthen
	flush := func() {
		var moved int
		moved, err = f.moveRun(write, data[n:][:size], place)
		n, stopped = n+moved, err != nil || moved < size
	}
	v.strips(s, 0, func(strip datatype.Strip) {
		for i := 0; i < strip.Count && !stopped; i++ {
			if next := strip.Offset + i*strip.Stride; next != place+size {
				flush()
				place, size = next, 0
			}
			size += strip.Size
		}
	})
	if !stopped {
		flush()
	}
	return n, err
}

// moveRun reads or writes all of data, unless there is an error or the file ends.
func (f *File) moveRun(write bool, data []byte, place int) (n int, err error) {
	if len(data) == 0 {
		return 0, nil
	}
	if write {
		err = f.control("write", func(fd uintptr) error {
			// Unlike WriteAt, this counts what the kernel took before it refused the rest.
			for n < len(data) {
				some, err := unix.Pwrite(int(fd), data[n:], int64(place+n))
				if some <= 0 {
					return cmp.Or(err, io.ErrShortWrite)
				}
				n += some
			}
			return nil
		})
		f.dirty.Store(true)
	} else if n, err = f.os.ReadAt(data, int64(place)); errors.Is(err, io.EOF) {
		err = nil
	}
	return n, classify(err)
}

// sieve reads a rising span of many small runs, together with the gaps between them.
func (f *File) sieve(v *view, s span, data []byte, reach int) (n int, err error) {
	image := make([]byte, min(reach, sieveBytes))
	for n < len(data) {
		low := v.place(s.from + n)
		part := v.before(span{s.from + n, s.to}, low+len(image))
		wanted := v.place(part.to-1) + 1 - low
		got, err := f.moveRun(false, image[:wanted], low)
		v.strips(v.before(part, low+got), low, func(strip datatype.Strip) {
			strip.Pack(data[n:], image)
			n += strip.Len()
		})
		if err != nil || got < wanted {
			return n, err
		}
	}
	return n, nil
}
