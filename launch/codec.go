package launch

import (
	"encoding/binary"
	"time"
)

// A codec encodes or decodes, so that one method of each message serves both
// ways. Integers are varints; strings and lists follow their length.
type codec struct {
	data     []byte // grows when encoding, shrinks when decoding
	decoding bool
	bad      bool
}

func codeInt[T ~int | time.Duration](c *codec, v *T) {
	if !c.decoding {
		c.data = binary.AppendVarint(c.data, int64(*v))
		return
	}
	n, size := binary.Varint(c.data)
	if c.bad = c.bad || size <= 0; !c.bad {
		*v, c.data = T(n), c.data[size:]
	}
}

func (c *codec) int(v *int) { codeInt(c, v) }

func (c *codec) ints(values ...*int) {
	for _, v := range values {
		c.int(v)
	}
}

func (c *codec) bools(values ...*bool) {
	for _, v := range values {
		n := 0
		if *v {
			n = 1
		}
		if c.int(&n); c.decoding {
			*v = n != 0
		}
	}
}

// length codes the length of something whose elements take a byte or more.
func (c *codec) length(n int) int {
	c.int(&n)
	if c.bad = c.bad || c.decoding && (n < 0 || n > len(c.data)); c.bad {
		return 0
	}
	return n
}

func (c *codec) string(v *string) {
	n := c.length(len(*v))
	if c.decoding {
		*v, c.data = string(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *v...)
	}
}

func (c *codec) strings(values ...*string) {
	for _, v := range values {
		c.string(v)
	}
}

func codeList[T any](c *codec, list *[]T, element func(*T)) {
	n := c.length(len(*list))
	for i := 0; i < n && !c.bad; i++ {
		if c.decoding {
			var zero T
			*list = append(*list, zero)
		}
		element(&(*list)[i])
	}
}
