"""What the timeline paints over the regions: waits, the critical path, and the values of formulas."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.quantities import Seconds
from tracetune.analyses.aggregate.spans import Spans
from tracetune.analyses.charts.over_time import over_time, usual_range
from tracetune.analyses.formulas.conditions import Condition, rows_where, spans_where
from tracetune.analyses.memo import recent
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.frames import INNERMOST, NOTHING, Frame, Highlight, Lane
from tracetune.analyses.waits.critical_path import critical_path
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.quantities import Waiting
from tracetune.basics.arrays import I64, U8, Array, OutF64, OutI64
from tracetune.basics.kernels import kernel
from tracetune.traces.blocks import first_after
from tracetune.traces.trace import Trace

PATTERN_NAMES = [pattern.label for pattern in Pattern]  # in a frame, their ids follow those of the trace's names
_LEFT_OUT = 255


def with_waits(
    trace: Trace,
    painted: Frame,
    lanes: Sequence[Lane],
    view: Window,
    patterns: tuple[Pattern, ...],
    highlight: Highlight | None,
) -> Frame:
    """Only the waits are lit, each under its pattern's name."""
    waits, name, share = Waiting(patterns).spans(trace), painted.name.copy(), painted.share.copy()
    lit = np.zeros_like(painted.lit)
    for index, lane in enumerate(lanes):
        if lane.depth != INNERMOST or (highlight and not highlight.locations[lane.location]):
            continue
        own = waits.take(waits.on(lane.location))
        if len(own):
            keys = np.where(highlight.paths[own.path], own.pattern, _LEFT_OUT) if highlight else own.pattern
            winner, covered = span_pixels(own, keys, view, name.shape[1])
            # A task that runs in the middle of a barrier's wait keeps its colour.
            shows = (winner >= 0) & (painted.mixed[index] | (name[index] == trace.name_of_path[own.path[winner]]))
            name[index, shows] = len(trace.names) + own.pattern[winner[shows]].astype(np.int32)
            share[index, shows], lit[index] = covered[shows], shows
    return replace(painted, name=name, lit=lit, share=share)


@dataclass(frozen=True)
class PathInView:
    covered: Array  # [lane, pixel]: the share of the time that is on the critical path
    jumps: Array  # [time, from location, to location] of each; none if they are too many to tell apart


def critical_path_in(trace: Trace, lanes: Sequence[Lane], view: Window, width: int) -> PathInView:
    path, covered = critical_path(trace), np.zeros((len(lanes), width))
    for index, lane in enumerate(lanes):
        if len(own := path.take(path.on(lane.location))):
            covered[index] = span_pixels(own, np.zeros(len(own), np.uint8), view, width)[1]
    seen = path.take((path.end >= view.start) & (path.start <= view.end))
    seen = seen.take(np.argsort(seen.start) if len(seen) < width // 6 else slice(0))
    return PathInView(covered, np.array([seen.start[1:], seen.location[:-1], seen.location[1:]]))


@dataclass(frozen=True)
class Gradient:
    metric: Metric
    values: Array  # [lane, pixel]; NaN where there is none
    low: float
    high: float


def has_gradient(metric: Metric) -> bool:
    """Plain time, filtered or not, is all or nothing in a pixel, and so is better lit."""
    is_plain_time = metric.formula is None and metric.per is None and metric.amount.unfiltered == Seconds()
    return metric.varies_in_time and not metric.unavailable and not is_plain_time


def gradient_of(trace: Trace, metric: Metric, lanes: Sequence[Lane], view: Window, width: int) -> Gradient:
    values = np.full((len(lanes), width), np.nan)
    for index, lane in enumerate(lanes):
        if lane.depth == INNERMOST:
            values[index] = over_time(trace, metric, [lane.location], view, width)
    if metric.adds_up:
        values[values == 0] = np.nan
    low, high = usual_range(trace, metric).tolist()
    return Gradient(metric, values, low, high)


def condition_shares(trace: Trace, condition: Condition, lanes: Sequence[Lane], view: Window, width: int) -> Array:
    """[lane, pixel]: the share of the time in which it holds."""
    shares = np.zeros((len(lanes), width))
    for index, lane in enumerate(lanes):
        spans = _spans_where(trace, lane.location, condition)
        shares[index] = span_pixels(spans, np.zeros(len(spans), np.uint8), view, width)[1]
    return shares


@recent
def _spans_where(trace: Trace, location: int, condition: Condition) -> Spans:
    return spans_where(trace, location, rows_where(trace, location, condition))


def lit_within(painted: Frame, shares: Array) -> Frame:
    return replace(painted, lit=painted.lit & (shares > 0), share=np.minimum(painted.share, shares))


def span_pixels(spans: Spans, keys: Array, view: Window, width: int) -> tuple[Array, Array]:
    """For each pixel a span of the key that fills most of it, or NOTHING; and the share that all keys fill."""
    winner, share, origin = np.empty(width, np.int64), np.empty(width), int(view.start)
    _rasterise_spans(
        spans.start, spans.end, keys.astype(np.uint8, copy=False), origin, view.start - origin, view.length / width,
        np.zeros(_LEFT_OUT), winner, share,
    )  # fmt: skip
    return winner, share


@kernel
def _rasterise_spans(
    start: I64,
    end: I64,
    key: U8,
    origin: int,
    offset: float,
    pixel_ticks: float,
    ticks: OutF64,
    winner: OutI64,
    share: OutF64,
) -> None:
    first = first_after(end, 0, len(end), origin)
    for pixel in range(len(winner)):
        left, right = offset + pixel * pixel_ticks, offset + (pixel + 1) * pixel_ticks
        while first < len(end) and end[first] - origin <= left:
            first += 1
        stop, best, total = first, NOTHING, 0.0
        while stop < len(end) and start[stop] - origin < right:
            if key[stop] != _LEFT_OUT:
                inside = min(end[stop] - origin, right) - max(start[stop] - origin, left)
                ticks[key[stop]] += inside
                total += inside
                best = stop if best == NOTHING or ticks[key[stop]] > ticks[key[best]] else best
            stop += 1
        for span in range(first, stop):
            ticks[key[span] % _LEFT_OUT] = 0.0
        winner[pixel], share[pixel] = best, total / pixel_ticks
