package launch

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/pmi"
)

// cutGrace is how long a rank may live on after dropping an open PMI session,
// as does a wrapper script whose program has died.
const cutGrace = 2 * time.Second

// A process is a rank on the agent's host. The agent's lock guards it, and is
// held in every method of this file but reapRanks and reportResults.
type process struct {
	rank   int
	pid    int // while it runs
	code   int // -1 until it has ended
	failed bool
}

// recordStart records a rank's start. With no pid and no error, it was not tried.
func (a *agent) recordStart(p *process, pid int, err error) {
	if err != nil && a.ctx.Err() == nil {
		a.failHost(err)
		a.giveUp()
	}
	if pid == 0 {
		a.countEnd()
		return
	}
	p.pid, a.byPid[pid] = pid, p
	if status, ok := a.early[pid]; ok {
		delete(a.early, pid)
		a.exited(p, status)
	} else if a.stopped != nil {
		p.signal(unix.SIGKILL)
	} else if a.paused {
		p.signal(unix.SIGSTOP)
	}
}

// reapRanks reaps every child, orphans included. It waits on spawned while there is none.
func (a *agent) reapRanks(spawned <-chan struct{}) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if errors.Is(err, unix.ECHILD) {
			<-spawned
		}
		if err != nil {
			continue
		}
		a.mu.Lock()
		if p := a.byPid[pid]; p != nil {
			a.exited(p, status)
		} else if a.early != nil {
			a.early[pid] = status
		}
		a.mu.Unlock()
	}
}

func (a *agent) exited(p *process, status unix.WaitStatus) {
	delete(a.byPid, p.pid)
	if p.pid, p.code = 0, status.ExitStatus(); status.Signaled() {
		p.code = codeSignal + int(status.Signal())
	}
	server := a.service.server
	if a.stopped == nil && (p.code != 0 || server.State(p.rank).InSession) {
		a.service.catchUp()
	}
	switch state := server.State(p.rank); {
	case status.Signaled():
		reason := fmt.Sprintf("was killed by signal %d (%s)", status.Signal(), signalName(status.Signal()))
		if status.CoreDump() {
			reason += " and dumped core"
		}
		a.failRank(p, p.code, reason, false)
	case p.code != 0:
		a.failRank(p, p.code, fmt.Sprintf("exited with code %d", p.code), false)
	case state.InSession && len(a.layout.HostOf) > 1:
		a.failRank(p, CodeFailure, "exited with code 0 without finalizing", false)
	case !a.plan.KeepGoing && !p.failed && a.stopped == nil:
		a.report(&ended{p.rank, state.Steps})
	}
	if a.plan.KeepGoing {
		server.Retire(p.rank)
		a.service.dispatch()
	}
	a.countEnd()
}

func (a *agent) countEnd() {
	if a.running--; a.running == 0 {
		a.collector.ranksEnded()
	}
}

// failRank reports a rank's first failure, unless the job is being stopped.
func (a *agent) failRank(p *process, code int, reason string, fatal bool) {
	if p.failed || a.stopped != nil {
		return
	}
	p.failed = true
	state := a.service.server.State(p.rank)
	lost := state.Lost
	if lost < 0 && state.InSession && a.suspect != p.rank {
		lost = a.suspect
	}
	a.report(&failure{Rank: p.rank, Host: a.host, Code: code, Lost: lost, Fatal: fatal, Survivable: state.InSession && !fatal, Reason: reason})
}

func (a *agent) aborted(e pmi.Abort) {
	reason := fmt.Sprintf("aborted the job with code %d", e.Code)
	if text := strings.Join(strings.Fields(e.Message), " "); text != "" && text != "N/A" {
		reason += fmt.Sprintf(": %.300s", text)
	}
	code := e.Code & 0xff
	if code == 0 && e.Code != 0 {
		code = CodeFailure
	}
	a.failRank(a.byRank[e.Rank], code, reason, true)
}

// sessionCut handles a PMI session that ended without finalize, or with a
// negative rank the failure of the service. Sockets close before a process can
// be reaped, so their order tells which of two failures came first.
func (a *agent) sessionCut(rank int, why error) {
	p := a.byRank[rank]
	switch {
	case p == nil:
		a.failHost(why)
		return
	case why != nil:
		a.failRank(p, CodeFailure, "broke off its session: "+why.Error(), false)
	case a.suspect < 0 && a.service.server.State(rank).Lost < 0:
		a.suspect = rank
	}
	steps := a.service.server.State(rank).Steps
	time.AfterFunc(cutGrace, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if p.pid != 0 && len(a.layout.HostOf) > 1 && a.service.server.State(rank).Steps == steps {
			a.failRank(p, CodeFailure, "closed its PMI connection without finalizing", false)
		}
	})
}

// signal signals the rank's process group, or the rank if it has left that.
func (p *process) signal(sig syscall.Signal) {
	if p.pid != 0 && unix.Kill(-p.pid, sig) != nil {
		_ = unix.Kill(p.pid, sig) // it may have just been reaped
	}
}

func (a *agent) signalRanks(sig syscall.Signal) {
	for _, p := range a.ranks {
		p.signal(sig)
	}
}

// stop ends the host's ranks. How they end is then no failure of theirs.
func (a *agent) stop(m *stop) {
	a.giveUp()
	if a.stopped == nil {
		for _, p := range a.byPid {
			if state := a.service.server.State(p.rank); state.Pid != 0 {
				a.leftovers.addSegments(state.Pid)
			}
		}
	}
	a.stopped = m
	a.signalRanks(m.Signal)
	a.signalRanks(unix.SIGCONT)
	time.AfterFunc(m.Grace, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.signalRanks(unix.SIGKILL)
	})
}

// reportResults sends the host's last message.
func (a *agent) reportResults() {
	a.mu.Lock()
	defer a.mu.Unlock()
	summary := &done{}
	for _, p := range a.ranks {
		summary.Results = append(summary.Results, result{p.rank, p.code, a.service.server.State(p.rank).Steps})
	}
	for command, count := range a.service.server.Requests() {
		summary.Requests = append(summary.Requests, tally{command, count})
	}
	for text, count := range a.service.server.Notes() {
		summary.Notes = append(summary.Notes, tally{text, count})
	}
	a.report(summary)
}
