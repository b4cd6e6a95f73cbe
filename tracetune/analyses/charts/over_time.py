"""Any metric as a function of time: its value in each of many equal steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.bursts import whole_location
from tracetune.analyses.aggregate.metric import Metric, value_from_sums
from tracetune.analyses.aggregate.quantities import CounterSum, Quantity
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.memo import recent
from tracetune.analyses.selection.selection import Window, whole
from tracetune.basics.arrays import Array
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import CounterMode
from tracetune.traces.trace import Trace

# `usual_range` looks at a sample of the run.
_SAMPLED_STEPS = 600
_SAMPLED_LOCATIONS = 64
_OUTLIER_PERCENT = 2  # at each end

_PRECISE_STEP = 1e-6  # of its time; over a longer step, the difference of two running sums keeps enough digits


def over_time(trace: Trace, metric: Metric, locations: Sequence[int], view: Window, steps: int) -> Array:
    """The value of these locations together. A sum is given per second and location, so a time becomes a share."""
    if metric.unavailable or not metric.varies_in_time or len(locations) == 0:
        return np.full(steps, np.nan)
    edges = np.linspace(view.start, view.end, steps + 1)
    values = value_from_sums(metric, lambda quantity: _sums_in_steps(trace, locations, quantity, edges))
    if not metric.adds_up:
        return values
    location_seconds = trace.seconds(view.length / steps) * len(locations)
    return values / (location_seconds or 1)


def show_over_time(metric: Metric, value: float) -> str:
    if not metric.adds_up:
        return metric.show(value)
    if metric.unit is Unit.SECONDS:
        return show(value, Unit.FRACTION)
    return f"{metric.show(value)}/s"


@recent
def usual_range(trace: Trace, metric: Metric) -> Array:
    """The low and high of single locations' values, without outliers.

    It is taken over the whole run, so that a colour scale stays put while the user zooms.
    """
    locations = np.unique(np.linspace(0, len(trace.locations) - 1, _SAMPLED_LOCATIONS).astype(int)).tolist()
    by_location = [over_time(trace, metric, [location], whole(trace), _SAMPLED_STEPS) for location in locations]
    values = np.concatenate(by_location)
    values = values[np.isfinite(values)]
    if len(values) == 0:
        return np.array([0.0, 1.0])
    low, high = np.percentile(values, [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT])
    if high > low:
        return np.array([low, high])
    return np.array([values.min(), values.max()])


@dataclass(frozen=True)
class Curves:
    edges: Array  # in seconds
    metrics: list[Metric]
    values: Array  # [metric, step]
    is_stacked: bool

    def sheet(self) -> Sheet:
        sheet = Sheet({"start_s": self.edges[:-1].tolist(), "end_s": self.edges[1:].tolist()})
        for metric, values in zip(self.metrics, self.values, strict=True):
            sheet.add(metric.column, values.tolist())
        return sheet


def curves(trace: Trace, metric: Metric | None, locations: Array, view: Window, steps: int) -> Curves:
    """The curve of a metric over a mask of locations. Without a metric, the threads' share in each activity."""
    if metric is None:
        metrics = [part for part in metrics_of(trace).values() if part.parent == "time" and part.relevant]
        if np.any(locations & trace.is_thread):
            locations = locations & trace.is_thread
    else:
        metrics = [metric]
    location_ids = np.flatnonzero(locations).tolist()
    values = np.array([over_time(trace, plotted, location_ids, view, steps) for plotted in metrics])
    edges = np.linspace(trace.seconds(view.start), trace.seconds(view.end), steps + 1)
    return Curves(edges, metrics, values.reshape(-1, steps), is_stacked=metric is None)


def _sums_in_steps(trace: Trace, locations: Sequence[int], quantity: Quantity, edges: Array) -> Array:
    """Over those of the locations that measure the quantity. NaN if none does."""
    measured = quantity.measured_on(trace)
    if measured is not None:
        locations = [location for location in locations if measured[location]]
    if len(locations) == 0:
        return np.full(len(edges) - 1, np.nan)
    total = np.zeros(len(edges) - 1)
    for location in locations:
        total += _in_steps(trace, location, quantity, edges)
    return total


def _in_steps(trace: Trace, location: int, quantity: Quantity, edges: Array) -> Array:
    """The amount between each two edges. That of a row, or between two readings, is spread evenly over its time."""
    if isinstance(quantity, CounterSum):
        # A counter may be read many times within one row.
        time, running = _running_counter(trace, location, quantity)
    else:
        time = whole_location(trace, location).edges
        running = _running_sum(trace, location, quantity)
    if len(running) < 2:
        return np.zeros(len(edges) - 1)
    if time.dtype == edges.dtype and edges[1] - edges[0] > _PRECISE_STEP * edges[-1]:
        return np.diff(np.interp(edges, time, running))

    row = np.searchsorted(time, np.floor(edges).astype(time.dtype), "right") - 1
    row = np.clip(row, 0, len(running) - 2)
    row_length = np.maximum(time[row + 1] - time[row], 1e-9)
    share_before_edge = np.clip((edges - time[row]) / row_length, 0, 1)
    amount_before_edge = share_before_edge * (running[row + 1] - running[row])
    # Take the differences before adding, or a large running sum would drown a step within one row.
    amounts: Array = np.diff(running[row]) + np.diff(amount_before_edge)
    return amounts


@recent
def _running_sum(trace: Trace, location: int, quantity: Quantity) -> Array:
    rows = whole_location(trace, location)
    running = np.zeros(rows.count + 1)
    if rows.count > 0:
        np.cumsum(quantity.by_row(rows), out=running[1:])
    return running


@recent
def _running_counter(trace: Trace, location: int, quantity: CounterSum) -> Array:
    """Two rows: the time of each reading, and the quantity's running sum at that time."""
    series = trace.series.take((trace.series.location == location) & (trace.series.counter == quantity.counter))
    count = series.count[0]
    first_moment = series.first_moment[0]
    first_reading = series.first_reading[0]
    time = trace.reading_moments.time[first_moment : first_moment + count]
    value = trace.readings.value[first_reading : first_reading + count]
    mode = trace.counters.mode[quantity.counter]

    if quantity.coverage:
        running = time
    elif mode == CounterMode.CUMULATIVE:
        running = value - value[0]
    else:
        running = np.concatenate([[0], np.cumsum(_level_between(value, mode) * np.diff(time))])
    return np.array([time, running], np.float64)


def _level_between(readings: Array, mode: int) -> Array:
    """The level that holds between each two readings."""
    earlier = readings[:-1]
    later = readings[1:]
    if mode == CounterMode.LEVEL_SINCE_LAST:
        return later
    if mode == CounterMode.LEVEL_UNTIL_NEXT:
        return earlier
    mean: Array = (later + earlier) / 2
    return mean
