package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// MaxRanks is the size of the largest job.
const MaxRanks = 1 << 22

// A Job says what to run, where, and what becomes of its streams. Only Programs is required.
type Job struct {
	Programs []Program
	Hosts    []Host  // nil means this host
	PerHost  int     // if positive, replaces every host's Slots
	Cyclic   bool    // deal ranks to the hosts in turn, rather than fill one host first
	Binding  Binding // of ranks to CPUs; none by default
	Remote   Remote  // how to reach other hosts

	// Rank StdinRank reads Stdin; every other rank reads end-of-file. A Read
	// that blocks may outlast Run.
	Stdin     io.Reader
	StdinRank int

	// Stdout and Stderr receive whole lines, from one goroutine at a time. They
	// may be the same writer, and must be comparable with ==. Nil discards.
	Stdout, Stderr io.Writer
	// Redirect, if set, is asked where a rank's stream goes when the rank first
	// writes to it. A nil writer stands for Stdout or Stderr.
	Redirect func(Rank, Stream) (io.Writer, error)
	// Label, if set, gives the text to put before each line.
	Label func(Rank, Stream) string
	// MergeStderr makes each rank's standard error the same pipe as its standard output.
	MergeStderr bool

	// Signals are passed on to the ranks. SIGINT, SIGTERM, SIGHUP and SIGQUIT
	// also end the job. SIGTSTP stops the ranks and then the calling process.
	Signals <-chan os.Signal
	// Timeout, if positive, ends a job that runs for longer.
	Timeout time.Duration
	// Diagnose, if set, first gets the report of "tutti inspect" on such a job, provided that
	// its ranks use Tutti's library. The job is ended when it returns.
	Diagnose func(report string)
	// KeepGoing lets the other ranks run on when one fails, unless it aborts.
	KeepGoing bool
	// Survive lets the job go on when a rank ends between its initializing and its
	// finalizing, or a host is lost. It then succeeds if any rank does. Other failures
	// end it as usual.
	Survive bool
	// Casualty, if set, hears of each failure that the job survives. It must not block for long.
	Casualty func(*Error)
	// Universe is the value of MPI_UNIVERSE_SIZE; 0 leaves it unset.
	Universe int
	// PMIPort gives ranks PMI_PORT and PMI_ID instead of PMI_FD.
	PMIPort bool

	// Debugger, if set, hears of the ranks' processes.
	Debugger *Debugger

	// Report, if set, is filled in before Run returns.
	Report *Report
}

// A Program is one part of a job. Ranks are numbered through the programs in order.
type Program struct {
	Args  []string // the program and its arguments
	Ranks int      // 0 means one for every slot if this is the only program, otherwise 1
	Dir   string   // the working folder on every host; by default the caller's
	Path  []string // folders to search for Args[0] before those in PATH
	Hosts []Host   // if set, replaces the job's for this program

	// Inherit is the caller's environment as far as the ranks shall see it; nil
	// means all of it. Variables that describe a host or a login stay behind.
	Inherit []string
	// Env holds NAME=VALUE settings that override everything inherited.
	Env []string
}

// A Host is a place for ranks. A name may come several times in a list.
type Host struct {
	Name   string
	Slots  int    // ranks to place before moving to the next host; 0 means 1
	Max    int    // if positive, the job is refused if it puts more ranks here
	User   string // the login name for the remote shell
	BindTo string // replaces the job's [Binding.To] here
}

// A Method is a way to start agents on other hosts.
type Method int

// The methods. All but Fork leave this host's agent to be started directly.
const (
	Shell  Method = iota // a remote shell, called as ssh is: COMMAND [-l USER] HOST sh
	Srun                 // Slurm's srun, inside an allocation
	Manual               // Remote.Announce gets a command for somebody to run on each host
	Fork                 // every agent runs on this machine, whatever its host's name
)

// Defaults for [Remote].
const (
	DefaultFanout       = 64
	DefaultStartTimeout = time.Minute
	DefaultHostTimeout  = 15 * time.Second
)

// Remote says how agents on other hosts are started and how they call back.
type Remote struct {
	Method  Method
	Command []string // the remote shell or srun, with any flags; by default "ssh -x" or "srun"
	Fanout  int      // the most agents that one process starts and serves

	Interface string // call back only to this network interface's addresses
	Address   string // call back to the launcher only at this name or address
	Ports     [2]int // the first and last port to listen on; by default any

	StartTimeout time.Duration // for an agent to call back; with Manual there is none by default
	HostTimeout  time.Duration // of silence, after which a host counts as lost

	// Announce receives the command for each host, in order, and then a nil
	// command. It is required with Manual.
	Announce func(host string, command []string)
	// Secret, with Manual, is what agents will find in TUTTI_SECRET or in the
	// file that TUTTI_SECRET_FILE names. If it is empty, they read a fresh one
	// from a private file in the user's home folder.
	Secret []byte
}

// A Rank identifies one process of a job.
type Rank struct {
	Rank    int
	Program int // index in Job.Programs
	Host    int // index in Layout.Hosts
	// HostName is Layout.Hosts[Host].Name.
	HostName string
}

// A Stream is standard output or standard error.
type Stream int

// The streams, numbered as their descriptors are.
const (
	Stdout Stream = 1
	Stderr Stream = 2
)

// A Report says how a job went.
type Report struct {
	Codes    []int          // each rank's exit code, or 128 + its signal; -1 if unknown
	Requests map[string]int // PMI requests by command
	Phases   []Phase
	Notes    []string // what the ranks' library had to say, such as how it broadcast; sorted
}

// A Phase is a point in a job's life, and when it was reached.
type Phase struct {
	Name    string
	Elapsed time.Duration // since Run was called
}

// Exit codes of failures that have none of their own.
const (
	CodeFailure       = 1
	CodeTimeout       = 124
	CodeNotExecutable = 126
	CodeNotFound      = 127
	codeSignal        = 128 // plus the signal's number
)

// An Error is the first cause of a job's failure.
type Error struct {
	Code    int    // for the launcher to exit with
	Rank    int    // -1 if no single rank is the cause
	Host    string // empty if no single host is
	Reason  string
	Spawned bool  // the cause lies in a job that a rank has spawned
	Err     error // the underlying error, if it arose in this process

	tolerable bool // it does not end the job that has spawned this one
}

func (e *Error) Error() string {
	switch {
	case e.Rank >= 0 && e.Spawned:
		return fmt.Sprintf("spawned rank %d on %s %s", e.Rank, e.Host, e.Reason)
	case e.Rank >= 0:
		return fmt.Sprintf("rank %d on %s %s", e.Rank, e.Host, e.Reason)
	case e.Host != "":
		return fmt.Sprintf("host %s: %s", e.Host, e.Reason)
	}
	return e.Reason
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// ExitCode returns the code with which a launcher should exit after [Run] returned err.
func ExitCode(err error) int {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Code
	}
	if err != nil {
		return CodeFailure
	}
	return 0
}
