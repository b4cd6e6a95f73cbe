"""A sheet as a sortable table that keeps its selection while rows arrive."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QSortFilterProxyModel, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QTreeView

from tracetune.basics.sheet import Sheet
from tracetune.views.style.text import tooltip
from tracetune.views.style.theme import theme
from tracetune.writers import sheets

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_TOP = QModelIndex()


class SheetModel(QAbstractTableModel):
    def __init__(self, labels: Mapping[str, str]) -> None:
        super().__init__()
        self._labels, self.sheet, self.tones = labels, Sheet(), list[str]()
        self._texts: list[list[str]] = []

    def show(self, sheet: Sheet, tones: list[str]) -> None:
        """`tones` names the theme's colour of each row."""
        before, after = len(self.sheet), len(sheet)
        if after < before:
            self.beginResetModel()
        elif after > before:
            self.beginInsertRows(_TOP, before, after - 1)
        self.sheet, self.tones = sheet, tones
        self._texts = [sheets.shown(sheet, key) for key in self._labels] if after else []
        if after < before:
            self.endResetModel()
        elif after > before:
            self.endInsertRows()
        if after:
            self.dataChanged.emit(self.index(0, 0), self.index(after - 1, len(self._labels) - 1))

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.sheet)

    def columnCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self._labels)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Horizontal and role == Role.TextAlignmentRole:
            return self._alignment(section)
        is_wanted = orientation == Qt.Orientation.Horizontal and role == Role.DisplayRole
        return list(self._labels.values())[section] if is_wanted else None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if not index.isValid():
            return None
        text, value = self._texts[index.column()][index.row()], self._values(index.column())[index.row()]
        if role == Role.UserRole:
            return text if isinstance(value, str | list) else float(value if isinstance(value, int | float) else "-inf")
        if role == Role.ForegroundRole and self.tones:
            return QColor(getattr(theme(), self.tones[index.row()]))
        if role == Role.TextAlignmentRole:
            return self._alignment(index.column())
        return text if role == Role.DisplayRole else tooltip(text) if role == Role.ToolTipRole and text else None

    def _values(self, column: int) -> list[Any]:
        return self.sheet.columns.get(list(self._labels)[column], [])

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        is_text = all(isinstance(each, str | list) for each in self._values(column)[:1])
        return (Qt.AlignmentFlag.AlignLeft if is_text else Qt.AlignmentFlag.AlignRight) | Qt.AlignmentFlag.AlignVCenter


class SheetTable(QTreeView):
    chosen = Signal()

    def __init__(self, labels: Mapping[str, str]) -> None:
        """`labels` has the columns to show, by their keys."""
        super().__init__()
        self.source, self._sorted = SheetModel(labels), QSortFilterProxyModel(self)
        self.source.setParent(self)
        self._sorted.setSourceModel(self.source)
        self._sorted.setSortRole(Role.UserRole)
        self.setModel(self._sorted)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setFrameShape(QTreeView.Shape.NoFrame)
        self.setSortingEnabled(True)
        self.sortByColumn(-1, Qt.SortOrder.AscendingOrder)
        self.header().setResizeContentsPrecision(50)
        self.selectionModel().selectionChanged.connect(self.chosen)

    @property
    def row(self) -> int | None:
        """In the sheet."""
        return next((self._sorted.mapToSource(index).row() for index in self.selectedIndexes()), None)

    def select_row(self, row: int) -> None:
        self.setCurrentIndex(self._sorted.mapFromSource(self.source.index(row, 0)))

    def show_sheet(self, sheet: Sheet, tones: list[str] | None = None) -> None:
        bar = self.verticalScrollBar()
        follows = bar.value() == bar.maximum() and self.row is None and self._sorted.sortColumn() < 0
        self.source.show(sheet, tones or [])
        for column in range(self.source.columnCount() - 1):
            self.setColumnWidth(column, max(self.sizeHintForColumn(column) + 12, self.header().sectionSizeHint(column)))
        if follows:
            self.scrollToBottom()
