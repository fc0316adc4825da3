package handler

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// An Errhandler says what a failed call does.
type Errhandler struct {
	object
	kind     fault.Class // names the kind of object that a function is for
	function address     // 0 in a predefined handler
}

// The predefined handlers. MPI_ERRORS_ABORT may end more than the communicator's
// processes, and here ends the job, as MPI_ERRORS_ARE_FATAL does.
var errorsAreFatal, errorsAbort, errorsReturn Errhandler

func defineErrhandlers() {
	errhandlers.define(errhandlerConstants.out(stdErrorsAreFatal), &errorsAreFatal)
	errhandlers.define(errhandlerConstants.out(stdErrorsAbort), &errorsAbort)
	errhandlers.define(errhandlerConstants.out(stdErrorsReturn), &errorsReturn)
}

// An errorPolicy is embedded in the objects that have an error handler.
type errorPolicy struct {
	chosen atomic.Pointer[Errhandler] // nil until the program chooses one
}

func (p *errorPolicy) errhandler() *Errhandler {
	if h := p.chosen.Load(); h != nil {
		return h
	}
	return defaultHandler()
}

func defaultHandler() *Errhandler {
	if isGuest() {
		return &errorsReturn
	}
	return &errorsAreFatal
}

// choose sets the handler of an object of the given kind. A nil handler is the default.
func (p *errorPolicy) choose(h *Errhandler, kind fault.Class) error {
	if h != nil && h.function != 0 && h.kind != kind {
		return fault.New(fault.Errhandler, "errhandler was created for another kind of object")
	}
	p.chosen.Store(h)
	return nil
}

// A verdict tells who hears of a failure.
type verdict struct {
	handler *Errhandler // nil if the object is
	handle  int         // of the object, for the handler
	name    string      // of the object, for the message
}

// An owner is an object that calls can fail on. Its method accepts a nil receiver.
type owner interface{ verdict() verdict }

// verdict serves the calls that take the handler of the object they are about to create.
func (h *Errhandler) verdict() verdict {
	if h == nil {
		return verdict{}
	}
	if h.kind == fault.Session {
		return verdict{handler: h, handle: int(sessions.null)}
	}
	return verdict{handler: h, handle: int(comms.null)}
}

// A blamed error knows whose error handler it goes to.
type blamed struct {
	error
	verdict verdict
}

func (b blamed) Unwrap() error { return b.error }

// blame attributes err to an object, unless it has been attributed already.
func blame(o owner, err error) error {
	if _, done := err.(blamed); done || err == nil { //nolint:errorlint // nothing wraps a blamed error
		return err
	}
	return blamed{err, o.verdict()}
}

// verdictOn returns the verdict that err carries. An error that concerns no object goes
// to MPI_COMM_SELF, or else to MPI_COMM_WORLD, where programs older than MPI 4 expect it.
func verdictOn(err error) verdict {
	if b, ok := errors.AsType[blamed](err); ok && b.verdict.handler != nil {
		return b.verdict
	}
	for _, std := range []int{stdCommSelf, stdCommWorld} {
		if c := comms.find(commConstants.out(std)); c != nil && c.chosen.Load() != nil {
			return verdict{handler: c.errhandler(), handle: c.word()}
		}
	}
	return verdict{handler: defaultHandler()}
}

// fail gives a failed call its result, and its error to an error handler.
func (c *call) fail(err error) {
	v := verdictOn(err)
	text := c.name()
	if v.name != "" {
		text += " on " + v.name
	}
	text += ": " + describe(err)
	c.Code = codeFor(err, text)
	if _, deliberate := errors.AsType[raisedCode](err); !deliberate {
		c.Result = int32(c.Code)
	}
	switch {
	case v.handler == &errorsReturn || c.Flags&bridge.Returns != 0:
	case v.handler.function != 0:
		c.Raise, c.Errhandler, c.Handle = true, int(v.handler.function), v.handle
	default:
		if errors.Is(err, fault.ProcFailed) {
			awaitLauncher()
		}
		die(text, 1)
	}
}

// die reports a fatal error in one line and ends the job.
func die(text string, exitCode int) {
	bridge.FlushStdout()
	fmt.Fprintf(os.Stderr, "tutti: %s%s\n", rankLabel(), text)
	abortJob(exitCode)
}

func newErrhandler(kind fault.Class, function address) (*Errhandler, error) {
	if function == 0 {
		return nil, nullPointer("the handler function")
	}
	return &Errhandler{kind: kind, function: function}, nil
}

func mpiCommCreateErrhandler(function address) (*Errhandler, error) {
	return newErrhandler(fault.Comm, function)
}

func mpiSessionCreateErrhandler(function address) (*Errhandler, error) {
	return newErrhandler(fault.Session, function)
}

func mpiWinCreateErrhandler(function address) (*Errhandler, error) {
	return newErrhandler(fault.Win, function)
}

func mpiFileCreateErrhandler(function address) (*Errhandler, error) {
	return newErrhandler(fault.File, function)
}

func mpiErrhandlerFree(*Errhandler) error { return nil }

func mpiCommSetErrhandler(c *Comm, h *Errhandler) error { return c.choose(h, fault.Comm) }
func mpiCommGetErrhandler(c *Comm) (*Errhandler, error) { return c.errhandler(), nil }
func mpiCommCallErrhandler(_ *Comm, code int) error     { return raisedCode{programCode(code)} }

func mpiSessionSetErrhandler(s *Session, h *Errhandler) error { return s.choose(h, fault.Session) }
func mpiSessionGetErrhandler(s *Session) (*Errhandler, error) { return s.errhandler(), nil }
func mpiSessionCallErrhandler(_ *Session, code int) error     { return raisedCode{programCode(code)} }
