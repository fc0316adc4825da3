package mpi

import (
	"context"
	"math"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
)

// BcastValue returns the root's v on every rank.
func BcastValue[T any](ctx context.Context, c *Comm, v T, root int) (T, error) {
	err := withValue(func(cell []T) error {
		cell[0] = v
		err := c.run(ctx, "BcastValue", movement(new(call), plan.Bcast, cell, nil, root))
		v = cell[0]
		return err
	})
	return v, err
}

// AllreduceValue returns the combination of every rank's v; see [Allreduce].
func AllreduceValue[T any](ctx context.Context, c *Comm, v T, op Op[T]) (T, error) {
	return reduceValue(ctx, c, "AllreduceValue", plan.Allreduce, v, op, 0, true)
}

// ReduceValue returns the combination of every rank's v on the root, and zero on the others.
func ReduceValue[T any](ctx context.Context, c *Comm, v T, op Op[T], root int) (T, error) {
	return reduceValue(ctx, c, "ReduceValue", plan.Rooted, v, op, root, c.isRoot(root))
}

// ScanValue returns the combination of the v of the ranks up to and including this one.
func ScanValue[T any](ctx context.Context, c *Comm, v T, op Op[T]) (T, error) {
	return reduceValue(ctx, c, "ScanValue", plan.Scan, v, op, 0, true)
}

// ExscanValue returns the combination of the v of the ranks below this one, and zero on
// rank 0. With [Sum], it turns each rank's count into its offset.
func ExscanValue[T any](ctx context.Context, c *Comm, v T, op Op[T]) (T, error) {
	return reduceValue(ctx, c, "ExscanValue", plan.Exscan, v, op, 0, c.Rank() > 0)
}

func reduceValue[T any](ctx context.Context, c *Comm, name string, kind plan.Kind, v T, op Op[T], root int, wanted bool) (result T, err error) {
	err = withValue(func(src []T) error {
		src[0] = v
		into := func(dst []T) error {
			err := c.run(ctx, name, reduction(new(call), kind, dst, src, op, root))
			if err == nil && wanted {
				result = dst[0]
			}
			return err
		}
		if c.core.Remote != nil { // which cannot work in place
			return withValue(into)
		}
		return into(src)
	})
	return result, err
}

func (c *Comm) isRoot(root int) bool { return root == Root || root == c.Rank() && c.core.Remote == nil }

// GatherValue returns every rank's v in a new slice on the root, and nil on the others.
func GatherValue[T any](ctx context.Context, c *Comm, v T, root int) ([]T, error) {
	return gatherValue(ctx, c, "GatherValue", plan.Gather, v, root)
}

// AllgatherValue returns every rank's v, in a new slice.
func AllgatherValue[T any](ctx context.Context, c *Comm, v T) ([]T, error) {
	return gatherValue(ctx, c, "AllgatherValue", plan.Allgather, v, 0)
}

func gatherValue[T any](ctx context.Context, c *Comm, name string, kind plan.Kind, v T, root int) (all []T, err error) {
	if kind == plan.Allgather || c.isRoot(root) {
		all = make([]T, c.core.Peers())
	}
	err = withValue(func(src []T) error {
		src[0] = v
		return c.run(ctx, name, movement(new(call), kind, all, src, root))
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// GatherAlloc is a [Gatherv] that finds its own counts. On the root it returns every rank's
// src, end to end in a new slice, and the length of each; on the others, nil.
func GatherAlloc[T any](ctx context.Context, c *Comm, src []T, root int) (all []T, counts []int, err error) {
	return gatherAlloc(ctx, c, "GatherAlloc", plan.Gather, plan.Gatherv, src, root)
}

// AllgatherAlloc is [GatherAlloc] with a result on every rank.
func AllgatherAlloc[T any](ctx context.Context, c *Comm, src []T) (all []T, counts []int, err error) {
	return gatherAlloc(ctx, c, "AllgatherAlloc", plan.Allgather, plan.Allgatherv, src, 0)
}

func gatherAlloc[T any](ctx context.Context, c *Comm, name string, ofCounts, ofData plan.Kind, src []T, root int) (all []T, counts []int, err error) {
	if counts, err = gatherValue(ctx, c, name, ofCounts, len(src), root); err != nil {
		return nil, nil, err
	}
	if counts != nil {
		total := 0
		for rank, count := range counts {
			if count < 0 || count > math.MaxInt-total {
				return nil, nil, c.core.Fail(name, fault.New(fault.Count, "rank %d gives %d elements, after %d from the others", rank, count, total))
			}
			total += count
		}
		all = make([]T, total)
	}
	if err := c.run(ctx, name, movement(new(call), ofData, all, src, root).into(Layout{Counts: counts})); err != nil {
		return nil, nil, err
	}
	return all, counts, nil
}
