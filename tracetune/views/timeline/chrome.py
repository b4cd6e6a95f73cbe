"""What surrounds and overlays the lanes: the ruler, the row labels, the filter, the mark and a measurement."""

import itertools
import math
from collections.abc import Container
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from tracetune.analyses.contents.markers import markers_of
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.frames import INNERMOST
from tracetune.analyses.timeline.timeline import stack_depths
from tracetune.basics.units import Unit, show, show_moment
from tracetune.traces.trace import Trace
from tracetune.views.state.workspace import Mark
from tracetune.views.style.theme import theme, translucent
from tracetune.views.timeline.lanes import Lanes

EXPANDER_WIDTH = 20


@dataclass(frozen=True)
class Geometry:
    """Between the widget's pixels, and ticks and lanes."""

    area: QRect  # of the lanes; the ruler is above it and the labels to its left
    view: Window
    lanes: Lanes
    scroll: int

    def x_of(self, ticks: float) -> float:
        """Kept near the area, since a far coordinate would overflow the painter."""
        x = (ticks - self.view.start) / self.view.length * self.area.width()
        return self.area.left() + min(max(x, -50.0), self.area.width() + 50.0)

    def ticks_at(self, x: float) -> float:
        return self.view.start + (x - self.area.left()) / self.area.width() * self.view.length

    def y_of(self, top: int) -> int:
        return self.area.top() + top - self.scroll

    def lane_at(self, y: float) -> int | None:
        return self.lanes.at(y - self.area.top() + self.scroll) if y >= self.area.top() else None

    @property
    def visible(self) -> range:
        return self.lanes.between(self.scroll, self.scroll + self.area.height())


def paint_ruler(painter: QPainter, geometry: Geometry, trace: Trace) -> None:
    area, metrics = geometry.area, painter.fontMetrics()
    start, end = trace.seconds(geometry.view.start), trace.seconds(geometry.view.end)
    widest = metrics.horizontalAdvance(show_moment(end, (end - start) / 20))
    step = round_step((end - start) * (widest + 36) / area.width())
    painter.setPen(QColor(theme().muted))
    span = f"{show(end - start, Unit.SECONDS)} in view"
    painter.drawText(QRect(9, 0, area.left() - 9, area.top()), Qt.AlignmentFlag.AlignVCenter, span)
    for count in range(math.ceil(start / step), math.floor(end / step) + 1):
        x = round(geometry.x_of(count * step * trace.header.ticks_per_second))
        painter.fillRect(x, 4, 1, area.top() - 4, QColor(theme().border))
        label = show_moment(count * step, step, end)
        if x + 4 + metrics.horizontalAdvance(label) <= area.right():
            painter.drawText(QRect(x + 4, 0, widest + 30, area.top()), Qt.AlignmentFlag.AlignVCenter, label)
    painter.fillRect(0, area.top() - 1, painter.device().width(), 1, QColor(theme().border))


def paint_markers(painter: QPainter, geometry: Geometry, trace: Trace) -> None:
    area = geometry.area
    for x in {round(geometry.x_of(moment)) for moment, _ in markers_of(trace)}:
        painter.fillRect(x - 1, area.top(), 3, area.height(), QColor(theme().surface))
        painter.fillRect(x, area.top(), 1, area.height(), QColor(theme().text))
        painter.fillRect(x, area.top(), 8, 7, QColor(theme().text))


def round_step(at_least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(at_least))
    return next(decade * factor for factor in (1, 2, 5, 10, 20) if decade * factor >= at_least)


def paint_labels(
    painter: QPainter, geometry: Geometry, trace: Trace, expanded: Container[int], chosen: Container[int]
) -> None:
    lanes, metrics, width = geometry.lanes, painter.fontMetrics(), geometry.area.left()
    line, free_from = metrics.height(), -math.inf
    for index in geometry.visible:
        location, top = int(lanes.location[index]), geometry.y_of(int(lanes.tops[index]))
        height = int(lanes.tops[index + 1] - lanes.tops[index])
        if location in chosen:
            painter.fillRect(0, top, width - 2, height, QColor(theme().selected))
        # Thin rows label every few of them.
        if lanes.depth[index] != INNERMOST or (top < free_from and height < line):
            continue
        free_from = top + line + 2
        painter.setPen(QColor(theme().warning if trace.locations.damaged[location] else theme().text))
        text = metrics.elidedText(
            trace.location_name(location), Qt.TextElideMode.ElideMiddle, width - EXPANDER_WIDTH - 4
        )
        painter.drawText(QRect(EXPANDER_WIDTH, top, width, max(height, line)), Qt.AlignmentFlag.AlignVCenter, text)
        if stack_depths(trace)[location] and height >= line - 2:
            _paint_expander(painter, QPointF(EXPANDER_WIDTH / 2 + 1, top + height / 2), location in expanded)


def _paint_expander(painter: QPainter, centre: QPointF, is_open: bool) -> None:
    corners = [(-3.5, -2.0), (0.0, 2.0), (3.5, -2.0)] if is_open else [(-2.0, -3.5), (2.0, 0.0), (-2.0, 3.5)]
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(theme().muted), 1.3))
    painter.drawPolyline([centre + QPointF(x, y) for x, y in corners])
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)


def paint_filter(
    painter: QPainter, geometry: Geometry, window: Window | None, locations: Container[int] | None
) -> None:
    """A veil over what the tables leave out."""
    area, veil = geometry.area, translucent(theme().surface, 0.68)
    left, right = (
        (round(geometry.x_of(window.start)), round(geometry.x_of(window.end)))
        if window
        else (area.left(), area.right() + 1)
    )
    for index in geometry.visible if locations is not None else ():
        if geometry.lanes.location[index] not in (locations or ()):
            top, bottom = (geometry.y_of(int(each)) for each in geometry.lanes.tops[index : index + 2])
            painter.fillRect(left, top, right - left, bottom - top, veil)
    if window:
        painter.fillRect(area.left(), area.top(), max(left - area.left(), 0), area.height(), veil)
        painter.fillRect(right, area.top(), max(area.right() + 1 - right, 0), area.height(), veil)
        for x in (left - 1, right):
            painter.fillRect(x, area.top(), 1, area.height(), QColor(theme().accent))


def paint_mark(painter: QPainter, geometry: Geometry, trace: Trace, mark: Mark) -> None:
    lanes = geometry.lanes
    own_row = int(lanes.first_of(mark.location))
    in_stack = own_row + int(trace.paths.depth[mark.path])
    left, right = geometry.x_of(mark.call.start), geometry.x_of(mark.call.end)
    painter.setPen(QPen(QColor(theme().text), 2, j=Qt.PenJoinStyle.MiterJoin))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for index in {
        own_row,
        in_stack if mark.location in lanes.location[in_stack : in_stack + 1] and lanes.sharing == 1 else own_row,
    }:
        top, height = lanes.box_span(index)
        painter.drawRect(QRectF(round(left) - 1, geometry.y_of(top), round(right - left) + 2, height))
    _paint_hops(painter, geometry, mark)


def _paint_hops(painter: QPainter, geometry: Geometry, mark: Mark) -> None:
    """From the end of each cause to the wait that it ended."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(theme().accent), 2.2, c=Qt.PenCapStyle.RoundCap))
    painter.setBrush(QColor(theme().accent))
    for hops in itertools.pairwise(mark.hops):
        middles = geometry.lanes.middles(np.array([hop.location for hop in hops]))
        wait, cause = (
            QPointF(geometry.x_of(hop.span.end), geometry.y_of(int(y))) for hop, y in zip(hops, middles, strict=True)
        )
        painter.drawLine(cause, wait)
        painter.drawEllipse(wait, 2.5, 2.5)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)


def paint_measurement(painter: QPainter, geometry: Geometry, trace: Trace, span: Window) -> None:
    area, left, right = geometry.area, round(geometry.x_of(span.start)), round(geometry.x_of(span.end))
    if right < area.left() or left > area.right():
        return
    painter.fillRect(left, 0, right - left, area.bottom() + 1, translucent(theme().accent, 0.16))
    for x in (left, right):
        painter.fillRect(x, 0, 1, area.bottom() + 1, QColor(theme().accent))
    text = show(trace.seconds(span.length), Unit.SECONDS)
    width = painter.fontMetrics().horizontalAdvance(text) + 14
    tag = QRectF(min(max((left + right - width) / 2, area.left()), area.right() - width), 1, width, area.top() - 3)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme().accent))
    painter.drawRoundedRect(tag, 4, 4)
    painter.setPen(QColor(theme().surface))
    painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, text)
