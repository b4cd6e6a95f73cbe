"""The things that add up over segments. Each can be had by slot, for tables, and by row, for single calls."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.memo import per_trace
from tracetune.analyses.rows import slots_of_rows
from tracetune.analyses.selection import Window
from tracetune.analyses.sums import SlotSums, counter_data
from tracetune.basics.arrays import Array, sums
from tracetune.traces.blocks import RowRanges, sum_counter
from tracetune.traces.codes import ACTIVITIES, ACTIVITY_MASK, ENTER_FLAG, ROOT, Activity, Transfer
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class Stretch:
    """Rows of one location, not including its last, seen through a window."""

    trace: Trace
    location: int
    first: int
    stop: int
    window: Window


class Quantity(ABC):
    @abstractmethod
    def by_slot(self, totals: SlotSums) -> Array: ...

    @abstractmethod
    def by_row(self, rows: Stretch) -> Array: ...

    def measured_on(self, trace: Trace) -> Array | None:
        """A mask of the locations that have it, if not all do."""
        return None


@dataclass(frozen=True)
class Seconds(Quantity):
    """Time in these activities, or in any. A worker's idle time outside all regions is in none."""

    activities: tuple[Activity, ...] = ()

    def by_slot(self, totals: SlotSums) -> Array:
        slots = totals.trace.slots
        return self._of(totals.trace, totals.ticks, slots.path, slots.activity)

    def by_row(self, rows: Stretch) -> Array:
        columns, span = rows.trace.rows, slice(rows.first, rows.stop)
        ticks = np.diff(np.clip(columns.time[rows.first : rows.stop + 1], rows.window.start, rows.window.end))
        return self._of(rows.trace, ticks, columns.path[span], columns.flags[span] & ACTIVITY_MASK)

    def _of(self, trace: Trace, ticks: Array, path: Array, activity: Array) -> Array:
        counted = (path != ROOT) | (activity != Activity.IDLE.value)
        if self.activities:
            counted &= np.isin(np.arange(ACTIVITIES), self.activities)[activity]
        seconds: Array = ticks * counted / trace.header.ticks_per_second
        return seconds


@dataclass(frozen=True)
class Visits(Quantity):
    def by_slot(self, totals: SlotSums) -> Array:
        return totals.visits

    def by_row(self, rows: Stretch) -> Array:
        span = slice(rows.first, rows.stop)
        is_enter = rows.trace.rows.flags[span] & ENTER_FLAG != 0
        entered: Array = is_enter & _within(rows.trace.rows.time[span], *rows.window.bounds(rows.trace))
        return entered.astype(np.float64)


@dataclass(frozen=True)
class EventSum(Quantity):
    """A column summed over tables of events; without a column, their number."""

    tables: tuple[str, ...]
    column: str | None = None
    direction: Transfer | None = None

    def by_slot(self, totals: SlotSums) -> Array:
        trace = totals.trace
        total = np.zeros(len(trace.slots))
        for name in self.tables:
            known = _slots_of_events(trace)
            if name not in known:
                known[name] = slots_of_rows(trace, getattr(trace, name).row)
            total += sums(known[name], self._weights(trace, name, slice(None), totals.window), len(total))
        total *= totals.locations[trace.slots.location]
        return total

    def by_row(self, rows: Stretch) -> Array:
        total = np.zeros(rows.stop - rows.first)
        for name in self.tables:
            row = getattr(rows.trace, name).row
            span = slice(*np.searchsorted(row, [rows.first, rows.stop]))
            total += sums(
                row[span] - rows.first, self._weights(rows.trace, name, span, rows.window), len(total)
            )
        return total

    def _weights(self, trace: Trace, name: str, span: slice, window: Window) -> Array:
        table = getattr(trace, name)
        weights = _within(table.time[span], *window.bounds(trace))
        if self.direction is not None:
            weights &= table.direction[span] == self.direction.value
        return weights * getattr(table, self.column)[span] if self.column else weights


@dataclass(frozen=True)
class CounterSum(Quantity):
    """A counter's change or a level's integral; with `coverage`, the ticks for which it has a value."""

    counter: int
    coverage: bool = False

    def by_slot(self, totals: SlotSums) -> Array:
        return totals.counter(self.counter)[self.coverage]

    def by_row(self, rows: Stretch) -> Array:
        trace, count = rows.trace, rows.stop - rows.first
        series = np.flatnonzero(
            (trace.series.counter == self.counter) & (trace.series.location == rows.location)
        )
        last = trace.row_offsets[rows.location + 1] - 1
        span = RowRanges(*np.array([[rows.location], [rows.first], [rows.stop], [last]], np.int64))
        own_cells = np.arange(count, dtype=np.int32)
        both = sum_counter(
            trace.rows, counter_data(trace), span, series, own_cells, count, *rows.window.bounds(trace)
        )
        return both[self.coverage]

    def measured_on(self, trace: Trace) -> Array:
        mask = np.zeros(len(trace.locations), bool)
        mask[trace.series.location[trace.series.counter == self.counter]] = True
        return mask


def _within(time: Array, start: float, end: float) -> Array:
    # Integer bounds spare numpy a conversion of every time to a float.
    mask: Array = time >= int(np.ceil(start))
    return mask if end == np.inf else mask & (time < int(np.ceil(end)))


@per_trace
def _slots_of_events(trace: Trace) -> dict[str, Array]:
    return {}
