package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/core/derive"
)

// Revoke makes every pending and later call on the communicator fail with [ErrRevoked], on
// all its ranks, so that none stays waiting for a rank that has turned to recovery. Any one
// rank calls it, and it does not wait. Transfers that have begun run to their end, and the
// methods Agree, Shrink, Failed and AckFailed go on working.
func (c *Comm) Revoke() error { return c.core.Fail("Revoke", c.core.Revoke()) }

// Revoked reports whether this rank has heard of a [Comm.Revoke].
func (c *Comm) Revoked() bool { return c.core.Revoked() }

// Agree returns the bitwise AND of the flags of all living ranks, whoever dies meanwhile;
// in an intercommunicator, of the remote ones. If a rank has failed that not all had
// acknowledged before the call, the result comes with [ErrProcFailed]. Every rank gets the
// same result and the same class of error.
//
// If ctx ends first, this rank's flag still counts and the others still agree.
func (c *Comm) Agree(ctx context.Context, flag uint64) (uint64, error) {
	flag, err := derive.Agree(ctx, c.core, flag)
	return flag, c.core.Fail("Agree", err)
}

// Shrink returns a communicator of the ranks that have not failed, in their order. All of
// those call it, and get the same members. One that dies during the call may be among them.
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	core, err := derive.Shrink(ctx, c.core)
	return c.made("Shrink", core, err)
}

// Failed returns the ranks that this one knows to have failed, in the order that it learnt
// it. After [Comm.Agree] or [Comm.Shrink] it holds all that took no part in that call.
func (c *Comm) Failed() (Group, error) {
	failed, _, err := c.core.Failures(0)
	return Group{failed, c.session}, c.core.Fail("Failed", err)
}

// AckFailed acknowledges the first n ranks of [Comm.Failed], or all if there are fewer, and
// returns how many are now acknowledged. Those no longer fail receives from [AnySource],
// nor [Comm.Agree].
func (c *Comm) AckFailed(n int) (int, error) {
	_, acknowledged, err := c.core.Failures(n)
	return acknowledged, c.core.Fail("AckFailed", err)
}
