"""Bursts, the unbroken stretches of useful time, with the values of metrics on each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.bursts import interval_sums, intervals_on, longest_rows, whole_location
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.quantities import Quantity
from tracetune.analyses.formulas.conditions import interval_values
from tracetune.analyses.memo import recent
from tracetune.analyses.selection.selection import Scope, Window, callpath_texts
from tracetune.basics.arrays import Array
from tracetune.basics.sheet import Sheet
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

BURSTS_NAME = "`Selected bursts`"


class Bursts:
    """The threads' bursts that reach into a scope. Only `seconds` is cut to the window; all else is of whole bursts."""

    def __init__(self, trace: Trace, scope: Scope) -> None:
        window = scope.window_in(trace)
        self.trace = trace
        self.locations = np.flatnonzero(trace.is_thread & scope.location_mask(trace))
        self._intervals = {location: _bursts_in(trace, location, window) for location in self.locations.tolist()}

        self.location = np.repeat(self.locations, [len(intervals) for intervals in self._intervals.values()])
        self.start = self._gather(lambda location: intervals_on(trace, location).start)
        self.end = self._gather(lambda location: intervals_on(trace, location).end)
        ticks = np.minimum(self.end, window.end) - np.maximum(self.start, window.start)
        self.seconds = ticks / trace.header.ticks_per_second

    def values(self, metric: Metric) -> Array:
        if metric.unavailable:
            return np.full(len(self.location), np.nan)
        return self._gather(lambda location: interval_values(self.trace, location, metric))

    def sums(self, quantity: Quantity) -> Array:
        return self._gather(lambda location: interval_sums(self.trace, location, quantity))

    def paths(self) -> Array:
        """The call path of each burst's longest segment."""
        return self._gather(lambda location: _interval_paths(self.trace, location))

    def _gather(self, by_interval: Callable[[int], Array]) -> Array:
        """A value for each burst, given a function that has one for each interval of a location."""
        pieces = [by_interval(location)[intervals] for location, intervals in self._intervals.items()]
        return np.concatenate([np.zeros(0, np.int64), *pieces])


@dataclass(frozen=True)
class Scatter:
    """A point for each burst that has a value of both metrics."""

    trace: Trace
    metrics: tuple[Metric, Metric]
    location: Array
    start: Array  # in ticks
    end: Array
    path: Array
    values: Array  # [metric, burst]

    def sheet(self) -> Sheet:
        trace = self.trace
        callpaths = callpath_texts(trace)
        sheet = Sheet()
        sheet.add("process", trace.locations.process[self.location].tolist())
        sheet.add("thread", trace.locations.thread[self.location].tolist())
        sheet.add("start_s", (self.start / trace.header.ticks_per_second).tolist())
        sheet.add("end_s", (self.end / trace.header.ticks_per_second).tolist())
        sheet.add("callpath", [callpaths[path] for path in self.path.tolist()])
        for metric, values in zip(self.metrics, self.values, strict=True):
            sheet.add(metric.column, values.tolist(), metric.show)
        return sheet


def scatter(trace: Trace, scope: Scope, across: Metric, up: Metric) -> Scatter:
    bursts = Bursts(trace, scope)
    values = np.array([bursts.values(across), bursts.values(up)])
    kept = np.isfinite(values).all(axis=0)
    return Scatter(
        trace,
        metrics=(across, up),
        location=bursts.location[kept],
        start=bursts.start[kept],
        end=bursts.end[kept],
        path=bursts.paths()[kept],
        values=values[:, kept],
    )


def bursts_formula(ranges: Sequence[tuple[str, float, float]]) -> str:
    """A formula for the time of the bursts with low <= operand < high, for each (operand, low, high)."""
    conditions = ["useful"]
    for operand, low, high in ranges:
        conditions.append(f"{float(low)!r} <= {operand} < {float(high)!r}")
    return f"{BURSTS_NAME} = time where {' and '.join(conditions)}"


def locations_condition(trace: Trace, first: int, last: int) -> str:
    """A formula's condition that holds on the locations from `first` to `last`."""
    process = trace.locations.process
    thread = trace.locations.thread
    conditions = [f"{process[first]} <= process <= {process[last]}"]
    starts_within_process = thread[first] > 0
    if starts_within_process:
        conditions.append(f"(process > {process[first]} or thread >= {thread[first]})")
    ends_within_process = last + 1 < len(process) and process[last + 1] == process[last]
    if ends_within_process:
        conditions.append(f"(process < {process[last]} or thread <= {thread[last]})")
    return " and ".join(conditions)


def _bursts_in(trace: Trace, location: int, window: Window) -> Array:
    """Which of the location's intervals are bursts that reach into the window."""
    intervals = intervals_on(trace, location)
    in_window = np.minimum(intervals.end, window.end) > np.maximum(intervals.start, window.start)
    return np.flatnonzero(in_window & (intervals.activity == Activity.USEFUL))


@recent
def _interval_paths(trace: Trace, location: int) -> Array:
    rows = whole_location(trace, location)
    paths: Array = rows.paths[longest_rows(np.diff(rows.edges), intervals_on(trace, location).first)]
    return paths
