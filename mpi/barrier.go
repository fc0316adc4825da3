package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// Barrier returns once every rank has called it.
func (c *Comm) Barrier(ctx context.Context) error {
	return c.core.Fail("Barrier", coll.Do(ctx, c.core, &coll.Call{Kind: plan.Barrier}))
}
