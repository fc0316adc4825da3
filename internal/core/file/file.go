// Package file holds MPI's parallel I/O, on any file system that all ranks see.
//
// It keeps no cache: a write has reached the kernel when its call or request ends. It never
// writes a byte that it was not given, so ranks can write next to each other without locks.
// A collective call that fails on one rank fails on all.
package file

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/info"
	"github.com/tutti-mpi/tutti/internal/core/rma"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Mode says how a file is opened. The bits are the standard ABI's.
type Mode int

// The bits of a Mode, which has exactly one of ReadOnly, ReadWrite and WriteOnly.
const (
	Append Mode = 1 << iota // the pointers start at the end
	Create
	DeleteOnClose
	Exclusive
	ReadOnly
	ReadWrite
	Sequential // only the shared pointer is used
	UniqueOpen
	WriteOnly
)

// flags returns the flags with which a rank opens a file that exists.
func (m Mode) flags() (int, error) {
	flags, ok := map[Mode]int{ReadOnly: os.O_RDONLY, ReadWrite: os.O_RDWR, WriteOnly: os.O_WRONLY}[m&(ReadOnly|ReadWrite|WriteOnly)]
	switch {
	case !ok:
		return 0, fault.New(fault.Amode, "the mode must be exactly one of read-only, read-write and write-only")
	case m&ReadOnly != 0 && m&(Create|Exclusive) != 0:
		return 0, fault.New(fault.Amode, "a read-only file cannot be created")
	case m&ReadWrite != 0 && m&Sequential != 0:
		return 0, fault.New(fault.Amode, "a sequential file cannot be both read and written")
	}
	return flags, nil
}

// A File is this rank's handle to a file that all ranks of a communicator have opened. It is
// safe for concurrent use, but all ranks must make its collective calls in the same order.
type File struct {
	Name string
	Mode Mode

	comm        *comm.Comm
	os          *os.File
	path        string      // Name, from the root
	shared      *rma.Window // rank 0's part is the shared pointer
	board       *rma.Window // the buffers of two-phase I/O on one host, once needed
	boardTuning tuning
	closed      atomic.Bool
	atomic      atomic.Bool
	dirty       atomic.Bool // this rank has changed the file since its last sync
	unlisted    bool        // this rank may have created it, and has not synced the directory
	lost        error       // of a failed sync, which the kernel reports only once

	collectives, independents queue
	ranges                    sync.Mutex // held with a range lock, which excludes only other ranks
	fetching                  sync.Mutex // held over an access to the shared pointer

	mu      sync.Mutex // guards the rest
	view    *view
	pointer int // in etypes
	tuning  tuning
}

// Open opens a file on all ranks, which give the same mode. The hints may be nil.
func Open(ctx context.Context, c *comm.Comm, name string, mode Mode, hints *info.Info) (*File, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	if c.Remote != nil {
		return nil, fault.New(fault.Comm, "an intercommunicator cannot open a file")
	}
	f := &File{Name: name, Mode: mode, comm: comm.New(c.Process, c.NextID(), name, c.Local, nil), view: plainView()}
	f.tuning = defaultTuning(f.comm)
	f.SetHints(hints)
	if err := f.open(ctx, permissions(hints)); err != nil {
		if f.os != nil {
			_ = f.os.Close() // nothing was written
		}
		return nil, cmp.Or(err, f.release(ctx))
	}
	return f, nil
}

// open has rank 0 go first, so that only it creates the file.
func (f *File) open(ctx context.Context, perm fs.FileMode) error {
	flags, err := f.Mode.flags()
	if err := f.agreeOn(ctx, err, "mode", int(f.Mode)); err != nil {
		return err
	}
	size := 0
	if f.comm.Rank() == 0 {
		creation := 0
		if f.unlisted = f.Mode&Create != 0; f.unlisted {
			if creation = os.O_CREATE; f.Mode&Exclusive != 0 {
				creation |= os.O_EXCL
			}
		}
		size, err = f.openHere(flags|creation, perm)
	}
	if err := f.agree(ctx, err); err != nil {
		return err
	}
	if f.comm.Rank() != 0 {
		size, err = f.openHere(flags, 0)
	}
	if err := f.agree(ctx, err); err != nil {
		return err
	}
	if f.Mode&Append != 0 {
		f.pointer = size
	}
	return f.openShared(ctx, f.pointer)
}

func (f *File) openHere(flags int, perm fs.FileMode) (size int, err error) {
	if f.path = f.Name; !filepath.IsAbs(f.Name) {
		dir, err := unix.Getwd()
		if err != nil {
			return 0, classify(err)
		}
		f.path = dir + "/" + f.Name // not cleaned: ".." may follow a link
	}
	if f.os, err = os.OpenFile(f.Name, flags, perm); err != nil {
		return 0, classify(err)
	}
	stat, err := f.os.Stat()
	if err != nil {
		return 0, classify(err)
	}
	if stat.IsDir() {
		return 0, fault.New(fault.BadFile, "%s is a directory", f.Name)
	}
	return int(stat.Size()), nil
}

// Delete removes a file. It is local.
func Delete(name string) error {
	return classify(os.NewSyscallError("unlink "+name, unix.Unlink(name)))
}

// Comm returns a communicator of the file's ranks, which the caller must not use for messages.
func (f *File) Comm() *comm.Comm { return f.comm }

func (f *File) check() error {
	if f.closed.Load() {
		return errClosed()
	}
	return nil
}

func errClosed() error { return fault.New(fault.File, "the file is closed") }

// enter starts a blocking collective call, after this rank's pending accesses.
func (f *File) enter(ctx context.Context) error {
	return cmp.Or(f.check(), f.independents.wait(ctx), f.collectives.wait(ctx))
}

// Size returns the length of the file in bytes.
func (f *File) Size() (int, error) {
	stat, err := f.os.Stat()
	if err != nil {
		return 0, classify(err)
	}
	return int(stat.Size()), nil
}

// SetSize truncates or extends the file. It is collective.
func (f *File) SetSize(ctx context.Context, size int) error {
	return f.resize(ctx, size, func() error { return f.os.Truncate(int64(size)) })
}

// Preallocate reserves storage for the first size bytes. It is collective.
func (f *File) Preallocate(ctx context.Context, size int) error {
	return f.resize(ctx, size, func() error {
		if size == 0 {
			return nil
		}
		return f.control("fallocate", func(fd uintptr) error { return unix.Fallocate(int(fd), 0, 0, int64(size)) })
	})
}

func (f *File) resize(ctx context.Context, size int, change func() error) error {
	if err := f.enter(ctx); err != nil {
		return err
	}
	err := cmp.Or(f.permits(true), f.seekable())
	if size < 0 {
		err = fault.New(fault.Arg, "the size is %d", size)
	}
	if err := f.agreeOn(ctx, err, "size", size); err != nil {
		return err
	}
	if f.comm.Rank() == 0 {
		err = classify(change())
		f.dirty.Store(true)
	}
	return f.agree(ctx, err)
}

// control makes a system call on the file's descriptor.
func (f *File) control(name string, call func(fd uintptr) error) error {
	raw, err := f.os.SyscallConn()
	if err != nil {
		return err
	}
	var failure error = unix.EINTR
	for err == nil && errors.Is(failure, unix.EINTR) {
		err = raw.Control(func(fd uintptr) { failure = call(fd) })
	}
	return cmp.Or(err, os.NewSyscallError(name+" "+f.Name, failure))
}

func (f *File) permits(write bool) error {
	switch {
	case write && f.Mode&ReadOnly != 0:
		return fault.New(fault.ReadOnly, "%s was opened only for reading", f.Name)
	case !write && f.Mode&WriteOnly != 0:
		return fault.New(fault.Access, "%s was opened only for writing", f.Name)
	}
	return nil
}

func (f *File) seekable() error {
	if f.Mode&Sequential != 0 {
		return fault.New(fault.UnsupportedOperation, "%s was opened as a sequential file", f.Name)
	}
	return f.check()
}

// Atomic reports whether the file is in atomic mode.
func (f *File) Atomic() bool { return f.atomic.Load() }

// SetAtomic says whether each access is to exclude those that overlap it. It is collective.
func (f *File) SetAtomic(ctx context.Context, on bool) error {
	err := f.enter(ctx)
	if err == nil {
		err = f.agreeOn(ctx, nil, "atomicity", number(on))
	}
	if err == nil {
		f.atomic.Store(on)
	}
	return err
}

// Sync returns once all ranks' writes, and the name of a new file, are in storage. It is collective.
func (f *File) Sync(ctx context.Context) error {
	if err := f.enter(ctx); err != nil {
		return err
	}
	return f.agree(ctx, f.flush())
}

func (f *File) flush() error {
	if f.lost == nil && (f.dirty.Swap(false) || f.unlisted) {
		f.lost = store(f.os)
	}
	if f.lost == nil && f.unlisted {
		f.unlisted = false
		parent, _ := filepath.Split(f.path)
		dir, err := os.Open(parent)
		if err == nil {
			f.lost = cmp.Or(store(dir), classify(dir.Close()))
		} else if !errors.Is(err, fs.ErrPermission) { // a drop box cannot be opened
			f.lost = classify(err)
		}
	}
	return f.lost
}

// store syncs a file, unless it is of a kind that has no storage, as /dev/null is.
func store(file *os.File) error {
	if err := file.Sync(); !errors.Is(err, unix.EINVAL) {
		return classify(err)
	}
	return nil
}

// Close syncs the file and frees it, even if that fails. It is collective.
func (f *File) Close(ctx context.Context) error {
	if err := f.enter(ctx); err != nil {
		return err
	}
	if f.closed.Swap(true) {
		return errClosed()
	}
	var err error
	if f.Mode&DeleteOnClose == 0 {
		err = f.flush()
	}
	err = f.agree(ctx, cmp.Or(err, classify(f.os.Close())))
	if f.Mode&DeleteOnClose != 0 {
		var failure error
		if f.comm.Rank() == 0 {
			failure = Delete(f.path)
		}
		if fault.ClassOf(failure) == fault.NoSuchFile { // another handle has done it
			failure = nil
		}
		err = cmp.Or(err, f.agree(ctx, failure))
	}
	return cmp.Or(err, f.release(ctx))
}

func (f *File) release(ctx context.Context) (err error) {
	if f.shared != nil {
		err = cmp.Or(f.shared.UnlockAll(), f.shared.Close(ctx))
	}
	return cmp.Or(err, f.closeBoard(ctx), f.comm.Close())
}
