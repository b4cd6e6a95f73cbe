"""The lanes on screen. A picture that takes longer than a frame is made in the background."""

import numpy as np
from PySide6.QtCore import QEvent, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea

from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.timeline import stack_depths
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.workspace import Mark, Workspace
from tracetune.views.style.theme import smaller, theme
from tracetune.views.timeline import chrome
from tracetune.views.timeline.lanes import THINNEST_ROW, Lanes
from tracetune.views.timeline.picture import paint_scene
from tracetune.views.timeline.scene import Request, Scene, Shades, build_scene

_FRAME_S = 0.04
_RIGHT_MARGIN = 8
_WIDEST_LABELS = 230
_TALLEST_CHOSEN_ROW = 64


class Canvas(QAbstractScrollArea):
    scene_changed = Signal()
    layout_changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.expanded: set[int] = set()
        self._colours: object = None
        self.measurement: Window | None = None
        self.row_preview: frozenset[int] | None = None
        self.scene: Scene | None = None
        self.job = LatestJob(self)
        self._trace: Trace | None = None
        self._mark: Mark | None = None
        self._lanes: Lanes | None = None
        self._shades: Shades | None = None
        self._request: Request | None = None
        self._picture = QImage()
        self._is_painting = False
        self._label_width = 0
        self._thinnest_row, self._is_parted = THINNEST_ROW, False
        self._arranged_by: tuple[object, bool] = (None, False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumSize(320, 70)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        workspace.state_changed.connect(self._follow_state)
        workspace.view_changed.connect(self._follow_view)
        workspace.results_changed.connect(self._follow_results)

    @property
    def area(self) -> QRect:
        ruler = self.fontMetrics().height() + 7
        size = self.viewport().size()
        return QRect(
            self._label_width,
            ruler,
            max(size.width() - self._label_width - _RIGHT_MARGIN, 1),
            max(size.height() - ruler, 1),
        )

    def layout_now(self) -> chrome.Geometry | None:
        state = self.workspace.state
        if state is None or self._lanes is None:
            return None
        return chrome.Geometry(self.area, state.zoom, self._lanes, self.verticalScrollBar().value())

    def set_expanded(self, locations: set[int]) -> None:
        changed, self.expanded = self.expanded ^ locations, locations
        self._arrange()
        self.workspace.set_options("timeline", stacks=self._is_all_expanded())
        if self._mark and len(changed) > 1:
            self._scroll_to(self._mark.location)

    def scale_rows(self, taller: bool) -> None:
        """Rows fit the pane until the user makes them taller."""
        if self._lanes:
            now = int(np.diff(self._lanes.tops)[self._lanes.depth == 0].min())
            self._is_parted = taller or now > THINNEST_ROW  # crowded rows first part, and only then grow
            self._thinnest_row = (
                THINNEST_ROW
                if self._lanes.sharing > 1
                else (min(now + 1 + now // 4, _TALLEST_CHOSEN_ROW) if taller else max(now * 3 // 4, THINNEST_ROW))
            )
            self._arrange()

    def refresh_scene(self, patience: float | None = _FRAME_S) -> None:
        state, results, geometry = self.workspace.state, self.workspace.results, self.layout_now()
        if state is None or geometry is None:
            return
        trace, area = state.run.trace, geometry.area
        options = self.workspace.view.timeline
        if self._shades is None or self._colours != self.workspace.view.colours:
            self._colours = self.workspace.view.colours
            paper = QColor(theme().surface)
            self._shades = Shades(
                self.workspace.colours.channels(trace.names), (paper.red(), paper.green(), paper.blue())
            )
        request = Request(
            trace, state.zoom, geometry.lanes, geometry.scroll, area.width(), area.height(), self.devicePixelRatioF(),
            results.highlight if results else None, options.messages, state.selection.metric, self._shades,
            options.colour, options.critical_path,
        )  # fmt: skip
        if request != self._request:
            is_lagging, self._request = self.job.busy, request
            self.job.submit(lambda: build_scene(request), self._take_scene)
            self.job.wait(0 if is_lagging and patience else patience)

    def paintEvent(self, event: QPaintEvent) -> None:
        self._is_painting = True
        self.refresh_scene()
        self._is_painting = False
        state, geometry = self.workspace.state, self.layout_now()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), QColor(theme().surface))
            if state is None or geometry is None:
                return
            trace, scope, area = state.run.trace, state.selection.scope, geometry.area
            locations = scope.locations if self.row_preview is None else self.row_preview
            painter.setFont(smaller(self.font()))
            chrome.paint_ruler(painter, geometry, trace)
            painter.setClipRect(0, area.top(), area.left(), area.height())
            chrome.paint_labels(painter, geometry, trace, self.expanded, locations or ())
            painter.setClipRect(area)
            self._paint_picture(painter, geometry)
            chrome.paint_filter(painter, geometry, scope.window, locations)
            chrome.paint_markers(painter, geometry, trace)
            if state.mark:
                chrome.paint_mark(painter, geometry, trace, state.mark)
            if self.measurement:
                painter.setClipRect(area.left(), 0, area.width(), area.bottom() + 1)
                chrome.paint_measurement(painter, geometry, trace, self.measurement)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self._shades = None

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self.viewport().update()

    def _paint_picture(self, painter: QPainter, geometry: chrome.Geometry) -> None:
        if self.scene is None:
            return
        drawn, view, area = self.scene.request, geometry.view, geometry.area
        if drawn == self._request:
            painter.drawImage(area.topLeft(), self._picture)
        elif (start := max(drawn.view.start, view.start)) < (end := min(drawn.view.end, view.end)):
            # Until the new picture is there, the old one is stretched to where its times now lie.
            columns = self._picture.width() / drawn.view.length
            source = QRectF((start - drawn.view.start) * columns, 0, (end - start) * columns, self._picture.height())
            left = geometry.x_of(start)
            painter.drawImage(
                QRectF(left, geometry.y_of(drawn.scroll), geometry.x_of(end) - left, drawn.height),
                self._picture,
                source,
            )

    def _take_scene(self, scene: Scene) -> None:
        self.scene, self._picture = scene, paint_scene(scene, smaller(self.font()), self._picture)
        self.scene_changed.emit()
        if not self._is_painting:
            self.viewport().update()

    def _is_all_expanded(self) -> bool:
        return self._trace is not None and len(self.expanded) == len(self._trace.locations)

    def _follow_view(self) -> None:
        if self._trace and (wanted := self.workspace.view.timeline.stacks) != self._is_all_expanded():
            self.set_expanded(set(range(len(self._trace.locations) * wanted)))
        self._follow_results()

    def _follow_results(self) -> None:
        (earlier, was_sorted), is_sorted = self._arranged_by, self.workspace.view.timeline.sort
        uses_values = is_sorted or (self._lanes is not None and self._lanes.sharing > 1)
        if is_sorted != was_sorted or (uses_values and earlier is not self.workspace.results):
            self._arrange()
        self.viewport().update()

    def _follow_state(self) -> None:
        state, trace = self.workspace.state, self.workspace.trace
        if trace is not self._trace:
            self.job.cancel()
            self._trace, self.measurement = trace, None
            self.expanded = set(range(len(trace.locations))) if trace and self.workspace.view.timeline.stacks else set()
            self.scene = self._shades = self._request = None
            self._thinnest_row, self._is_parted, self._mark = THINNEST_ROW, False, None
            self._fit_labels()
            self._arrange()
            self.scene_changed.emit()
        mark = state.mark if state else None
        is_new, self._mark = mark is not self._mark, mark
        if mark and is_new:
            if self._lanes and self._lanes.sharing > 1:
                self._arrange()
            self._scroll_to(mark.location)
        self.viewport().update()

    def _fit_labels(self) -> None:
        names = [self._trace.location_name(each) for each in range(len(self._trace.locations))] if self._trace else []
        widest = max(map(self.fontMetrics().horizontalAdvance, ["000.0 ms in vi", *sorted(names, key=len)[-20:]]))
        self._label_width = min(round(widest * 0.93) + chrome.EXPANDER_WIDTH + 6, _WIDEST_LABELS)

    def _arrange(self) -> None:
        self._lanes, room, bar = None, self.area.height(), self.verticalScrollBar()
        results, is_sorted = self.workspace.results, self.workspace.view.timeline.sort
        count = len(self._trace.locations) if self._trace else 0
        is_crowded = count * THINNEST_ROW > room - 2 and not (self.expanded or self._is_parted)
        rows = results.rows if results and results.profile.trace is self._trace and (is_sorted or is_crowded) else None
        order = rows.order() if rows and is_sorted else np.arange(count)
        self._arranged_by = (results if is_sorted or is_crowded else None, is_sorted)
        if self._trace and is_crowded:
            oddness = rows.oddness.copy() if rows else np.zeros(count)
            oddness[[self._mark.location] if self._mark else []] = np.inf
            self._lanes = Lanes.shared(order, oddness, room - 2)
        elif self._trace:
            depths = np.zeros(count, np.int64)
            opened = sorted(self.expanded)
            depths[opened] = stack_depths(self._trace)[opened]
            is_metric = self._trace.locations.kind == LocationKind.METRIC
            self._lanes = Lanes.arrange(
                depths, is_metric, room - 2, self.fontMetrics().height() + 2, self._thinnest_row, order
            )
        bar.setRange(0, max(self._lanes.height - room, 0) if self._lanes else 0)
        bar.setPageStep(room)
        bar.setSingleStep(self.fontMetrics().height())
        self.layout_changed.emit()
        self.viewport().update()

    def _scroll_to(self, location: int) -> None:
        if self._lanes:
            bar, middle = self.verticalScrollBar(), int(self._lanes.middles(np.array([location]))[0])
            if not bar.value() + 4 <= middle <= bar.value() + bar.pageStep() - 4:
                bar.setValue(middle - bar.pageStep() // 3)
