"""Gathers all that one picture of the lanes needs. This is the slow part of a frame, and runs off the GUI thread."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.formulas.conditions import condition_of
from tracetune.analyses.selection.selection import Code, Window
from tracetune.analyses.timeline.arrows import Arrows, arrows
from tracetune.analyses.timeline.curves import counter_curve
from tracetune.analyses.timeline.frames import NOTHING, Frame, Highlight, Lane, frame
from tracetune.analyses.timeline.overlays import (
    PATTERN_NAMES,
    Gradient,
    PathInView,
    condition_shares,
    critical_path_in,
    gradient_of,
    has_gradient,
    lit_within,
    shared_range,
    with_waits,
)
from tracetune.analyses.timeline.processor_states import STATES, state_of_metric, with_blocked_code, with_state_lit
from tracetune.analyses.timeline.sample_lights import with_samples_lit
from tracetune.analyses.timeline.tracks import Curve, track_curve
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.quantities import CriticalPath, Waiting
from tracetune.basics.arrays import Array
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace
from tracetune.views.style.gradient import gradient as gradient_colours
from tracetune.views.timeline.lanes import HEADING, NO_LANE, TRACK, Lanes

MOST_ARROWS = 300
_PIXELS_PER_STEP = 3  # of a track

# A colour comes in several shades: first a dimmed one, and then from pale to full strength.
_STRENGTHS = np.array([0.0, *np.linspace(0.45, 1, 8)])
_DIMMED = 0
_PALEST = 1
_FULL = len(_STRENGTHS) - 1
_DIMMED_STRENGTH = 0.24
_LUMINANCE_WEIGHTS = np.array([0.299, 0.587, 0.114])
_LIGHT_FROM = 150

_NARROWEST_SEPARATED = 3  # pixels; narrower calls get no separator between them


class Shades:
    """The shades of each name's colour."""

    def __init__(self, channels: Array, background: tuple[int, int, int], categories: Sequence[str] = ()) -> None:
        """`channels` holds the red, green and blue of each name. With `categories`, those of one have one colour."""
        self.categories = categories
        paper = np.array(background, float)
        shades = paper + (channels[:, None, :] - paper) * _STRENGTHS[None, :, None]
        half_grey = (channels + channels.mean(axis=1, keepdims=True)) / 2
        shades[:, _DIMMED] = paper + (half_grey - paper) * _DIMMED_STRENGTH
        # A last row of the background's colour serves NOTHING, which is the index -1.
        blank = np.broadcast_to(paper, (1, *shades.shape[1:]))
        self.table = _packed(np.concatenate([shades, blank]))  # [name, shade]
        self._paper = paper
        self.grey = int(self.dimmed(np.array([0x808080]))[0])
        self.is_light = channels @ _LUMINANCE_WEIGHTS > _LIGHT_FROM  # by name: text on it must be dark

    def dimmed(self, colours: Array) -> Array:
        channels = colours[:, None] >> np.array([16, 8, 0]) & 0xFF
        return _packed(self._paper + (channels - self._paper) * _DIMMED_STRENGTH)

    def full_colour(self, name_id: int) -> int:
        return int(self.table[name_id, _FULL])


def _packed(channels: Array) -> Array:
    """From red, green and blue along the last axis to 0xFFRRGGBB."""
    packed: Array = 0xFF000000 + channels.round().astype(np.int64) @ np.array([1 << 16, 1 << 8, 1])
    return packed.astype(np.uint32)


@dataclass(frozen=True)
class Request:
    """All that a picture depends on: equal requests give the same picture."""

    trace: Trace
    zoom: Window
    lanes: Lanes
    scroll: int
    width: int  # in logical pixels
    height: int  # in logical pixels
    pixel_ratio: float
    highlight: Highlight | None
    with_arrows: bool
    metric: str
    shades: Shades
    colour: str = "regions"  # as in TimelineOptions
    colour_range: tuple[float, ...] = ()
    other_traces: tuple[Trace, ...] = ()  # the open runs, which share a range of colours
    tracks: tuple[Metric, ...] = ()
    with_critical_path: bool = False
    code: Code | None = None

    @property
    def visible(self) -> range:
        """The lanes that are in the picture, wholly or in part."""
        return self.lanes.between(self.scroll, self.scroll + self.height)

    @property
    def columns(self) -> int:
        """The width in the screen's own pixels."""
        return max(round(self.width * self.pixel_ratio), 1)


@dataclass(frozen=True)
class Scene:
    """What there is to paint. The arrays are [visible lane, column]."""

    request: Request
    frame: Frame
    pixels: Array  # as 0xFFRRGGBB
    box_starts: Array  # whether a box begins here
    arrows: Arrows | None
    curves: dict[int, Curve]  # by lane
    regions: Array  # the frame's names, before waits or a gradient were painted over them
    dims_unlit: bool
    critical_path: PathInView | None
    gradient: Gradient | None

    @cached_property
    def names(self) -> list[str]:
        """The text for each name id in the frame: the trace's regions, the wait patterns, the processor's states."""
        return [*self.request.trace.names, *PATTERN_NAMES, *(state.label for state in STATES)]

    def short_name(self, name_id: int) -> str:
        return self.request.trace.short_name(self.names[name_id])

    def names_in_view(self) -> list[int]:
        """The ids of the names in the picture, those with the most pixels first.

        Waits and states come before all regions: when they are painted, they are what the user is looking at.
        """
        name_ids = self.frame.name
        weights = np.bincount(name_ids.ravel() - NOTHING)[1:]
        first_pattern = len(self.request.trace.names)
        weights[first_pattern:] *= name_ids.size
        heaviest_first = np.argsort(-weights, kind="stable")
        return list(heaviest_first[: np.count_nonzero(weights)].tolist())


def build_scene(request: Request) -> Scene:
    trace = request.trace
    lanes = [request.lanes.lane(index) for index in request.visible]
    metric = find_metric(trace, request.metric)
    plain = frame(trace, lanes, request.zoom, request.columns, request.highlight)
    if metric.key == "device_idle_time":  # it is charged to the host, but its evidence is the gaps on the streams
        is_stream = trace.locations.kind[request.lanes.location[request.visible]] == LocationKind.ACCELERATOR
        plain = replace(plain, lit=plain.lit | is_stream[:, None])

    critical_path = None
    if request.with_critical_path or isinstance(metric.amount, CriticalPath):
        critical_path = critical_path_in(trace, lanes, request.zoom, request.columns)

    gradient = None
    if request.colour == "metric" and has_gradient(metric):
        ends = request.colour_range or shared_range([trace, *request.other_traces], metric.key)
        gradient = gradient_of(trace, metric, lanes, request.zoom, request.columns, ends)
        in_gradient = np.isfinite(gradient.values)
        # The gradient's pixels lose their names, and all others are dimmed.
        painted = replace(plain, name=np.where(in_gradient, NOTHING, plain.name), lit=np.zeros_like(plain.lit))
    else:
        painted = _lit_by_metric(request, plain, lanes, metric, critical_path)

    dims_unlit = request.highlight is not None or painted is not plain
    if not dims_unlit:
        painted = with_blocked_code(trace, plain, lanes, request.zoom)
    separators = _separators(painted)
    pixels = _shaded_pixels(painted, separators, request.shades, dims_unlit=dims_unlit)
    if gradient:
        # A region's own colour, however pale, would read as a value.
        pixels[painted.name != NOTHING] = request.shades.grey
        pixels[in_gradient] = gradient_colours(gradient.values[in_gradient], gradient.low, gradient.high)
        if request.highlight:
            unlit = in_gradient & ~plain.lit
            pixels[unlit] = request.shades.dimmed(pixels[unlit])
    return Scene(
        request=request,
        frame=painted,
        pixels=pixels,
        box_starts=_box_starts(painted, separators),
        arrows=_visible_arrows(request) if request.with_arrows else None,
        curves=_visible_curves(request),
        regions=plain.name,
        dims_unlit=dims_unlit,
        critical_path=critical_path,
        gradient=gradient,
    )


def _lit_by_metric(
    request: Request, plain: Frame, lanes: list[Lane], metric: Metric, critical_path: PathInView | None
) -> Frame:
    """Lights only the time that the metric counts. Returns `plain` itself for a metric that counts whole calls."""
    trace = request.trace
    if request.code:
        return with_samples_lit(trace, plain, lanes, request.zoom, request.code)
    amount = metric.amount
    if isinstance(amount, Waiting) or request.colour == "waits":
        patterns = amount.patterns if isinstance(amount, Waiting) else tuple(Pattern)
        return with_waits(trace, plain, lanes, request.zoom, patterns, request.highlight)
    if critical_path and isinstance(amount, CriticalPath):
        return lit_within(plain, critical_path.covered)
    state = state_of_metric(metric.key)
    if state and not metric.unavailable:
        return with_state_lit(trace, plain, lanes, request.zoom, state, only_lit=request.highlight is not None)
    if condition := condition_of(metric):
        return lit_within(plain, condition_shares(trace, condition, lanes, request.zoom, request.columns))
    return plain


def _shaded_pixels(painted: Frame, separators: Array, shades: Shades, *, dims_unlit: bool) -> Array:
    """A pixel has its name's full colour if at least half of its time is filled, and a paler shade otherwise."""
    strength = np.minimum(painted.share * 2, 1)
    shade = _PALEST + (strength * (_FULL - _PALEST)).astype(np.int32)
    if dims_unlit:
        shade *= painted.lit  # which makes the others _DIMMED
    shade[separators] = np.minimum(shade[separators], _PALEST)
    pixels: Array = shades.table.take(painted.name * len(_STRENGTHS) + shade)
    return pixels


def _separators(painted: Frame) -> Array:
    """Marks the pixels in which one wide call of a region ends and the next begins.

    They are painted pale, or the two calls would look like one.
    """
    reach = _NARROWEST_SEPARATED
    width = painted.name.shape[1]
    separators = np.zeros(painted.name.shape, bool)
    if width <= 2 * reach:
        return separators

    def shifted(array: Array, by: int) -> Array:
        """For each pixel that is far enough from the picture's edges, its neighbour `by` columns to the right."""
        return array[:, reach + by : width - reach + by]

    name_after = shifted(painted.name, reach)
    is_same_region = (shifted(painted.name, -reach) == name_after) & (shifted(painted.name, 0) == name_after)
    is_separator = shifted(painted.mixed, 0) & is_same_region
    for distance in range(1, reach + 1):
        is_separator &= ~shifted(painted.mixed, -distance)
        is_separator &= ~shifted(painted.mixed, distance)
    separators[:, reach:-reach] = is_separator
    return separators


def _box_starts(painted: Frame, separators: Array) -> Array:
    starts = separators.copy()
    starts[:, 0] = True
    name_changes = painted.name[:, 1:] != painted.name[:, :-1]
    light_changes = painted.lit[:, 1:] != painted.lit[:, :-1]
    starts[:, 1:] |= name_changes | light_changes
    return starts


def _visible_arrows(request: Request) -> Arrows:
    visible = request.visible
    is_visible = np.zeros(len(request.trace.locations), bool)
    lanes = slice(visible.start, visible.stop)
    is_visible[request.lanes.location[lanes][request.lanes.depth[lanes] < HEADING]] = True
    return arrows(request.trace, request.zoom, is_visible, MOST_ARROWS, request.lanes.own_lane != NO_LANE)


def _visible_curves(request: Request) -> dict[int, Curve]:
    """The tracks, and the curves of the locations that hold counters in place of calls, by lane."""
    trace = request.trace
    curves = {}
    for lane in request.visible:
        location = int(request.lanes.location[lane])
        if request.lanes.depth[lane] == TRACK:
            caption = request.lanes.captions[lane]
            steps = max(request.width // _PIXELS_PER_STEP, 1)
            owner = None if caption.is_for_all else location
            curves[lane] = track_curve(trace, request.tracks[caption.track], owner, request.zoom, steps)
        holds_counters = trace.locations.kind[location] == LocationKind.METRIC and request.lanes.depth[lane] < HEADING
        if holds_counters and (curve := counter_curve(trace, location, request.zoom, request.columns, request.metric)):
            curves[lane] = curve
    return curves
