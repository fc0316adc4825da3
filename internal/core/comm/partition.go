package comm

import (
	"sync"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// pairings matches partitioned sends with their receives. They match in the order that they
// were made, whatever the order of their starts, and match no other call. So each end counts
// those of a route, and the count names the channel of the pair: matching needs no message.
type pairings struct {
	mu   sync.Mutex
	made map[route]uint64
}

type route struct {
	rank, tag int
	outward   bool
}

// partitionedSpace sets the ids of the pairs' channels apart from others that follow from a communicator's.
const partitionedSpace = 0x7061727469746e73

// pair returns the channel of the next partitioned request on a route.
func (c *Comm) pair(partitions int, way route) (*engine.Channel, error) {
	if err := c.checkSend(way.rank, way.tag); err != nil { // a receive has no wildcards either
		return nil, err
	}
	if partitions < 0 {
		return nil, fault.New(fault.Arg, "the number of partitions is %d", partitions)
	}
	p := &c.pairings
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.made == nil {
		p.made = make(map[route]uint64)
	}
	p.made[way]++
	id := c.ID().With(partitionedSpace).With(p.made[way])
	return &engine.Channel{ID: uint64(id) &^ 1, Peers: c.messages.Peers, Rank: c.Rank(), Name: c.Name(), Whole: &c.Collectives}, nil
}

// PsendInit returns a partitioned send of the whole buffer.
func (c *Comm) PsendInit(buf datatype.Buffer, partitions, to, tag int) (engine.Handle, error) {
	ch, err := c.pair(partitions, route{to, tag, true})
	if err != nil {
		return engine.Handle{}, err
	}
	return c.Engine.PsendInit(ch, buf, partitions, to, tag), nil
}

// PrecvInit returns a partitioned receive of the whole buffer.
func (c *Comm) PrecvInit(buf datatype.Buffer, partitions, from, tag int) (engine.Handle, error) {
	ch, err := c.pair(partitions, route{from, tag, false})
	if err != nil {
		return engine.Handle{}, err
	}
	return c.Engine.PrecvInit(ch, buf, partitions, from, tag), nil
}
