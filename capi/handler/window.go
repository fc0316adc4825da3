package handler

import (
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/attr"
	"github.com/tutti-mpi/tutti/internal/core/info"
	"github.com/tutti-mpi/tutti/internal/core/rma"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Win is a window.
type Win struct {
	attributed
	errorPolicy
	*rma.Window
	session *Session
	name    atomic.Pointer[string]
	hints   info.Info

	// The predefined attributes, which the program reads through pointers.
	size                int
	unit, flavor, model int32
}

var wins table[Win, *Win]

func (w *Win) verdict() verdict {
	if w == nil {
		return verdict{}
	}
	return verdict{w.errhandler(), w.word(), w.givenName()}
}

func (w *Win) givenName() string {
	if name := w.name.Load(); name != nil {
		return *name
	}
	return ""
}

// windowHints are the defaults that MPI_Win_get_info must report.
var windowHints = []info.Pair{
	{Key: "no_locks", Value: "false"},
	{Key: "accumulate_ordering", Value: "rar,raw,war,waw"},
	{Key: "accumulate_ops", Value: "same_op_no_op"},
	{Key: "mpi_accumulate_granularity", Value: "0"},
	{Key: "same_size", Value: "false"},
	{Key: "same_disp_unit", Value: "false"},
	{Key: "alloc_shared_noncontig", Value: "false"},
}

func (c *Comm) window(core *rma.Window, err error, in *Info) (*Win, error) {
	if err != nil {
		return nil, err
	}
	w := &Win{Window: core, session: c.session, size: core.Size, unit: int32(core.Unit)}
	w.flavor, w.model = int32(flavorConstants.out(int(core.Flavor))), int32(modelConstants.out(stdWinUnified))
	w.hints.Update(in.hints())
	return w, nil
}

func mpiWinCreate(base address, size, unit int, in *Info, c *Comm) (*Win, error) {
	start, _ := base.buffer(false, "base") // a sentinel is as good as null
	core, err := rma.Create(forever, c.Comm, start, size, unit)
	return c.window(core, err, in)
}

func mpiWinCreateDynamic(in *Info, c *Comm) (*Win, error) {
	_, w, err := c.allocateWindow(rma.Dynamic, 0, 1, in)
	return w, err
}

func mpiWinAllocate(size, unit int, in *Info, c *Comm) (address, *Win, error) {
	return c.allocateWindow(rma.Allocated, size, unit, in)
}

func mpiWinAllocateShared(size, unit int, in *Info, c *Comm) (address, *Win, error) {
	return c.allocateWindow(rma.Shared, size, unit, in)
}

func (c *Comm) allocateWindow(flavor rma.Flavor, size, unit int, in *Info) (address, *Win, error) {
	core, err := rma.New(forever, c.Comm, flavor, size, unit)
	w, err := c.window(core, err, in)
	if err != nil {
		return 0, nil, err
	}
	return address(uintptr(w.Base)), w, nil
}

func mpiWinFree(w *Win) error {
	if err := w.clearAttributes(); err != nil {
		return err
	}
	return w.Close(forever)
}

func mpiWinSharedQuery(w *Win, rank int) (size, unit int, base address, err error) {
	start, size, unit, err := w.Query(rank)
	return size, unit, address(uintptr(start)), err
}

func mpiWinAttach(w *Win, base address, size int) error {
	if size < 0 || size > 0 && base < lowestAddress {
		return fault.New(fault.Size, "%d bytes at %#x cannot be attached", size, base)
	}
	start, _ := base.buffer(false, "base") // a sentinel is as good as null
	return w.Attach(unsafe.Slice((*byte)(start), size))
}

func mpiWinDetach(w *Win, base address) error { return w.Detach(uintptr(base)) }

func mpiWinGetGroup(w *Win) (*Group, error) { return newGroup(w.session, w.Comm().Local), nil }

func mpiWinSetName(w *Win, name string) error {
	name = objectName(name)
	w.name.Store(&name)
	return nil
}

func mpiWinGetName(w *Win, out address) (int, error) {
	name := "MPI_WIN_NULL"
	if w != nil {
		name = w.givenName()
	}
	return out.setText(name, stdMaxObjectName, "win_name")
}

func mpiWinSetInfo(w *Win, in *Info) error {
	w.hints.Update(in.hints())
	return nil
}

func mpiWinGetInfo(w *Win) (*Info, error) {
	used := newInfo(append(windowHints, memoryKinds)...)
	used.Update(&w.hints)
	return used, nil
}

func mpiWinSetErrhandler(w *Win, h *Errhandler) error { return w.choose(h, fault.Win) }
func mpiWinGetErrhandler(w *Win) (*Errhandler, error) { return w.errhandler(), nil }
func mpiWinCallErrhandler(_ *Win, code int) error     { return raisedCode{programCode(code)} }

func mpiWinSetAttr(w *Win, keyval int, value address) error {
	return w.setAttribute(attr.Win, keyval, value)
}

func mpiWinDeleteAttr(w *Win, keyval int) error { return w.deleteAttribute(attr.Win, keyval) }

func mpiWinGetAttr(w *Win, keyval int, out address) (bool, error) {
	var value unsafe.Pointer
	switch key, _ := keyvalConstants.find(keyval); key.std {
	case stdWinBase:
		value = w.Base
	case stdWinSize:
		value = unsafe.Pointer(&w.size)
	case stdWinDispUnit:
		value = unsafe.Pointer(&w.unit)
	case stdWinCreateFlavor:
		value = unsafe.Pointer(&w.flavor)
	case stdWinModel:
		value = unsafe.Pointer(&w.model)
	default:
		return w.getAttribute(attr.Win, keyval, out)
	}
	return storeAttribute(out, uintptr(value), true)
}

// asserts reports whether the assertions include one, and refuses those that a call has not.
func asserts(given, wanted int, others ...int) (bool, error) {
	rest := given &^ assertConstants.out(wanted)
	for _, std := range others {
		rest &^= assertConstants.out(std)
	}
	if rest != 0 {
		return false, fault.New(fault.Assert, "assert is %#x", given)
	}
	return given&assertConstants.out(wanted) != 0, nil
}

func mpiWinFence(assert int, w *Win) error {
	last, err := asserts(assert, stdModeNosucceed, stdModeNostore, stdModeNoput, stdModeNoprecede)
	if err != nil {
		return err
	}
	return w.Fence(forever, last)
}

func mpiWinPost(origins *Group, assert int, w *Win) error {
	unchecked, err := asserts(assert, stdModeNocheck, stdModeNostore, stdModeNoput)
	if err != nil {
		return err
	}
	return w.Post(origins.Group, unchecked)
}

func mpiWinStart(targets *Group, assert int, w *Win) error {
	unchecked, err := asserts(assert, stdModeNocheck)
	if err != nil {
		return err
	}
	return w.Start(forever, targets.Group, unchecked)
}

func mpiWinComplete(w *Win) error     { return w.Complete(forever) }
func mpiWinTest(w *Win) (bool, error) { return w.Wait(forever, false) }

func mpiWinWait(w *Win) error {
	_, err := w.Wait(forever, true)
	return err
}

func mpiWinLock(kind, rank, assert int, w *Win) error {
	unchecked, err := asserts(assert, stdModeNocheck)
	if err != nil {
		return err
	}
	return w.Lock(forever, rank, kind == stdLockExclusive, unchecked)
}

func mpiWinLockAll(assert int, w *Win) error {
	unchecked, err := asserts(assert, stdModeNocheck)
	if err != nil {
		return err
	}
	return w.LockAll(forever, unchecked)
}

func mpiWinUnlock(rank int, w *Win) error { return w.Unlock(rank) }
func mpiWinUnlockAll(w *Win) error        { return w.UnlockAll() }
func mpiWinFlush(rank int, w *Win) error  { return w.Flush(forever, rank) }
func mpiWinFlushAll(w *Win) error         { return w.FlushAll(forever) }

func mpiWinSync(w *Win) error {
	w.Sync()
	return nil
}
