"""The whole run in a strip: what the threads are doing, and which part of it is in view."""

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QWidget

from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.overview import activity_over_time
from tracetune.basics.arrays import Array
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace
from tracetune.views.state.jobs import LatestJob
from tracetune.views.style.colours import activity_colour
from tracetune.views.style.theme import smaller, theme, translucent
from tracetune.views.timeline.canvas import Canvas

_HEIGHT = 30
_MARGIN = 4
_NARROWEST_FRAME = 4


class Overview(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._workspace = canvas.workspace
        self._job = LatestJob(self)
        self._requested: tuple[Trace | None, int] = (None, 0)
        self._picture = QImage()
        self._press: tuple[float, Window | None] | None = None
        self.setFixedHeight(_HEIGHT)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip(
            "The share of threads that compute (blue), are in MPI (red) or in OpenMP (gold).\n"
            "Drag the frame to pan, or elsewhere to zoom."
        )
        self._workspace.state_changed.connect(self.update)
        canvas.layout_changed.connect(self._request)

    def paintEvent(self, event: QPaintEvent) -> None:
        state, strip = self._workspace.state, self._strip()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme().surface))
            if state is None:
                return
            painter.setFont(smaller(self.font()))
            painter.setPen(QColor(theme().muted))
            painter.drawText(QRect(9, 0, strip.left(), _HEIGHT), Qt.AlignmentFlag.AlignVCenter, "Whole run")
            painter.fillRect(strip, QColor(theme().window))
            painter.drawImage(strip, self._picture)
            if window := state.selection.scope.window:
                painter.fillRect(self._frame(window).adjusted(0, strip.height() + 1, 0, 3), QColor(theme().accent))
            if state.zoom.length < state.run.trace.duration:
                frame, veil = self._frame(state.zoom), translucent(theme().surface, 0.6)
                painter.fillRect(
                    QRectF(strip.left(), strip.top(), max(frame.left() - strip.left(), 0), strip.height()), veil
                )
                painter.fillRect(
                    QRectF(frame.right(), strip.top(), max(strip.right() + 1 - frame.right(), 0), strip.height()), veil
                )
                painter.setPen(QPen(QColor(theme().text), 1))
                painter.drawRect(frame.adjusted(0, -1, 0, 0))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if state := self._workspace.state:
            is_zoomed = state.zoom.length < state.run.trace.duration
            on_frame = is_zoomed and self._frame(state.zoom).adjusted(-3, -_HEIGHT, 3, _HEIGHT).contains(
                event.position()
            )
            self._press = (event.position().x(), state.zoom if on_frame else None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press is None:
            return
        origin, dragged = self._press
        before, now = self._ticks_at(origin), self._ticks_at(event.position().x())
        if dragged:
            self._workspace.zoom_to(Window(dragged.start + now - before, dragged.end + now - before), gesture=True)
        elif abs(event.position().x() - origin) >= _NARROWEST_FRAME:
            self._workspace.zoom_to(Window(min(before, now), max(before, now)), gesture=True)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press, self._press, state = self._press, None, self._workspace.state
        if press and state and not press[1] and abs(event.position().x() - press[0]) < _NARROWEST_FRAME:
            middle, half = self._ticks_at(press[0]), state.zoom.length / 2
            self._workspace.zoom_to(Window(middle - half, middle + half))

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._workspace.zoom_by(1.3 ** (event.angleDelta().y() / 120))

    def _strip(self) -> QRect:
        area = self._canvas.area
        return QRect(area.left(), _MARGIN, area.width(), _HEIGHT - 2 * _MARGIN)

    def _duration(self) -> int:
        return max(self._workspace.trace.duration, 1) if self._workspace.trace else 1

    def _ticks_at(self, x: float) -> float:
        strip = self._strip()
        return min(max((x - strip.left()) / strip.width(), 0.0), 1.0) * self._duration()

    def _frame(self, window: Window) -> QRectF:
        strip = self._strip()
        scale = strip.width() / self._duration()
        width = max(window.length * scale, _NARROWEST_FRAME)
        return QRectF(
            round(strip.left() + (window.start + window.end) / 2 * scale - width / 2),
            strip.top(),
            round(width),
            strip.height(),
        )

    def _request(self) -> None:
        ratio, trace, strip = self.devicePixelRatioF(), self._workspace.trace, self._strip()
        width, height = round(strip.width() * ratio), round(strip.height() * ratio)
        if trace is not self._requested[0]:
            self._picture = QImage()
            self._job.cancel()
        if trace and (trace, width) != self._requested:
            self._job.submit(lambda: _stacked(activity_over_time(trace, width), width, height), self._take)
        self._requested = (trace, width)
        self.update()

    def _take(self, pixels: Array) -> None:
        height, width = pixels.shape[:2]
        self._picture = QImage(pixels.tobytes(), width, height, QImage.Format.Format_RGBA8888_Premultiplied).copy()
        self.update()


def _stacked(shares: dict[Activity, Array], width: int, height: int) -> Array:
    """[row, column, RGBA]: the activities on top of each other, useful time at the bottom."""
    pixels, floor = np.zeros((height, width, 4)), np.zeros(width)
    rows = np.arange(height - 1, -1, -1)[:, None]
    for activity, share in shares.items():
        ceiling, colour = floor + share * height, activity_colour(activity)
        covered = np.clip(np.minimum(ceiling, rows + 1) - np.maximum(floor, rows), 0, 1)
        pixels += covered[..., None] * [colour >> 16, colour >> 8 & 0xFF, colour & 0xFF, 0xFF]
        floor = ceiling
    return pixels.round().clip(0, 255).astype(np.uint8)
