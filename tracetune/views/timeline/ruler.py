"""The time axis above the lanes."""

import math

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter

from tracetune.basics.units import Unit, show, show_moment
from tracetune.traces.trace import Trace
from tracetune.views.style.theme import theme
from tracetune.views.timeline.geometry import TEXT_MARGIN, Geometry

_GAP_BETWEEN_LABELS = 36


def round_step(at_least: float) -> float:
    """The smallest step of 1, 2 or 5 times a power of ten that is large enough: 0.05 for 0.03."""
    decade = 10.0 ** math.floor(math.log10(at_least))
    steps = [decade * factor for factor in (1, 2, 5, 10, 20)]
    return next(step for step in steps if step >= at_least)


def paint_ruler(painter: QPainter, geometry: Geometry, trace: Trace) -> None:
    area = geometry.area
    height = area.top()
    metrics = painter.fontMetrics()
    centred = Qt.AlignmentFlag.AlignVCenter
    start, end = trace.seconds(geometry.zoom.start), trace.seconds(geometry.zoom.end)
    length = end - start

    painter.setPen(QColor(theme().muted))
    corner = QRect(TEXT_MARGIN, 0, area.left() - TEXT_MARGIN, height)
    painter.drawText(corner, centred, f"{show(length, Unit.SECONDS)} in view")

    widest_label = metrics.horizontalAdvance(show_moment(end, length / 20))
    step = round_step(length * (widest_label + _GAP_BETWEEN_LABELS) / area.width())
    for count in range(math.ceil(start / step), math.floor(end / step) + 1):
        moment = count * step
        x = round(geometry.x_of(moment * trace.header.ticks_per_second))
        painter.fillRect(x, 4, 1, height - 4, QColor(theme().border))
        label = show_moment(moment, step, end)
        label_left = x + 4
        if label_left + metrics.horizontalAdvance(label) <= area.right():
            painter.drawText(QRect(label_left, 0, widest_label + 30, height), centred, label)
    painter.fillRect(0, height - 1, painter.device().width(), 1, QColor(theme().border))
