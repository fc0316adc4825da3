package handler

import (
	"cmp"
	"strings"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/derive"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// made returns the outcome of a constructor that gives no hints.
func (c *Comm) made(core *comm.Comm, err error) (*Comm, error) { return c.child(core, nil), err }

func mpiCommCompare(a, b *Comm) (int, error) { return int(derive.Compare(a.Comm, b.Comm)), nil }
func mpiCommGroup(c *Comm) (*Group, error)   { return newGroup(c.session, c.Local), nil }
func mpiCommTestInter(c *Comm) (bool, error) { return c.Remote != nil, nil }

func mpiCommRemoteGroup(c *Comm) (*Group, error) {
	if c.Remote == nil {
		return nil, fault.New(fault.Comm, "only an intercommunicator has a remote group")
	}
	return newGroup(c.session, c.Remote), nil
}

func mpiCommRemoteSize(c *Comm) (int, error) {
	_, err := mpiCommRemoteGroup(c)
	return c.Peers(), err
}

func mpiCommDup(c *Comm) (*Comm, error) { return mpiCommDupWithInfo(c, nil) }

func mpiCommDupWithInfo(c *Comm, in *Info) (*Comm, error) {
	core, err := derive.Dup(c.Comm)
	if err != nil {
		return nil, err
	}
	return c.duplicate(core, in.hints())
}

func mpiCommIdup(c *Comm) (*Comm, *Request, error) { return mpiCommIdupWithInfo(c, nil) }

// mpiCommIdupWithInfo is complete at once, since a duplicate needs no message.
func mpiCommIdupWithInfo(c *Comm, in *Info) (*Comm, *Request, error) {
	dup, err := mpiCommDupWithInfo(c, in)
	return dup, newRequest(c, engine.Done()), err
}

func mpiCommCreate(c *Comm, g *Group) (*Comm, error) {
	return c.made(derive.Create(forever, c.Comm, g.Group))
}

func mpiCommCreateGroup(c *Comm, g *Group, tag int) (*Comm, error) {
	return c.made(derive.CreateGroup(forever, c.Comm, g.Group, tag))
}

func mpiCommSplit(c *Comm, color, key int) (*Comm, error) {
	return c.made(derive.Split(forever, c.Comm, color, key))
}

// The only piece of hardware that splits know is the host.
const (
	resourceKey  = "mpi_hw_resource_type"
	sharedMemory = "mpi_shared_memory"
)

func mpiCommSplitType(c *Comm, splitType, key int, in *Info) (*Comm, error) {
	color := comm.Undefined
	switch splitType {
	case stdUndefined:
	case stdCommTypeShared:
		color = derive.MemoryColor(c.Comm)
	case stdCommTypeHwUnguided:
		color = derive.HostColor(c.Comm)
	case stdCommTypeHwGuided, stdCommTypeResourceGuided:
		resource, _ := in.hints().Get(resourceKey)
		set, _ := in.hints().Get("mpi_pset_name")
		switch bySet := splitType == stdCommTypeResourceGuided; {
		case resource == sharedMemory:
			color = derive.MemoryColor(c.Comm)
		case strings.EqualFold(strings.TrimPrefix(resource, "hwloc://"), "machine"):
			color = derive.HostColor(c.Comm)
		case bySet && strings.EqualFold(set, "mpi://WORLD"):
			color = 0
		case bySet && strings.EqualFold(set, "mpi://SELF"):
			color = c.Rank()
		}
	default:
		return nil, fault.New(fault.Arg, "split_type is %d", splitType)
	}
	part, err := mpiCommSplit(c, color, key)
	if part == nil || splitType != stdCommTypeHwUnguided {
		return part, err
	}
	if part.Size() == c.Size() { // an unguided split gives only a strict subset
		return nil, part.Close()
	}
	if in != nil {
		err = in.Set(resourceKey, sharedMemory)
	}
	return part, cmp.Or(err, part.hints.Set(resourceKey, sharedMemory))
}

func mpiIntercommCreate(local *Comm, leader int, peer *Comm, remoteLeader, tag int) (*Comm, error) {
	var bridge *comm.Comm
	if peer != nil {
		bridge = peer.Comm
	}
	return local.made(derive.Intercomm(forever, local.Comm, leader, bridge, remoteLeader, tag))
}

func mpiIntercommMerge(c *Comm, high bool) (*Comm, error) {
	return c.made(derive.Merge(forever, c.Comm, high))
}

func mpiCommCreateFromGroup(g *Group, tag string, in *Info, h *Errhandler) (*Comm, error) {
	return g.fromScratch(in, h, func(p *comm.Process) (*comm.Comm, error) {
		return derive.FromGroup(forever, p, g.Group, tag)
	})
}

func mpiIntercommCreateFromGroups(local *Group, leader int, remote *Group, remoteLeader int, tag string, in *Info, h *Errhandler) (*Comm, error) {
	switch remote {
	case &emptyGroup: // the standard makes the call local
		return nil, nil
	case nil: // only the leader needs one
		remote = &emptyGroup
	}
	return local.fromScratch(in, h, func(p *comm.Process) (*comm.Comm, error) {
		return derive.IntercommFromGroups(forever, p, local.Group, leader, remote.Group, remoteLeader, tag)
	})
}

// fromScratch makes a communicator that has no parent.
func (g *Group) fromScratch(in *Info, h *Errhandler, construct func(*comm.Process) (*comm.Comm, error)) (*Comm, error) {
	session, err := g.session.membership()
	if err != nil {
		return nil, err
	}
	core, err := construct(&session.Process)
	if err != nil {
		return nil, err
	}
	return newComm(g.session, core, in.hints(), h)
}
