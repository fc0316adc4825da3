package fault

import "strconv"

// A Class is one of MPI's error classes, numbered as in the standard ABI.
type Class int

// The classes of the standard.
const (
	Success Class = iota
	Buffer
	Count
	Type
	Tag
	Comm
	Rank
	Request
	Root
	Group
	Op
	Topology
	Dims
	Arg
	Unknown
	Truncate
	Other
	Intern
	Pending
	InStatus
	Access
	Amode
	Assert
	BadFile
	Base
	Conversion
	Disp
	DupDatarep
	FileExists
	FileInUse
	File
	InfoKey
	InfoNokey
	InfoValue
	Info
	IO
	Keyval
	Locktype
	Name
	NoMem
	NotSame
	NoSpace
	NoSuchFile
	Port
	Quota
	ReadOnly
	RMAAttach
	RMAConflict
	RMARange
	RMAShared
	RMASync
	Service
	Size
	Spawn
	UnsupportedDatarep
	UnsupportedOperation
	Win
	RMAFlavor
	ProcAborted
	ValueTooLarge
	Session
	Errhandler
	ABI
)

// The classes outside the standard, which reserves the numbers below them.
const (
	ProcFailed Class = 16385 + iota
	Revoked
	Canceled
	ProcFailedPending // a wildcard receive has lost a possible sender, and goes on
)

var classText = map[Class]string{
	Success:              "success",
	Buffer:               "invalid buffer",
	Count:                "invalid count",
	Type:                 "invalid datatype",
	Tag:                  "invalid tag",
	Comm:                 "invalid communicator",
	Rank:                 "invalid rank",
	Request:              "invalid request",
	Root:                 "invalid root",
	Group:                "invalid group",
	Op:                   "invalid reduction operation",
	Topology:             "invalid topology",
	Dims:                 "invalid dimensions",
	Arg:                  "invalid argument",
	Unknown:              "unknown error",
	Truncate:             "message truncated",
	Other:                "failed",
	Intern:               "internal error",
	Pending:              "request still pending",
	InStatus:             "error in a status",
	Access:               "permission denied",
	Amode:                "invalid file access mode",
	Assert:               "invalid assertion",
	BadFile:              "invalid file name",
	Base:                 "invalid base address",
	Conversion:           "data conversion failed",
	Disp:                 "invalid displacement",
	DupDatarep:           "data representation already defined",
	FileExists:           "file exists",
	FileInUse:            "file in use",
	File:                 "invalid file",
	InfoKey:              "invalid info key",
	InfoNokey:            "info key not defined",
	InfoValue:            "invalid info value",
	Info:                 "invalid info",
	IO:                   "input or output failed",
	Keyval:               "invalid attribute key",
	Locktype:             "invalid lock type",
	Name:                 "service name not published",
	NoMem:                "out of memory",
	NotSame:              "arguments differ between processes",
	NoSpace:              "no space left",
	NoSuchFile:           "no such file",
	Port:                 "invalid port name",
	Quota:                "quota exceeded",
	ReadOnly:             "read-only file",
	RMAAttach:            "cannot attach memory to the window",
	RMAConflict:          "conflicting accesses to a window",
	RMARange:             "access outside the window",
	RMAShared:            "memory cannot be shared",
	RMASync:              "wrong synchronization of a window",
	Service:              "invalid service name",
	Size:                 "invalid size",
	Spawn:                "cannot spawn processes",
	UnsupportedDatarep:   "unsupported data representation",
	UnsupportedOperation: "unsupported operation",
	Win:                  "invalid window",
	RMAFlavor:            "wrong kind of window",
	ProcAborted:          "process aborted",
	ValueTooLarge:        "value too large",
	Session:              "invalid session",
	Errhandler:           "invalid error handler",
	ABI:                  "invalid use of the ABI",
	ProcFailed:           "process failed",
	ProcFailedPending:    "the request is still pending",
	Revoked:              "communicator revoked",
	Canceled:             "canceled",
}

func (c Class) Error() string {
	if text, ok := classText[c]; ok {
		return text
	}
	return "error class " + strconv.Itoa(int(c))
}
