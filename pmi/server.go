package pmi

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// JobNamePrefix begins the name of every job whose server takes [Client.ReportLost].
const JobNamePrefix = "tutti-"

// reservedPrefix begins the keys that only the server may put.
const reservedPrefix = "PMI_"

// deadKey lists the ranks that have failed.
const deadKey = "PMI_dead_processes"

// A Job is what one host's server knows of the job.
type Job struct {
	Name      string   // unique and hard to guess; letters, digits and dashes
	HostNames []string // by host number
	Hosts     []int    // the host number of each rank
	AppNums   []int    // the index of each rank's program; nil if there is one program
	Host      int      // the host served, which must have a rank
	Universe  int      // MPI_UNIVERSE_SIZE; 0 leaves it unset
	Crowded   bool     // the host has more ranks than CPUs
	TempDir   string   // a private folder for PMIx clients; see [Scratch]
	Preput    []Entry  // in the store from the start
	Spawned   bool     // by a rank of another job

	// Alive reports whether a process that held a rank still runs, in which
	// case no other may take its place. If nil, a finalized rank is free.
	Alive func(pid int) bool
}

// A Server serves PMI-1, PMI-2 and PMIx to the ranks of one host. It does no
// I/O and is not safe for concurrent use: its driver feeds it bytes, and after
// each call acts on what [Server.Events] returns.
type Server struct {
	job      Job
	members  []*member
	byRank   map[int]*member
	events   []Event
	requests map[string]int
	notes    map[string]int
	steps    int
	retired  int

	store   map[string]string // as of the last fence
	fresh   map[string]string // put here since then
	inFence int               // members that wait in the fence
	fenced  bool              // the Fence event is out
	inRing  int
	ringed  bool // the Segment event is out

	nodeAttrs   map[string]string
	attrWaiters map[string][]func(value string)
	nameWaiters map[int]func(port string, ok bool)
	lastNameID  int

	pmix pmixState
}

// A member is a rank on this host.
type member struct {
	State
	rank    int
	open    []*Conn // carry, or carried, the sessions that were not finalized
	retired bool
	fence   func() // answers the fence that it waits in
	ring    ringEntry
	commits pmixCommits
}

// State is what a rank has told its server.
type State struct {
	InSession bool // it has initialized, and not finalized
	Steps     int  // see [Step]
	Pid       int  // of the process that initialized last; 0 if unknown
	Lost      int  // the first rank that it reported lost, or -1; the job's size for one of another job
}

type protocol int

const (
	undecided protocol = iota
	version1
	version2
	versionX
)

// A Conn is the server's end of one stream connection.
type Conn struct {
	member   *member
	protocol protocol
	input    []byte
	sender   int
	spawn    Spawn // the blocks of a request so far
}

// Rank returns the rank that the connection belongs to, or -1 if that is not known yet.
func (c *Conn) Rank() int {
	if c.member == nil {
		return -1
	}
	return c.member.rank
}

// NewServer returns a server for the ranks that job places on job.Host.
func NewServer(job Job) *Server {
	s := &Server{
		job: job, byRank: map[int]*member{}, requests: map[string]int{},
		store: map[string]string{}, fresh: map[string]string{},
		nodeAttrs: map[string]string{}, attrWaiters: map[string][]func(string){},
		nameWaiters: map[int]func(string, bool){},
	}
	for rank, host := range job.Hosts {
		if host == job.Host {
			m := &member{State: State{Lost: -1}, rank: rank}
			s.members, s.byRank[rank] = append(s.members, m), m
		}
	}
	for _, e := range job.Preput {
		s.store[e.Key] = e.Value
	}
	// MPICH 4 caps the whole reply at maxValue. Without the key, clients compare host names.
	if mapping := FormatMapping(job.Hosts); len(mapping) < maxValue-64 {
		s.store[MappingKey] = mapping
	}
	return s
}

// Open returns the connection for the socket that a rank of this host inherits in PMI_FD.
func (s *Server) Open(rank int) *Conn { return &Conn{member: s.byRank[rank], protocol: version1} }

// Accept returns the connection for a socket that the job's own user has
// opened. Its first bytes tell the protocol and the rank.
func (s *Server) Accept() *Conn { return &Conn{} }

// Events returns what has happened since the last call. The slice is valid
// until the next call of any method.
func (s *Server) Events() []Event {
	events := s.events
	s.events = s.events[:0]
	return events
}

// State returns the state of a rank of this host.
func (s *Server) State(rank int) State { return s.byRank[rank].State }

// Requests returns the number of requests so far, by command.
func (s *Server) Requests() map[string]int { return s.requests }

// Receive takes bytes that the process sender wrote to c; sender is 0 if
// unknown. After an error, which wraps [ErrProtocol], the driver closes c.
func (s *Server) Receive(c *Conn, sender int, data []byte) error {
	if m := c.member; c.inSession() && sender != 0 && sender != m.Pid && s.alive(m.Pid) {
		// A child has inherited the socket of a rank that is using it.
		// Some clients carry on after a refusal, so all that expects a reply gets another.
		if bytes.HasPrefix(data, []byte("cmd=abort")) {
			s.emit(Evict{sender})
		} else if bytes.HasPrefix(data, []byte("cmd=")) {
			s.refuseInit(c, refusalTaken)
		}
		return nil
	}
	c.sender = sender
	if len(c.input) > 0 {
		c.input = append(c.input, data...)
		data = c.input
	}
	whole := len(data)
	for len(data) > 0 {
		n, err := s.serve(c, data)
		if err != nil {
			return err
		}
		if n == 0 {
			break
		}
		data = data[n:]
	}
	if len(data) < whole || len(c.input) == 0 {
		c.input = bytes.Clone(data)
	}
	return nil
}

// serve handles the first message in data and returns its size, or 0 if it is incomplete.
func (s *Server) serve(c *Conn, data []byte) (int, error) {
	switch c.protocol {
	case version1:
		return s.serve1(c, data)
	case version2:
		return s.serve2(c, data)
	case versionX:
		return s.serveX(c, data)
	}
	const start = "cmd="
	if len(data) < len(start) {
		return 0, nil
	}
	if c.protocol = versionX; bytes.HasPrefix(data, []byte(start)) {
		c.protocol = version1
	}
	return s.serve(c, data)
}

// Closed records the end of a connection. It reports whether that cut a
// session short.
func (s *Server) Closed(c *Conn) (unfinalized bool) {
	c.input = nil
	return c.inSession()
}

// Retire records that a rank of this host has ended, in a job that goes on
// without it: fences and ring exchanges no longer wait for it. Once all have
// retired, the host takes no more part in them.
func (s *Server) Retire(rank int) {
	m := s.byRank[rank]
	if m.retired {
		return
	}
	m.retired = true
	s.retired++
	if m.fence != nil {
		m.fence = nil
		s.inFence--
	}
	s.reportFence()
	if m.ring.answer != nil {
		m.ring.answer = nil
		s.inRing--
	}
	s.reportRing()
}

// MarkDead adds a rank of any host to the key PMI_dead_processes.
func (s *Server) MarkDead(rank int) {
	s.store[deadKey] = strings.TrimPrefix(s.store[deadKey]+","+strconv.Itoa(rank), ",")
}

func (c *Conn) inSession() bool { return c.member != nil && slices.Contains(c.member.open, c) }

// allIn reports whether the given number of waiting members is all that are left.
func (s *Server) allIn(waiting int) bool { return waiting > 0 && waiting+s.retired == len(s.members) }

func (s *Server) emit(e Event) { s.events = append(s.events, e) }

func (s *Server) alive(pid int) bool { return pid != 0 && s.job.Alive != nil && s.job.Alive(pid) }

func (s *Server) appNum(rank int) int {
	if s.job.AppNums == nil {
		return 0
	}
	return s.job.AppNums[rank]
}

func protocolError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrProtocol, fmt.Sprintf(format, args...))
}

// begin opens a session on c, unless the rank is taken. A process may hold
// several sessions, and one program may follow another in a script, but a child
// may not follow its parent.
func (s *Server) begin(c *Conn) bool {
	m := c.member
	switch {
	case c.sender != 0 && c.sender == m.Pid:
	case s.alive(m.Pid), m.InSession && (m.Pid == 0 || s.job.Alive == nil):
		return false
	default:
		m.open = nil
	}
	if !c.inSession() {
		m.open = append(m.open, c)
	}
	m.Pid, m.InSession, m.commits = c.sender, true, pmixCommits{}
	s.step(m)
	return true
}

func (s *Server) end(c *Conn) {
	m := c.member
	m.open = slices.DeleteFunc(m.open, func(open *Conn) bool { return open == c })
	m.InSession = len(m.open) > 0
}

func (s *Server) step(m *member) {
	if m.Steps++; m.Steps > s.steps {
		s.steps = m.Steps
		s.emit(Step{m.Steps})
	}
}

// put stores a pair, or returns why not as one word.
func (s *Server) put(key, value string) (refusal string) {
	switch {
	case key == "" || len(key) >= maxKey:
		return "invalid_key_length"
	case strings.HasPrefix(key, reservedPrefix):
		return "reserved_key"
	case value == "" || len(value) >= maxValue || strings.Contains(value, "\n"):
		return "invalid_value"
	}
	s.fresh[key] = value
	return ""
}

// get prefers the last fence's value, so that a rank that is ahead cannot
// change what the others have yet to read.
func (s *Server) get(key string) (string, bool) {
	value, ok := s.store[key]
	if !ok {
		value, ok = s.fresh[key]
	}
	return value, ok
}

func (s *Server) enterFence(m *member, answer func()) error {
	if m.fence != nil || m.retired {
		return protocolError("a second fence began before the first had ended")
	}
	m.fence = answer
	s.step(m)
	s.inFence++
	s.reportFence()
	return nil
}

func (s *Server) reportFence() {
	if !s.allIn(s.inFence) || s.fenced {
		return
	}
	entries := make([]Entry, 0, len(s.fresh))
	for key, value := range s.fresh {
		entries = append(entries, Entry{key, value})
	}
	clear(s.fresh)
	s.fenced = true
	s.emit(Fence{entries})
}

// FinishFence ends a fence, given the entries of every host.
func (s *Server) FinishFence(entries []Entry) {
	for _, e := range entries {
		s.store[e.Key] = e.Value
	}
	s.inFence, s.fenced = 0, false
	for _, m := range s.members {
		if m.fence != nil {
			m.fence()
		}
		m.fence = nil
	}
	s.answerGets()
}

// abort reports a request to end the job; one without a code means 1.
func (s *Server) abort(m *member, request message, text string) {
	code, err := request.number("exitcode")
	if err != nil {
		code = 1
	}
	if text == "abort" { // what clients send for want of a message
		text = ""
	}
	s.emit(Abort{m.rank, code, text})
}

func (s *Server) noteLost(m *member, request message) {
	if rank, err := request.number("rank"); err == nil && m.Lost < 0 && rank >= 0 {
		m.Lost = min(rank, len(s.job.Hosts))
	}
}
