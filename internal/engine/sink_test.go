package engine

import (
	"testing"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/transport/inproc"
)

// FuzzFrames feeds frames to an engine that has a send offered and a receive posted.
// Whatever they say, it must neither crash nor write outside the receive's buffer.
func FuzzFrames(f *testing.F) {
	for kind := range byte(deathFrame + 2) {
		f.Add([]byte{kind, 15, 0, 0, 40, 14, 0, kind, 14, 0, 32, 0, 0, 0})
		f.Add([]byte{offerFrame, 1, 0, 32, 200, 0, 0, kind, 14, 0, 32, 0, 0, 0, kind, 14, 0, 9, 0, 0, 0})
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		both := group.Range(0, 1, 2)
		e := New(Config{Size: 2, Local: inproc.New(both)[0]})
		defer func() { _ = e.Kill() }()
		ch := &Channel{ID: 1, Peers: both}
		room := make([]byte, 64)
		e.Isend(ch, datatype.Bytes(make([]byte, 100)), 1, 0, Synchronous)
		e.Irecv(ch, datatype.Bytes(room[:16]), 1, 0)
		e.lock()
		defer e.unlock()
		for ; len(script) >= 7; script = script[7:] {
			var c control
			c.setWords(uint64(int8(script[4])), uint64(script[5]), uint64(script[6]%4), uint64(int8(script[6])))
			h := transport.Header{Kind: uint32(script[0]), Context: uint64(script[1]), Tag: int32(int8(script[2])), Len: uint32(script[3] % 33)}
			(*sink)(e).Frame(1, h, c.payload[:h.Len])
		}
		for i, b := range room[16:] {
			if b != 0 {
				t.Fatalf("byte %d past the buffer was written", i)
			}
		}
	})
}
