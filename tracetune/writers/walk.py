"""A location's rows as the enters and leaves that other formats are made of."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.codes import ACTIVITY_MASK, ENTER_FLAG, ROOT, Activity
from tracetune.traces.schema import Table
from tracetune.traces.tables import Events
from tracetune.traces.trace import Trace

_ROWS_AT_ONCE = 1 << 16

# The row, its time, the activity from then on, the paths that are left (innermost first), and those entered.
Step = tuple[int, int, int, tuple[int, ...], tuple[int, ...]]


def rows_of(trace: Trace, location: int) -> Iterator[tuple[int, int, int, int]]:
    """(row, time, path, flags)"""
    first, stop = trace.row_offsets[location : location + 2].tolist()
    for start in range(first, stop, _ROWS_AT_ONCE):
        rows = trace.rows.take(slice(start, min(start + _ROWS_AT_ONCE, stop)))
        yield from zip(range(start, stop), rows.time.tolist(), rows.path.tolist(), rows.flags.tolist(), strict=False)


class Stacks:
    """Leaves out of each stack what the location only inherited, unless `whole`."""

    def __init__(self, trace: Trace, location: int, whole: bool) -> None:
        slots = trace.slots.take(slice(*np.searchsorted(trace.slots.location, [location, location + 1])))
        own = slots.path[whole | slots.entered | (slots.activity != Activity.IDLE)]
        self._own, self._parent = set(own.tolist()), trace.paths.parent
        self.change = cache(self._change)

    def _stack(self, path: int) -> list[int]:
        stack = []
        while path != ROOT:
            stack.append(path)
            path = int(self._parent[path])
        return [path for path in reversed(stack) if path in self._own]

    def _change(self, before: int, after: int, is_enter: bool) -> tuple[tuple[int, ...], tuple[int, ...]]:
        if self._parent[after] == before and after in self._own:
            return (), (after,)
        if self._parent[before] == after and before in self._own and not is_enter:
            return (before,), ()
        old, new, shared = self._stack(before), self._stack(after), 0
        while shared < min(len(old), len(new) - is_enter) and old[shared] == new[shared]:
            shared += 1
        return tuple(reversed(old[shared:])), tuple(new[shared:])


def walk(trace: Trace, location: int) -> Iterator[Step]:
    is_worker = not trace.is_master[location] and len(trace.teams.location[span_on(trace.teams, location)]) > 0
    stacks, before = Stacks(trace, location, whole=not is_worker), ROOT
    for row, time, path, flags in rows_of(trace, location):
        yield row, time, flags & ACTIVITY_MASK, *stacks.change(before, path, bool(flags & ENTER_FLAG))
        before = path


def span_on(events: Events, location: int) -> slice:
    return slice(*np.searchsorted(events.location, [location, location + 1]))


def records(table: Table, span: slice, *columns: str) -> Iterator[tuple[int, ...]]:
    return zip(*(getattr(table, name)[span].tolist() for name in columns), strict=True)


def readings_of(trace: Trace, series: int) -> tuple[Array, Array, Array]:
    """Their times, rows and values."""
    count, moment, reading = (
        trace.series.count[series],
        trace.series.first_moment[series],
        trace.series.first_reading[series],
    )
    moments = trace.reading_moments.take(slice(moment, moment + count))
    return moments.time, moments.row, trace.readings.value[reading : reading + count]


def series_read_together(trace: Trace, location: int) -> list[list[int]]:
    groups: dict[int, list[int]] = {}
    for series in range(*np.searchsorted(trace.series.location, [location, location + 1])):
        groups.setdefault(int(trace.series.first_moment[series]), []).append(series)
    return list(groups.values())


def nanoseconds(trace: Trace, ticks: int) -> int:
    rate = trace.header.ticks_per_second
    return (ticks * 10**9 + rate // 2) // rate
