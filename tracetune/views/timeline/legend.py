"""The regions in view, the most prominent first, and how many message arrows are left out."""

from dataclasses import replace

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from tracetune.analyses.charts.over_time import show_over_time
from tracetune.analyses.selection.selection import Calls
from tracetune.analyses.timeline.overlays import PATTERN_NAMES
from tracetune.analyses.waits.patterns import Pattern
from tracetune.basics.units import counted
from tracetune.traces.codes import ROOT
from tracetune.views.style.gradient import paint_scale
from tracetune.views.style.text import tooltip
from tracetune.views.style.theme import smaller, theme
from tracetune.views.timeline.canvas import Canvas

_SWATCH = 9
_GAP = 14
_WIDEST_NAME = 190


class Legend(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.entries: list[tuple[QRect, str]] = []
        self._left_out: list[str] = []
        self.setFixedHeight(self.fontMetrics().height() + 9)
        self.setMouseTracking(True)
        # Queued, since a scene may arrive in the middle of the canvas's painting.
        canvas.scene_changed.connect(self.update, Qt.ConnectionType.QueuedConnection)

    def arrows_note(self) -> str:
        arrows = self._canvas.scene.arrows if self._canvas.scene else None
        if arrows is None or arrows.in_view == 0:
            return ""
        if hidden := arrows.in_view - len(arrows.send):
            return f"The {len(arrows.send)} slowest messages; {hidden:,} hidden"
        return counted(arrows.in_view, "message")

    def paintEvent(self, event: QPaintEvent) -> None:
        scene, height, centred = self._canvas.scene, self.height(), Qt.AlignmentFlag.AlignVCenter
        self.entries = []
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme().surface))
            if scene is None:
                return
            painter.setFont(smaller(self.font()))
            metrics, note = painter.fontMetrics(), self.arrows_note()
            ids = scene.names_in_view()
            names = [scene.names[name] for name in ids]
            x, limit = 9, self.width() - metrics.horizontalAdvance(f"{note}  +000 more") - 2 * _GAP
            if scale := scene.gradient:
                low, high = (show_over_time(scale.metric, each) for each in (scale.low, scale.high))
                x, ids, names = (
                    paint_scale(painter, QRect(x, 0, limit - x, height), scale.metric.label, low, high),
                    [],
                    [],
                )
            painter.setPen(QColor(theme().text))
            for each, name in zip(ids, names, strict=True):
                text = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, _WIDEST_NAME)
                entry = QRect(x, 0, _SWATCH + 5 + metrics.horizontalAdvance(text), height)
                if entry.right() > limit:
                    break
                colour = QColor(int(scene.request.shades.table[each, -1]))
                painter.fillRect(x, (height - _SWATCH) // 2, _SWATCH, _SWATCH, colour)
                painter.drawText(entry.adjusted(_SWATCH + 5, 0, 4, 0), centred, text)
                self.entries.append((entry, name))
                x = entry.right() + _GAP
            self._left_out = names[len(self.entries) :]
            painter.setPen(QColor(theme().muted))
            painter.drawText(
                QRect(x, 0, self.width(), height), centred, f"+{len(self._left_out)} more" if self._left_out else ""
            )
            painter.drawText(self.rect().adjusted(0, 0, -9, 0), centred | Qt.AlignmentFlag.AlignRight, note)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        name = self._name_at(event)
        self.setCursor(Qt.CursorShape.ArrowCursor if name is None else Qt.CursorShape.PointingHandCursor)
        text = "\n".join(self._left_out[:30]) if name is None else name
        QToolTip.showText(event.globalPosition().toPoint(), tooltip(text) if text else "", self)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        workspace, name = self._canvas.workspace, self._name_at(event)
        if workspace.state and name is not None and name not in workspace.state.run.trace.name_ids:
            workspace.select(replace(workspace.state.selection, metric=Pattern(PATTERN_NAMES.index(name)).key))
        elif workspace.state and name is not None:
            calls = Calls(() if name == workspace.state.run.trace.path_name(ROOT) else (name,), rooted=False)
            workspace.select(replace(workspace.state.selection, calls=calls))

    def _name_at(self, event: QMouseEvent) -> str | None:
        return next((name for entry, name in self.entries if entry.contains(event.position().toPoint())), None)
