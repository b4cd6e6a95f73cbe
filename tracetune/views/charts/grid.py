"""A heat map over which a rectangle can be dragged. It has one or more bands of cells, one under the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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
_SMALL_FONT_SCALE = 0.93
_GAP_BETWEEN_TICKS = 16
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True)
class Band:
    title: str
    rows: Sequence[str]  # their labels
    values: Array  # [row, column]; NaN is an empty cell


@dataclass(frozen=True)
class Block:
    """A rectangle of cells within one band."""

    band: int
    rows: range
    columns: range


class _Cell(NamedTuple):
    band: int
    row: int
    column: int


class _Scale(NamedTuple):
    """What the colours mean."""

    title: str = ""
    low: float = 0.0
    high: float = 1.0
    low_text: str = ""
    high_text: str = ""
    fading: bool = False


class Grid(QWidget):
    chosen = Signal(object)  # with the Block that was dragged over

    def __init__(self, describe: Callable[[int, int, int], list[Section]]) -> None:
        """`describe` gives the text of the hover card for a band, a row and a column."""
        super().__init__()
        self._describe = describe
        self.bands: list[Band] = []
        self.outline: Block | None = None
        self._ticks: list[tuple[float, str]] = []
        self._axis_label = ""
        self._scale = _Scale()
        self._drag_origin: _Cell | None = None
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
        """Shows the bands, all on one scale of colours.

        `axis` names the horizontal axis, and each of its `ticks` is a column number and a text. `title` names the
        values, and `show` turns one into text. `fading` is as in `gradient`.
        """
        self.bands = bands
        self._ticks = ticks
        self._axis_label = axis
        low, high = _value_range(bands)
        self._scale = _Scale(title, low, high, show(low), show(high), fading)
        self.update()

    def band_area(self, index: int) -> QRect:
        """Where the cells of a band lie. The bands share the height above the axis and the scale equally."""
        line_height = self.fontMetrics().height()
        band_height = (self.height() - 2 * line_height - 10) // len(self.bands)
        title_height = line_height + 1 if self.bands[index].title else 0
        left = self._labels_width()
        top = index * band_height + title_height + 3
        return QRect(left, top, max(self.width() - left - 12, 1), max(band_height - title_height - 3, 1))

    def block_area(self, block: Block) -> QRectF:
        area = self.band_area(block.band)
        rows, columns = self.bands[block.band].values.shape
        cell_width = area.width() / columns
        cell_height = area.height() / max(rows, 1)
        left = area.left() + block.columns.start * cell_width
        top = area.top() + block.rows.start * cell_height
        return QRectF(left, top, len(block.columns) * cell_width, len(block.rows) * cell_height)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme().surface))
            painter.setFont(smaller(self.font()))
            for index, band in enumerate(self.bands):
                self._paint_band(painter, self.band_area(index), band)
            if self.bands:
                self._paint_ticks(painter, self.band_area(len(self.bands) - 1))
                self._paint_footer(painter)
            if self.outline and self.outline.band < len(self.bands):
                painter.setPen(QPen(QColor(theme().accent), 2, j=Qt.PenJoinStyle.MiterJoin))
                painter.setBrush(translucent(theme().accent, 0.1))
                painter.drawRect(self.block_area(self.outline))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._card.hide()
        if event.button() == Qt.MouseButton.LeftButton:
            self._drag_origin = self._cell_at(event.position())
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        origin = self._drag_origin
        corner = self._nearest_cell(origin.band, event.position()) if origin else None
        if origin and corner:
            rows = _range_between(origin.row, corner.row)
            columns = _range_between(origin.column, corner.column)
            self.outline = Block(origin.band, rows, columns)
            self.update()
        else:
            cell = self._cell_at(event.position())
            self._card.show_at(event.globalPosition().toPoint(), self._describe(*cell) if cell else [])

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        was_dragging = self._drag_origin is not None
        self._drag_origin = None
        if was_dragging and self.outline:
            self.chosen.emit(self.outline)

    def leaveEvent(self, event: QEvent) -> None:
        self._card.hide()

    def _labels_width(self) -> int:
        # Labels are mostly numbered, so the last few of each band are the longest.
        last_labels = [label for band in self.bands for label in band.rows[-3:]]
        longest = max(last_labels, key=len, default="")
        return min(round(self.fontMetrics().horizontalAdvance(longest) * _SMALL_FONT_SCALE), _WIDEST_LABELS) + 15

    def _cell_at(self, position: QPointF) -> _Cell | None:
        """The cell under the position, which may also lie a few pixels outside the band."""
        for index, band in enumerate(self.bands):
            if len(band.values) and self.band_area(index).adjusted(-4, -4, 8, 4).contains(position.toPoint()):
                return self._nearest_cell(index, position)
        return None

    def _nearest_cell(self, band: int, position: QPointF) -> _Cell | None:
        """Returns None if the band is empty, or has gone since the drag began."""
        if band >= len(self.bands) or len(self.bands[band].values) == 0:
            return None
        area = self.band_area(band)
        rows, columns = self.bands[band].values.shape
        row = int((position.y() - area.top()) / area.height() * rows)
        column = int((position.x() - area.left()) / area.width() * columns)
        return _Cell(band, min(max(row, 0), rows - 1), min(max(column, 0), columns - 1))

    def _paint_band(self, painter: QPainter, area: QRect, band: Band) -> None:
        painter.fillRect(area, translucent(theme().window, 0.6))
        painter.setPen(QColor(theme().text))
        painter.drawText(area.left(), area.top() - painter.fontMetrics().descent() - 1, band.title)
        if band.values.size == 0:
            return
        # Rows that share a pixel show their largest value, so that an outlier stays visible.
        first_row_of_pixel = np.linspace(0, len(band.values), area.height(), endpoint=False).astype(int)
        values = np.fmax.reduceat(band.values, np.unique(first_row_of_pixel))
        colours = gradient(values, self._scale.low, self._scale.high, fading=self._scale.fading)
        transparent = 0
        painter.drawImage(area, image_of(np.where(np.isfinite(values), colours, transparent)))
        _paint_row_labels(painter, area, band.rows)

    def _paint_ticks(self, painter: QPainter, last_band_area: QRect) -> None:
        """Paints the ticks below the last band, leaving out any whose text would touch the one before."""
        metrics = painter.fontMetrics()
        column_count = self.bands[-1].values.shape[1]
        bottom = last_band_area.bottom()
        free_from_x = 0.0
        painter.setPen(QColor(theme().muted))
        for column, text in self._ticks:
            x = last_band_area.left() + column / column_count * last_band_area.width()
            half_width = metrics.horizontalAdvance(text) / 2
            if x - half_width >= free_from_x and x + half_width <= self.width():
                painter.fillRect(round(x), bottom + 1, 1, 3, QColor(theme().faint))
                painter.drawText(QPointF(x - half_width, bottom + 4 + metrics.ascent()), text)
                free_from_x = x + half_width + _GAP_BETWEEN_TICKS

    def _paint_footer(self, painter: QPainter) -> None:
        """Paints the scale of the colours on the left, and the name of the axis on the right."""
        line_height = self.fontMetrics().height()
        footer = QRect(9, self.height() - line_height - 4, self.width() - 21, line_height)
        scale = self._scale
        scale_area = footer.adjusted(0, 0, -70, 0)
        scale_end = paint_scale(painter, scale_area, scale.title, scale.low_text, scale.high_text, fading=scale.fading)
        room = footer.right() - scale_end
        label = painter.fontMetrics().elidedText(f"{self._axis_label} →", Qt.TextElideMode.ElideMiddle, room)
        painter.setPen(QColor(theme().text))
        painter.drawText(footer, _RIGHT, label)


def _paint_row_labels(painter: QPainter, area: QRect, labels: Sequence[str]) -> None:
    """Where rows are thinner than a line of text, only every few of them get a label."""
    metrics = painter.fontMetrics()
    row_height = area.height() / len(labels)
    rows_per_label = int(np.ceil(metrics.height() / row_height))
    painter.setPen(QColor(theme().muted))
    for row in range(0, len(labels), rows_per_label):
        box = QRectF(0, area.top() + row * row_height, area.left() - 6, max(row_height, metrics.height()))
        if box.bottom() <= area.bottom() + 4:
            text = metrics.elidedText(labels[row], Qt.TextElideMode.ElideMiddle, area.left() - 8)
            painter.drawText(box, _RIGHT, text)


def _value_range(bands: list[Band]) -> tuple[float, float]:
    """The smallest and the largest value of all bands, or NaN if they have none."""
    values_by_band = [band.values[np.isfinite(band.values)] for band in bands]
    values = np.concatenate([np.zeros(0), *values_by_band])
    if len(values) == 0:
        return np.nan, np.nan
    return float(values.min()), float(values.max())


def _range_between(one_end: int, other_end: int) -> range:
    return range(min(one_end, other_end), max(one_end, other_end) + 1)
