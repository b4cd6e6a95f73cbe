"""The things that add up over a trace's segments, such as seconds, visits and bytes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tracetune.analyses.aggregate.events import event_index
from tracetune.analyses.aggregate.sums import SlotSums, counter_data
from tracetune.analyses.contents.counters import measured_counters
from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import Array, run_starts, sums
from tracetune.traces.blocks import RowRanges, sum_counter
from tracetune.traces.codes import ACTIVITIES, ACTIVITY_MASK, ENTER_FLAG, ROOT, Activity, Transfer
from tracetune.traces.trace import Trace

_ROUNDING_NOISE = 1e-12  # relative


@dataclass(frozen=True)
class Stretch:
    """Consecutive rows, of which only what lies in the window counts.

    They belong to one location and leave out its last row, unless the quantity `crosses_locations`.
    """

    trace: Trace
    location: int
    first: int
    stop: int
    window: Window

    @property
    def count(self) -> int:
        return self.stop - self.first

    @property
    def paths(self) -> Array:
        return self.trace.rows.path[self.first : self.stop]

    @property
    def flags(self) -> Array:
        return self.trace.rows.flags[self.first : self.stop]

    @property
    def activities(self) -> Array:
        return self.flags & ACTIVITY_MASK

    @property
    def edges(self) -> Array:
        """The time at which each row begins, and lastly the time at which the last one ends."""
        return self.trace.rows.time[self.first : self.stop + 1]

    def in_window(self, time: Array) -> Array:
        """A mask of the moments at which an event counts."""
        start, end = self.window.bounds(self.trace)
        return (time >= start) & (time < end)


@dataclass(frozen=True)
class Instances:
    """Single occurrences behind a number, such as calls or waits."""

    location: Array
    path: Array
    start: Array  # in ticks, cut to the window
    end: Array
    value: Array

    def __len__(self) -> int:
        return len(self.path)

    def take(self, index: Array) -> "Instances":
        return Instances(self.location[index], self.path[index], self.start[index], self.end[index], self.value[index])

    @staticmethod
    def empty() -> "Instances":
        nothing = np.zeros(0, np.int64)
        return Instances(nothing, nothing, nothing, nothing, nothing)

    @staticmethod
    def joined(*pieces: "Instances") -> "Instances":
        return Instances(
            location=np.concatenate([piece.location for piece in pieces]),
            path=np.concatenate([piece.path for piece in pieces]),
            start=np.concatenate([piece.start for piece in pieces]),
            end=np.concatenate([piece.end for piece in pieces]),
            value=np.concatenate([piece.value for piece in pieces]),
        )

    def merged(self) -> "Instances":
        """Those of one path that end at the same moment on one location become one, with the sum of their values."""
        ordered = self.take(np.lexsort((self.start, self.end, self.path, self.location)))
        is_first = run_starts(ordered.location, ordered.path, ordered.end)
        group = np.cumsum(is_first) - 1
        return replace(ordered.take(is_first), value=sums(group, ordered.value, int(is_first.sum())))


class Quantity(ABC):
    """Something that adds up over segments. A subclass is a frozen dataclass, since sums are cached by it.

    Tables, instances, charts and formulas need only `by_slot` and `by_row`, whose sums must agree. A subclass
    of `FromRows` needs only `by_row`.
    """

    is_sparse = False  # most calls have none of it, and those are not listed as its instances
    is_whole_number = False  # tables give it as an integer
    has_rows = True  # `by_row` works
    crosses_locations = False  # `by_row` also takes a stretch that spans several locations

    @abstractmethod
    def by_slot(self, totals: SlotSums) -> Array:
        """The amount in each slot of the trace, within the scope of `totals`."""

    @abstractmethod
    def by_row(self, rows: Stretch) -> Array:
        """The amount in each of these rows."""

    @property
    def unfiltered(self) -> "Quantity":
        """The same quantity without a formula's `where`."""
        return self

    @property
    def measured_time(self) -> "Quantity | None":
        """The time for which it has a value, or None if it always has. Elsewhere it is absent rather than zero."""
        return None

    def measured_on(self, trace: Trace) -> Array | None:
        """A mask of the locations that have it, or None if all do."""
        return None

    def is_measured_on(self, trace: Trace, location: int) -> bool:
        measured = self.measured_on(trace)
        return measured is None or bool(measured[location])

    def instances(self, totals: SlotSums, paths: Array) -> Instances | None:
        """Its instances on the paths of this mask, or None if they are simply the calls."""
        return None

    def total(self, totals: SlotSums) -> float | None:
        """The sum over all slots, if there is a quicker way to it than `by_slot`."""
        return None


@dataclass(frozen=True)
class Seconds(Quantity):
    """Time in these activities, or by default in any. A worker's idle time outside all regions never counts."""

    activities: tuple[Activity, ...] = ()
    crosses_locations = True

    def by_slot(self, totals: SlotSums) -> Array:
        slots = totals.trace.slots
        return self._counted_seconds(totals.trace, totals.ticks, slots.path, slots.activity)

    def by_row(self, rows: Stretch) -> Array:
        ticks = np.diff(np.clip(rows.edges, rows.window.start, rows.window.end))
        return self._counted_seconds(rows.trace, ticks, rows.paths, rows.activities)

    def _counted_seconds(self, trace: Trace, ticks: Array, path: Array, activity: Array) -> Array:
        counted = (path != ROOT) | (activity != Activity.IDLE.value)
        if self.activities:
            counted &= activity_mask(self.activities)[activity]
        seconds: Array = ticks * counted / trace.header.ticks_per_second
        return seconds


@dataclass(frozen=True)
class Visits(Quantity):
    is_whole_number = True
    crosses_locations = True

    def by_slot(self, totals: SlotSums) -> Array:
        return totals.visits

    def by_row(self, rows: Stretch) -> Array:
        is_enter = rows.flags & ENTER_FLAG != 0
        is_visit: Array = is_enter & rows.in_window(rows.trace.rows.time[rows.first : rows.stop])
        return is_visit.astype(np.float64)


@dataclass(frozen=True)
class EventSum(Quantity):
    """A column summed over tables of events; without a column, the number of events."""

    tables: tuple[str, ...]
    column: str | None = None
    direction: Transfer | None = None  # counts only the file transfers in this direction
    is_whole_number = True
    crosses_locations = True

    def by_slot(self, totals: SlotSums) -> Array:
        amounts = np.zeros(len(totals.trace.slots))
        for table in self.tables:
            index = event_index(totals.trace, table)
            all_weights = partial(self._weights, totals.trace, table, slice(None))
            running = index.running_total((self.column, self.direction), all_weights)
            first, stop = totals.events(table)
            amounts[index.slots] += running[stop] - running[first]
        return amounts

    def by_row(self, rows: Stretch) -> Array:
        amounts = np.zeros(rows.count)
        for table in self.tables:
            events = getattr(rows.trace, table)
            in_rows = slice(*np.searchsorted(events.row, [rows.first, rows.stop]))
            weights = self._weights(rows.trace, table, in_rows) * rows.in_window(events.time[in_rows])
            amounts += sums(events.row[in_rows] - rows.first, weights, rows.count)
        return amounts

    def _weights(self, trace: Trace, table: str, chosen: slice) -> Array:
        events = getattr(trace, table)
        count = len(events.row[chosen])
        weights: Array = getattr(events, self.column)[chosen] if self.column else np.ones(count, np.int64)
        if self.direction is not None:
            weights = weights * (events.direction[chosen] == self.direction.value)
        return weights


@dataclass(frozen=True)
class CounterSum(Quantity):
    """A counter's change, or a level's integral over ticks. With `coverage`, the ticks for which it has a value."""

    counter: int
    coverage: bool = False

    def by_slot(self, totals: SlotSums) -> Array:
        amounts, covered_ticks = totals.counter(self.counter)
        return covered_ticks if self.coverage else amounts

    def by_row(self, rows: Stretch) -> Array:
        trace = rows.trace
        if self.counter in measured_counters(trace):
            return self._measurements_by_row(rows)
        series = np.flatnonzero((trace.series.counter == self.counter) & (trace.series.location == rows.location))
        one_range = RowRanges(
            location=np.array([rows.location], np.int64),
            first=np.array([rows.first], np.int64),
            stop=np.array([rows.stop], np.int64),
            last_of_location=np.array([trace.row_offsets[rows.location + 1] - 1], np.int64),
        )
        cell_of_row = np.arange(rows.count, dtype=np.int32)  # a cell for each row
        start, end = rows.window.bounds(trace)
        amounts, covered_ticks = sum_counter(
            trace.rows, counter_data(trace), one_range, series, cell_of_row, rows.count, start, end
        )
        return covered_ticks if self.coverage else amounts

    def _measurements_by_row(self, rows: Stretch) -> Array:
        if self.coverage:
            return np.diff(np.clip(rows.edges, rows.window.start, rows.window.end))
        entries = rows.trace.measurements
        entries = entries.take(slice(*np.searchsorted(entries.row, [rows.first, rows.stop])))
        counted = (entries.counter == self.counter) & rows.in_window(entries.time)
        return sums(entries.row - rows.first, entries.value * counted, rows.count)

    @property
    def measured_time(self) -> Quantity:
        return CounterSum(self.counter, coverage=True)

    def measured_on(self, trace: Trace) -> Array:
        mask = np.full(len(trace.locations), self.counter in measured_counters(trace))
        mask[trace.series.location[trace.series.counter == self.counter]] = True
        return mask


@dataclass(frozen=True)
class Scaled(Quantity):
    """A quantity in another unit, such as a counter of microseconds in seconds."""

    quantity: Quantity
    factor: float

    def by_slot(self, totals: SlotSums) -> Array:
        return totals.of(self.quantity) * self.factor

    def by_row(self, rows: Stretch) -> Array:
        return self.quantity.by_row(rows) * self.factor

    @property
    def measured_time(self) -> Quantity | None:
        return self.quantity.measured_time

    def measured_on(self, trace: Trace) -> Array | None:
        return self.quantity.measured_on(trace)


@dataclass(frozen=True)
class Added(Quantity):
    parts: tuple[Quantity, ...]

    def by_slot(self, totals: SlotSums) -> Array:
        return sum((totals.of(part) for part in self.parts), np.zeros(len(totals.trace.slots)))

    def by_row(self, rows: Stretch) -> Array:
        return sum((part.by_row(rows) for part in self.parts), np.zeros(rows.count))


@dataclass(frozen=True)
class Remainder(Quantity):
    """What is left of a quantity after its parts are taken away."""

    whole: Quantity
    parts: tuple[Quantity, ...]
    is_sparse = True

    def by_slot(self, totals: SlotSums) -> Array:
        return _subtract(totals.of(self.whole), [totals.of(part) for part in self.parts])

    def by_row(self, rows: Stretch) -> Array:
        return _subtract(self.whole.by_row(rows), [part.by_row(rows) for part in self.parts])


def activity_mask(activities: tuple[int, ...]) -> Array:
    """A look-up table: whether each activity code is one of these."""
    return np.isin(np.arange(ACTIVITIES), activities)


def _subtract(whole: Array, parts: list[Array]) -> Array:
    """Parts that make up all of the whole still leave rounding noise; treat it as zero."""
    rest = whole - np.sum(parts, axis=0)
    return np.where(rest > _ROUNDING_NOISE * whole, rest, 0.0)
