package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/mpi/mpitest"
)

// namedWorld returns the sessions of ranks with the given names.
func namedWorld(t testing.TB, transport string, names ...string) []*mpi.Session {
	address := vacantAddress(t)
	return joinAll(t, len(names), func(rank int) *mpi.Config {
		c := memberAt(address, len(names))
		c.Rank, c.Name, c.Getenv = &rank, names[rank], variables("TUTTI_TRANSPORT", transport)
		return c
	})
}

func mustSucceed(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantRanks(t *testing.T, s *mpi.Session, name string, want ...int) {
	t.Helper()
	if got, err := s.RanksOf(t.Context(), name); err != nil || !slices.Equal(got, want) {
		t.Errorf("ranks of %q: got %v, %v; want %v", name, got, err, want)
	}
}

func wantValue(t *testing.T, s *mpi.Session, service, want string) {
	t.Helper()
	if got, err := s.Lookup(t.Context(), service); err != nil || got != want {
		t.Errorf("value of %q: got %.40q, %v; want %.40q", service, got, err, want)
	}
}

// One goroutine drives all the ranks, so no call can be relying on another rank's.
func TestProcessNames(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		ctx, s := t.Context(), namedWorld(t, transport, "worker", "master", "worker", "worker")
		if names := s[3].Names(); !slices.Equal(names, []string{"worker", "master"}) || s[1].Name() != "master" {
			t.Errorf("the names are %q, and rank 1 is %q", names, s[1].Name())
		}
		wantRanks(t, s[1], "worker", 0, 2, 3)
		wantRanks(t, s[1], "writer")
		if g, err := s[2].GroupOf(ctx, "worker"); err != nil || g.Rank() != 1 || g.Size() != 3 {
			t.Errorf("rank %d of %d workers, %v", g.Rank(), g.Size(), err)
		}
		_, err := s[0].RankOf(ctx, "writer")
		wantFailure(t, err, mpi.ErrName, `"writer"`)
		_, err = s[0].AwaitRanks(ctx, "master", 2)
		wantFailure(t, err, mpi.ErrName, "never")
		wantFailure(t, s[0].AddName(ctx, "master"), mpi.ErrArg, "rank 1 started with")
		brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
		_, err = s[0].AwaitRanks(brief, "writer", 1)
		cancel()
		wantFailure(t, err, context.DeadlineExceeded)

		found := make(chan []int)
		go func() {
			ranks, _ := s[0].AwaitRanks(ctx, "writer", 2)
			found <- ranks
		}()
		mustSucceed(t, s[3].AddName(ctx, "writer"), s[3].AddName(ctx, "writer"), s[1].AddName(ctx, "writer"))
		if ranks := <-found; !slices.Equal(ranks, []int{1, 3}) {
			t.Errorf("the wait gave %v", ranks)
		}
		if rank, err := s[2].RankOf(ctx, "writer"); rank != 1 {
			t.Errorf("got %d, %v", rank, err)
		}
		leaveAll(t, s...)
	}
}

// checkServices needs three sessions that share their names, and closes the first.
func checkServices(t *testing.T, s []*mpi.Session) {
	ctx := t.Context()
	values := []string{"", "a b=c;d\n\x00\xff", strings.Repeat("v", 16<<10)}
	const count = 24 // so that some names have their home at each rank
	for i := range count {
		mustSucceed(t, s[i%2].Publish(ctx, fmt.Sprint("name ", i), values[i%3]))
		wantValue(t, s[2], fmt.Sprint("name ", i), values[i%3])
	}
	wantFailure(t, s[2].Publish(ctx, "long", values[2]+"v"), mpi.ErrArg, "16384")
	wantFailure(t, s[2].Publish(ctx, "", "v"), mpi.ErrService, "empty")
	awaited := make(chan string, count)
	for i := range count {
		go func() {
			value, err := s[2].AwaitValue(ctx, fmt.Sprint("later ", i))
			awaited <- fmt.Sprint(value, err)
		}()
	}

	leaveAll(t, s[0])
	for i := range count {
		name := fmt.Sprint("name ", i)
		if i%2 == 1 {
			wantValue(t, s[2], name, values[i%3])
			wantFailure(t, s[2].Publish(ctx, name, "v"), mpi.ErrService, "published already")
			wantFailure(t, s[2].Unpublish(ctx, name), mpi.ErrService, "has not published")
			mustSucceed(t, s[1].Unpublish(ctx, name))
		}
		_, err := s[2].Lookup(ctx, name)
		wantFailure(t, err, mpi.ErrName, name)
		mustSucceed(t, s[2].Publish(ctx, name, "again"), s[1].Publish(ctx, fmt.Sprint("later ", i), "at last"))
		wantValue(t, s[1], name, "again")
	}
	for range count {
		if got := <-awaited; got != "at last<nil>" {
			t.Errorf("a wait gave %q", got)
		}
	}
	leaveAll(t, s[1:]...)
	wantFailure(t, s[1].Publish(ctx, "closed", "v"), mpi.ErrSession)
}

func TestServicesWithinAJob(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		checkServices(t, namedWorld(t, transport, "a", "a", "a"))
	}
}

func TestServicesAcrossJobs(t *testing.T) {
	server := serveWorlds(t)
	job := func(secret string) *mpi.Session {
		return joinAll(t, 1, func(int) *mpi.Config {
			return &mpi.Config{NameServer: server.Address().String(), Secret: secret, Getenv: variables()}
		})[0]
	}
	stranger := job(joinSecret + "x")
	defer leaveAll(t, stranger)
	mustSucceed(t, stranger.Publish(t.Context(), "name 1", "not for the others"))
	checkServices(t, []*mpi.Session{job(joinSecret), job(joinSecret), job(joinSecret)})

	server.Close()
	if _, err := stranger.Lookup(t.Context(), "name 1"); err == nil || !strings.Contains(err.Error(), "name server at") {
		t.Errorf("without a server: %v", err)
	}
}

func TestNamesUnderMpitest(t *testing.T) {
	mpitest.Run(t, 4, func(ctx context.Context, c *mpi.Comm) error {
		s := c.Session()
		if err := s.AddName(ctx, fmt.Sprint("parity ", c.Rank()%2)); err != nil {
			return err
		}
		ranks, err := s.AwaitRanks(ctx, "parity 1", 2)
		if err == nil && !slices.Equal(ranks, []int{1, 3}) {
			err = fmt.Errorf("got %v", ranks)
		}
		return errors.Join(err, c.Barrier(ctx))
	}, mpitest.Unbuffered())
}

func TestNamesGoWhenTheirOwnerDies(t *testing.T) {
	const count = 12 // so that some have their home at the owner, and some elsewhere
	mpitest.Run(t, 3, func(ctx context.Context, c *mpi.Comm) (err error) {
		s := c.Session()
		for i := 0; i < count && c.Rank() == 1; i++ {
			err = errors.Join(err, s.Publish(ctx, fmt.Sprint(i), "value"), s.AddName(ctx, fmt.Sprint(i)))
		}
		if c.Rank() == 1 {
			mpitest.Kill(ctx)
			return err
		}
		if _, lost := mpi.Recv(ctx, c, []byte{}, 1, 0); !errors.Is(lost, mpi.ErrProcFailed) {
			return fmt.Errorf("the death gave %w", lost)
		}
		if _, err := mpi.Sendrecv(ctx, c, []byte{}, 2-c.Rank(), 0, []byte{}, 2-c.Rank(), 0); err != nil {
			return err
		}
		for i := range count {
			_, errValue := s.Lookup(ctx, fmt.Sprint(i))
			if _, errRank := s.RankOf(ctx, fmt.Sprint(i)); !errors.Is(errValue, mpi.ErrName) || !errors.Is(errRank, mpi.ErrName) {
				t.Errorf("name %d: %v, %v", i, errValue, errRank)
			}
		}
		return nil
	})
}
