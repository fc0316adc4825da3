package launch

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// At most inputWindow messages of inputSize bytes are on their way to a rank.
const (
	inputWindow = 16
	inputSize   = 64 << 10
)

// forwardInput sends standard input to a host, no faster than its rank reads.
func (l *launcher) forwardInput(host int) {
	terminal := -1
	if file, ok := l.job.Stdin.(*os.File); ok && isTerminal(file) {
		terminal = descriptor(file)
	}
	buffer := make([]byte, inputSize)
	for terminal < 0 || l.awaitTyping(terminal) {
		n, err := l.job.Stdin.Read(buffer)
		if n > 0 && !l.sendInput(host, buffer[:n]) {
			return
		}
		if err != nil {
			l.sendInput(host, nil)
			return
		}
	}
}

func (l *launcher) sendInput(host int, data []byte) bool {
	select {
	case l.taken <- struct{}{}:
		l.down(&input{host, string(data)})
		return true
	case <-l.node.ctx.Done():
		return false
	}
}

// awaitTyping waits until the terminal has input and the launcher is in the
// foreground: reading from the background would stop it. It returns false if the job ends first.
func (l *launcher) awaitTyping(fd int) bool {
	const pause = 100 * time.Millisecond
	for l.node.ctx.Err() == nil {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(pause.Milliseconds()))
		if n == 0 || errors.Is(err, unix.EINTR) {
			continue
		}
		if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err != nil || group == unix.Getpgrp() {
			return true
		}
		time.Sleep(pause)
	}
	return false
}

// writeInput feeds a rank's pipe, in the agent. If the rank stops reading, so does the launcher.
func (a *agent) writeInput(pipe *os.File) {
	defer pipe.Close()
	for data := range a.input {
		if _, err := pipe.WriteString(data); err != nil || data == "" {
			return
		}
		a.parent.send(&inputTaken{})
	}
}
