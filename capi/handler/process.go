package handler

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/info"
	"github.com/tutti-mpi/tutti/internal/core/session"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/pmi"
	"github.com/tutti-mpi/tutti/tool"
)

// process is this process's one membership of its job, which MPI_Init and all sessions
// share. Sessions open and close without regard to other ranks, so once there has been
// one, the membership lasts until the process exits.
var process struct {
	core   atomic.Pointer[session.Session]
	engine atomic.Pointer[engine.Engine] // that of the latest membership, for its counters

	sync.Mutex
	users       int // MPI_Init and the open sessions
	hadSessions bool
}

// coreSession returns the membership.
func coreSession() (*session.Session, error) {
	if core := process.core.Load(); core != nil {
		return core, nil
	}
	if core, err := joinedSession(); core != nil || err != nil {
		return core, err
	}
	if library.Finalized.Load() != 0 {
		return nil, fault.New(fault.Other, "MPI_Finalize has been called")
	}
	return nil, fault.New(fault.Other, "neither MPI_Init nor MPI_Session_init has been called")
}

// enter adds a user of the membership, and joins the job if need be.
func enter(isSession bool, getenv func(string) string) (*session.Session, error) {
	process.Lock()
	defer process.Unlock()
	core := process.core.Load()
	if core == nil {
		tools, err := chooseTools()
		if err != nil {
			return nil, err
		}
		if core, err = session.Open(forever, getenv); err != nil {
			return nil, err
		}
		core.Engine.ExpectThreads()
		show(core.Engine)
		allowFiles(core.World.Size())
		setWorldAttributes(core)
		defineParent(core.Parent)
		chain.Store(tool.NewChain(core, tools, locateCall))
		process.engine.Store(core.Engine)
		process.core.Store(core)
	}
	process.users++
	process.hadSessions = process.hadSessions || isSession
	return core, nil
}

// leave undoes enter.
func leave() error {
	process.Lock()
	defer process.Unlock()
	if process.users--; process.hadSessions {
		return nil
	}
	return cmp.Or(chain.Swap(nil).Close(), process.core.Swap(nil).Close())
}

// Exit runs as the process exits. If MPI is still in use the launcher is told nothing,
// and so takes the rank for failed.
func Exit() {
	if !process.TryLock() {
		return
	}
	defer process.Unlock()
	if core := process.core.Load(); core != nil && process.users == 0 {
		if err := cmp.Or(chain.Swap(nil).Close(), core.Close()); err != nil {
			fmt.Fprintf(os.Stderr, "tutti: %s%s\n", rankLabel(), describe(err))
		}
		process.core.Store(nil)
	}
}

// allowFiles raises the limit on open files, but only for a job that could reach it:
// programs that use select depend on the usual one.
func allowFiles(ranks int) {
	const filesPerPeer = 4
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil && uint64(ranks)*filesPerPeer > limit.Cur/2 {
		limit.Cur = min(limit.Cur+uint64(ranks)*filesPerPeer, limit.Max)
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) // else the shortage is reported if it comes
	}
}

func setWorldAttributes(core *session.Session) {
	a := &worldAttributes
	a.tagUB, a.appnum = comm.MaxTag, int32(core.AppNum)
	a.host, a.io = int32(sourceValues.out(stdProcNull)), int32(sourceValues.out(stdAnySource))
	a.lastUsedCode = max(a.lastUsedCode, int32(lastPredefinedCode()))
}

// rankLabel starts a message with the rank, if that is known.
func rankLabel() string {
	if core := process.core.Load(); core != nil {
		return fmt.Sprintf("rank %d: ", core.World.Rank())
	}
	if rank := bridge.Getenv("PMI_RANK"); rank != "" {
		return "rank " + rank + ": "
	}
	return ""
}

// abortJob ends every rank. It does not return.
func abortJob(code int) {
	if core := process.core.Load(); core != nil {
		core.Abort(code, "")
	}
	bridge.Exit(code)
}

// underOurLauncher reports whether the launcher is one that explains why a job ended.
func underOurLauncher() bool { return bridge.Getenv(pmi.SocketVariable) != "" }

// awaitLauncher gives the launcher time to end the job after the death of a rank. The
// user then reads one line about the cause, and not one from every survivor.
func awaitLauncher() {
	if underOurLauncher() {
		bridge.FlushStdout()
		time.Sleep(500 * time.Millisecond)
	}
}

func mpiAbort(_ *Comm, code int) error {
	bridge.FlushStdout()
	if !underOurLauncher() {
		die(fmt.Sprintf("MPI_Abort with error code %d", code), code)
	}
	abortJob(code)
	return nil
}

// threadLevel is what MPI_Init_thread provided.
var threadLevel int

func mpiInit(argc, argv address) error {
	_, err := mpiInitThread(argc, argv, stdThreadSingle)
	return err
}

func mpiInitThread(_, _ address, required int) (int, error) {
	if library.Initialized.Load() != 0 {
		return 0, fault.New(fault.Other, "MPI_Init has been called before; only sessions can be opened again")
	}
	core, err := enter(false, bridge.Getenv)
	if err != nil {
		return 0, err
	}
	if threadLevel = required; required == stdThreadMultiple {
		requests.threaded.Store(true)
	}
	definePredefined(stdCommWorld, "MPI_COMM_WORLD", core.World)
	definePredefined(stdCommSelf, "MPI_COMM_SELF", core.Self)
	infoEnv.Update(environmentInfo(os.Args).Info)
	infoEnv.Update(newInfo(info.Pair{Key: "maxprocs", Value: strconv.Itoa(core.World.Size())}).Info)
	library.MainThread = bridge.Thread()
	library.Initialized.Store(1)
	return required, nil
}

func definePredefined(std int, name string, core *comm.Comm) {
	c := &Comm{Comm: core}
	_ = mpiCommSetName(c, name) // it cannot fail
	comms.define(commConstants.out(std), c)
}

func mpiQueryThread() (int, error) {
	if requests.threaded.Load() && library.Initialized.Load() == 0 {
		return stdThreadMultiple, nil
	}
	return threadLevel, nil
}

func mpiFinalize() error {
	world, self := comms.find(commConstants.out(stdCommWorld)), comms.find(commConstants.out(stdCommSelf))
	switch {
	case world == nil && library.Finalized.Load() != 0:
		return fault.New(fault.Other, "MPI_Finalize has been called before")
	case world == nil:
		return fault.New(fault.Other, "MPI_Init has not been called")
	}
	for _, c := range []*Comm{self, world} {
		if err := cmp.Or(c.clearAttributes(), c.sendBuffer.flush()); err != nil {
			return blame(c, err)
		}
	}
	_, _, err := processBuffer.detach()
	// Programs count on every rank having come this far. If one has died instead, the
	// launcher says so, and the others may still end in good order.
	_ = barrier(world.Comm)
	err = blame(world, cmp.Or(err, leave()))
	comms.undefine(world)
	comms.undefine(self)
	library.Finalized.Store(1)
	return err
}

func mpiGetProcessorName(out address) (int, error) {
	name, err := os.Hostname()
	if err != nil {
		return 0, err
	}
	return out.setText(name, limit("MPI_MAX_PROCESSOR_NAME"), "name")
}

// mpiGetHwResourceInfo gives no keys: Tutti does not probe the hardware.
func mpiGetHwResourceInfo() (*Info, error) { return newInfo(), nil }
