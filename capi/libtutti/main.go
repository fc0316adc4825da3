// Command libtutti is built as a shared library: the engine behind libmpi and
// libmpi_abi, which load it when they first need it. Its functions are private
// to them.
package main

import "C"

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/capi/handler"
)

//export tuttiAttach
func tuttiAttach(library unsafe.Pointer) bool { return handler.Attach((*bridge.Library)(library)) }

//export tuttiAdoptThread
func tuttiAdoptThread(threads int) { handler.AdoptThread(threads) }

//export tuttiStay
func tuttiStay(jump uintptr) { bridge.Stay(jump) }

//export tuttiServe
func tuttiServe(call unsafe.Pointer) { handler.Serve((*bridge.Call)(call)) }

//export tuttiExit
func tuttiExit() { handler.Exit() }

func main() {}
