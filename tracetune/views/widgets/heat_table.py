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
_INDENTATION = 14


@dataclass(frozen=True)
class Cell:
    text: str
    about: str  # its tooltip
    heat: float | None = None  # the efficiency that decides its colour
    is_absent: bool = False
    depth: int = 0  # how many levels a name is indented


class HeatModel(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.keys: list[str] = []
        self._headers: list[Cell] = []
        self.cells: list[list[Cell]] = []

    def show(self, keys: list[str], headers: list[Cell], cells: list[list[Cell]]) -> None:
        """Shows rows of cells, with a key and a header for each column. The selection stays if the shape does."""
        has_same_columns = keys == self.keys and headers == self._headers
        if has_same_columns and cells and len(cells) == len(self.cells):
            self.cells = cells
            self.dataChanged.emit(self.index(0, 0), self.index(len(cells) - 1, len(keys) - 1))
        else:
            self.beginResetModel()
            self.keys = keys
            self._headers = headers
            self.cells = cells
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
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(cell.about)
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.keys):
            return None
        if role == Qt.ItemDataRole.DisplayRole:
            return self._headers[section].text
        if role == Qt.ItemDataRole.TextAlignmentRole and section == 0:
            return Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(self._headers[section].about)
        return None


class _HeatDelegate(QStyledItemDelegate):
    def __init__(self, model: HeatModel) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        cell = self._model.cells[index.row()][index.column()]
        rect = option.rect
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(rect, QColor(theme().selected))
        if cell.heat is not None:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(heat_colour(cell.heat))
            painter.drawRoundedRect(rect.adjusted(2, 2, -2, -2), 3, 3)

        is_name = index.column() == 0
        if is_name:
            text_area = rect.adjusted(8 + _INDENTATION * cell.depth, 0, -1, 0)
            elision = Qt.TextElideMode.ElideMiddle
            alignment = Qt.AlignmentFlag.AlignLeft
        else:
            text_area = rect.adjusted(1, 0, -1, 0)
            elision = Qt.TextElideMode.ElideRight
            alignment = Qt.AlignmentFlag.AlignHCenter
        text = option.fontMetrics.elidedText(cell.text, elision, text_area.width())
        painter.setPen(QColor(theme().muted if cell.is_absent else theme().text))
        painter.drawText(text_area, Qt.AlignmentFlag.AlignVCenter | alignment, text)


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
