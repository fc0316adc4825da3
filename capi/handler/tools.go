package handler

import (
	"sync/atomic"
	"unsafe"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/core/observe"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/tool"
)

// Tools holds more Go tools for TUTTI_TOOLS to name. A file that is added to capi/libtutti
// sets it in an init function.
var Tools map[string]tool.Tool

// chain is the Go tools of the membership, or nil.
var chain atomic.Pointer[tool.Chain]

// chooseTools returns the listed tools that are not C's.
func chooseTools() ([]tool.Tool, error) {
	if library.ToolsProblem != 0 {
		return nil, fault.New(fault.Arg, "%s", address(library.ToolsProblem).text())
	}
	return tool.Choose(setting.Tools{
		ToolNames:   setting.ToolList(address(library.GoTools).text()),
		ProfileFile: bridge.Getenv("TUTTI_PROFILE"), TraceFile: bridge.Getenv("TUTTI_TRACE"),
	}, Tools)
}

// An outline gives the positions of a function's arguments, from 1; 0 means none.
type outline struct {
	comm, peer, count, datatype, root, request uint8 // the tag follows the peer, and the count the buffer
	sends, uniform                             bool
	collective                                 string
}

// observe passes the call through the Go tools.
func (c *call) observe(tools *tool.Chain) error {
	length := 0
	for *(*byte)(address(c.Name + uintptr(length)).pointer()) != 0 {
		length++
	}
	o := &outlines[c.Chapter][c.Index]
	f := observe.Frame{Name: unsafe.String((*byte)(address(c.Name).pointer()), length), Sends: o.sends, Peer: -1, Site: c.Caller}
	f.Do = func() error {
		err := chapters[c.Chapter][c.Index](c)
		if err == nil && o.request > 0 {
			f.Request = requests.find(c.address(int(o.request - 1)).get(abi.handleWidth)).core
		}
		return err
	}
	if c.form() == blocking {
		f.Collective, f.Uniform, f.Root = o.collective, o.uniform, -1
		if o.root > 0 {
			f.Root = c.Args[o.root-1]
		}
	}
	var on *Comm
	if o.comm > 0 {
		if on = comms.find(c.Args[o.comm-1]); on != nil {
			f.Comm = on.Comm
		}
	}
	if o.peer > 0 && c.Args[o.peer-1] >= 0 {
		f.Peer, f.Tag = c.Args[o.peer-1], c.Args[o.peer]
	}
	if o.count > 0 {
		if t := types.find(c.Args[o.datatype-1]); t != nil && uint(c.Args[o.count-1]) < t.countLimit {
			f.Bytes = c.Args[o.count-1] * t.Size()
			if start, err := c.address(int(o.count-2)).buffer(false, ""); err == nil && o.peer > 0 || o.uniform {
				f.Buffer = datatype.Buffer{Ptr: start, Count: c.Args[o.count-1], Type: t.Type}
			}
		}
	}
	err := tools.Run(&f)
	if err != nil && on != nil {
		return blame(on, err)
	}
	return err
}
