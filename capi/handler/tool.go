package handler

import "sync/atomic"

// The tool interface can be opened and searched, and has nothing in it. Its calls return
// codes of their own.

// toolUsers counts the calls of MPI_T_init_thread that have not been finalized.
var toolUsers atomic.Int64

func toolError(std int) error { return programCode(classConstants.out(std)) }

func mpiTInitThread(required int) (int, error) {
	toolUsers.Add(1)
	return required, nil
}

func mpiTFinalize() error {
	if toolUsers.Add(-1) < 0 {
		toolUsers.Add(1)
		return toolError(stdTErrNotInitialized)
	}
	return nil
}

func countNothing() (int, error) {
	if toolUsers.Load() <= 0 {
		return 0, toolError(stdTErrNotInitialized)
	}
	return 0, nil
}

func findNothing() (int, error) {
	if _, err := countNothing(); err != nil {
		return 0, err
	}
	return 0, toolError(stdTErrInvalidName)
}

func mpiTCvarGetNum() (int, error)     { return countNothing() }
func mpiTPvarGetNum() (int, error)     { return countNothing() }
func mpiTEventGetNum() (int, error)    { return countNothing() }
func mpiTSourceGetNum() (int, error)   { return countNothing() }
func mpiTCategoryGetNum() (int, error) { return countNothing() }

func mpiTCvarGetIndex(string) (int, error)      { return findNothing() }
func mpiTPvarGetIndex(string, int) (int, error) { return findNothing() }
func mpiTEventGetIndex(string) (int, error)     { return findNothing() }
func mpiTCategoryGetIndex(string) (int, error)  { return findNothing() }
