// Package reap lets a process make sure that none of its descendants outlives
// it, not even those that have left its session. It concerns the whole process.
package reap

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds the wait for processes that cannot be killed.
const patience = time.Second

// Adopt makes this process the parent of every descendant that loses its own.
func Adopt() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// KillDescendants kills and reaps every descendant. After [Adopt], none escapes.
func KillDescendants() {
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		pid, err := 1, error(nil)
		for pid > 0 {
			pid, err = unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		}
		if errors.Is(err, unix.ECHILD) {
			return
		}
		children := childrenByParent()
		for queue := children[os.Getpid()]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
			_ = unix.Kill(queue[0], unix.SIGKILL) // it may have ended since
		}
		if time.Now().After(deadline) {
			return
		}
	}
}

func childrenByParent() map[int][]int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The state and the parent follow the name, which may hold anything; see proc(5).
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 {
			parent, _ := strconv.Atoi(string(fields[1]))
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}
