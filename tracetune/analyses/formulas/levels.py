"""What formulas can name beside the metrics: levels, which are values that hold for a while, and raw events."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.bursts import intervals_on, whole_location
from tracetune.analyses.aggregate.from_rows import FromRows
from tracetune.analyses.aggregate.quantities import Seconds, Stretch
from tracetune.basics.arrays import Array, pick
from tracetune.traces.tables import Marks
from tracetune.traces.trace import Trace


class Level(FromRows):
    """Its amount is its value times the seconds for which that holds. Divided by the seconds, that gives its mean."""

    def by_row(self, rows: Stretch) -> Array:
        weighted: Array = self.of_rows(rows) * Seconds().by_row(rows)
        return weighted

    @abstractmethod
    def of_rows(self, rows: Stretch) -> Array:
        """Its value in each row."""

    def of_intervals(self, trace: Trace, location: int) -> Array | None:
        """Its value in each of the location's intervals, or None if it can change within one."""
        return None


@dataclass(frozen=True)
class Duration(Level):
    """The length of the burst or library call that a row lies in."""

    def of_intervals(self, trace: Trace, location: int) -> Array:
        intervals = intervals_on(trace, location)
        seconds: Array = (intervals.end - intervals.start) / trace.header.ticks_per_second
        return seconds

    def of_rows(self, rows: Stretch) -> Array:
        first_rows = intervals_on(rows.trace, rows.location).first + rows.trace.row_offsets[rows.location]
        bounds = np.clip(np.append(first_rows, rows.stop), rows.first, rows.stop)
        return np.repeat(self.of_intervals(rows.trace, rows.location), np.diff(bounds))


@dataclass(frozen=True)
class LocationNumber(Level):
    column: str  # process or thread

    def of_intervals(self, trace: Trace, location: int) -> Array:
        return np.full(len(intervals_on(trace, location)), self._number(trace, location))

    def of_rows(self, rows: Stretch) -> Array:
        return np.full(rows.count, self._number(rows.trace, rows.location))

    def _number(self, trace: Trace, location: int) -> float:
        return float(getattr(trace.locations, self.column)[location])


class RowLevel(Level):
    """A level that can change within a burst or a library call."""


@dataclass(frozen=True)
class EventValue(RowLevel):
    """The value of the location's latest event of one type, or 0 before the first. A row has that at its middle."""

    kind: int

    def of_rows(self, rows: Stretch) -> Array:
        events = _events_on_location(rows, self.kind)
        middles = rows.edges[:-1] + np.diff(rows.edges) // 2
        latest = np.searchsorted(events.time, middles, "right") - 1
        return pick(events.value, latest, 0).astype(np.float64)


@dataclass(frozen=True)
class EventCount(FromRows):
    kind: int
    is_sparse = True

    def by_row(self, rows: Stretch) -> Array:
        events = _events_on_location(rows, self.kind)
        # No stretch has a location's last row, so its events count in the row before.
        row = np.minimum(events.row, whole_location(rows.trace, rows.location).stop - 1)
        counted = (row >= rows.first) & (row < rows.stop) & rows.in_window(events.time)
        return np.bincount(row[counted] - rows.first, minlength=rows.count).astype(np.float64)


def event_types(trace: Trace) -> dict[str, int]:
    """The kinds of the trace's raw events, by their labels."""
    return {trace.labels.text[kind]: kind for kind in np.unique(trace.marks.kind).tolist()}


def _events_on_location(rows: Stretch, kind: int) -> Marks:
    first, stop = np.searchsorted(rows.trace.marks.location, [rows.location, rows.location + 1])
    marks = rows.trace.marks.take(slice(first, stop))
    return marks.take(marks.kind == kind)
