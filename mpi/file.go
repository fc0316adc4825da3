package mpi

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/tutti-mpi/tutti/internal/core/file"
	"github.com/tutti-mpi/tutti/internal/core/info"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// The classes of errors that only files have. An error of the operating system also matches
// its cause, such as [io/fs.ErrNotExist], on every rank that hears of it.
const (
	ErrFile       = fault.File  // the file is closed
	ErrAmode      = fault.Amode // the flags of OpenFile are invalid
	ErrAccess     = fault.Access
	ErrBadFile    = fault.BadFile // the name cannot be that of a file
	ErrFileExists = fault.FileExists
	ErrNoSuchFile = fault.NoSuchFile
	ErrReadOnly   = fault.ReadOnly
	ErrNoSpace    = fault.NoSpace
	ErrQuota      = fault.Quota
	ErrIO         = fault.IO
)

// A File is a file that all ranks of a communicator have open. It is an [io.ReaderAt] and an
// [io.WriterAt]; [Bytes] lets it take slices of other types.
//
// Offsets count the bytes that the rank's view selects, which are all of them until
// [File.SetView]. A read that meets the end of the file returns [io.EOF] with the bytes before it.
//
// A File is safe for use from any goroutine, but all ranks must make its collective calls in
// the same order. A collective call that fails on one rank fails on all.
type File struct{ core *file.File }

// OpenFile opens a file on all ranks. It is collective. The flags are those of [os.OpenFile]:
// O_RDONLY, O_WRONLY or O_RDWR, with any of O_CREATE, O_EXCL and O_TRUNC. A new file has
// permissions 0666 before the umask.
func OpenFile(ctx context.Context, c *Comm, name string, flags int) (*File, error) {
	mode := map[int]file.Mode{os.O_RDONLY: file.ReadOnly, os.O_WRONLY: file.WriteOnly, os.O_RDWR: file.ReadWrite}[flags&^(os.O_CREATE|os.O_EXCL|os.O_TRUNC)]
	if mode == 0 {
		return nil, c.core.Fail("OpenFile", fault.New(fault.Amode, "the flags are %#x", flags))
	}
	if flags&os.O_CREATE != 0 {
		mode |= file.Create
	}
	if flags&os.O_EXCL != 0 {
		mode |= file.Exclusive
	}
	core, err := file.Open(ctx, c.core, name, mode, nil)
	if err == nil && flags&os.O_TRUNC != 0 {
		if err = core.SetSize(ctx, 0); err != nil {
			err = errors.Join(err, core.Close(ctx))
		}
	}
	if err != nil {
		return nil, c.core.Fail("OpenFile", err)
	}
	return &File{core}, nil
}

// Bytes returns the memory of a slice, whose elements must hold no pointers.
func Bytes[T any](s []T) ([]byte, error) {
	if _, err := datatype.Of[T](); err != nil {
		return nil, fault.In("Bytes", "", err)
	}
	return bytesOf(s), nil
}

func (f *File) fail(op string, err error) error { return f.core.Comm().Fail(op, err) }

func (f *File) do(ctx context.Context, op string, p []byte, a file.Access) (int, error) {
	a.Buffer = datatype.Bytes(p)
	n, err := f.core.Do(ctx, a)
	if err == nil && n < len(p) {
		return n, io.EOF
	}
	return n, f.fail(op, err)
}

func (f *File) start(op string, p []byte, a file.Access) Request {
	a.Buffer = datatype.Bytes(p)
	return Request{f.core.Start(a, func(err error) error { return f.fail(op, err) })}
}

// ReadAt reads len(p) bytes from an offset, whatever the other ranks do.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	return f.do(context.Background(), "ReadAt", p, file.Access{Offset: int(offset)})
}

// WriteAt writes p at an offset, whatever the other ranks do.
func (f *File) WriteAt(p []byte, offset int64) (int, error) {
	return f.do(context.Background(), "WriteAt", p, file.Access{Write: true, Offset: int(offset)})
}

// ReadAtAll is the collective form of ReadAt, which is much faster when the ranks' views
// interleave. A rank that has nothing to read passes an empty slice.
func (f *File) ReadAtAll(ctx context.Context, p []byte, offset int64) (int, error) {
	return f.do(ctx, "ReadAtAll", p, file.Access{Collective: true, Offset: int(offset)})
}

// WriteAtAll is the collective form of WriteAt.
func (f *File) WriteAtAll(ctx context.Context, p []byte, offset int64) (int, error) {
	return f.do(ctx, "WriteAtAll", p, file.Access{Write: true, Collective: true, Offset: int(offset)})
}

// IreadAt starts a ReadAt. The end of the file is no error: the status has the number of bytes.
func (f *File) IreadAt(p []byte, offset int64) Request {
	return f.start("IreadAt", p, file.Access{Offset: int(offset)})
}

// IwriteAt starts a WriteAt.
func (f *File) IwriteAt(p []byte, offset int64) Request {
	return f.start("IwriteAt", p, file.Access{Write: true, Offset: int(offset)})
}

// IreadAtAll starts a ReadAtAll, with a status like that of IreadAt.
func (f *File) IreadAtAll(p []byte, offset int64) Request {
	return f.start("IreadAtAll", p, file.Access{Collective: true, Offset: int(offset)})
}

// IwriteAtAll starts a WriteAtAll.
func (f *File) IwriteAtAll(p []byte, offset int64) Request {
	return f.start("IwriteAtAll", p, file.Access{Write: true, Collective: true, Offset: int(offset)})
}

// ReadShared reads at the pointer that the ranks share, and advances it by len(p) in one step.
// All ranks must have the same view.
func (f *File) ReadShared(ctx context.Context, p []byte) (int, error) {
	return f.do(ctx, "ReadShared", p, file.Access{At: file.Shared})
}

// WriteShared writes at the shared pointer, as to a log.
func (f *File) WriteShared(ctx context.Context, p []byte) (int, error) {
	return f.do(ctx, "WriteShared", p, file.Access{Write: true, At: file.Shared})
}

// ReadOrdered is ReadShared by all ranks, in their order. It is collective.
func (f *File) ReadOrdered(ctx context.Context, p []byte) (int, error) {
	return f.do(ctx, "ReadOrdered", p, file.Access{Collective: true, At: file.Shared})
}

// WriteOrdered is WriteShared by all ranks, in their order. It is collective.
func (f *File) WriteOrdered(ctx context.Context, p []byte) (int, error) {
	return f.do(ctx, "WriteOrdered", p, file.Access{Write: true, Collective: true, At: file.Shared})
}

// SeekShared moves the shared pointer as [io.Seeker] would. It is collective.
func (f *File) SeekShared(ctx context.Context, offset int64, whence int) error {
	return f.fail("SeekShared", f.core.SeekShared(ctx, int(offset), whence))
}

// A Tile is a pattern of bytes that a view repeats along a file. The zero Tile has no gaps.
// A mistake in making one is reported by [File.SetView].
type Tile struct {
	layout *datatype.Type
	err    error
}

// StridedTile returns the tile of the first length elements out of every stride.
func StridedTile[T any](length, stride int) Tile {
	return SubarrayTile[T]([]int{stride}, []int{length}, []int{0})
}

// SubarrayTile returns the tile of a box within an array, as in [Subarray].
func SubarrayTile[T any](sizes, subsizes, starts []int) Tile {
	t, err := datatype.Of[T]()
	if err == nil {
		t, err = datatype.Subarray(sizes, subsizes, starts, datatype.OrderC, t)
	}
	return Tile{t, err}
}

// SetView makes this rank see only the bytes of a tile, repeated from a byte of the file on, and
// sets the shared pointer to 0. It is collective, and each rank gives its own view.
func (f *File) SetView(ctx context.Context, start int64, tile Tile) error {
	view := file.View{Disp: int(start), Etype: datatype.Byte, Filetype: tile.layout}
	if tile.layout == nil {
		view.Filetype = datatype.Byte
	}
	return f.fail("SetView", f.core.SetView(ctx, view, tile.err))
}

// SetHint tunes collective accesses; docs/files.md lists the hints. Others are ignored.
func (f *File) SetHint(key, value string) error {
	var hints info.Info
	err := hints.Set(key, value)
	f.core.SetHints(&hints)
	return f.fail("SetHint", err)
}

// SetAtomic says whether each access excludes those that overlap it. It is collective.
func (f *File) SetAtomic(ctx context.Context, on bool) error {
	return f.fail("SetAtomic", f.core.SetAtomic(ctx, on))
}

// Size returns the length of the whole file in bytes.
func (f *File) Size() (int64, error) {
	size, err := f.core.Size()
	return int64(size), f.fail("Size", err)
}

// Truncate sets the length of the file. It is collective.
func (f *File) Truncate(ctx context.Context, size int64) error {
	return f.fail("Truncate", f.core.SetSize(ctx, int(size)))
}

// Preallocate reserves storage for the first size bytes. It is collective.
func (f *File) Preallocate(ctx context.Context, size int64) error {
	return f.fail("Preallocate", f.core.Preallocate(ctx, int(size)))
}

// Sync returns once all ranks' writes are in storage. It is collective.
func (f *File) Sync(ctx context.Context) error { return f.fail("Sync", f.core.Sync(ctx)) }

// Close waits for pending accesses, syncs the file and frees it. It is collective.
func (f *File) Close(ctx context.Context) error { return f.fail("Close", f.core.Close(ctx)) }
