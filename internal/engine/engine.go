// Package engine moves messages and runs collective plans for one rank: requests,
// matching, protocols, flow control, progress and the failure of peers.
//
// One lock guards all of an Engine. Exported methods take it, and unexported ones expect
// it unless they say otherwise. It is never held while sleeping or running user code.
// The engine trusts its arguments; package comm checks them.
package engine

import (
	"context"
	"errors"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/transport/multicast"
)

// The special ranks and tags, with the values of the standard ABI.
const (
	AnySource = -1
	AnyTag    = -2
	ProcNull  = -3
)

// Config describes the rank that an engine serves. Peers are ranks of the world, or guests:
// see Name.
type Config struct {
	Self, Size int
	World      uint64                // the same on all its ranks, and drawn at random
	Local      transport.Local       // reaches this rank, and those that share its memory
	Remote     []transport.Transport // reach the others; best first
	Multicast  *multicast.Station    // or nil
	Crowded    bool                  // the host has more ranks than processors
	Algorithms []string              // collective algorithms to prefer wherever they apply
	// Lost, if not nil, hears of the first peer whose absence fails a call. It must not block.
	Lost       func(peer int)
	Unbuffered bool // no send completes before its receive has started
}

// A Channel is a space of messages: a communicator has one for point-to-point calls and
// one for collectives.
type Channel struct {
	ID    uint64       // the same on all of its ranks, and unique among channels
	Peers *group.Group // the peer that each rank names
	Rank  int          // the source that receivers see
	Name  string       // for errors and dumps
	Whole *Channel     // the collective channel of its communicator, unless this is it
	// Incidental is set if the program can do without the peers, whose absence is then not
	// the cause of a later failure.
	Incidental bool

	vetted int32 // Engine.banning, when the channel was last found not to be revoked
	acked  int   // of a whole: how many of Engine.dead its user has acknowledged

	collectives
}

// An Engine is one rank's end of a world.
type Engine struct {
	mu     sys.Lock
	closed error

	Config
	Tools      unsafe.Pointer // the Go front end's *tool.Chain, for calls that have only a request
	window     int            // bytes of eager messages that a peer may have unreceived here
	repayAt    int
	eagerLimit int

	peers          []*peerPage
	sent, received Traffic
	recent         *peer   // the last one looked up
	backlog        []*peer // those with frames waiting for room
	departed       bool    // some peer is gone
	culprit        int32   // 1 + the first peer whose absence failed a call
	dead           []*peer // those that died, in the order that it was learnt

	matcher
	requests     []*request // all that were ever made, by id
	freeRequests *request
	messagePool
	probes    []*request
	doorbell  doorbell
	detached  Pool // sends that nobody will wait for
	announced int  // transfers between their offer and their end

	guestBook
	bans
	agreements
	services   []*Service
	unanswered bool // one of them has work

	interpreter
	memory
	scheduler
	evidence
}

// New starts an engine, which takes over the transports.
func New(cfg Config) *Engine {
	e := &Engine{Config: cfg, peers: make([]*peerPage, (cfg.Size+pageSize-1)/pageSize)}
	e.window = min(max(allWindows/cfg.Size, minWindow), maxWindow)
	e.repayAt = e.window / 4
	e.eagerLimit = min(e.window/4, maxEager)
	if cfg.Unbuffered {
		e.eagerLimit = -1
	}
	e.recent = &peer{id: -1}
	e.growRequests()
	e.startBackground()
	return e
}

func (e *Engine) transports() []transport.Transport {
	return append([]transport.Transport{e.Local}, e.Remote...)
}

// Close waits until the sends that nobody waits for have gone, fails every other pending
// request, and leaves the world.
func (e *Engine) Close() error { return e.shutDown(true) }

// Kill stops the engine as if its process had died.
func (e *Engine) Kill() error { return e.shutDown(false) }

func (e *Engine) shutDown(orderly bool) error {
	e.lock()
	if e.closed != nil || e.leaving && orderly {
		e.unlock()
		return errClosed()
	}
	e.leaving = true
	if orderly {
		e.refuseOffers()
		e.awaitPool(&e.detached)
		e.bequeath()
		e.sayFarewell()
		e.awaitBacklog()
	}
	for e.callouts > 0 {
		e.yield()
	}
	if e.closed != nil { // killed meanwhile
		e.unlock()
		return errClosed()
	}
	e.closed = errClosed()
	e.eachPeer((*peer).forget)
	e.failAll(func(*request) error { return e.closed })
	e.dropRuns()
	e.releaseMemory()
	e.unlock()

	e.stopBackground()
	var errs []error
	for _, t := range e.transports() {
		errs = append(errs, t.Close(orderly))
	}
	return errors.Join(errs...)
}

func (e *Engine) awaitBacklog() {
	if len(e.backlog) > 0 && e.closed == nil {
		e.flushed = e.newRequest(event)
		_ = e.await(context.Background(), e.flushed) // it fails only with its context
		e.flushed = nil
	}
}

func errClosed() error { return fault.New(fault.Session, "the session is closed") }
