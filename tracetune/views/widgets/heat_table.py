"""A table of factors, coloured by how good they are."""

from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from tracetune.views.style.text import tooltip
from tracetune.views.style.theme import heat_colour, theme

Index = QModelIndex | QPersistentModelIndex
_NO_PARENT = QModelIndex()


@dataclass(frozen=True)
class Cell:
    text: str
    about: str
    heat: float | None = None
    is_absent: bool = False
    depth: int = 0


class HeatModel(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.keys: list[str] = []
        self._headers: list[Cell] = []
        self.cells: list[list[Cell]] = []

    def show(self, keys: list[str], headers: list[Cell], cells: list[list[Cell]]) -> None:
        if (keys, headers) == (self.keys, self._headers) and cells and len(cells) == len(self.cells):
            self.cells = cells
            self.dataChanged.emit(self.index(0, 0), self.index(len(cells) - 1, len(keys) - 1))
        else:
            self.beginResetModel()
            self.keys, self._headers, self.cells = keys, headers, cells
            self.endResetModel()

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.cells)

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.keys)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if not index.isValid():
            return None
        cell = self.cells[index.row()][index.column()]
        if role == Qt.ItemDataRole.DisplayRole:
            return cell.text
        return tooltip(cell.about) if role == Qt.ItemDataRole.ToolTipRole else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.keys):
            return None
        if role == Qt.ItemDataRole.DisplayRole:
            return self._headers[section].text
        if role == Qt.ItemDataRole.TextAlignmentRole and section == 0:
            return Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
        return tooltip(self._headers[section].about) if role == Qt.ItemDataRole.ToolTipRole else None


class _HeatDelegate(QStyledItemDelegate):
    def __init__(self, model: HeatModel) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        cell, rect = self._model.cells[index.row()][index.column()], option.rect
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(rect, QColor(theme().selected))
        if cell.heat is not None:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(heat_colour(cell.heat))
            painter.drawRoundedRect(rect.adjusted(2, 2, -2, -2), 3, 3)
        painter.setPen(QColor(theme().muted if cell.is_absent else theme().text))
        is_name = index.column() == 0
        rect = rect.adjusted(8 + 14 * cell.depth if is_name else 1, 0, -1, 0)
        text = option.fontMetrics.elidedText(
            cell.text, Qt.TextElideMode.ElideMiddle if is_name else Qt.TextElideMode.ElideRight, rect.width()
        )
        painter.drawText(
            rect,
            Qt.AlignmentFlag.AlignVCenter | (Qt.AlignmentFlag.AlignLeft if is_name else Qt.AlignmentFlag.AlignHCenter),
            text,
        )


def heat_table(model: HeatModel) -> QTableView:
    table = QTableView()
    table.setModel(model)
    table.setItemDelegate(_HeatDelegate(model))
    table.setShowGrid(False)
    table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
    table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 9)
    table.horizontalHeader().setHighlightSections(False)
    table.horizontalHeader().setSectionsClickable(False)
    table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
    return table
