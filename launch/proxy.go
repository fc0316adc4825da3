package launch

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/pmi"
)

// A Proxy serves PMI to the ranks of one host that others start, and leaves it to its owner
// to reach the other hosts. It serves for as long as the process lives.
type Proxy struct {
	mu        sync.Mutex
	job       pmi.Job
	service   *service
	leftovers leftovers
	relay     func(pmi.Event)
	fail      func(error)
	steps     int // the most that any rank has begun
	ended     int // of the ranks that have ended, the one with the fewest steps; or -1
}

// NewProxy starts to serve. It sets the job's TempDir and Alive. Relay gets every
// [pmi.Fence], [pmi.Segment] and [pmi.NameRequest], to be answered through [Proxy.Do]. Fail
// gets the reasons to end the job. Neither may block, or call the proxy.
func NewProxy(job pmi.Job, relay func(pmi.Event), fail func(error)) (*Proxy, error) {
	name := pmi.JobNamePrefix + randomName()
	job.TempDir = filepath.Join(os.TempDir(), name)
	job.Alive = func(pid int) bool { return !errors.Is(unix.Kill(pid, 0), unix.ESRCH) }
	p := &Proxy{job: job, relay: relay, fail: fail, ended: -1, leftovers: leftovers{scratch: job.TempDir}}
	p.service = &service{server: pmi.NewServer(job), lock: &p.mu, event: p.event, cut: func(rank int, why error) {
		if why != nil { // otherwise the rank's exit will say more
			fail(fmt.Errorf("the PMI connection of rank %d: %w", rank, why))
		}
	}}
	if err := p.service.listen("@" + name); err != nil {
		return nil, err
	}
	go p.service.run()
	return p, nil
}

func (p *Proxy) event(event pmi.Event) {
	switch e := event.(type) {
	case pmi.Step:
		p.steps = e.N
		p.checkSteps()
	case pmi.Abort:
		p.fail(&Error{Code: e.Code, Rank: -1, Reason: fmt.Sprintf("rank %d aborted the job with code %d", e.Rank, e.Code)})
	case pmi.Evict:
		_ = unix.Kill(e.Pid, unix.SIGKILL) // it may have exited by itself
	case pmi.Scratch:
		if err := p.leftovers.makeScratch(); err != nil {
			p.fail(err)
		}
	case pmi.Cleanup:
		p.leftovers.add(e)
	default:
		p.relay(event)
	}
}

func (p *Proxy) checkSteps() {
	if p.ended >= 0 && p.service.server.State(p.ended).Steps < p.steps {
		p.fail(fmt.Errorf("rank %d has exited, and other ranks wait for it", p.ended))
	}
}

// Do calls a method of the server, such as FinishFence, and sends the replies.
func (p *Proxy) Do(action func(*pmi.Server)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	action(p.service.server)
	p.service.dispatch()
}

// Exited records that a rank's program has exited with 0. That fails the job if the rank
// has not finalized, or if others need it.
func (p *Proxy) Exited(rank int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.service.catchUp()
	state := p.service.server.State(rank)
	if state.InSession {
		p.fail(fmt.Errorf("rank %d exited without finalizing", rank))
	}
	if p.ended < 0 || state.Steps < p.service.server.State(p.ended).Steps {
		p.ended = rank
	}
	p.checkSteps()
}

// Environ returns the settings that lead each of the host's ranks to the proxy, for
// [ProxyClient].
func (p *Proxy) Environ() []string {
	local := 0
	for _, host := range p.job.Hosts {
		if host == p.job.Host {
			local++
		}
	}
	return hostSettings(p.job, p.service, local)
}

// RemoveFiles removes what the ranks have asked to have removed.
func (p *Proxy) RemoveFiles() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leftovers.remove()
}

// ProxyClient connects a rank, the local-th of its host, to the proxy whose Environ is given.
// It returns the program's environment, made from the inherited one, and its files from
// descriptor 3 on. The last of those is the connection.
func ProxyClient(inherited, proxy []string, rank, local int) ([]string, []*os.File, error) {
	e := (&agent{node: &node{plan: new(plan)}}).inherit(Program{Inherit: inherited, Dir: os.Getenv("PWD")})
	e.set(proxy...)
	e.set(append(rankSettings(rank, local), "PMI_FD="+strconv.Itoa(pmiFD))...)
	path, _ := e.lookup(pmi.SocketVariable)
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socket", err)
	}
	socket := os.NewFile(uintptr(fd), "PMI")
	if err = unix.Connect(fd, &unix.SockaddrUnix{Name: path}); err == nil {
		err = claimRank(socket, rank)
	}
	if err != nil {
		socket.Close()
		return nil, nil, fmt.Errorf("reaching this host's PMI server: %w", err)
	}
	return e.list, append(make([]*os.File, pmiFD-3), socket), nil
}

// claimRank leaves a socket as if the rank had inherited it from the server.
func claimRank(socket io.ReadWriter, rank int) error {
	const replyLines = 4
	_, err := fmt.Fprintf(socket, "cmd=initack pmiid=%d\n", rank)
	for reader, i := bufio.NewReader(socket), 0; i < replyLines && err == nil; i++ {
		_, err = reader.ReadString('\n')
	}
	return err
}

// NoteSharedFiles returns a function that removes the named shared memory which the MPI
// library of a process has mapped now, and would leave behind if it were killed.
func NoteSharedFiles(pid int) (remove func()) {
	var l leftovers
	l.addSegments(pid)
	return l.remove
}
