"""Paints a tree's cells: a region's colour beside its name, and a bar behind each number that has one."""

import math

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from tracetune.views.style.colours import RegionColours
from tracetune.views.style.theme import heat_colour, theme, translucent
from tracetune.views.trees.model import Index, Item, TreeModel

_LEFT = (Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter).value | Qt.TextFlag.TextSingleLine.value
_RIGHT = (Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter).value
_SELECTED = QStyle.StateFlag.State_Selected.value
_SWATCH = 9
_WORTH_COLOUR = 0.005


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
        model, rect, column = self._model, option.rect, index.column()
        item = model.item(index)
        if option.state.value & _SELECTED:
            painter.fillRect(rect, translucent(theme().selected))
        if column == 0:
            rect = self._paint_swatch(painter, rect, item)
        else:
            self._paint_bar(painter, rect, item, column)
            rect = rect.adjusted(2, 0, -7, 0)
        is_present = model.numbers_beside(item).present[item.place]
        painter.setPen(translucent(theme().text if is_present else theme().faint))
        text = model.text(item, column)
        if len(text) * self._widest_letter > rect.width():
            text = option.fontMetrics.elidedText(text, Qt.TextElideMode.ElideMiddle, rect.width())
        painter.drawText(rect, _RIGHT if column else _LEFT, text)

    def _paint_swatch(self, painter: QPainter, rect: QRect, item: Item) -> QRect:
        """Returns the room that is left for the name."""
        tree = self._model.tree
        if tree is None or (region := tree.region(item.node)) is None:
            return rect.adjusted(2, 0, 0, 0)
        swatch = QRect(rect.x() + 2, rect.y() + (rect.height() - _SWATCH) // 2, _SWATCH, _SWATCH)
        painter.fillRect(swatch.intersected(rect), QColor(self._colours.of(tree.trace.names[region])))
        return rect.adjusted(_SWATCH + 7, 0, 0, 0)

    def _paint_bar(self, painter: QPainter, rect: QRect, item: Item, column: int) -> None:
        model = self._model
        assert model.numbers

        def fill(share: float, colour: QColor) -> None:
            if share > 0:
                painter.fillRect(
                    QRectF(rect.x() + 3, rect.y() + 2, max(share * (rect.width() - 6), 1), rect.height() - 4), colour
                )

        if model.numbers.columns[column - 1].balance:
            if math.isfinite(balance := model.value(item, column)):
                # An imbalance in next to no time should not shout.
                weight = model.numbers_beside(item).bars[int(item.node in model.expanded), item.place]
                matters = weight >= _WORTH_COLOUR or not model.numbers.columns[0].adds_up
                fill(min(balance, 1), heat_colour(balance) if matters else translucent(theme().faint, 0.18))
        elif column == 1:
            # An expanded row keeps a pale bar for what it has handed to its children.
            inclusive, own = model.numbers_beside(item).bars[:, item.place].tolist()
            fill(inclusive, translucent(theme().bar, 0.13))
            fill(own if item.node in model.expanded else inclusive, translucent(theme().bar, 0.34))
