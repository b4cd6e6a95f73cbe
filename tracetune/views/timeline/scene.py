"""What one picture of the lanes needs, gathered off the GUI thread."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.formulas.conditions import condition_of
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.frames import NOTHING, Frame, Highlight, frame
from tracetune.analyses.timeline.overlays import (
    PATTERN_NAMES,
    Gradient,
    PathInView,
    condition_shares,
    critical_path_in,
    gradient_of,
    has_gradient,
    lit_within,
    with_waits,
)
from tracetune.analyses.timeline.timeline import Arrows, Curve, arrows, counter_curve
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.quantities import CriticalPath, Waiting
from tracetune.basics.arrays import Array
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace
from tracetune.views.style.gradient import gradient as gradient_colours
from tracetune.views.timeline.lanes import Lanes

MOST_ARROWS = 300
_STRENGTHS = np.array([0.0, *np.linspace(0.45, 1, 8)])  # shade 0 is the dimmed one
_FULL = len(_STRENGTHS) - 1
_NARROWEST_OUTLINED = 3


@dataclass(frozen=True)
class Request:
    trace: Trace
    view: Window
    lanes: Lanes
    scroll: int
    width: int  # these two in logical pixels
    height: int
    pixel_ratio: float
    highlight: Highlight | None
    with_arrows: bool
    metric: str
    shades: "Shades"
    colour: str = "regions"  # or waits, or metric
    with_critical_path: bool = False

    @property
    def visible(self) -> range:
        return self.lanes.between(self.scroll, self.scroll + self.height)

    @property
    def columns(self) -> int:
        return max(round(self.width * self.pixel_ratio), 1)


class Shades:
    """Each name's colour, dimmed and at several strengths, as 0xFFRRGGBB."""

    def __init__(self, channels: Array, background: tuple[int, int, int]) -> None:
        paper = np.array(background, float)
        shades = paper + (channels[:, None, :] - paper) * _STRENGTHS[None, :, None]
        greyed = (channels + channels.mean(axis=1, keepdims=True)) / 2
        shades[:, 0] = paper + (greyed - paper) * 0.24
        shades = np.concatenate([shades, np.broadcast_to(paper, (1, *shades.shape[1:]))])  # NOTHING comes last
        self.table = (0xFF000000 + shades.round().astype(np.int64) @ np.array([1 << 16, 1 << 8, 1])).astype(np.uint32)
        self.is_light = channels @ np.array([0.299, 0.587, 0.114]) > 150


@dataclass(frozen=True)
class Scene:
    request: Request
    frame: Frame
    pixels: Array  # [visible lane, column]
    box_starts: Array  # likewise: a box begins here
    arrows: Arrows | None
    curves: dict[int, Curve]  # by lane
    regions: Array  # the frame's names, before any wait was painted over them
    dims: bool  # what is not lit
    critical_path: PathInView | None
    gradient: Gradient | None

    @cached_property
    def names(self) -> list[str]:
        return [*self.request.trace.names, *PATTERN_NAMES]

    def names_in_view(self) -> list[int]:
        """Those that fill the most pixels first."""
        names = self.frame.name
        counts = np.bincount(names.ravel() - NOTHING)[1:]
        counts[len(self.request.trace.names) :] *= names.size  # the waits are what is being looked at
        return list(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist())


def build_scene(request: Request) -> Scene:
    trace, lanes, visible = request.trace, request.lanes, request.visible
    in_view, metric = [lanes.lane(index) for index in visible], find_metric(trace, request.metric)
    amount, gradient = metric.amount, None
    painted = plain = frame(trace, in_view, request.view, request.columns, request.highlight)
    path = None
    if request.with_critical_path or isinstance(amount, CriticalPath):
        path = critical_path_in(trace, in_view, request.view, request.columns)
    if request.colour == "metric" and has_gradient(metric):
        gradient = gradient_of(trace, metric, in_view, request.view, request.columns)
        coloured = np.isfinite(gradient.values) & (plain.lit if request.highlight else True)
        painted = replace(plain, name=np.where(coloured, NOTHING, plain.name), lit=np.zeros_like(plain.lit))
    elif isinstance(amount, Waiting) or request.colour == "waits":
        patterns = amount.patterns if isinstance(amount, Waiting) else tuple(Pattern)
        painted = with_waits(trace, plain, in_view, request.view, patterns, request.highlight)
    elif path and isinstance(amount, CriticalPath):
        painted = lit_within(plain, path.covered)
    elif condition := condition_of(metric):
        painted = lit_within(plain, condition_shares(trace, condition, in_view, request.view, request.columns))
    dims = request.highlight is not None or painted is not plain
    shade = 1 + (np.minimum(painted.share * 2, 1) * (_FULL - 1)).astype(np.int32)
    if dims:
        shade *= painted.lit
    box_starts, outlined = _box_edges(painted)
    shade[outlined] = np.minimum(shade[outlined], 1)
    shown = np.zeros(len(trace.locations), bool)
    shown[lanes.location[visible.start : visible.stop]] = True
    curves = {
        index: curve
        for index in visible
        if trace.locations.kind[lanes.location[index]] == LocationKind.METRIC
        and (curve := counter_curve(trace, int(lanes.location[index]), request.view, request.columns, request.metric))
    }
    found = arrows(trace, request.view, shown, MOST_ARROWS) if request.with_arrows else None
    pixels = request.shades.table.take(painted.name * len(_STRENGTHS) + shade)
    if gradient:
        pixels[coloured] = gradient_colours(gradient.values[coloured], gradient.low, gradient.high)
    return Scene(request, painted, pixels, box_starts, found, curves, plain.name, dims, path, gradient)


def _box_edges(painted: Frame) -> tuple[Array, Array]:
    """Where boxes begin, and the pixels that part two wide calls of one region, which would otherwise merge."""
    name, mixed, reach = painted.name, painted.mixed, _NARROWEST_OUTLINED
    outlined = np.zeros(name.shape, bool)
    if name.shape[1] > 2 * reach:
        middle = slice(reach, -reach)
        outlined[:, middle] = (
            mixed[:, middle]
            & (name[:, : -2 * reach] == name[:, 2 * reach :])
            & (name[:, middle] == name[:, 2 * reach :])
        )
        for shift in (*range(reach), *range(reach + 1, 2 * reach + 1)):
            outlined[:, middle] &= ~mixed[:, shift : name.shape[1] - 2 * reach + shift]
    starts = outlined.copy()
    starts[:, 0] = True
    starts[:, 1:] |= (name[:, 1:] != name[:, :-1]) | (painted.lit[:, 1:] != painted.lit[:, :-1])
    return starts, outlined
