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
_MOST_BINS_A_DECADE = 100
_ROUND_WIDTHS = (1, 2, 2.5, 5, 10, 20)  # times a power of ten


@dataclass(frozen=True)
class Histogram:
    """Arrays of [location, bin]. A bin holds the values from its edge up to, but not including, the next."""

    trace: Trace
    metric: Metric
    colour: Metric | None  # that colours the cells, in place of their time
    locations: Array
    edges: Array
    count: Array
    seconds: Array
    colours: Array | None

    def sheet(self) -> Sheet:
        """A row for each cell that has any burst."""
        row, column = np.nonzero(self.count)
        sheet = Sheet()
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
    """The least and the greatest value of any burst; (inf, -inf) if none has a value."""
    values = Bursts(trace, scope).values(metric)
    values = values[np.isfinite(values)].astype(np.float64)
    return float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))


def scale_for(metric: Metric, chosen: str = "auto") -> str:
    """A few ratios near zero are no reason for a logarithmic axis."""
    if chosen == "auto" and metric.unit in (Unit.RATIO, Unit.FRACTION):
        return "linear"
    return chosen


def is_logarithmic(low: float, high: float, scale: str = "auto") -> bool:
    if scale == "auto":
        return low > 0 and high > _LOGARITHMIC_FROM * low
    return low > 0 and scale == "log"


def bin_edges(ranges: Sequence[tuple[float, float]], bins: int, scale: str) -> Array:
    """Round numbers that cover all the ranges in at most about `bins` steps."""
    low = min(least for least, _ in ranges)
    high = max(greatest for _, greatest in ranges)
    if low > high:
        return np.array([0.0, 1.0])
    if is_logarithmic(low, high, scale):
        edges = np.unique(_logarithmic_edges(low, high, bins))
    else:
        edges = np.unique(_linear_edges(low, high, bins))
    # Rounding moves the edges, so there are spare ones at both ends. Keep those that enclose the values.
    first = np.searchsorted(edges, low, "right") - 1
    last = np.searchsorted(edges, high, "right")
    return edges[first : last + 1]


def _logarithmic_edges(low: float, high: float, bins: int) -> list[float]:
    decades = max(math.log10(high / low), 1e-9)
    per_decade = min(max(int(bins / decades), 1), _MOST_BINS_A_DECADE)
    first = math.floor(math.log10(low) * per_decade)
    last = math.floor(math.log10(high) * per_decade)
    return [float(f"{10 ** (step / per_decade):.3g}") for step in range(first - 1, last + 3)]


def _linear_edges(low: float, high: float, bins: int) -> list[float]:
    width = _round_up(_least_width(low, high, bins))
    first = math.floor(low / width)
    last = math.floor(high / width)
    return [float(f"{step * width:.12g}") for step in range(first - 1, last + 3)]


def _least_width(low: float, high: float, bins: int) -> float:
    if high > low:
        # Edges have 12 digits, so much narrower bins would fall together.
        return max((high - low) / bins, abs(high) * 1e-9)
    return abs(high) / bins or 1.0


def _round_up(width: float) -> float:
    decade = 10.0 ** math.floor(math.log10(width))
    return next(decade * factor for factor in _ROUND_WIDTHS if decade * factor >= width)


def histogram(trace: Trace, scope: Scope, metric: Metric, edges: Array, colour: Metric | None = None) -> Histogram:
    bursts = Bursts(trace, scope)
    bins = len(edges) - 1
    shape = (len(bursts.locations), bins)
    cell_count = len(bursts.locations) * bins
    row = np.searchsorted(bursts.locations, bursts.location)
    column = np.searchsorted(edges, bursts.values(metric), "right") - 1
    in_range = (column >= 0) & (column < bins)
    cell = (row * bins + column)[in_range]

    def by_cell(by_burst: Array) -> Array:
        return sums(cell, by_burst[in_range], cell_count).reshape(shape)

    count = np.bincount(cell, minlength=cell_count).reshape(shape)
    colours = None
    if colour and not colour.unavailable:
        colours = value_from_sums(colour, lambda quantity: by_cell(bursts.sums(quantity)))
        colours = np.where(count > 0, colours, np.nan)
    return Histogram(trace, metric, colour, bursts.locations, edges, count, by_cell(bursts.seconds), colours)
