"""What the three tree panes share: following the selection, searching, expanding, and fitting the columns."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import (
    QHeaderView,
    QTreeView,
    QVBoxLayout,
    QWidget,
)

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.sheets.results import Trees
from tracetune.analyses.trees.base import TOP, Numbers, Tree, is_approximate
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.view import TreeOptions
from tracetune.views.state.current_results import CurrentResults
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.selector import Selector
from tracetune.views.trees.delegate import TreeDelegate
from tracetune.views.trees.model import FIRST_NUMBER_COLUMN, NAME_COLUMN, NATURAL_ORDER, Item, TreeModel
from tracetune.views.widgets.pane import Pane, link_button, make_action, search_field, tool_button

# How much a search or a newly opened tree expands by itself.
_MOST_ROWS_UNASKED = 300
DEEPEST_UNASKED = 40
_LEAST_OPENED_SHARE = 0.01

# A row that is more levels deep than this is shown with only its nearest callers.
_MOST_LEVELS = 64
_LEVELS_OF_CONTEXT = 10

_INDENTATION = 14
_LEAST_INDENTATION = 2
_CLEAR_INDENTATION = 9
_CLEARLY_INDENTED_LEVELS = 6
_ROOM_FOR_DEEPEST_NAME = 170
_ROOM_FOR_NAME_COLUMN = 215
_FIRST_OPTIONAL_COLUMN = 3


class TreePane(Pane):
    def __init__(
        self, kind: PaneKind, history: History, current_view: CurrentView, results: CurrentResults, selector: Selector
    ) -> None:
        super().__init__(kind)
        self._history = history
        self._current_view = current_view
        self._results = results
        self._selector = selector
        self._is_syncing = False
        self._wanted_arrangement: TreeOptions | None = None  # until the tree that it is for has come
        self._number_widths: list[int] = []  # of the columns of numbers
        self._deepest_level = 1  # of any row that has been on show
        self._expanded_before_search: set[int] | None = None
        self.model = TreeModel(self)
        self.view = self._make_view()
        self.to_top = link_button("", lambda: self._hide_levels([]))
        self.to_top.hide()
        self._lay_out_content()

        self.search = search_field(self, "Search")
        self.hot_path_action = make_action(self, "Expand the hot path", self.expand_hot_path, icon_name="hot")
        self.tools.addStretch(1)
        self.tools.addWidget(self.search, 20)
        self.tools.addWidget(tool_button(self.hot_path_action))
        first_action = self.menu.actions()[0]
        self.menu.insertAction(first_action, self.hot_path_action)
        self.menu.insertAction(first_action, make_action(self, "Collapse all", self._collapse_all))
        self.menu.insertSeparator(first_action)

        self.search.textChanged.connect(self._search)
        self.search.returnPressed.connect(self.view.setFocus)
        self.view.selectionModel().selectionChanged.connect(self._choose)
        self.view.pressed.connect(self._choose)  # a second click goes back to the worst instance
        self.view.expanded.connect(self._follow_expansion)
        self.view.collapsed.connect(self._follow_collapse)
        self.view.header().sectionResized.connect(self._fit_indentation)
        self._results.changed.connect(self._refresh)

    def tree_of(self, trees: Trees) -> Tree:
        """Picks this pane's tree from those of a run."""
        raise NotImplementedError

    def sheet(self) -> Sheet:
        return self.model.sheet(self.view.rootIndex())

    def expand_hot_path(self) -> None:
        """Expands the hot path and selects its end. It starts at the selected row if that has children."""
        tree, numbers = self.model.tree, self.model.numbers
        if tree is None or numbers is None:
            return
        selected = self.view.selectedIndexes()
        route_to_start = self.model.route_of(selected[0]) if selected else []
        if route_to_start and tree.has_children(route_to_start[-1]):
            start = route_to_start[-1]
        else:
            start = TOP
            route_to_start = []
        index = self._open(route_to_start + tree.hot_path(numbers, start, self.model.shows))
        if index.isValid():
            self.view.setCurrentIndex(index)

    def arrangement(self) -> TreeOptions:
        """Which rows are unfolded, and how they are sorted and searched."""
        model = self.model
        routes = []
        pending: list[tuple[Item, tuple[str, ...]]] = [(model.item(QModelIndex()), ())]
        while pending and model.tree:
            item, labels = pending.pop()
            unfolded = [child for child in model.children_of(item) if child.node in model.expanded]
            pending += [(child, (*labels, model.tree.label(child.node))) for child in unfolded]
            if labels and not unfolded:  # the others are on the way to these
                routes.append(labels)
        header = self.view.header()
        sign = -1 if header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder else 1
        return TreeOptions(tuple(sorted(routes)), sign * (header.sortIndicatorSection() + 1), self.search.text())

    def arrange(self, arrangement: TreeOptions) -> None:
        self._wanted_arrangement = arrangement
        if not self._results.is_computing:
            with self._syncing():
                self._arrange_as_wanted()

    def _arrange_as_wanted(self) -> None:
        wanted, tree = self._wanted_arrangement, self.model.tree
        if wanted is None or tree is None:
            return
        self._wanted_arrangement = None
        self.search.setText(wanted.search)
        order = Qt.SortOrder.AscendingOrder if wanted.sorted_by > 0 else Qt.SortOrder.DescendingOrder
        self.view.sortByColumn(abs(wanted.sorted_by) - 1, order)
        if wanted.unfolded is None:
            return
        self._collapse_all()
        for labels in wanted.unfolded:
            route = [TOP]
            for label in labels[:_MOST_LEVELS]:
                route += [child for child in tree.children(route[-1]) if tree.label(child) == label][:1]
                self.view.expand(self.model.index_of(route[1:]))

    def open_initially(self, tree: Tree, numbers: Numbers) -> None:
        """Expands the rows that a new tree starts with."""
        route = tree.hot_path(numbers)[:DEEPEST_UNASKED]
        for level, (parent, node) in enumerate(pairwise([TOP, *route])):
            is_slight = numbers.below(parent).bars[0, list(tree.children(parent)).index(node)] < _LEAST_OPENED_SHARE
            if is_slight and level:
                route = route[:level]
                break
        self._open(route)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    # The widgets

    def _make_view(self) -> QTreeView:
        view = QTreeView()
        view.setModel(self.model)
        view.setItemDelegate(TreeDelegate(self.model, self._current_view.colours, view))
        view.setUniformRowHeights(True)
        view.setIndentation(_INDENTATION)
        header = view.header()
        self.model.headings_changed.connect(header.viewport().update)
        header.setStretchLastSection(False)
        header.setSectionsMovable(False)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(NATURAL_ORDER, Qt.SortOrder.DescendingOrder)
        header.setTextElideMode(Qt.TextElideMode.ElideRight)
        view.setSortingEnabled(True)
        return view

    def _lay_out_content(self) -> None:
        content = QWidget()
        content.setProperty("role", "page")
        content.setFocusProxy(self.view)
        layout = QVBoxLayout(content)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.to_top)
        layout.addWidget(self.view)
        self.set_content(content)

    # Following the models

    @contextmanager
    def _syncing(self) -> Iterator[None]:
        """Within this, a change of the selected row is the pane's own doing, and is not passed on as the user's."""
        was_syncing = self._is_syncing
        self._is_syncing = True
        try:
            yield
        finally:
            self._is_syncing = was_syncing

    def _refresh(self) -> None:
        results = self._results.latest
        model = self.model
        with self._syncing():
            if results is None:
                model.show_tree(None, None)
                self.to_top.hide()
                return
            tree = self.tree_of(results.trees)
            numbers = results.numbers[tree]
            if tree is not model.tree:
                is_same_shape = type(tree) is type(model.tree) and model.tree and tree.trace is model.tree.trace
                kept = self.arrangement() if is_same_shape else None
                model.expanded = set()
                self._expanded_before_search = None
                self._rebuild(tree, numbers)
                self.open_initially(tree, numbers)
                self._wanted_arrangement = self._wanted_arrangement or kept
            elif FIRST_NUMBER_COLUMN + len(numbers.columns) != model.columnCount():
                self._rebuild(tree, numbers)
            elif numbers is not model.numbers:
                model.show_numbers(numbers)
            self._follow_selection()
            self._arrange_as_wanted()

    def _search(self) -> None:
        if self.model.tree and self.model.numbers:
            with self._syncing():
                self._rebuild(self.model.tree, self.model.numbers)
                self._follow_selection()

    def _rebuild(self, tree: Tree, numbers: Numbers) -> None:
        """Makes the rows anew. It expands those that the user had expanded, and those that lead to a match."""
        search_text = self.search.text().strip()
        search_result = tree.search(search_text) if search_text else None
        self.model.show_tree(tree, numbers, search_result)
        self.to_top.hide()
        self._reset_indentation()
        self._size_columns(numbers)

        expanded_by_user = self._expanded_before_search
        if expanded_by_user is None:
            expanded_by_user = set(self.model.expanded)
        self._expanded_before_search = expanded_by_user if search_text else None
        leads_to_match = search_result or {}
        self._open_where(lambda node: node in expanded_by_user or leads_to_match.get(node, False))

    def _follow_selection(self) -> None:
        """Selects the row that stands for the window's selection, unless the selected row already does."""
        state = self._history.state
        tree = self.model.tree
        if state is None or tree is None:
            return
        selection = state.selection
        node = self._selected_node()
        if node is not None and tree.choose(selection, node, node in self.model.expanded) == selection:
            return
        index = self._open(tree.route(selection))
        self.view.setCurrentIndex(index)
        if not index.isValid():
            self.view.clearSelection()
            return
        wants_expanded = tree.wants_expanded(selection)
        if wants_expanded is not None and self.model.hasChildren(index):
            self.view.setExpanded(index, wants_expanded)

    # Following the user

    def _selected_node(self) -> int | None:
        # This avoids selectedIndexes(), which climbs through all the levels above the row.
        selected_ranges = self.view.selectionModel().selection().toList()
        if not selected_ranges:
            return None
        return self.model.item(selected_ranges[0].topLeft()).node

    def _choose(self, *_signal_arguments: object, reveal: bool = True) -> None:
        """Makes the selected row the window's selection. With `reveal`, the timeline goes to its worst instance."""
        state = self._history.state
        tree = self.model.tree
        node = self._selected_node()
        if self._is_syncing or state is None or tree is None or node is None:
            return
        selection = tree.choose(state.selection, node, node in self.model.expanded)
        if selection != state.selection:
            kept_mark = state.mark.unranked() if state.mark and not reveal else None
            self._selector.select(selection, reveal=reveal, mark=kept_mark)
        elif reveal:
            self._selector.show_worst()

    def _follow_expansion(self, index: QModelIndex) -> None:
        node = self.model.item(index).node
        self.model.expanded.add(node)
        level_of_children = len(self.model.route_of(index)) - len(self._hidden_levels()) + 1
        if level_of_children > self._deepest_level:
            self._deepest_level = level_of_children
            self._fit_indentation()
        self._choose_again_if_selected(node)

    def _follow_collapse(self, index: QModelIndex) -> None:
        node = self.model.item(index).node
        self.model.expanded.discard(node)
        self._choose_again_if_selected(node)

    def _choose_again_if_selected(self, node: int) -> None:
        """A collapsed row includes its children and an expanded one does not, so folding changes the selection."""
        if node == self._selected_node():
            self._choose(reveal=False)

    # Expanding

    def _open_where(self, is_wanted: Callable[[int], bool]) -> None:
        """Expands the wanted nodes, level by level, until that has brought too many rows."""
        model = self.model
        model.expanded = set()
        queue = deque(model.children_of(model.item(QModelIndex())))
        added_rows = 0
        while queue and added_rows < _MOST_ROWS_UNASKED:
            item = queue.popleft()
            index = model.createIndex(item.row, NAME_COLUMN, item)
            if is_wanted(item.node) and model.hasChildren(index):
                self.view.expand(index)
                children = model.children_of(item)
                queue += children
                added_rows += len(children)

    def _open(self, route: list[int]) -> QModelIndex:
        """Expands all rows above the last node of the route, and returns that node's index."""
        index = self.model.index_of(route)
        with self._syncing():
            hidden = self._hidden_levels()
            is_within_reach = route[: len(hidden)] == hidden and 0 < len(route) - len(hidden) <= _MOST_LEVELS
            if index.isValid() and not is_within_reach:
                self._hide_levels(route[:-_LEVELS_OF_CONTEXT] if len(route) > _MOST_LEVELS else [])
            ancestor = index.parent()
            while ancestor.isValid() and ancestor != self.view.rootIndex():
                self.view.expand(ancestor)
                ancestor = ancestor.parent()
        return index

    def _hidden_levels(self) -> list[int]:
        return self.model.route_of(self.view.rootIndex())

    def _hide_levels(self, route: list[int]) -> None:
        """Shows only what lies below this route, with a link back to the top. An empty route shows the whole tree."""
        self._collapse_all()
        self.view.setRootIndex(self.model.index_of(route))
        self.to_top.setText(f"↑ {len(route):,} levels are hidden above. Back to the top")
        self.to_top.setVisible(bool(route))
        self._reset_indentation()

    def _collapse_all(self) -> None:
        self.model.expanded = set()
        self.view.collapseAll()

    # Widths

    def _size_columns(self, numbers: Numbers) -> None:
        header = self.view.header()
        digit_width = self.fontMetrics().horizontalAdvance("0")
        header.setSectionResizeMode(NAME_COLUMN, QHeaderView.ResizeMode.Stretch)
        trace = self._history.trace
        self._number_widths = []
        for column, metric in enumerate(numbers.columns, start=FIRST_NUMBER_COLUMN):
            header.showSection(column)
            heading_width = min(self.fontMetrics().horizontalAdvance(f"↓ {metric.label}") + 8, digit_width * 12)
            digits = _width_in_digits(metric, column)
            if trace is not None and column != FIRST_NUMBER_COLUMN and is_approximate(trace, metric):
                digits += 1  # for the sign ≈
            header.resizeSection(column, max(digit_width * digits, heading_width) + 6)
            self._number_widths.append(header.sectionSize(column))
        self._fit_columns()

    def _fit_columns(self) -> None:
        """In a narrow pane, the last columns are hidden to leave room for the names."""
        for column in range(_FIRST_OPTIONAL_COLUMN, FIRST_NUMBER_COLUMN + len(self._number_widths)):
            room_for_names = self.width() - sum(self._number_widths[:column])
            self.view.setColumnHidden(column, room_for_names < _ROOM_FOR_NAME_COLUMN)

    def _reset_indentation(self) -> None:
        self._deepest_level = 1
        self._fit_indentation()

    def _fit_indentation(self) -> None:
        """A deep tree is indented less, so that its deepest names stay readable."""
        fitting = (self.view.columnWidth(NAME_COLUMN) - _ROOM_FOR_DEEPEST_NAME) // self._deepest_level
        least = _LEAST_INDENTATION if self._deepest_level > _CLEARLY_INDENTED_LEVELS else _CLEAR_INDENTATION
        self.view.setIndentation(min(max(fitting, least), _INDENTATION))


def _width_in_digits(metric: Metric, column: int) -> int:
    digits = (
        7
        if metric.key == "ipc" or (metric.unit is Unit.FRACTION and len(metric.label) < 7)
        else min(max(len(metric.label), 9), 15)
    )
    if column == FIRST_NUMBER_COLUMN:
        return max(digits, 11)  # it also holds a bar
    return digits
