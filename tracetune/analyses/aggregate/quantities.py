"""The things that add up over segments. Each can be had by slot, for tables, and by row, for single calls."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tracetune.analyses.aggregate.events import event_index
from tracetune.analyses.aggregate.sums import SlotSums, counter_data
from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import Array, run_starts, sums
from tracetune.traces.blocks import RowRanges, sum_counter
from tracetune.traces.codes import ACTIVITIES, ACTIVITY_MASK, ENTER_FLAG, ROOT, Activity, Transfer
from tracetune.traces.trace import Trace


@dataclass(frozen=True)
class Stretch:
    """Rows seen through a window: of one location, without its last, unless the quantity `crosses_locations`."""

    trace: Trace
    location: int
    first: int
    stop: int
    window: Window


@dataclass(frozen=True)
class Instances:
    location: Array
    path: Array
    start: Array  # in ticks, cut to the window
    end: Array
    value: Array

    def __len__(self) -> int:
        return len(self.path)

    def take(self, index: Array) -> "Instances":
        return Instances(*(column[index] for column in vars(self).values()))

    @staticmethod
    def joined(*pieces: "Instances") -> "Instances":
        return Instances(*map(np.concatenate, zip(*(vars(each).values() for each in pieces), strict=True)))

    def merged(self) -> "Instances":
        """Those of one path that end at the same moment on one location become one, with the sum of their values."""
        own = self.take(np.lexsort((self.start, self.end, self.path, self.location)))
        firsts = run_starts(own.location, own.path, own.end)
        return replace(own.take(firsts), value=sums(np.cumsum(firsts) - 1, own.value, int(firsts.sum())))


class Quantity(ABC):
    is_sparse = False  # calls that have none of it are no instances of it
    has_rows = True
    crosses_locations = False  # `by_row` does not ask whose rows they are

    @property
    def unfiltered(self) -> "Quantity":
        return self

    @abstractmethod
    def by_slot(self, totals: SlotSums) -> Array: ...

    @abstractmethod
    def by_row(self, rows: Stretch) -> Array: ...

    def measured_on(self, trace: Trace) -> Array | None:
        """A mask of the locations that have it, if not all do."""
        return None

    def instances(self, totals: SlotSums, paths: Array) -> Instances | None:
        """On the paths of this mask, if they are something other than calls."""
        return None

    def total(self, totals: SlotSums) -> float | None:
        """Over all slots, if that is quicker to have than each of them."""
        return None


@dataclass(frozen=True)
class Seconds(Quantity):
    """Time in these activities, or in any. A worker's idle time outside all regions is in none."""

    activities: tuple[Activity, ...] = ()
    crosses_locations = True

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
    crosses_locations = True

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
    crosses_locations = True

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


@dataclass(frozen=True)
class Remainder(Quantity):
    whole: Quantity
    parts: tuple[Quantity, ...]
    is_sparse = True

    def by_slot(self, totals: SlotSums) -> Array:
        return _less(totals.of(self.whole), [totals.of(part) for part in self.parts])

    def by_row(self, rows: Stretch) -> Array:
        return _less(self.whole.by_row(rows), [part.by_row(rows) for part in self.parts])


def _less(whole: Array, parts: list[Array]) -> Array:
    """What rounding leaves of nothing is nothing."""
    rest = whole - np.sum(parts, axis=0)
    return np.where(rest > 1e-12 * whole, rest, 0.0)


def _within(time: Array, start: float, end: float) -> Array:
    return (time >= start) & (time < end)
