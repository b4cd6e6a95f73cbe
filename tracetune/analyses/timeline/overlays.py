"""What the timeline paints over the regions: waits, the critical path, and the values of formulas."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.quantities import Seconds
from tracetune.analyses.aggregate.spans import Spans
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.charts.over_time import over_time, usual_range
from tracetune.analyses.formulas.conditions import Condition, rows_where, spans_where
from tracetune.analyses.memo import recent
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.frames import INNERMOST, NOTHING, Frame, Highlight, Lane
from tracetune.analyses.waits.blame.critical_path import critical_path
from tracetune.analyses.waits.patterns import RUNS_OF_CALLS, Pattern
from tracetune.analyses.waits.quantities import Waiting
from tracetune.basics.arrays import I64, U8, Array, OutF64, OutI64
from tracetune.basics.errors import UsageError
from tracetune.basics.kernels import kernel
from tracetune.traces.blocks import first_after
from tracetune.traces.trace import Trace

PATTERN_NAMES = [pattern.label for pattern in Pattern]  # in a frame, their ids follow those of the trace's names
_HIDDEN = 255  # the key of a span that is not to be painted; all other keys are smaller
_PIXELS_PER_JUMP = 6  # the critical path's jumps are drawn only if they have this much room on average


def with_waits(
    trace: Trace,
    frame: Frame,
    lanes: Sequence[Lane],
    zoom: Window,
    patterns: tuple[Pattern, ...],
    highlight: Highlight | None,
) -> Frame:
    """A copy of the frame in which only the waits of these patterns are lit, each under its pattern's name."""
    all_waits = Waiting(patterns).spans(trace)
    name = frame.name.copy()
    share = frame.share.copy()
    lit = np.zeros_like(frame.lit)
    for index, lane in enumerate(lanes):
        if lane.depth != INNERMOST or (highlight and not highlight.locations[lane.location]):
            continue
        waits = all_waits.take(all_waits.on(lane.location))
        if len(waits) == 0:
            continue
        keys = waits.pattern
        if highlight:
            keys = np.where(highlight.paths[waits.path], keys, _HIDDEN)
        pixels = _span_pixels(waits, keys, zoom, width=name.shape[1])
        # A pixel that another region fills keeps its colour. That is a task which runs during a barrier's wait.
        shows_waiting_call = name[index] == trace.name_of_path[waits.path[pixels.span]]
        is_wait = (pixels.span >= 0) & (
            frame.mixed[index] | shows_waiting_call | waits.of_patterns(RUNS_OF_CALLS)[pixels.span]
        )
        name[index, is_wait] = len(trace.names) + waits.pattern[pixels.span[is_wait]].astype(np.int32)
        share[index, is_wait] = pixels.share[is_wait]
        lit[index] = is_wait
    return replace(frame, name=name, lit=lit, share=share)


@dataclass(frozen=True)
class PathInView:
    """The visible part of the critical path."""

    covered: Array  # [lane, pixel]: the share of the time that is on the critical path
    jumps: Array  # three rows: the time, the old location and the new; empty if there are too many to tell apart


def critical_path_in(trace: Trace, lanes: Sequence[Lane], zoom: Window, width: int) -> PathInView:
    path = critical_path(trace)
    covered = np.zeros((len(lanes), width))
    for index, lane in enumerate(lanes):
        spans = path.take(path.on(lane.location))
        if len(spans) > 0:
            covered[index] = _covered_share(spans, zoom, width)

    visible = path.take((path.end >= zoom.start) & (path.start <= zoom.end))
    if len(visible) >= width // _PIXELS_PER_JUMP:
        return PathInView(covered, jumps=np.zeros((3, 0), np.int64))
    visible = visible.take(np.argsort(visible.start))
    return PathInView(covered, jumps=np.array([visible.start[1:], visible.location[:-1], visible.location[1:]]))


@dataclass(frozen=True)
class Gradient:
    """A metric's value in each pixel, and the range of values that the colour scale spans."""

    metric: Metric
    values: Array  # [lane, pixel]; NaN where there is none
    low: float
    high: float


def has_gradient(metric: Metric) -> bool:
    """Whether the metric can colour the timeline by its value.

    Plain time, filtered or not, is all or nothing in a pixel. It is better shown by lighting the pixels that have it.
    """
    is_plain_time = metric.formula is None and metric.per is None and metric.amount.unfiltered == Seconds()
    return metric.varies_in_time and not metric.unavailable and not is_plain_time


def shared_range(traces: Sequence[Trace], key: str) -> tuple[float, float]:
    """One scale for all runs that have the metric, so that a value has the same colour in each."""
    ranges = []
    for trace in traces:
        with suppress(UsageError):
            if has_gradient(metric := find_metric(trace, key)) and trace.header.has_time_axis:
                ranges.append(usual_range(trace, metric).tolist())
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def gradient_of(
    trace: Trace, metric: Metric, lanes: Sequence[Lane], zoom: Window, width: int, ends: tuple[float, ...] = ()
) -> Gradient:
    values = np.full((len(lanes), width), np.nan)
    for index, lane in enumerate(lanes):
        if lane.depth == INNERMOST:
            values[index] = over_time(trace, metric, [lane.location], zoom, width)
    if metric.adds_up:
        values[values == 0] = np.nan
    low, high = ends or usual_range(trace, metric).tolist()
    return Gradient(metric, values, low, high)


def condition_shares(trace: Trace, condition: Condition, lanes: Sequence[Lane], zoom: Window, width: int) -> Array:
    """For each lane and pixel, the share of the time in which the condition holds."""
    shares = np.zeros((len(lanes), width))
    for index, lane in enumerate(lanes):
        shares[index] = _covered_share(_spans_where(trace, lane.location, condition), zoom, width)
    return shares


@recent
def _spans_where(trace: Trace, location: int, condition: Condition) -> Spans:
    return spans_where(trace, location, rows_where(trace, location, condition))


def lit_within(frame: Frame, shares: Array) -> Frame:
    """A copy of the frame in which each pixel is lit by no more than its share."""
    return replace(frame, lit=frame.lit & (shares > 0), share=np.minimum(frame.share, shares))


class _SpanPixels(NamedTuple):
    span: Array  # the index of a span of the key that fills most of the pixel, or NOTHING
    share: Array  # of the pixel that the spans of all keys fill together


def _covered_share(spans: Spans, zoom: Window, width: int) -> Array:
    return _span_pixels(spans, np.zeros(len(spans), np.uint8), zoom, width).share


def _span_pixels(spans: Spans, keys: Array, zoom: Window, width: int) -> _SpanPixels:
    """Draws one location's spans into a row of pixels. `keys` sorts the spans into kinds, such as their patterns."""
    pixels = _SpanPixels(span=np.empty(width, np.int64), share=np.empty(width))
    # Times are taken relative to the zoom's start, where floats still resolve fractions of a tick.
    origin = int(zoom.start)
    ticks_by_key = np.zeros(_HIDDEN)
    _rasterise_spans(
        spans.start, spans.end, keys.astype(np.uint8, copy=False),
        origin, zoom.start - origin, zoom.length / width,
        ticks_by_key, pixels.span, pixels.share,
    )  # fmt: skip
    return pixels


@kernel
def _rasterise_spans(
    start: I64,
    end: I64,
    key: U8,
    origin: int,
    offset: float,
    pixel_ticks: float,
    ticks_by_key: OutF64,
    pixel_span: OutI64,
    pixel_share: OutF64,
) -> None:
    first = first_after(end, 0, len(end), origin)
    for pixel in range(len(pixel_span)):
        left = offset + pixel * pixel_ticks
        right = offset + (pixel + 1) * pixel_ticks
        while first < len(end) and end[first] - origin <= left:
            first += 1

        best = NOTHING
        covered_ticks = 0.0
        span = first
        while span < len(end) and start[span] - origin < right:
            if key[span] != _HIDDEN:
                overlap = min(end[span] - origin, right) - max(start[span] - origin, left)
                ticks_by_key[key[span]] += overlap
                covered_ticks += overlap
                if best == NOTHING or ticks_by_key[key[span]] > ticks_by_key[key[best]]:
                    best = span
            span += 1
        pixel_span[pixel] = best
        pixel_share[pixel] = covered_ticks / pixel_ticks

        for counted_span in range(first, span):
            if key[counted_span] != _HIDDEN:
                ticks_by_key[key[counted_span]] = 0.0
