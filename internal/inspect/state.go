// Package inspect looks into a running job and says why it waits.
//
// Every rank, and Tutti's launcher, keeps a [Door] open. [Examine] collects the state of
// each rank through those, and [Analyze] turns the states into a [Report]. A state holds
// envelopes and sizes, and never a payload.
package inspect

import (
	"fmt"
	"path/filepath"
	"time"
)

// A Status says what a rank is doing, or why that is not known.
type Status string

// The statuses of a rank that has answered.
const (
	Running  Status = "running"  // it computes, or its calls complete quickly
	Waiting  Status = "waiting"  // some call of it sleeps
	Polling  Status = "polling"  // it tests or probes again and again, in vain
	Starting Status = "starting" // it waits in Init for the other ranks
)

// The statuses of a rank that has not.
const (
	Stopped     Status = "stopped"     // by a signal or a debugger
	Silent      Status = "silent"      // it has a session, and did not answer in time
	Unborn      Status = "unborn"      // it has not called Init
	Left        Status = "left"        // it has closed its session, or ended
	Absent      Status = "absent"      // it is Unborn, has Left, or uses another MPI
	Unreachable Status = "unreachable" // nothing is known of its host
)

func (s Status) answered() bool { return s == Running || s == Waiting || s == Polling || s == Starting }

// Ranks and tags that stand for no single one.
const (
	Any     = -1
	Foreign = -2 // a process of another world
	None    = -3
)

// A Rank is the state of one rank. Ranks are those of the world unless a field says otherwise.
type Rank struct {
	Rank    int    `json:"rank"`
	Status  Status `json:"status"`
	Detail  string `json:"detail,omitempty"`
	Host    string `json:"host,omitempty"`
	Pid     int    `json:"pid,omitempty"`
	Program string `json:"program,omitempty"`

	Waits []Wait `json:"waits,omitempty"`
	// Threads counts the program's threads or goroutines that are not among the Waits, and
	// could yet make a call. Sites says where some of them are, if that can be known.
	Threads int    `json:"other_threads"`
	Sites   []Site `json:"other_sites,omitempty"`

	Comms      []Comm      `json:"communicators,omitempty"`
	Operations []Operation `json:"operations,omitempty"`
	Omitted    int         `json:"omitted_operations,omitempty"` // beyond MaxEntries

	Flows    []Flow `json:"-"`
	Departed []int  `json:"departed,omitempty"` // the ranks that it knows to have left
}

// MaxEntries bounds each list of a Rank.
const MaxEntries = 4096

// A Wait is a call that sleeps, or the latest of those that poll.
type Wait struct {
	Call string        `json:"call"`
	Site Site          `json:"site,omitzero"`
	Age  time.Duration `json:"nanoseconds"`       // since it last got anywhere
	Any  bool          `json:"any,omitempty"`     // the end of one operation ends it
	Poll bool          `json:"polling,omitempty"` // its operations are all those pending
	// Service marks a goroutine of the library that waits for requests of other ranks.
	Service bool `json:"service,omitempty"`
	// Opaque means that it depends on more than its operations show.
	Opaque bool `json:"opaque,omitempty"`

	Trace *Trace `json:"-"` // until Resolve
}

// A Site is a place in a program. C code has a Module, and gets the rest from its symbols.
type Site struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`

	Module     string `json:"module,omitempty"`
	ModuleSize int64  `json:"module_size,omitempty"` // tells it from another file of that name
	Address    uint64 `json:"address,omitempty"`     // within the call instruction, as the file has it
}

func (s Site) String() string {
	place := ""
	if s.File != "" {
		place = fmt.Sprintf("%s:%d", filepath.Base(s.File), s.Line)
	} else if s.Module != "" {
		place = fmt.Sprintf("%s+%#x", filepath.Base(s.Module), s.Address)
	}
	if s.Function != "" {
		place += " (" + filepath.Base(s.Function) + ")"
	}
	return place
}

// A Comm is one rank's view of a communicator.
type Comm struct {
	ID          uint64 `json:"id,string"` // the same on all its ranks
	Name        string `json:"name"`
	Rank        int    `json:"rank"`
	Size        int    `json:"size"` // of both groups, if it has two
	Inter       bool   `json:"inter,omitempty"`
	Foreign     bool   `json:"foreign,omitempty"` // it has members of other worlds
	Collectives int    `json:"collectives"`       // that this rank has started
}

// A Queue is the kind of an Operation.
type Queue string

// The queues.
const (
	Posted     Queue = "posted"
	Probing    Queue = "probing"
	Sending    Queue = "sending"
	Unexpected Queue = "unexpected"
	Collective Queue = "collective"
)

// An Operation is pending, or is a message that nothing has received.
type Operation struct {
	Queue Queue  `json:"queue"`
	Comm  uint64 `json:"communicator,string"`
	Count int    `json:"count"` // of equal ones in a row
	Wait  int    `json:"wait"`  // the index of the call that waits for it, or None
	Bytes int    `json:"bytes"` // or None, if ranks may differ

	Peer      int  `json:"peer"` // a rank of the communicator, or Any; of a collective, the root or None
	WorldPeer int  `json:"world_peer"`
	Tag       int  `json:"tag"`              // or Any; None in a collective and in its messages
	Moving    bool `json:"moving,omitempty"` // it needs no further call of its peer

	Name   string `json:"name,omitempty"`   // of a collective
	Number int    `json:"number,omitempty"` // among those of the communicator, from 1
	// Series is not zero for a persistent collective, whose starts are numbered apart.
	Series uint64 `json:"series,string,omitempty"`
	Needs  []int  `json:"needs,omitempty"` // the ranks that its current step waits for
}

// A Flow is the account of flow control with another rank. When what one has Spent is more
// than what the other has Received, something is on its way between them.
type Flow struct{ Peer, Spent, Received int }

func (r *Rank) comm(id uint64) Comm {
	for _, c := range r.Comms {
		if c.ID == id {
			return c
		}
	}
	return Comm{ID: id, Name: "a communicator that it does not hold"}
}
