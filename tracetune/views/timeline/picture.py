"""Paints a scene into an image: boxes, their names, counter curves, message arrows and the critical path."""

import re
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter

from tracetune.analyses.timeline.frames import INNERMOST, NOTHING
from tracetune.basics.arrays import Array
from tracetune.views.style.theme import blend, theme
from tracetune.views.timeline.lanes import HEADING, Lanes
from tracetune.views.timeline.lines import draw_lines
from tracetune.views.timeline.scene import Request, Scene

_NARROWEST_NAMED_BOX = 24
_FEWEST_LETTERS = 5
# The parts of a name that are dropped first when its box is too narrow, such as the "MPI_" of "MPI_Allreduce".
_BOILERPLATE = re.compile(r"^(!\$omp |MPI_|compute (?=before )|void )| @.*")
_ON_DARK_BOX, _ON_LIGHT_BOX, _ON_DIMMED_BOX = range(3)  # the pens for names

_BARB_LENGTH = 5.0
_BARB_ANGLE = 0.45
_CROWDED_ARROWS = 60  # more arrows than this are drawn ever fainter
_ARROW_OVERHANG = 20

_CRITICAL_PATH_WIDTH = 3
_LEAST_CRITICAL_SHARE = 0.25  # of a pixel's time, for the pixel to be underlined


def paint_scene(scene: Scene, font: QFont | None, spare: QImage) -> QImage:
    """Returns the scene's image, which reuses `spare` if that has the right size. Without a font, it has no names.

    Getting fresh memory for an image costs as much as painting it.
    """
    request = scene.request
    size = QSize(request.columns, max(round(request.height * request.pixel_ratio), 1))
    image = spare if spare.size() == size else QImage(size, QImage.Format.Format_RGB32)
    image.fill(QColor(theme().surface))
    pixels = np.frombuffer(image.bits(), np.uint32).reshape(image.height(), -1)
    for lane, lane_pixels in zip(request.visible, scene.pixels, strict=True):
        top, height = request.lanes.box_span(lane)
        pixels[_image_rows(request, top, top + height)] = lane_pixels

    image.setDevicePixelRatio(request.pixel_ratio)
    _paint_headings(pixels, scene)
    _paint_curves(pixels, scene)
    if font:
        with QPainter(image) as painter:
            painter.setFont(font)
            paint_names(painter, scene)
    _paint_arrows(pixels, scene)
    _paint_critical_path(pixels, scene)
    return image


def arrow_ends(scene: Scene) -> Array:
    """The ends of the message arrows, as the four rows x0, y0, x1 and y1.

    An arrow is cut off a little beyond the picture, since a far end would overflow the painter.
    """
    request = scene.request
    arrows = scene.arrows
    if arrows is None:
        return np.zeros((4, 0))
    x0, x1 = _x_of(request, arrows.sent), _x_of(request, arrows.received)
    y0, y1 = request.lanes.middles(arrows.sender), request.lanes.middles(arrows.receiver)
    slope = np.divide(y1 - y0, x1 - x0, out=np.zeros(len(x0)), where=x1 != x0)
    cut_x0, cut_x1 = np.clip([x0, x1], -_ARROW_OVERHANG, request.width + _ARROW_OVERHANG)
    cut_y0 = y0 + (cut_x0 - x0) * slope
    cut_y1 = y1 + (cut_x1 - x1) * slope
    return np.array([cut_x0, cut_y0, cut_x1, cut_y1])


def _x_of(request: Request, ticks: Array) -> Array:
    return (ticks - request.zoom.start) * (request.width / request.zoom.length)


def _image_rows(request: Request, top: int, bottom: int) -> slice:
    """The image's rows of pixels between two distances from the top of the first lane."""
    first = round((top - request.scroll) * request.pixel_ratio)
    stop = round((bottom - request.scroll) * request.pixel_ratio)
    return slice(max(first, 0), max(stop, 0))


def paint_names(painter: QPainter, scene: Scene) -> None:
    """Writes its region's name into each box that is large enough."""
    request = scene.request
    metrics = painter.fontMetrics()
    ratio = request.pixel_ratio
    columns = request.columns
    starts = np.flatnonzero(scene.box_starts)  # counted through all the lanes, one after the other
    widths = np.diff(starts, append=scene.box_starts.size) / ratio
    is_wide = widths >= _NARROWEST_NAMED_BOX
    starts, widths = starts[is_wide], widths[is_wide]
    name_ids = scene.frame.name.flat[starts]

    pens = {
        _ON_DARK_BOX: QColor("#ffffff"),
        _ON_LIGHT_BOX: QColor("#141a24"),
        _ON_DIMMED_BOX: blend(theme().faint, theme().muted, 0.6),
    }
    box_pens = np.where(request.shades.is_light[name_ids], _ON_LIGHT_BOX, _ON_DARK_BOX)
    if scene.dims_unlit:
        box_pens[~scene.frame.lit.flat[starts]] = _ON_DIMMED_BOX

    box_spans = [request.lanes.box_span(lane) for lane in request.visible]
    line_height = metrics.height()
    ascent = metrics.ascent()
    font = painter.font().toString()
    current_pen = None
    boxes = zip(starts.tolist(), widths.tolist(), name_ids.tolist(), box_pens.tolist(), strict=True)
    for start, width, name_id, pen in boxes:
        row, column = divmod(start, columns)
        top, height = box_spans[row]
        if name_id == NOTHING or height < line_height - 1:
            continue
        text = _fitted_name(scene.short_name(name_id), int(width) - 7, font)
        if not text:
            continue
        if pen != current_pen:
            painter.setPen(pens[pen])
            current_pen = pen
        baseline = top - request.scroll + (height - line_height) // 2 + ascent
        painter.drawText(round(column / ratio) + 4, baseline, text)


@lru_cache(1 << 14)
def _fitted_name(name: str, room: int, font_description: str) -> str:
    """Shortens a name to fit the room. A stump of a few letters would only be clutter, so it becomes ""."""
    font = QFont()
    font.fromString(font_description)
    metrics = QFontMetrics(font)
    text = name.replace("\n", " ")
    if metrics.horizontalAdvance(text) > room:
        text = _BOILERPLATE.sub("", text)
    elided = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room)
    is_stump = elided != text and len(elided) <= _FEWEST_LETTERS
    return "" if is_stump else elided


def _paint_headings(pixels: Array, scene: Scene) -> None:
    request = scene.request
    for lane, caption in request.lanes.captions.items():
        if request.lanes.depth[lane] == HEADING and lane in request.visible and caption.group:
            middle = int(request.lanes.tops[lane : lane + 2].sum() // 2)
            pixels[_image_rows(request, middle, middle + 1)] = QColor(theme().border).rgb()


def _paint_curves(pixels: Array, scene: Scene) -> None:
    """Draws each curve scaled to fill its lane, over a band from the lowest to the highest location."""
    request = scene.request
    ratio = request.pixel_ratio
    for lane, curve in scene.curves.items():
        top, height = request.lanes.box_span(lane)
        rows = _image_rows(request, top + 1, top + height - 1)
        pixels[rows] = blend(theme().surface, theme().window, 0.55).rgb()
        scale = curve.scale()
        if scale is None:
            continue
        low, high = scale
        bottom = (top + height - 2 - request.scroll) * ratio
        pixels_per_unit = (height - 4) * ratio / (high - low) if high > low else 0.0
        lift = 0 if high > low else (height - 4) * ratio / 2
        if curve.lows is not None and curve.highs is not None:
            step = np.arange(request.columns) * len(curve.values) // request.columns
            lowest, highest = (
                bottom - lift - (ends[step] - low) * pixels_per_unit for ends in (curve.lows, curve.highs)
            )
            y = np.arange(len(pixels))[rows, None]
            pixels[rows][(y <= lowest) & (y >= highest)] = blend(theme().surface, theme().bar, 0.3).rgb()
        xs = (np.arange(len(curve.values)) + 0.5) * request.columns / len(curve.values)
        ys = bottom - lift - (curve.values - low) * pixels_per_unit
        lines = np.column_stack([xs[:-1], ys[:-1], xs[1:], ys[1:]])
        draw_lines(pixels, lines[np.isfinite(lines).all(axis=1)], QColor(theme().accent).rgb(), 1.0, 1.1 * ratio)


def _paint_arrows(pixels: Array, scene: Scene) -> None:
    shafts = arrow_ends(scene)
    x0, y0, x1, y1 = shafts
    if len(x0) == 0:
        return
    direction = np.arctan2(y1 - y0, x1 - x0)
    barbs = [
        np.array([x1, y1, x1 - _BARB_LENGTH * np.cos(angle), y1 - _BARB_LENGTH * np.sin(angle)])
        for angle in (direction - _BARB_ANGLE, direction + _BARB_ANGLE)
    ]
    fading = min(_CROWDED_ARROWS / len(x0), 1) ** 0.5
    opacity = max(0.75 * fading, 0.3)
    if scene.dims_unlit:
        opacity *= 0.6

    ratio = scene.request.pixel_ratio
    scroll = scene.request.scroll
    lines = np.concatenate([shafts, *barbs], axis=1).T
    image_lines = np.ascontiguousarray((lines - [0, scroll, 0, scroll]) * ratio)
    draw_lines(pixels, image_lines, QColor(theme().text).rgb(), opacity, ratio)


def _paint_critical_path(pixels: Array, scene: Scene) -> None:
    """Underlines the location that the run is waiting for, with a vertical line wherever that changes."""
    path = scene.critical_path
    if path is None:
        return
    request = scene.request
    lanes = request.lanes
    colour = QColor(theme().text).rgb()
    for lane, covered in zip(request.visible, path.covered, strict=True):
        if lanes.depth[lane] == INNERMOST:
            bottom = _box_bottom(lanes, lane)
            underline = _image_rows(request, bottom - _CRITICAL_PATH_WIDTH, bottom)
            pixels[underline, covered >= _LEAST_CRITICAL_SHARE] = colour

    def underline_y(locations: Array) -> Array:
        return np.array([_box_bottom(lanes, int(row)) - 1 - request.scroll for row in lanes.first_of(locations)])

    times, from_locations, to_locations = path.jumps
    x = _x_of(request, times)
    jumps = np.column_stack([x, underline_y(from_locations), x, underline_y(to_locations)])
    is_on_screen = (x >= 0) & (x <= request.width)
    draw_lines(pixels, jumps[is_on_screen] * request.pixel_ratio, colour, 1.0, 1.6 * request.pixel_ratio)


def _box_bottom(lanes: Lanes, lane: int) -> int:
    top, height = lanes.box_span(lane)
    return top + height
