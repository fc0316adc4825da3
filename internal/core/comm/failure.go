package comm

import (
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
)

// Revoke makes the communicator's pending and later operations fail, on all its ranks.
func (c *Comm) Revoke() error {
	if err := c.Check(); err != nil {
		return err
	}
	return c.Engine.Revoke(&c.Collectives)
}

// Serve makes a new, private communicator fail when its master is revoked, unless that is nil.
func (c *Comm) Serve(master *Comm) {
	if master != nil {
		c.messages.Whole, c.Collectives.Whole = &master.Collectives, &master.Collectives
	}
}

// Revoked reports whether this rank has heard of a Revoke.
func (c *Comm) Revoked() bool { return c.Engine.Revoked(&c.Collectives) }

// Failures returns the ranks of both groups that this one knows to have failed, in the
// order that it learnt it, and how many of the first are acknowledged. Before that it
// acknowledges the first n.
func (c *Comm) Failures(n int) (failed *group.Group, acknowledged int, err error) {
	if n < 0 {
		return nil, 0, fault.New(fault.Arg, "%d failures cannot be acknowledged", n)
	}
	if err := c.Check(); err != nil {
		return nil, 0, err
	}
	peers, acknowledged := c.Engine.Failures(&c.Collectives, n)
	return group.Of(peers), acknowledged, nil
}
