package tcp

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// The stream is a series of frames: the fields of the header in order, little-endian, then
// the payload. wire.Version covers this format.
const headerSize = 24

// kindGoodbye is the last frame of a peer that closes in good order.
const kindGoodbye = 1 << 31

// errGoodbye ends a stream whose peer has closed in good order.
var errGoodbye = errors.New("goodbye")

func appendHeader(b []byte, h transport.Header) []byte {
	b = binary.LittleEndian.AppendUint64(b, h.Context)
	b = binary.LittleEndian.AppendUint64(b, uint64(uint32(h.Tag))|uint64(uint32(h.Source))<<32)
	return binary.LittleEndian.AppendUint64(b, uint64(h.Len)|uint64(h.Kind)<<32)
}

func decodeHeader(b *[headerSize]byte) transport.Header {
	return transport.Header{
		Context: binary.LittleEndian.Uint64(b[0:]),
		Tag:     int32(binary.LittleEndian.Uint32(b[8:])),
		Source:  int32(binary.LittleEndian.Uint32(b[12:])),
		Len:     binary.LittleEndian.Uint32(b[16:]),
		Kind:    binary.LittleEndian.Uint32(b[20:]),
	}
}

// A parser cuts one peer's stream into frames. It does no I/O.
type parser struct {
	awaited int // payload bytes of the current frame that have not come yet
	// stub is the start of a frame that was too short to deliver. The caller puts it
	// before the next bytes of the stream.
	stub    [headerSize + transport.Whole]byte
	stubLen int
}

// takeStub moves the stub to the start of b and returns its length.
func (p *parser) takeStub(b []byte) int {
	n := copy(b, p.stub[:p.stubLen])
	p.stubLen = 0
	return n
}

// parse delivers data until it is used up, or the sink wants no more for now.
func (p *parser) parse(sink transport.Sink, peer int, data []byte) (rest []byte, more bool, err error) {
	for more = true; more && len(data) > 0; {
		if p.awaited > 0 {
			n := min(p.awaited, len(data))
			p.awaited -= n
			more, data = sink.More(peer, data[:n]), data[n:]
			continue
		}
		if len(data) >= headerSize {
			h, payload := decodeHeader((*[headerSize]byte)(data)), data[headerSize:]
			if h.Kind == kindGoodbye {
				return nil, true, errGoodbye
			}
			if h.Kind > kindGoodbye || h.Len > transport.MaxFrame {
				return nil, true, fmt.Errorf("%w: a frame of kind %d and %d bytes", wire.ErrMalformed, h.Kind, h.Len)
			}
			if n := min(int(h.Len), len(payload)); n == int(h.Len) || h.Len > transport.Whole {
				p.awaited = int(h.Len) - n
				more, data = sink.Frame(peer, h, payload[:n]), payload[n:]
				continue
			}
		}
		p.stubLen, data = copy(p.stub[:], data), nil
	}
	return data, more, nil
}
