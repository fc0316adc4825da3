package launch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tutti-mpi/tutti/internal/inspect"
	"github.com/tutti-mpi/tutti/internal/inspect/symbol"
)

const (
	// diagnosisPatience is how long ranks get to answer when the job's time is up, and
	// diagnosisLimit how long the job may be kept for that in all.
	diagnosisPatience = 2 * time.Second
	diagnosisLimit    = 10 * time.Second
	// treeDelay is what the way to an agent and back may add to the patience.
	treeDelay = 500 * time.Millisecond
)

type (
	// A look comes down with an encoded [inspect.Request], and a sighting goes up from each
	// host with the encoded states of its ranks, or with none if all have ended.
	look struct {
		ID      int
		Request string
	}
	sighting struct {
		ID, Host int
		States   string
	}
	// diagnosed tells the launcher's loop that a job out of time may be ended. It is never sent.
	diagnosed struct{ message }
)

func (*look) kind() kind     { return kindLook }
func (*sighting) kind() kind { return kindSighting }

func (m *look) code(c *codec) {
	c.int(&m.ID)
	c.string(&m.Request)
}

func (m *sighting) code(c *codec) {
	c.ints(&m.ID, &m.Host)
	c.string(&m.States)
}

// looks are those that wait for sightings, by ID.
type looks struct {
	sync.Mutex
	last int
	open map[int]chan *sighting
}

func (l *looks) deliver(m *sighting) {
	l.Lock()
	defer l.Unlock()
	select {
	case l.open[m.ID] <- m:
	default:
	}
}

// openDoor lets the job be inspected from this host, unless it is over at once.
func (l *launcher) openDoor() (closeDoor func()) {
	opened := make(chan *inspect.Door, 1)
	later := time.AfterFunc(signalDelay, func() {
		opened <- inspect.Open(inspect.JobID(l.node.plan.Name), inspect.Launcher, len(l.layout.HostOf), l.look)
	})
	return func() {
		if !later.Stop() {
			(<-opened).Close()
		}
	}
}

// look is the launcher's [inspect.Handler].
func (l *launcher) look(ctx context.Context, request inspect.Request) (ranks []inspect.Rank) {
	ctx, cancel := context.WithTimeout(ctx, request.Patience+treeDelay)
	defer cancel()
	wanted := map[int][]int{} // by host
	for _, rank := range request.Ranks {
		if rank >= 0 && rank < len(l.layout.HostOf) {
			wanted[l.layout.HostOf[rank]] = append(wanted[l.layout.HostOf[rank]], rank)
		}
	}
	sightings := make(chan *sighting, len(l.layout.Hosts))
	l.looks.Lock()
	if l.looks.last++; l.looks.open == nil {
		l.looks.open = map[int]chan *sighting{}
	}
	id := l.looks.last
	l.looks.open[id] = sightings
	l.looks.Unlock()
	defer func() {
		l.looks.Lock()
		defer l.looks.Unlock()
		delete(l.looks.open, id)
	}()

	assume := func(host int, status inspect.Status) {
		for _, rank := range wanted[host] {
			ranks = append(ranks, inspect.Rank{Rank: rank, Status: status, Host: l.layout.Hosts[host].Name})
		}
	}
	l.down(&look{id, string(inspect.Encode(request))})
	for len(wanted) > 0 && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case m := <-sightings:
			states, err := inspect.Decode[[]inspect.Rank]([]byte(m.States))
			if ranks = append(ranks, states...); err != nil {
				assume(m.Host, inspect.Left)
			}
			delete(wanted, m.Host)
		}
	}
	for host := range wanted {
		assume(host, inspect.Unreachable)
	}
	return ranks
}

// lookBelow answers a look for the children that have finished. n.mu is held.
func (n *node) lookBelow(m *look) {
	for _, c := range n.children {
		for i := 0; i < len(c.subtree) && n.relay.parts[c.part].finished; i++ {
			n.relay.up(&sighting{ID: m.ID, Host: c.subtree[i]})
		}
	}
}

// sight answers a look for the agent's own ranks, and adds what it knows of those that have
// no session.
func (a *agent) sight(m *look) {
	request, _ := inspect.Decode[inspect.Request]([]byte(m.Request)) // the launcher is this same program
	request.Ranks = slices.DeleteFunc(request.Ranks, func(rank int) bool { return a.byRank[rank] == nil })
	ranks := inspect.Here(context.Background(), request)
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := range ranks {
		r, p := &ranks[i], a.byRank[ranks[i].Rank]
		if r.Status != inspect.Absent {
			continue
		}
		switch state := a.service.server.State(p.rank); {
		case p.code >= 0:
			r.Status, r.Detail = inspect.Left, fmt.Sprint("it exited with code ", p.code)
		case inspect.IsStopped(p.pid):
			r.Status = inspect.Stopped
		case state.Steps == 0:
			r.Status = inspect.Unborn
		case !state.InSession:
			r.Status = inspect.Left
		}
		r.Pid = p.pid
	}
	a.parent.send(&sighting{m.ID, a.host, string(inspect.Encode(ranks))})
}

// diagnose says why a job that is out of time has not ended, if its ranks are Tutti's.
func (l *launcher) diagnose() {
	defer l.post(&diagnosed{})
	if l.job.Diagnose == nil {
		return
	}
	ctx, cancel := context.WithTimeout(l.node.reaping, diagnosisLimit)
	defer cancel()
	report := inspect.Examine(ctx, inspect.JobID(l.node.plan.Name), len(l.layout.HostOf), diagnosisPatience, l.look, symbol.Complete)
	if l.node.reaping.Err() == nil && slices.ContainsFunc(report.Ranks, func(r inspect.Rank) bool { return r.Program != "" }) {
		l.job.Diagnose(report.String())
	}
}
