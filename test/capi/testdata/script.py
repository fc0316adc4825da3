"""Uses mpi4py as its users do. Rank 0 prints "passed"."""

import threading

import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
left, right = (rank - 1) % size, (rank + 1) % size

assert MPI.Get_library_version().startswith("Tutti")
assert world.sendrecv({"from": rank}, right, source=left) == {"from": left}
assert world.allgather(str(rank)) == [str(r) for r in range(size)]
assert world.allreduce([rank]) == list(range(size))

values = numpy.arange(100_000, dtype="d") + rank
world.Allreduce(MPI.IN_PLACE, values, MPI.MAX)
assert (values == numpy.arange(100_000) + size - 1).all()

grid = numpy.arange(12, dtype="i").reshape(3, 4) + rank
column = MPI.INT.Create_vector(3, 1, 4).Commit()
got = numpy.empty(3, dtype="i")
MPI.Request.Waitall([world.Irecv(got, left), world.Isend([grid, 1, column], right)])
assert got.tolist() == [left, 4 + left, 8 + left]
column.Free()


def add(source, target, _datatype):
    numpy.frombuffer(target, "i")[:] += numpy.frombuffer(source, "i")


op = MPI.Op.Create(add, commute=True)
world.Allreduce(numpy.ones(3, dtype="i"), got, op)
assert got.tolist() == [size] * 3
op.Free()

ring = world.Create_cart([size], periods=[True])
assert ring.neighbor_allgather(rank) == [left, right]
ring.Free()

received = []
thread = threading.Thread(target=lambda: received.append(world.recv(source=left, tag=9)))
thread.start()
world.ssend(rank, right, tag=9)
thread.join()
assert received == [left]

try:
    world.send(None, size)
    raise AssertionError("a bad rank was accepted")
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_RANK

if rank == 0:
    print("passed")
