"""Changes that could be made to a run, and the time that each would gain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetune.analyses.memo import set_aside
from tracetune.analyses.replay.schedule import Schedule
from tracetune.analyses.waits.collectives import collective_roles
from tracetune.analyses.waits.matching.collectives import collective_meetings
from tracetune.analyses.waits.matching.openmp import barrier_meetings
from tracetune.basics.arrays import Array, distinct, run_starts, sums
from tracetune.traces.codes import Activity


@dataclass(frozen=True, eq=False)
class Change:
    """A change to a schedule, with one entry for each of its points."""

    added_ticks: Array | float = 0.0  # to the busy time before the point; negative where time is saved
    dropped: Array | bool = False  # the wait points that no longer hold anybody up


class WhatIf:
    """Makes changes, and replays them. Transfers take as long as they did; only the waiting is computed anew.

    `paths` is always a mask of call paths, and `peers` is a mask of the locations that share some work.
    """

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._trace = schedule.trace
        self._lengths: dict[tuple[Change, ...], float] = {}
        self._latest_ticks: dict[bytes, Array] = {}

    def gain(self, change: Change, after: Sequence[Change] = ()) -> float:
        """The seconds that the change gains once the changes in `after` have been made."""
        return self._trace.seconds(self._length(tuple(after)) - self._length((*after, change)))

    def balanced_by_phase(self, paths: Array, peers: Array) -> Change:
        """Gives each peer the mean of their useful time on these paths, in each phase.

        A phase lasts from one synchronisation of the whole program to the next.
        """
        schedule = self._schedule
        ticks = self._useful_ticks(paths, peers)
        phase = np.searchsorted(self._phase_ends, schedule.time)
        mean_ticks = sums(phase, ticks, 0)[phase] / np.count_nonzero(peers) * peers[schedule.location]

        # A peer's new time is spread over its points in the phase as its old time was. If it had none, all of the
        # new time goes to its first point.
        starts_stretch = run_starts(schedule.location, phase)
        stretch = np.cumsum(starts_stretch) - 1
        stretch_ticks = sums(stretch, ticks, 0)[stretch]
        share = np.divide(ticks, stretch_ticks, out=starts_stretch.astype(np.float64), where=stretch_ticks > 0)
        return self._adding(share * mean_ticks - ticks)

    def balanced_by_call(self, paths: Array, peers: Array) -> Change | None:
        """Gives each peer the mean of their useful time on these paths, divided evenly among its calls.

        This suits programs that keep in step by messages alone, and so have no phases. It returns None if a peer
        makes no such call, or if the calls typically stretch over several points.
        """
        schedule = self._schedule
        ticks = self._useful_ticks(paths, peers)
        calls = schedule.visits(paths) * (ticks > 0)
        calls_by_location = sums(schedule.location, calls, len(peers))
        if calls.sum() < np.count_nonzero(ticks) / 2 or not calls_by_location[peers].all():
            return None
        share = calls / np.maximum(calls_by_location, 1)[schedule.location]
        return self._adding(share * ticks.sum() / np.count_nonzero(peers) - ticks)

    def shortened(self, paths: Array, activities: tuple[int, ...], by: Array | float = 1.0) -> Change:
        """Removes the fraction `by` of the time on these paths. An array gives each location its own fraction."""
        fraction = by[self._schedule.location] if isinstance(by, np.ndarray) else by
        return self._adding(-self._schedule.ticks(paths, activities) * fraction)

    def unblocked(self, paths: Array, activities: tuple[int, ...]) -> Change:
        """Lets the calls on these paths return without waiting for anybody."""
        return Change(dropped=self._schedule.wait_points_in(paths, activities))

    def _adding(self, ticks: Array) -> Change:
        return Change(added_ticks=set_aside(self._trace, ticks))

    def _useful_ticks(self, paths: Array, peers: Array) -> Array:
        """Both ways of balancing ask for the same in turn, and it takes a pass over all rows."""
        key = paths.tobytes() + peers.tobytes()
        if key not in self._latest_ticks:
            ticks = self._schedule.ticks(paths, (Activity.USEFUL,)) * peers[self._schedule.location]
            self._latest_ticks = {key: ticks}
        return self._latest_ticks[key]

    def _length(self, changes: tuple[Change, ...]) -> float:
        if changes not in self._lengths:
            busy = self._schedule.busy.copy()
            dropped = np.zeros(len(busy), bool)
            for change in changes:
                busy += change.added_ticks
                dropped |= change.dropped
            self._lengths[changes] = self._schedule.length(busy, dropped)
        return self._lengths[changes]

    @cached_property
    def _phase_ends(self) -> Array:
        """The moments at which all ranks meet in a collective, or in a single process, all threads in a barrier."""
        trace = self._trace
        rank_count = np.count_nonzero(trace.is_master)
        if rank_count == 1:
            barriers = barrier_meetings(trace)
            last_arrival = barriers.largest(trace.rows.time[barriers.calls.last_row])
            return distinct(last_arrival[barriers.size() == np.count_nonzero(trace.is_thread)])
        meetings = collective_meetings(trace)
        roles = collective_roles(trace)
        holds_all_ranks = roles.synchronises_all & roles.may_wait & (meetings.size() == rank_count)
        return distinct(meetings.largest(meetings.calls.start)[holds_all_ranks])
