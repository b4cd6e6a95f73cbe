"""Bursts by location and by the value of a formula."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.metric import Metric, value_from_sums
from tracetune.analyses.charts.bursts import Bursts
from tracetune.analyses.selection.selection import Scope
from tracetune.basics.arrays import Array, sums
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit
from tracetune.traces.trace import Trace

_LOGARITHMIC_FROM = 50  # the ratio of the largest value to the smallest


@dataclass(frozen=True)
class Histogram:
    """Arrays of [location, bin]. A bin holds the values from its edge up to, but not including, the next."""

    trace: Trace
    metric: Metric
    colour: Metric | None
    locations: Array
    edges: Array
    count: Array
    seconds: Array
    colours: Array | None

    def sheet(self) -> Sheet:
        """A row for each cell that has any burst."""
        (row, column), sheet = np.nonzero(self.count), Sheet()
        sheet.add("process", self.trace.locations.process[self.locations[row]].tolist())
        sheet.add("thread", self.trace.locations.thread[self.locations[row]].tolist())
        sheet.add("from", self.edges[column].tolist(), self.metric.show)
        sheet.add("below", self.edges[column + 1].tolist(), self.metric.show)
        sheet.add("bursts", self.count[row, column].tolist())
        sheet.add("time", self.seconds[row, column].tolist())
        if self.colour and self.colours is not None:
            sheet.add("colour", self.colours[row, column].tolist(), self.colour.show)
        return sheet


def value_range(trace: Trace, scope: Scope, metric: Metric) -> tuple[float, float]:
    values = Bursts(trace, scope).values(metric)
    values = values[np.isfinite(values)].astype(np.float64)
    return float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))


def scale_for(metric: Metric, chosen: str = "auto") -> str:
    """A few ratios near zero are no reason for a logarithmic axis."""
    return "linear" if chosen == "auto" and metric.unit in (Unit.RATIO, Unit.FRACTION) else chosen


def is_logarithmic(low: float, high: float, scale: str = "auto") -> bool:
    return low > 0 and (scale == "log" or (scale == "auto" and high > _LOGARITHMIC_FROM * low))


def bin_edges(ranges: Sequence[tuple[float, float]], bins: int, scale: str) -> Array:
    """Round numbers that cover all the ranges in at most about `bins` steps."""
    low, high = min(each[0] for each in ranges), max(each[1] for each in ranges)
    if low > high:
        return np.array([0.0, 1.0])
    if is_logarithmic(low, high, scale):
        decades = max(math.log10(high / low), 1e-9)
        per_decade = min(max(int(bins / decades), 1), 100)
        first, last = (math.floor(math.log10(each) * per_decade) for each in (low, high))
        edges = [float(f"{10 ** (step / per_decade):.3g}") for step in range(first - 1, last + 3)]
    else:
        least = max((high - low) / bins, abs(high) * 1e-9) if high > low else abs(high) / bins or 1.0
        decade = 10.0 ** math.floor(math.log10(least))
        width = next(decade * factor for factor in (1, 2, 2.5, 5, 10, 20) if decade * factor >= least)
        edges = [
            float(f"{step * width:.12g}") for step in range(math.floor(low / width) - 1, math.floor(high / width) + 3)
        ]
    found = np.unique(edges)
    return found[np.searchsorted(found, low, "right") - 1 : np.searchsorted(found, high, "right") + 1]


def histogram(trace: Trace, scope: Scope, metric: Metric, edges: Array, colour: Metric | None = None) -> Histogram:
    bursts, bins = Bursts(trace, scope), len(edges) - 1
    column = np.searchsorted(edges, bursts.values(metric), "right") - 1
    kept = (column >= 0) & (column < bins)
    cell, shape = (
        (np.searchsorted(bursts.locations, bursts.location) * bins + column)[kept],
        (len(bursts.locations), bins),
    )

    def added(values: Array) -> Array:
        return sums(cell, values[kept], shape[0] * bins).reshape(shape)

    count = np.bincount(cell, minlength=shape[0] * bins).reshape(shape)
    colours = None
    if colour and not colour.unavailable:
        colours = np.where(count > 0, value_from_sums(colour, lambda quantity: added(bursts.sums(quantity))), np.nan)
    return Histogram(trace, metric, colour, bursts.locations, edges, count, added(bursts.seconds), colours)
