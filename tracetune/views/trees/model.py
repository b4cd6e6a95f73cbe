"""A Qt model of any of the trees. It makes the items below a node only when that node is first looked at."""

import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractItemModel, QModelIndex, QObject, QPersistentModelIndex, Qt, Signal

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.sheets.grouping import plain_values
from tracetune.analyses.trees.base import TOP, Numbers, Siblings, Tree
from tracetune.basics.sheet import Sheet
from tracetune.views.style.text import tooltip

Index = QModelIndex | QPersistentModelIndex
NAME_COLUMN = 0
FIRST_NUMBER_COLUMN = 1
NATURAL_ORDER = -1  # in place of a column to sort by: the tree's own order
_MANY_ROWS = 256
_CHILDREN_OF = attrgetter("children")
_NO_PARENT = QModelIndex()
# The roles are plain integers, since Qt asks for them thousands of times and comparing with an enum is slow.
_DISPLAY = Qt.ItemDataRole.DisplayRole.value
_TOOLTIP = Qt.ItemDataRole.ToolTipRole.value
_ALIGNMENT = Qt.ItemDataRole.TextAlignmentRole.value
_INITIAL_SORT_ORDER = Qt.ItemDataRole.InitialSortOrderRole.value
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class Item:
    """A row of the table, which stands for a node of the tree."""

    __slots__ = ("children", "has_children", "node", "numbers", "parent", "place", "row")

    def __init__(self, node: int, parent: "Item | None", place: int) -> None:
        self.node = node
        self.parent = parent
        self.place = place  # its index among the parent's children in the tree, and so in the parent's `numbers`
        self.row = place  # its index among them on screen, after searching and sorting
        self.has_children: bool | None = None  # None until asked for
        self.children: list[Item] | None = None  # None until asked for
        self.numbers: Siblings | None = None  # those of its children


class TreeModel(QAbstractItemModel):
    headings_changed = Signal()  # Qt's own signal for this would have the view lay out all its rows anew

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.tree: Tree | None = None
        self.numbers: Numbers | None = None
        self.expanded: set[int] = set()  # choosing an expanded node leaves out its children
        self._root = Item(TOP, None, 0)
        self._search_result: dict[int, bool] | None = None
        self._sort_column = NATURAL_ORDER
        self._sort_order = Qt.SortOrder.AscendingOrder

    def show_tree(
        self, tree: Tree | None, numbers: Numbers | None, search_result: dict[int, bool] | None = None
    ) -> None:
        """Starts over with a tree. Given a result of `Tree.search`, it shows only the matches and the way to them."""
        self.beginResetModel()
        self.tree = tree
        self.numbers = numbers
        self._search_result = search_result
        self._root = Item(TOP, None, 0)
        self.endResetModel()

    def show_numbers(self, numbers: Numbers) -> None:
        """Replaces the numbers and keeps the rows. There must be as many columns as before."""
        self.numbers = numbers
        for item in self._loaded_parents():
            item.numbers = numbers.below(item.node)
        if self._sort_column >= FIRST_NUMBER_COLUMN:
            self._resort()
        for item in self._loaded_parents():
            assert item.children
            last = item.children[-1]
            self.dataChanged.emit(
                self.createIndex(0, FIRST_NUMBER_COLUMN, item.children[0]),
                self.createIndex(last.row, len(numbers.columns), last),
            )
        self.headings_changed.emit()

    def item(self, index: Index) -> Item:
        item: Item = index.internalPointer() if index.isValid() else self._root
        return item

    def index_of(self, route: list[int]) -> QModelIndex:
        """The index of the last node of a route from the top. It is invalid if the route is empty or not shown."""
        if not route:
            return QModelIndex()
        item = self._root
        for node in route:
            child = next((child for child in self.children_of(item) if child.node == node), None)
            if child is None:
                return QModelIndex()
            item = child
        return self.createIndex(item.row, NAME_COLUMN, item)

    def route_of(self, index: Index) -> list[int]:
        """The nodes from the top down to the one at this index."""
        route = []
        item = self.item(index)
        while item.parent is not None:
            route.append(item.node)
            item = item.parent
        return route[::-1]

    def metric(self, column: int) -> Metric:
        assert self.numbers
        return self.numbers.columns[column - FIRST_NUMBER_COLUMN]

    def value(self, item: Item, column: int) -> float:
        numbers = self.numbers_beside(item)
        values = numbers.expanded if item.node in self.expanded else numbers.collapsed
        return float(values[column - FIRST_NUMBER_COLUMN, item.place])

    def text(self, item: Item, column: int) -> str:
        assert self.tree
        if column == NAME_COLUMN:
            return self.tree.short_label(item.node)
        return self.tree.text(item.node, self.metric(column), self.value(item, column))

    def numbers_beside(self, item: Item) -> Siblings:
        """The numbers of the item and its siblings; its own are at `item.place`."""
        assert item.parent and item.parent.numbers
        return item.parent.numbers

    def shows(self, parent: int, child: int) -> bool:
        """Whether the search leaves this child. Below the last match of a branch, everything can still be explored."""
        if self._search_result is None or child in self._search_result:
            return True
        leads_to_match = parent == TOP or self._search_result.get(parent)
        return not leads_to_match

    def children_of(self, item: Item) -> list[Item]:
        if item.children is None:
            item.children = []
            if self.tree and self.numbers:
                nodes = enumerate(self.tree.children(item.node))
                item.children = [Item(node, item, place) for place, node in nodes if self.shows(item.node, node)]
                item.numbers = self.numbers.below(item.node)
                _place(item, self._sorted_children(item))
        return item.children

    def sheet(self, top: Index = _NO_PARENT) -> Sheet:
        """The rows below `top` that are not folded away, from top to bottom."""
        items = []
        depths = []
        pending = [(item, 0) for item in reversed(self.children_of(self.item(top)))]
        while pending:
            item, depth = pending.pop()
            items.append(item)
            depths.append(depth)
            if item.node in self.expanded:
                pending += [(child, depth + 1) for child in reversed(self.children_of(item))]

        sheet = Sheet({"depth": depths, "name": [self.tree.label(item.node) for item in items if self.tree]})
        for column in range(FIRST_NUMBER_COLUMN, self.columnCount()):
            metric = self.metric(column)
            values = np.array([self.value(item, column) for item in items])
            sheet.add(metric.column, plain_values(metric, values))
        return sheet

    # Qt's interface

    def index(self, row: int, column: int, parent: Index = _NO_PARENT) -> QModelIndex:
        children = self.children_of(self.item(parent))
        if 0 <= row < len(children) and 0 <= column < self.columnCount():
            return self.createIndex(row, column, children[row])
        return QModelIndex()

    def parent(self, index: Index) -> QModelIndex:  # type: ignore[override]
        parent = self.item(index).parent
        if parent is None or parent is self._root:
            return QModelIndex()
        return self.createIndex(parent.row, NAME_COLUMN, parent)

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.column() > NAME_COLUMN else len(self.children_of(self.item(parent)))

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return FIRST_NUMBER_COLUMN + len(self.numbers.columns) if self.numbers else 0

    def hasChildren(self, parent: Index = _NO_PARENT) -> bool:
        item = self.item(parent)
        if item is self._root:
            return bool(self.children_of(item))
        if item.has_children is None:
            item.has_children = self.tree is not None and self.tree.has_children(item.node)
        return item.has_children and parent.column() == NAME_COLUMN

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role == _DISPLAY and index.isValid():
            return self.text(self.item(index), index.column())
        if role == _TOOLTIP and index.isValid() and self.tree:
            return tooltip(self.tree.about(self.item(index).node))
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        if role == _INITIAL_SORT_ORDER:
            order = Qt.SortOrder.AscendingOrder if section == NAME_COLUMN else Qt.SortOrder.DescendingOrder
            return order.value
        if role not in (_DISPLAY, _TOOLTIP, _ALIGNMENT) or not self.tree or section >= self.columnCount():
            return None
        if section == NAME_COLUMN:
            return f"{self.tree.title} {self._sort_arrow(section)}".strip() if role == _DISPLAY else None
        metric = self.metric(section)
        if role == _DISPLAY:
            return f"{self._sort_arrow(section)} {metric.label}".strip()
        if role == _ALIGNMENT:
            return _RIGHT
        return tooltip(f"{metric.label}\n{metric.about}")

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sort_column = column
        self._sort_order = order
        self._resort()
        self.headings_changed.emit()

    # Sorting

    def _resort(self) -> None:
        """A new layout makes the view ask for every row again, which takes long with thousands of ranks."""
        moved = []
        for item in self._loaded_parents():
            children = self._sorted_children(item)
            if children != item.children and not self._swap_leaves(item, children):
                moved.append((item, children))
        if not moved:
            return
        self.layoutAboutToBeChanged.emit()
        for item, children in moved:
            _place(item, children)
        # The view holds indexes for its selection and its expanded rows, which must move with their items.
        old_indexes = self.persistentIndexList()
        new_indexes = []
        for index in old_indexes:
            item = self.item(index)
            new_indexes.append(self.createIndex(item.row, index.column(), item))
        self.changePersistentIndexList(old_indexes, new_indexes)
        self.layoutChanged.emit()

    def _swap_leaves(self, item: Item, wanted: list[Item]) -> bool:
        """Many leaves look alike to the view, so they can stay in their rows and take over each other's nodes."""
        children = item.children
        assert children
        if len(children) < _MANY_ROWS or not all(child.has_children is False for child in children):
            return False
        held = [index for index in self.persistentIndexList() if self.item(index).parent is item]
        new_rows = [wanted.index(self.item(index)) for index in held]
        nodes, places = (list(map(attrgetter(name), wanted)) for name in ("node", "place"))
        for child, node, place in zip(children, nodes, places, strict=True):
            child.node = node
            child.place = place
        moved = [
            self.createIndex(row, index.column(), children[row]) for index, row in zip(held, new_rows, strict=True)
        ]
        self.changePersistentIndexList(held, moved)
        last = self.createIndex(len(children) - 1, self.columnCount() - 1, children[-1])
        self.dataChanged.emit(self.createIndex(0, FIRST_NUMBER_COLUMN, children[0]), last)
        return True

    def _sort_arrow(self, column: int) -> str:
        if column != self._sort_column:
            return ""
        return "↓" if self._sort_order == Qt.SortOrder.DescendingOrder else "↑"

    def _loaded_parents(self) -> Iterator[Item]:
        """The items whose children have been made."""
        pending = [self._root]
        while pending:
            item = pending.pop()
            if item.children:
                yield item
                pending += filter(_CHILDREN_OF, item.children)

    def _sorted_children(self, item: Item) -> list[Item]:
        """Numbers sort by the collapsed value, so that expanding a row does not move it. Absent values come last."""
        assert item.children is not None and item.numbers and self.tree
        children = item.children
        if len(children) < 2:
            return children
        tree = self.tree
        column = self._sort_column
        descending = self._sort_order == Qt.SortOrder.DescendingOrder
        if column == NAME_COLUMN:
            return sorted(children, key=lambda child: _name_sort_key(tree.label(child.node)), reverse=descending)
        place = np.fromiter(map(attrgetter("place"), children), np.int64, len(children))
        keys = [place]
        if FIRST_NUMBER_COLUMN <= column <= len(item.numbers.collapsed):
            values = item.numbers.collapsed[column - FIRST_NUMBER_COLUMN, place]
            keys.append(np.nan_to_num(-values if descending else values, nan=np.inf))
        return [children[index] for index in np.lexsort(keys).tolist()]


def _place(parent: Item, children: list[Item]) -> None:
    parent.children = children
    for row, child in enumerate(children):
        child.row = row


def _name_sort_key(name: str) -> list[str | int]:
    """Splits a name into text and numbers, which alternate, so that "Rank 10" sorts after "Rank 9"."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
