package mpi

import "github.com/tutti-mpi/tutti/internal/fault"

// Error is the type of every error that this package returns. Its fields are Op, the call;
// Class; Comm, the communicator's name; Peer, the rank at fault or -1; and Err, the cause.
// [errors.Is] matches both the class and the cause.
type Error = fault.Error

// A Class is a kind of error, for use with [errors.Is].
type Class = fault.Class

// The classes of errors.
const (
	ErrArg      = fault.Arg
	ErrBase     = fault.Base // memory that did not come from Alloc
	ErrBuffer   = fault.Buffer
	ErrComm     = fault.Comm
	ErrCount    = fault.Count
	ErrDims     = fault.Dims
	ErrGroup    = fault.Group
	ErrOp       = fault.Op
	ErrPort     = fault.Port
	ErrSpawn    = fault.Spawn
	ErrRank     = fault.Rank
	ErrRequest  = fault.Request
	ErrRoot     = fault.Root
	ErrSession  = fault.Session // the session is closed
	ErrTag      = fault.Tag
	ErrTopology = fault.Topology
	ErrType     = fault.Type

	ErrTruncate   = fault.Truncate   // the message is longer than the buffer, which holds its start
	ErrNotSame    = fault.NotSame    // the ranks of a collective disagree on its arguments
	ErrNoMem      = fault.NoMem      // memory could not be had
	ErrProcFailed = fault.ProcFailed // a rank that the call depends on has died or closed its session
	ErrCanceled   = fault.Canceled   // the context ended; its cause matches too
	ErrRevoked    = fault.Revoked    // the communicator is revoked, or a collective on it was canceled
	// ErrProcFailedPending is ErrProcFailed for a receive from any source that is still pending.
	ErrProcFailedPending = fault.ProcFailedPending
	ErrOther             = fault.Other
)
