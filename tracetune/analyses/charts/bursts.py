"""Bursts, the longest stretches of useful time, with the values of formulas on each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.bursts import interval_sums, intervals_on, longest_rows, whole_location
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.quantities import Quantity
from tracetune.analyses.formulas.conditions import interval_values
from tracetune.analyses.memo import recent
from tracetune.analyses.selection.selection import Scope, callpath_texts
from tracetune.basics.arrays import Array
from tracetune.basics.sheet import Sheet
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

BURSTS_NAME = "`Selected bursts`"


class Bursts:
    """Those that reach into a scope. A value is always of the whole burst; only `seconds` is cut to the window."""

    def __init__(self, trace: Trace, scope: Scope) -> None:
        self.trace, window = trace, scope.window_in(trace)
        self.locations = np.flatnonzero(trace.is_thread & scope.location_mask(trace))
        self._chosen: list[tuple[int, Array]] = []
        for location in self.locations.tolist():
            own = intervals_on(trace, location)
            inside = np.minimum(own.end, window.end) > np.maximum(own.start, window.start)
            self._chosen.append((location, np.flatnonzero(inside & (own.activity == Activity.USEFUL))))
        self.location = np.repeat(self.locations, [len(chosen) for _, chosen in self._chosen])
        self.start = _joined([intervals_on(trace, location).start[chosen] for location, chosen in self._chosen])
        self.end = _joined([intervals_on(trace, location).end[chosen] for location, chosen in self._chosen])
        ticks = np.minimum(self.end, window.end) - np.maximum(self.start, window.start)
        self.seconds = ticks / trace.header.ticks_per_second

    def values(self, metric: Metric) -> Array:
        if metric.unavailable:
            return np.full(len(self.location), np.nan)
        return _joined([interval_values(self.trace, location, metric)[chosen] for location, chosen in self._chosen])

    def sums(self, quantity: Quantity) -> Array:
        return _joined([interval_sums(self.trace, location, quantity)[chosen] for location, chosen in self._chosen])

    def paths(self) -> Array:
        """That of each one's longest segment."""
        return _joined([_interval_paths(self.trace, location)[chosen] for location, chosen in self._chosen])


@dataclass(frozen=True)
class Scatter:
    trace: Trace
    metrics: tuple[Metric, Metric]
    location: Array
    start: Array
    end: Array
    path: Array
    values: Array  # [across or up, burst]

    def sheet(self) -> Sheet:
        trace, sheet, texts = self.trace, Sheet(), callpath_texts(self.trace)
        sheet.add("process", trace.locations.process[self.location].tolist())
        sheet.add("thread", trace.locations.thread[self.location].tolist())
        for key, ticks in (("start_s", self.start), ("end_s", self.end)):
            sheet.add(key, (ticks / trace.header.ticks_per_second).tolist())
        sheet.add("callpath", [texts[path] for path in self.path.tolist()])
        for metric, values in zip(self.metrics, self.values, strict=True):
            sheet.add(metric.column, values.tolist(), metric.show)
        return sheet


def scatter(trace: Trace, scope: Scope, across: Metric, up: Metric) -> Scatter:
    bursts = Bursts(trace, scope)
    values = np.array([bursts.values(across), bursts.values(up)])
    kept = np.isfinite(values).all(axis=0)
    columns = (bursts.location, bursts.start, bursts.end, bursts.paths())
    location, start, end, path = (column[kept] for column in columns)
    return Scatter(trace, (across, up), location, start, end, path, values[:, kept])


def bursts_formula(ranges: Sequence[tuple[str, float, float]]) -> str:
    """The time of the bursts on which each of these operands is at least the first number and below the second."""
    conditions = "".join(f" and {float(low)!r} <= {text} < {float(high)!r}" for text, low, high in ranges)
    return f"{BURSTS_NAME} = time where useful{conditions}"


def locations_condition(trace: Trace, first: int, last: int) -> str:
    """That holds from one location to another."""
    (low, high), (start, stop) = trace.locations.process[[first, last]], trace.locations.thread[[first, last]]
    parts = [f"{low} <= process <= {high}", *[f"(process > {low} or thread >= {start})"] * bool(start)]
    has_more = last + 1 < len(trace.locations) and trace.locations.process[last + 1] == high
    return " and ".join([*parts, *[f"(process < {high} or thread <= {stop})"] * bool(has_more)])


@recent
def _interval_paths(trace: Trace, location: int) -> Array:
    rows = whole_location(trace, location)
    longest = longest_rows(np.diff(trace.rows.time[rows.first : rows.stop + 1]), intervals_on(trace, location).first)
    paths: Array = trace.rows.path[rows.first + longest]
    return paths


def _joined(pieces: list[Array]) -> Array:
    return np.concatenate([np.zeros(0, np.int64), *pieces])
