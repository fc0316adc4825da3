package dynamic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/pmi"
)

// A tether is the socket to a launcher that this process has started; pmi.SpawnFlag has
// what passes over it. If this process dies, the launcher ends its job.
type tether struct{ fd int }

// release lets the job outlive this process.
func (t *tether) release() {
	_ = t.send([]byte{0}) // the job may be over
}

func (t *tether) send(data []byte) error {
	return socket(t.fd).move(context.Background(), unix.POLLOUT, data)
}

// launch starts a launcher for one job, and returns why that has ended. It matters only if
// the job has not connected by then.
func (d *Desk) launch(command string, request pmi.Spawn) error {
	encoded, err := request.Encode()
	if err != nil {
		return err
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "launcher"), os.NewFile(uintptr(ends[1]), "parent")
	defer ours.Close()
	launcher := exec.Command(command, pmi.SpawnFlag)
	launcher.Stdout, launcher.Stderr, launcher.ExtraFiles = os.Stdout, os.Stderr, []*os.File{theirs}
	err = launcher.Start()
	if theirs.Close(); err != nil {
		return fmt.Errorf("a process without a launcher needs the tutti command to start others: %w", err)
	}
	defer launcher.Wait() //nolint:errcheck // it has said why it ends, and the host may reap it first
	t := &tether{ends[0]}
	if err := t.send(encoded); err != nil || !d.hold(t) {
		ours.Close()
		return errors.Join(errors.New("the launcher has taken no request"), err)
	}
	defer d.drop(t)
	reason, _ := io.ReadAll(ours)
	if len(reason) == 0 {
		return errors.New("the new processes have ended")
	}
	return errors.New(string(reason))
}

func (d *Desk) hold(t *tether) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tethers == nil {
		d.tethers = map[*tether]bool{}
	}
	d.tethers[t] = true
	return !d.closed
}

func (d *Desk) drop(t *tether) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.tethers, t)
}
