package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/plan"
)

// Reduce combines the ranks' src, element by element, into the root's dst. Other ranks
// ignore dst. Equal slices mean in place.
func Reduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T], root int) error {
	return c.run(ctx, "Reduce", reduction(new(call), plan.Rooted, dst, src, op, root))
}

// Ireduce starts a [Reduce].
func Ireduce[T any](c *Comm, dst, src []T, op Op[T], root int) Request {
	return c.start("Ireduce", reduction(new(call), plan.Rooted, dst, src, op, root))
}

// ReduceInit returns a persistent [Reduce].
func ReduceInit[T any](c *Comm, dst, src []T, op Op[T], root int) (Request, error) {
	return c.persist("ReduceInit", reduction(new(call), plan.Rooted, dst, src, op, root))
}

// Allreduce combines the ranks' src, element by element, into every rank's dst. Equal slices
// mean in place.
//
// All ranks get the same bits, and get them again from the same data on the same layout of
// ranks and hosts.
func Allreduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return c.run(ctx, "Allreduce", reduction(new(call), plan.Allreduce, dst, src, op, 0))
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return c.start("Iallreduce", reduction(new(call), plan.Allreduce, dst, src, op, 0))
}

// AllreduceInit returns a persistent [Allreduce].
func AllreduceInit[T any](c *Comm, dst, src []T, op Op[T]) (Request, error) {
	return c.persist("AllreduceInit", reduction(new(call), plan.Allreduce, dst, src, op, 0))
}

// ReduceScatterBlock combines the ranks' src, cuts the result into equal blocks, and gives
// one to each rank's dst. A rank works in place if its dst is src, or the start of src; the
// result is then at the start.
func ReduceScatterBlock[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return c.run(ctx, "ReduceScatterBlock", reduction(new(call), plan.ReduceScatterBlock, dst, src, op, 0))
}

// IreduceScatterBlock starts a [ReduceScatterBlock].
func IreduceScatterBlock[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return c.start("IreduceScatterBlock", reduction(new(call), plan.ReduceScatterBlock, dst, src, op, 0))
}

// ReduceScatterBlockInit returns a persistent [ReduceScatterBlock].
func ReduceScatterBlockInit[T any](c *Comm, dst, src []T, op Op[T]) (Request, error) {
	return c.persist("ReduceScatterBlockInit", reduction(new(call), plan.ReduceScatterBlock, dst, src, op, 0))
}

// ReduceScatter is [ReduceScatterBlock] with counts[i] elements for rank i. All ranks give
// the same counts, which add up to the length of src.
func ReduceScatter[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, op Op[T]) error {
	return c.run(ctx, "ReduceScatter", reduction(new(call), plan.ReduceScatter, dst, src, op, 0).into(Layout{Counts: counts}))
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](c *Comm, dst, src []T, counts []int, op Op[T]) Request {
	return c.start("IreduceScatter", reduction(new(call), plan.ReduceScatter, dst, src, op, 0).into(Layout{Counts: counts}))
}

// ReduceScatterInit returns a persistent [ReduceScatter].
func ReduceScatterInit[T any](c *Comm, dst, src []T, counts []int, op Op[T]) (Request, error) {
	return c.persist("ReduceScatterInit", reduction(new(call), plan.ReduceScatter, dst, src, op, 0).into(Layout{Counts: counts}))
}

// Scan gives each rank's dst the combination of the src of the ranks up to and including it.
// Equal slices mean in place.
func Scan[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return c.run(ctx, "Scan", reduction(new(call), plan.Scan, dst, src, op, 0))
}

// Iscan starts a [Scan].
func Iscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return c.start("Iscan", reduction(new(call), plan.Scan, dst, src, op, 0))
}

// ScanInit returns a persistent [Scan].
func ScanInit[T any](c *Comm, dst, src []T, op Op[T]) (Request, error) {
	return c.persist("ScanInit", reduction(new(call), plan.Scan, dst, src, op, 0))
}

// Exscan is [Scan] without the rank's own src. It leaves the dst of rank 0 alone.
func Exscan[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return c.run(ctx, "Exscan", reduction(new(call), plan.Exscan, dst, src, op, 0))
}

// Iexscan starts an [Exscan].
func Iexscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return c.start("Iexscan", reduction(new(call), plan.Exscan, dst, src, op, 0))
}

// ExscanInit returns a persistent [Exscan].
func ExscanInit[T any](c *Comm, dst, src []T, op Op[T]) (Request, error) {
	return c.persist("ExscanInit", reduction(new(call), plan.Exscan, dst, src, op, 0))
}
