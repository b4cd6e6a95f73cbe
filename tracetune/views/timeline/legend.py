"""The line below the lanes: the regions on screen, most prominent first, and how many message arrows are left out."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from tracetune.analyses.charts.over_time import show_over_time
from tracetune.analyses.selection.selection import Calls
from tracetune.analyses.timeline.overlays import PATTERN_NAMES, Gradient
from tracetune.analyses.timeline.processor_states import STATES
from tracetune.analyses.waits.patterns import Pattern
from tracetune.basics.units import counted
from tracetune.traces.codes import ROOT
from tracetune.views.state.selector import Selector
from tracetune.views.style.gradient import paint_scale
from tracetune.views.style.text import tooltip
from tracetune.views.style.theme import smaller, theme
from tracetune.views.timeline.canvas import Canvas
from tracetune.views.timeline.geometry import TEXT_MARGIN
from tracetune.views.timeline.scene import Scene

_SWATCH = 9
_NAME_INDENT = _SWATCH + 5
_GAP = 14
_WIDEST_NAME = 190
_MOST_NAMES_IN_TOOLTIP = 30
_CENTRED = Qt.AlignmentFlag.AlignVCenter


class Legend(QWidget):
    def __init__(self, canvas: Canvas, selector: Selector) -> None:
        super().__init__()
        self._canvas = canvas
        self._selector = selector
        self.entries: list[tuple[QRect, str]] = []  # each name that was painted, and where
        self._left_out: list[str] = []  # the names that found no room
        self.setFixedHeight(self.fontMetrics().height() + 9)
        self.setMouseTracking(True)
        # The connection is queued, since a scene may arrive in the middle of the canvas's painting.
        canvas.scene_changed.connect(self.update, Qt.ConnectionType.QueuedConnection)

    def arrows_note(self) -> str:
        arrows = self._canvas.scene.arrows if self._canvas.scene else None
        if arrows is None or arrows.in_view == 0:
            return ""
        noun = "arrow" if (arrows.send < 0).any() else "message"  # some are launches
        if hidden := arrows.in_view - len(arrows.send):
            return f"The {len(arrows.send)} slowest {noun}s; {hidden:,} hidden"
        return counted(arrows.in_view, noun)

    def paintEvent(self, event: QPaintEvent) -> None:
        scene = self._canvas.scene
        self.entries = []
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme().surface))
            if scene is None:
                return
            painter.setFont(smaller(self.font()))
            note = self.arrows_note()
            right_limit = self.width() - painter.fontMetrics().horizontalAdvance(f"{note}  +000 more") - 2 * _GAP
            if scene.gradient:
                self._paint_gradient(painter, scene.gradient, right_limit)
            else:
                self._paint_names(painter, scene, right_limit)
            painter.setPen(QColor(theme().muted))
            painter.drawText(self.rect().adjusted(0, 0, -TEXT_MARGIN, 0), _CENTRED | Qt.AlignmentFlag.AlignRight, note)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        name = self._name_at(event)
        if name is None:
            self.setCursor(Qt.CursorShape.ArrowCursor)
            text = "\n".join(self._left_out[:_MOST_NAMES_IN_TOOLTIP])
        else:
            self.setCursor(Qt.CursorShape.PointingHandCursor)
            text = name
        QToolTip.showText(event.globalPosition().toPoint(), tooltip(text) if text else "", self)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A click on a region selects its calls, and one on a wait pattern or a state selects that metric."""
        state = self._canvas.history.state
        name = self._name_at(event)
        if state is None or name is None:
            return
        trace = state.run.trace
        if name in trace.name_ids:
            names = () if name == trace.path_name(ROOT) else (name,)
            self._selector.change(calls=Calls(names, rooted=False))
        elif name in PATTERN_NAMES:
            pattern = Pattern(PATTERN_NAMES.index(name))
            self._selector.change(metric=pattern.key)
        else:
            self._selector.change(metric=next(painted.key for painted in STATES if painted.label == name))

    def _paint_gradient(self, painter: QPainter, gradient: Gradient, right_limit: int) -> None:
        self._left_out = []
        area = QRect(TEXT_MARGIN, 0, right_limit - TEXT_MARGIN, self.height())
        low = show_over_time(gradient.metric, gradient.low)
        high = show_over_time(gradient.metric, gradient.high)
        paint_scale(painter, area, gradient.metric.label, low, high)

    def _paint_names(self, painter: QPainter, scene: Scene, right_limit: int) -> None:
        metrics = painter.fontMetrics()
        height = self.height()
        name_ids = scene.names_in_view()
        x = TEXT_MARGIN
        painter.setPen(QColor(theme().text))
        for name_id in name_ids:
            name = scene.names[name_id]
            text = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, _WIDEST_NAME)
            entry = QRect(x, 0, _NAME_INDENT + metrics.horizontalAdvance(text), height)
            if entry.right() > right_limit:
                break
            colour = QColor(scene.request.shades.full_colour(name_id))
            painter.fillRect(x, (height - _SWATCH) // 2, _SWATCH, _SWATCH, colour)
            painter.drawText(entry.adjusted(_NAME_INDENT, 0, 4, 0), _CENTRED, text)
            self.entries.append((entry, name))
            x = entry.right() + _GAP

        self._left_out = [scene.names[name_id] for name_id in name_ids[len(self.entries) :]]
        if self._left_out:
            painter.setPen(QColor(theme().muted))
            painter.drawText(QRect(x, 0, self.width(), height), _CENTRED, f"+{len(self._left_out)} more")

    def _name_at(self, event: QMouseEvent) -> str | None:
        for entry, name in self.entries:
            if entry.contains(event.position().toPoint()):
                return name
        return None
