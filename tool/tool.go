// Package tool lets Go code wrap a rank's MPI calls, as middleware wraps HTTP requests.
package tool

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/internal/core/observe"
	"github.com/tutti-mpi/tutti/internal/core/session"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/inspect"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/sys"
)

// A Tool is called once, as a rank starts, and returns the handler that wraps next.
type Tool func(r *Rank, next Handler) Handler

// A Handler serves a call, by passing it to the next one on the same goroutine, or by
// returning an error. Handlers run concurrently if the program's calls do.
type Handler func(Call) error

// A Call is one MPI call. It lives on the caller's stack: keep what its methods return,
// never the Call.
type Call struct{ f *observe.Frame }

// Name is as the program knows it: "Send" in Go, "MPI_Send" in C.
func (c Call) Name() string { return c.f.Name }

// Comm returns the name of the communicator, or "".
func (c Call) Comm() string {
	if c.f.Comm == nil {
		return ""
	}
	return c.f.Comm.Name()
}

// Peer returns the rank in the world that a point-to-point call names, or -1.
func (c Call) Peer() int {
	on := c.f.Comm
	if on == nil || uint(c.f.Peer) >= uint(on.Peers()) {
		return -1
	}
	peers := on.Local
	if on.Remote != nil {
		peers = on.Remote
	}
	if peer := peers.Peer(c.f.Peer); peer < on.Engine.Size {
		return peer
	}
	return -1
}

// Sends reports whether the call starts a point-to-point message.
func (c Call) Sends() bool { return c.f.Sends }

// Bytes is the size of the send buffer, or else of the receive buffer.
func (c Call) Bytes() int { return c.f.Bytes }

// A Rank is the session that a chain of tools serves.
type Rank struct {
	core    *session.Session
	locate  func(uintptr) inspect.Site // nil in a Go program
	closers []func() error
	pcs     [512]atomic.Uintptr // return addresses, doubled, plus 1 if in package mpi
}

// Rank returns the rank in the world.
func (r *Rank) Rank() int { return r.core.World.Rank() }

// Size returns the size of the world.
func (r *Rank) Size() int { return r.core.World.Size() }

// OnClose has f run as the session closes. Call it while the tool starts.
func (r *Rank) OnClose(f func() error) { r.closers = append(r.closers, f) }

const frontEnd = "github.com/tutti-mpi/tutti/mpi."

// Site returns the address to which a call in progress returns, in the program.
func (r *Rank) Site(c Call) uintptr {
	if r.locate != nil {
		return c.f.Site
	}
	entered := false
	for pc := range sys.Returns {
		slot := &r.pcs[(pc^pc>>9)%uintptr(len(r.pcs))]
		known := slot.Load()
		if known>>1 != pc {
			known = classify(pc)
			slot.Store(known)
		}
		if known&1 != 0 {
			entered = true
		} else if entered {
			return pc
		}
	}
	return 0
}

func classify(pc uintptr) uintptr {
	if f := runtime.FuncForPC(pc - 1); f != nil && strings.HasPrefix(runtime.FuncForPC(f.Entry()).Name(), frontEnd) {
		return pc<<1 | 1
	}
	return pc << 1
}

// Where describes an address that Site returned.
func (r *Rank) Where(site uintptr) string { return r.place(site).String() }

func (r *Rank) place(site uintptr) inspect.Site {
	if r.locate != nil {
		return r.locate(site)
	}
	for frames := runtime.CallersFrames([]uintptr{site, 0}); ; { // package mpi may be inlined there
		if f, more := frames.Next(); !more || !strings.HasPrefix(f.Function, frontEnd) {
			return inspect.Site{Function: f.Function, File: f.File, Line: f.Line}
		}
	}
}

// A Chain is a rank's tools. It is for Tutti's front ends.
type Chain struct {
	first  Handler
	rank   Rank
	closed atomic.Bool
}

// Choose returns the tools that the settings name. It is for Tutti's front ends.
func Choose(s setting.Tools, own map[string]Tool) (tools []Tool, err error) {
	names := slices.Clone(s.ToolNames)
	if s.ProfileFile != "" && !slices.Contains(names, "profile") {
		names = append(names, "profile")
	}
	if s.TraceFile != "" && !slices.Contains(names, "trace") {
		names = append(names, "trace")
	}
	for _, name := range names {
		switch {
		case own[name] != nil:
			tools = append(tools, own[name])
		case name == "profile":
			tools = append(tools, Profile(s.ProfileFile))
		case name == "trace":
			tools = append(tools, Trace(s.TraceFile))
		case name == "check":
			tools = append(tools, Check)
		default:
			return nil, fault.New(fault.Arg, "the tool %q is listed, but never registered; Tutti has profile, trace and check", name)
		}
	}
	return tools, nil
}

// NewChain starts tools, outermost first. With none it returns nil.
func NewChain(core *session.Session, tools []Tool, locate func(uintptr) inspect.Site) *Chain {
	if len(tools) == 0 {
		return nil
	}
	c := &Chain{first: func(call Call) error { return call.f.Do() }}
	c.rank.core, c.rank.locate = core, locate
	for _, t := range slices.Backward(tools) {
		c.first = t(&c.rank, c.first)
	}
	return c
}

// Run passes a call through the tools.
func (c *Chain) Run(f *observe.Frame) error { return c.first(Call{f.Hidden()}) }

// Close ends the tools, once. The chain may be nil.
func (c *Chain) Close() (err error) {
	if c != nil && !c.closed.Swap(true) {
		for _, f := range slices.Backward(c.rank.closers) {
			err = errors.Join(err, f())
		}
	}
	return err
}
