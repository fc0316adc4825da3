package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/tutti-mpi/tutti/pmi"
)

const (
	// blameWait is how long a failure that blames another rank waits to hear of it.
	blameWait = 400 * time.Millisecond
	// failureGrace and signalGrace are how long ranks get to end before SIGKILL.
	failureGrace = 300 * time.Millisecond
	signalGrace  = 2 * time.Second
	// echoTime is how soon a second signal is taken for the same as the first:
	// timeout(1), for one, signals both its child and the child's group.
	echoTime = 200 * time.Millisecond
	// flushWait is how long an interrupted job then waits for its output to be taken.
	flushWait = 500 * time.Millisecond
)

// Run runs the job and returns when every process of it has ended and its
// output is written. The error is an [*Error] once anything has been started.
//
// A job that ctx, a signal or its time-out ends does not wait for output that
// nobody reads, so a Write that blocks may outlast Run.
func Run(ctx context.Context, job *Job) error {
	if len(os.Args) > 1 && os.Args[1] == agentFlag {
		return errors.New("launch: this process was started as an agent; main must call launch.Agent first")
	}
	return run(ctx, job, new(family), nil)
}

// run runs a job of the family, which is the first unless it is a brood.
func run(ctx context.Context, job *Job, f *family, as *brood) error {
	l := &launcher{job: job, family: f, as: as, began: time.Now(), wake: make(chan struct{}, 1), taken: make(chan struct{}, inputWindow)}
	var err error
	placed := *job
	if as != nil {
		placed.Hosts = job.afterSlots(int(f.placed.Load()))
	}
	if l.layout, err = placed.Place(); err != nil {
		return err
	}
	f.placed.Add(int64(len(l.layout.HostOf)))
	p, err := l.newPlan()
	if err != nil {
		return err
	}
	l.verdict = newVerdict(l.layout)
	l.console = newConsole(job, l.layout, &f.streams, func(err error) { l.post(newWriteError(err)) })
	defer l.console.close()
	l.start(p)
	defer l.openDoor()()
	l.supervise(ctx)
	return l.outcome()
}

// A launcher is the root of a job's tree.
type launcher struct {
	job     *Job
	layout  *Layout
	node    *node
	console *console
	verdict *verdict
	looks   looks
	rosters []*roster
	taken   chan struct{} // holds a token for each input in flight

	mu    sync.Mutex
	inbox []message
	wake  chan struct{}

	family   *family
	as       *brood   // nil in the first job
	broods   []*brood // that have not ended
	meetings pmi.Directory
	started  bool
	casualty *Error // the first failure that was survived
	fallen   []int  // the ranks of all those

	began       time.Time
	phases      []Phase
	cause       *Error
	stopping    bool
	interrupted time.Time
	blame       <-chan time.Time // ends the wait for a blamed rank
	deadline    <-chan time.Time // ends the wait for agents and output
}

func (l *launcher) newPlan() (*plan, error) {
	job := l.job
	p := &plan{
		Name: pmi.JobNamePrefix + randomName(), Hosts: l.layout.Hosts, Mapping: pmi.FormatMapping(l.layout.HostOf),
		Programs: slices.Clone(job.Programs), Binding: job.Binding, Remote: job.Remote, Universe: job.Universe, StdinRank: -1,
		Terminal: isTerminal(job.Stdout) && job.Redirect == nil, MergeStderr: job.MergeStderr, KeepGoing: job.KeepGoing, PMIPort: job.PMIPort,
	}
	p.Rosters = l.debugger() != nil
	p.Hold = p.Rosters && l.debugger().Hold
	if p.Spawned = l.as != nil; p.Spawned {
		p.Preput = slices.Clone(l.as.preput)
	}
	if first := l.layout.Hosts[0].Name; len(l.layout.Hosts) == 1 && (job.Hosts != nil || job.Programs[0].Hosts == nil) &&
		!slices.ContainsFunc(job.Hosts, func(h Host) bool { return h.Name != first }) {
		p.Preput = append(p.Preput, pmi.Entry{Key: pmi.OneHostKey, Value: "1"})
	}
	if job.Stdin != nil {
		p.StdinRank = job.StdinRank
	}
	for i := range p.Programs {
		program := &p.Programs[i]
		dir, err := filepath.Abs(program.Dir)
		if err != nil {
			return nil, fmt.Errorf("finding the working folder: %w", err)
		}
		if program.Dir, program.Ranks = dir, 0; program.Inherit == nil {
			program.Inherit = os.Environ()
		}
	}
	for _, program := range l.layout.ProgramOf {
		p.Programs[program].Ranks++
	}
	return p, p.Remote.complete()
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(descriptor(file))
}

// descriptor is like file.Fd, but leaves the file's blocking mode alone.
func descriptor(file *os.File) int {
	fd := -1
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(raw uintptr) { fd = int(raw) }) // a closed file has none
	}
	return fd
}

// start starts this machine's agents directly, and the others along a tree.
func (l *launcher) start(p *plan) {
	var subtrees [][]int
	var remote []int
	here := newLocality()
	for i, host := range p.Hosts {
		if p.Remote.Method == Fork || host.User == "" && here.includes(host.Name) {
			subtrees = append(subtrees, []int{i})
		} else {
			remote = append(remote, i)
		}
	}
	local, reader := len(subtrees), l.layout.HostOf[l.job.StdinRank]
	// A rank here reads a file or pipe itself. It could not read a terminal, being in the background.
	stdin, _ := l.job.Stdin.(*os.File)
	p.StdinInherited = stdin != nil && !isTerminal(stdin) && !slices.Contains(remote, reader)
	// Output that needs no label is spared a hop if one agent has it all.
	stdout, _ := l.job.Stdout.(*os.File)
	stderr, _ := l.job.Stderr.(*os.File)
	p.Direct = local == 1 && remote == nil && l.job.Label == nil && l.job.Redirect == nil &&
		stdout != nil && stderr != nil && !isTerminal(stdout) && !isTerminal(stderr)
	p.OneWriter = stdout == stderr
	l.node = newNode(p, append(subtrees, divide(remote, p.Remote.Fanout)...), false, l.post, l.console.write)
	for _, c := range l.node.children[:local] {
		var shared [3]*os.File
		if p.StdinInherited && c.subtree[0] == reader {
			shared[0] = stdin
		}
		if p.Direct {
			shared[1], shared[2] = stdout, stderr
		}
		if err := l.node.startLocal(c, shared); err != nil {
			l.node.neverCame(c, err)
		}
	}
	l.node.startRemote(l.node.children[local:])
	if l.job.Stdin != nil && !p.StdinInherited {
		go l.forwardInput(reader)
	}
}

// post queues a message for the launcher's loop. It never blocks.
func (l *launcher) post(m message) {
	l.mu.Lock()
	l.inbox = append(l.inbox, m)
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *launcher) down(m message) {
	l.node.mu.Lock()
	defer l.node.mu.Unlock()
	l.node.down(m)
}

func (l *launcher) supervise(ctx context.Context) {
	var timeout <-chan time.Time
	if l.job.Timeout > 0 {
		timeout = time.After(l.job.Timeout)
	}
	var orders <-chan message
	if l.as != nil {
		orders = l.as.orders
	}
	cancelled, signals := ctx.Done(), l.job.Signals
	for summary := (*done)(nil); ; {
		select {
		case <-l.wake:
			if summary = cmp.Or(l.readInbox(), summary); summary != nil && len(l.broods) == 0 {
				l.finish(summary, exitGrace)
				return
			}
		case m := <-orders:
			l.obey(m)
		case sig, open := <-signals:
			if number, ok := sig.(syscall.Signal); ok {
				l.signal(number)
			} else if !open {
				signals = nil
			}
		case <-cancelled:
			cancelled = nil
			l.interrupt(&Error{Code: CodeFailure, Reason: context.Cause(ctx).Error(), Err: context.Cause(ctx)}, unix.SIGTERM, signalGrace)
		case <-timeout:
			go l.diagnose()
		case <-l.blame:
			l.judge(true)
		case <-l.deadline:
			l.finish(&done{}, flushWait/2)
			return
		}
	}
}

// readInbox handles the messages that have come, and returns the last of all if it is among them.
func (l *launcher) readInbox() (summary *done) {
	l.mu.Lock()
	inbox := l.inbox
	l.inbox = nil
	l.mu.Unlock()
	for _, m := range inbox {
		switch m := m.(type) {
		case *roster:
			l.rosters = append(l.rosters, m)
		case *started:
			l.announceProcesses()
			l.started = true
			l.reach("all ranks started")
		case *fence:
			l.complete("fence", m)
		case *segment:
			whole := place(pmi.Segment(*m).Closed())
			l.complete("ring exchange", &whole)
		case *nameRequest:
			l.applyName(pmi.NameRequest(*m))
		case *broodNews:
			l.hear(m)
		case *sighting:
			l.looks.deliver(m)
		case *diagnosed:
			l.interrupt(&Error{Code: CodeTimeout, Reason: fmt.Sprintf("the job ran out of time after %v", l.job.Timeout), Err: os.ErrDeadlineExceeded}, unix.SIGTERM, signalGrace)
		case *inputTaken:
			<-l.taken
		case *failure:
			l.failed(m)
		case *step, *ended:
			if _, begins := m.(*step); begins && l.as != nil && l.verdict.steps == 0 {
				l.as.begun()
			}
			l.verdict.take(m)
			l.judge(false)
		case *writeError:
			l.lostOutput(m)
		case *done:
			l.reach("all ranks ended")
			l.countSurvivors(m)
			l.judge(true)
			// Unfinished lines are written last, and that too can block or fail.
			go func() { l.console.flush(); l.post(&flushed{summary: m}) }()
		case *flushed:
			summary = m.summary
		}
	}
	return summary
}

// flushed tells the launcher's loop that all output is written. It is never sent.
type flushed struct {
	message
	summary *done
}

// complete ends a collective exchange, unless it only lacks no rank because one has failed.
func (l *launcher) complete(name string, m message) {
	if l.job.KeepGoing || l.verdict.first == nil {
		l.reach(name)
		l.down(m)
	}
}

func (l *launcher) reach(phase string) {
	const most = 64 // a program may fence for ever
	if l.job.Report != nil && len(l.phases) < most {
		l.phases = append(l.phases, Phase{phase, time.Since(l.began)})
	}
}

func (l *launcher) failed(f *failure) {
	if l.tolerate(f) {
		return
	}
	l.verdict.take(f)
	switch {
	case !l.job.KeepGoing:
		l.judge(false)
	case f.Fatal:
		l.stop(l.newError(f), unix.SIGTERM, failureGrace)
	default:
		l.down(&dead{f.Rank})
	}
}

// judge ends the job if its first cause is known, or if there is any and it cannot wait.
func (l *launcher) judge(now bool) {
	switch f, final := l.verdict.cause(); {
	case f == nil || l.job.KeepGoing && !now:
	case l.job.KeepGoing:
		cause := l.newError(f)
		l.casualty, cause.tolerable = cause, true
	case final || now:
		l.stop(l.newError(f), unix.SIGTERM, failureGrace)
	case l.blame == nil:
		l.blame = time.After(blameWait)
	}
}

func (l *launcher) newError(f *failure) *Error {
	return &Error{Code: f.Code, Rank: f.Rank, Host: l.layout.Hosts[f.Host].Name, Reason: f.Reason, Spawned: l.as != nil}
}

// stop ends the job, unless it is ending already.
func (l *launcher) stop(cause *Error, sig syscall.Signal, grace time.Duration) {
	if !l.stopping {
		if d := l.debugger(); d != nil && cause != nil {
			d.Aborting(cause)
		}
		l.stopping, l.cause = true, cause
		l.down(&stop{sig, grace})
		if l.as != nil {
			l.as.failed(cause)
		}
		l.order(&stop{sig, grace})
	}
}

// interrupt ends the job on behalf of the caller, who is not kept waiting for
// long. A second interruption cuts the grace short.
func (l *launcher) interrupt(cause *Error, sig syscall.Signal, grace time.Duration) {
	if time.Since(l.interrupted) < echoTime {
		return
	}
	if l.interrupted = time.Now(); l.stopping {
		grace = 0
		l.down(&stop{unix.SIGKILL, 0})
		l.order(&stop{unix.SIGKILL, 0})
	}
	cause.Rank = -1
	l.stop(cause, sig, grace)
	l.deadline = time.After(grace + flushWait)
}

func (l *launcher) lostOutput(m *writeError) {
	cause := &Error{Code: CodeFailure, Rank: -1, Reason: "cannot write the job's output: " + m.Text}
	if m.Closed {
		cause.Code, cause.Err = codeSignal+int(unix.SIGPIPE), unix.EPIPE
	}
	l.stop(cause, unix.SIGTERM, failureGrace)
}

func (l *launcher) signal(sig syscall.Signal) {
	switch sig {
	case unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT:
		l.interrupt(&Error{Code: codeSignal + int(sig), Reason: "the job was ended by " + signalName(sig)}, sig, signalGrace)
	case unix.SIGTSTP:
		l.forward(unix.SIGSTOP)
		for _, c := range l.node.children {
			c.link.flush()
		}
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP) // a process may always signal itself
	default:
		l.forward(sig)
	}
}

func signalName(sig syscall.Signal) string {
	return cmp.Or(unix.SignalName(sig), fmt.Sprintf("signal %d", int(sig)))
}

func (l *launcher) finish(summary *done, patience time.Duration) {
	l.node.close(patience)
	if l.cause != nil && (errors.Is(l.cause.Err, os.ErrDeadlineExceeded) || l.gaveUpWaiting(summary)) {
		l.cause.Reason += l.stragglers(summary)
	}
	if l.job.Report == nil {
		return
	}
	report := Report{slices.Repeat([]int{-1}, len(l.layout.HostOf)), map[string]int{}, l.phases, nil}
	for _, r := range summary.Results {
		report.Codes[r.Rank] = r.Code
	}
	for _, t := range summary.Requests {
		report.Requests[t.Command] = t.Count
	}
	for _, t := range summary.Notes {
		report.Notes = append(report.Notes, t.Command)
	}
	slices.Sort(report.Notes)
	*l.job.Report = report
}

// gaveUpWaiting reports whether the rank that failed had entered the job's latest fence,
// which comes after its first step, the session.
func (l *launcher) gaveUpWaiting(summary *done) bool {
	return l.verdict.steps > 1 && slices.ContainsFunc(summary.Results, func(r result) bool {
		return r.Rank == l.cause.Rank && r.Steps == l.verdict.steps
	})
}

// stragglers names the ranks that kept others waiting in PMI, if there are any.
func (l *launcher) stragglers(summary *done) string {
	var behind []int
	for _, r := range summary.Results {
		if r.Steps < l.verdict.steps {
			behind = append(behind, r.Rank)
		}
	}
	if behind == nil {
		return ""
	}
	slices.Sort(behind)
	return fmt.Sprintf("; the others were waiting, to initialize or in a fence, for rank %.200s", FormatList(behind))
}
