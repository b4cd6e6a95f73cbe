"""Thread teams: which fork each member belongs to, and so which call path a worker inherits."""

from collections.abc import Sequence

import numpy as np

from tracetune.basics.arrays import Array, latest_before, occurrence, pick
from tracetune.traces.building.call_tree import Graft
from tracetune.traces.codes import ROOT, Op
from tracetune.traces.tables import Teams, ThreadEvents


def find_teams(events: ThreadEvents, process_of_location: Array) -> Teams:
    """A communicator's members are fixed, so a worker's k-th time in it is also its forker's k-th."""
    structure = np.flatnonzero(events.op <= Op.TEAM_END)
    is_begin = events.op[structure] == Op.TEAM_BEGIN
    begin, before = structure[is_begin], np.roll(structure, 1)[is_begin]
    location, communicator = events.location[begin], events.subject[begin]
    forked = (before < begin) & (events.op[before] == Op.FORK) & (events.location[before] == location)
    keys = [process_of_location[location], communicator, occurrence(location, communicator)]
    forker = latest_before(keys, np.zeros(len(begin)), forked)
    return Teams.of(
        location=location,
        row=events.row[begin],
        time=events.time[begin],
        communicator=communicator,
        fork=np.where(forked, before, pick(before, forker)),
    )


class Inheritance:
    """For each stretch of a worker's rows, the node in the merged tree that it continues."""

    def __init__(self, teams: Teams, events: ThreadEvents, forking_nodes: Array, grafts: Sequence[Graft]) -> None:
        """`forking_nodes` has one entry for each FORK among the events; `grafts` one for each location."""
        workers = teams.take(pick(events.location, teams.fork) != teams.location)
        self._rows, self._locations = workers.row, workers.location
        forks = np.flatnonzero(events.op == Op.FORK)
        fork_of_worker = np.where(workers.fork >= 0, np.searchsorted(forks, workers.fork), -1)
        fork_location = events.location[forks]
        # A nested fork's own path is inherited, so forks are settled from the outside in.
        enclosing = np.searchsorted(workers.row, events.row[forks], "right") - 1
        enclosing[pick(workers.location, enclosing) != fork_location] = -1
        outer_fork = pick(fork_of_worker, enclosing)
        merged = np.full(len(forks), -1, np.int32)
        while len(ready := np.flatnonzero((merged < 0) & (pick(merged, outer_fork, ROOT) >= 0))):
            for batch in np.split(ready, np.flatnonzero(np.diff(fork_location[ready])) + 1):
                bases = pick(merged, outer_fork[batch], ROOT)
                graft = grafts[fork_location[batch[0]]]
                merged[batch] = graft(forking_nodes[batch], np.arange(len(batch)), bases)
        self._bases = np.maximum(pick(merged, fork_of_worker), ROOT)

    def between(self, location: int, first_row: int, stop_row: int) -> tuple[Array, Array]:
        """The starts (counted from `first_row`) and bases that a graft of these rows needs."""
        first, stop = np.searchsorted(self._rows, [first_row, stop_row])
        if first > 0 and self._locations[first - 1] == location:
            first -= 1
        return self._rows[first:stop] - first_row, self._bases[first:stop]
