package main

import (
	"runtime"
	"sync/atomic"
	_ "unsafe" // for go:linkname

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/launch"
)

// This is the MPI Forum's MPIR interface, by which a debugger that runs mpiexec, or attaches
// to it, finds the ranks. The symbols get their C names from the linker, so that the command
// needs no cgo and stays static. Do not link it with -s or -w.

//nolint:revive // debuggers look the fields up by these names
type MPIR_PROCDESC struct {
	host_name, executable_name *byte
	pid                        int32
}

// The values of debugState.
const (
	debugSpawned  = 1
	debugAborting = 2
)

var (
	//go:linkname processTable MPIR_proctable
	processTable *MPIR_PROCDESC
	//go:linkname processTableSize MPIR_proctable_size
	processTableSize int32
	//go:linkname debugState MPIR_debug_state
	debugState int32
	//go:linkname beingDebugged MPIR_being_debugged
	beingDebugged int32
	//go:linkname abortReason MPIR_debug_abort_string
	abortReason *byte

	// Only the presence of these two counts.

	//go:linkname iAmStarter MPIR_i_am_starter
	iAmStarter int32
	//go:linkname partialAttachOK MPIR_partial_attach_ok
	partialAttachOK int32
)

//go:linkname breakpoint MPIR_Breakpoint
//go:noinline
//go:nosplit
func breakpoint() {
	// The stores keep the linker from dropping the symbols.
	atomic.StoreInt32(&iAmStarter, 1)
	atomic.StoreInt32(&partialAttachOK, 1)
}

// notify passes the breakpoint exactly once. Go would preempt a thread that has stood there
// for long, and the debugger would see it arrive again.
func notify(state int32) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var preemption, before unix.Sigset_t
	preemption.Val[0] = 1 << (unix.SIGURG - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &preemption, &before) // the arguments are valid
	atomic.StoreInt32(&debugState, state)
	breakpoint()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

// mpir fills in the table for every job, since a debugger may attach at any time.
func mpir() *launch.Debugger {
	return &launch.Debugger{
		Hold: atomic.LoadInt32(&beingDebugged) != 0,
		Spawned: func(processes []launch.Process) {
			texts := map[string]*byte{}
			shared := func(s string) *byte {
				if texts[s] == nil {
					texts[s] = cString(s)
				}
				return texts[s]
			}
			table := make([]MPIR_PROCDESC, len(processes))
			for i, p := range processes {
				table[i] = MPIR_PROCDESC{shared(p.Host), shared(p.Program), int32(p.Pid)}
			}
			processTable = &table[0]
			atomic.StoreInt32(&processTableSize, int32(len(table)))
			notify(debugSpawned)
			runtime.KeepAlive(processTable)
		},
		Aborting: func(cause *launch.Error) {
			abortReason = cString(cause.Error())
			notify(debugAborting)
			runtime.KeepAlive(abortReason)
		},
	}
}
