package enrol

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/capi/keyspace"
	"github.com/tutti-mpi/tutti/launch"
	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/pmi"
)

// A host is the part of a host's first member.
type host struct {
	proxy     *launch.Proxy
	firsts    *mpi.Comm      // one member of each host
	exchanges chan pmi.Event // nil comes when all the host's programs have exited
	running   int
	failed    atomic.Bool
	finished  chan struct{} // closed when the programs of all hosts have exited in good order
}

// serve starts the host's PMI server. It is collective, and returns nil to all but the
// first member of each host.
func (m *member) serve(ctx context.Context) (*host, error) {
	color := mpi.Undefined
	if m.Local.Rank() == 0 {
		color = 0
	}
	firsts, err := m.world.Split(ctx, color, m.world.Rank())
	if err != nil || firsts == nil {
		return nil, err
	}
	job := pmi.Job{Name: m.Name, Hosts: m.Hosts, Host: firsts.Rank(), Crowded: m.Local.Size() > runtime.NumCPU()}
	if job.HostNames, err = hostNames(ctx, firsts); err != nil {
		return nil, err
	}
	// The server has at most a fence and a ring exchange open.
	h := &host{firsts: firsts, exchanges: make(chan pmi.Event, 2), running: m.Local.Size(), finished: make(chan struct{})}
	started := make(chan struct{})
	defer close(started)
	relay := func(event pmi.Event) {
		request, isName := event.(pmi.NameRequest)
		if !isName {
			h.exchanges <- event
			return
		}
		go func() {
			port, err := keyspace.Name(ctx, m.session, request)
			reply := pmi.NameReply{Host: request.Host, ID: request.ID, Value: port, OK: err == nil}
			<-started
			h.proxy.Do(func(s *pmi.Server) { s.FinishName(reply) })
		}()
	}
	fail := func(err error) {
		if !h.failed.Swap(true) {
			go m.fail(ctx, err)
		}
	}
	if h.proxy, err = launch.NewProxy(job, relay, fail); err != nil {
		return nil, err
	}
	go func() {
		if err := h.exchange(ctx); err != nil {
			m.conclude(ctx, err)
		} else {
			close(h.finished)
		}
	}()
	return h, nil
}

// hostNames gives two hosts different names even if they are containers that share one.
func hostNames(ctx context.Context, firsts *mpi.Comm) ([]string, error) {
	own, _ := os.Hostname() // PMIx only compares it
	all, err := keyspace.Gather(ctx, firsts, "host names", own)
	names, seen := make([]string, len(all)), map[string]bool{}
	for i, texts := range all {
		if names[i] = texts[0]; seen[names[i]] || names[i] == "" {
			names[i] = fmt.Sprint(names[i], "-", i)
		}
		seen[names[i]] = true
	}
	return names, err
}

func (h *host) exited(rank int) {
	h.proxy.Exited(rank)
	if h.running--; h.running == 0 && !h.failed.Load() {
		h.exchanges <- nil
	}
}

// exchange does the host's part in the job's fences and rings, until its programs have exited.
func (h *host) exchange(ctx context.Context) error {
	for {
		switch e := (<-h.exchanges).(type) {
		case pmi.Fence:
			entries, err := keyspace.Fence(ctx, h.firsts, e.Entries)
			if err != nil {
				return err
			}
			h.proxy.Do(func(s *pmi.Server) { s.FinishFence(entries) })
		case pmi.Segment:
			place, err := keyspace.Ring(ctx, h.firsts, e)
			if err != nil {
				return err
			}
			h.proxy.Do(func(s *pmi.Server) { s.FinishRing(place) })
		case nil:
			_, err := keyspace.Gather(ctx, h.firsts, "end")
			return err
		default:
			return fmt.Errorf("a joined job has no launcher to serve a request of type %T", e)
		}
	}
}
