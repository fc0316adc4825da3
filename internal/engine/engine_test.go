package engine

import (
	"testing"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/transport/inproc"
)

// BenchmarkWindow is the processor time of a small message at both its ends, with no cache
// line crossing between processors.
func BenchmarkWindow(b *testing.B) {
	self := group.Range(0, 1, 1)
	e := New(Config{Size: 1, Local: inproc.New(self)[0]})
	defer e.Close()
	ch, buf := &Channel{ID: 1, Peers: self}, datatype.Bytes(make([]byte, 8))
	var handles [64]Handle
	for done := 0; done < b.N; done += len(handles) {
		for i := range handles {
			handles[i] = e.Irecv(ch, buf, 0, 0)
		}
		for range handles {
			e.Isend(ch, buf, 0, 0, Standard)
		}
		if err := WaitAll(b.Context(), handles[:], nil); err != nil {
			b.Fatal(err)
		}
	}
}
