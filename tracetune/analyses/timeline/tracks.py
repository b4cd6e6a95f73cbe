"""A track: a counter or a formula as a curve on the timeline's axis, for one location or as the range over many."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.charts.over_time import over_time, show_over_time
from tracetune.analyses.contents.roles import counter_label
from tracetune.analyses.selection.selection import Window
from tracetune.basics.arrays import Array
from tracetune.traces.trace import Trace

MOST_LOCATIONS = 32  # of more than this, evenly spaced ones stand for all


@dataclass(frozen=True)
class Curve:
    label: str
    values: Array  # for equal steps of the zoom; NaN where there is none
    show: Callable[[float], str]  # a value with its unit
    lows: Array | None = None  # these two are set if it is the mean of several locations
    highs: Array | None = None
    note: str = ""
    counters: tuple[int, ...] = ()  # those that it is made of

    def scale(self) -> tuple[float, float] | None:
        """The values at the bottom and at the top of its lane."""
        values = self.values if self.lows is None or self.highs is None else np.concatenate([self.lows, self.highs])
        values = values[np.isfinite(values)]
        return (float(values.min()), float(values.max())) if len(values) else None


def track_curve(trace: Trace, metric: Metric, location: int | None, zoom: Window, steps: int) -> Curve:
    """Without a location, it is of all that measure the metric."""
    label = counter_label(metric.label)
    show = partial(show_over_time, metric)
    counters = tuple({getattr(quantity, "counter", -1) for quantity in metric.quantities} - {-1})
    if location is not None or metric.unavailable:
        values = over_time(trace, metric, [location or 0], zoom, steps)
        return Curve(label, values, show, note=metric.unavailable, counters=counters)

    measures = np.ones(len(trace.locations), bool)
    for quantity in metric.quantities:
        if (measured := quantity.measured_on(trace)) is not None:
            measures &= measured
    locations = np.flatnonzero(measures & trace.is_thread if np.any(measures & trace.is_thread) else measures)
    if len(locations) == 0:
        return Curve(label, np.full(steps, np.nan), show, note="no location measures all of it")
    shown = locations[np.unique(np.linspace(0, len(locations) - 1, MOST_LOCATIONS).astype(int))].tolist()
    by_location = np.array([over_time(trace, metric, [each], zoom, steps) for each in shown])
    counts = np.isfinite(by_location).sum(axis=0)
    mean = np.nansum(by_location, axis=0) / np.where(counts > 0, counts, np.nan)
    of_all = f"{len(shown)} of {len(locations):,}" if len(shown) < len(locations) else f"{len(shown)}"
    note = f"the mean and the range of {of_all} locations" if len(shown) > 1 else ""
    return Curve(label, mean, show, np.fmin.reduce(by_location), np.fmax.reduce(by_location), note, counters)
