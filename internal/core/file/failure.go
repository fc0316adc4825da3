package file

import (
	"cmp"
	"context"
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/reduce"
)

// classify gives an error of the operating system its class.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, os.ErrClosed) {
		return errClosed()
	}
	class := fault.IO
	switch errno, _ := errors.AsType[unix.Errno](err); errno {
	case unix.ENOENT:
		class = fault.NoSuchFile
	case unix.EEXIST:
		class = fault.FileExists
	case unix.EACCES, unix.EPERM:
		class = fault.Access
	case unix.EROFS:
		class = fault.ReadOnly
	case unix.ENOSPC:
		class = fault.NoSpace
	case unix.EDQUOT:
		class = fault.Quota
	case unix.EBUSY, unix.ETXTBSY:
		class = fault.FileInUse
	case unix.ENAMETOOLONG, unix.ENOTDIR, unix.EISDIR, unix.ELOOP:
		class = fault.BadFile
	}
	return &fault.Error{Class: class, Peer: fault.NoPeer, Err: err}
}

// A report tells the other ranks of a failure.
type report struct {
	class  fault.Class
	errno  unix.Errno
	length int
	text   [400]byte
}

// A distant error is another rank's.
type distant struct {
	text  string
	errno error // or nil
}

func (d distant) Error() string { return d.text }
func (d distant) Unwrap() error { return d.errno }

// agree returns this rank's error, or else that of the lowest rank that has one. No rank
// returns before all have called it.
func (f *File) agree(ctx context.Context, own error) error { return f.agreeOn(ctx, own, "", 0) }

// agreeOn is agree, and also fails unless all ranks have the same value for what is named.
func (f *File) agreeOn(ctx context.Context, own error, what string, value int) error {
	size := f.comm.Size()
	most := []int{number(own != nil) * (size - f.comm.Rank()), value, ^value}
	if err := f.combine(ctx, plan.Allreduce, reduce.Max, most); err != nil {
		return cmp.Or(own, err)
	}
	if most[0] != 0 {
		return cmp.Or(own, f.spread(ctx, own, size-most[0]))
	}
	if most[1] != ^most[2] {
		return fault.New(fault.NotSame, "the ranks disagree on the %s", what)
	}
	return nil
}

// spread returns the error of the given rank.
func (f *File) spread(ctx context.Context, own error, rank int) error {
	reports := make([]report, 1)
	r := &reports[0]
	if rank == f.comm.Rank() {
		r.class = fault.ClassOf(own)
		r.errno, _ = errors.AsType[unix.Errno](own)
		if e, ok := errors.AsType[*fault.Error](own); ok && e.Err != nil {
			own = e.Err
		}
		r.length = copy(r.text[:], own.Error())
	}
	if err := coll.Do(ctx, f.comm, &coll.Call{Kind: plan.Bcast, Root: rank, Recv: bytesOf(reports)}); err != nil {
		return err
	}
	cause := distant{text: string(r.text[:r.length])}
	if r.errno != 0 {
		cause.errno = r.errno
	}
	err := fault.New(r.class, "on rank %d: %w", rank, cause)
	err.Peer = rank
	return err
}

// combine runs a reduction on the words, in place.
func (f *File) combine(ctx context.Context, kind plan.Kind, op *reduce.Op, words []int) error {
	kernel, err := op.For(datatype.Int64)
	if err != nil {
		return err
	}
	buf := wordsOf(words)
	return coll.Do(ctx, f.comm, &coll.Call{Kind: kind, InPlace: true, Send: buf, Recv: buf, Op: kernel})
}

func (f *File) barrier(ctx context.Context) error {
	return coll.Do(ctx, f.comm, &coll.Call{Kind: plan.Barrier})
}

func wordsOf(words []int) datatype.Buffer {
	return datatype.Buffer{Ptr: unsafe.Pointer(&words[0]), Count: len(words), Type: datatype.Int64}
}

// bytesOf describes a slice whose elements hold no pointers.
func bytesOf[T any](s []T) datatype.Buffer {
	data := unsafe.SliceData(s)
	return datatype.Buffer{Ptr: unsafe.Pointer(data), Count: len(s) * int(unsafe.Sizeof(*data)), Type: datatype.Byte}
}

func number(flag bool) int {
	if flag {
		return 1
	}
	return 0
}
