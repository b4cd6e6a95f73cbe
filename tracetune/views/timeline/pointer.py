"""What the mouse does on the canvas."""

import enum
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QWheelEvent

from tracetune.analyses.selection.selection import Calls, Window
from tracetune.analyses.timeline.frames import INNERMOST
from tracetune.analyses.timeline.timeline import stack_depths
from tracetune.views.state.workspace import Mark, State, with_context
from tracetune.views.timeline import hover
from tracetune.views.timeline.canvas import Canvas
from tracetune.views.timeline.chrome import EXPANDER_WIDTH, Geometry
from tracetune.views.widgets.hover_card import HoverCard

_DRAG_FROM = 4
_WHEEL_NOTCH = 120
_ZOOM_PER_NOTCH = 1.3
_SHIFT, _CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


class _Gesture(enum.Enum):
    RANGE = enum.auto()
    MEASURE = enum.auto()
    ROWS = enum.auto()
    PAN = enum.auto()


@dataclass
class _Drag:
    gesture: _Gesture
    origin: QPointF
    geometry: Geometry  # as it was at the press
    moved: bool = False


class Pointer(QObject):
    menu_wanted = Signal()

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._workspace = canvas.workspace
        self._drag: _Drag | None = None
        self._anchor_row = 0
        self.card = HoverCard(canvas)
        self._workspace.state_changed.connect(self.card.hide)
        canvas.viewport().setMouseTracking(True)
        canvas.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.card.hide()
        if not isinstance(event, QMouseEvent | QWheelEvent):
            return False
        state, geometry = self._workspace.state, self._canvas.layout_now()
        if state is None or geometry is None:
            return False
        if isinstance(event, QWheelEvent):
            return self._wheel(event, geometry)
        if event.type() == QEvent.Type.MouseMove:
            self._move(event, state, geometry)
        elif event.type() == QEvent.Type.MouseButtonRelease:
            self._release(event, state, geometry)
        elif event.type() == QEvent.Type.MouseButtonDblClick and event.position().x() >= geometry.area.left():
            if (box := hover.box_under(self._canvas, event.position())) and box.call:
                self._workspace.zoom_to(with_context(box.call))
        else:
            self._press(event, state, geometry)
        return True

    def _wheel(self, event: QWheelEvent, geometry: Geometry) -> bool:
        across, along = event.angleDelta().x() / _WHEEL_NOTCH, event.angleDelta().y() / _WHEEL_NOTCH
        area, x = geometry.area, event.position().x()
        self.card.hide()
        if event.modifiers() & _CONTROL:
            self._canvas.scale_rows(taller=along > 0)
        elif x < area.left():
            return False  # the scroll area scrolls the rows
        elif abs(across) > abs(along) or event.modifiers() & _SHIFT:
            self._workspace.pan_by(-0.1 * (across if abs(across) > abs(along) else along))
        else:
            self._workspace.zoom_by(_ZOOM_PER_NOTCH**along, min((x - area.left()) / area.width(), 1.0))
        return True

    def _press(self, event: QMouseEvent, state: State, geometry: Geometry) -> None:
        canvas, position = self._canvas, event.position()
        self.card.hide()
        canvas.setFocus()
        if event.button() in (Qt.MouseButton.BackButton, Qt.MouseButton.ForwardButton):
            (self._workspace.back if event.button() == Qt.MouseButton.BackButton else self._workspace.forward)()
        elif event.button() != Qt.MouseButton.LeftButton:
            self._drag = _Drag(_Gesture.PAN, position, geometry)
        elif position.x() >= geometry.area.left():
            canvas.measurement = None
            self._drag = _Drag(_Gesture.MEASURE if event.modifiers() & _SHIFT else _Gesture.RANGE, position, geometry)
        elif (lane := geometry.lane_at(position.y())) is not None:
            location = int(geometry.lanes.location[lane])
            if position.x() < EXPANDER_WIDTH and stack_depths(state.run.trace)[location]:
                canvas.set_expanded(canvas.expanded ^ {location})
            else:
                self._anchor_row = self._anchor_row if event.modifiers() & _SHIFT else location
                self._drag = _Drag(_Gesture.ROWS, position, geometry)
        canvas.viewport().update()

    def _move(self, event: QMouseEvent, state: State, geometry: Geometry) -> None:
        canvas, drag, position = self._canvas, self._drag, event.position()
        if drag is None:
            self.card.show_at(event.globalPosition().toPoint(), hover.sections_under(canvas, position))
            return
        drag.moved |= (position - drag.origin).manhattanLength() >= _DRAG_FROM
        if not drag.moved:
            return
        if drag.gesture is _Gesture.PAN:
            shift, view = (
                drag.geometry.ticks_at(drag.origin.x()) - drag.geometry.ticks_at(position.x()),
                drag.geometry.view,
            )
            self._workspace.zoom_to(Window(view.start + shift, view.end + shift), gesture=True)
            canvas.verticalScrollBar().setValue(drag.geometry.scroll + round(drag.origin.y() - position.y()))
        elif drag.gesture is _Gesture.ROWS:
            canvas.row_preview = self._rows_to(position, event, state, geometry)
        else:
            # Only a preview: the tables wait for the release.
            ends = (
                drag.geometry.ticks_at(drag.origin.x()),
                min(max(geometry.ticks_at(position.x()), geometry.view.start), geometry.view.end),
            )
            canvas.measurement = Window(min(ends), min(max(ends), state.run.trace.duration))
        canvas.viewport().update()

    def _release(self, event: QMouseEvent, state: State, geometry: Geometry) -> None:
        canvas, drag, scope = self._canvas, self._drag, state.selection.scope
        self._drag = canvas.row_preview = None
        if drag is None:
            return
        if drag.gesture is _Gesture.ROWS:
            rows = self._rows_to(event.position(), event, state, geometry)
            clears = (
                not rows or len(rows) == len(state.run.trace.locations) or (rows == scope.locations and not drag.moved)
            )
            self._workspace.filter(replace(scope, locations=None if clears else rows))
        elif drag.gesture is _Gesture.RANGE and not drag.moved:
            self._click(event.position(), state, geometry)
        elif drag.gesture is _Gesture.RANGE:
            span, canvas.measurement = canvas.measurement, None
            if span and span.length > 0:
                self._workspace.filter(replace(scope, window=span))
        elif not drag.moved and event.button() == Qt.MouseButton.RightButton:
            self.menu_wanted.emit()
        canvas.viewport().update()

    def _rows_to(self, position: QPointF, event: QMouseEvent, state: State, geometry: Geometry) -> frozenset[int]:
        y = np.clip(position.y() - geometry.area.top() + geometry.scroll, 0, geometry.lanes.height - 1)
        anchor = int(geometry.lanes.first_of(min(self._anchor_row, len(state.run.trace.locations) - 1)))
        rows = geometry.lanes.members(anchor, geometry.lanes.at(y) or 0)
        return rows ^ (state.selection.scope.locations or frozenset()) if event.modifiers() & _CONTROL else rows

    def _click(self, position: QPointF, state: State, geometry: Geometry) -> None:
        trace, lane = state.run.trace, geometry.lane_at(position.y())
        box = hover.box_under(self._canvas, position)
        if box is None or lane is None:
            self._workspace.select(replace(state.selection, calls=None, focus=None))
            return
        # A box of the stack spans its callees; one of the location's own row does not.
        inclusive = geometry.lanes.depth[lane] != INNERMOST and trace.paths.subtree_end[box.path] > box.path + 1
        selection = replace(state.selection, calls=Calls.of_path(trace, box.path, bool(inclusive)), focus=None)
        self._workspace.select(selection, mark=Mark(box.location, box.path, box.call) if box.call else None)
