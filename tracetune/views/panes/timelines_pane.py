"""The runs' timelines, one under the other on one scale, lined up at a region."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRect, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QComboBox, QWidget

from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.selection.selection import Calls, Window
from tracetune.analyses.sheets.comparison import anchor_of
from tracetune.analyses.sheets.details import Section
from tracetune.analyses.sheets.reports import run_names
from tracetune.analyses.timeline.frames import NOTHING, Highlight
from tracetune.analyses.timeline.timeline import highlight_of
from tracetune.basics.units import Unit, show
from tracetune.saved_views.binding import Binding
from tracetune.traces.trace import Trace
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.plot import Axis
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.text import plain_label
from tracetune.views.style.theme import smaller, theme
from tracetune.views.timeline.lanes import Lanes
from tracetune.views.timeline.picture import paint_scene
from tracetune.views.timeline.scene import Request, Scene, Shades, build_scene
from tracetune.views.widgets.hover_card import HoverCard
from tracetune.views.widgets.pane import link_button

_LABELS, _MARGIN = 130, 8
_MOST_CHOICES = 300


@dataclass(frozen=True)
class Strip:
    trace: Trace
    name: str
    anchor: float | None  # in ticks; None where the run lacks the region
    highlight: Highlight | None


class Strips(QWidget):
    chosen = Signal(object, str)  # a trace, and a region's name

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.strips: list[Strip] = []
        self.view = Window(0, 1)  # in seconds from the anchors
        self.scenes: list[Scene] = []
        self._pictures: list[QImage] = []
        self._job, self._card = LatestJob(self), HoverCard(self)
        self._press: tuple[float, Window] | None = None
        self.setMouseTracking(True)
        self.setMinimumHeight(70)

    def show_strips(self, strips: list[Strip]) -> None:
        is_same = [(each.trace, each.anchor) for each in strips] == [(each.trace, each.anchor) for each in self.strips]
        self.strips = strips
        if not is_same:
            self.scenes, self._pictures = [], []
        self.zoom_to(self.view if is_same else None)

    def zoom_to(self, view: Window | None) -> None:
        """None fits all runs."""
        if not self.strips:
            self._job.cancel()
            return
        start = min(-each.trace.seconds(each.anchor or 0) for each in self.strips)
        end = max(each.trace.seconds(max(each.trace.duration, 1) - (each.anchor or 0)) for each in self.strips)
        length = min(max(view.length, 1e-8), end - start) if view else end - start
        start = min(max(view.start, start), end - length) if view else start
        self.view = Window(start, start + length)
        requests = [self._request(index) for index in range(len(self.strips))]
        self._job.submit(lambda: [build_scene(each) for each in requests], self._take)

    def area(self, index: int) -> QRect:
        ruler = self.fontMetrics().height() + 5
        each = (self.height() - ruler) // len(self.strips)
        return QRect(_LABELS, ruler + index * each + 2, max(self.width() - _LABELS - _MARGIN, 1), max(each - 7, 1))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme().surface))
            painter.setFont(smaller(self.font()))
            for index, (strip, picture) in enumerate(zip(self.strips, self._pictures, strict=False)):
                area, metrics = self.area(index), painter.fontMetrics()
                painter.drawImage(area, picture)
                name = metrics.elidedText(strip.name, Qt.TextElideMode.ElideMiddle, _LABELS - 14)
                about = (
                    "lacks that region"
                    if strip.anchor is None
                    else show(strip.trace.seconds(strip.trace.duration), Unit.SECONDS)
                )
                painter.setPen(QColor(theme().text))
                text = f"{name}\n{about}" if area.height() > 2 * metrics.height() else name
                painter.drawText(QRect(9, area.top(), _LABELS - 12, area.height()), Qt.AlignmentFlag.AlignVCenter, text)
            for moment, label in (
                Axis.of_time(self.view.start, self.view.end).ticks(self.width() // 130) if self._pictures else ()
            ):
                x = round(_LABELS + (moment - self.view.start) / self.view.length * self.area(0).width())
                height = self.height() if moment == 0 else self.area(0).top()
                painter.fillRect(x, 2, 1, height - 4, QColor(theme().text if moment == 0 else theme().border))
                painter.setPen(QColor(theme().muted))
                if x + 4 + painter.fontMetrics().horizontalAdvance(label) < self.width():
                    painter.drawText(x + 4, painter.fontMetrics().ascent() + 2, label)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.zoom_to(self.view)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "_press"):
            self.zoom_to(self.view)

    def leaveEvent(self, event: QEvent) -> None:
        self._card.hide()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.strips:
            about, length = (
                (event.position().x() - _LABELS) / self.area(0).width(),
                self.view.length / 1.3 ** (event.angleDelta().y() / 120),
            )
            start = self.view.start + about * (self.view.length - length)
            self.zoom_to(Window(start, start + length))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._card.hide()
        self._press = (
            (event.position().x(), self.view) if event.button() == Qt.MouseButton.LeftButton and self.strips else None
        )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press:
            x, view = self._press
            shift = (x - event.position().x()) / self.area(0).width() * view.length
            self.zoom_to(Window(view.start + shift, view.end + shift))
        else:
            hit = self._region_at(event.position())
            self._card.show_at(
                event.globalPosition().toPoint(), [Section(hit[1], [hit[0].location_name(hit[2])])] if hit else []
            )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press, self._press = self._press, None
        if press and abs(press[0] - event.position().x()) < 4 and (hit := self._region_at(event.position())):
            self.chosen.emit(*hit[:2])

    def _region_at(self, position: QPointF) -> tuple[Trace, str, int] | None:
        for index, scene in enumerate(self.scenes):
            area, request = self.area(index), scene.request
            lane, column = (
                request.lanes.at(position.y() - area.top()),
                int((position.x() - _LABELS) * request.pixel_ratio),
            )
            if lane is not None and 0 <= column < request.columns and (name := scene.regions[lane, column]) != NOTHING:
                return request.trace, request.trace.names[name], int(request.lanes.location[lane])
        return None

    def _request(self, index: int) -> Request:
        """With more threads than pixels, evenly spaced ones stand for the rest."""
        strip, area, paper = self.strips[index], self.area(index), QColor(theme().surface)
        trace, threads = (
            strip.trace,
            np.flatnonzero(strip.trace.is_thread) if strip.trace.is_thread.any() else np.arange(1),
        )
        shown = threads[np.unique(np.linspace(0, len(threads) - 1, area.height()).round().astype(int))]
        tops = np.linspace(0, area.height(), len(shown) + 1).astype(np.int64)
        own_lane = np.searchsorted(shown, np.arange(len(trace.locations))).clip(max=len(shown) - 1)
        lanes = Lanes(shown, np.zeros(len(shown), np.int64), tops, own_lane)
        start, end = (
            each * trace.header.ticks_per_second + (strip.anchor or 0) for each in (self.view.start, self.view.end)
        )
        shades = Shades(self._workspace.colours.channels(trace.names), (paper.red(), paper.green(), paper.blue()))
        size = (area.width(), area.height(), self.devicePixelRatioF())
        return Request(trace, Window(start, end), lanes, 0, *size, strip.highlight, False, "time", shades)

    def _take(self, scenes: list[Scene]) -> None:
        self.scenes, self._pictures = scenes, [paint_scene(each, smaller(self.font()), QImage()) for each in scenes]
        self.update()


class TimelinesPane(ChartPane):
    has_table = False

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Timelines", workspace, "All runs on one scale; wheel to zoom, drag to pan")
        self.anchor, self.strips = QComboBox(), Strips(workspace)
        self.anchor.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.anchor.setMinimumContentsLength(22)
        self.anchor.activated.connect(lambda: workspace.set_options("comparison", align_at=self.anchor.currentData()))
        self.controls.addWidget(plain_label("Aligned at", "muted"))
        self.controls.addWidget(self.anchor)
        self.controls.addWidget(link_button("Fit", lambda: self.strips.zoom_to(None)))
        self.strips.chosen.connect(self._choose)
        self.set_chart(self.strips)

    def question(self, shown: Binding) -> object:
        selection = shown.selection
        return list(self.workspace.runs), shown.view.comparison.align_at, shown.view.colours, selection.calls

    def work(self, shown: Binding) -> Callable[[], list[Strip]]:
        runs, region = self.workspace.bindings(), shown.view.comparison.align_at
        names = [name for name, _ in self.workspace.runs[0].names_by_time[:_MOST_CHOICES] if not name.startswith("[")]
        self.anchor.clear()
        self.anchor.addItem("The end of MPI_Init, or the start", "")
        for name in dict.fromkeys(filter(None, [*names, region])):
            self.anchor.addItem(name, name)
        self.anchor.setCurrentIndex(self.anchor.findData(region))

        def strip(name: str, run: Binding) -> Strip:
            selection = replace(run.selection, metric="time", calls=shown.selection.calls, focus=None)
            return Strip(
                run.trace,
                name,
                anchor_of(run.trace, region),
                highlight_of(Profile(run.trace, selection.scope), selection),
            )

        return lambda: list(map(strip, run_names([run.trace for run in runs]), runs))

    def forget(self) -> None:
        self.strips.show_strips([])

    def show_result(self, result: list[Strip]) -> str:
        self.strips.show_strips(result)
        return ""

    def _choose(self, _trace: Trace, name: str) -> None:
        if state := self.workspace.state:
            self.workspace.select(replace(state.selection, calls=Calls((name,), rooted=False)))
