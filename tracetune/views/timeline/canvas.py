"""The widget that shows the lanes.

Their picture is prepared in the background. A repaint waits one frame for it, and then makes do with the old picture.
"""

import numpy as np
from PySide6.QtCore import QEvent, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea

from tracetune.analyses.selection.selection import Window
from tracetune.analyses.timeline.frames import INNERMOST
from tracetune.analyses.timeline.whole_run import stack_depths
from tracetune.basics.arrays import Array
from tracetune.saved_views.panes import TimelineOptions
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace
from tracetune.views.state.current_results import CurrentResults
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.state import Mark
from tracetune.views.style.theme import smaller, theme
from tracetune.views.timeline import marks
from tracetune.views.timeline.geometry import Geometry
from tracetune.views.timeline.labels import labels_width, paint_labels
from tracetune.views.timeline.lanes import THINNEST_ROW, Lanes
from tracetune.views.timeline.picture import paint_scene
from tracetune.views.timeline.ruler import paint_ruler
from tracetune.views.timeline.scene import Request, Scene, Shades, build_scene

_FRAME_S = 0.04
_RIGHT_MARGIN = 8
_BOTTOM_MARGIN = 2
_SCROLL_MARGIN = 4  # a row whose middle is nearer than this to an edge counts as out of sight
_TALLEST_CHOSEN_ROW = 64


class Canvas(QAbstractScrollArea):
    scene_changed = Signal()
    layout_changed = Signal()

    def __init__(self, history: History, current_view: CurrentView, results: CurrentResults) -> None:
        super().__init__()
        self.history = history
        self.results = results
        self._current_view = current_view
        self.expanded: set[int] = set()  # the locations whose call stacks are shown
        self.measurement: Window | None = None  # the span of time that the user has dragged over
        self.row_preview: frozenset[int] | None = None  # the rows that a drag under way would filter to
        self.scene: Scene | None = None
        self.job = LatestJob(self)
        self._trace: Trace | None = None
        self._mark: Mark | None = None

        # The layout
        self._lanes: Lanes | None = None
        self._label_width = 0
        self._thinnest_row = THINNEST_ROW
        self._may_share_rows = True  # until the user asks for taller rows
        self._is_sorted = False
        self._arranged_for_results: object = None

        # The picture
        self._shades: Shades | None = None
        self._colours_of_shades: object = None
        self._request: Request | None = None
        self._picture = QImage()
        self._is_painting = False

        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumSize(320, 70)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.history.changed.connect(self._follow_state)
        self._current_view.changed.connect(self._follow_view)
        self.results.changed.connect(self._follow_results)

    @property
    def area(self) -> QRect:
        """The part of the viewport that the lanes fill: below the ruler, and right of the labels."""
        ruler_height = self.fontMetrics().height() + 7
        size = self.viewport().size()
        width = max(size.width() - self._label_width - _RIGHT_MARGIN, 1)
        height = max(size.height() - ruler_height, 1)
        return QRect(self._label_width, ruler_height, width, height)

    def layout_now(self) -> Geometry | None:
        """Where times and lanes lie on screen at present, or None while no run is open."""
        state = self.history.state
        if state is None or self._lanes is None:
            return None
        return Geometry(self.area, state.zoom, self._lanes, self.verticalScrollBar().value())

    def set_expanded(self, locations: set[int]) -> None:
        """Shows the call stacks of these locations, and of no others."""
        changed = self.expanded ^ locations
        self.expanded = locations
        self._arrange()
        self._current_view.set_options(TimelineOptions, stacks=self._is_all_expanded())
        if self._mark and len(changed) > 1:
            self._scroll_to(self._mark.location)

    def scale_rows(self, taller: bool) -> None:
        """Makes the rows one step taller or thinner. They fit into the pane until the user makes them taller."""
        lanes = self._lanes
        if lanes is None:
            return
        height = int(np.diff(lanes.tops)[lanes.depth == INNERMOST].min())
        self._may_share_rows = not taller and height <= THINNEST_ROW
        if lanes.sharing > 1:
            # The first step only gives each location a row of its own.
            self._thinnest_row = THINNEST_ROW
        elif taller:
            self._thinnest_row = min(height + 1 + height // 4, _TALLEST_CHOSEN_ROW)
        else:
            self._thinnest_row = max(height * 3 // 4, THINNEST_ROW)
        self._arrange()

    def refresh_scene(self, patience: float | None = _FRAME_S) -> None:
        """Asks for a new scene if the present one is out of date, and waits `patience` seconds for it.

        With None, it waits until the scene is there.
        """
        request = self._current_request()
        if request is None or request == self._request:
            return
        is_lagging = self.job.busy
        self._request = request
        self.job.submit(lambda: build_scene(request), self._take_scene)
        if is_lagging and patience:
            patience = 0  # the last scene is still not there, so waiting would only hold up the gesture
        self.job.wait(patience)

    # Qt's interface

    def paintEvent(self, event: QPaintEvent) -> None:
        self._is_painting = True
        self.refresh_scene()
        self._is_painting = False
        state = self.history.state
        geometry = self.layout_now()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), QColor(theme().surface))
            if state is None or geometry is None:
                return
            trace = state.run.trace
            scope = state.selection.scope
            area = geometry.area
            locations = scope.locations if self.row_preview is None else self.row_preview
            painter.setFont(smaller(self.font()))
            paint_ruler(painter, geometry, trace)

            painter.setClipRect(0, area.top(), area.left(), area.height())
            paint_labels(painter, geometry, trace, self.expanded, selected=locations or ())

            painter.setClipRect(area)
            self._paint_picture(painter, geometry)
            marks.paint_filter(painter, geometry, scope.window, locations)
            marks.paint_markers(painter, geometry, trace)
            if state.mark:
                marks.paint_mark(painter, geometry, trace, state.mark)
            if self.measurement:
                painter.setClipRect(area.left(), 0, area.width(), area.bottom() + 1)
                marks.paint_measurement(painter, geometry, trace, self.measurement)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self._shades = None

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self.viewport().update()

    # The picture

    def _current_request(self) -> Request | None:
        state = self.history.state
        geometry = self.layout_now()
        if state is None or geometry is None:
            return None
        results = self.results.latest
        options = self._current_view.options(TimelineOptions)
        return Request(
            trace=state.run.trace,
            zoom=state.zoom,
            lanes=geometry.lanes,
            scroll=geometry.scroll,
            width=geometry.area.width(),
            height=geometry.area.height(),
            pixel_ratio=self.devicePixelRatioF(),
            highlight=results.highlight if results else None,
            with_arrows=options.messages,
            metric=state.selection.metric,
            shades=self._current_shades(state.run.trace),
            colour=options.colour,
            with_critical_path=options.critical_path,
            code=state.selection.code,
        )

    def _current_shades(self, trace: Trace) -> Shades:
        """Kept until the trace, the theme or the user's choice of colours changes."""
        if self._shades is None or self._colours_of_shades != self._current_view.view.colours:
            self._colours_of_shades = self._current_view.view.colours
            surface = QColor(theme().surface)
            background = (surface.red(), surface.green(), surface.blue())
            self._shades = Shades(self._current_view.colours.channels(trace.names), background)
        return self._shades

    def _take_scene(self, scene: Scene) -> None:
        self._picture = paint_scene(scene, smaller(self.font()), spare=self._picture)
        self.scene = scene
        self.scene_changed.emit()
        if not self._is_painting:
            self.viewport().update()

    def _paint_picture(self, painter: QPainter, geometry: Geometry) -> None:
        if self.scene is None:
            return
        if self.scene.request == self._request:
            painter.drawImage(geometry.area.topLeft(), self._picture)
        else:
            self._paint_stale_picture(painter, geometry, self.scene.request)

    def _paint_stale_picture(self, painter: QPainter, geometry: Geometry, stale: Request) -> None:
        """Until the new picture is there, the old one is stretched to where its times now lie."""
        start = max(stale.zoom.start, geometry.zoom.start)
        end = min(stale.zoom.end, geometry.zoom.end)
        if start >= end:
            return
        columns_per_tick = self._picture.width() / stale.zoom.length
        first_column = (start - stale.zoom.start) * columns_per_tick
        source = QRectF(first_column, 0, (end - start) * columns_per_tick, self._picture.height())
        left, right = geometry.x_of(start), geometry.x_of(end)
        target = QRectF(left, geometry.y_of(stale.scroll), right - left, stale.height)
        painter.drawImage(target, self._picture, source)

    # Following the models

    def _follow_view(self) -> None:
        wants_stacks = self._current_view.options(TimelineOptions).stacks
        if self._trace and wants_stacks != self._is_all_expanded():
            self.set_expanded(self._all_locations() if wants_stacks else set())
        self._follow_results()

    def _follow_results(self) -> None:
        is_sorted = self._current_view.options(TimelineOptions).sort
        depends_on_results = is_sorted or self._are_rows_shared()
        has_new_results = self._arranged_for_results is not self.results.latest
        if is_sorted != self._is_sorted or (depends_on_results and has_new_results):
            self._arrange()
        self.viewport().update()

    def _follow_state(self) -> None:
        state = self.history.state
        if self.history.trace is not self._trace:
            self._start_afresh(self.history.trace)
        mark = state.mark if state else None
        is_new_mark = mark is not self._mark
        self._mark = mark
        if mark and is_new_mark:
            if self._are_rows_shared():
                self._arrange()  # so that its row shows the marked location
            self._scroll_to(mark.location)
        self.viewport().update()

    def _start_afresh(self, trace: Trace | None) -> None:
        self.job.cancel()
        self._trace = trace
        self._mark = None
        self.measurement = None
        self.expanded = self._all_locations() if self._current_view.options(TimelineOptions).stacks else set()
        self.scene = None
        self._shades = None
        self._request = None
        self._thinnest_row = THINNEST_ROW
        self._may_share_rows = True
        self._label_width = labels_width(trace, self.fontMetrics())
        self._arrange()
        self.scene_changed.emit()

    # The layout

    def _location_count(self) -> int:
        return len(self._trace.locations) if self._trace else 0

    def _all_locations(self) -> set[int]:
        return set(range(self._location_count()))

    def _is_all_expanded(self) -> bool:
        return self._trace is not None and len(self.expanded) == self._location_count()

    def _are_rows_shared(self) -> bool:
        return self._lanes is not None and self._lanes.sharing > 1

    def _arrange(self) -> None:
        """Lays the lanes out anew, and fits the scroll bar to them."""
        page_height = self.area.height()
        room = page_height - _BOTTOM_MARGIN
        rows_fit = self._location_count() * THINNEST_ROW <= room
        must_share = not rows_fit and self._may_share_rows and not self.expanded
        self._is_sorted = self._current_view.options(TimelineOptions).sort
        results = self.results.latest if self._is_sorted or must_share else None
        self._arranged_for_results = results

        self._lanes = None
        if self._trace:
            row_values = results.rows if results and results.profile.trace is self._trace else None
            order = row_values.order() if row_values and self._is_sorted else np.arange(self._location_count())
            if must_share:
                self._lanes = self._shared_lanes(order, row_values.oddness if row_values else None, room)
            else:
                self._lanes = self._separate_lanes(self._trace, order, room)

        lanes_height = self._lanes.height if self._lanes else 0
        scroll_bar = self.verticalScrollBar()
        scroll_bar.setRange(0, max(lanes_height - page_height, 0))
        scroll_bar.setPageStep(page_height)
        scroll_bar.setSingleStep(self.fontMetrics().height())
        self.layout_changed.emit()
        self.viewport().update()

    def _shared_lanes(self, order: Array, oddness: Array | None, room: int) -> Lanes:
        """Each row shows the oddest of its locations, except that the marked location is always shown."""
        priority = np.zeros(len(order)) if oddness is None else oddness.copy()
        if self._mark:
            priority[self._mark.location] = np.inf
        return Lanes.shared(order, priority, room)

    def _separate_lanes(self, trace: Trace, order: Array, room: int) -> Lanes:
        depths = np.zeros(len(order), np.int64)
        expanded = sorted(self.expanded)
        depths[expanded] = stack_depths(trace)[expanded]
        is_metric = trace.locations.kind == LocationKind.METRIC
        line_height = self.fontMetrics().height() + 2
        return Lanes.arrange(
            depths, is_metric, order, room=room, line_height=line_height, thinnest_row=self._thinnest_row
        )

    def _scroll_to(self, location: int) -> None:
        """If the location's row is out of sight, brings it to a third of the way down."""
        if self._lanes is None:
            return
        scroll_bar = self.verticalScrollBar()
        top, page_height = scroll_bar.value(), scroll_bar.pageStep()
        middle = int(self._lanes.middles(np.array([location]))[0])
        if not top + _SCROLL_MARGIN <= middle <= top + page_height - _SCROLL_MARGIN:
            scroll_bar.setValue(middle - page_height // 3)
