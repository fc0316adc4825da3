package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/pmi"
)

// A family is a job and all those that its ranks have spawned, directly or not. Each has a
// launcher of its own, in the same process, which lasts until those of its broods have ended.
type family struct {
	streams  sync.Mutex // of all the consoles
	naming   sync.Mutex
	names    pmi.Directory
	placed   atomic.Int64 // the ranks started so far
	survived atomic.Bool  // under Survive, some rank has ended well
}

// A brood is a spawned job, as its parent's launcher knows it.
type brood struct {
	preput []pmi.Entry
	orders chan message // a stop or a forward that its parent's ranks have got
	// begun and failed are called by its own launcher, and do not block.
	begun  func()
	failed func(*Error)

	reply   *nameReply // until it is sent
	refused bool
}

// broodNews reaches the parent's launcher as a message that is never sent.
type broodNews struct {
	message
	*brood
	err   error // nil if it has begun
	ended bool
}

// inheritedByBrood reports whether a setting may pass from a rank's program to one that it spawns.
func inheritedByBrood(setting string) bool {
	return !hasAnyPrefix(setting, "TUTTI_JOIN=", "TUTTI_WORLD=", "TUTTI_SIZE=", "TUTTI_RANK=", "TUTTI_ATTEMPT=", "TUTTI_NAME=")
}

// spawned returns the job that a rank of parent asks for, in the likeness of the rank's own.
func (j Job) spawned(request pmi.Spawn, parent Program) (_ *Job, err error) {
	j.Programs, j.Binding, j.Stdin, j.StdinRank, j.Timeout, j.Report, j.Signals = nil, Binding{}, nil, 0, 0, nil, nil
	if parent.Inherit == nil {
		parent.Inherit = os.Environ()
	}
	keep := func(settings []string) []string {
		return slices.DeleteFunc(append([]string{}, settings...), func(s string) bool { return !inheritedByBrood(s) })
	}
	for _, asked := range request.Programs {
		p := Program{Args: asked.Args, Ranks: asked.Ranks, Dir: parent.Dir, Inherit: keep(parent.Inherit), Env: keep(parent.Env)}
		for _, info := range asked.Info {
			switch info.Key {
			case "wdir":
				p.Dir = info.Value
			case "path":
				p.Path = filepath.SplitList(info.Value)
			case "host", "hosts":
				p.Hosts, err = ParseHosts(info.Value)
			case "hostfile":
				p.Hosts, err = ReadHostFile(info.Value)
			}
			if err != nil {
				return nil, err
			}
		}
		j.Programs = append(j.Programs, p)
	}
	return &j, nil
}

// afterSlots returns the hosts in the order in which they go on after some slots are taken.
func (j *Job) afterSlots(taken int) []Host {
	slots := func(h Host) int { return cmp.Or(j.PerHost, h.Slots, 1) }
	total := 0
	for _, h := range j.Hosts {
		total += slots(h)
	}
	for i, h := range j.Hosts {
		if taken %= total; taken < slots(h) {
			rest := slices.Concat(j.Hosts[i:], j.Hosts[:i])
			if rest[0].Slots = slots(h) - taken; taken > 0 {
				h.Slots = taken
				rest = append(rest, h)
			}
			return rest
		}
		taken -= slots(h)
	}
	return nil
}

// applyName serves a request to the job's directory, or to start a brood.
func (l *launcher) applyName(r pmi.NameRequest) {
	names := &l.family.names
	switch r.Op {
	case pmi.Start:
		l.spawn(r)
		return
	case pmi.Meet:
		names = &l.meetings
	}
	l.family.naming.Lock()
	replies := names.Apply(r)
	l.family.naming.Unlock()
	for _, reply := range replies {
		l.down((*nameReply)(&reply))
	}
}

func (l *launcher) spawn(r pmi.NameRequest) {
	request, err := pmi.ReadSpawn(strings.NewReader(r.Port))
	b := &brood{preput: request.Preput, orders: make(chan message, 64), reply: &nameReply{Host: r.Host, ID: r.ID}}
	b.begun = func() { l.post(&broodNews{brood: b}) }
	b.failed = func(cause *Error) { l.post(&broodNews{brood: b, err: cause}) }
	var job *Job
	switch {
	case err != nil:
	case l.stopping || r.Count < 0 || r.Count >= len(l.layout.ProgramOf):
		err = errors.New("the job is ending")
	default:
		job, err = l.job.spawned(request, l.job.Programs[l.layout.ProgramOf[r.Count]])
	}
	l.broods = append(l.broods, b)
	go func() {
		if err == nil {
			err = run(context.Background(), job, l.family, b)
		}
		l.post(&broodNews{brood: b, err: err, ended: true})
	}()
}

var errNeverBegan = errors.New("the new processes ended without initializing")

// hear acts on news of a brood. A failure before it has begun is the error of the spawn
// call; one after that is a failure of this job.
func (l *launcher) hear(n *broodNews) {
	if n.ended {
		l.broods = slices.DeleteFunc(l.broods, func(b *brood) bool { return b == n.brood })
	}
	cause, failed := errors.AsType[*Error](n.err)
	switch reply := n.reply; {
	case reply != nil:
		if reply.OK = n.err == nil && !n.ended; !reply.OK {
			reply.Value = cmp.Or(n.err, errNeverBegan).Error()
		}
		n.reply, n.refused = nil, !reply.OK
		l.down(reply)
	case !failed || n.refused:
	case cause.tolerable:
		l.casualty = cmp.Or(l.casualty, cause)
	default:
		l.stop(cause, unix.SIGTERM, failureGrace)
	}
}

// forward gives a signal to the ranks of the job and of its broods.
func (l *launcher) forward(sig syscall.Signal) {
	l.down(&forward{sig})
	l.order(&forward{sig})
}

func (l *launcher) order(m message) {
	for _, b := range l.broods {
		select {
		case b.orders <- m:
		default: // it has ended
		}
	}
}

// obey does to a brood what has been done to its parent.
func (l *launcher) obey(m message) {
	switch m := m.(type) {
	case *forward:
		l.forward(m.Signal)
	case *stop:
		if !l.stopping {
			l.stopping, l.cause = true, &Error{Code: CodeFailure, Rank: -1, Reason: "the job is ending"}
		}
		l.down(m)
		l.order(m)
	}
}

// serveSingleton runs the one job of a process that has no launcher; see [pmi.SpawnFlag].
func serveSingleton() int {
	unix.CloseOnExec(localLinkFD)
	parent := os.NewFile(localLinkFD, "parent")
	request, err := pmi.ReadSpawn(parent)
	var job *Job
	if err == nil {
		job, err = Job{Stdout: os.Stdout, Stderr: os.Stderr}.spawned(request, Program{})
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	begun := false
	if err == nil {
		go func() {
			if n, _ := parent.Read(make([]byte, 1)); n == 0 {
				cancel(errors.New("the process that spawned them has died"))
			}
		}()
		err = run(ctx, job, new(family), &brood{preput: request.Preput, begun: func() { begun = true }, failed: func(*Error) {}})
	}
	if !begun {
		fmt.Fprint(parent, cmp.Or(err, errNeverBegan))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "tutti: the spawned processes have failed:", err)
	}
	return ExitCode(err)
}
