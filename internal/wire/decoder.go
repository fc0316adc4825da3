package wire

import (
	"encoding/binary"
	"errors"
	"math"
)

// ErrMalformed means that a message does not follow its format.
var ErrMalformed = errors.New("malformed message")

// AppendNumber encodes a number from 0 to the largest int32.
func AppendNumber(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

// AppendBytes encodes a string of bytes.
func AppendBytes(b, data []byte) []byte { return append(AppendNumber(b, len(data)), data...) }

// A Decoder reads what the Append functions wrote. After the first fault it returns only
// zeros, so a caller checks once, with Finish.
type Decoder struct {
	rest []byte
	bad  bool
}

// Decode starts to read a message. The slices that it yields point into it.
func Decode(message []byte) *Decoder { return &Decoder{rest: message} }

// Require makes the message malformed unless ok is true.
func (d *Decoder) Require(ok bool) {
	if !ok {
		d.rest, d.bad = nil, true
	}
}

// More reports whether anything is left to read.
func (d *Decoder) More() bool { return len(d.rest) > 0 }

// Number reads a number.
func (d *Decoder) Number() int {
	n, size := binary.Uvarint(d.rest)
	if d.Require(size > 0 && n <= math.MaxInt32); d.bad {
		return 0
	}
	d.rest = d.rest[size:]
	return int(n)
}

// Bytes reads a string of bytes.
func (d *Decoder) Bytes() []byte {
	n := d.Number()
	if d.Require(n <= len(d.rest)); d.bad {
		return nil
	}
	data := d.rest[:n:n]
	d.rest = d.rest[n:]
	return data
}

// Finish reports whether the message was well formed and has been read to its end.
func (d *Decoder) Finish() error {
	if d.bad || d.More() {
		return ErrMalformed
	}
	return nil
}
