"""What formulas can name beside the metrics: values that hold for a while, and raw events."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.bursts import intervals_on, whole_location
from tracetune.analyses.aggregate.quantities import Quantity, Seconds, Stretch
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.selection.rows import block_index
from tracetune.basics.arrays import Array, pick, sums
from tracetune.traces.codes import ACTIVITIES, ACTIVITY_MASK
from tracetune.traces.tables import Marks
from tracetune.traces.trace import Trace

_ROWS_AT_ONCE = 1 << 18


class FromRows(Quantity):
    """No summary holds it, so a table reads all rows in its scope."""

    def by_slot(self, totals: SlotSums) -> Array:
        trace, index = totals.trace, block_index(totals.trace)
        amounts, slot_of = np.zeros(len(trace.slots)), np.zeros(len(trace.paths) * ACTIVITIES, np.int64)
        blocks = index.ranges(np.flatnonzero(index.touching(totals.window, totals.locations)))
        for location in np.unique(blocks.location).tolist():
            own = np.arange(*np.searchsorted(trace.slots.location, [location, location + 1]))
            slot_of[trace.slot_keys[own] % len(slot_of)] = np.arange(len(own))
            low, high = np.searchsorted(blocks.location, [location, location + 1])
            stop = min(blocks.stop[high - 1], blocks.last_of_location[low])
            for first in range(blocks.first[low], stop, _ROWS_AT_ONCE):
                rows = Stretch(trace, location, first, min(first + _ROWS_AT_ONCE, stop), totals.window)
                span = slice(rows.first, rows.stop)
                slots = slot_of.take(trace.rows.path[span] * ACTIVITIES + (trace.rows.flags[span] & ACTIVITY_MASK))
                amounts[own] += sums(slots, self.by_row(rows), len(own))[: len(own)]
        return amounts


class Level(FromRows):
    """A value times the seconds for which it holds, so that dividing by those gives its mean over time."""

    def by_row(self, rows: Stretch) -> Array:
        weighted: Array = self.of_rows(rows) * Seconds().by_row(rows)
        return weighted

    @abstractmethod
    def of_rows(self, rows: Stretch) -> Array: ...

    def of_intervals(self, trace: Trace, location: int) -> Array | None:
        """If it cannot change within one."""
        return None


@dataclass(frozen=True)
class Duration(Level):
    def of_intervals(self, trace: Trace, location: int) -> Array:
        intervals = intervals_on(trace, location)
        seconds: Array = (intervals.end - intervals.start) / trace.header.ticks_per_second
        return seconds

    def of_rows(self, rows: Stretch) -> Array:
        first, offset = intervals_on(rows.trace, rows.location).first, rows.trace.row_offsets[rows.location]
        counts = np.diff(np.clip(np.append(first + offset, rows.stop), rows.first, rows.stop))
        return np.repeat(self.of_intervals(rows.trace, rows.location), counts)


@dataclass(frozen=True)
class Place(Level):
    column: str  # process or thread

    def of_intervals(self, trace: Trace, location: int) -> Array:
        return np.full(len(intervals_on(trace, location).first), getattr(trace.locations, self.column)[location], float)

    def of_rows(self, rows: Stretch) -> Array:
        return np.full(rows.stop - rows.first, getattr(rows.trace.locations, self.column)[rows.location], float)


@dataclass(frozen=True)
class EventValue(Level):
    """The value of the location's latest event of one type; 0 before the first. A segment has that at its middle."""

    kind: int

    def of_rows(self, rows: Stretch) -> Array:
        marks, time = _marks(rows, self.kind), rows.trace.rows.time[rows.first : rows.stop + 1]
        latest = np.searchsorted(marks.time, time[:-1] + np.diff(time) // 2, "right") - 1
        return pick(marks.value, latest, 0).astype(np.float64)


@dataclass(frozen=True)
class EventCount(FromRows):
    kind: int
    is_sparse = True

    def by_row(self, rows: Stretch) -> Array:
        marks, (start, end) = _marks(rows, self.kind), rows.window.bounds(rows.trace)
        row = np.minimum(marks.row, whole_location(rows.trace, rows.location).stop - 1)
        counted = (row >= rows.first) & (row < rows.stop) & (marks.time >= start) & (marks.time < end)
        return np.bincount(row[counted] - rows.first, minlength=rows.stop - rows.first).astype(np.float64)


def event_types(trace: Trace) -> dict[str, int]:
    return {trace.labels.text[kind]: kind for kind in np.unique(trace.marks.kind).tolist()}


def _marks(rows: Stretch, kind: int) -> Marks:
    marks = rows.trace.marks
    marks = marks.take(slice(*np.searchsorted(marks.location, [rows.location, rows.location + 1])))
    return marks.take(marks.kind == kind)
