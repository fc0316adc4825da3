package handler

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// An error code of ours holds its class in the low bits. The bits above number the
// message that names the cause, of which the latest are kept. Every such code is within
// the MPI_ERR_LASTCODE of both ABIs; the program's own classes and codes lie beyond it.
const (
	classBits    = 7
	keptMessages = 127
)

var errorCodes struct {
	sync.Mutex
	messages [keptMessages]struct {
		code int
		text string
	}
	next  int
	added map[int]*addedCode
	count int // of the numbers that have been added
}

// An addedCode is a class or a code that the program has made.
type addedCode struct {
	class int // its own number, for a class
	text  string
}

// A programCode is an error code that came from the program, and goes back unchanged.
type programCode int

func (code programCode) Error() string {
	if text, err := errorText(int(code)); err == nil && text != "" {
		return text
	}
	return fmt.Sprintf("error code %d", int(code))
}

// callbackError returns the error for what a callback of the program returned.
func callbackError(code int) error {
	if code == stdSuccess {
		return nil
	}
	return programCode(code)
}

// A raisedCode is handed to an error handler on request. The call itself succeeds.
type raisedCode struct{ programCode }

func (r raisedCode) Unwrap() error { return r.programCode }

// describe returns the class and cause of an error.
func describe(err error) string {
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Err != nil {
		return e.Class.Error() + ": " + e.Err.Error()
	}
	return err.Error()
}

// codeFor returns an error code for err, of which MPI_Error_string will give the text.
func codeFor(err error, text string) int {
	if code, ok := errors.AsType[programCode](err); ok {
		return int(code)
	}
	class := fault.ClassOf(err)
	switch class {
	case fault.InStatus, fault.UnsupportedOperation:
		return classConstants.out(int(class)) // programs compare with these directly
	case fault.Canceled:
		class = fault.Other
	}
	errorCodes.Lock()
	defer errorCodes.Unlock()
	message := &errorCodes.messages[errorCodes.next]
	message.code, message.text = (errorCodes.next+1)<<classBits|classBitsOf(class), text
	errorCodes.next = (errorCodes.next + 1) % keptMessages
	return message.code
}

// classBitsOf returns the low bits of a class's codes. The standard ABI's extensions do not
// fit there, and borrow MPICH's numbers, which that ABI does not use.
func classBitsOf(class fault.Class) int {
	if class > stdErrLastcode {
		return classConstants.only(int(class))[0].mpich
	}
	return classConstants.out(int(class))
}

// lastPredefinedCode counts the extensions, which in the standard ABI follow MPI_ERR_LASTCODE.
func lastPredefinedCode() int {
	return max(limitConstants.out(stdErrLastcode), stdXErrProcFailedPending)
}

func notACode(code int) error { return fault.New(fault.Arg, "%d is not an error code", code) }

// predefinedClass returns the class of a code that is not the program's own.
func predefinedClass(code int) (constant, bool) {
	if class, ok := classConstants.find(code); ok || code < 0 || code>>classBits > keptMessages {
		return class, ok
	}
	i := slices.IndexFunc(classConstants, func(c constant) bool { return classBitsOf(fault.Class(c.std)) == code&(1<<classBits-1) })
	if i < 0 || code>>classBits == 0 {
		return constant{}, false
	}
	return classConstants[i], classConstants[i].std != stdSuccess
}

func mpiErrorClass(code int) (int, error) {
	if class, ok := predefinedClass(code); ok {
		return class.value(), nil
	}
	errorCodes.Lock()
	defer errorCodes.Unlock()
	if added := errorCodes.added[code]; added != nil {
		return added.class, nil
	}
	return 0, notACode(code)
}

func errorText(code int) (string, error) {
	errorCodes.Lock()
	defer errorCodes.Unlock()
	if added := errorCodes.added[code]; added != nil {
		return added.text, nil
	}
	class, ok := predefinedClass(code)
	switch {
	case !ok:
		return "", notACode(code)
	case code != class.value() && errorCodes.messages[code>>classBits-1].code == code:
		return errorCodes.messages[code>>classBits-1].text, nil
	case class.std > stdErrAbi && class.std < stdErrLastcode: // those of the tool interface
		return class.name, nil
	}
	return fault.Class(class.std).Error(), nil
}

func mpiErrorString(code int, out address) (int, error) {
	text, err := errorText(code)
	if err != nil {
		return 0, err
	}
	return out.setText(text, stdMaxErrorString, "string")
}

// addCode is called with the lock held.
func addCode() (int, *addedCode) {
	if errorCodes.added == nil {
		errorCodes.added = map[int]*addedCode{}
	}
	errorCodes.count++
	code, added := lastPredefinedCode()+errorCodes.count, new(addedCode)
	errorCodes.added[code] = added
	worldAttributes.lastUsedCode = int32(code)
	return code, added
}

func mpiAddErrorClass() (int, error) {
	errorCodes.Lock()
	defer errorCodes.Unlock()
	class, added := addCode()
	added.class = class
	return class, nil
}

func mpiAddErrorCode(class int) (int, error) {
	if own, err := mpiErrorClass(class); err != nil || own != class {
		return 0, fault.New(fault.Arg, "%d is not an error class", class)
	}
	errorCodes.Lock()
	defer errorCodes.Unlock()
	code, added := addCode()
	added.class = class
	return code, nil
}

// changeAdded applies change to one of the program's own classes and codes.
func changeAdded(code int, change func(*addedCode) error) error {
	errorCodes.Lock()
	defer errorCodes.Unlock()
	if added := errorCodes.added[code]; added != nil {
		return change(added)
	}
	return fault.New(fault.Arg, "%d is not an error class or code that the program added", code)
}

func mpiAddErrorString(code int, text string) error {
	if len(text) >= stdMaxErrorString {
		return fault.New(fault.Arg, "string has %d bytes, and at most %d fit", len(text), stdMaxErrorString-1)
	}
	return changeAdded(code, func(added *addedCode) error {
		added.text = text
		return nil
	})
}

func mpiRemoveErrorString(code int) error { return mpiAddErrorString(code, "") }

func mpiRemoveErrorCode(code int) error  { return removeAdded(code, false) }
func mpiRemoveErrorClass(code int) error { return removeAdded(code, true) }

func removeAdded(code int, isClass bool) error {
	return changeAdded(code, func(added *addedCode) error {
		switch {
		case isClass && added.class != code:
			return fault.New(fault.Arg, "%d is an error code, not a class", code)
		case !isClass && added.class == code:
			return fault.New(fault.Arg, "%d is an error class, not a code", code)
		case added.text != "":
			return fault.New(fault.Arg, "%d still has an error string", code)
		}
		last := lastPredefinedCode()
		for other, member := range errorCodes.added {
			if other == code {
				continue
			}
			if member.class == code {
				return fault.New(fault.Arg, "class %d still has the error code %d", code, other)
			}
			last = max(last, other)
		}
		delete(errorCodes.added, code)
		errorCodes.count = last - lastPredefinedCode()
		worldAttributes.lastUsedCode = int32(last)
		return nil
	})
}
