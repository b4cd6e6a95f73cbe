"""MPI's communicators. Each process numbers them for itself, and the trace needs one index for each."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.traces.building.definitions import Definitions

_WORLD_ID = 0

# The ranks of a communicator's two groups, sorted so that both sides agree. An ordinary one's first group is empty.
_Groups = tuple[tuple[int, ...], tuple[int, ...]]


@dataclass
class RecordedCommunicator:
    local_size: int  # Of an inter-communicator, the first so many ranks are on the process's own side. Otherwise 0.
    ranks: list[int] = field(default_factory=list)  # In MPI_COMM_WORLD.


class Peers:
    """Translates one process's ids of communicators, and ranks within them. Whatever is unknown becomes -1."""

    def __init__(self, communicators: dict[int, tuple[int, Array]]) -> None:
        """Takes, by id, the communicator's index in the trace and the location of each rank that a call can name."""
        unknown = (-1, np.zeros(0))
        # The last row is always unknown, and stands for all larger ids.
        rows = [communicators.get(number, unknown) for number in range(max(communicators) + 2)]
        self._index = np.array([index for index, _ in rows])
        self._offsets = offsets_of([len(locations) for _, locations in rows])
        self._locations = np.concatenate([*(locations for _, locations in rows), [-1]]).astype(np.int64)

    def communicator(self, ids: Array) -> Array:
        return self._index.take(ids, mode="clip")

    def location(self, ids: Array, ranks: Array) -> Array:
        ids = np.minimum(ids, len(self._index) - 1)
        places = self._offsets[ids] + ranks
        is_member = (ranks >= 0) & (places < self._offsets[ids + 1])
        return self._locations[np.where(is_member, places, -1)]


class Communicators:
    """The communicators of all processes.

    Those with the same members are told apart by the order in which they were made, which MPI keeps alike on all ranks.
    """

    def __init__(self, definitions: Definitions, master_of_rank: Array) -> None:
        self._definitions = definitions
        self._master_of_rank = master_of_rank
        self._master_or_none = np.append(master_of_rank, -1)
        self._index: dict[tuple[_Groups, int], int] = {}
        self._world = -1
        if len(master_of_rank):
            self._world = definitions.communicator("MPI_COMM_WORLD", "mpi", master_of_rank)

    def add_process(self, recorded: dict[int, RecordedCommunicator]) -> Peers:
        """Takes a process's communicators by id, and defines those that no earlier process had."""
        known = {_WORLD_ID: (self._world, self._master_of_rank)}
        times_made = Counter[_Groups]()
        for number, communicator in sorted(recorded.items()):
            local = tuple(communicator.ranks[: communicator.local_size])
            peers = tuple(communicator.ranks[communicator.local_size :])
            groups = (min(local, peers), max(local, peers))
            times_made[groups] += 1
            known[number] = (self._index_of(groups, times_made[groups]), self._locations(peers))
        return Peers(known)

    def _index_of(self, groups: _Groups, serial: int) -> int:
        if (groups, serial) not in self._index:
            first, second = groups
            name = f"Communicator {len(self._index) + 1}"
            members = self._locations(first + second)
            self._index[groups, serial] = self._definitions.communicator(
                name, "mpi", members, first_group_size=len(first)
            )
        return self._index[groups, serial]

    def _locations(self, ranks: tuple[int, ...]) -> Array:
        clipped = np.clip(np.array(ranks, np.int64), -1, len(self._master_of_rank))
        return self._master_or_none.take(clipped)
