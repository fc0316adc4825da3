// Package mpi is MPI for Go, without cgo.
//
// A program calls [Init], works with the communicator of [Session.World], and closes the
// session. Started by "tutti run", or by another MPI's mpiexec, each copy of the program is
// one rank of that world; started alone, it is a world of one. Package mpitest runs the
// ranks as goroutines instead.
//
// # Buffers
//
// A buffer is a slice, which supplies the type and the count. The element type may be
// anything that holds no pointer: numbers, and arrays and structs of them. Elements travel
// as their bytes, so the ranks must agree on their layout. As in copy, the destination comes
// before the source, and passing one slice as both means "in place". A [View] picks scattered
// elements out of a slice, and [Alloc] gives memory that ranks on one host copy directly.
//
// Calls keep the standard's names. Those that need the element type are functions, and the
// others are methods. Each collective X has a nonblocking form Ix and a persistent form XInit.
//
// # Errors
//
// Every error is an [*Error] that names the call and the value or rank at fault, and
// [errors.Is] matches its class, such as [ErrProcFailed]. When a rank dies, the calls that
// depend on it fail, as do all later collectives of its communicators and receives from
// [AnySource] that would have to wait. Messages between the living go on.
//
// # Contexts
//
// A call looks at its context only once it has to wait, and never returns while its buffer
// is in use. When the context ends:
//   - a send or receive that has not been matched is withdrawn, and one that has is finished;
//   - a wait returns, and leaves its requests pending;
//   - a collective revokes its communicator: the other ranks cannot finish without this one,
//     so that and every later collective on it fails with [ErrRevoked].
//
// # Goroutines
//
// Everything is safe from any goroutine, but all ranks must make a communicator's collective
// calls in one order. Nonblocking operations make progress while the program computes,
// except that a reduction's user function runs only within some call of this package.
// The package never exits, installs no signal handler and keeps no global world.
package mpi
