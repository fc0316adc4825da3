package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// Barrier returns once every rank has called it.
func (c *Comm) Barrier(ctx context.Context) error {
	if c.session.tools != nil {
		return c.observeCollective(ctx, "Barrier", &coll.Call{Kind: plan.Barrier}, 0)
	}
	return c.core.Fail("Barrier", coll.Do(ctx, c.core, &coll.Call{Kind: plan.Barrier}))
}

// Ibarrier starts a [Comm.Barrier].
func (c *Comm) Ibarrier() Request {
	h, err := coll.Start(c.core, &coll.Call{Kind: plan.Barrier})
	return c.request("Ibarrier", h, err)
}

// BarrierInit returns a persistent [Comm.Barrier].
func (c *Comm) BarrierInit() (Request, error) {
	h, err := coll.Init(c.core, &coll.Call{Kind: plan.Barrier})
	return Request{h}, c.core.Fail("BarrierInit", err)
}
