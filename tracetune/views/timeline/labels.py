"""The names of the locations, left of the lanes, each with the arrow that expands its call stack."""

import math
from collections.abc import Container

from PySide6.QtCore import QPointF, QRect, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPen

from tracetune.analyses.timeline.frames import INNERMOST
from tracetune.analyses.timeline.whole_run import stack_depths
from tracetune.traces.trace import Trace
from tracetune.views.style.theme import theme
from tracetune.views.timeline.geometry import Geometry

EXPANDER_WIDTH = 20
_WIDEST_LABELS = 230
_RULER_CORNER_TEXT = "000.0 ms in vi"  # the ruler writes the zoom's length above the labels
_NAMES_MEASURED = 20  # measuring each of thousands of names would be slow, so only the longest are
_SMALL_FONT_SCALE = 0.93
_ARROW_DOWN = [(-3.5, -2.0), (0.0, 2.0), (3.5, -2.0)]
_ARROW_RIGHT = [(-2.0, -3.5), (2.0, 0.0), (-2.0, 3.5)]


def labels_width(trace: Trace | None, metrics: QFontMetrics) -> int:
    """The room that the labels need. `metrics` are of the normal font, though labels are painted in a smaller one."""
    names = []
    if trace:
        names = [_label(trace, location) for location in range(len(trace.locations))]
    longest_names = sorted(names, key=len)[-_NAMES_MEASURED:]
    widest = max(metrics.horizontalAdvance(text) for text in [_RULER_CORNER_TEXT, *longest_names])
    return min(round(widest * _SMALL_FONT_SCALE) + EXPANDER_WIDTH + 6, _WIDEST_LABELS)


def paint_labels(
    painter: QPainter, geometry: Geometry, trace: Trace, expanded: Container[int], selected: Container[int]
) -> None:
    """Where rows are thinner than a line of text, only every few of them get a label."""
    lanes = geometry.lanes
    width = geometry.area.left()
    metrics = painter.fontMetrics()
    line_height = metrics.height()
    free_from_y = -math.inf
    for lane in geometry.visible:
        location = int(lanes.location[lane])
        top = geometry.y_of(int(lanes.tops[lane]))
        height = int(lanes.tops[lane + 1] - lanes.tops[lane])
        if location in selected:
            painter.fillRect(0, top, width - 2, height, QColor(theme().selected))
        would_overlap = top < free_from_y and height < line_height
        if lanes.depth[lane] != INNERMOST or would_overlap:
            continue
        free_from_y = top + line_height + 2

        painter.setPen(QColor(theme().warning if trace.locations.damaged[location] else theme().text))
        name = _label(trace, location)
        text = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, width - EXPANDER_WIDTH - 4)
        text_area = QRect(EXPANDER_WIDTH, top, width, max(height, line_height))
        painter.drawText(text_area, Qt.AlignmentFlag.AlignVCenter, text)
        if stack_depths(trace)[location] and height >= line_height - 2:
            centre = QPointF(EXPANDER_WIDTH / 2 + 1, top + height / 2)
            _paint_expander(painter, centre, is_open=location in expanded)


def _paint_expander(painter: QPainter, centre: QPointF, *, is_open: bool) -> None:
    corners = _ARROW_DOWN if is_open else _ARROW_RIGHT
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(theme().muted), 1.3))
    painter.drawPolyline([centre + QPointF(x, y) for x, y in corners])
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)


def _label(trace: Trace, location: int) -> str:
    name = trace.location_name(location)
    return f"{name} (service)" if trace.locations.service[location] else name
