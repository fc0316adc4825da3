package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tutti-mpi/tutti/pmi"
)

// leftovers are the files that other MPIs leave on a host when they are killed.
type leftovers struct {
	scratch string // the folder promised to PMIx clients
	paths   map[string]bool
}

func (l *leftovers) add(c pmi.Cleanup) {
	if l.paths == nil {
		l.paths = map[string]bool{}
	}
	if filepath.IsAbs(c.Path) {
		l.paths[c.Path] = true
	}
}

func (l *leftovers) makeScratch() error {
	if l.paths[l.scratch] {
		return nil
	}
	if err := os.Mkdir(l.scratch, 0o700); err != nil {
		return fmt.Errorf("PMIx clients need a temporary folder: %w", err)
	}
	l.add(pmi.Cleanup{Path: l.scratch})
	return nil
}

// addSegments notes the named shared memory that an MPI library in the process has mapped.
func (l *leftovers) addSegments(pid int) {
	maps, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/maps")
	for line := range strings.Lines(string(maps)) {
		_, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " /dev/shm/")
		for _, prefix := range []string{"mpich_", "Intel_MPI_"} {
			if strings.HasPrefix(name, prefix) {
				l.add(pmi.Cleanup{Path: "/dev/shm/" + name})
			}
		}
	}
}

func (l *leftovers) remove() {
	for path := range l.paths {
		if path == l.scratch {
			os.RemoveAll(path)
		} else {
			os.Remove(path)
		}
	}
	clear(l.paths)
}
