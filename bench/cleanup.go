package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// adoptOrphans makes whatever a launcher leaves behind a child of this process.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// endOrphans kills this process's children, so that no rank of one launch spins
// during the next. No command may be running.
func endOrphans() {
	for { // the children of those killed are adopted in turn
		orphans := children(os.Getpid())
		if len(orphans) == 0 {
			return
		}
		for _, pid := range orphans {
			_ = unix.Kill(pid, unix.SIGKILL) // an unreaped child of ours is always there
		}
		for _, pid := range orphans {
			_, _ = unix.Wait4(pid, nil, 0, nil) // if interrupted, the next pass finds it again
		}
	}
}

func children(parent int) []int {
	var pids []int
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		for field := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(field); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// namedSegments lists the files in /dev/shm that a process and its descendants
// have mapped. Peers leave them behind when they are killed.
func namedSegments(pid int) []string {
	var paths []string
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)) // the process may have ended
	for line := range strings.Lines(string(maps)) {
		if fields := strings.Fields(line); len(fields) == 6 && filepath.Dir(fields[5]) == "/dev/shm" {
			paths = append(paths, fields[5])
		}
	}
	for _, child := range children(pid) {
		paths = append(paths, namedSegments(child)...)
	}
	return paths
}
