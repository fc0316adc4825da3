// Package bridge is the Go side of bridge.h, and the way back into C: the user's
// callbacks and a few functions of the C library.
//
// Handles and integers travel as 64-bit words. A callback that expects 32 bits reads
// the low half, which is why only little-endian 64-bit machines are supported.
package bridge

/*
#cgo CFLAGS: -Wall -Werror
#cgo nocallback pthread_self
#include <stdio.h>
#include <stdlib.h>
#include "bridge.h"

_Static_assert(sizeof(intptr_t) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "unsupported machine");

typedef intptr_t word;

static int call4(word fn, word a, word b, word c, word d)
{
	return ((int (*)(word, word, word, word))fn)(a, b, c, d);
}

static int convert(word fn, word user, word type, word count, void *file, word extra)
{
	return ((int (*)(word, word, word, void *, word, word))fn)(user, type, count, file, 0, extra);
}

struct measured { word extent; int code; };

static struct measured measure(word fn, word type, word extra)
{
	struct measured out = {0};
	out.code = ((int (*)(word, word *, word))fn)(type, &out.extent, extra);
	return out;
}

static void reduce(word fn, word in, word inout, word count, word type)
{
	((void (*)(word, word, word *, word *))fn)(in, inout, &count, &type);
}

struct seven { word w[7]; };

static struct seven by_reference(word fn, struct seven s)
{
	((void (*)(word *, word *, word *, word *, word *, word *, word *))fn)(s.w, s.w + 1, s.w + 2, s.w + 3, s.w + 4, s.w + 5, s.w + 6);
	return s;
}

struct copied { word value; int keep, code; };

static struct copied copy_attribute(word fn, word object, word keyval, word extra, word value)
{
	struct copied out = {0};
	out.code = ((int (*)(word, word, word, word, word *, int *))fn)(object, keyval, extra, value, &out.value, &out.keep);
	return out;
}

static void flush_stdout(void) { fflush(stdout); }
*/
import "C"

import (
	"sync/atomic"
	"unsafe"
)

// The flags of a Call.
const (
	Nonblocking = C.TUTTI_NONBLOCKING
	Persistent  = C.TUTTI_PERSISTENT
	Large       = C.TUTTI_LARGE
	Returns     = C.TUTTI_RETURNS
)

// BadSection is the address of a Fortran array that could not be turned into a buffer.
const BadSection = C.TUTTI_BAD_SECTION

// Answers is the length of the Library's tables.
const Answers = C.TUTTI_ANSWERS

// Call is struct tutti_call.
type Call struct {
	Name                     uintptr
	Chapter, Index, Flags    uint8
	Raise                    bool
	Result                   int32
	Errhandler, Handle, Code int
	Args                     [13]int
	Caller                   uintptr
}

// Answer is struct tutti_answer.
type Answer struct {
	Handle atomic.Uint32
	Rank   int32
	Size   int64
}

// Library is struct tutti_library.
type Library struct {
	MPICH                           int32
	Initialized, Finalized, Forked  atomic.Int32
	MainThread                      uintptr
	Unweighted, WeightsEmpty, DupFn uintptr
	AllHandles                      uintptr
	GoTools, ToolsProblem           uintptr
	Comms, Types                    [Answers]Answer
}

// These compile only while the mirrors are as large as their originals.
var (
	_ [unsafe.Sizeof(Call{})]byte    = [C.sizeof_struct_tutti_call]byte{}
	_ [unsafe.Sizeof(Library{})]byte = [C.sizeof_struct_tutti_library]byte{}
)

// Invoke calls a C function that takes up to four integers or pointers and returns an int.
func Invoke(fn uintptr, args ...int) int {
	var w [4]C.word
	for i, arg := range args {
		w[i] = C.word(arg)
	}
	return int(C.call4(C.word(fn), w[0], w[1], w[2], w[3]))
}

// InvokeFortran calls a subroutine that takes up to seven integers, and returns them as it left them.
func InvokeFortran(fn uintptr, args [7]int) [7]int {
	out := C.by_reference(C.word(fn), *(*C.struct_seven)(unsafe.Pointer(&args)))
	return *(*[7]int)(unsafe.Pointer(&out))
}

// Reduce calls an MPI_User_function or an MPI_User_function_c.
func Reduce(fn, in, inout uintptr, count, datatype int) {
	C.reduce(C.word(fn), C.word(in), C.word(inout), C.word(count), C.word(datatype))
}

// Convert calls an MPI_Datarep_conversion_function, or its large form, at position 0.
func Convert(fn, user uintptr, datatype, count int, inFile []byte, extra uintptr) int {
	return int(C.convert(C.word(fn), C.word(user), C.word(datatype), C.word(count), unsafe.Pointer(unsafe.SliceData(inFile)), C.word(extra)))
}

// Measure calls an MPI_Datarep_extent_function.
func Measure(fn uintptr, datatype int, extra uintptr) (extent, code int) {
	out := C.measure(C.word(fn), C.word(datatype), C.word(extra))
	return int(out.extent), int(out.code)
}

// CopyAttribute calls the copy callback of an attribute key.
func CopyAttribute(fn uintptr, object, keyval int, extra, value uintptr) (copied uintptr, keep bool, code int) {
	out := C.copy_attribute(C.word(fn), C.word(object), C.word(keyval), C.word(extra), C.word(value))
	return uintptr(out.value), out.keep != 0, int(out.code)
}

// Thread returns the calling thread's pthread_t.
func Thread() uintptr { return uintptr(C.pthread_self()) }

// Getenv reads C's environment. Go's own is the one with which the process started.
func Getenv(name string) string {
	terminated := append([]byte(name), 0)
	return C.GoString(C.getenv((*C.char)(unsafe.Pointer(&terminated[0]))))
}

// Setenv changes C's environment, and reports whether it could.
func Setenv(name, value string) bool {
	both := []byte(name + "\x00" + value + "\x00")
	return C.setenv((*C.char)(unsafe.Pointer(&both[0])), (*C.char)(unsafe.Pointer(&both[len(name)+1])), 1) == 0
}

// Allocate returns memory from C's heap, or 0. The alignment is a power of two.
func Allocate(size, alignment int) uintptr {
	var start unsafe.Pointer
	C.posix_memalign(&start, C.size_t(alignment), C.size_t(size))
	return uintptr(start)
}

// Free releases what Allocate returned.
func Free(start unsafe.Pointer) { C.free(start) }

// FlushStdout writes out what the program has printed through stdio.
func FlushStdout() { C.flush_stdout() }

// Exit ends the process as C's exit does.
func Exit(code int) { C.exit(C.int(code)) }
