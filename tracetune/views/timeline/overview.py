"""The strip above the lanes. It shows what the threads do over the whole run, with a frame around the zoom."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QWidget

from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.overview import activity_over_time
from tracetune.basics.arrays import Array
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace
from tracetune.views.state.history import History
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.zoomer import Zoomer
from tracetune.views.style.colours import activity_colour, red_green_blue
from tracetune.views.style.theme import smaller, theme, translucent
from tracetune.views.timeline.canvas import Canvas
from tracetune.views.timeline.geometry import TEXT_MARGIN
from tracetune.views.timeline.pointer import WHEEL_NOTCH, ZOOM_PER_NOTCH

_HEIGHT = 30
_MARGIN = 4
_NARROWEST_FRAME = 4
_GRAB_MARGIN = 3  # pixels beside the frame in which a press still grabs it


class _Press(NamedTuple):
    x: float
    grabbed_zoom: Window | None  # the zoom at that moment, if the press was on its frame


class Overview(QWidget):
    def __init__(self, canvas: Canvas, history: History, zoomer: Zoomer) -> None:
        super().__init__()
        self._canvas = canvas
        self._history = history
        self._zoomer = zoomer
        self._job = LatestJob(self)
        self._requested_trace: Trace | None = None
        self._requested_width = 0
        self._picture = QImage()
        self._press: _Press | None = None
        self.setFixedHeight(_HEIGHT)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip(
            "The share of threads that compute (blue), are in MPI (red) or in OpenMP (gold).\n"
            "Drag the frame to pan, or elsewhere to zoom."
        )
        self._history.changed.connect(self.update)
        canvas.layout_changed.connect(self._request_picture)

    def paintEvent(self, event: QPaintEvent) -> None:
        state = self._history.state
        strip = self._strip()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme().surface))
            if state is None:
                return
            painter.setFont(smaller(self.font()))
            painter.setPen(QColor(theme().muted))
            painter.drawText(QRect(TEXT_MARGIN, 0, strip.left(), _HEIGHT), Qt.AlignmentFlag.AlignVCenter, "Whole run")
            painter.fillRect(strip, QColor(theme().window))
            painter.drawImage(strip, self._picture)
            if window := state.selection.scope.window:
                underline = self._frame(window).adjusted(0, strip.height() + 1, 0, 3)
                painter.fillRect(underline, QColor(theme().accent))
            if state.zoom.length < state.run.trace.duration:
                _paint_zoom_frame(painter, strip, self._frame(state.zoom))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        state = self._history.state
        if state is None:
            return
        is_zoomed = state.zoom.length < state.run.trace.duration
        handle = self._frame(state.zoom).adjusted(-_GRAB_MARGIN, -_HEIGHT, _GRAB_MARGIN, _HEIGHT)
        grabs_frame = is_zoomed and handle.contains(event.position())
        self._press = _Press(event.position().x(), grabbed_zoom=state.zoom if grabs_frame else None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Dragging the frame pans, and dragging elsewhere zooms to the times that were dragged over."""
        press = self._press
        if press is None:
            return
        x = event.position().x()
        origin, current = self._ticks_at(press.x), self._ticks_at(x)
        if zoom := press.grabbed_zoom:
            self._zoomer.zoom_to(Window(zoom.start + current - origin, zoom.end + current - origin), gesture=True)
        elif abs(x - press.x) >= _NARROWEST_FRAME:
            self._zoomer.zoom_to(Window(min(origin, current), max(origin, current)), gesture=True)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """A click beside the frame centres the zoom there."""
        press = self._press
        self._press = None
        state = self._history.state
        if press is None or state is None or press.grabbed_zoom:
            return
        if abs(event.position().x() - press.x) < _NARROWEST_FRAME:
            middle = self._ticks_at(press.x)
            half_length = state.zoom.length / 2
            self._zoomer.zoom_to(Window(middle - half_length, middle + half_length))

    def wheelEvent(self, event: QWheelEvent) -> None:
        notches = event.angleDelta().y() / WHEEL_NOTCH
        self._zoomer.zoom_by(ZOOM_PER_NOTCH**notches)

    def _strip(self) -> QRect:
        """Where the run is drawn: exactly above the lanes."""
        area = self._canvas.area
        return QRect(area.left(), _MARGIN, area.width(), _HEIGHT - 2 * _MARGIN)

    def _duration(self) -> int:
        return max(self._history.trace.duration, 1) if self._history.trace else 1

    def _ticks_at(self, x: float) -> float:
        strip = self._strip()
        share = (x - strip.left()) / strip.width()
        return min(max(share, 0.0), 1.0) * self._duration()

    def _frame(self, window: Window) -> QRectF:
        """The part of the strip that a window covers, widened if it would be too thin to see."""
        strip = self._strip()
        pixels_per_tick = strip.width() / self._duration()
        width = max(window.length * pixels_per_tick, _NARROWEST_FRAME)
        middle = strip.left() + (window.start + window.end) / 2 * pixels_per_tick
        return QRectF(round(middle - width / 2), strip.top(), round(width), strip.height())

    def _request_picture(self) -> None:
        trace = self._history.trace
        strip = self._strip()
        ratio = self.devicePixelRatioF()
        width, height = round(strip.width() * ratio), round(strip.height() * ratio)
        is_new_trace = trace is not self._requested_trace
        if is_new_trace:
            self._picture = QImage()
            self._job.cancel()
        if trace and (is_new_trace or width != self._requested_width):
            self._job.submit(lambda: _stacked(activity_over_time(trace, width), width, height), self._take_pixels)
        self._requested_trace = trace
        self._requested_width = width
        self.update()

    def _take_pixels(self, pixels: Array) -> None:
        height, width = pixels.shape[:2]
        self._picture = QImage(pixels.tobytes(), width, height, QImage.Format.Format_RGBA8888_Premultiplied).copy()
        self.update()


def _paint_zoom_frame(painter: QPainter, strip: QRect, frame: QRectF) -> None:
    """Outlines the frame, and veils the strip on both sides of it."""
    veil = translucent(theme().surface, 0.6)
    width_before = max(frame.left() - strip.left(), 0)
    width_after = max(strip.right() + 1 - frame.right(), 0)
    painter.fillRect(QRectF(strip.left(), strip.top(), width_before, strip.height()), veil)
    painter.fillRect(QRectF(frame.right(), strip.top(), width_after, strip.height()), veil)
    painter.setPen(QPen(QColor(theme().text), 1))
    painter.drawRect(frame.adjusted(0, -1, 0, 0))


def _stacked(shares: dict[Activity, Array], width: int, height: int) -> Array:
    """A stacked area chart of the activities, with useful time at the bottom, as [row, column, RGBA]."""
    pixels = np.zeros((height, width, 4))
    row_bottoms = np.arange(height - 1, -1, -1)[:, None]  # measured upwards
    band_bottom = np.zeros(width)
    for activity, share in shares.items():
        band_top = band_bottom + share * height
        overlap = np.minimum(band_top, row_bottoms + 1) - np.maximum(band_bottom, row_bottoms)
        coverage = np.clip(overlap, 0, 1)
        pixels += coverage[..., None] * [*red_green_blue(activity_colour(activity)), 0xFF]
        band_bottom = band_top
    return pixels.round().clip(0, 255).astype(np.uint8)
