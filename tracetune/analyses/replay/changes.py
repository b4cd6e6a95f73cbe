"""Changes to a run, and the time that each would gain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetune.analyses.replay.schedule import Schedule
from tracetune.analyses.waits.collectives import pattern_of, roles
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.search import communication_of
from tracetune.basics.arrays import Array, distinct, run_starts, sums
from tracetune.traces.codes import Activity


@dataclass(frozen=True, eq=False)
class Change:
    longer: Array | float = 0.0  # for each node, the ticks added before it
    dropped: Array | bool = False  # the needs that no longer block


class WhatIf:
    """The network stays as it was: only the waiting follows from the replay."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self._trace = schedule.trace
        self._lengths: dict[tuple[Change, ...], float] = {}

    def gain(self, change: Change, after: Sequence[Change] = ()) -> float:
        """In seconds, on top of what the changes in `after` gain."""
        return self._trace.seconds(self._length(tuple(after)) - self._length((*after, change)))

    def balanced(self, paths: Array, peers: Array) -> Change:
        """Between two synchronisations of them all, each peer gets the mean of their useful time on these paths."""
        schedule = self.schedule
        ticks = schedule.ticks(paths, (Activity.USEFUL,)) * peers[schedule.location]
        phase = np.searchsorted(self._phase_ends, schedule.time)
        firsts = run_starts(schedule.location, phase)
        stretch = np.cumsum(firsts) - 1
        own = sums(stretch, ticks, 0)[stretch]
        mean = sums(phase, ticks, 0)[phase] / np.count_nonzero(peers) * peers[schedule.location]
        share = np.divide(ticks, own, out=firsts.astype(np.float64), where=own > 0)
        return Change(share * mean - ticks)

    def evened(self, paths: Array, peers: Array) -> Change | None:
        """Each call takes the same time, for runs that keep in step by messages. None if calls span many nodes."""
        schedule = self.schedule
        ticks = schedule.ticks(paths, (Activity.USEFUL,)) * peers[schedule.location]
        calls = schedule.visits(paths) * (ticks > 0)
        own = sums(schedule.location, calls, len(peers))
        if calls.sum() < np.count_nonzero(ticks) / 2 or not own[peers].all():
            return None
        return Change(calls / np.maximum(own, 1)[schedule.location] * ticks.sum() / np.count_nonzero(peers) - ticks)

    def shortened(self, paths: Array, activities: tuple[int, ...], by: Array | float = 1.0) -> Change:
        """`by` is the fraction that goes, if not the same for all then for each location."""
        fraction = by[self.schedule.location] if isinstance(by, np.ndarray) else by
        return Change(-self.schedule.ticks(paths, activities) * fraction)

    def unblocked(self, paths: Array, activities: tuple[int, ...]) -> Change:
        return Change(dropped=self.schedule.needs_in(paths, activities))

    def _length(self, changes: tuple[Change, ...]) -> float:
        if changes not in self._lengths:
            busy, dropped = self.schedule.busy.copy(), np.zeros(len(self.schedule.busy), bool)
            for change in changes:
                busy += change.longer
                dropped |= change.dropped
            self._lengths[changes] = self.schedule.length(busy, dropped)
        return self._lengths[changes]

    @cached_property
    def _phase_ends(self) -> Array:
        trace, found = self._trace, communication_of(self._trace)
        if (ranks := np.count_nonzero(trace.is_master)) == 1:
            everyone = found.barriers.size() == np.count_nonzero(trace.is_thread)
            return distinct(found.barriers.largest(trace.rows.time[found.barriers.calls.last_row])[everyone])
        meetings = found.collectives
        binds = np.isin(pattern_of(meetings.records), (Pattern.WAIT_AT_BARRIER, Pattern.WAIT_AT_NXN))
        binds &= meetings.records.blocking & roles(meetings)[1] & (meetings.size() == ranks)
        return distinct(meetings.largest(meetings.calls.start)[binds])
