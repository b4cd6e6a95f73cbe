"""Thread teams: which fork each member belongs to, and so which call path a worker inherits."""

from collections.abc import Sequence

import numpy as np

from tracetune.basics.arrays import Array, latest_before, occurrence, pick
from tracetune.traces.building.call_tree import Graft
from tracetune.traces.codes import ROOT, Op
from tracetune.traces.tables import Teams, ThreadEvents


def find_teams(events: ThreadEvents, process_of_location: Array) -> Teams:
    """Returns each thread's entries into teams, with the fork of each, or -1 where it is unknown.

    The forking thread begins its team right after the fork. A team's communicator has fixed members, so a worker's
    k-th entry into it belongs to the same fork as the forking thread's k-th.
    """
    forks_and_teams = np.flatnonzero(events.op <= Op.TEAM_END)
    is_begin = events.op[forks_and_teams] == Op.TEAM_BEGIN
    begin = forks_and_teams[is_begin]
    previous = np.roll(forks_and_teams, 1)[is_begin]
    location = events.location[begin]
    communicator = events.subject[begin]
    is_forker = (previous < begin) & (events.op[previous] == Op.FORK) & (events.location[previous] == location)
    team_keys = [process_of_location[location], communicator, occurrence(location, communicator)]
    forkers_begin = latest_before(team_keys, np.zeros(len(begin)), is_forker)
    return Teams.of(
        location=location,
        row=events.row[begin],
        time=events.time[begin],
        communicator=communicator,
        fork=np.where(is_forker, previous, pick(previous, forkers_begin)),
    )


class Inheritance:
    """For each of a worker's stays in a team, its base: the node of the merged tree at which the team was forked."""

    def __init__(self, teams: Teams, events: ThreadEvents, forking_nodes: Array, grafts: Sequence[Graft]) -> None:
        """`forking_nodes` has an entry for each FORK among the events, and `grafts` has one for each location."""
        workers = teams.take(pick(events.location, teams.fork) != teams.location)
        self._rows = workers.row
        self._locations = workers.location
        forks = np.flatnonzero(events.op == Op.FORK)
        fork_of_worker = np.where(workers.fork >= 0, np.searchsorted(forks, workers.fork), -1)
        fork_location = events.location[forks]

        # A worker may fork in its turn. The outer fork of such a nested one is the fork that made its thread a worker.
        enclosing_stay = np.searchsorted(workers.row, events.row[forks], "right") - 1
        enclosing_stay[pick(workers.location, enclosing_stay) != fork_location] = -1
        outer_fork = pick(fork_of_worker, enclosing_stay)

        merged_nodes = _merged_forking_nodes(forking_nodes, fork_location, outer_fork, grafts)
        self._bases = np.maximum(pick(merged_nodes, fork_of_worker), ROOT)

    def between(self, location: int, first_row: int, stop_row: int) -> tuple[Array, Array]:
        """Returns where each base starts within these rows, and the bases, as a `Graft` takes them."""
        first, stop = np.searchsorted(self._rows, [first_row, stop_row])
        began_earlier = first > 0 and self._locations[first - 1] == location
        if began_earlier:
            first -= 1
        return self._rows[first:stop] - first_row, self._bases[first:stop]


def _merged_forking_nodes(
    forking_nodes: Array, fork_location: Array, outer_fork: Array, grafts: Sequence[Graft]
) -> Array:
    """Returns each fork's node in the merged tree. A nested fork's depends on its outer fork's, so that goes first."""
    merged = np.full(len(forking_nodes), -1, np.int32)
    while True:
        outer_is_merged = pick(merged, outer_fork, ROOT) >= 0
        ready = np.flatnonzero((merged < 0) & outer_is_merged)
        if len(ready) == 0:
            return merged
        location_starts = np.flatnonzero(np.diff(fork_location[ready])) + 1
        for forks in np.split(ready, location_starts):
            bases = pick(merged, outer_fork[forks], ROOT)
            graft = grafts[fork_location[forks[0]]]
            merged[forks] = graft(forking_nodes[forks], np.arange(len(forks)), bases)
