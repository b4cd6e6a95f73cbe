"""A widget that draws several runs' timelines, one under the other, on one axis of time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRect, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from tracetune.analyses.selection.selection import Window
from tracetune.analyses.sheets.details import Section
from tracetune.analyses.timeline.frames import NOTHING, Highlight
from tracetune.basics.units import Unit, show
from tracetune.traces.trace import Trace
from tracetune.views.charts.plot import Axis
from tracetune.views.state.jobs import LatestJob
from tracetune.views.style.colours import RegionColours
from tracetune.views.style.theme import smaller, theme
from tracetune.views.timeline.lanes import Lanes
from tracetune.views.timeline.picture import paint_scene
from tracetune.views.timeline.pointer import WHEEL_NOTCH, ZOOM_PER_NOTCH
from tracetune.views.timeline.scene import Request, Scene, Shades, build_scene
from tracetune.views.widgets.hover_card import HoverCard

_LABELS_WIDTH = 130
_RIGHT_MARGIN = 8
_PIXELS_PER_TICK = 130
_SHORTEST_DRAG = 4  # pixels; anything less is a click
_NARROWEST_ZOOM_S = 1e-8


@dataclass(frozen=True)
class Strip:
    trace: Trace
    name: str
    anchor: float | None  # the tick that lies at zero on the axis; None if the run lacks the region to align at
    highlight: Highlight | None

    @property
    def origin(self) -> float:
        return self.anchor or 0


class _Press(NamedTuple):
    x: float
    zoom: Window


class _Hit(NamedTuple):
    region: str
    location_name: str


class Strips(QWidget):
    chosen = Signal(str)  # with the name of the region that was clicked

    def __init__(self, colours: RegionColours) -> None:
        super().__init__()
        self._colours = colours
        self.strips: list[Strip] = []
        self.zoom = Window(0, 1)  # in seconds from the anchors
        self.scenes: list[Scene] = []
        self._pictures: list[QImage] = []
        self._job = LatestJob(self)
        self._card = HoverCard(self)
        self._press: _Press | None = None
        self.setMouseTracking(True)
        self.setMinimumHeight(70)

    def show_strips(self, strips: list[Strip]) -> None:
        """Show these strips. The zoom stays if they have the same runs and anchors as before."""
        is_same_axis = _anchors(strips) == _anchors(self.strips)
        self.strips = strips
        if is_same_axis:
            self.zoom_to(self.zoom)
        else:
            self.scenes = []
            self._pictures = []
            self.zoom_to(None)

    def zoom_to(self, wanted: Window | None) -> None:
        """Show a range of seconds from the anchors, or with None, the whole of all runs."""
        if not self.strips:
            self._job.cancel()
            return
        start = min(-strip.trace.seconds(strip.origin) for strip in self.strips)
        end = max(strip.trace.seconds(max(strip.trace.duration, 1) - strip.origin) for strip in self.strips)
        length = end - start
        if wanted:
            length = min(max(wanted.length, _NARROWEST_ZOOM_S), length)
            start = min(max(wanted.start, start), end - length)
        self.zoom = Window(start, start + length)
        requests = [self._request(index) for index in range(len(self.strips))]
        self._job.submit(lambda: [build_scene(request) for request in requests], self._take_scenes)

    def area(self, index: int) -> QRect:
        """Return the rectangle that a strip's picture fills."""
        ruler_height = self.fontMetrics().height() + 5
        strip_height = (self.height() - ruler_height) // len(self.strips)
        width = max(self.width() - _LABELS_WIDTH - _RIGHT_MARGIN, 1)
        return QRect(_LABELS_WIDTH, ruler_height + index * strip_height + 2, width, max(strip_height - 7, 1))

    # Painting

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme().surface))
            painter.setFont(smaller(self.font()))
            for index, (strip, picture) in enumerate(zip(self.strips, self._pictures, strict=False)):
                painter.drawImage(self.area(index), picture)
                _paint_label(painter, strip, self.area(index))
            if self._pictures:
                self._paint_ruler(painter)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.zoom_to(self.zoom)

    def changeEvent(self, event: QEvent) -> None:
        # Qt may send this event before __init__ has finished.
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "_press"):
            self.zoom_to(self.zoom)

    def _paint_ruler(self, painter: QPainter) -> None:
        area = self.area(0)
        font = painter.fontMetrics()
        for seconds, label in Axis.of_time(self.zoom.start, self.zoom.end).ticks(self.width() // _PIXELS_PER_TICK):
            x = round(_LABELS_WIDTH + (seconds - self.zoom.start) / self.zoom.length * area.width())
            if seconds == 0:  # the line of the anchors runs through all strips
                painter.fillRect(x, 2, 1, self.height() - 4, QColor(theme().text))
            else:
                painter.fillRect(x, 2, 1, area.top() - 4, QColor(theme().border))
            if x + 4 + font.horizontalAdvance(label) < self.width():
                painter.setPen(QColor(theme().muted))
                painter.drawText(x + 4, font.ascent() + 2, label)

    def _request(self, index: int) -> Request:
        strip = self.strips[index]
        trace = strip.trace
        area = self.area(index)
        rate = trace.header.ticks_per_second
        surface = QColor(theme().surface)
        return Request(
            trace=trace,
            zoom=Window(self.zoom.start * rate + strip.origin, self.zoom.end * rate + strip.origin),
            lanes=_thread_lanes(trace, area.height()),
            scroll=0,
            width=area.width(),
            height=area.height(),
            pixel_ratio=self.devicePixelRatioF(),
            highlight=strip.highlight,
            with_arrows=False,
            metric="time",
            shades=Shades(self._colours.channels(trace.names), (surface.red(), surface.green(), surface.blue())),
        )

    def _take_scenes(self, scenes: list[Scene]) -> None:
        self.scenes = scenes
        self._pictures = [paint_scene(scene, smaller(self.font()), QImage()) for scene in scenes]
        self.update()

    # The mouse

    def leaveEvent(self, event: QEvent) -> None:
        self._card.hide()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not self.strips:
            return
        fixed_point = (event.position().x() - _LABELS_WIDTH) / self.area(0).width()
        notches = event.angleDelta().y() / WHEEL_NOTCH
        length = self.zoom.length / ZOOM_PER_NOTCH**notches
        start = self.zoom.start + fixed_point * (self.zoom.length - length)
        self.zoom_to(Window(start, start + length))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._card.hide()
        self._press = None
        if event.button() == Qt.MouseButton.LeftButton and self.strips:
            self._press = _Press(event.position().x(), self.zoom)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if press := self._press:
            shift = (press.x - event.position().x()) / self.area(0).width() * press.zoom.length
            self.zoom_to(Window(press.zoom.start + shift, press.zoom.end + shift))
            return
        hit = self._hit_at(event.position())
        sections = [Section(hit.region, [hit.location_name])] if hit else []
        self._card.show_at(event.globalPosition().toPoint(), sections)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press = self._press
        self._press = None
        if press is None or abs(press.x - event.position().x()) >= _SHORTEST_DRAG:
            return
        if hit := self._hit_at(event.position()):
            self.chosen.emit(hit.region)

    def _hit_at(self, position: QPointF) -> _Hit | None:
        for index, scene in enumerate(self.scenes):
            request = scene.request
            lane = request.lanes.at(position.y() - self.area(index).top())
            column = int((position.x() - _LABELS_WIDTH) * request.pixel_ratio)
            if lane is None or not 0 <= column < request.columns:
                continue
            name_id = scene.regions[lane, column]
            if name_id != NOTHING:
                location = int(request.lanes.location[lane])
                return _Hit(request.trace.names[name_id], request.trace.location_name(location))
        return None


def _anchors(strips: list[Strip]) -> list[tuple[Trace, float | None]]:
    return [(strip.trace, strip.anchor) for strip in strips]


def _paint_label(painter: QPainter, strip: Strip, area: QRect) -> None:
    font = painter.fontMetrics()
    text = font.elidedText(strip.name, Qt.TextElideMode.ElideMiddle, _LABELS_WIDTH - 14)
    if area.height() > 2 * font.height():
        duration = show(strip.trace.seconds(strip.trace.duration), Unit.SECONDS)
        text += "\nlacks that region" if strip.anchor is None else f"\n{duration}"
    painter.setPen(QColor(theme().text))
    painter.drawText(QRect(9, area.top(), _LABELS_WIDTH - 12, area.height()), Qt.AlignmentFlag.AlignVCenter, text)


def _thread_lanes(trace: Trace, height: int) -> Lanes:
    """Return a lane for each thread. If there are more threads than pixels, evenly spaced ones stand for the rest."""
    threads = np.flatnonzero(trace.is_thread) if trace.is_thread.any() else np.arange(1)
    thread_at_pixel = np.linspace(0, len(threads) - 1, height).round().astype(int)
    shown = threads[np.unique(thread_at_pixel)]
    tops = np.linspace(0, height, len(shown) + 1).astype(np.int64)
    lane_of_location = np.searchsorted(shown, np.arange(len(trace.locations))).clip(max=len(shown) - 1)
    return Lanes(shown, np.zeros(len(shown), np.int64), tops, lane_of_location)
