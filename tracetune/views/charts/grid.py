"""Coloured cells in bands, one under the other, over which a rectangle can be dragged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from tracetune.analyses.sheets.details import Section
from tracetune.basics.arrays import Array
from tracetune.views.style.gradient import gradient, image_of, paint_scale
from tracetune.views.style.theme import smaller, theme, translucent
from tracetune.views.widgets.hover_card import HoverCard

_WIDEST_LABELS = 130


@dataclass(frozen=True)
class Band:
    title: str
    rows: Sequence[str]
    values: Array  # [row, column]; NaN is an empty cell


@dataclass(frozen=True)
class Block:
    band: int
    rows: range
    columns: range


class Grid(QWidget):
    chosen = Signal(object)  # a Block

    def __init__(self, describe: Callable[[int, int, int], list[Section]]) -> None:
        """`describe` takes a band, a row and a column."""
        super().__init__()
        self._describe = describe
        self.bands: list[Band] = []
        self.outline: Block | None = None
        self._ticks: list[tuple[float, str]] = []
        self._axis, self._scale, self._range = "", ("", "", ""), (0.0, 1.0)
        self._fading = False
        self._origin: tuple[int, int, int] | None = None
        self._card = HoverCard(self)
        self.setMouseTracking(True)
        self.setMinimumSize(200, 110)

    def show_bands(
        self,
        bands: list[Band],
        ticks: list[tuple[float, str]],
        axis: str,
        title: str,
        show: Callable[[float], str],
        fading: bool,
    ) -> None:
        """`ticks` are at column numbers; `title` and `show` are of the colours."""
        values = np.concatenate([np.zeros(0), *(band.values[np.isfinite(band.values)] for band in bands)])
        self._range = (float(values.min()), float(values.max())) if len(values) else (np.nan, np.nan)
        self.bands, self._ticks, self._axis, self._fading = bands, ticks, axis, fading
        self._scale = (title, show(self._range[0]), show(self._range[1]))
        self.update()

    def band_area(self, index: int) -> QRect:
        metrics, line = self.fontMetrics(), self.fontMetrics().height()
        longest = max((row for band in self.bands for row in band.rows[-3:]), key=len, default="")
        left = min(round(metrics.horizontalAdvance(longest) * 0.93), _WIDEST_LABELS) + 15
        each, title = (self.height() - 2 * line - 10) // len(self.bands), (line + 1) * bool(self.bands[index].title)
        return QRect(left, index * each + title + 3, max(self.width() - left - 12, 1), max(each - title - 3, 1))

    def block_area(self, block: Block) -> QRectF:
        area, (rows, columns) = self.band_area(block.band), self.bands[block.band].values.shape
        width, height = area.width() / columns, area.height() / max(rows, 1)
        left, top = area.left() + block.columns.start * width, area.top() + block.rows.start * height
        return QRectF(left, top, len(block.columns) * width, len(block.rows) * height)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme().surface))
            painter.setFont(smaller(self.font()))
            for index, band in enumerate(self.bands):
                self._paint_band(painter, self.band_area(index), band)
            if self.bands:
                self._paint_axis(painter, self.band_area(len(self.bands) - 1))
            if self.outline and self.outline.band < len(self.bands):
                painter.setPen(QPen(QColor(theme().accent), 2, j=Qt.PenJoinStyle.MiterJoin))
                painter.setBrush(translucent(theme().accent, 0.1))
                painter.drawRect(self.block_area(self.outline))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._card.hide()
        if event.button() == Qt.MouseButton.LeftButton:
            self._origin = self._cell_at(event.position())
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._origin and (cell := self._cell_at(event.position(), self._origin[0])):
            rows, columns = (range(min(ends), max(ends) + 1) for ends in zip(self._origin[1:], cell[1:], strict=True))
            self.outline = Block(cell[0], rows, columns)
            self.update()
        else:
            cell = self._cell_at(event.position())
            self._card.show_at(event.globalPosition().toPoint(), self._describe(*cell) if cell else [])

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        origin, self._origin = self._origin, None
        if origin and self.outline:
            self.chosen.emit(self.outline)

    def leaveEvent(self, event: QEvent) -> None:
        self._card.hide()

    def _cell_at(self, position: QPointF, within: int | None = None) -> tuple[int, int, int] | None:
        """`within` a band, the nearest cell."""
        for index, band in enumerate(self.bands):
            area, (rows, columns) = self.band_area(index), band.values.shape
            if rows and (
                index == within or (within is None and area.adjusted(-4, -4, 8, 4).contains(position.toPoint()))
            ):
                row = int((position.y() - area.top()) / area.height() * rows)
                column = int((position.x() - area.left()) / area.width() * columns)
                return index, min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)
        return None

    def _paint_band(self, painter: QPainter, area: QRect, band: Band) -> None:
        metrics, values = painter.fontMetrics(), band.values
        painter.fillRect(area, translucent(theme().window, 0.6))
        painter.setPen(QColor(theme().text))
        painter.drawText(area.left(), area.top() - metrics.descent() - 1, band.title)
        if values.size == 0:
            return
        # Rows that share a pixel show their largest, so that an outlier stays visible.
        values = np.fmax.reduceat(values, np.unique(np.linspace(0, len(values), area.height(), False).astype(int)))
        painter.drawImage(
            area, image_of(np.where(np.isfinite(values), gradient(values, *self._range, self._fading), 0))
        )
        painter.setPen(QColor(theme().muted))
        height = area.height() / len(band.rows)
        for row in range(0, len(band.rows), int(np.ceil(metrics.height() / height))):
            box = QRectF(0, area.top() + row * height, area.left() - 6, max(height, metrics.height()))
            if box.bottom() <= area.bottom() + 4:
                text = metrics.elidedText(band.rows[row], Qt.TextElideMode.ElideMiddle, area.left() - 8)
                painter.drawText(box, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, text)

    def _paint_axis(self, painter: QPainter, area: QRect) -> None:
        metrics, free_from, line = painter.fontMetrics(), 0.0, self.fontMetrics().height()
        painter.setPen(QColor(theme().muted))
        for column, text in self._ticks:
            x, half = (
                area.left() + column / self.bands[-1].values.shape[1] * area.width(),
                metrics.horizontalAdvance(text) / 2,
            )
            if x - half >= free_from and x + half <= self.width():
                painter.fillRect(round(x), area.bottom() + 1, 1, 3, QColor(theme().faint))
                painter.drawText(QPointF(x - half, area.bottom() + 4 + metrics.ascent()), text)
                free_from = x + half + 16
        footer = QRect(9, self.height() - line - 4, self.width() - 21, line)
        room = footer.right() - paint_scale(painter, footer.adjusted(0, 0, -70, 0), *self._scale, self._fading)
        painter.setPen(QColor(theme().text))
        axis = metrics.elidedText(f"{self._axis} →", Qt.TextElideMode.ElideMiddle, room)
        painter.drawText(footer, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, axis)
