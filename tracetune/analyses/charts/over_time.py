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

_STEPS_FOR_A_RANGE = 600
_LOCATIONS_FOR_A_RANGE = 64
_OUTLIERS = 2  # percent at each end


def over_time(trace: Trace, metric: Metric, locations: Sequence[int], view: Window, steps: int) -> Array:
    """Of these locations together. What adds up is given per second and location, so time becomes a share."""
    if metric.unavailable or not metric.varies_in_time or len(locations) == 0:
        return np.full(steps, np.nan)
    edges = np.linspace(view.start, view.end, steps + 1)

    def added(quantity: Quantity) -> Array:
        measured = quantity.measured_on(trace)
        own = [each for each in locations if measured is None or measured[each]]
        return sum((_in_steps(trace, each, quantity, edges) for each in own), np.full(steps, 0.0 if own else np.nan))

    values = value_from_sums(metric, added)
    return values / (trace.seconds(view.length / steps) * len(locations) or 1) if metric.adds_up else values


def show_over_time(metric: Metric, value: float) -> str:
    if not metric.adds_up:
        return metric.show(value)
    return show(value, Unit.FRACTION) if metric.unit is Unit.SECONDS else f"{metric.show(value)}/s"


@recent
def usual_range(trace: Trace, metric: Metric) -> Array:
    """Of one location's values over the whole run, without outliers; it stays put while the user zooms."""
    locations = np.unique(np.linspace(0, len(trace.locations) - 1, _LOCATIONS_FOR_A_RANGE).astype(int)).tolist()
    values = np.concatenate([over_time(trace, metric, [each], whole(trace), _STEPS_FOR_A_RANGE) for each in locations])
    if not len(values := values[np.isfinite(values)]):
        return np.array([0.0, 1.0])
    usual = np.percentile(values, [_OUTLIERS, 100 - _OUTLIERS])
    return usual if usual[1] > usual[0] else np.array([values.min(), values.max()])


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
    """Without a metric, the share of the locations in each activity."""
    chosen = (
        [metric] if metric else [each for each in metrics_of(trace).values() if each.parent == "time" and each.relevant]
    )
    if not metric and np.any(locations & trace.is_thread):
        locations = locations & trace.is_thread
    values = np.array([over_time(trace, each, np.flatnonzero(locations).tolist(), view, steps) for each in chosen])
    edges = np.linspace(trace.seconds(view.start), trace.seconds(view.end), steps + 1)
    return Curves(edges, chosen, values.reshape(-1, steps), metric is None)


def _in_steps(trace: Trace, location: int, quantity: Quantity, edges: Array) -> Array:
    if isinstance(quantity, CounterSum):
        time, running = _running_counter(trace, location, quantity)
    else:
        rows = whole_location(trace, location)
        time, running = trace.rows.time[rows.first : rows.stop + 1], _running_sum(trace, location, quantity)
    if len(running) < 2:
        return np.zeros(len(edges) - 1)
    row = np.clip(np.searchsorted(time, np.floor(edges).astype(time.dtype), "right") - 1, 0, len(running) - 2)
    part = np.clip((edges - time[row]) / np.maximum(time[row + 1] - time[row], 1e-9), 0, 1)
    # Differences are taken before adding, or a large running sum would drown a step within one row.
    steps: Array = np.diff(running[row]) + np.diff(part * (running[row + 1] - running[row]))
    return steps


@recent
def _running_sum(trace: Trace, location: int, quantity: Quantity) -> Array:
    rows = whole_location(trace, location)
    running = np.zeros(rows.stop - rows.first + 1)
    if rows.stop > rows.first:
        np.cumsum(quantity.by_row(rows), out=running[1:])
    return running


@recent
def _running_counter(trace: Trace, location: int, quantity: CounterSum) -> Array:
    """[time or sum, reading]: readings may be finer than the rows."""
    series = trace.series.take((trace.series.location == location) & (trace.series.counter == quantity.counter))
    time = trace.reading_moments.time[series.first_moment[0] :][: series.count[0]]
    value, mode = (
        trace.readings.value[series.first_reading[0] :][: series.count[0]],
        trace.counters.mode[quantity.counter],
    )
    if quantity.coverage or mode == CounterMode.CUMULATIVE:
        return np.array([time, time if quantity.coverage else value - value[0]], np.float64)
    levels = {CounterMode.LEVEL_SINCE_LAST: value[1:], CounterMode.LEVEL_UNTIL_NEXT: value[:-1]}
    level = levels.get(CounterMode(mode), (value[1:] + value[:-1]) / 2)
    return np.array([time, np.concatenate([[0], np.cumsum(level * np.diff(time))])])
