"""What the timeline paints over the regions: waits by their pattern, and the critical path."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tracetune.analyses.frames import INNERMOST, NOTHING, Frame, Highlight, Lane
from tracetune.analyses.selection import Window
from tracetune.analyses.spans import Spans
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
