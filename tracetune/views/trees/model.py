"""A Qt model of any of the trees. Items exist only below nodes that were looked at."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractItemModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from tracetune.analyses.sheets.reports import plain_values
from tracetune.analyses.trees.base import TOP, Numbers, Siblings, Tree
from tracetune.basics.sheet import Sheet
from tracetune.views.style.text import tooltip

Index = QModelIndex | QPersistentModelIndex
NATURAL_ORDER = -1
_NO_PARENT = QModelIndex()
# Plain integers: Qt asks for roles thousands of times, and comparing with an enum is slow.
_DISPLAY, _TOOLTIP, _ALIGNMENT = (
    role.value for role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.TextAlignmentRole)
)
_FIRST_ORDER = Qt.ItemDataRole.InitialSortOrderRole.value
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class Item:
    __slots__ = ("children", "has_children", "node", "numbers", "parent", "place", "row")

    def __init__(self, node: int, parent: "Item | None", place: int) -> None:
        self.node = node
        self.parent = parent
        self.place = place  # among the tree's children of the parent, and so in its numbers
        self.row = place
        self.has_children: bool | None = None
        self.children: list[Item] | None = None
        self.numbers: Siblings | None = None  # of the children


class TreeModel(QAbstractItemModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.tree: Tree | None = None
        self.numbers: Numbers | None = None
        self.expanded: set[int] = set()
        self._root = Item(TOP, None, 0)
        self._found: dict[int, bool] | None = None
        self._sorting = (NATURAL_ORDER, Qt.SortOrder.AscendingOrder)

    def show_tree(self, tree: Tree | None, numbers: Numbers | None, found: dict[int, bool] | None = None) -> None:
        """With `found`, a search's result, only matches and the way to them are shown."""
        self.beginResetModel()
        self.tree, self.numbers, self._found = tree, numbers, found
        self._root = Item(TOP, None, 0)
        self.endResetModel()

    def show_numbers(self, numbers: Numbers) -> None:
        """The columns must be as many as before."""
        self.numbers = numbers
        for item in self._loaded():
            item.numbers = numbers.below(item.node)
        self.sort(*self._sorting)
        self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(numbers.columns))

    def item(self, index: Index) -> Item:
        item: Item = index.internalPointer() if index.isValid() else self._root
        return item

    def index_of(self, route: list[int]) -> QModelIndex:
        item: Item | None = self._root
        for node in route:
            item = next((child for child in self.children_of(item) if child.node == node), None) if item else None
        return self.createIndex(item.row, 0, item) if item and route else QModelIndex()

    def value(self, item: Item, column: int) -> float:
        numbers = self.numbers_beside(item)
        return float((numbers.expanded if item.node in self.expanded else numbers.collapsed)[column - 1, item.place])

    def text(self, item: Item, column: int) -> str:
        assert self.tree and self.numbers
        if column == 0:
            return self.tree.label(item.node)
        return self.tree.text(item.node, self.numbers.columns[column - 1], self.value(item, column))

    def numbers_beside(self, item: Item) -> Siblings:
        assert item.parent and item.parent.numbers
        return item.parent.numbers

    def shows(self, parent: int, child: int) -> bool:
        """Below a match of a search, everything stays to be explored."""
        return self._found is None or child in self._found or not (parent == TOP or self._found.get(parent))

    def children_of(self, item: Item) -> list[Item]:
        if item.children is None:
            item.children = []
            if self.tree and self.numbers:
                nodes = enumerate(self.tree.children(item.node))
                item.children = [Item(node, item, place) for place, node in nodes if self.shows(item.node, node)]
                item.numbers = self.numbers.below(item.node)
                self._order(item)
        return item.children

    def sheet(self, top: Index = _NO_PARENT) -> Sheet:
        """The rows below `top` that are not folded away."""
        rows: list[tuple[Item, int]] = []
        waiting = [(item, 0) for item in reversed(self.children_of(self.item(top)))]
        while waiting:
            rows.append(waiting.pop())
            item, depth = rows[-1]
            if item.node in self.expanded:
                waiting += [(child, depth + 1) for child in reversed(self.children_of(item))]
        sheet = Sheet({"depth": [depth for _, depth in rows], "name": [self.text(item, 0) for item, _ in rows]})
        for column, metric in enumerate(self.numbers.columns if self.numbers else [], start=1):
            sheet.add(metric.column, plain_values(metric, np.array([self.value(item, column) for item, _ in rows])))
        return sheet

    # Qt's interface

    def index(self, row: int, column: int, parent: Index = _NO_PARENT) -> QModelIndex:
        children = self.children_of(self.item(parent))
        if 0 <= row < len(children) and 0 <= column < self.columnCount():
            return self.createIndex(row, column, children[row])
        return QModelIndex()

    def parent(self, index: Index) -> QModelIndex:  # type: ignore[override]
        above = self.item(index).parent
        return QModelIndex() if above is None or above is self._root else self.createIndex(above.row, 0, above)

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.column() > 0 else len(self.children_of(self.item(parent)))

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return len(self.numbers.columns) + 1 if self.numbers else 0

    def hasChildren(self, parent: Index = _NO_PARENT) -> bool:
        item = self.item(parent)
        if item is self._root:
            return bool(self.children_of(item))
        if item.has_children is None:
            item.has_children = self.tree is not None and self.tree.has_children(item.node)
        return item.has_children and parent.column() == 0

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role == _DISPLAY and index.isValid():
            return self.text(self.item(index), index.column())
        if role == _TOOLTIP and index.isValid() and self.tree:
            return tooltip(self.tree.about(self.item(index).node))
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        if role == _FIRST_ORDER:
            return Qt.SortOrder.DescendingOrder.value if section else Qt.SortOrder.AscendingOrder.value
        if (
            role not in (_DISPLAY, _TOOLTIP, _ALIGNMENT)
            or not self.tree
            or not self.numbers
            or section > len(self.numbers.columns)
        ):
            return None
        column = self.numbers.columns[section - 1] if section else None
        if role == _DISPLAY:
            sorted_by, order = self._sorting
            arrow = "" if sorted_by != section else "↓" if order == Qt.SortOrder.DescendingOrder else "↑"
            return f"{arrow} {column.label}".strip() if column else f"{self.tree.title} {arrow}".strip()
        if column is None:
            return None
        return _RIGHT if role == _ALIGNMENT else tooltip(f"{column.label}\n{column.about}")

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sorting = (column, order)
        self.layoutAboutToBeChanged.emit()
        for item in self._loaded():
            self._order(item)
        held = self.persistentIndexList()
        moved = [self.createIndex(self.item(index).row, index.column(), self.item(index)) for index in held]
        self.changePersistentIndexList(held, moved)
        self.layoutChanged.emit()

    def _loaded(self) -> Iterator[Item]:
        waiting = [self._root]
        while waiting:
            item = waiting.pop()
            if item.children:
                yield item
                waiting += item.children

    def _order(self, item: Item) -> None:
        """By the collapsed value, so that expanding a row does not move it. Absent values come last."""
        assert item.children is not None and item.numbers and self.tree
        if len(item.children) == 1:
            item.children[0].row = 0
            return
        (column, order), label = self._sorting, self.tree.label
        descending = order == Qt.SortOrder.DescendingOrder
        if column == 0:
            item.children.sort(key=lambda child: _natural(label(child.node)), reverse=descending)
        elif 0 < column <= len(item.numbers.collapsed):
            values = item.numbers.collapsed[column - 1]
            keys = np.nan_to_num(-values if descending else values, nan=np.inf).tolist()
            item.children.sort(key=lambda child: (keys[child.place], child.place))
        else:
            item.children.sort(key=lambda child: child.place)
        for row, child in enumerate(item.children):
            child.row = row


def _natural(label: str) -> list[str | int]:
    """So that rank 10 comes after rank 9."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", label.casefold()))]
