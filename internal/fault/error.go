// Package fault defines the one error type of the library and MPI's error classes.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// NoPeer is the Peer of an error that concerns no other process.
const NoPeer = -1

// Error describes a failed call. errors.Is matches both its class and its cause.
type Error struct {
	Op    string // the call, such as "Send"
	Class Class
	Comm  string // the communicator's name, if there is one
	Peer  int    // the rank in Comm that caused the failure, or NoPeer
	Err   error  // the cause, which names the offending value
}

// New returns an error of the given class. The message should name the value at fault.
func New(class Class, format string, args ...any) *Error {
	return &Error{Class: class, Peer: NoPeer, Err: fmt.Errorf(format, args...)}
}

// In returns err as a failure of the call op on the named communicator.
// It leaves err itself unchanged, since several calls may share one cause.
func In(op, comm string, err error) error {
	if err == nil {
		return nil
	}
	named := Error{Class: Other, Peer: NoPeer, Err: err}
	if e, ok := errors.AsType[*Error](err); ok {
		named = *e
	}
	named.Op = op
	if comm != "" {
		named.Comm = comm
	}
	return &named
}

// ClassOf returns the class of err: Success for nil, and Other for a foreign error.
func ClassOf(err error) Class {
	if err == nil {
		return Success
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class
	}
	return Other
}

func (e *Error) Error() string {
	var text strings.Builder
	text.WriteString("mpi: ")
	if e.Op != "" {
		text.WriteString(e.Op)
		if e.Comm != "" {
			text.WriteString(" on " + e.Comm)
		}
		text.WriteString(": ")
	}
	text.WriteString(e.Class.Error())
	if e.Err != nil {
		text.WriteString(": " + e.Err.Error())
	}
	return text.String()
}

// Is reports whether target is the error's class.
func (e *Error) Is(target error) bool { return target == error(e.Class) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }
