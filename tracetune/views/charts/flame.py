"""Draws a flame graph from the top down, and finds the box under the pointer."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea

from tracetune.analyses.sheets.details import Section
from tracetune.analyses.sheets.flame import FlameBox
from tracetune.views.style.theme import smaller, theme
from tracetune.views.widgets.hover_card import HoverCard

_MARGIN = 8
_NARROWEST_NAMED = 28
_LIGHT_FROM = 150


class FlameView(QAbstractScrollArea):
    """A double-click widens a box to the whole width. Another on it, or one on nothing, goes back."""

    chosen = Signal(object)  # a FlameBox, or None

    def __init__(
        self,
        look_of: Callable[[FlameBox], tuple[QColor, str]],
        describe: Callable[[FlameBox], list[Section]],
    ) -> None:
        """`look_of` gives a box's colour and its text."""
        super().__init__()
        self._look_of = look_of
        self._describe = describe
        self.boxes: list[FlameBox] = []
        self._total = 1.0
        self._widened: FlameBox | None = None
        self._card = HoverCard(self)
        self.viewport().setMouseTracking(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_boxes(self, boxes: list[FlameBox], total: float) -> None:
        self.boxes = boxes
        self._total = total or 1.0
        widened = self._widened.names if self._widened else None
        self._widened = next((box for box in boxes if box.names == widened), None)
        self._fit_scroll_bar()
        self.viewport().update()

    def area_of(self, box: FlameBox) -> QRectF:
        start, value = (self._widened.start, self._widened.value) if self._widened else (0.0, self._total)
        width = self.viewport().width() - 2 * _MARGIN
        left, right = (min(max((edge - start) / value, 0), 1) * width for edge in (box.start, box.start + box.value))
        top = 2 + (len(box.names) - 1) * self._row_height() - self.verticalScrollBar().value()
        return QRectF(_MARGIN + left, top, right - left, self._row_height() - 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), QColor(theme().surface))
            painter.setFont(smaller(self.font()))
            for box in self.boxes:
                area = self.area_of(box)
                if area.width() < 0.5 or not -area.height() < area.top() < self.viewport().height():
                    continue
                colour, text = self._look_of(box)
                painter.fillRect(area.adjusted(0, 0, -min(1, area.width() / 3), 0), colour)
                if area.width() >= _NARROWEST_NAMED:
                    luminance = 0.299 * colour.red() + 0.587 * colour.green() + 0.114 * colour.blue()
                    painter.setPen(QColor("#141a24" if luminance > _LIGHT_FROM else "#ffffff"))
                    fitting = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(area.width()) - 7)
                    painter.drawText(area.adjusted(4, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, fitting)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_scroll_bar()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        box = self._box_at(event.position())
        self._card.show_at(event.globalPosition().toPoint(), self._describe(box) if box else [])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._card.hide()
        if event.button() == Qt.MouseButton.LeftButton:
            self.chosen.emit(self._box_at(event.position()))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        box = self._box_at(event.position())
        self._widened = None if box == self._widened else box
        self.viewport().update()

    def leaveEvent(self, event: QEvent) -> None:
        self._card.hide()

    def _box_at(self, position: QPointF) -> FlameBox | None:
        return next((box for box in self.boxes if self.area_of(box).contains(position)), None)

    def _row_height(self) -> int:
        return self.fontMetrics().height() + 4

    def _fit_scroll_bar(self) -> None:
        height = max((len(box.names) for box in self.boxes), default=0) * self._row_height() + 4
        self.verticalScrollBar().setRange(0, max(height - self.viewport().height(), 0))
        self.verticalScrollBar().setPageStep(self.viewport().height())
        self.verticalScrollBar().setSingleStep(self._row_height())
