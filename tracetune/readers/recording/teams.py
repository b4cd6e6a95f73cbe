"""A process's OpenMP teams. The run-time gives each execution of a parallel region a number."""

from collections.abc import Sequence

import numpy as np

from tracetune.basics.arrays import Array, pick
from tracetune.readers.recording.scanning import ProcessScan
from tracetune.traces.building.definitions import Definitions

_NEVER = np.iinfo(np.int64).max


class Teams:
    def __init__(self, scan: ProcessScan, definitions: Definitions, locations: Sequence[int]) -> None:
        """Defines a communicator for each distinct set of threads that formed a team. `locations` has theirs."""
        self._numbers = np.unique(np.concatenate([thread.teams for thread in scan.threads]))

        is_member = np.array([np.isin(self._numbers, thread.teams) for thread in scan.threads])  # [thread, team]
        memberships, membership_of_team = np.unique(is_member.T, axis=0, return_inverse=True)
        communicators = []
        for membership in memberships:
            communicators.append(definitions.communicator("", "openmp", np.array(locations)[membership]))
        self._communicators = np.array(communicators, np.int64)[membership_of_team.ravel()]

        self._join_ticks = np.full(len(self._numbers), _NEVER)
        is_known = np.isin(scan.joined_teams, self._numbers)
        self._join_ticks[np.searchsorted(self._numbers, scan.joined_teams[is_known])] = scan.join_ticks[is_known]

    def communicator(self, numbers: Array) -> Array:
        return pick(self._communicators, self._index(numbers))

    def join_ticks(self, numbers: Array) -> Array:
        """Returns when the master thread left each of these teams."""
        return pick(self._join_ticks, self._index(numbers), _NEVER)

    def _index(self, numbers: Array) -> Array:
        index: Array = np.minimum(np.searchsorted(self._numbers, numbers), len(self._numbers) - 1)
        return index
