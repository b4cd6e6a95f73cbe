"""Paints a tree's cells: a region's colour beside its name, and a bar behind each number that has one."""

import math

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from tracetune.views.style.colours import RegionColours
from tracetune.views.style.theme import heat_colour, theme, translucent
from tracetune.views.trees.model import FIRST_NUMBER_COLUMN, NAME_COLUMN, Index, Item, TreeModel

_LEFT = (Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter).value | Qt.TextFlag.TextSingleLine.value
_RIGHT = (Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter).value
_SELECTED = QStyle.StateFlag.State_Selected.value
_SWATCH = 9
_LEAST_SHARE_FOR_HEAT = 0.005


class TreeDelegate(QStyledItemDelegate):
    def __init__(self, model: TreeModel, colours: RegionColours, view: QWidget) -> None:
        super().__init__(view)
        self._model = model
        self._colours = colours
        self._view = view
        self._widest_letter = view.fontMetrics().horizontalAdvance("W")

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(60, self._view.fontMetrics().height() + 6)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        model = self._model
        item = model.item(index)
        column = index.column()
        cell = option.rect
        if option.state.value & _SELECTED:
            painter.fillRect(cell, translucent(theme().selected))
        if column == NAME_COLUMN:
            text_area = self._paint_swatch(painter, cell, item)
            alignment = _LEFT
        else:
            self._paint_bar(painter, cell, item, column)
            text_area = cell.adjusted(2, 0, -7, 0)
            alignment = _RIGHT

        is_present = model.numbers_beside(item).present[item.place]
        painter.setPen(translucent(theme().text if is_present else theme().faint))
        text = model.text(item, column)
        might_not_fit = len(text) * self._widest_letter > text_area.width()
        if might_not_fit:
            text = option.fontMetrics.elidedText(text, Qt.TextElideMode.ElideMiddle, text_area.width())
        painter.drawText(text_area, alignment, text)

    def _paint_swatch(self, painter: QPainter, cell: QRect, item: Item) -> QRect:
        """Paints a square in the region's colour, if the row is a region's, and returns the room left for the name."""
        tree = self._model.tree
        region = tree.region(item.node) if tree else None
        if tree is None or region is None:
            return cell.adjusted(2, 0, 0, 0)
        swatch = QRect(cell.x() + 2, cell.y() + (cell.height() - _SWATCH) // 2, _SWATCH, _SWATCH)
        painter.fillRect(swatch.intersected(cell), QColor(self._colours.of(tree.trace.names[region])))
        return cell.adjusted(_SWATCH + 7, 0, 0, 0)

    def _paint_bar(self, painter: QPainter, cell: QRect, item: Item, column: int) -> None:
        if self._model.metric(column).balance:
            self._paint_balance_bar(painter, cell, item, column)
        elif column == FIRST_NUMBER_COLUMN:
            self._paint_share_bar(painter, cell, item)

    def _paint_share_bar(self, painter: QPainter, cell: QRect, item: Item) -> None:
        """The bar's darker part is the row's own value, and its pale part that of its callees."""
        inclusive, exclusive = self._shares(item)
        _fill_bar(painter, cell, inclusive, translucent(theme().bar, 0.17))
        _fill_bar(painter, cell, exclusive, translucent(theme().bar, 0.3))

    def _paint_balance_bar(self, painter: QPainter, cell: QRect, item: Item, column: int) -> None:
        """The bar is grey in a row with next to no time, where even a bad imbalance should not catch the eye."""
        model = self._model
        balance = model.value(item, column)
        if not math.isfinite(balance):
            return
        share, _ = self._shares(item)
        matters = share >= _LEAST_SHARE_FOR_HEAT or not model.metric(FIRST_NUMBER_COLUMN).adds_up
        colour = heat_colour(balance) if matters else translucent(theme().faint, 0.18)
        _fill_bar(painter, cell, min(balance, 1), colour)

    def _shares(self, item: Item) -> list[float]:
        """The row's inclusive and exclusive value in the first column of numbers, as shares of a full bar."""
        shares: list[float] = self._model.numbers_beside(item).bars[:, item.place].tolist()
        return shares


def _fill_bar(painter: QPainter, cell: QRect, share: float, colour: QColor) -> None:
    if share > 0:
        width = max(share * (cell.width() - 6), 1)
        painter.fillRect(QRectF(cell.x() + 3, cell.y() + 2, width, cell.height() - 4), colour)
