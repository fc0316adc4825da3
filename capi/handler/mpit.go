package handler

import (
	"slices"
	"sync"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/setting"
)

// MPI_T has the settings as control variables, and the engine's counters as performance
// variables (mpit_counters.go). It has no enumerations, events or sources. Its calls return
// codes of their own, and most of their outputs may be null pointers.

var mpit struct {
	sync.Mutex
	users    int     // the calls of MPI_T_init_thread that have not been finalized
	last     address // the latest handle of any kind; none is used twice
	settings map[address]setting.Setting
	sessions map[address]counterSession
}

func toolError(std int) error { return programCode(classConstants.out(std)) }

// withMPIT runs do with the lock held, if MPI_T is open.
func withMPIT(do func() error) error {
	mpit.Lock()
	defer mpit.Unlock()
	if mpit.users == 0 {
		return toolError(stdTErrNotInitialized)
	}
	return do()
}

// refuseMPIT fails with the given code, if MPI_T is open.
func refuseMPIT(std int) error { return withMPIT(func() error { return toolError(std) }) }

func checkMPIT() error { return withMPIT(func() error { return nil }) }

// withItem is withMPIT for an item of a list.
func withItem[T any](list []T, index int, do func(T) error) error {
	return withMPIT(func() error {
		if index < 0 || index >= len(list) {
			return toolError(stdTErrInvalidIndex)
		}
		return do(list[index])
	})
}

func indexOf[T any](list []T, is func(T) bool) (int, error) {
	if i := slices.IndexFunc(list, is); i >= 0 {
		return i, checkMPIT()
	}
	return 0, refuseMPIT(stdTErrInvalidName)
}

func newToolHandle() address {
	mpit.last = max(mpit.last, 1) + 1 // 1 is MPI_T_PVAR_ALL_HANDLES in the standard ABI
	return mpit.last
}

// offer stores an output, if the program wants it.
func (a array) offer(value int) {
	if a.start != 0 {
		a.set(0, value)
	}
}

// offerText stores as much of text as the length allows, and then the size that it needs.
func offerText(buffer address, length array, text string) {
	if length.start != 0 {
		_, _ = buffer.setText(text, length.get(0), "") // a null buffer asks only for the size
		length.set(0, len(text)+1)
	}
}

// A description is the outputs that the two kinds of variable share.
type description struct {
	name, meaning                                            address
	nameLength, meaningLength, verbosity, t, enumtype, bound array
}

func (d description) fill(name, meaning string, t *datatype.Type) {
	offerText(d.name, d.nameLength, name)
	offerText(d.meaning, d.meaningLength, meaning)
	d.verbosity.offer(verbosityConstants.out(stdTVerbosityUserBasic))
	d.t.offer(namedTypes[t].word())
	d.enumtype.offer(0)
	d.bound.offer(bindConstants.out(stdTBindNoObject))
}

func mpiTInitThread(required int) (int, error) {
	mpit.Lock()
	defer mpit.Unlock()
	if mpit.users++; mpit.users == 1 {
		mpit.settings, mpit.sessions = map[address]setting.Setting{}, map[address]counterSession{}
	}
	return required, nil
}

func mpiTFinalize() error { return withMPIT(func() error { mpit.users--; return nil }) }

// settingRoom is the size of a setting's value with its NUL: that of a path.
const settingRoom = 4096

func mpiTCvarGetNum() (int, error) { return len(setting.All()), checkMPIT() }

func mpiTCvarGetIndex(name string) (int, error) {
	return indexOf(setting.All(), func(s setting.Setting) bool { return s.Name == name })
}

func mpiTCvarGetInfo(index int, name address, nameLength, verbosity, t, enumtype array, meaning address, meaningLength, bound, scope array) error {
	return withItem(setting.All(), index, func(s setting.Setting) error {
		description{name, meaning, nameLength, meaningLength, verbosity, t, enumtype, bound}.fill(s.Name, s.Meaning, datatype.Char)
		scope.offer(scopeConstants.out(stdTScopeAll))
		return nil
	})
}

func mpiTCvarHandleAlloc(index int, _ address) (handle address, count int, err error) {
	err = withItem(setting.All(), index, func(s setting.Setting) error {
		handle = newToolHandle()
		mpit.settings[handle] = s
		return nil
	})
	return handle, settingRoom, err
}

func withSetting(handle address, do func(setting.Setting) error) error {
	return withMPIT(func() error {
		if s, ok := mpit.settings[handle]; ok {
			return do(s)
		}
		return toolError(stdTErrInvalidHandle)
	})
}

func mpiTCvarHandleFree(handle address) (address, error) {
	return 0, withSetting(handle, func(setting.Setting) error { delete(mpit.settings, handle); return nil })
}

func mpiTCvarRead(handle, buffer address) error {
	return withSetting(handle, func(s setting.Setting) error {
		if _, err := buffer.setText(s.Text(bridge.Getenv), settingRoom, "buf"); err != nil {
			return toolError(stdTErrInvalid)
		}
		return nil
	})
}

// mpiTCvarWrite sets the variable of the environment, which is read as MPI starts.
func mpiTCvarWrite(handle, buffer address) error {
	return withSetting(handle, func(s setting.Setting) error {
		switch {
		case process.core.Load() != nil || library.Finalized.Load() != 0:
			return toolError(stdTErrCvarSetNever)
		case buffer == 0 || len(buffer.text()) >= settingRoom || !s.Accepts(buffer.text()):
			return toolError(stdTErrInvalid)
		case !bridge.Setenv(s.Name, buffer.text()):
			return toolError(stdTErrMemory)
		}
		return nil
	})
}

// A category has the settings and counters with these indices.
type category struct {
	name, meaning      string
	settings, counters []int
}

func categories() []category {
	all := []category{
		{name: "settings", meaning: "The variables of the environment that Tutti reads."},
		{name: "queues", meaning: "What waits in this rank's queues."},
		{name: "traffic", meaning: "The messages that this rank has sent and received."},
	}
	for i := range setting.All() {
		all[0].settings = append(all[0].settings, i)
	}
	for i, c := range counters {
		home := &all[1+number(c.sums())]
		home.counters = append(home.counters, i)
	}
	return all
}

func mpiTCategoryGetNum() (int, error)  { return len(categories()), checkMPIT() }
func mpiTCategoryChanged() (int, error) { return 0, checkMPIT() }

func mpiTCategoryGetIndex(name string) (int, error) {
	return indexOf(categories(), func(c category) bool { return c.name == name })
}

func mpiTCategoryGetInfo(index int, name address, nameLength array, meaning address, meaningLength, cvars, pvars, subcategories array) error {
	return withItem(categories(), index, func(c category) error {
		offerText(name, nameLength, c.name)
		offerText(meaning, meaningLength, c.meaning)
		cvars.offer(len(c.settings))
		pvars.offer(len(c.counters))
		subcategories.offer(0)
		return nil
	})
}

func storeIndices(out array, room int, indices []int) error {
	if room < 0 || out.store(indices[:min(room, len(indices))]) != nil {
		return toolError(stdTErrInvalid)
	}
	return nil
}

func mpiTCategoryGetCvars(index, room int, out array) error {
	return withItem(categories(), index, func(c category) error { return storeIndices(out, room, c.settings) })
}

func mpiTCategoryGetPvars(index, room int, out array) error {
	return withItem(categories(), index, func(c category) error { return storeIndices(out, room, c.counters) })
}

func checkCategory(index int) error {
	return withItem(categories(), index, func(category) error { return nil })
}

func mpiTCategoryGetCategories(index, _ int, _ array) error { return checkCategory(index) }
func mpiTCategoryGetEvents(index, _ int, _ array) error     { return checkCategory(index) }
func mpiTCategoryGetNumEvents(index int) (int, error)       { return 0, checkCategory(index) }

// With no enumerations, events or sources, no index, name or handle of one is valid.

func noSuchIndex() error  { return refuseMPIT(stdTErrInvalidIndex) }
func noSuchHandle() error { return refuseMPIT(stdTErrInvalidHandle) }

func mpiTEnumGetInfo(address, array, address, array) error      { return noSuchHandle() }
func mpiTEnumGetItem(address, int, array, address, array) error { return noSuchHandle() }

func mpiTSourceGetNum() (int, error)          { return 0, checkMPIT() }
func mpiTSourceGetTimestamp(int) (int, error) { return 0, noSuchIndex() }
func mpiTSourceGetInfo(_ int, _ address, _ array, _ address, _, _, _, _, _ array) error {
	return noSuchIndex()
}

func mpiTEventGetNum() (int, error)         { return 0, checkMPIT() }
func mpiTEventGetIndex(string) (int, error) { return 0, refuseMPIT(stdTErrInvalidName) }
func mpiTEventGetInfo(_ int, _ address, _, _, _, _, _, _, _ array, _ address, _, _ array) error {
	return noSuchIndex()
}

func mpiTEventHandleAlloc(int, address, *Info) (address, error) { return 0, noSuchIndex() }
func mpiTEventHandleFree(_, _, _ address) error                 { return noSuchHandle() }
func mpiTEventHandleGetInfo(address) (*Info, error)             { return nil, noSuchHandle() }
func mpiTEventHandleSetInfo(address, *Info) error               { return noSuchHandle() }
func mpiTEventCallbackGetInfo(_, _ address) (*Info, error)      { return nil, noSuchHandle() }
func mpiTEventCallbackSetInfo(_, _ address, _ *Info) error      { return noSuchHandle() }
func mpiTEventSetDroppedHandler(_, _ address) error             { return noSuchHandle() }
func mpiTEventCopy(_, _ address) error                          { return noSuchHandle() }
func mpiTEventRead(address, int, address) error                 { return noSuchHandle() }
func mpiTEventGetSource(address) (int, error)                   { return 0, noSuchHandle() }
func mpiTEventGetTimestamp(address) (int, error)                { return 0, noSuchHandle() }
func mpiTEventRegisterCallback(_, _ address, _ *Info, _, _ address) error {
	return noSuchHandle()
}
