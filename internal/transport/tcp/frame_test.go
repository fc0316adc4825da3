package tcp

import (
	"bytes"
	"errors"
	"testing"

	"github.com/tutti-mpi/tutti/internal/transport"
)

// A transcript encodes again what it is given.
type transcript struct {
	transport.Sink
	stream []byte
	split  bool
	calls  int
}

func (s *transcript) Frame(peer int, h transport.Header, data []byte) bool {
	s.split = s.split || h.Len <= transport.Whole && len(data) != int(h.Len)
	s.stream = appendHeader(s.stream, h)
	return s.More(peer, data)
}

func (s *transcript) More(_ int, data []byte) bool {
	s.stream = append(s.stream, data...)
	s.calls++
	return s.calls%3 != 0
}

// FuzzParser checks that what is delivered is the stream itself, however reads cut it.
func FuzzParser(f *testing.F) {
	valid := appendHeader(nil, transport.Header{Context: 1, Tag: -2, Source: 3, Len: 5, Kind: 6})
	valid = append(appendHeader(append(valid, "hello"...), transport.Header{Len: 100}), make([]byte, 100)...)
	f.Add(appendHeader(valid, transport.Header{Kind: kindGoodbye}), uint8(6))
	f.Add(appendHeader(nil, transport.Header{Len: transport.MaxFrame + 1}), uint8(0))
	f.Add(valid, uint8(255))
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		var p parser
		var got transcript
		var err error
		buffer := make([]byte, len(p.stub)+256)
		for rest := stream; len(rest) > 0 && err == nil; {
			stub := p.takeStub(buffer)
			n := copy(buffer[stub:stub+1+int(piece)], rest)
			rest = rest[n:]
			for data := buffer[:stub+n]; len(data) > 0; {
				data, _, err = p.parse(&got, 0, data)
			}
		}
		left, ok := bytes.CutPrefix(stream, got.stream)
		if !ok || got.split || err == nil && !bytes.Equal(left, p.stub[:p.stubLen]) {
			t.Fatalf("delivered %x of %x", got.stream, stream)
		}
		if errors.Is(err, errGoodbye) && decodeHeader((*[headerSize]byte)(left)).Kind != kindGoodbye {
			t.Fatal("a goodbye was made up")
		}
	})
}
