// Package enrol runs one program that speaks PMI as a member of a joined world.
//
// The enrolling processes form a Tutti world of their own. The first of each host serves
// PMI to that host's programs, as Hydra's proxy does, and those first ones carry its
// exchanges between them. So the job does not depend on the rendezvous server.
package enrol

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/capi/keyspace"
	"github.com/tutti-mpi/tutti/internal/reap"
	"github.com/tutti-mpi/tutti/launch"
	"github.com/tutti-mpi/tutti/mpi"
)

// The tags of the notes between members.
const (
	exitedTag = iota // to the host's first: the sender's program has exited with 0
	failedTag        // to all: an exit code, a blank, and the reason
)

const (
	maxNote = 1 << 10
	// hearsay is how long a failure that may be the effect of another waits for that one's note.
	hearsay = 200 * time.Millisecond
	// announceLimit bounds the sending of the notes about a failure.
	announceLimit = time.Second
	codeSignal    = 128
)

type member struct {
	keyspace.Layout
	session *mpi.Session
	world   *mpi.Comm
	host    *host      // nil unless this is its host's first
	outcome chan error // the first is the job's
}

// Run starts the command as the session's rank, passes it the signals, and waits for the
// whole job. If any rank fails, the program is killed, and the error is that rank's.
func Run(s *mpi.Session, cmd *exec.Cmd, signals <-chan os.Signal) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	m := &member{session: s, world: s.World(), outcome: make(chan error, 1)}
	if m.Layout, err = keyspace.Survey(ctx, m.world); err != nil {
		return err
	}
	var settings []string
	if m.host, err = m.serve(ctx); m.host != nil {
		settings = m.host.proxy.Environ()
		defer m.host.proxy.RemoveFiles()
	}
	if err == nil {
		err = m.start(ctx, cmd, settings)
	}
	if err != nil {
		m.announce(ctx, err)
		return err
	}
	go m.listen(ctx)
	go m.await(ctx, cmd)
	for {
		select {
		case sig := <-signals:
			if cmd.Process.Signal(sig) != nil && sig != unix.SIGUSR1 && sig != unix.SIGUSR2 { // it has exited, and this waits for the others
				m.fail(ctx, m.killedBy(sig.(syscall.Signal)))
			}
		case err := <-m.outcome:
			if err != nil {
				defer launch.NoteSharedFiles(cmd.Process.Pid)()
			}
			reap.KillDescendants()
			return err
		}
	}
}

// start runs the program, with the settings of the host's first member.
func (m *member) start(ctx context.Context, cmd *exec.Cmd, settings []string) error {
	all, err := keyspace.Gather(ctx, m.Local, "settings", settings...)
	if err != nil {
		return err
	}
	if cmd.Env, cmd.ExtraFiles, err = launch.ProxyClient(cmd.Environ(), all[0], m.world.Rank(), m.Local.Rank()); err != nil {
		return err
	}
	defer cmd.ExtraFiles[len(cmd.ExtraFiles)-1].Close()
	runtime.LockOSThread() // the program is killed when this thread ends
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	return errors.Join(reap.Adopt(), cmd.Start())
}

func (m *member) killedBy(sig syscall.Signal) error {
	return failure(codeSignal+int(sig), fmt.Sprintf("rank %d was killed by %s", m.world.Rank(), unix.SignalName(sig)))
}

func failure(code int, reason string) error {
	return &launch.Error{Code: code, Rank: -1, Reason: reason}
}

// await follows the program to its end, and then the job.
func (m *member) await(ctx context.Context, cmd *exec.Cmd) {
	if err := cmd.Wait(); cmd.ProcessState == nil { // it was killed here, and reaped
		return
	} else if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		m.fail(ctx, m.killedBy(status.Signal()))
		return
	} else if err != nil {
		m.fail(ctx, failure(status.ExitStatus(), fmt.Sprintf("rank %d exited with code %d", m.world.Rank(), status.ExitStatus())))
		return
	}
	first, err := m.Local.Group().Translate(0, m.world.Group())
	if err == nil {
		err = mpi.Send(ctx, m.world, []byte(nil), first, exitedTag)
	}
	if err == nil && m.host != nil {
		select {
		case <-m.host.finished:
		case <-ctx.Done():
			return
		}
	}
	if err == nil {
		err = m.world.Barrier(ctx)
	}
	m.conclude(ctx, err)
}

// listen acts on the notes of other members. Its receive also fails when any of them dies.
func (m *member) listen(ctx context.Context) {
	note := make([]byte, maxNote)
	for {
		clear(note)
		status, err := mpi.Recv(ctx, m.world, note, mpi.AnySource, mpi.AnyTag)
		switch {
		case err != nil:
			m.conclude(ctx, err)
			return
		case status.Tag == exitedTag && m.host != nil:
			m.host.exited(status.Source)
		case status.Tag == failedTag:
			digits, reason, _ := strings.Cut(strings.TrimRight(string(note), "\x00"), " ")
			code, _ := strconv.Atoi(digits)
			m.settle(failure(code, reason))
			return
		}
	}
}

func (m *member) settle(outcome error) {
	select {
	case m.outcome <- outcome:
	default:
	}
}

// conclude ends the job with the result of a call that needed other members.
func (m *member) conclude(ctx context.Context, err error) {
	if err == nil {
		m.settle(nil)
		return
	}
	select {
	case <-time.After(hearsay):
		m.fail(ctx, err)
	case <-ctx.Done():
	}
}

// fail ends the job for a cause that has come to light here.
func (m *member) fail(ctx context.Context, err error) {
	m.announce(ctx, err)
	m.settle(err)
}

func (m *member) announce(ctx context.Context, err error) {
	ctx, cancel := context.WithTimeout(ctx, announceLimit)
	defer cancel()
	note := fmt.Append(nil, launch.ExitCode(err), " ", err)
	for rank := 0; rank < m.world.Size() && ctx.Err() == nil; rank++ {
		if rank != m.world.Rank() {
			_ = mpi.Send(ctx, m.world, note[:min(len(note), maxNote)], rank, failedTag) // it may have left already
		}
	}
}
