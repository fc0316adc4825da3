// Package coll turns a collective call into a job for the engine: it checks the
// arguments, works out the shape, and packs scattered buffers.
package coll

import (
	"context"
	"math"
	"math/bits"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/reduce"
)

// A Call is the arguments of a collective, as the standard has them: the Count of a buffer
// with a block for each rank is that of one block. Buffers that the standard ignores on
// this rank are ignored. Bcast uses Recv. A reduction gives Count and Type in both
// buffers, even in one that it ignores.
type Call struct {
	Kind       plan.Kind
	InPlace    bool // in place of Send, or in Scatter and Scatterv of Recv
	Root       int
	Send, Recv datatype.Buffer
	Op         *reduce.Kernel
	// The vectors replace Count in the vector forms. ReduceScatter has only RecvV.Counts.
	// Neighbor treats a buffer that has no vector as equal blocks. They are not kept.
	SendV, RecvV *Vector
}

// Do runs a collective to its end.
func Do(ctx context.Context, c *comm.Comm, call *Call) error {
	var job engine.Job
	v, err := prepare(c, call, &job, false)
	if err == nil {
		err = c.Engine.Collective(ctx, &c.Collectives, &job)
	}
	v.release()
	return err
}

// Start starts a collective.
func Start(c *comm.Comm, call *Call) (h engine.Handle, err error) {
	var job engine.Job
	v, err := prepare(c, call, &job, false)
	if err == nil {
		h = c.Engine.StartCollective(&c.Collectives, &job)
	}
	v.release()
	return h, err
}

// Init returns a persistent collective.
func Init(c *comm.Comm, call *Call) (h engine.Handle, err error) {
	var job engine.Job
	v, err := prepare(c, call, &job, true)
	if err == nil {
		own := &engine.Channel{ID: uint64(c.NextID()), Peers: c.Collectives.Peers, Rank: c.Rank(), Name: c.Name(), Whole: &c.Collectives}
		h = c.Engine.CollectiveInit(own, &job)
	}
	v.release()
	return h, err
}

// prepare fills in the job. The vectors that it returns, if any, hold the job's Blocks.
func prepare(c *comm.Comm, call *Call, job *engine.Job, persistent bool) (*vectors, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	s := &job.Shape
	s.Kind, s.Rank, s.Size = call.Kind, c.Rank(), c.Size()
	s.Shared, s.Crowded = c.Shared, c.Shared && c.Engine.Crowded
	if c.Remote != nil {
		if err := spanGroups(c, call, s); err != nil {
			return nil, err
		}
	} else if !c.Shared {
		s.Hosts = c.Hosts()
	}
	if call.Kind == plan.Barrier {
		return nil, nil
	}
	sends, receives, err := count(c, call, s)
	if err != nil {
		return nil, err
	}
	if call.Op != nil {
		job.Kernel, s.Unit, s.Commutative = call.Op, call.Op.Unit, call.Op.Commutative
	}
	if s.Kind.Irregular() {
		return prepareVectors(c, call, job, sends, receives, persistent)
	}

	send, recv := call.Send, call.Recv
	if sends > 0 {
		if s.Bytes = send.Len(); receives > 0 && recv.Len() != s.Bytes {
			return nil, mismatch(s.Bytes, recv.Len())
		}
	} else if receives > 0 {
		s.Bytes = recv.Len()
	}
	if high, total := bits.Mul(uint(s.Bytes), uint(sends|receives)); high != 0 || total > math.MaxInt {
		return nil, fault.New(fault.Count, "%d blocks of %d bytes overflow", max(sends, receives), s.Bytes)
	}
	send.Count *= sends
	recv.Count *= receives
	bind(job, send, recv, persistent)
	return nil, nil
}

func mismatch(sent, received int) error {
	class := fault.Count
	if sent > received {
		class = fault.Truncate
	}
	return fault.New(class, "this rank sends blocks of %d bytes and receives blocks of %d", sent, received)
}

// spanGroups completes the shape for an intercommunicator.
func spanGroups(c *comm.Comm, call *Call, s *plan.Shape) error {
	s.Remote, s.First = c.Remote.Size(), c.First
	switch s.Kind {
	case plan.Scan, plan.Exscan, plan.Neighbor:
		return fault.New(fault.Comm, "an intercommunicator has no such collective")
	case plan.Allgather:
		s.Kind = plan.Allgatherv
	case plan.Alltoall:
		s.Kind = plan.Alltoallv
	}
	if call.InPlace {
		return fault.New(fault.Buffer, "a collective of an intercommunicator cannot work in place")
	}
	return nil
}

// Blocks returns how many blocks this rank's send and receive buffers hold; none, if the
// standard ignores the buffer. Only the call's Kind, Root and InPlace need be set.
func Blocks(c *comm.Comm, call *Call) (sends, receives int, err error) {
	s := plan.Shape{Rank: c.Rank(), Size: c.Size()}
	if c.Remote != nil {
		s.Remote = c.Remote.Size()
	}
	return count(c, call, &s)
}

// count is Blocks, and also sets the shape's Root and InPlace.
func count(c *comm.Comm, call *Call, s *plan.Shape) (sends, receives int, err error) {
	s.InPlace = call.InPlace
	switch call.Kind {
	case plan.Allreduce, plan.Scan:
		sends, receives = 1, 1
	case plan.Exscan:
		if sends = 1; s.Rank > 0 || s.InPlace {
			receives = 1
		}
	case plan.Allgather, plan.Allgatherv:
		sends, receives = 1, c.Peers()
	case plan.Alltoall, plan.Alltoallv:
		sends, receives = c.Peers(), c.Peers()
	case plan.ReduceScatterBlock, plan.ReduceScatter:
		if sends, receives = s.Size, 1; s.InPlace {
			receives = s.Size
		}
	case plan.Neighbor:
		if s.InPlace {
			return 0, 0, fault.New(fault.Buffer, "a neighbourhood collective cannot work in place")
		}
		if c.Neighbors == nil {
			return 0, 0, fault.New(fault.Topology, "the communicator has no topology")
		}
		sends, receives = len(c.Neighbors.To), len(c.Neighbors.From)
	default:
		return countRooted(c, call, s)
	}
	if s.InPlace {
		sends = 0
	}
	return sends, receives, nil
}

func countRooted(c *comm.Comm, call *Call, s *plan.Shape) (sends, receives int, err error) {
	// The root has a buffer of many blocks, and the others have one of their own.
	many, own := 0, 1
	switch root := call.Root; {
	case s.Remote > 0 && root == comm.Root:
		s.Root, many, own = s.Rank, s.Remote, 0
	case s.Remote > 0 && root == comm.ProcNull:
		s.Root = plan.Idle
		return 0, 0, nil
	case root < 0 || root >= c.Peers():
		return 0, 0, fault.New(fault.Root, "root %d is not between 0 and %d", root, c.Peers()-1)
	case s.Remote > 0:
		s.Root = s.Size + root
	case root == s.Rank:
		if s.Root, many = root, s.Size; s.InPlace {
			own = 0
		}
	case s.InPlace:
		return 0, 0, fault.New(fault.Buffer, "only the root, rank %d, can work in place", root)
	default:
		s.Root = root
	}
	switch call.Kind {
	case plan.Bcast:
		return 0, 1, nil
	case plan.Rooted:
		return own, min(many, 1), nil
	case plan.Scatter, plan.Scatterv:
		return many, own, nil
	default:
		return own, many, nil
	}
}
