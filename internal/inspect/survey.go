package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/wire"
)

const (
	// DefaultPatience is how long a rank gets to answer.
	DefaultPatience = 3 * time.Second
	// atOnce bounds the calls under way, but one that lasts longer than prompt makes way.
	atOnce = 64
	prompt = 100 * time.Millisecond
	// hop is the time that each process on the way adds to the patience.
	hop = 500 * time.Millisecond
)

// each calls do for 0 to n-1, several at a time.
func each(n int, do func(int)) {
	turns := make(chan struct{}, atOnce)
	var calls sync.WaitGroup
	for i := range n {
		turns <- struct{}{}
		calls.Go(func() {
			endTurn := sync.OnceFunc(func() { <-turns })
			defer endTurn()
			defer time.AfterFunc(prompt, endTurn).Stop()
			do(i)
		})
	}
	calls.Wait()
}

var errStopped = errors.New("the process is stopped")

// ask puts a request to a door.
func (a Address) ask(ctx context.Context, request Request, patience time.Duration) ([]Rank, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s, err := wire.DialLocal(ctx, a.socket)
	if err != nil {
		return nil, err
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	pid := s.Pid()
	defer time.AfterFunc(prompt, func() {
		if IsStopped(pid) {
			giveUp(errStopped)
		}
	}).Stop()
	ranks, err := converse(ctx, s, local{s}, request)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return ranks, err
}

// IsStopped reports whether a signal or a debugger has stopped a process.
func IsStopped(pid int) bool {
	fields := stat(pid)
	return len(fields) > 0 && strings.EqualFold(fields[0], "T")
}

// stat returns the fields of /proc/PID/stat from the state on, or none.
func stat(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // the process may have ended
	return strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
}

// Here returns the state of each rank of the request, which it takes to be on this host.
func Here(ctx context.Context, request Request) []Rank {
	doors, _ := Doors() // without /proc every rank is absent
	return here(ctx, doors, request)
}

func here(ctx context.Context, doors []Address, request Request) []Rank {
	byRank := map[int]Address{}
	for _, d := range doors {
		if d.Job == request.Job {
			byRank[d.Rank] = d
		}
	}
	host, _ := os.Hostname() // it is only shown
	ranks := make([]Rank, len(request.Ranks))
	each(len(ranks), func(i int) {
		r := &ranks[i]
		*r = Rank{Rank: request.Ranks[i], Status: Absent}
		if door, ok := byRank[r.Rank]; ok {
			switch answer, err := door.ask(ctx, Request{Brief: request.Brief}, request.Patience); {
			case len(answer) == 1 && answer[0].Rank == r.Rank:
				*r = answer[0]
			case errors.Is(err, errStopped):
				r.Status = Stopped
			case errors.Is(err, unix.ECONNREFUSED), errors.Is(err, unix.ECONNRESET), errors.Is(err, unix.EPIPE), errors.Is(err, io.EOF):
				r.Status = Left
			case errors.Is(err, context.DeadlineExceeded), err == nil:
				r.Status = Silent
			default:
				r.Status, r.Detail = Silent, err.Error()
			}
			r.Pid = door.Pid
		}
		r.Host = host
	})
	return ranks
}

// A Network leads from a rank to the other hosts of its world.
type Network struct {
	Host func(rank int) int
	// Dial returns an encrypted connection that leads to the Visit of a rank's door.
	Dial func(ctx context.Context, rank int) (*wire.Conn, error)
}

// Ask returns the state of each rank of the request, with one visit to each of their hosts.
func (n Network) Ask(ctx context.Context, request Request) []Rank {
	var hosts [][]int
	index := map[int]int{}
	for _, rank := range request.Ranks {
		i, ok := index[n.Host(rank)]
		if !ok {
			i, index[n.Host(rank)], hosts = len(hosts), len(hosts), append(hosts, nil)
		}
		hosts[i] = append(hosts[i], rank)
	}
	answers := make([][]Rank, len(hosts))
	each(len(hosts), func(i int) {
		part := request
		part.Ranks = hosts[i]
		answers[i] = n.visit(ctx, part)
	})
	return slices.Concat(answers...)
}

// visit asks whichever rank of a host first takes the call. It tries the others only if the
// first is slow or gone.
func (n Network) visit(ctx context.Context, request Request) []Rank {
	ctx, cancel := context.WithTimeout(ctx, request.Patience+hop)
	defer cancel()
	dialing, connected := context.WithTimeout(ctx, request.Patience)
	defer connected()
	var once sync.Once
	var answer []Rank
	failures := make([]error, len(request.Ranks))
	each(len(failures), func(i int) {
		if i > 0 {
			select {
			case <-dialing.Done():
			case <-time.After(prompt):
			}
		}
		if failures[i] = dialing.Err(); failures[i] != nil {
			return
		}
		conn, err := n.Dial(dialing, request.Ranks[i])
		if failures[i] = err; err == nil {
			defer conn.Close()
			connected()
			once.Do(func() { answer, failures[i] = converse(ctx, conn.Socket, conn, request) })
		}
	})
	if len(answer) > 0 {
		return answer
	}
	for i, err := range failures {
		r := Rank{Rank: request.Ranks[i], Status: Silent}
		if errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, wire.ErrRefused) {
			r.Status = Left
		} else if err != nil {
			r.Detail = err.Error()
		}
		answer = append(answer, r)
	}
	return answer
}

// Survey is the [Handler] of somebody outside the job. It calls on this host's ranks itself,
// and for the rest on the launcher or, failing that, on one of those.
func Survey(ctx context.Context, request Request) []Rank {
	doors, _ := Doors() // without /proc every rank is absent
	doors = slices.DeleteFunc(doors, func(d Address) bool { return d.Job != request.Job })
	ranks := here(ctx, doors, request)
	index, answered := map[int]int{}, map[int]Status{}
	request.Ranks = nil
	for i, r := range ranks {
		if answered[r.Rank] = r.Status; r.Status == Absent {
			ranks[i] = Rank{Rank: r.Rank, Status: Unreachable}
			index[r.Rank], request.Ranks = i, append(request.Ranks, r.Rank)
		}
	}
	slices.SortStableFunc(doors, func(a, b Address) int { return a.Rank - b.Rank })
	const mostGuides = 3
	for guides := 0; len(doors) > 0 && len(request.Ranks) > 0 && guides < mostGuides; doors = doors[1:] {
		if status, asked := answered[doors[0].Rank]; asked && !status.answered() {
			continue
		}
		guides++
		answer, _ := doors[0].ask(ctx, request, request.Patience+2*hop) // the next may do
		for _, r := range answer {
			if i, ok := index[r.Rank]; ok {
				ranks[i], request.Ranks = r, nil
			}
		}
	}
	return ranks
}

// settle is how long before a survey a call must have gone to sleep to count as held up.
// Calls that are older than the survey were all asleep at one moment, its start.
const settle = 200 * time.Millisecond

// Examine looks at every rank of a job and explains what it sees. It looks again to confirm
// a deadlock, and if calls have only just begun to wait. Complete, if not nil, may
// improve the states, as by looking up their sites.
func Examine(ctx context.Context, job string, size int, patience time.Duration, look Handler, complete func([]Rank)) *Report {
	all := make([]int, size)
	for i := range all {
		all[i] = i
	}
	const mostLooks = 3
	for looks := 1; ; looks++ {
		start := time.Now()
		ranks := make([]Rank, size)
		for i := range ranks {
			ranks[i] = Rank{Rank: i, Status: Unreachable}
		}
		for _, r := range look(ctx, Request{Job: job, Ranks: all, Patience: patience}) {
			if r.Rank >= 0 && r.Rank < size {
				ranks[r.Rank] = r
			}
		}
		age := time.Since(start) + settle
		if complete != nil {
			complete(ranks)
		}
		report := Analyze(job, ranks, age)
		last := looks == mostLooks || ctx.Err() != nil
		if last || !unripe(report, age) {
			if report.Verdict != Deadlock {
				return report
			}
			again := look(ctx, Request{Job: job, Ranks: report.Deadlocked, Patience: patience, Brief: true})
			if !slices.ContainsFunc(again, func(r Rank) bool { return hasMoved(r, ranks, age) }) {
				return report
			}
			if last {
				return Analyze(job, ranks, never)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(age, time.Second)):
		}
	}
}

const never = time.Duration(1<<63 - 1)

// unripe reports whether calls that have only just begun to wait may soon show more. Another
// look is not worth the wait for a silent rank.
func unripe(report *Report, age time.Duration) bool {
	young := false
	for _, r := range report.Ranks {
		if r.Status == Silent {
			return false
		}
		young = young || slices.ContainsFunc(r.Waits, func(w Wait) bool { return w.Age < age })
	}
	if !young {
		return false
	}
	eager := Analyze(report.Job, report.Ranks, 0)
	return eager.Verdict != report.Verdict || len(eager.Deadlocked) != len(report.Deadlocked) || len(eager.Findings) != len(report.Findings)
}

// hasMoved reports whether a rank has fewer old waits than before. That happens when another
// rank's last goroutine sends and ends during a survey.
func hasMoved(now Rank, before []Rank, age time.Duration) bool {
	old := func(r Rank) (n int) {
		for _, w := range r.Waits {
			if w.Age >= age {
				n++
			}
		}
		return n
	}
	return now.Rank < 0 || now.Rank >= len(before) || old(now) < old(before[now.Rank])
}
