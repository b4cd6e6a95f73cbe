"""Defines an archive's communicators, and finds the locations that the ranks in events stand for."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import Array, pick
from tracetune.readers.otf2.definition_records import (
    COMM_GROUP,
    COMM_LOCATIONS,
    COMM_SELF,
    MPI_PARADIGM,
    Comm,
    Group,
    InterComm,
    IoHandle,
    RmaWin,
)
from tracetune.readers.otf2.global_definitions import GlobalDefinitions
from tracetune.readers.otf2.ids import IdMap
from tracetune.traces.building.definitions import Definitions

_RANKS_ARE_GLOBAL = 1  # a group's flag: events give ranks of the world, and not of the communicator
_ROOT_IS_SELF = 2**32 - 2  # MPI_ROOT, on an inter-communicator
_NO_LOCATIONS = np.zeros(0, np.int64)


class _ResolvedGroup(NamedTuple):
    members: Array  # our locations
    location_of_rank: Array | None  # for the ranks that events give; None for MPI_COMM_SELF, and for no group


_NO_GROUP = _ResolvedGroup(_NO_LOCATIONS, None)


class Communicators:
    """`of_message` and `of_team` translate the ids in events into our indices.

    There are two maps because EZTrace gives the same id to an MPI communicator and to a team of threads.
    """

    def __init__(
        self,
        records: GlobalDefinitions,
        definitions: Definitions,
        location_ids: IdMap,
        paradigm_name: Callable[[int], str],
    ) -> None:
        self._location_ids = location_ids
        self._process_of_location = np.array([location["process"] for location in definitions.locations], np.int64)
        self._world_of_paradigm: dict[int, Array] = {}
        groups_with_id: dict[int, list[Group]] = defaultdict(list)
        for group in records.all(Group):
            groups_with_id[group.id].append(group)
            if group.kind == COMM_LOCATIONS:
                self._world_of_paradigm.setdefault(group.paradigm, location_ids(group.members))

        # For each of our communicators, its group and, on an inter-communicator, its second group.
        self._groups: list[tuple[_ResolvedGroup, _ResolvedGroup]] = []
        mpi_indices: dict[int, int] = {}
        other_indices: dict[int, int] = {}
        communicators: list[Comm | InterComm] = [*records.all(Comm), *records.all(InterComm)]
        for record in communicators:
            latest_group_of_paradigm = {group.paradigm: group for group in groups_with_id[record.group]}
            second_groups = groups_with_id[record.second_group] if isinstance(record, InterComm) else []
            for paradigm, group in latest_group_of_paradigm.items():
                indices = mpi_indices if paradigm == MPI_PARADIGM else other_indices
                if record.id in indices:
                    continue
                first = self._resolve(group)
                second = self._resolve(second_groups[-1]) if second_groups else _NO_GROUP
                indices[record.id] = definitions.communicator(
                    records.text(record.name),
                    paradigm_name(paradigm),
                    np.concatenate([first.members, second.members]),
                    parent=mpi_indices.get(record.parent, -1),
                    first_group_size=len(first.members) if second_groups else 0,
                )
                self._groups.append((first, second))
        self.of_message = IdMap(other_indices | mpi_indices)
        self.of_team = IdMap(mpi_indices | other_indices)
        self._groups_with_id = groups_with_id

        # The calls on a window or a file have an order of their own, so each gets a communicator of its own.
        indices = other_indices | mpi_indices
        windows = [window for window in records.all(RmaWin) if window.communicator in indices]
        files = [handle for handle in records.all(IoHandle) if handle.communicator in indices]
        self.of_window = IdMap(
            {each.id: self.copy(indices[each.communicator], f"Window {each.id}", definitions) for each in windows}
        )
        self.of_file = IdMap(
            {each.id: self.copy(indices[each.communicator], f"File {each.id}", definitions) for each in files}
        )
        self.has_windows = bool(windows)

    def members_of_group(self, group_id: int) -> Array:
        groups = self._groups_with_id.get(group_id)
        return self._resolve(groups[-1]).members if groups else _NO_LOCATIONS

    def members(self, communicator: int) -> Array:
        return self._groups[communicator][0].members

    def copy(self, parent: int, name: str, definitions: Definitions) -> int:
        self._groups.append(self._groups[parent])
        return definitions.communicator(
            name, definitions.communicators[parent]["paradigm"], self.members(parent), parent
        )

    def peers(self, location: Array, communicator: Array, rank: Array) -> Array:
        """Returns the location behind the rank of each event, or -1 where there is none."""
        peers = np.where(rank == _ROOT_IS_SELF, location, -1).astype(np.int64)
        order = np.argsort(communicator, kind="stable")
        boundaries = np.flatnonzero(np.diff(communicator[order])) + 1
        for events in np.split(order, boundaries):  # those of one communicator at a time
            if len(events) == 0 or communicator[events[0]] < 0:
                continue
            first, second = (group.location_of_rank for group in self._groups[communicator[events[0]]])
            if first is None:
                to_itself = events[rank[events] == 0]
                peers[to_itself] = location[to_itself]
                continue
            callers = [(events, first)]
            if second is not None:  # on an inter-communicator, ranks refer to the group that the caller is not in
                is_in_first = np.isin(
                    self._process_of_location[location[events]], pick(self._process_of_location, first)
                )
                callers = [(events[is_in_first], second), (events[~is_in_first], first)]
            for chosen, location_of_rank in callers:
                valid = chosen[rank[chosen] < len(location_of_rank)]
                peers[valid] = location_of_rank[rank[valid]]
        return peers

    def _resolve(self, group: Group) -> _ResolvedGroup:
        if group.kind == COMM_SELF:
            return _NO_GROUP
        if group.kind != COMM_GROUP:  # its members are the ids of locations
            members = self._location_ids(group.members)
            return _ResolvedGroup(members, location_of_rank=members)
        world = self._world_of_paradigm.get(group.paradigm, _NO_LOCATIONS)
        world_ranks = np.where(group.members < len(world), group.members.astype(np.int64), -1)
        members = pick(world, world_ranks)
        return _ResolvedGroup(members, location_of_rank=world if group.flags & _RANKS_ARE_GLOBAL else members)
