package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

var _ interface {
	io.ReaderAt
	io.WriterAt
} = (*mpi.File)(nil)

// Random views, with gaps between the ranks, must change their own bytes and no others.
func TestFileViews(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		ranks, slot, chunk, aggregators := 1+random.IntN(5), 1+random.IntN(40), 64+random.IntN(3000), 1+random.IntN(5)
		want := bytes.Repeat([]byte{0xff}, 310*ranks*slot)
		name := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(name, want, 0o600); err != nil {
			t.Fatal(err)
		}
		lengths, offsets, data := make([]int, ranks), make([]int, ranks), make([][]byte, ranks)
		for rank := range ranks {
			length := max(1, slot-random.IntN(2)*random.IntN(slot))
			lengths[rank], offsets[rank] = length, random.IntN(9*length)
			for i := range random.IntN(300 * length) {
				at, value := offsets[rank]+i, byte(random.IntN(0xff))
				data[rank], want[(at/length*ranks+rank)*slot+at%length] = append(data[rank], value), value
			}
		}
		mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
			f, err := mpi.OpenFile(ctx, world, name, os.O_RDWR)
			if err != nil {
				return err
			}
			rank := world.Rank()
			mine, offset := data[rank], int64(offsets[rank])
			err = errors.Join(f.SetHint("cb_buffer_size", strconv.Itoa(chunk)), f.SetHint("cb_nodes", strconv.Itoa(aggregators)),
				f.SetView(ctx, int64(rank*slot), mpi.StridedTile[byte](lengths[rank], ranks*slot)))
			together, alone := make([]byte, len(want)), make([]byte, len(want))
			wrote, failure := f.IwriteAtAll(mine, offset).Wait(ctx)
			n, end := f.ReadAtAll(ctx, together, offset)
			m, _ := f.ReadAt(alone, offset)
			if wrote.Bytes != len(mine) || !errors.Is(end, io.EOF) || n != 310*lengths[rank]-offsets[rank] || m != n ||
				!bytes.HasPrefix(together, mine) || !bytes.Equal(together, alone) {
				t.Errorf("seed %d, rank %d: wrote %d of %d, read %d and %d (%v), or the wrong bytes", seed, rank, wrote.Bytes, len(mine), n, m, end)
			}
			return errors.Join(err, failure, f.Close(ctx))
		}, mpitest.RanksPerHost([]int{5, 2}[seed%2]))
		if got, _ := os.ReadFile(name); !bytes.Equal(got, want) {
			t.Errorf("seed %d: the file has the wrong contents", seed)
		}
	}
}

// All ranks write the same scattered bytes, and none may see a mixture.
func TestFileAtomic(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		f, err := mpi.OpenFile(ctx, world, name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
		if err != nil {
			return err
		}
		err = errors.Join(f.SetAtomic(ctx, true), f.SetView(ctx, 0, mpi.StridedTile[int32](1, 2)))
		mine, seen := bytes.Repeat([]byte{byte(world.Rank())}, 800), make([]byte, 800)
		for range 20 {
			_, wrote := f.WriteAt(mine, 0)
			_, read := f.ReadAt(seen, 0)
			if err = errors.Join(err, wrote, read); slices.Min(seen) != slices.Max(seen) {
				t.Error("a read saw parts of two writes")
			}
		}
		return errors.Join(err, f.Sync(ctx), f.Close(ctx))
	})
}

func TestFileOrderAndErrors(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		if _, err := mpi.OpenFile(ctx, world, name, os.O_RDONLY); !errors.Is(err, fs.ErrNotExist) || !errors.Is(err, mpi.ErrNoSuchFile) {
			return fmt.Errorf("opening a missing file: %w", err)
		}
		f, err := mpi.OpenFile(ctx, world, name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
		if err != nil {
			return err
		}
		_, err = f.WriteOrdered(ctx, bytes.Repeat([]byte{byte('a' + world.Rank())}, 1+world.Rank()))
		_, shared := f.WriteShared(ctx, []byte("."))
		err = errors.Join(err, shared, f.Close(ctx))
		if _, closed := f.WriteAt([]byte{1}, 0); !errors.Is(closed, mpi.ErrFile) {
			t.Errorf("writing a closed file: %v", closed)
		}
		return err
	})
	if got, _ := os.ReadFile(name); string(got) != "abbccc..." {
		t.Errorf("the file holds %q", got)
	}
}

// The survivors of a death get errors from a collective write and from Close, and do not hang.
func TestFileAfterDeath(t *testing.T) {
	for _, perHost := range []int{1, 3} {
		name := filepath.Join(t.TempDir(), "file")
		mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
			f, err := mpi.OpenFile(ctx, world, name, os.O_RDWR|os.O_CREATE)
			if err == nil {
				err = f.SetView(ctx, int64(world.Rank()), mpi.StridedTile[byte](1, 3))
			}
			if err != nil {
				return err
			}
			if world.Rank() == 2 {
				for rank := 0; rank < 2 && err == nil; rank++ {
					_, err = mpi.Recv(ctx, world, []byte{}, rank, 0)
				}
				mpitest.Kill(ctx)
				return err
			}
			err = mpi.Send(ctx, world, []byte{}, 2, 0)
			_, wrote := f.WriteAtAll(ctx, make([]byte, 1000), 0)
			if closed := f.Close(ctx); wrote == nil || closed == nil {
				t.Errorf("the write gave %v, and Close %v", wrote, closed)
			}
			return err
		}, mpitest.RanksPerHost(perHost))
	}
}
