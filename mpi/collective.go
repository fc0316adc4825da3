package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/plan"
)

// Bcast copies the root's buf to that of every other rank. All have the same length.
func Bcast[T any](ctx context.Context, c *Comm, buf []T, root int) error {
	return c.run(ctx, "Bcast", movement(new(call), plan.Bcast, buf, nil, root))
}

// Ibcast starts a [Bcast].
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	return c.start("Ibcast", movement(new(call), plan.Bcast, buf, nil, root))
}

// BcastInit returns a persistent [Bcast].
func BcastInit[T any](c *Comm, buf []T, root int) (Request, error) {
	return c.persist("BcastInit", movement(new(call), plan.Bcast, buf, nil, root))
}

// Gather collects every rank's src in the root's dst, in the order of the ranks. Other ranks
// ignore dst. The root works in place if its src is dst, or its own block of dst.
func Gather[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	return c.run(ctx, "Gather", movement(new(call), plan.Gather, dst, src, root))
}

// Igather starts a [Gather].
func Igather[T any](c *Comm, dst, src []T, root int) Request {
	return c.start("Igather", movement(new(call), plan.Gather, dst, src, root))
}

// GatherInit returns a persistent [Gather].
func GatherInit[T any](c *Comm, dst, src []T, root int) (Request, error) {
	return c.persist("GatherInit", movement(new(call), plan.Gather, dst, src, root))
}

// Gatherv is [Gather] for blocks of different lengths. Only the root uses the layout of dst,
// and each count must be the length of that rank's src. [GatherAlloc] finds the counts
// itself.
func Gatherv[T any](ctx context.Context, c *Comm, dst []T, in Layout, src []T, root int) error {
	return c.run(ctx, "Gatherv", movement(new(call), plan.Gatherv, dst, src, root).into(in))
}

// Igatherv starts a [Gatherv].
func Igatherv[T any](c *Comm, dst []T, in Layout, src []T, root int) Request {
	return c.start("Igatherv", movement(new(call), plan.Gatherv, dst, src, root).into(in))
}

// GathervInit returns a persistent [Gatherv].
func GathervInit[T any](c *Comm, dst []T, in Layout, src []T, root int) (Request, error) {
	return c.persist("GathervInit", movement(new(call), plan.Gatherv, dst, src, root).into(in))
}

// Scatter cuts the root's src into equal blocks, and gives one to each rank's dst. Other
// ranks ignore src. The root works in place if its dst is src, or its own block of src.
func Scatter[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	return c.run(ctx, "Scatter", movement(new(call), plan.Scatter, dst, src, root))
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *Comm, dst, src []T, root int) Request {
	return c.start("Iscatter", movement(new(call), plan.Scatter, dst, src, root))
}

// ScatterInit returns a persistent [Scatter].
func ScatterInit[T any](c *Comm, dst, src []T, root int) (Request, error) {
	return c.persist("ScatterInit", movement(new(call), plan.Scatter, dst, src, root))
}

// Scatterv is [Scatter] for blocks of different lengths. Only the root uses the layout of
// src, and each count must be the length of that rank's dst.
func Scatterv[T any](ctx context.Context, c *Comm, dst, src []T, out Layout, root int) error {
	return c.run(ctx, "Scatterv", movement(new(call), plan.Scatterv, dst, src, root).from(out))
}

// Iscatterv starts a [Scatterv].
func Iscatterv[T any](c *Comm, dst, src []T, out Layout, root int) Request {
	return c.start("Iscatterv", movement(new(call), plan.Scatterv, dst, src, root).from(out))
}

// ScattervInit returns a persistent [Scatterv].
func ScattervInit[T any](c *Comm, dst, src []T, out Layout, root int) (Request, error) {
	return c.persist("ScattervInit", movement(new(call), plan.Scatterv, dst, src, root).from(out))
}

// Allgather collects every rank's src in every rank's dst, in the order of the ranks. A rank
// works in place if its src is dst, or its own block of dst.
func Allgather[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return c.run(ctx, "Allgather", movement(new(call), plan.Allgather, dst, src, 0))
}

// Iallgather starts an [Allgather].
func Iallgather[T any](c *Comm, dst, src []T) Request {
	return c.start("Iallgather", movement(new(call), plan.Allgather, dst, src, 0))
}

// AllgatherInit returns a persistent [Allgather].
func AllgatherInit[T any](c *Comm, dst, src []T) (Request, error) {
	return c.persist("AllgatherInit", movement(new(call), plan.Allgather, dst, src, 0))
}

// Allgatherv is [Allgather] for blocks of different lengths. All ranks give the same counts.
// [AllgatherAlloc] finds them itself.
func Allgatherv[T any](ctx context.Context, c *Comm, dst []T, in Layout, src []T) error {
	return c.run(ctx, "Allgatherv", movement(new(call), plan.Allgatherv, dst, src, 0).into(in))
}

// Iallgatherv starts an [Allgatherv].
func Iallgatherv[T any](c *Comm, dst []T, in Layout, src []T) Request {
	return c.start("Iallgatherv", movement(new(call), plan.Allgatherv, dst, src, 0).into(in))
}

// AllgathervInit returns a persistent [Allgatherv].
func AllgathervInit[T any](c *Comm, dst []T, in Layout, src []T) (Request, error) {
	return c.persist("AllgathervInit", movement(new(call), plan.Allgatherv, dst, src, 0).into(in))
}

// Alltoall cuts dst and src into a block for each rank, and copies block j of rank i's src
// to block i of rank j's dst. Equal slices mean in place, which all ranks must then do.
func Alltoall[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return c.run(ctx, "Alltoall", movement(new(call), plan.Alltoall, dst, src, 0))
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](c *Comm, dst, src []T) Request {
	return c.start("Ialltoall", movement(new(call), plan.Alltoall, dst, src, 0))
}

// AlltoallInit returns a persistent [Alltoall].
func AlltoallInit[T any](c *Comm, dst, src []T) (Request, error) {
	return c.persist("AlltoallInit", movement(new(call), plan.Alltoall, dst, src, 0))
}

// Alltoallv is [Alltoall] for blocks of different lengths, on which each sender and receiver
// must agree. Equal slices with equal layouts mean in place.
func Alltoallv[T any](ctx context.Context, c *Comm, dst []T, in Layout, src []T, out Layout) error {
	return c.run(ctx, "Alltoallv", movement(new(call), plan.Alltoallv, dst, src, 0).into(in).from(out))
}

// Ialltoallv starts an [Alltoallv].
func Ialltoallv[T any](c *Comm, dst []T, in Layout, src []T, out Layout) Request {
	return c.start("Ialltoallv", movement(new(call), plan.Alltoallv, dst, src, 0).into(in).from(out))
}

// AlltoallvInit returns a persistent [Alltoallv].
func AlltoallvInit[T any](c *Comm, dst []T, in Layout, src []T, out Layout) (Request, error) {
	return c.persist("AlltoallvInit", movement(new(call), plan.Alltoallv, dst, src, 0).into(in).from(out))
}

// Alltoallw is [Alltoallv] with a [View] as each block. The views may lie in any slices, and
// those of dst may overlap those of src.
func Alltoallw[T any](ctx context.Context, c *Comm, dst, src []View[T]) error {
	return c.run(ctx, "Alltoallw", scattered(new(call), plan.Alltoallv, dst, src))
}

// Ialltoallw starts an [Alltoallw].
func Ialltoallw[T any](c *Comm, dst, src []View[T]) Request {
	return c.start("Ialltoallw", scattered(new(call), plan.Alltoallv, dst, src))
}

// AlltoallwInit returns a persistent [Alltoallw].
func AlltoallwInit[T any](c *Comm, dst, src []View[T]) (Request, error) {
	return c.persist("AlltoallwInit", scattered(new(call), plan.Alltoallv, dst, src))
}
