"""Follows one wait to what the late side was doing, and on through the waits that made that side late."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.spans import rows_at, spans_between, ticks_by_slot, ticks_by_span
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.waits.blame.intervals import last_synchronised, synchronised_at
from tracetune.analyses.waits.patterns import COMPLETIONS, Pattern
from tracetune.analyses.waits.patterns.definition import Blame
from tracetune.analyses.waits.search import waits_of
from tracetune.basics.arrays import Array, sums
from tracetune.basics.units import Unit, show
from tracetune.traces.trace import Trace

_MOST_HOPS = 1000


@dataclass(frozen=True)
class Hop:
    """One step in a chain of causes: a wait, or the work at the end of the chain."""

    location: int
    path: int
    span: Window
    wait: int | None  # index into the trace's waits; None for work
    ticks: float  # the wait's length, or how much longer the work took than on the waiting side

    def pattern(self, trace: Trace) -> Pattern | None:
        if self.wait is None:
            return None
        return Pattern(waits_of(trace).pattern[self.wait])

    def sentence(self, trace: Trace) -> str:
        who = trace.location_name(self.location)
        region = trace.path_name(self.path)
        length = show(trace.seconds(self.ticks), Unit.SECONDS)
        if self.wait is None:
            return f"{who} was late because it spent {length} more in {region}."
        cause = int(waits_of(trace).cause[self.wait])
        return f"{who} waits {length} in {region} for {trace.location_name(cause)}."


class _TimeSpent(NamedTuple):
    """How a location spent an interval, in ticks."""

    work_by_path: Array
    waiting: float


def chain(trace: Trace, wait: int) -> list[Hop]:
    """The hops from a wait to the work behind it. The chain stops early if it comes back to one of its waits."""
    hops = [hop_of(trace, wait)]
    visited = {wait}
    while len(hops) < _MOST_HOPS:
        hop = next_hop(trace, wait)
        if hop is None or hop.wait in visited:
            break
        hops.append(hop)
        if hop.wait is None:
            break
        wait = hop.wait
        visited.add(wait)
    return hops


def wait_within(trace: Trace, location: int, span: Window) -> int | None:
    """The index of the location's wait that covers most of the span, or None. Completions do not count."""
    waits = waits_of(trace)
    on_location = waits.on(location)
    first = on_location.start + int(np.searchsorted(waits.end[on_location], span.start, "right"))
    stop = on_location.start + int(np.searchsorted(waits.start[on_location], span.end))
    overlapping = waits.take(slice(first, stop))
    start, end = overlapping.clipped(span)
    lengths = (end - start) * ~overlapping.of_patterns(COMPLETIONS)
    if not lengths.any():
        return None
    return int(first + lengths.argmax())


def hop_of(trace: Trace, wait: int) -> Hop:
    waits = waits_of(trace)
    span = Window(float(waits.start[wait]), float(waits.end[wait]))
    return Hop(int(waits.location[wait]), int(waits.path[wait]), span, wait=wait, ticks=span.length)


def next_hop(trace: Trace, wait: int) -> Hop | None:
    """What made the late side of a wait late, or None if it did nothing that the waiting side did not do too.

    That is the late side's longest wait if it lost more time to waiting than to extra work. Otherwise it is the
    longest stretch of the call path with the most extra work.
    """
    waits = waits_of(trace)
    late_location = int(waits.cause[wait])
    since = _start_of_interval(trace, wait)
    late_arrival = float(trace.rows.time[waits.cause_row[wait]])
    late_interval = Window(since, max(late_arrival, since))
    late_side = _time_spent(trace, late_location, late_interval)
    waiting_side = _time_spent(trace, int(waits.location[wait]), Window(since, float(waits.start[wait])))
    excess = np.maximum(late_side.work_by_path - waiting_side.work_by_path, 0)

    if late_side.waiting > excess.sum():
        earlier_wait = wait_within(trace, late_location, late_interval)
        if earlier_wait is not None:
            return hop_of(trace, earlier_wait)
    if not excess.any():
        return None
    path = int(excess.argmax())
    stretch = _longest_stretch(trace, late_location, path, late_interval)
    return Hop(late_location, path, stretch, wait=None, ticks=float(excess[path]))


def _start_of_interval(trace: Trace, wait: int) -> float:
    """The moment from which the two sides of a wait are compared."""
    waits = waits_of(trace)
    since = float(synchronised_at(trace)[wait])
    if since == 0:
        # The stored times cover only the waits that have a delay cost.
        since = float(last_synchronised(trace, waits.take(slice(wait, wait + 1)))[0])
    if Pattern(waits.pattern[wait]).definition.blame is Blame.LOCK_HOLDER:
        # Only what the holder did while the other thread was waiting kept that one from the lock.
        since = max(since, float(waits.start[wait]))
    return since


def _time_spent(trace: Trace, location: int, interval: Window) -> _TimeSpent:
    waits = waits_of(trace)
    waits = waits.take(waits.on(location))
    waits = waits.take(~waits.of_patterns(COMPLETIONS))
    waits = replace(waits, path=waits.counted_paths())
    whole_interval = spans_between(
        trace, np.array([location]), np.array([int(interval.start)]), np.array([int(interval.end)])
    )
    all_locations = np.ones(len(trace.locations), bool)
    all_ticks = ticks_by_slot(trace, whole_interval, interval, all_locations)
    waiting_ticks = ticks_by_slot(trace, waits, interval, all_locations)
    return _TimeSpent(
        work_by_path=sums(trace.slots.path, all_ticks - waiting_ticks, len(trace.paths)),
        waiting=float(ticks_by_span(trace, waits, interval).sum()),
    )


def _longest_stretch(trace: Trace, location: int, path: int, interval: Window) -> Window:
    """The longest row that a location has on a call path, clipped to the interval."""
    first, last = rows_at(trace, np.array([location, location]), np.array([interval.start, interval.end]))
    stop = min(last + 2, trace.row_offsets[location + 1])  # the row after the last says when that one ends
    boundaries = np.clip(trace.rows.time[first:stop], interval.start, interval.end)
    is_on_path = trace.rows.path[first : stop - 1] == path
    longest = int((np.diff(boundaries) * is_on_path).argmax())
    return Window(float(boundaries[longest]), float(boundaries[longest + 1]))
