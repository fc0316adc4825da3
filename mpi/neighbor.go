package mpi

import (
	"context"

	"github.com/tutti-mpi/tutti/internal/plan"
)

// NeighborAllgather sends src to each neighbour, and receives a block of dst from each, in
// the order of [Comm.Neighbors]. The block of a [ProcNull] neighbour is left alone.
func NeighborAllgather[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return c.run(ctx, "NeighborAllgather", movement(new(call), plan.Neighbor, dst, src, 0).fromAll())
}

// IneighborAllgather starts a [NeighborAllgather].
func IneighborAllgather[T any](c *Comm, dst, src []T) Request {
	return c.start("IneighborAllgather", movement(new(call), plan.Neighbor, dst, src, 0).fromAll())
}

// NeighborAllgatherInit returns a persistent [NeighborAllgather].
func NeighborAllgatherInit[T any](c *Comm, dst, src []T) (Request, error) {
	return c.persist("NeighborAllgatherInit", movement(new(call), plan.Neighbor, dst, src, 0).fromAll())
}

// NeighborAllgatherv is [NeighborAllgather] for blocks of different lengths.
func NeighborAllgatherv[T any](ctx context.Context, c *Comm, dst []T, in Layout, src []T) error {
	return c.run(ctx, "NeighborAllgatherv", movement(new(call), plan.Neighbor, dst, src, 0).into(in).fromAll())
}

// IneighborAllgatherv starts a [NeighborAllgatherv].
func IneighborAllgatherv[T any](c *Comm, dst []T, in Layout, src []T) Request {
	return c.start("IneighborAllgatherv", movement(new(call), plan.Neighbor, dst, src, 0).into(in).fromAll())
}

// NeighborAllgathervInit returns a persistent [NeighborAllgatherv].
func NeighborAllgathervInit[T any](c *Comm, dst []T, in Layout, src []T) (Request, error) {
	return c.persist("NeighborAllgathervInit", movement(new(call), plan.Neighbor, dst, src, 0).into(in).fromAll())
}

// NeighborAlltoall is [NeighborAllgather] with a block of src for each neighbour. In a grid,
// what is sent to the rank below arrives in that rank's block for the rank above, even if
// the two neighbours are one rank.
func NeighborAlltoall[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return c.run(ctx, "NeighborAlltoall", movement(new(call), plan.Neighbor, dst, src, 0))
}

// IneighborAlltoall starts a [NeighborAlltoall].
func IneighborAlltoall[T any](c *Comm, dst, src []T) Request {
	return c.start("IneighborAlltoall", movement(new(call), plan.Neighbor, dst, src, 0))
}

// NeighborAlltoallInit returns a persistent [NeighborAlltoall].
func NeighborAlltoallInit[T any](c *Comm, dst, src []T) (Request, error) {
	return c.persist("NeighborAlltoallInit", movement(new(call), plan.Neighbor, dst, src, 0))
}

// NeighborAlltoallv is [NeighborAlltoall] for blocks of different lengths. They may be parts
// of one slice, as the edges and halos of a grid are.
func NeighborAlltoallv[T any](ctx context.Context, c *Comm, dst []T, in Layout, src []T, out Layout) error {
	return c.run(ctx, "NeighborAlltoallv", movement(new(call), plan.Neighbor, dst, src, 0).into(in).from(out))
}

// IneighborAlltoallv starts a [NeighborAlltoallv].
func IneighborAlltoallv[T any](c *Comm, dst []T, in Layout, src []T, out Layout) Request {
	return c.start("IneighborAlltoallv", movement(new(call), plan.Neighbor, dst, src, 0).into(in).from(out))
}

// NeighborAlltoallvInit returns a persistent [NeighborAlltoallv].
func NeighborAlltoallvInit[T any](c *Comm, dst []T, in Layout, src []T, out Layout) (Request, error) {
	return c.persist("NeighborAlltoallvInit", movement(new(call), plan.Neighbor, dst, src, 0).into(in).from(out))
}

// NeighborAlltoallw is [NeighborAlltoall] with a [View] as each block, such as the rows and
// columns at the edges of a grid.
func NeighborAlltoallw[T any](ctx context.Context, c *Comm, dst, src []View[T]) error {
	return c.run(ctx, "NeighborAlltoallw", scattered(new(call), plan.Neighbor, dst, src))
}

// IneighborAlltoallw starts a [NeighborAlltoallw].
func IneighborAlltoallw[T any](c *Comm, dst, src []View[T]) Request {
	return c.start("IneighborAlltoallw", scattered(new(call), plan.Neighbor, dst, src))
}

// NeighborAlltoallwInit returns a persistent [NeighborAlltoallw].
func NeighborAlltoallwInit[T any](c *Comm, dst, src []View[T]) (Request, error) {
	return c.persist("NeighborAlltoallwInit", scattered(new(call), plan.Neighbor, dst, src))
}
