"""An archive's communicators, groups and windows.

A trace has a communicator for each window, shared file and grid. OTF2 defines those on the communicator that made them.
"""

from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.otf2.definition_records import COMM_GROUP, COMM_LOCATIONS, COMM_SELF
from tracetune.readers.otf2.library import UNDEFINED_32
from tracetune.traces.codes import Activity, OtherCollective, PartnerRole
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import members_of_communicators

_OF_PROCESSES = ("mpi", "shmem")
_ROOT_IS_SELF = 2**32 - 2
_WINDOW_OPERATIONS = (OtherCollective.WINDOW_CREATION, OtherCollective.WINDOW_FENCE, OtherCollective.WINDOW_RELEASE)


class Group(NamedTuple):
    kind: int
    paradigm: str
    members: tuple[int, ...]


class Communicator(NamedTuple):
    name: str
    groups: tuple[int, ...]  # two for an inter-communicator
    parent: int


class ArchiveCommunicators:
    """Events may ask for further groups and communicators, so write the definitions last."""

    def __init__(self, trace: Trace, locations: Array, masters: Array, world_rank: Array) -> None:
        self._trace = trace
        self._locations = locations
        self._masters = masters
        self._world_rank = world_rank
        self._members = [members[np.isin(members, locations)] for members in members_of_communicators(trace)]
        self._ranks: dict[int, dict[int, int]] = {}
        self._added: dict[tuple[str, int], int] = {}
        self.groups: dict[Group, int] = {}
        self.communicators: list[Communicator] = []

        calls = trace.collectives
        partners = trace.partners.take(trace.partners.role != PartnerRole.NEIGHBOUR)
        windows = np.union1d(calls.communicator[np.isin(calls.operation, _WINDOW_OPERATIONS)], partners.communicator)
        self.windows = {window: number for number, window in enumerate(windows[windows >= 0].tolist())}
        copies = {*self.windows, *calls.communicator[np.isin(calls.operation, list(OtherCollective))].tolist()}
        self._ids: list[int] = []
        for index in range(len(trace.communicators)):
            self._ids.append(self._define(index, is_copy=index in copies))
        if Activity.MPI in trace.activities and "mpi" not in trace.communicators.paradigm:
            self.id_of(-1)

    def id_of(self, communicator: int) -> int:
        """For -1, that of one with all processes."""
        if communicator >= 0:
            return self._ids[communicator]
        name = "All processes" if "MPI_COMM_WORLD" in self._trace.communicators.name else "MPI_COMM_WORLD"
        return self._add_once(name, self.group_of("mpi", self._masters))

    def contingent_of(self, location: int) -> int:
        """The communicator of the threads that a process creates."""
        process = self._trace.locations.process
        for index, paradigm in enumerate(self._trace.communicators.paradigm):
            if paradigm == "pthread" and location in self._members[index]:
                return self._ids[index]
        return self._add_once(
            "", self.group_of("pthread", self._locations[process[self._locations] == process[location]])
        )

    def group_of(self, paradigm: str, members: Array) -> int:
        """Each paradigm has one group that lists its locations. The members of the others are positions in that."""
        is_of_processes = paradigm in _OF_PROCESSES
        everyone = self._masters if is_of_processes else self._locations
        self.groups.setdefault(Group(COMM_LOCATIONS, paradigm, tuple(everyone.tolist())), len(self.groups))
        positions = self._world_rank[members] if is_of_processes else np.searchsorted(self._locations, members)
        group = Group(COMM_GROUP if len(members) else COMM_SELF, paradigm, tuple(positions.tolist()))
        return self.groups.setdefault(group, len(self.groups))

    def rank_of(self, peer: int, communicator: int, caller: int) -> int:
        """On an inter-communicator, a rank is one of the other group."""
        if peer < 0:
            return UNDEFINED_32
        if communicator < 0:
            return int(self._world_rank[peer])
        if self._trace.communicators.first_group_size[communicator] and peer == caller:
            return _ROOT_IS_SELF
        if communicator not in self._ranks:
            self._ranks[communicator] = {
                world_rank: rank
                for side in self._sides(communicator)
                for rank, world_rank in enumerate(self._world_rank[side].tolist())
            }
        return self._ranks[communicator].get(int(self._world_rank[peer]), 0)

    def _sides(self, communicator: int) -> list[Array]:
        first_size = self._trace.communicators.first_group_size[communicator]
        return np.split(self._members[communicator], [first_size] if first_size else [])

    def _define(self, index: int, is_copy: bool) -> int:
        communicators = self._trace.communicators
        parent = int(communicators.parent[index])
        parent_id = self._ids[parent] if 0 <= parent < index else UNDEFINED_32  # it must have been defined
        groups = tuple(self.group_of(communicators.paradigm[index], side) for side in self._sides(index))
        if is_copy and parent_id != UNDEFINED_32 and self.communicators[parent_id].groups == groups:
            return parent_id
        self.communicators.append(Communicator(communicators.name[index], groups, parent_id))
        return len(self.communicators) - 1

    def _add_once(self, name: str, group: int) -> int:
        if (name, group) not in self._added:
            self._added[name, group] = len(self.communicators)
            self.communicators.append(Communicator(name, (group,), UNDEFINED_32))
        return self._added[name, group]
