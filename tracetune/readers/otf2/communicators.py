"""Communicators, and the locations that the ranks in events stand for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tracetune.basics.arrays import Array, pick
from tracetune.readers.otf2.global_definitions import GlobalDefinitions
from tracetune.readers.otf2.ids import IdMap
from tracetune.readers.otf2.system import COMM_LOCATIONS, MPI_PARADIGM
from tracetune.traces.building.definitions import Definitions

_COMM_GROUP, _COMM_SELF = 5, 6
_RANKS_ARE_GLOBAL = 1  # a group flag: events give ranks of the world, not of the communicator
_ROOT_IS_SELF = 2**32 - 2  # on an inter-communicator
_NOBODY = np.zeros(0, np.int64)


class Communicators:
    """EZTrace gives one id to an MPI communicator and to a thread team, so each kind has its own map."""

    def __init__(
        self, source: GlobalDefinitions, definitions: Definitions, locations: IdMap, paradigm_name: Callable[[int], str]
    ) -> None:
        self._process_of = np.array([each["process"] for each in definitions.locations], np.int64)
        self._worlds: dict[int, Array] = {}
        groups: dict[int, list[Any]] = {}
        for group in source.all["Group"]:
            groups.setdefault(group.id, []).append(group)
            if group.kind == COMM_LOCATIONS:
                self._worlds.setdefault(group.paradigm, locations(group.members))
        self._locations = locations
        # By our index: what ranks refer to, and the other group of an inter-communicator. None is oneself.
        self._ranks: list[tuple[Array | None, Array | None]] = []
        mpi: dict[int, int] = {}
        others: dict[int, int] = {}
        for record in source.all["Comm"] + source.all["InterComm"]:
            candidates = groups.get(record.group, [])
            for paradigm in dict.fromkeys(group.paradigm for group in candidates):
                known = mpi if paradigm == MPI_PARADIGM else others
                if record.id in known:
                    continue
                group = next(each for each in reversed(candidates) if each.paradigm == paradigm)
                members, ranks = self._members_and_ranks(group)
                second = groups.get(getattr(record, "second_group", -1))
                more_members, more_ranks = self._members_and_ranks(second[-1]) if second else (_NOBODY, None)
                known[record.id] = definitions.communicator(
                    source.text(record.name),
                    paradigm_name(paradigm),
                    np.concatenate([members, more_members]),
                    parent=mpi.get(record.parent, -1),
                    first_group_size=len(members) if second else 0,
                )
                self._ranks.append((ranks, more_ranks))
        self.of_message = IdMap(others | mpi)
        self.of_team = IdMap(mpi | others)

    def peers(self, location: int, communicator: Array, rank: Array) -> Array:
        """The location behind each rank, as seen from `location`; -1 where there is none."""
        peers = np.where(rank == _ROOT_IS_SELF, location, -1)
        order = np.argsort(communicator, kind="stable")
        for uses in np.split(order, np.flatnonzero(np.diff(communicator[order])) + 1):
            if len(uses) == 0 or communicator[uses[0]] < 0:
                continue
            ranks, second = self._ranks[communicator[uses[0]]]
            if ranks is None:
                ranks = np.array([location])
            elif second is not None and self._process_of[location] in pick(self._process_of, ranks):
                ranks = second
            uses = uses[rank[uses] < len(ranks)]
            peers[uses] = ranks[rank[uses]]
        return peers

    def _members_and_ranks(self, group: Any) -> tuple[Array, Array | None]:
        if group.kind == _COMM_SELF:
            return _NOBODY, None
        if group.kind != _COMM_GROUP:
            members = self._locations(group.members)
            return members, members
        world = self._worlds.get(group.paradigm, _NOBODY)
        members = pick(world, np.where(group.members < len(world), group.members.astype(np.int64), -1))
        return members, world if group.flags & _RANKS_ARE_GLOBAL else members
