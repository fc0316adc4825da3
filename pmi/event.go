package pmi

// An Event is something that the driver of a [Server] must act on: one of
// [Reply], [Step], [Fence], [Segment], [NameRequest], [Abort], [Evict], [Scratch] and [Cleanup].
type Event interface{ event() }

// A Reply is bytes to write to a connection, in order. They must not be changed.
type Reply struct {
	Conn *Conn
	Data []byte
}

// A Step says that a rank has begun its Nth operation that needs every rank:
// a session, a fence or a ring exchange. A rank that has ended after fewer
// steps keeps it waiting for ever. Only the host's first rank to get there is reported.
type Step struct{ N int }

// An Entry is a pair of the job's key space.
type Entry struct{ Key, Value string }

// A Fence says that all the host's ranks have entered a fence, and what they
// put before it. Once every host has one, give all their entries to [Server.FinishFence].
type Fence struct{ Entries []Entry }

// An Abort is a rank's request to end the job.
type Abort struct {
	Rank, Code int
	Message    string
}

// Evict says that a rank's child, having been refused that rank, has asked for an
// abort. The job goes on, but the process waits to be killed.
type Evict struct{ Pid int }

// Scratch says that a rank is about to use [Job.TempDir], which must exist from now on.
type Scratch struct{}

// A Cleanup names a file or an empty folder that a rank wants removed when the job ends.
type Cleanup struct{ Path string }

func (Reply) event()       {}
func (Step) event()        {}
func (Fence) event()       {}
func (Segment) event()     {}
func (NameRequest) event() {}
func (Abort) event()       {}
func (Evict) event()       {}
func (Scratch) event()     {}
func (Cleanup) event()     {}
