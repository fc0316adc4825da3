package launch

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/tutti-mpi/tutti/pmi"
)

// protocolVersion changes with the encoding or the meaning of any message.
const protocolVersion = 1

// A message travels between an agent and its parent, which is the launcher or
// another agent. "Up" is towards the launcher.
type message interface {
	kind() kind
	code(*codec)
}

type kind byte

const (
	kindPlan kind = iota + 1
	kindHeartbeat
	kindStarted
	kindStep
	kindEnded
	kindFence
	kindSegment
	kindPlace
	kindNameRequest
	kindNameReply
	kindFailure
	kindDead
	kindSignal
	kindStop
	kindInput
	kindInputTaken
	kindOutput
	kindCredit
	kindWriteError
	kindDone
	kindLook
	kindSighting
	kindRoster
	kindRelease
)

// A plan is the first message down: the job, and the receiver's part in it.
type plan struct {
	Name      string
	Hosts     []Host
	Mapping   string    // of ranks to hosts, as PMI writes it
	Programs  []Program // with Ranks, Dir and Inherit filled in
	Binding   Binding
	Remote    Remote // with its defaults filled in
	Universe  int
	StdinRank int // -1 if no rank reads
	Preput    []pmi.Entry
	Spawned   bool

	StdinInherited bool // the agent's own standard input is that rank's
	Terminal       bool // give ranks a terminal as standard output
	Direct         bool // the job's only agent writes to the launcher's streams itself
	OneWriter      bool // those streams are one
	MergeStderr    bool
	KeepGoing      bool
	PMIPort        bool
	Hold           bool // PMI is served only after a release
	Rosters        bool // a debugger wants them

	Subtree []int // the receiver's host, then those for which it starts agents
	Window  int   // the receiver's credit for output
}

type (
	// A heartbeat goes up from a remote agent. The first one tells which of the
	// connections that it made is the one to use.
	heartbeat struct{}
	// started goes up when all ranks below have been started.
	started struct{}
	// A step goes up when a rank below is the first to reach it; see [pmi.Step].
	step pmi.Step
	// ended goes up when a rank ends well after fewer steps than any before it.
	ended struct{ Rank, Steps int }
	// A fence goes up with the entries below, and comes down with all.
	fence pmi.Fence
	// A segment goes up in a ring exchange, and its place comes down.
	segment pmi.Segment
	place   pmi.Neighbours
	// A nameRequest goes up, and its nameReply comes down to Host.
	nameRequest pmi.NameRequest
	nameReply   pmi.NameReply
	// A failure goes up for anything that is not the result of a stop.
	failure struct {
		Rank, Host, Code int  // Rank is -1 if the host is at fault
		Lost             int  // a rank whose end may have caused this one's, or -1
		Fatal            bool // it ends even a job that keeps going
		Survivable       bool // see [Job.Survive]
		Reason           string
	}
	// dead comes down for a failed rank of a job that keeps going.
	dead struct{ Rank int }
	// A forward comes down with a signal for every rank.
	forward struct{ Signal syscall.Signal }
	// A stop comes down with a signal for every rank, which SIGKILL follows after Grace.
	stop struct {
		Signal syscall.Signal
		Grace  time.Duration
	}
	// An input comes down to Host with standard input, or with none at its end.
	// inputTaken goes up when the rank's pipe has taken it.
	input struct {
		Host int
		Data string
	}
	inputTaken struct{}
	// An output goes up with what a rank wrote, or with no data at the end of an
	// unfinished line. It costs credit, which comes down again once it is passed on.
	output struct {
		Rank   int
		Stream Stream
		Data   []byte // follows the encoded fields, and is not copied
		buffer *chunk // holds Data if not nil, and is to be given back
	}
	credit struct{ Amount int }
	// A writeError goes up when output cannot be written.
	writeError struct {
		Text   string
		Closed bool // its reader has gone
	}
	// done is the last message up, after all output.
	done struct {
		Results  []result
		Requests []tally
		Notes    []tally // see [pmi.Client.Note]
	}
	result struct{ Rank, Code, Steps int }
	tally  struct {
		Command string
		Count   int
	}
)

func (*plan) kind() kind        { return kindPlan }
func (*heartbeat) kind() kind   { return kindHeartbeat }
func (*started) kind() kind     { return kindStarted }
func (*step) kind() kind        { return kindStep }
func (*ended) kind() kind       { return kindEnded }
func (*fence) kind() kind       { return kindFence }
func (*segment) kind() kind     { return kindSegment }
func (*place) kind() kind       { return kindPlace }
func (*nameRequest) kind() kind { return kindNameRequest }
func (*nameReply) kind() kind   { return kindNameReply }
func (*failure) kind() kind     { return kindFailure }
func (*dead) kind() kind        { return kindDead }
func (*forward) kind() kind     { return kindSignal }
func (*stop) kind() kind        { return kindStop }
func (*input) kind() kind       { return kindInput }
func (*inputTaken) kind() kind  { return kindInputTaken }
func (*output) kind() kind      { return kindOutput }
func (*credit) kind() kind      { return kindCredit }
func (*writeError) kind() kind  { return kindWriteError }
func (*done) kind() kind        { return kindDone }

func (m *plan) code(c *codec) {
	c.strings(&m.Name, &m.Mapping, &m.Binding.To, &m.Binding.By, &m.Remote.Interface)
	c.ints(&m.Universe, &m.StdinRank, &m.Window, &m.Remote.Fanout, &m.Remote.Ports[0], &m.Remote.Ports[1])
	c.bools(&m.Binding.Show, &m.StdinInherited, &m.Terminal, &m.Direct, &m.OneWriter, &m.MergeStderr, &m.KeepGoing, &m.PMIPort, &m.Hold, &m.Rosters, &m.Spawned)
	codeEntries(c, &m.Preput)
	codeInt(c, &m.Remote.Method)
	codeInt(c, &m.Remote.StartTimeout)
	codeInt(c, &m.Remote.HostTimeout)
	codeList(c, &m.Remote.Command, c.string)
	codeList(c, &m.Subtree, c.int)
	codeList(c, &m.Hosts, func(h *Host) { c.strings(&h.Name, &h.User, &h.BindTo) })
	codeList(c, &m.Programs, func(p *Program) {
		c.int(&p.Ranks)
		c.string(&p.Dir)
		for _, list := range []*[]string{&p.Args, &p.Path, &p.Inherit, &p.Env} {
			codeList(c, list, c.string)
		}
	})
}

func (*heartbeat) code(*codec)   {}
func (*started) code(*codec)     {}
func (*inputTaken) code(*codec)  {}
func (m *step) code(c *codec)    { c.int(&m.N) }
func (m *ended) code(c *codec)   { c.ints(&m.Rank, &m.Steps) }
func (m *dead) code(c *codec)    { c.int(&m.Rank) }
func (m *credit) code(c *codec)  { c.int(&m.Amount) }
func (m *forward) code(c *codec) { codeInt(c, &m.Signal) }

func (m *fence) code(c *codec) { codeEntries(c, &m.Entries) }

func codeEntries(c *codec, entries *[]pmi.Entry) {
	codeList(c, entries, func(e *pmi.Entry) { c.strings(&e.Key, &e.Value) })
}

func (m *segment) code(c *codec) {
	c.int(&m.Count)
	c.strings(&m.Left, &m.Right)
}

func (m *place) code(c *codec) {
	c.int(&m.Position)
	c.strings(&m.Left, &m.Right)
}

func (m *nameRequest) code(c *codec) {
	c.ints(&m.Host, &m.ID, &m.Count)
	codeInt(c, &m.Op)
	c.strings(&m.Name, &m.Port)
}

func (m *nameReply) code(c *codec) {
	c.ints(&m.Host, &m.ID)
	c.string(&m.Value)
	c.bools(&m.OK)
}

func (m *failure) code(c *codec) {
	c.ints(&m.Rank, &m.Host, &m.Code, &m.Lost)
	c.bools(&m.Fatal, &m.Survivable)
	c.string(&m.Reason)
}

func (m *stop) code(c *codec) {
	codeInt(c, &m.Signal)
	codeInt(c, &m.Grace)
}

func (m *input) code(c *codec) {
	c.int(&m.Host)
	c.string(&m.Data)
}

func (m *output) code(c *codec) {
	c.int(&m.Rank)
	codeInt(c, &m.Stream)
	if c.decoding {
		m.Data, c.data = c.data, nil
	}
}

func newWriteError(err error) *writeError {
	return &writeError{err.Error(), errors.Is(err, syscall.EPIPE)}
}

func (m *writeError) code(c *codec) {
	c.string(&m.Text)
	c.bools(&m.Closed)
}

func (m *done) code(c *codec) {
	codeList(c, &m.Results, func(r *result) { c.ints(&r.Rank, &r.Code, &r.Steps) })
	for _, list := range [...]*[]tally{&m.Requests, &m.Notes} {
		codeList(c, list, func(t *tally) {
			c.string(&t.Command)
			c.int(&t.Count)
		})
	}
}

var errMalformed = errors.New("malformed control message")

// decode returns the message of the given kind in body. Only an output keeps hold of body.
func decode(k kind, body []byte) (message, error) {
	var m message
	switch k {
	case kindPlan:
		m = new(plan)
	case kindHeartbeat:
		m = new(heartbeat)
	case kindStarted:
		m = new(started)
	case kindStep:
		m = new(step)
	case kindEnded:
		m = new(ended)
	case kindFence:
		m = new(fence)
	case kindSegment:
		m = new(segment)
	case kindPlace:
		m = new(place)
	case kindNameRequest:
		m = new(nameRequest)
	case kindNameReply:
		m = new(nameReply)
	case kindFailure:
		m = new(failure)
	case kindDead:
		m = new(dead)
	case kindSignal:
		m = new(forward)
	case kindStop:
		m = new(stop)
	case kindInput:
		m = new(input)
	case kindInputTaken:
		m = new(inputTaken)
	case kindOutput:
		m = new(output)
	case kindCredit:
		m = new(credit)
	case kindWriteError:
		m = new(writeError)
	case kindDone:
		m = new(done)
	case kindLook:
		m = new(look)
	case kindSighting:
		m = new(sighting)
	case kindRoster:
		m = new(roster)
	case kindRelease:
		m = new(release)
	default:
		return nil, fmt.Errorf("%w: unknown kind %d", errMalformed, k)
	}
	c := codec{data: body, decoding: true}
	if m.code(&c); c.bad || len(c.data) > 0 {
		return nil, fmt.Errorf("%w of kind %d", errMalformed, k)
	}
	return m, nil
}

// layout expands the plan's description of where ranks run.
func (m *plan) layout() (*Layout, error) {
	mapping, err := pmi.ParseMapping(m.Mapping)
	if err != nil {
		return nil, err
	}
	l := &Layout{Hosts: m.Hosts}
	for i, program := range m.Programs {
		if err := program.check(program.Ranks, MaxRanks-len(l.HostOf)); err != nil {
			return nil, err
		}
		for range program.Ranks {
			l.HostOf, l.ProgramOf = append(l.HostOf, mapping.Host(len(l.HostOf))), append(l.ProgramOf, i)
		}
	}
	valid := len(m.Subtree) > 0 && m.Remote.Fanout > 0 && m.Remote.HostTimeout > 0
	for _, hosts := range [][]int{l.HostOf, m.Subtree} {
		for _, host := range hosts {
			valid = valid && host >= 0 && host < len(m.Hosts)
		}
	}
	if !valid {
		return nil, fmt.Errorf("%w: the plan contradicts itself", errMalformed)
	}
	return l, nil
}
