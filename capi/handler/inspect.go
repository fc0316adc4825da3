package handler

import (
	"os"
	"path/filepath"
	"runtime/metrics"
	"sync"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/inspect"
)

// shown is the engine whose queues a debugger sees: the latest. Being here keeps its memory
// from being used again.
var shown struct {
	sync.Mutex
	engine *engine.Engine
}

// show lets inspectors and debuggers see into a new engine.
func show(e *engine.Engine) {
	e.CalledFrom(program{})
	shown.Lock()
	defer shown.Unlock()
	shown.engine = e
	bridge.ShowQueues(e.Layout())
}

// program is the [inspect.Runtime] of a C or Fortran program.
type program struct{}

func (program) Caller() (c inspect.Caller) {
	c.Name, c.PC = bridge.Caller(library)
	return c
}

func (program) Describe(c inspect.Caller) (string, inspect.Site) {
	return address(c.Name).text(), locateCall(c.PC)
}

// locateCall describes the call that returns to pc.
func locateCall(pc uintptr) (site inspect.Site) {
	if path, inFile, ok := bridge.Module(pc); ok {
		if site.Module, _ = filepath.Abs(path); path == "" { // if that fails, the site has only its address
			site.Module, _ = os.Executable()
		}
		if info, err := os.Stat(site.Module); err == nil {
			site.ModuleSize = info.Size()
		}
		site.Address = uint64(inFile - 1)
	}
	return site
}

// Threads counts those that are not Go's, if the thread level lets them all call.
func (program) Threads() int {
	if !requests.threaded.Load() {
		return 1
	}
	own := []metrics.Sample{{Name: "/sched/threads/total:threads"}}
	metrics.Read(own)
	all, _ := os.ReadDir("/proc/self/task") // nobody finds the job without /proc
	return len(all) - int(own[0].Value.Uint64())
}
