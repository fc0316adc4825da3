// Package observe holds the record of a call, which the front ends fill in for package tool.
package observe

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/comm"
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
}

// Hidden returns f without moving it, or what it points to, to the heap.
func (f *Frame) Hidden() *Frame {
	address := uintptr(unsafe.Pointer(f))
	return *(**Frame)(unsafe.Pointer(&address))
}
