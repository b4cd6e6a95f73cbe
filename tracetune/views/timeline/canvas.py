"""The widget that shows the lanes.

Their picture is prepared in the background. A repaint waits one frame for it, and then makes do with the old picture.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea

from tracetune.analyses.contents.roles import working_locations
from tracetune.analyses.selection.scopes import locations_text, present_locations
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.selection.windows import window_of
from tracetune.analyses.timeline.categories import categories_of
from tracetune.analyses.timeline.frames import INNERMOST
from tracetune.basics.errors import TracetuneError
from tracetune.saved_views.bound_view import metric_in
from tracetune.saved_views.panes import TimelineOptions
from tracetune.traces.trace import Trace
from tracetune.views.state.current_results import CurrentResults
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.state import Mark
from tracetune.views.style.theme import smaller, theme
from tracetune.views.timeline import marks
from tracetune.views.timeline.geometry import Geometry
from tracetune.views.timeline.labels import labels_width, paint_labels
from tracetune.views.timeline.lanes import NO_LANE, THINNEST_ROW, Lanes
from tracetune.views.timeline.picture import paint_names, paint_scene
from tracetune.views.timeline.rows import Room, arrange_rows, unfolded_locations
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

    def __init__(self, history: History, current_view: CurrentView, results: CurrentResults, runs: OpenRuns) -> None:
        super().__init__()
        self.history = history
        self.results = results
        self.current_view = current_view
        self._runs = runs
        self.expanded: set[int] = set()  # the locations whose call stacks are shown
        self.measurement: Window | None = None  # the span of time that the user has dragged over
        self.row_preview: frozenset[int] | None = None  # the rows that a drag under way would filter to
        self.figure_ratio = 0.0  # while a figure is made, the pixels of its boxes for each of the widget's
        self.scene: Scene | None = None
        self.job = LatestJob(self)
        self._trace: Trace | None = None
        self._mark: Mark | None = None

        # The layout
        self._lanes: Lanes | None = None
        self._scrolled_lanes: tuple[int, Lanes] | None = None  # with the pinned lanes before the lane of this number
        self._label_width = 0
        self._arranged_for_options: TimelineOptions | None = None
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
        self.current_view.changed.connect(self._follow_view)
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
        lanes = self._lanes
        scroll = self.verticalScrollBar().value()
        pinned_height = int(lanes.tops[lanes.pinned_count])
        first = lanes.at(scroll + pinned_height) if pinned_height else None
        if first is None:
            return Geometry(self.area, state.zoom, lanes, scroll)
        if self._scrolled_lanes is None or self._scrolled_lanes[0] != first:
            self._scrolled_lanes = (first, lanes.with_pinned_before(first))
        return Geometry(self.area, state.zoom, self._scrolled_lanes[1], int(lanes.tops[first]) - pinned_height)

    @property
    def options(self) -> TimelineOptions:
        return self.current_view.options(TimelineOptions)

    def set_options(self, **changes: object) -> None:
        self.current_view.set_options(TimelineOptions, **changes)

    def set_rows(self, option: str, change: Callable[[set[int]], set[int]]) -> None:
        """Changes one of the options that are a set of rows, such as `hidden`."""
        if self._trace:
            rows = change(set(present_locations(self._trace, getattr(self.options, option))))
            self.set_options(**{option: locations_text(self._trace, frozenset(rows))})

    def set_expanded(self, locations: set[int]) -> None:
        """Shows the call stacks of these locations, and of no others."""
        if self._trace is None:
            return
        changed = self.expanded ^ locations
        are_all = len(locations) == len(self._trace.locations)
        self.set_options(
            stacks=are_all, unfolded=None if are_all else locations_text(self._trace, frozenset(locations))
        )
        if self._mark and len(changed) > 1:
            self._scroll_to(self._mark.location)

    def scale_rows(self, taller: bool) -> None:
        """Makes the rows one step taller or thinner. They fit into the pane until the user makes them taller."""
        lanes = self._lanes
        if lanes is None:
            return
        height = int(np.diff(lanes.tops)[lanes.depth == INNERMOST].min())
        if lanes.sharing > 1:
            # The first step only gives each location a row of its own.
            self.set_options(row_height=THINNEST_ROW if taller else 0)
        elif taller:
            self.set_options(row_height=min(height + 1 + height // 4, _TALLEST_CHOSEN_ROW))
        else:
            self.set_options(row_height=max(height * 3 // 4, THINNEST_ROW) if height > THINNEST_ROW else 0)

    def bookmarks(self) -> list[tuple[Window, str]]:
        """Those of the shown run, each with its note."""
        bookmarks = []
        for bookmark in self.current_view.view.bookmarks:
            if self._trace and bookmark.run in ("", self._trace.name):
                with suppress(TracetuneError):
                    bookmarks.append((window_of(self._trace, bookmark.window), bookmark.note))
        return bookmarks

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
            if locations == working_locations(trace):
                locations = None
            painter.setFont(smaller(self.font()))
            paint_ruler(painter, geometry, trace)

            painter.setClipRect(0, area.top(), area.left(), area.height())
            curves = self.scene.curves if self.scene and self.scene.request.lanes is geometry.lanes else {}
            expanded = None if self.figure_ratio else self.expanded
            paint_labels(painter, geometry, trace, expanded, locations or (), curves)

            painter.setClipRect(area)
            self._paint_picture(painter, geometry)
            marks.paint_filter(painter, geometry, scope.window, locations)
            marks.paint_markers(painter, geometry, trace)
            marks.paint_bookmarks(painter, geometry, self.bookmarks())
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
        options = self.options
        view = self.current_view.view
        return Request(
            trace=state.run.trace,
            zoom=state.zoom,
            lanes=geometry.lanes,
            scroll=geometry.scroll,
            width=geometry.area.width(),
            height=geometry.area.height(),
            pixel_ratio=self.figure_ratio or self.devicePixelRatioF(),
            highlight=results.highlight if results else None,
            with_arrows=options.messages,
            metric=state.selection.metric,
            shades=self._current_shades(state.run.trace),
            colour=options.colour,
            colour_range=options.colour_range,
            other_traces=tuple(self._runs.traces) if options.colour == "metric" else (),
            tracks=tuple(metric_in(state.run.trace, view, track.value, over_time=True) for track in options.tracks),
            with_critical_path=options.critical_path,
            code=state.selection.code,
        )

    def _current_shades(self, trace: Trace) -> Shades:
        """Kept until the trace, the theme or the user's choice of colours changes."""
        options = self.options
        by = options.colour if options.colour in ("activity", "file", "library", "groups") else ""
        choices = (self.current_view.view.colours, by, options.groups)
        if self._shades is None or self._colours_of_shades != choices:
            self._colours_of_shades = choices
            surface = QColor(theme().surface)
            background = (surface.red(), surface.green(), surface.blue())
            colours = self.current_view.colours
            categories = categories_of(trace, by, options.groups) if by else []
            channels = colours.channels_of_categories(categories, by) if by else colours.channels(trace.names)
            self._shades = Shades(channels, background, [category for category, _ in categories])
        return self._shades

    def _take_scene(self, scene: Scene) -> None:
        self._picture = paint_scene(scene, None if self.figure_ratio else smaller(self.font()), spare=self._picture)
        self.scene = scene
        self.scene_changed.emit()
        if not self._is_painting:
            self.viewport().update()

    def _paint_picture(self, painter: QPainter, geometry: Geometry) -> None:
        if self.scene is None:
            return
        if self.scene.request == self._request:
            painter.drawImage(geometry.area.topLeft(), self._picture)
            if self.figure_ratio:  # in a figure, text stays text
                painter.translate(geometry.area.topLeft())
                paint_names(painter, self.scene)
                painter.translate(-geometry.area.topLeft())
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
        if _of_rows(self.options) != self._arranged_for_options:
            self._arrange()
        self.viewport().update()

    def _follow_results(self) -> None:
        depends_on_results = self.options.sort or self._are_rows_shared()
        if depends_on_results and self._arranged_for_results is not self.results.latest:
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
            if self._are_rows_shared() or (self._lanes and self._lanes.own_lane[mark.location] == NO_LANE):
                self._arrange()  # so that its row shows the marked location
            self._scroll_to(mark.location)
        self.viewport().update()

    def _start_afresh(self, trace: Trace | None) -> None:
        self.job.cancel()
        self._trace = trace
        self._mark = None
        self.measurement = None
        self.scene = None
        self._shades = None
        self._request = None
        self._arrange()
        self.scene_changed.emit()

    # The layout

    def _are_rows_shared(self) -> bool:
        return self._lanes is not None and self._lanes.sharing > 1

    def _arrange(self) -> None:
        """Lays the lanes out anew, and fits the scroll bar to them."""
        page_height = self.area.height()
        trace, options, results = self._trace, self.options, self.results.latest
        self._arranged_for_options = _of_rows(options)
        self._arranged_for_results = results
        self._lanes = self._scrolled_lanes = None
        self.expanded = unfolded_locations(trace, options) if trace else set()
        if trace:
            room = Room(page_height - _BOTTOM_MARGIN, self.fontMetrics().height() + 2)
            needs_values = options.sort or len(trace.locations) * THINNEST_ROW > room.height // 3
            values = results.rows if needs_values and results and results.profile.trace is trace else None
            self._lanes = arrange_rows(trace, options, room, values, self._mark.location if self._mark else None)
            width = options.label_width or labels_width(trace, self._lanes, self.fontMetrics())
            self._label_width = min(width, self.viewport().width() // 2)

        lanes_height = self._lanes.height if self._lanes else 0
        scroll_bar = self.verticalScrollBar()
        # Beside pinned lanes the others scroll by whole lanes, so the last needs some more to come into sight.
        spare = 2 * self.fontMetrics().height() if self._lanes and self._lanes.pinned_count else 0
        scroll_bar.setRange(0, lanes_height + spare - page_height if lanes_height > page_height else 0)
        scroll_bar.setPageStep(page_height)
        scroll_bar.setSingleStep(self.fontMetrics().height())
        self.layout_changed.emit()
        self.viewport().update()

    def _scroll_to(self, location: int) -> None:
        """If the location's row is out of sight, brings it to a third of the way down."""
        if self._lanes is None:
            return
        scroll_bar = self.verticalScrollBar()
        top, page_height = scroll_bar.value(), scroll_bar.pageStep()
        middle = int(self._lanes.middles(np.array([location]))[0])
        pinned_height = int(self._lanes.tops[self._lanes.pinned_count])
        is_in_sight = top + pinned_height + _SCROLL_MARGIN <= middle <= top + page_height - _SCROLL_MARGIN
        if not is_in_sight and middle > pinned_height:
            scroll_bar.setValue(middle - pinned_height - (page_height - pinned_height) // 3)


def _of_rows(options: TimelineOptions) -> TimelineOptions:
    """Leaves only the options that the layout depends on."""
    return replace(options, colour="regions", colour_range=(), groups={}, messages=True, critical_path=False)
