package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// noise returns n bytes that depend on the seed.
func noise(seed, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return data
}

// wantError returns nil if err is of the class and mentions all the words.
func wantError(err error, class mpi.Class, words ...string) error {
	if _, ok := errors.AsType[*mpi.Error](err); !ok || !errors.Is(err, class) {
		return fmt.Errorf("got error %q, want one of class %q", fmt.Sprint(err), class.Error())
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			return fmt.Errorf("error %q does not mention %q", err.Error(), word)
		}
	}
	return nil
}

// pair runs two ranks.
func pair(t *testing.T, zero, one func(context.Context, *mpi.Comm) error, opts ...mpitest.Option) {
	t.Helper()
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == 0 {
			return zero(ctx, c)
		}
		return one(ctx, c)
	}, opts...)
}

func errOf(_ mpi.Status, err error) error { return err }

var edgeSizes = []int{0, 1, 31, 32, 33, 64, 1000, 4096, 4097, 16<<10 + 1, 32 << 10, 256 << 10, 256<<10 + 1, 1<<20 + 3, 3<<20 - 1}

func TestEverySizeInEveryKindOfMemory(t *testing.T) {
	for _, shared := range [][2]bool{{false, false}, {true, false}, {false, true}, {true, true}} {
		for _, receiverFirst := range []bool{false, true} {
			mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) (err error) {
				room := make([]byte, 4<<20)
				if shared[c.Rank()] {
					if room, err = mpi.Alloc[byte](c.Session(), len(room)); err != nil {
						return err
					}
					defer func() { err = errors.Join(err, mpi.Free(c.Session(), room)) }()
				}
				for _, size := range edgeSizes {
					if err := transfer(ctx, c, room[7:], size, receiverFirst); err != nil {
						return fmt.Errorf("%d bytes, shared %v, receiver first %v: %w", size, shared, receiverFirst, err)
					}
				}
				return nil
			})
		}
	}
}

func transfer(ctx context.Context, c *mpi.Comm, room []byte, size int, receiverFirst bool) error {
	want := noise(size, size)
	if c.Rank() == 0 {
		copy(room, want)
		if receiverFirst {
			return errors.Join(c.Barrier(ctx), mpi.Send(ctx, c, room[:size], 1, 5))
		}
		r := mpi.Isend(c, room[:size], 1, 5)
		return errors.Join(mpi.SendValue(ctx, c, 0, 1, 6), errOf(r.Wait(ctx)))
	}
	room[size] = 0xee
	var status mpi.Status
	var before, err error
	if receiverFirst {
		r := mpi.Irecv(c, room, 0, 5)
		before = c.Barrier(ctx)
		status, err = r.Wait(ctx)
	} else {
		_, _, before = mpi.RecvValue[int](ctx, c, 0, 6)
		status, err = mpi.Recv(ctx, c, room, mpi.AnySource, mpi.AnyTag)
	}
	if err == nil && (status != mpi.Status{Source: 0, Tag: 5, Bytes: size} || !bytes.Equal(room[:size], want) || room[size] != 0xee) {
		err = fmt.Errorf("wrong data or status %+v", status)
	}
	return errors.Join(before, err)
}

func TestTruncationFillsOnlyTheBuffer(t *testing.T) {
	sizes := edgeSizes[2:]
	pair(t, func(ctx context.Context, c *mpi.Comm) (err error) {
		for _, size := range sizes {
			err = errors.Join(err, mpi.Send(ctx, c, noise(size, size), 1, 0))
		}
		return err
	}, func(ctx context.Context, c *mpi.Comm) error {
		for _, size := range sizes {
			room := make([]byte, size)
			_, err := mpi.Recv(ctx, c, room[:size/2], 0, 0)
			if err := wantError(err, mpi.ErrTruncate, "Recv", fmt.Sprint(size), fmt.Sprint(size/2)); err != nil {
				return err
			}
			if !bytes.Equal(room, append(noise(size, size)[:size/2], make([]byte, size-size/2)...)) {
				return fmt.Errorf("wrong data after truncating %d bytes", size)
			}
		}
		return nil
	})
}

func TestBadArgumentsAreNamed(t *testing.T) {
	type linked struct{ Next *int }
	mpitest.Run(t, 1, func(ctx context.Context, c *mpi.Comm) error {
		one := []int{1}
		_, allocErr := mpi.Alloc[int](c.Session(), 1<<50)
		used := mpi.Irecv(c, one, 0, 0)
		return errors.Join(
			wantError(mpi.Send(ctx, c, one, 7, 0), mpi.ErrRank, "Send", "7"),
			wantError(mpi.Send(ctx, c, one, mpi.AnySource, 0), mpi.ErrRank, "-1"),
			wantError(mpi.Send(ctx, c, one, 0, -5), mpi.ErrTag, "-5"),
			wantError(mpi.Send(ctx, c, one, 0, mpi.MaxTag+1), mpi.ErrTag, "2147483648"),
			wantError(errOf(mpi.Recv(ctx, c, one, -9, 0)), mpi.ErrRank, "Recv", "-9"),
			wantError(mpi.WaitAll(ctx, mpi.Isend(c, one, 1, 0)), mpi.ErrRank, "Isend", "rank 1"),
			wantError(mpi.Send(ctx, c, []linked{{}}, 0, 0), mpi.ErrType, "linked", "Next"),
			wantError(mpi.SendValue(ctx, c, "text", 0, 0), mpi.ErrType, "string"),
			wantError(allocErr, mpi.ErrNoMem, "Alloc"),
			wantError(mpi.Free(c.Session(), one), mpi.ErrBase),
			wantError(used.Start(), mpi.ErrRequest, "persistent"),
			mpi.Send(ctx, c, one, 0, 0),
			errOf(used.Wait(ctx)),
			wantError(errOf(used.Wait(ctx)), mpi.ErrRequest, "Wait"),
			c.Close(),
			wantError(mpi.Send(ctx, c, one, 0, 0), mpi.ErrComm, "closed"),
			c.Session().Close(),
			wantError(mpi.Send(ctx, c.Session().Self(), one, 0, 0), mpi.ErrSession),
			wantError(errOf(mpi.Recv(ctx, c.Session().Self(), one, mpi.AnySource, 0)), mpi.ErrSession),
			wantError(c.Session().Self().Barrier(ctx), mpi.ErrSession),
		)
	})
}

func TestProcNull(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, c *mpi.Comm) error {
		buf := []int{3}
		persistent, err := mpi.RecvInit(c, buf, mpi.ProcNull, 0)
		err = errors.Join(err, persistent.Start(), mpi.Send(ctx, c, buf, mpi.ProcNull, 0))
		for _, r := range []mpi.Request{persistent, mpi.Irecv(c, buf, mpi.ProcNull, 0), mpi.Isendrecv(c, buf, mpi.ProcNull, 0, buf, mpi.ProcNull, 0)} {
			if status, waitErr := r.Wait(ctx); waitErr != nil || status != (mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}) || buf[0] != 3 {
				t.Errorf("got %+v, %v and %v", status, waitErr, buf)
			}
		}
		return err
	})
}

func TestSynchronousSendWaitsForItsReceive(t *testing.T) {
	pair(t, func(ctx context.Context, c *mpi.Comm) error {
		r := mpi.Issend(c, []int{1}, 1, 0)
		err := c.Barrier(ctx)
		if _, done, _ := r.Test(); done {
			t.Error("complete before the receive")
		}
		return errors.Join(err, c.Barrier(ctx), errOf(r.Wait(ctx)), mpi.Ssend[int](ctx, c, nil, 1, 0))
	}, func(ctx context.Context, c *mpi.Comm) error {
		return errors.Join(errOf(c.Probe(ctx, 0, 0)), c.Barrier(ctx), c.Barrier(ctx),
			errOf(mpi.Recv(ctx, c, make([]int, 1), 0, 0)), errOf(mpi.Recv[int](ctx, c, nil, 0, 0)))
	})
}

func TestBufferedSendOutlivesItsBufferAndSession(t *testing.T) {
	want := noise(1, 2<<20)
	pair(t, func(ctx context.Context, c *mpi.Comm) error {
		buf := slices.Clone(want)
		err := mpi.Bsend(c, buf, 1, 0)
		clear(buf)
		return errors.Join(err, c.Barrier(ctx), c.Session().Close())
	}, func(ctx context.Context, c *mpi.Comm) error {
		err := c.Barrier(ctx)
		time.Sleep(20 * time.Millisecond)
		got, _, recvErr := mpi.RecvAlloc[byte](ctx, c, 0, 0)
		if !bytes.Equal(got, want) {
			t.Error("wrong data")
		}
		return errors.Join(err, recvErr)
	})
}

func TestBsendLimit(t *testing.T) {
	s, err := mpi.Init(t.Context(), &mpi.Config{Getenv: func(string) string { return "" }, BsendLimit: 3 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	c, buf := s.World(), make([]byte, 2<<20)
	if err := errors.Join(
		mpi.Bsend(c, buf, 0, 0),
		wantError(mpi.Bsend(c, buf, 0, 0), mpi.ErrBuffer, "Bsend", "2097152"),
		errOf(mpi.Recv(t.Context(), c, buf, 0, 0)),
		mpi.Bsend(c, buf, 0, 0),
	); err != nil {
		t.Error(err)
	}
}

func TestPersistentRing(t *testing.T) {
	inits := []func(*mpi.Comm, []int, int, int) (mpi.Request, error){mpi.SendInit[int], mpi.SsendInit[int], mpi.BsendInit[int]}
	mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) error {
		left := (c.Rank() + 2) % 3
		out, in := make([]int, 1), make([]int, 1)
		send, sendErr := inits[c.Rank()](c, out, (c.Rank()+1)%3, 0)
		recv, recvErr := mpi.RecvInit(c, in, left, 0)
		if err := errors.Join(sendErr, recvErr, mpi.WaitAll(ctx, send, recv)); err != nil {
			return err
		}
		for round := range 300 {
			out[0] = 10*round + c.Rank()
			if err := errors.Join(mpi.StartAll(send, recv), wantError(recv.Start(), mpi.ErrRequest, "active"), mpi.WaitAll(ctx, send, recv)); err != nil {
				return err
			}
			if in[0] != 10*round+left {
				return fmt.Errorf("round %d: got %d", round, in[0])
			}
		}
		return errors.Join(send.Close(), recv.Close(), wantError(recv.Start(), mpi.ErrRequest))
	})
}

func TestSendrecvReplaces(t *testing.T) {
	mpitest.Run(t, 5, func(ctx context.Context, c *mpi.Comm) error {
		left, right := (c.Rank()+4)%5, (c.Rank()+1)%5
		for _, size := range []int{8, 1 << 20} {
			buf := noise(c.Rank(), size)
			status, err := mpi.Sendrecv(ctx, c, buf, left, 1, buf, right, 1)
			if err != nil || status.Source != left || !bytes.Equal(buf, noise(left, size)) {
				return errors.Join(err, fmt.Errorf("%d bytes: status %+v", size, status))
			}
		}
		return nil
	}, mpitest.Unbuffered())
}

func TestMatchedProbesShareOutMessages(t *testing.T) {
	const workers, each = 4, 200
	pair(t, func(ctx context.Context, c *mpi.Comm) (err error) {
		for i := range workers * each {
			err = errors.Join(err, mpi.Send(ctx, c, noise(i, i*400), 1, i))
		}
		return err
	}, func(ctx context.Context, c *mpi.Comm) error {
		var wg sync.WaitGroup
		for range workers {
			wg.Go(func() {
				for range each {
					got, status, err := mpi.RecvAlloc[byte](ctx, c, mpi.AnySource, mpi.AnyTag)
					if err != nil || !bytes.Equal(got, noise(status.Tag, status.Tag*400)) {
						t.Errorf("message %+v: %v", status, err)
					}
				}
			})
		}
		wg.Wait()
		if _, found, err := c.Iprobe(mpi.AnySource, mpi.AnyTag); found || err != nil {
			t.Errorf("a message is left over: %v", err)
		}
		return nil
	})
}

func TestCancel(t *testing.T) {
	canceled := func(ctx context.Context, r mpi.Request, want bool) error {
		err := r.Cancel()
		status, waitErr := r.Wait(ctx)
		if status.Canceled != want {
			err = fmt.Errorf("canceled is %v, want %v", status.Canceled, want)
		}
		return errors.Join(err, waitErr)
	}
	pair(t, func(ctx context.Context, c *mpi.Comm) error {
		soon, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
		defer cancel()
		late := mpi.Irecv(c, make([]int, 1), 1, 3)
		timedOut := mpi.Ssend(soon, c, []int{2}, 1, 0)
		if !errors.Is(timedOut, context.DeadlineExceeded) {
			t.Errorf("%v does not match the context's error", timedOut)
		}
		return errors.Join(
			wantError(timedOut, mpi.ErrCanceled, "Ssend"),
			wantError(errOf(mpi.Recv(soon, c, make([]int, 1), 1, 1)), mpi.ErrCanceled, "Recv"),
			wantError(errOf(c.Probe(soon, 1, 1)), mpi.ErrCanceled, "Probe"),
			wantError(errOf(late.Wait(soon)), mpi.ErrCanceled, "Wait"),
			canceled(ctx, mpi.Irecv(c, make([]int, 1), 1, 1), true),
			canceled(ctx, mpi.Isend(c, make([]int, 1<<20), 1, 0), true),
			canceled(ctx, mpi.Isend(c, []int{4}, 1, 0), false),
			errOf(mpi.Recv(ctx, c, make([]int, 1), 1, 1)),
			errOf(late.Wait(ctx)),
		)
	}, func(ctx context.Context, c *mpi.Comm) error {
		for { // Probing takes nothing, so the sender can still withdraw.
			if status, err := c.Probe(ctx, 0, 0); err != nil || status.Bytes == 8 {
				break
			}
		}
		time.Sleep(200 * time.Millisecond)
		v, _, err := mpi.RecvValue[int](ctx, c, 0, 0)
		if v != 4 {
			t.Errorf("got %d, which was withdrawn", v)
		}
		return errors.Join(err, mpi.SendValue(ctx, c, 1, 0, 1), mpi.SendValue(ctx, c, 1, 0, 3))
	})
}

func TestAnySomeAndAll(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, c *mpi.Comm) (err error) {
		reqs := make([]mpi.Request, 4)
		for i := range reqs {
			reqs[i] = mpi.Irecv(c, make([]int, 1), 0, i)
		}
		if i, _, _ := mpi.TestAny(reqs...); i != -1 {
			t.Errorf("TestAny found %d", i)
		}
		time.AfterFunc(10*time.Millisecond, func() { _ = mpi.SendValue(ctx, c, 0, 0, 2) })
		if i, status, err := mpi.WaitAny(ctx, reqs...); i != 2 || status.Tag != 2 || err != nil || reqs[2] != (mpi.Request{}) {
			t.Errorf("WaitAny gave %d, %+v, %v", i, status, err)
		}
		err = errors.Join(mpi.SendValue(ctx, c, 0, 0, 3), mpi.Ssend(ctx, c, []int{0}, 0, 0))
		if done, _ := mpi.TestAll(reqs...); done {
			t.Error("TestAll is done with one pending")
		}
		some, someErr := mpi.WaitSome(ctx, nil, reqs...)
		if len(some) != 2 || some[0].Index != 0 || some[1].Tag != 3 {
			t.Errorf("WaitSome gave %+v", some)
		}
		err = errors.Join(err, someErr, mpi.SendValue(ctx, c, 0, 0, 1))
		for done := false; !done; {
			done, _ = mpi.TestAll(reqs...)
		}
		if i, _, _ := mpi.WaitAny(ctx, reqs...); i != -1 {
			t.Errorf("WaitAny found %d among null requests", i)
		}
		return err
	})
}

func TestWaitAnyAcrossSessions(t *testing.T) {
	var comms [2]*mpi.Comm
	var reqs []mpi.Request
	for i := range comms {
		s, err := mpi.Init(t.Context(), &mpi.Config{Getenv: func(string) string { return "" }})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		comms[i] = s.World()
		reqs = append(reqs, mpi.Irecv(comms[i], make([]int, 1), 0, 0))
	}
	for i, c := range comms {
		time.AfterFunc(5*time.Millisecond, func() { _ = mpi.SendValue(t.Context(), c, 0, 0, 0) })
		if got, _, err := mpi.WaitAny(t.Context(), reqs...); got != i || err != nil {
			t.Errorf("got request %d and %v, want %d", got, err, i)
		}
	}
}

func TestTransfersGoOnWhileRanksCompute(t *testing.T) {
	received := make(chan struct{})
	pair(t, func(ctx context.Context, c *mpi.Comm) error {
		r := mpi.Isend(c, make([]byte, 8<<20), 1, 0)
		<-received
		return errOf(r.Wait(ctx))
	}, func(ctx context.Context, c *mpi.Comm) error {
		defer close(received)
		soon, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return errOf(mpi.Irecv(c, make([]byte, 8<<20), 0, 0).Wait(soon))
	})
}

// Every goroutine of every rank exchanges random messages with its twins, so that they
// contend for the engine, and sleep and wake in every order.
func TestManyGoroutines(t *testing.T) {
	const ranks, goroutines, rounds = 3, 6, 150
	mpitest.Run(t, ranks, func(ctx context.Context, c *mpi.Comm) error {
		var wg sync.WaitGroup
		for g := range goroutines {
			wg.Go(func() {
				common := rand.New(rand.NewPCG(1, uint64(g)))
				for round := range rounds {
					size, shift := common.IntN(1<<common.IntN(20)), common.IntN(ranks)
					from, to := (c.Rank()+ranks-shift)%ranks, (c.Rank()+shift)%ranks
					if common.IntN(40) == c.Rank() {
						time.Sleep(3 * time.Millisecond)
					}
					got := make([]byte, size)
					err := mpi.WaitAll(ctx, mpi.Isend(c, noise(round+to, size), to, g), mpi.Irecv(c, got, from, g))
					if err != nil || !bytes.Equal(got, noise(round+c.Rank(), size)) {
						t.Errorf("goroutine %d, round %d, %d bytes: %v", g, round, size, err)
						return
					}
				}
			})
		}
		wg.Wait()
		return nil
	})
}
