package launcher_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A terminal is an interactive shell, in which "run" starts a job.
type terminal struct {
	*job
	keyboard *os.File
}

func newTerminal(t *testing.T, flags string) terminal {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	check(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	check(t, err)
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer slave.Close()

	j := command(t, "bash", "--norc", "--noediting", "-i").with("PS1=", "HISTFILE=/dev/null", "RUN="+tutti(t)+" run "+flags)
	j.Stdin, j.Stdout, j.Stderr = slave, slave, slave
	j.SysProcAttr.Setsid, j.SysProcAttr.Setctty = true, true
	j.Cancel = func() error { return j.Process.Signal(syscall.SIGHUP) }
	j.start()
	go io.Copy(&j.stdout, master) //nolint:errcheck // it ends with the terminal
	t.Cleanup(func() {
		_ = j.Wait()
		master.Close()
	})
	term := terminal{j, master}
	term.types("stty -echo; echo $((6*7))\n").await(1, "42")
	return term
}

func (term terminal) types(keys string) terminal {
	_, err := term.keyboard.WriteString(keys)
	check(term.t, err)
	return term
}

func (term terminal) ranksAre(want byte) {
	term.t.Helper()
	pids := numbers(term.stdout.String(), "pid")
	eventually(term.t, patience, fmt.Sprintf("state %c", want), func() bool {
		return !slices.ContainsFunc(pids, func(pid int) bool { return state(pid) != want })
	})
}

func TestTerminalKeys(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		term := newTerminal(t, flags)
		term.types("$RUN sh -c 'echo pid $$; [ $PMI_RANK = 0 ] && exec sed -u s/^/read:/; exec sleep 60'\n").await(3, "pid")
		term.types("before\n").await(1, "read:before")
		term.types("\x1a").await(1, "Stopped")
		term.ranksAre('T')
		term.types("bg\n").ranksAre('S')
		// In the background the job leaves typing to the shell, and is not stopped by it.
		term.types("sleep 0.3; jobs\n").await(1, "Running")
		term.types("echo fore$((1))ground; fg\n").await(1, "fore1ground")
		term.types("after\n").await(1, "read:after")
		term.types("\x03").await(1, "ended by SIGINT").allDie(slack)
		term.types("echo code $?\n").await(1, "code 130")
	})
}

func TestTerminalShowsLinesAsTheyArePrinted(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, flags string) {
		term := newTerminal(t, flags)
		// Each rank prints one line through stdio, and then sleeps for a minute.
		term.types("$RUN "+compile(t, "lines.c")+" 2 1 60000000\n").await(2, "line 1 ends here\r\n")
		term.types("\x03").await(1, "ended by SIGINT")
		term.types("$RUN cat; echo code $?\n")
		time.Sleep(100 * time.Millisecond)
		term.types("typed\n\x04").await(1, "typed\r\ncode 0")
		if strings.Contains(term.stdout.String(), "\r\r") {
			t.Errorf("line ends were doubled: %q", &term.stdout)
		}
	})
}
