package launch

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/reap"
	"github.com/tutti-mpi/tutti/pmi"
)

// agentFlag is an agent's first argument. The protocol version follows, and
// for a remote agent the arguments of [callBack].
const agentFlag = "--tutti-agent"

// The descriptors of an agent that its launcher has started directly.
const (
	localLinkFD    = 3
	directStdoutFD = 4 // not 1 and 2, on which a broken pipe would kill a Go program
	directStderrFD = 5
)

// Agent returns at once, unless [Run] has started this process as the agent of
// a host. Then it serves the job and exits the process. Call it first in main.
func Agent() {
	if len(os.Args) == 2 && os.Args[1] == pmi.SpawnFlag {
		os.Exit(serveSingleton())
	}
	if len(os.Args) < 2 || os.Args[1] != agentFlag {
		return
	}
	if len(os.Args) < 3 || os.Args[2] != strconv.Itoa(protocolVersion) {
		fmt.Fprintf(os.Stderr, "%s speaks version %d of the agent protocol, and the launcher another\n", os.Args[0], protocolVersion)
		os.Exit(CodeNotExecutable) // which makes the launcher send a copy of itself
	}
	var err error
	switch args := os.Args[3:]; {
	case len(args) == 0:
		err = serveHost(nil)
	case args[0] == guardedFlag:
		err = serveHost(args[1:])
	default:
		err = guard(args)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(CodeFailure)
	}
	os.Exit(0)
}

const guardedFlag = "--guarded"

// guard runs a remote agent as its child, and kills what the ranks have started
// should the agent die. For a local agent that is up to the launcher.
func guard(args []string) error {
	if err := reap.Adopt(); err != nil {
		return err
	}
	// In a group of its own, the agent survives whatever hits the remote shell's.
	pid, err := syscall.ForkExec(runningProgram, slices.Concat(os.Args[:3], []string{guardedFlag}, args),
		&syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true}})
	if err != nil {
		return &os.PathError{Op: "exec", Path: runningProgram, Err: err}
	}
	status := await(pid)
	if reap.KillDescendants(); status.Signaled() {
		return fmt.Errorf("the agent was killed by %s", signalName(status.Signal()))
	}
	if status.ExitStatus() != 0 {
		os.Exit(CodeFailure) // it has said why
	}
	return nil
}

// An agent runs one host's ranks, and is the parent of further agents. It owns
// its process: it reaps every child, and leaves its goroutines to the exit.
type agent struct {
	*node
	parent *link
	layout *Layout
	host   int
	remote bool // it was not started by the launcher directly

	service   *service
	collector *collector
	console   *console // with plan.Direct
	input     chan string
	finished  chan struct{} // closed when the subtree is done
	summary   *done

	// Guarded by node.mu.
	ranks     []*process
	byRank    map[int]*process
	byPid     map[int]*process
	early     map[int]unix.WaitStatus // of children reaped before their start was recorded
	running   int                     // ranks that have not ended, started or not
	stopped   *stop
	paused    bool
	suspect   int // the first rank to drop an open session, or -1
	leftovers leftovers
}

func serveHost(args []string) error {
	if err := reap.Adopt(); err != nil {
		return err
	}
	a := &agent{parent: newLink(), remote: len(args) > 0, input: make(chan string, inputWindow), finished: make(chan struct{}), suspect: -1}
	var conn *secureConn
	if a.remote {
		var err error
		if conn, err = callBack(args); err != nil {
			return err
		}
		a.parent.attach(conn)
		a.parent.send(&heartbeat{})
	} else {
		unix.CloseOnExec(localLinkFD)
		a.parent.attach(os.NewFile(localLinkFD, "link"))
	}
	m, err := a.parent.receive()
	p, ok := m.(*plan)
	if !ok {
		if !a.remote {
			return nil // the launcher is gone, or has said why it gave up
		}
		return fmt.Errorf("the launcher sent no plan: %w", errors.Join(err, errMalformed))
	}
	if a.layout, err = p.layout(); err != nil {
		return err
	}
	a.start(p)
	if a.remote {
		every(p.Remote.HostTimeout/heartbeats, func() {
			if a.parent.send(&heartbeat{}); conn.cutOff(p.Remote.HostTimeout) {
				a.parent.close()
			}
		})
	}
	a.obey()
	a.mu.Lock()
	a.stop(&stop{unix.SIGKILL, 0})
	a.mu.Unlock()
	a.close(flushWait)
	a.cleanUp()
	return nil
}

func (a *agent) start(p *plan) {
	a.host = p.Subtree[0]
	a.parent.addCredit(p.Window)
	emit := func(m *output) { a.parent.sendOutput(m, p.Window) }
	if p.Direct {
		a.console = a.directConsole(p)
		emit = a.console.write
	}
	a.node = newNode(p, divide(p.Subtree[1:], p.Remote.Fanout), true, a.up, emit)
	a.startRemote(a.children)
	if err := a.startRanks(); err != nil {
		a.mu.Lock()
		a.failHost(err)
		a.report(&done{})
		a.mu.Unlock()
	}
	time.AfterFunc(signalDelay, a.watchSignals)
	go func() {
		<-a.finished
		a.close(exitGrace)
		a.cleanUp()
		if a.console != nil {
			a.console.flush()
		}
		a.parent.send(a.summary)
		if !a.remote { // over TCP, closing first could lose the message
			a.parent.flush()
			os.Exit(0)
		}
	}()
}

// directConsole writes to the launcher's own streams.
func (a *agent) directConsole(p *plan) *console {
	unix.CloseOnExec(directStdoutFD)
	unix.CloseOnExec(directStderrFD)
	stdout := os.NewFile(directStdoutFD, "/dev/stdout")
	job := &Job{Stdout: stdout, Stderr: stdout}
	if !p.OneWriter {
		job.Stderr = os.NewFile(directStderrFD, "/dev/stderr")
	}
	return newConsole(job, a.layout, new(sync.Mutex), func(err error) { a.parent.send(newWriteError(err)) })
}

// up passes on what the relay has merged. The last word waits until nothing is left behind.
func (a *agent) up(m message) {
	if summary, ok := m.(*done); ok {
		a.summary = summary
		close(a.finished)
	} else {
		a.parent.send(m)
	}
}

// report sends up a message about the host's own ranks. a.mu is held.
func (a *agent) report(m message) { a.relay.take(len(a.children), m) }

// failHost reports a fault of the host, with its exit code if err is an [*Error]. a.mu is held.
func (a *agent) failHost(err error) {
	a.report(&failure{Rank: -1, Host: a.host, Code: ExitCode(err), Lost: -1, Fatal: true, Reason: err.Error()})
}

// obey handles the parent's messages until the link ends, as the parent makes it once all is done.
func (a *agent) obey() {
	for {
		m, err := a.parent.receive()
		if err != nil {
			a.parent.close()
			return
		}
		if m, ok := m.(*credit); ok {
			a.parent.addCredit(m.Amount)
			continue
		}
		a.mu.Lock()
		if m = a.down(m); a.service != nil {
			a.apply(m)
		}
		a.mu.Unlock()
	}
}

// apply does to the host's own ranks what a message from above says.
func (a *agent) apply(m message) {
	server := a.service.server
	switch m := m.(type) {
	case *fence:
		server.FinishFence(m.Entries)
	case *place:
		server.FinishRing(pmi.Neighbours(*m))
	case *nameReply:
		server.FinishName(pmi.NameReply(*m))
	case *dead:
		server.MarkDead(m.Rank)
	case *input:
		if m.Host == a.host {
			a.input <- m.Data
		}
	case *forward:
		a.paused = m.Signal == unix.SIGSTOP || a.paused && m.Signal != unix.SIGCONT
		a.signalRanks(m.Signal)
	case *stop:
		a.stop(m)
	case *release:
		go a.service.run()
	case *look:
		go a.sight(m)
	}
	a.service.dispatch()
}

// pmiEvent acts on an event of the PMI server. a.mu is held.
func (a *agent) pmiEvent(event pmi.Event) {
	switch e := event.(type) {
	case pmi.Step:
		a.report((*step)(&e))
	case pmi.Fence:
		a.report((*fence)(&e))
	case pmi.Segment:
		a.report((*segment)(&e))
	case pmi.NameRequest:
		a.report((*nameRequest)(&e))
	case pmi.Abort:
		a.aborted(e)
	case pmi.Evict:
		_ = unix.Kill(e.Pid, unix.SIGKILL) // it may have exited by itself
	case pmi.Scratch:
		if err := a.leftovers.makeScratch(); err != nil {
			a.failHost(err)
		}
	case pmi.Cleanup:
		a.leftovers.add(e)
	}
}

// signalDelay spares a short job the two threads that catching signals takes.
// A signal that comes sooner kills the agent, which ends the job as well.
const signalDelay = 20 * time.Millisecond

// watchSignals ends the job in good order when somebody tells the agent to go.
func (a *agent) watchSignals() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGTERM)
	for _, sig := range []os.Signal{unix.SIGINT, unix.SIGHUP} {
		if !signal.Ignored(sig) { // ranks inherit what the user has ignored
			signal.Notify(signals, sig)
		}
	}
	sig := (<-signals).(syscall.Signal)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failHost(&Error{Code: codeSignal + int(sig), Rank: -1, Reason: "its agent was ended by " + signalName(sig)})
	a.stop(&stop{unix.SIGTERM, signalGrace})
}

// cleanUp kills what the ranks have left running, and removes their files.
func (a *agent) cleanUp() {
	reap.KillDescendants()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.leftovers.remove()
}
