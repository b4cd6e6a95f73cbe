"""Simulates random MPI programs, and gives their traces."""

from typing import NamedTuple

from tests.support.sketch import call, sketch
from tracetune.traces.building.summaries import Grain

_STEPS = ["Barrier", "Allreduce", "Bcast", "Reduce", "Scan", "message", "message", "message", "message", "message"]


class _Call(NamedTuple):
    start: int
    end: int
    name: str
    record: str  # as `sketch.call` takes it


class _Simulation:
    """Each rank has a clock, which its calls advance. No call returns before those that it depends on have begun."""

    def __init__(self, random, loss):
        self._random = random
        self._loss = loss
        self.rank_count = int(random.integers(2, 6))
        self.ranks = range(self.rank_count)
        self.now = random.integers(0, 5, self.rank_count)
        self.calls = [[] for _ in self.ranks]

    def call(self, rank, end, name, record=""):
        if self._random.random() < self._loss:
            record = ""
        self.calls[rank].append(_Call(int(self.now[rank]), int(end), name, record))
        self.now[rank] = end

    def compute(self):
        for rank in self.ranks:
            end = self.now[rank] + self._random.integers(0, 12)
            self.call(rank, end, self._random.choice(["a", "b", "c"]))

    def message(self, sender, receiver):
        sent = self.now[sender]
        self.call(sender, sent + self._random.integers(0, 3), "MPI_Send", f"send={receiver}")
        received = max(self.now[receiver], sent) + self._random.integers(0, 4)
        self.call(receiver, received, "MPI_Recv", f"recv={sender}")

    def collective(self, operation, root=None):
        """MPI_Init and MPI_Finalize have no root, and leave no record."""
        record = "" if root is None else f"{operation}={root}"
        arrival = self.now.copy()
        for rank in self.ranks:
            last_arrival = arrival[[rank, *self._awaited_ranks(operation, rank, root)]].max()
            self.call(rank, last_arrival + self._random.integers(0, 4), f"MPI_{operation}", record)

    def _awaited_ranks(self, operation, rank, root):
        if operation == "Bcast":
            return [root]
        if operation == "Reduce" and rank != root:
            return []
        if operation == "Scan":
            return range(rank)
        return self.ranks


def random_run(random, skew=0, loss=0.0):
    """The ranks' clocks differ by up to `skew`, and the share `loss` of the records goes missing."""
    simulation = _Simulation(random, loss)
    simulation.collective("Init")
    for _ in range(random.integers(1, 25)):
        simulation.compute()
        root, other = random.choice(simulation.rank_count, 2, replace=False).tolist()
        step = random.choice(_STEPS)
        if step == "message":
            simulation.message(root, other)
        else:
            simulation.collective(step, root)
    for rank in simulation.ranks:
        simulation.call(rank, simulation.now[rank] + 1, "a")
    simulation.collective("Finalize")

    clock_offsets = random.integers(0, skew + 1, simulation.rank_count)
    lines = []
    for calls, offset in zip(simulation.calls, clock_offsets, strict=True):
        lines.append("".join(call(start + offset, end + offset, name, record) for start, end, name, record in calls))
    block_rows = int(random.choice([4, 2048]))
    return sketch(*lines, grain=Grain(block_rows=block_rows, tile_rows=4))
