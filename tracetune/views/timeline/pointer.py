"""What the mouse does on the canvas."""

import enum
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QWheelEvent

from tracetune.analyses.selection.selection import Calls, Window
from tracetune.analyses.timeline.frames import INNERMOST
from tracetune.analyses.timeline.whole_run import stack_depths
from tracetune.views.state.history import History
from tracetune.views.state.selector import Selector
from tracetune.views.state.state import Mark, State, with_context
from tracetune.views.state.zoomer import Zoomer
from tracetune.views.timeline import hover
from tracetune.views.timeline.canvas import Canvas
from tracetune.views.timeline.geometry import Geometry
from tracetune.views.timeline.labels import EXPANDER_WIDTH, INDENT
from tracetune.views.timeline.lanes import HEADING, Caption
from tracetune.views.widgets.hover_card import HoverCard

WHEEL_NOTCH = 120  # Qt's unit for the wheel is an eighth of a degree
ZOOM_PER_NOTCH = 1.3
_PAN_PER_NOTCH = 0.1  # of the zoom's length
_SHORTEST_DRAG = 4  # pixels; anything less is a click
_NARROWEST_LABELS = 40
_WIDEST_LABELS = 2000
_SHIFT = Qt.KeyboardModifier.ShiftModifier
_CONTROL = Qt.KeyboardModifier.ControlModifier


class _Gesture(enum.Enum):
    FILTER_TIME = enum.auto()  # the left button, in the lanes
    MEASURE = enum.auto()  # the same with Shift
    FILTER_ROWS = enum.auto()  # the left button, on the labels
    WIDEN_LABELS = enum.auto()  # the left button, at their right edge
    PAN = enum.auto()  # the right or the middle button


@dataclass
class _Drag:
    gesture: _Gesture
    origin: QPointF
    geometry: Geometry  # as it was at the press
    has_moved: bool = False

    @property
    def origin_ticks(self) -> float:
        return self.geometry.ticks_at(self.origin.x())


class Pointer(QObject):
    menu_wanted = Signal(QPointF)

    def __init__(self, canvas: Canvas, history: History, selector: Selector, zoomer: Zoomer) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._history = history
        self._selector = selector
        self._zoomer = zoomer
        self._drag: _Drag | None = None
        self._anchor_location = 0  # where a range of rows starts
        self.card = HoverCard(canvas)
        self._history.changed.connect(self.card.hide)
        canvas.viewport().setMouseTracking(True)
        canvas.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.card.hide()
        if not isinstance(event, QMouseEvent | QWheelEvent):
            return False
        state = self._history.state
        geometry = self._canvas.layout_now()
        if state is None or geometry is None:
            return False
        if isinstance(event, QWheelEvent):
            return self._turn_wheel(event, geometry)
        if event.type() == QEvent.Type.MouseMove:
            self._move(event, state, geometry)
        elif event.type() == QEvent.Type.MouseButtonRelease:
            self._release(event, state, geometry)
        elif event.type() == QEvent.Type.MouseButtonDblClick and event.position().x() >= geometry.area.left():
            self._zoom_to_box(event.position())
        else:
            self._press(event, state, geometry)
        return True

    def _turn_wheel(self, event: QWheelEvent, geometry: Geometry) -> bool:
        """Returns False over the labels, where the scroll area is left to scroll the rows."""
        sideways = event.angleDelta().x() / WHEEL_NOTCH
        upwards = event.angleDelta().y() / WHEEL_NOTCH
        area = geometry.area
        x = event.position().x()
        self.card.hide()
        if event.modifiers() & _CONTROL:
            self._canvas.scale_rows(taller=upwards > 0)
        elif x < area.left():
            return False
        elif abs(sideways) > abs(upwards):
            self._zoomer.pan_by(-_PAN_PER_NOTCH * sideways)
        elif event.modifiers() & _SHIFT:
            self._zoomer.pan_by(-_PAN_PER_NOTCH * upwards)
        else:
            fixed_point = min((x - area.left()) / area.width(), 1.0)
            self._zoomer.zoom_by(ZOOM_PER_NOTCH**upwards, fixed_point)
        return True

    def _zoom_to_box(self, position: QPointF) -> None:
        box = hover.box_under(self._canvas, position)
        if box and box.call:
            self._zoomer.zoom_to(with_context(box.call))

    def _press(self, event: QMouseEvent, state: State, geometry: Geometry) -> None:
        position = event.position()
        self.card.hide()
        self._canvas.setFocus()
        if event.button() == Qt.MouseButton.BackButton:
            self._history.back()
        elif event.button() == Qt.MouseButton.ForwardButton:
            self._history.forward()
        elif event.button() != Qt.MouseButton.LeftButton:
            self._drag = _Drag(_Gesture.PAN, position, geometry)
        elif _is_at_edge_of_labels(position, geometry):
            self._drag = _Drag(_Gesture.WIDEN_LABELS, position, geometry)
        elif position.x() >= geometry.area.left():
            self._canvas.measurement = None
            gesture = _Gesture.MEASURE if event.modifiers() & _SHIFT else _Gesture.FILTER_TIME
            self._drag = _Drag(gesture, position, geometry)
        else:
            self._press_label(event, state, geometry)
        self._canvas.viewport().update()

    def _press_label(self, event: QMouseEvent, state: State, geometry: Geometry) -> None:
        position = event.position()
        lane = geometry.lane_at(position.y())
        if lane is None:
            return
        location = int(geometry.lanes.location[lane])
        caption = geometry.lanes.captions.get(lane, Caption())
        is_on_arrow = position.x() < EXPANDER_WIDTH + caption.level * INDENT
        if caption.group and is_on_arrow:
            is_open = geometry.lanes.depth[lane] == HEADING
            self._canvas.set_rows("folded", lambda rows: rows | caption.group if is_open else rows - caption.group)
            return
        if caption.group:
            self._filter_rows(caption.group, state, is_click=True)
            return
        if caption.is_for_all:
            return
        if is_on_arrow and stack_depths(state.run.trace)[location]:
            self._canvas.set_expanded(self._canvas.expanded ^ {location})
            return
        if not event.modifiers() & _SHIFT:
            self._anchor_location = location
        self._drag = _Drag(_Gesture.FILTER_ROWS, position, geometry)

    def _move(self, event: QMouseEvent, state: State, geometry: Geometry) -> None:
        drag = self._drag
        position = event.position()
        if drag is None:
            is_at_edge = _is_at_edge_of_labels(position, geometry)
            self._canvas.viewport().setCursor(Qt.CursorShape.SplitHCursor if is_at_edge else Qt.CursorShape.ArrowCursor)
            self.card.show_at(event.globalPosition().toPoint(), hover.sections_under(self._canvas, position))
            return
        if (position - drag.origin).manhattanLength() >= _SHORTEST_DRAG:
            drag.has_moved = True
        if not drag.has_moved:
            return
        # Rows and times are only previewed here: the tables wait for the release.
        if drag.gesture is _Gesture.PAN:
            self._pan(drag, position)
        elif drag.gesture is _Gesture.WIDEN_LABELS:
            self._canvas.set_options(label_width=min(max(round(position.x()), _NARROWEST_LABELS), _WIDEST_LABELS))
        elif drag.gesture is _Gesture.FILTER_ROWS:
            self._canvas.row_preview = self._dragged_rows(event, state, geometry)
        else:
            current = min(max(geometry.ticks_at(position.x()), geometry.zoom.start), geometry.zoom.end)
            start, end = sorted([drag.origin_ticks, current])
            self._canvas.measurement = Window(start, min(end, state.run.trace.duration))
        self._canvas.viewport().update()

    def _pan(self, drag: _Drag, position: QPointF) -> None:
        zoom = drag.geometry.zoom
        shift = drag.origin_ticks - drag.geometry.ticks_at(position.x())
        self._zoomer.zoom_to(Window(zoom.start + shift, zoom.end + shift), gesture=True)
        self._canvas.verticalScrollBar().setValue(drag.geometry.scroll + round(drag.origin.y() - position.y()))

    def _release(self, event: QMouseEvent, state: State, geometry: Geometry) -> None:
        drag = self._drag
        self._drag = None
        self._canvas.row_preview = None
        if drag is None:
            return
        if drag.gesture is _Gesture.FILTER_ROWS:
            self._filter_rows(self._dragged_rows(event, state, geometry), state, is_click=not drag.has_moved)
        elif drag.gesture is _Gesture.FILTER_TIME and drag.has_moved:
            self._filter_to_measurement(state)
        elif drag.gesture is _Gesture.FILTER_TIME:
            self._select_box(event.position(), state, geometry)
        elif not drag.has_moved and event.button() == Qt.MouseButton.RightButton:
            self.menu_wanted.emit(event.position())
        self._canvas.viewport().update()

    def _dragged_rows(self, event: QMouseEvent, state: State, geometry: Geometry) -> frozenset[int]:
        """The locations from the anchor to the pointer. With Ctrl, they are toggled within the present filter."""
        lanes = geometry.lanes
        last_location = len(state.run.trace.locations) - 1
        anchor_lane = max(int(lanes.first_of(min(self._anchor_location, last_location))), 0)
        y = np.clip(geometry.lane_y_at(event.position().y()), 0, lanes.height - 1)
        locations = lanes.members(anchor_lane, lanes.at(y) or 0)
        if event.modifiers() & _CONTROL:
            return locations ^ (state.selection.scope.locations or frozenset())
        return locations

    def _filter_rows(self, locations: frozenset[int], state: State, *, is_click: bool) -> None:
        """Choosing no row or every row clears the filter, and so does a second click on the same rows."""
        scope = state.selection.scope
        is_none_or_all = len(locations) in (0, len(state.run.trace.locations))
        is_second_click = is_click and locations == scope.locations
        self._selector.filter(replace(scope, locations=None if is_none_or_all or is_second_click else locations))

    def _filter_to_measurement(self, state: State) -> None:
        window = self._canvas.measurement
        self._canvas.measurement = None
        if window and window.length > 0:
            self._selector.filter(replace(state.selection.scope, window=window))

    def _select_box(self, position: QPointF, state: State, geometry: Geometry) -> None:
        """Selects the call path of the box and marks its call. A click on nothing selects no calls."""
        trace = state.run.trace
        lane = geometry.lane_at(position.y())
        box = hover.box_under(self._canvas, position)
        if box is None or lane is None:
            self._selector.select(replace(state.selection, calls=None, focus=None))
            return
        # A box in the call stack spans its callees; one in the location's row does not.
        is_in_stack = geometry.lanes.depth[lane] != INNERMOST
        has_callees = trace.paths.subtree_end[box.path] > box.path + 1
        calls = Calls.of_path(trace, box.path, inclusive=bool(is_in_stack and has_callees))
        mark = Mark(box.location, box.path, box.call) if box.call else None
        self._selector.select(replace(state.selection, calls=calls, focus=None), mark=mark)


def _is_at_edge_of_labels(position: QPointF, geometry: Geometry) -> bool:
    return geometry.area.left() - _SHORTEST_DRAG <= position.x() < geometry.area.left()
