"""What is painted on top of the picture of the lanes: the filter, markers, the marked call and a measurement."""

import itertools
from collections.abc import Container, Iterable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from tracetune.analyses.contents.markers import markers_of
from tracetune.analyses.selection.selection import Window
from tracetune.basics.units import Unit, show
from tracetune.traces.trace import Trace
from tracetune.views.state.state import Mark
from tracetune.views.style.theme import DARK, theme, translucent
from tracetune.views.timeline.geometry import Geometry
from tracetune.views.timeline.lanes import HEADING

_WIDEST_NOTE = 320


def paint_filter(
    painter: QPainter, geometry: Geometry, window: Window | None, locations: Container[int] | None
) -> None:
    """Veils the times and the rows that the tables leave out."""
    area = geometry.area
    lanes = geometry.lanes
    veil = translucent(theme().surface, 0.5 if theme() is DARK else 0.68)
    if window:
        left, right = round(geometry.x_of(window.start)), round(geometry.x_of(window.end))
    else:
        left, right = area.left(), area.right() + 1

    if locations is not None:
        for lane in geometry.visible:
            if lanes.location[lane] not in locations and lanes.depth[lane] < HEADING:
                top = geometry.y_of(int(lanes.tops[lane]))
                bottom = geometry.y_of(int(lanes.tops[lane + 1]))
                painter.fillRect(left, top, right - left, bottom - top, veil)
    if window:
        painter.fillRect(area.left(), area.top(), max(left - area.left(), 0), area.height(), veil)
        painter.fillRect(right, area.top(), max(area.right() + 1 - right, 0), area.height(), veil)
        for edge in (left - 1, right):
            painter.fillRect(edge, area.top(), 1, area.height(), QColor(theme().accent))


def paint_markers(painter: QPainter, geometry: Geometry, trace: Trace) -> None:
    """Paints a flag on a pole for each of the trace's markers."""
    area = geometry.area
    places = {round(geometry.x_of(moment)) for moment, _ in markers_of(trace)}
    for x in places:
        painter.fillRect(x - 1, area.top(), 3, area.height(), QColor(theme().surface))
        painter.fillRect(x, area.top(), 1, area.height(), QColor(theme().text))
        painter.fillRect(x, area.top(), 8, 7, QColor(theme().text))


def paint_bookmarks(painter: QPainter, geometry: Geometry, bookmarks: Iterable[tuple[Window, str]]) -> None:
    """Paints each as a bracket at the top of the lanes, with its note on a tag."""
    area = geometry.area
    metrics = painter.fontMetrics()
    colour = QColor(theme().warning)
    for window, note in bookmarks:
        left, right = round(geometry.x_of(window.start)), round(geometry.x_of(window.end))
        if right < area.left() or left > area.right():
            continue
        painter.fillRect(left, area.top(), max(right - left, 1), 2, colour)
        for edge in (left, right):
            painter.fillRect(edge, area.top(), 1, area.height(), colour)
        text = metrics.elidedText(note, Qt.TextElideMode.ElideRight, _WIDEST_NOTE)
        width = metrics.horizontalAdvance(text) + 10
        tag = QRectF(min(max(left, area.left()), area.right() - width), area.top(), width, metrics.height() + 2)
        if text:
            painter.fillRect(tag, colour)
            painter.setPen(QColor(theme().surface))
            painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, text)


def paint_mark(painter: QPainter, geometry: Geometry, trace: Trace, mark: Mark) -> None:
    """Outlines the marked call in its location's row, and in the call stack too if that is expanded."""
    lanes = geometry.lanes
    row = int(lanes.first_of(mark.location))
    outlined_lanes = {row}
    stack_lane = row + int(trace.paths.depth[mark.path])
    is_in_stack = stack_lane < len(lanes.location) and lanes.depth[stack_lane] == stack_lane - row
    if is_in_stack and lanes.location[stack_lane] == mark.location:
        outlined_lanes.add(stack_lane)

    left, right = geometry.x_of(mark.call.start), geometry.x_of(mark.call.end)
    painter.setPen(QPen(QColor(theme().text), 2, j=Qt.PenJoinStyle.MiterJoin))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for lane in outlined_lanes:
        top, height = lanes.box_span(lane)
        painter.drawRect(QRectF(round(left) - 1, geometry.y_of(top), round(right - left) + 2, height))
    _paint_hops(painter, geometry, mark)


def _paint_hops(painter: QPainter, geometry: Geometry, mark: Mark) -> None:
    """Draws a line from the end of each cause that was followed to the end of the wait that it caused."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(theme().accent), 2.2, c=Qt.PenCapStyle.RoundCap))
    painter.setBrush(QColor(theme().accent))
    for wait, cause in itertools.pairwise(mark.hops):
        wait_y, cause_y = geometry.lanes.middles(np.array([wait.location, cause.location]))
        wait_end = QPointF(geometry.x_of(wait.span.end), geometry.y_of(int(wait_y)))
        cause_end = QPointF(geometry.x_of(cause.span.end), geometry.y_of(int(cause_y)))
        painter.drawLine(cause_end, wait_end)
        painter.drawEllipse(wait_end, 2.5, 2.5)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)


def paint_measurement(painter: QPainter, geometry: Geometry, trace: Trace, span: Window) -> None:
    """Tints the span that the user has dragged over, and writes its length on a tag in the ruler."""
    area = geometry.area
    left, right = round(geometry.x_of(span.start)), round(geometry.x_of(span.end))
    if right < area.left() or left > area.right():
        return
    painter.fillRect(left, 0, right - left, area.bottom() + 1, translucent(theme().accent, 0.16))
    for edge in (left, right):
        painter.fillRect(edge, 0, 1, area.bottom() + 1, QColor(theme().accent))

    text = show(trace.seconds(span.length), Unit.SECONDS)
    tag_width = painter.fontMetrics().horizontalAdvance(text) + 14
    centred_left = (left + right - tag_width) / 2
    tag_left = min(max(centred_left, area.left()), area.right() - tag_width)
    tag = QRectF(tag_left, 1, tag_width, area.top() - 3)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme().accent))
    painter.drawRoundedRect(tag, 4, 4)
    painter.setPen(QColor(theme().surface))
    painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, text)
