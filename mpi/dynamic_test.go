package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

type body = func(context.Context, *mpi.Comm) error

// worlds runs one world of each size, all at once.
func worlds(t *testing.T, sizes []int, bodies ...body) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var running sync.WaitGroup
	for i, size := range sizes {
		running.Go(func() {
			if err := mpitest.Try(ctx, size, bodies[i], mpitest.Patience(time.Minute), mpitest.RanksPerHost(2)); err != nil {
				t.Errorf("world %d: %v", i, err)
				cancel()
			}
		})
	}
	running.Wait()
}

// A door passes the name of a port from one world to another.
type door chan string

func (d door) accept(ctx context.Context, c *mpi.Comm) (_ *mpi.Comm, err error) {
	var port string
	if c.Rank() == c.Size()-1 {
		if port, err = c.Session().OpenPort(); err != nil {
			return nil, err
		}
		d <- port
		defer c.Session().ClosePort(port) //nolint:errcheck // it is open
	}
	return c.Accept(ctx, port, c.Size()-1)
}

func (d door) connect(ctx context.Context, c *mpi.Comm) (*mpi.Comm, error) {
	var port string
	if c.Rank() == 0 {
		select {
		case port = <-d:
		case <-ctx.Done():
		}
	}
	return c.Connect(ctx, port, 0)
}

// got is for bodies that would otherwise check an error on every line; mpitest reports the panic.
func got[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// rollCall checks that every rank of an intracommunicator reaches every other.
func rollCall(ctx context.Context, c *mpi.Comm) error {
	out, in := make([]int, c.Size()), make([]int, c.Size())
	for i := range out {
		out[i] = 100*c.Rank() + i
	}
	err := mpi.Alltoall(ctx, c, in, out)
	for i := range in {
		err = errors.Join(err, expect("a block", in[i], 100*i+c.Rank()))
	}
	large := make([]int, 1<<17)
	large[len(large)-1] = c.Rank()
	err = errors.Join(err, mpi.Bcast(ctx, c, large, c.Size()-1), expect("the broadcast", large[len(large)-1], c.Size()-1))
	return errors.Join(err, expect("the sum", got(mpi.AllreduceValue(ctx, c, 1, mpi.Sum)), c.Size()))
}

// deriveAll makes every kind of communicator from one that spans worlds.
func deriveAll(ctx context.Context, all *mpi.Comm) error {
	side := all.Rank() % 2
	half := got(all.Split(ctx, side, -all.Rank()))
	across := got(half.Intercomm(ctx, half.Size()-1, all, 1-side, 7))
	errs := []error{across.Barrier(ctx), expect("the remote size", got(mpi.AllreduceValue(ctx, got(across.Dup()), 1, mpi.Sum)), all.Size()-half.Size())}
	host := got(all.SplitByHost(ctx, 0))
	errs = append(errs, expect("the world of a host", got(host.Group().Difference(all.Session().World().Group())).Size(), 0))
	for _, c := range []*mpi.Comm{
		all, half, host, got(all.Dup()), got(across.Merge(ctx, false)), got(got(across.Split(ctx, 0, 0)).Merge(ctx, side == 0)),
		got(all.Create(ctx, half.Group())), got(all.CreateGroup(ctx, half.Group(), 3)), got(all.Shrink(ctx)),
	} {
		errs = append(errs, rollCall(ctx, c))
	}
	return errors.Join(errs...)
}

func TestThreeWorldsMakeOneCommunicator(t *testing.T) {
	first, second := make(door, 1), make(door, 1)
	rest := func(ctx context.Context, two *mpi.Comm) error {
		merged := got(two.Merge(ctx, false))
		return errors.Join(deriveAll(ctx, merged), deriveAll(ctx, got(got(second.accept(ctx, merged)).Merge(ctx, true))))
	}
	worlds(t, []int{3, 2, 4},
		func(ctx context.Context, c *mpi.Comm) error { return rest(ctx, got(first.accept(ctx, c))) },
		func(ctx context.Context, c *mpi.Comm) error { return rest(ctx, got(first.connect(ctx, c))) },
		func(ctx context.Context, c *mpi.Comm) error {
			return deriveAll(ctx, got(got(second.connect(ctx, c)).Merge(ctx, false)))
		})
}

// Only the first ranks have met, so the others open their ports in Intercomm.
func TestIntercommIntroducesStrangers(t *testing.T) {
	d := make(door, 1)
	side := func(meet func(context.Context, *mpi.Comm) (*mpi.Comm, error)) body {
		return func(ctx context.Context, c *mpi.Comm) error {
			var bridge *mpi.Comm
			if c.Rank() == 0 {
				bridge = got(meet(ctx, c.Session().Self()))
			}
			return deriveAll(ctx, got(got(c.Intercomm(ctx, 0, bridge, 0, 0)).Merge(ctx, false)))
		}
	}
	worlds(t, []int{3, 4}, side(d.accept), side(d.connect))
}

func TestConnectWithinAWorld(t *testing.T) {
	d := make(door, 1)
	worlds(t, []int{5}, func(ctx context.Context, c *mpi.Comm) error {
		meet := []func(context.Context, *mpi.Comm) (*mpi.Comm, error){d.accept, d.connect}[c.Rank()%2]
		all := got(got(meet(ctx, got(c.Split(ctx, c.Rank()%2, 0)))).Merge(ctx, false))
		return errors.Join(expect("the relation", all.Compare(c), mpi.Similar), rollCall(ctx, all))
	})
}

func TestDeathInAnotherWorld(t *testing.T) {
	for _, victims := range []int{1, 3} {
		d := make(door, 1)
		var connected sync.WaitGroup
		connected.Add(5)
		live := func(ctx context.Context, inter *mpi.Comm, high, dies bool) error {
			all := got(inter.Merge(ctx, high))
			got(all.Agree(ctx, 0))
			connected.Done()
			if connected.Wait(); dies {
				mpitest.Kill(ctx)
				return nil
			}
			err := wantError(errOf(mpi.Recv(ctx, all, make([]int, 1), mpi.AnySource, 0)), mpi.ErrProcFailed, "is lost")
			rest := got(all.Shrink(ctx))
			return errors.Join(err, expect("the number left", rest.Size(), 5-victims), rollCall(ctx, rest))
		}
		worlds(t, []int{2, 3},
			func(ctx context.Context, c *mpi.Comm) error { return live(ctx, got(d.accept(ctx, c)), false, false) },
			func(ctx context.Context, c *mpi.Comm) error {
				return live(ctx, got(d.connect(ctx, c)), true, c.Rank() >= 3-victims)
			})
	}
}

func failure(_ *mpi.Comm, err error) error { return err }

func TestPortErrors(t *testing.T) {
	worlds(t, []int{1}, func(ctx context.Context, c *mpi.Comm) error {
		s := c.Session()
		port := got(s.OpenPort())
		wrong := []byte(port)
		if at := &wrong[len(wrong)-5]; *at == 'A' {
			*at = 'B'
		} else {
			*at = 'A'
		}
		short, cancel := context.WithTimeout(ctx, 30*time.Millisecond)
		defer cancel()
		errs := []error{
			wantError(failure(c.Connect(short, port, 0)), mpi.ErrCanceled),
			wantError(failure(c.Connect(ctx, string(wrong), 0)), mpi.ErrPort, "belongs to another"),
			wantError(failure(c.Connect(ctx, port[:len(port)-3], 0)), mpi.ErrPort, "not a whole one"),
			wantError(failure(c.Accept(ctx, "other", 0)), mpi.ErrPort, "no open port"),
			wantError(failure(c.Accept(ctx, port, 1)), mpi.ErrRoot),
			wantError(failure(c.Spawn(ctx, 0)), mpi.ErrArg, "no program"),
			wantError(failure(c.Spawn(ctx, 0, mpi.Program{Args: []string{"x"}})), mpi.ErrArg, "0 ranks"),
		}
		// The first caller has given up, so this one waits until the port closes.
		time.AfterFunc(30*time.Millisecond, func() { _ = s.ClosePort(port) })
		errs = append(errs, wantError(failure(c.Accept(ctx, port, 0)), mpi.ErrPort), wantError(s.ClosePort(port), mpi.ErrPort))
		if err := errors.Join(errs...); err != nil {
			return err
		}
		return expect("the secret in an error", strings.Contains(fmt.Sprint(failure(c.Connect(ctx, port+"x", 0))), port[len(port)-8:]), false)
	})
}

func TestRootsErrorReachesItsGroup(t *testing.T) {
	worlds(t, []int{3}, func(ctx context.Context, c *mpi.Comm) error {
		return errors.Join(wantError(failure(c.Connect(ctx, "nonsense", 1)), mpi.ErrPort), c.Barrier(ctx))
	})
}

func TestJoinSocket(t *testing.T) {
	ends := got(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	side := func(fd int) body {
		return func(ctx context.Context, c *mpi.Comm) error {
			socket, after := os.NewFile(uintptr(fd), "socket"), make([]byte, 8)
			defer socket.Close()
			both := got(got(c.Session().JoinSocket(ctx, socket)).Merge(ctx, false))
			got(socket.WriteString("next"))
			null := got(os.Open(os.DevNull))
			defer null.Close()
			return errors.Join(expect("what follows", string(after[:got(socket.Read(after))]), "next"), rollCall(ctx, both), both.Disconnect(ctx),
				wantError(failure(c.Session().JoinSocket(ctx, null)), mpi.ErrArg, "not a connected stream socket"))
		}
	}
	worlds(t, []int{1, 1}, side(ends[0]), side(ends[1]))
}

func TestClientsLeaveNoDescriptors(t *testing.T) {
	const clients = 40
	d := make(door, 1)
	descriptors := func() int { return len(got(os.ReadDir("/proc/self/fd"))) }
	before := descriptors()
	worlds(t, []int{1, 1}, func(ctx context.Context, c *mpi.Comm) error {
		for range clients {
			if err := got(d.accept(ctx, c)).Disconnect(ctx); err != nil {
				return err
			}
		}
		return expect("a pile of descriptors", descriptors() > before+clients/2, false)
	}, func(ctx context.Context, _ *mpi.Comm) (err error) {
		for i := 0; i < clients && err == nil; i++ {
			err = mpitest.Try(ctx, 1, func(ctx context.Context, c *mpi.Comm) error { return got(d.connect(ctx, c)).Disconnect(ctx) })
		}
		return err
	})
	if after := descriptors(); after > before+2 { // Go's poller may have started meanwhile
		t.Errorf("%d descriptors before, and %d after", before, after)
	}
}
