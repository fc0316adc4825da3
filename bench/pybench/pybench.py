"""Times mpi4py on NumPy arrays, by the method of ../cbench.

    mpiexec -n 2 python pybench.py [-t SECONDS] [-l LIBRARY] KIND:SIZE...

The kinds are pingpong and allreduce; sizes are rounded up to whole doubles.
"""

import argparse
import os
import statistics
import time

import numpy as np
from mpi4py import MPI

BATCHES = 5
world = MPI.COMM_WORLD
rank, ranks = world.rank, world.size


def expect(right):
    if not right:
        raise RuntimeError("wrong data arrived")


class Trial:
    """A subclass gives the timed loop, and the value due where each rank sent v + rank."""

    per = 1

    def __init__(self, size):
        count = max(1, (size + 7) // 8)
        self.index = np.arange(count, dtype=float)
        self.send, self.recv = np.zeros(count), np.zeros(count)
        # Single elements are much cheaper to reach through a memoryview.
        self.out, self.got = memoryview(self.send), memoryview(self.recv)
        self.seed = self.tick = 0

    def batch(self, turns):
        self.seed += 1
        self.send[:] = self.index + (self.seed + rank)
        world.Barrier()
        start = time.perf_counter()
        self.loop(range(self.tick, self.tick + turns))
        took = world.allreduce(time.perf_counter() - start, MPI.MAX)
        self.tick += turns
        expect(np.array_equal(self.recv[1:-1], self.due(self.index + self.seed)[1:-1]))
        return took

    def measure(self, budget):
        share, turns, samples = budget / BATCHES, 1, []
        self.batch(1)
        while len(samples) < BATCHES and sum(samples) < 3 * budget:
            took = self.batch(turns)
            if took < share / 2:
                turns, samples = int(turns * min(8, share / took)), []
            else:
                samples.append(took)
        return statistics.median_low(samples) / turns / self.per * 1e6


class PingPong(Trial):
    per = 2

    def due(self, v):
        return v + 1 - rank

    def loop(self, ticks):
        send, recv, out, got = self.send, self.recv, self.out, self.got
        for v in ticks:
            if rank == 1:
                world.Recv(recv, 0, 0)
            out[0] = out[-1] = v + rank
            world.Send(send, 1 - rank, 0)
            if rank == 0:
                world.Recv(recv, 1, 0)
            expect(got[0] == got[-1] == v + 1 - rank)


class Allreduce(Trial):
    def due(self, v):
        return v * ranks + ranks * (ranks - 1) // 2

    def loop(self, ticks):
        send, recv, out, got = self.send, self.recv, self.out, self.got
        for v in ticks:
            out[0] = out[-1] = v + rank
            world.Allreduce(send, recv)
            expect(got[0] == got[-1] == self.due(v))


def check_library(path):
    with open("/proc/self/maps") as maps:
        loaded = {line.split(maxsplit=5)[-1].strip() for line in maps if "/libmpi.so" in line}
    if loaded != {os.path.realpath(path)}:
        raise RuntimeError(f"loaded {loaded}, not {path}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-t", type=float, default=0.1, help="seconds for each row")
    parser.add_argument("-l", help="fail unless this is the MPI library that was loaded")
    parser.add_argument("rows", nargs="+")
    args = parser.parse_args()
    if args.l:
        check_library(args.l)
    for row in args.rows:
        kind, size = row.split(":")
        size = int(size.rstrip("KM")) << {"K": 10, "M": 20}.get(size[-1], 0)
        micros = {"pingpong": PingPong, "allreduce": Allreduce}[kind](size).measure(args.t)
        if rank == 0:
            print(f"{row} {micros:.5g}", flush=True)


main()
