"""The things that add up over segments. Each can be had by slot, for tables, and by row, for single calls."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from tracetune.analyses.events import event_index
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
        total = np.zeros(len(totals.trace.slots))
        for name in self.tables:
            index = event_index(totals.trace, name)
            first, stop = totals.events(name)
            running = index.running_total(
                (self.column, self.direction), partial(self._weights, totals.trace, name, slice(None))
            )
            total[index.slots] += running[stop] - running[first]
        return total

    def by_row(self, rows: Stretch) -> Array:
        total = np.zeros(rows.stop - rows.first)
        for name in self.tables:
            table = getattr(rows.trace, name)
            span = slice(*np.searchsorted(table.row, [rows.first, rows.stop]))
            weights = self._weights(rows.trace, name, span) * _within(table.time[span], *rows.window.bounds(rows.trace))
            total += sums(table.row[span] - rows.first, weights, len(total))
        return total

    def _weights(self, trace: Trace, name: str, span: slice) -> Array:
        table = getattr(trace, name)
        weights: Array = getattr(table, self.column)[span] if self.column else np.ones(len(table.row[span]), np.int64)
        return weights if self.direction is None else weights * (table.direction[span] == self.direction.value)


@dataclass(frozen=True)
class CounterSum(Quantity):
    """A counter's change or a level's integral; with `coverage`, the ticks for which it has a value."""

    counter: int
    coverage: bool = False

    def by_slot(self, totals: SlotSums) -> Array:
        return totals.counter(self.counter)[self.coverage]

    def by_row(self, rows: Stretch) -> Array:
        trace, count = rows.trace, rows.stop - rows.first
        series = np.flatnonzero((trace.series.counter == self.counter) & (trace.series.location == rows.location))
        last = trace.row_offsets[rows.location + 1] - 1
        span = RowRanges(*np.array([[rows.location], [rows.first], [rows.stop], [last]], np.int64))
        own_cells = np.arange(count, dtype=np.int32)
        both = sum_counter(trace.rows, counter_data(trace), span, series, own_cells, count, *rows.window.bounds(trace))
        return both[self.coverage]

    def measured_on(self, trace: Trace) -> Array:
        mask = np.zeros(len(trace.locations), bool)
        mask[trace.series.location[trace.series.counter == self.counter]] = True
        return mask


def _within(time: Array, start: float, end: float) -> Array:
    return (time >= start) & (time < end)
