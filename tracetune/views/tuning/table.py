"""Shows a sheet as a sortable table, which keeps its selection while rows arrive."""

import math
from collections.abc import Mapping, Sequence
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

_ROOT = QModelIndex()
_SORT_ROLE = Role.UserRole
_UNSORTED = -1
_ROWS_TO_MEASURE = 50  # for the width of a column
_COLUMN_PADDING = 12


class SheetModel(QAbstractTableModel):
    def __init__(self, headings: Mapping[str, str]) -> None:
        super().__init__()
        self._keys = list(headings)
        self._headings = list(headings.values())
        self._sheet = Sheet()
        self._texts: list[list[str]] = []  # [column][row]
        self._colours: Sequence[str] = ()

    def show(self, sheet: Sheet, colours: Sequence[str]) -> None:
        """A longer sheet is taken to be the same one with more rows. Only a shorter one resets the view."""
        old_rows = len(self._sheet)
        new_rows = len(sheet)
        if new_rows < old_rows:
            self.beginResetModel()
            self._store(sheet, colours)
            self.endResetModel()
        elif new_rows > old_rows:
            self.beginInsertRows(_ROOT, old_rows, new_rows - 1)
            self._store(sheet, colours)
            self.endInsertRows()
        else:
            self._store(sheet, colours)
        if new_rows > 0:
            self.dataChanged.emit(self.index(0, 0), self.index(new_rows - 1, len(self._keys) - 1))

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self._sheet)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self._keys)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == Role.DisplayRole:
            return self._headings[section]
        if role == Role.TextAlignmentRole:
            return self._alignment(section)
        return None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if not index.isValid():
            return None
        text = self._texts[index.column()][index.row()]
        if role == Role.DisplayRole:
            return text
        if role == Role.ToolTipRole and text:
            return tooltip(text)
        if role == Role.TextAlignmentRole:
            return self._alignment(index.column())
        if role == Role.ForegroundRole and self._colours:
            return QColor(getattr(theme(), self._colours[index.row()]))
        if role == _SORT_ROLE:
            return _sort_key(self._values(index.column())[index.row()], text)
        return None

    def _store(self, sheet: Sheet, colours: Sequence[str]) -> None:
        self._sheet = sheet
        self._colours = colours
        self._texts = [sheets.shown(sheet, key) for key in self._keys] if len(sheet) > 0 else []

    def _values(self, column: int) -> list[Any]:
        return self._sheet.columns.get(self._keys[column], [])

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        values = self._values(column)
        if values and not _is_text(values[0]):
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


def _is_text(value: object) -> bool:
    return isinstance(value, str | list)


def _sort_key(value: object, text: str) -> str | float:
    """A missing number sorts below all others."""
    if _is_text(value):
        return text
    return float(value) if isinstance(value, int | float) else -math.inf


class SheetTable(QTreeView):
    """Its methods number the rows as the sheet does, however the user has sorted them."""

    selection_changed = Signal()

    def __init__(self, headings: Mapping[str, str]) -> None:
        """`headings` has the heading of each column to show, by its key in the sheet."""
        super().__init__()
        self._model = SheetModel(headings)
        self._model.setParent(self)
        self._sorted = QSortFilterProxyModel(self)
        self._sorted.setSourceModel(self._model)
        self._sorted.setSortRole(_SORT_ROLE)
        self.setModel(self._sorted)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setFrameShape(QTreeView.Shape.NoFrame)
        self.setSortingEnabled(True)
        self.sortByColumn(_UNSORTED, Qt.SortOrder.AscendingOrder)
        self.header().setResizeContentsPrecision(_ROWS_TO_MEASURE)
        self.selectionModel().selectionChanged.connect(self.selection_changed)

    @property
    def selected_row(self) -> int | None:
        indexes = self.selectedIndexes()
        return self._sorted.mapToSource(indexes[0]).row() if indexes else None

    def select_row(self, row: int) -> None:
        self.setCurrentIndex(self._sorted.mapFromSource(self._model.index(row, 0)))

    def show_sheet(self, sheet: Sheet, colours: Sequence[str] = ()) -> None:
        """`colours` names a colour of the theme for each row."""
        follows_new_rows = self._is_left_at_the_bottom()
        self._model.show(sheet, colours)
        for column in range(self._model.columnCount() - 1):  # the last one takes the remaining width
            content_width = self.sizeHintForColumn(column) + _COLUMN_PADDING
            self.setColumnWidth(column, max(content_width, self.header().sectionSizeHint(column)))
        if follows_new_rows:
            self.scrollToBottom()

    def _is_left_at_the_bottom(self) -> bool:
        """Tells whether the user has neither scrolled up, nor selected a row, nor sorted."""
        bar = self.verticalScrollBar()
        return bar.value() == bar.maximum() and self.selected_row is None and self._sorted.sortColumn() == _UNSORTED
