"""The tasks of a Spark barrier stage form a world and sum their partitions.

    spark-submit --master 'local[3]' allreduce.py PREFIX/lib/libmpi.so.12 3

Task 0 makes a ticket, and Spark's all-gather passes it round. The ticket holds the world's
secret, so on a shared network turn on Spark's RPC encryption.
"""

import contextlib
import ctypes
import sys

from pyspark import BarrierTaskContext, SparkContext

# From mpi.h.
INFO_NULL, ERRORS_RETURN, DOUBLE, SUM = 0x1C000000, 0x54000001, 0x4C00080B, 0x58000003
MAX_TICKET = MAX_ERROR_STRING = 512


class MPI:
    """The C library, with exceptions in place of error codes."""

    def __init__(self, path):
        self.library = ctypes.CDLL(path)

    def call(self, function, *args):
        code = getattr(self.library, function)(*args)
        if code != 0:
            text = ctypes.create_string_buffer(MAX_ERROR_STRING)
            self.library.MPI_Error_string(code, text, ctypes.byref(ctypes.c_int()))
            raise RuntimeError(text.value.decode())

    @contextlib.contextmanager
    def handle(self, create, free, *args):
        handle = ctypes.c_int()
        self.call(create, *args, ctypes.byref(handle))
        try:
            yield handle
        finally:
            self.call(free, ctypes.byref(handle))

    @contextlib.contextmanager
    def world(self, task):
        """Yields a communicator of the stage's tasks, ranked by partition."""
        with contextlib.ExitStack() as stack:
            ticket = ctypes.create_string_buffer(MAX_TICKET)
            if task.partitionId() == 0:
                self.call("MPIX_Ticket_create", len(task.getTaskInfos()), INFO_NULL, ticket)
                stack.callback(self.call, "MPIX_Ticket_free", ticket)
            info = stack.enter_context(self.handle("MPI_Info_create", "MPI_Info_free"))
            self.call("MPI_Info_set", info, b"tutti_join", task.allGather(ticket.value.decode())[0].encode())
            self.call("MPI_Info_set", info, b"tutti_rank", b"%d" % task.partitionId())
            session = stack.enter_context(self.handle("MPI_Session_init", "MPI_Session_finalize", info, ERRORS_RETURN))
            group = stack.enter_context(self.handle("MPI_Group_from_session_pset", "MPI_Group_free", session, b"mpi://WORLD"))
            yield stack.enter_context(
                self.handle("MPI_Comm_create_from_group", "MPI_Comm_free", group, b"stage", INFO_NULL, ERRORS_RETURN)
            )


def total(library, numbers):
    mpi, own, everyone = MPI(library), ctypes.c_double(sum(numbers)), ctypes.c_double()
    with mpi.world(BarrierTaskContext.get()) as world:
        mpi.call("MPI_Allreduce", ctypes.byref(own), ctypes.byref(everyone), 1, DOUBLE, SUM, world)
    return [everyone.value]


def main(library, tasks):
    with SparkContext(appName="allreduce") as spark:
        stage = spark.parallelize(range(1000), int(tasks)).barrier().mapPartitions(lambda numbers: total(library, numbers))
        print("totals:", stage.collect())


if __name__ == "__main__":
    main(*sys.argv[1:])
