package handler

import (
	"testing"
	"unsafe"

	"github.com/tutti-mpi/tutti/capi/bridge"
	tables "github.com/tutti-mpi/tutti/capi/table"
)

// caller returns a function that makes a call as the C library does.
func caller(t *testing.T, name string, args ...int) func() {
	t.Helper()
	loaded, err := tables.Load()
	if err != nil {
		t.Fatal(err)
	}
	for i, chapter := range loaded.Chapters {
		for j, f := range chapter.Functions {
			if f.Name != name {
				continue
			}
			c := &bridge.Call{Chapter: uint8(i), Index: uint8(j), Flags: bridge.Returns}
			copy(c.Args[:], args)
			return func() {
				if Serve(c); c.Result != stdSuccess {
					t.Fatal(programCode(c.Result))
				}
			}
		}
	}
	t.Fatalf("no function %s", name)
	return nil
}

// memory stands for the program's, and so must not move.
var memory struct {
	in, out  float64
	noText   byte
	requests [2]int
	statuses [2][8]int32
}

func at[T any](p *T) int { return int(uintptr(unsafe.Pointer(p))) }

func TestHotCallsDoNotAllocate(t *testing.T) {
	if Attach(&bridge.Library{GoTools: uintptr(at(&memory.noText))}) {
		caller(t, "Init", 0, 0)()
	}
	in, out, statuses := at(&memory.in), at(&memory.out), at(&memory.statuses)
	first, second := at(&memory.requests[0]), at(&memory.requests[1])
	irecv := caller(t, "Irecv", in, 1, stdDouble, 0, 0, stdCommWorld, first)
	isend := caller(t, "Isend", out, 1, stdDouble, 0, 0, stdCommWorld, second)
	for name, calls := range map[string][]func(){
		"Send and Recv": {
			caller(t, "Send", out, 1, stdDouble, 0, 0, stdCommWorld),
			caller(t, "Recv", in, 1, stdDouble, 0, 0, stdCommWorld, statuses),
		},
		"Sendrecv": {caller(t, "Sendrecv", out, 1, stdDouble, 0, 0, in, 1, stdDouble, 0, 0, stdCommWorld, statuses)},
		"Wait":     {irecv, isend, caller(t, "Wait", first, statuses), caller(t, "Wait", second, 0)},
		"Waitall":  {irecv, isend, caller(t, "Waitall", 2, first, statuses)},
		"Waitany":  {irecv, isend, caller(t, "Waitany", 1, first, out, statuses)},
		"Collectives": {
			caller(t, "Barrier", stdCommWorld),
			caller(t, "Allreduce", out, in, 1, stdDouble, stdSum, stdCommWorld),
		},
	} {
		allocations := testing.AllocsPerRun(1000, func() {
			for _, call := range calls {
				call()
			}
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}
