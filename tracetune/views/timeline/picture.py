"""Paints a scene: boxes, their names, counter curves and message arrows."""

import re
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter, QPen

from tracetune.analyses.timeline.frames import INNERMOST, NOTHING
from tracetune.basics.arrays import Array
from tracetune.views.style.theme import blend, theme
from tracetune.views.timeline.lines import draw_lines
from tracetune.views.timeline.scene import Scene

_NARROWEST_LABEL = 24
_FEWEST_LETTERS = 5
# What a name can spare when its box is too narrow.
_BOILERPLATE = re.compile(r"^(!\$omp |MPI_|compute (?=before )|void )| @.*")
_TEXT_FLAGS = Qt.AlignmentFlag.AlignVCenter.value | Qt.TextFlag.TextSingleLine.value
_ARROWHEAD = 5.0
_PATH_WIDTH = 3
_CROWDED_ARROWS = 60


def paint_scene(scene: Scene, font: QFont, spare: QImage) -> QImage:
    """`spare` is painted over if it has the right size: fresh memory costs as much as the painting."""
    request, ratio = scene.request, scene.request.pixel_ratio
    size = QSize(request.columns, max(round(request.height * ratio), 1))
    image = spare if spare.size() == size else QImage(size, QImage.Format.Format_RGB32)
    image.fill(QColor(theme().surface))
    rows = np.frombuffer(image.bits(), np.uint32).reshape(image.height(), -1)
    for index, pixels in zip(request.visible, scene.pixels, strict=True):
        top, height = request.lanes.box_span(index)
        top -= request.scroll
        rows[max(round(top * ratio), 0) : max(round((top + height) * ratio), 0)] = pixels
    image.setDevicePixelRatio(ratio)
    with QPainter(image) as painter:
        painter.setFont(font)
        painter.translate(0, -request.scroll)
        _paint_names(painter, scene, QFontMetrics(font))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        _paint_curves(painter, scene)
    _paint_arrows(rows, scene)
    _paint_critical_path(rows, scene)
    return image


def _paint_names(painter: QPainter, scene: Scene, metrics: QFontMetrics) -> None:
    request, ratio, painted = scene.request, scene.request.pixel_ratio, scene.frame
    starts = np.flatnonzero(scene.box_starts)
    widths = np.diff(starts, append=scene.box_starts.size) / ratio
    starts, widths = starts[widths >= _NARROWEST_LABEL], widths[widths >= _NARROWEST_LABEL]
    names = painted.name.flat[starts]
    pens = [QColor("#ffffff"), QColor("#141a24"), blend(theme().faint, theme().muted, 0.6)]
    pen = np.where(painted.lit.flat[starts] | (not scene.dims), request.shades.is_light[names], 2)
    spans = [request.lanes.box_span(index) for index in request.visible]
    line, ascent = metrics.height(), metrics.ascent()
    font, texts, current_pen = painter.font().toString(), scene.names, None

    for start, width, name, which in zip(*(each.tolist() for each in (starts, widths, names, pen)), strict=True):
        row, column = divmod(start, request.columns)
        top, height = spans[row]
        if name != NOTHING and height >= line - 1 and (text := _label(texts[name], int(width) - 7, font)):
            if which != current_pen:
                painter.setPen(pens[current_pen := which])
            painter.drawText(round(column / ratio) + 4, top + (height - line) // 2 + ascent, text)


@lru_cache(1 << 14)
def _label(name: str, room: int, font: str) -> str:
    """A stump of a few letters would only be clutter."""
    metrics, whole = _metrics(font), name.replace("\n", " ")
    if metrics.horizontalAdvance(whole) > room:
        whole = _BOILERPLATE.sub("", whole)
    text = metrics.elidedText(whole, Qt.TextElideMode.ElideRight, room)
    return text if text == whole or len(text) > _FEWEST_LETTERS else ""


def _metrics(description: str) -> QFontMetrics:
    font = QFont()
    font.fromString(description)
    return QFontMetrics(font)


def _paint_curves(painter: QPainter, scene: Scene) -> None:
    request = scene.request
    for index, curve in scene.curves.items():
        top, height = request.lanes.box_span(index)
        known = np.flatnonzero(np.isfinite(curve.values))
        if len(known):
            values = curve.values[known]
            span = np.ptp(values)
            levels = (values - values.min()) / span if span else np.full(len(values), 0.5)
            painter.setPen(QPen(QColor(theme().bar), 0))
            xs, ys = (known + 0.5) / request.pixel_ratio, top + height - 1 - levels * (height - 2)
            painter.drawPolyline([QPointF(x, y) for x, y in zip(xs.tolist(), ys.tolist(), strict=True)])
        if height >= painter.fontMetrics().height() - 1:
            painter.setPen(QColor(theme().muted))
            painter.drawText(
                QRectF(4, top, request.width, height), _TEXT_FLAGS, request.trace.counters.name[curve.counter]
            )


def _paint_critical_path(pixels: Array, scene: Scene) -> None:
    """A line under the boxes of the location that the run is waiting for."""
    request, path, ratio = scene.request, scene.critical_path, scene.request.pixel_ratio
    if path is None:
        return
    lanes, colour = request.lanes, QColor(theme().text).rgb()
    for index, covered in zip(request.visible, path.covered, strict=True):
        if lanes.depth[index] == INNERMOST:
            bottom = sum(lanes.box_span(index)) - request.scroll
            pixels[max(round((bottom - _PATH_WIDTH) * ratio), 0) : max(round(bottom * ratio), 0), covered >= 0.25] = (
                colour
            )
    x = (path.jumps[0] - request.view.start) * (request.width / request.view.length)
    ends = ([sum(lanes.box_span(int(lane))) - 1 for lane in lanes.first_of(each)] for each in path.jumps[1:])
    y0, y1 = (np.array(each) - request.scroll for each in ends)
    lines = np.column_stack([x, y0, x, y1])[(x >= 0) & (x <= request.width)] * ratio
    draw_lines(pixels, lines, colour, 1.0, 1.6 * ratio)


def arrow_ends(scene: Scene) -> Array:
    """[x0 y0 x1 y1, arrow], cut to a little beyond the view: far ends would overflow the painter."""
    request, found = scene.request, scene.arrows
    if found is None:
        return np.zeros((4, 0))
    x0, x1 = (
        (time - request.view.start) * (request.width / request.view.length) for time in (found.sent, found.received)
    )
    y0, y1 = request.lanes.middles(found.sender), request.lanes.middles(found.receiver)
    slope = np.divide(y1 - y0, x1 - x0, out=np.zeros(len(x0)), where=x1 != x0)
    near0, near1 = np.clip([x0, x1], -20, request.width + 20)
    return np.array([near0, y0 + (near0 - x0) * slope, near1, y1 + (near1 - x1) * slope])


def _paint_arrows(pixels: Array, scene: Scene) -> None:
    x0, y0, x1, y1 = ends = arrow_ends(scene)
    if len(x0) == 0:
        return
    angle = np.arctan2(y1 - y0, x1 - x0)
    barbs = [
        np.array([x1, y1, x1 - _ARROWHEAD * np.cos(angle + turn), y1 - _ARROWHEAD * np.sin(angle + turn)])
        for turn in (-0.45, 0.45)
    ]
    opacity = max(0.75 * min(_CROWDED_ARROWS / len(x0), 1) ** 0.5, 0.3) * (0.6 if scene.dims else 1)
    ratio, scroll = scene.request.pixel_ratio, scene.request.scroll
    lines = (np.concatenate([ends, *barbs], axis=1).T - [0, scroll, 0, scroll]) * ratio
    draw_lines(pixels, np.ascontiguousarray(lines), QColor(theme().text).rgb(), opacity, ratio)
