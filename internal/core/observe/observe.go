// Package observe holds the record of a call, which the front ends fill in for package tool.
package observe

import (
	"context"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
)

// A Frame is one call, on the stack of its caller.
type Frame struct {
	Name  string
	Comm  *comm.Comm // or nil
	Sends bool       // it starts a message of Bytes to Peer; otherwise Bytes is the room for one from Peer
	Peer  int        // negative if it names no rank
	Bytes int
	Site  uintptr // 0 in a Go program, whose stack tells
	Do    func() error

	Buffer  datatype.Buffer // of a point-to-point call or a Uniform collective
	Tag     int             // negative for any
	Request engine.Handle   // that a nonblocking send or receive has returned

	Collective string // the kind of a blocking collective
	Root       int    // negative if it has none
	Uniform    bool   // its Buffer has the same size and type on every rank
	Context    context.Context
}

// Hidden returns f without moving it, or what it points to, to the heap.
func (f *Frame) Hidden() *Frame {
	address := uintptr(unsafe.Pointer(f))
	return *(**Frame)(unsafe.Pointer(&address))
}
