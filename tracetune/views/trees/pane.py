"""The panes of the three coupled trees."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import (
    QButtonGroup,
    QHeaderView,
    QLineEdit,
    QSizePolicy,
    QToolButton,
    QTreeView,
    QVBoxLayout,
    QWidget,
)

from tracetune.analyses.sheets.results import Trees
from tracetune.analyses.trees.base import TOP, Numbers, Tree
from tracetune.analyses.trees.call_trees import CALL_TREES
from tracetune.basics.sheet import Sheet
from tracetune.views.state.workspace import Workspace
from tracetune.views.trees.delegate import TreeDelegate
from tracetune.views.trees.model import NATURAL_ORDER, TreeModel
from tracetune.views.widgets.pane import Pane, link_button, make_action, tool_button

_MOST_ROWS_UNASKED = 300  # that a search or a first view opens
_DEEPEST_UNASKED = 40
_MOST_LEVELS, _LEVELS_OF_CONTEXT = 64, 10  # a deeper row is shown with only its nearest callers
_INDENTATION, _LEAST_INDENTATION = 14, 2
_ROOM_FOR_A_NAME, _ROOM_FOR_NAMES = 170, 235


class TreePane(Pane):
    def __init__(self, title: str, workspace: Workspace, tree_of: Callable[[Trees], Tree]) -> None:
        super().__init__(title, workspace)
        self._tree_of = tree_of
        self._is_syncing = False
        self._widths: list[int] = []  # of the columns of numbers
        self._deepest = 1  # the level of the deepest row that was unfolded
        self._before_search: set[int] | None = None  # the expanded nodes, to go back to
        self.model = TreeModel(self)
        self.view = view = QTreeView()
        view.setModel(self.model)
        view.setItemDelegate(TreeDelegate(self.model, workspace.colours, view))
        view.setUniformRowHeights(True)
        view.setIndentation(_INDENTATION)
        view.header().setStretchLastSection(False)
        view.header().setSectionsMovable(False)
        view.header().setSortIndicatorClearable(True)
        view.header().setSortIndicator(NATURAL_ORDER, Qt.SortOrder.DescendingOrder)
        view.header().setTextElideMode(Qt.TextElideMode.ElideRight)
        view.setSortingEnabled(True)
        self.to_top = link_button("", lambda: self._show_below([]))
        self.to_top.hide()
        content = QWidget()
        content.setProperty("role", "page")
        content.setFocusProxy(view)
        layout = QVBoxLayout(content)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.to_top)
        layout.addWidget(view)
        self.set_content(content)

        self.search = QLineEdit()
        self.search.setPlaceholderText("Search")
        self.search.setClearButtonEnabled(True)
        self.search.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.search.setMinimumWidth(60)
        self.search.setMaximumWidth(170)
        self.search.setFixedHeight(self.fontMetrics().height() + 7)
        self.hot_path_action = make_action(self, "Expand the hot path", self.expand_hot_path, icon_name="hot")
        self.tools.addStretch(1)
        self.tools.addWidget(self.search, 20)
        self.tools.addWidget(tool_button(self.hot_path_action))
        first = self.menu.actions()[0]
        self.menu.insertAction(first, self.hot_path_action)
        self.menu.insertAction(first, make_action(self, "Collapse all", self._collapse_all))
        self.menu.insertSeparator(first)

        self.search.textChanged.connect(self._search)
        self.search.returnPressed.connect(view.setFocus)
        view.selectionModel().selectionChanged.connect(self._choose)
        view.pressed.connect(self._choose)  # a second click goes back to the worst instance
        view.expanded.connect(lambda index: self._folded(index, True))
        view.collapsed.connect(lambda index: self._folded(index, False))
        view.header().sectionResized.connect(self._fit_indentation)
        workspace.results_changed.connect(self._refresh)

    def sheet(self) -> Sheet:
        return self.model.sheet(self.view.rootIndex())

    def expand_hot_path(self) -> None:
        """From the selected row, or from the top, and select where it ends."""
        tree, numbers = self.model.tree, self.model.numbers
        if tree and numbers:
            above = self._route_of(self.view.selectedIndexes()[0]) if self.view.selectedIndexes() else []
            if not above or not tree.has_children(above[-1]):
                above = []
            index = self._open(above + tree.hot_path(numbers, above[-1] if above else TOP, self.model.shows))
            if index.isValid():
                self.view.setCurrentIndex(index)

    def open_initially(self, tree: Tree, numbers: Numbers) -> None:
        self._open(tree.hot_path(numbers)[:_DEEPEST_UNASKED])

    @contextmanager
    def _syncing(self) -> Iterator[None]:
        """What the pane does to its view to follow the workspace is no choice of the user's."""
        before, self._is_syncing = self._is_syncing, True
        try:
            yield
        finally:
            self._is_syncing = before

    def _refresh(self) -> None:
        results, model = self.workspace.results, self.model
        with self._syncing():
            if results is None:
                model.show_tree(None, None)
                self.to_top.hide()
                return
            tree = self._tree_of(results.trees)
            numbers = results.numbers[tree]
            if tree is not model.tree:
                model.expanded, self._before_search = set(), None
                self._rebuild(tree, numbers)
                self.open_initially(tree, numbers)
            elif len(numbers.columns) + 1 != model.columnCount():
                self._rebuild(tree, numbers)
            elif numbers is not model.numbers:
                model.show_numbers(numbers)
            self._follow_selection()

    def _rebuild(self, tree: Tree, numbers: Numbers) -> None:
        text = self.search.text().strip()
        found = tree.search(text) if text else None
        self.model.show_tree(tree, numbers, found)
        self.to_top.hide()
        self._deepest = 1
        self._fit_indentation()
        header, digit = self.view.header(), self.fontMetrics().horizontalAdvance("0")
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._widths = []
        for column, metric in enumerate(numbers.columns, start=1):
            header.showSection(column)
            digits = 6 if metric.key == "ipc" else min(max(len(metric.label), 10), 15)
            header.resizeSection(column, digit * (max(digits, 13) if column == 1 else digits) + 6)
            self._widths.append(header.sectionSize(column))
        self._fit_columns()
        remembered = self._before_search if self._before_search is not None else set(self.model.expanded)
        self._before_search = remembered if text else None
        self._open_where(lambda node: node in remembered or bool(found and found.get(node)))

    def _search(self) -> None:
        if self.model.tree and self.model.numbers:
            with self._syncing():
                self._rebuild(self.model.tree, self.model.numbers)
                self._follow_selection()

    def _open_where(self, wanted: Callable[[int], bool]) -> None:
        """Level by level, for as long as the rows stay few."""
        model = self.model
        model.expanded = set()
        waiting, rows = list(model.children_of(model.item(QModelIndex()))), 0
        for item in waiting:
            index = model.createIndex(item.row, 0, item)
            if rows < _MOST_ROWS_UNASKED and wanted(item.node) and model.hasChildren(index):
                self.view.expand(index)
                waiting += model.children_of(item)
                rows += len(model.children_of(item))

    def _open(self, route: list[int]) -> QModelIndex:
        index = self.model.index_of(route)
        with self._syncing():
            hidden = self._route_of(self.view.rootIndex())
            fits = route[: len(hidden)] == hidden and 0 < len(route) - len(hidden) <= _MOST_LEVELS
            if index.isValid() and not fits:
                self._show_below(route[:-_LEVELS_OF_CONTEXT] if len(route) > _MOST_LEVELS else [])
            above = index.parent()
            while above.isValid() and above != self.view.rootIndex():
                self.view.expand(above)
                above = above.parent()
        return index

    def _show_below(self, hidden: list[int]) -> None:
        self._collapse_all()
        self.view.setRootIndex(self.model.index_of(hidden))
        self.to_top.setText(f"↑ {len(hidden):,} levels are hidden above. Back to the top")
        self.to_top.setVisible(bool(hidden))
        self._deepest = 1
        self._fit_indentation()

    def _collapse_all(self) -> None:
        self.model.expanded = set()
        self.view.collapseAll()

    def _route_of(self, index: QModelIndex) -> list[int]:
        route, item = [], self.model.item(index)
        while item.parent is not None:
            route.append(item.node)
            item = item.parent
        return route[::-1]

    def _selected_node(self) -> int | None:
        # Not selectedIndexes(), which climbs through all the levels above.
        return next(
            (self.model.item(span.topLeft()).node for span in self.view.selectionModel().selection().toList()), None
        )

    def _follow_selection(self) -> None:
        state, tree = self.workspace.state, self.model.tree
        if state is None or tree is None:
            return
        selection, node = state.selection, self._selected_node()
        if node is not None and tree.choose(selection, node, node in self.model.expanded) == selection:
            return
        index = self._open(tree.route(selection))
        self.view.setCurrentIndex(index)
        if not index.isValid():
            self.view.clearSelection()
        elif (expanded := tree.wants_expanded(selection)) is not None and self.model.hasChildren(index):
            self.view.setExpanded(index, expanded)

    def _choose(self, *_: object, reveal: bool = True) -> None:
        state, tree, node = self.workspace.state, self.model.tree, self._selected_node()
        if self._is_syncing or state is None or tree is None or node is None:
            return
        selection = tree.choose(state.selection, node, node in self.model.expanded)
        if selection != state.selection:
            self.workspace.select(
                selection, reveal=reveal, mark=None if reveal else state.mark and state.mark.unranked()
            )
        elif reveal:
            self.workspace.show_worst()

    def _folded(self, index: QModelIndex, expanded: bool) -> None:
        node = self.model.item(index).node
        if expanded:
            self.model.expanded.add(node)
        else:
            self.model.expanded.discard(node)
        depth = len(self._route_of(index)) - len(self._route_of(self.view.rootIndex())) + 1
        if expanded and depth > self._deepest:
            self._deepest = depth
            self._fit_indentation()
        if node == self._selected_node():
            self._choose(reveal=False)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def _fit_columns(self) -> None:
        """In a narrow pane, the last columns give way to the names."""
        for column in range(3, len(self._widths) + 1):
            self.view.setColumnHidden(column, self.width() - sum(self._widths[:column]) < _ROOM_FOR_NAMES)

    def _fit_indentation(self) -> None:
        """A deep tree gives up indentation before it gives up its names."""
        fitting = (self.view.columnWidth(0) - _ROOM_FOR_A_NAME) // self._deepest if self._deepest > 6 else _INDENTATION
        self.view.setIndentation(min(max(fitting, _LEAST_INDENTATION), _INDENTATION))


class MetricPane(TreePane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Metrics", workspace, lambda trees: trees.metrics)


class CallPane(TreePane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Calls", workspace, lambda trees: trees.calls)
        self.view.sortByColumn(1, Qt.SortOrder.DescendingOrder)
        self.modes = QButtonGroup(self)
        for position, mode in enumerate(CALL_TREES):
            button = QToolButton()
            button.setProperty("role", "segment")
            button.setText(mode)
            button.setCheckable(True)
            button.setChecked(mode == workspace.call_mode)
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self.modes.addButton(button)
            self.tools.insertWidget(position, button)
        self.modes.buttonClicked.connect(lambda button: workspace.set_call_mode(button.text()))
        self._metric = "time"
        self.tune_action = make_action(self, "Tune this", self._tune)
        self.menu.insertAction(self.menu.actions()[0], self.tune_action)
        self.menu.aboutToShow.connect(
            lambda: self.tune_action.setEnabled(bool(workspace.state and workspace.state.selection.calls))
        )
        workspace.view_changed.connect(self._follow_view)
        workspace.results_changed.connect(self._follow_metric)

    def _tune(self) -> None:
        state = self.workspace.state
        if state and state.selection.calls and len(paths := state.selection.calls.paths(state.run.trace)):
            self.workspace.experiment_wanted.emit(int(paths[0]))

    def _follow_view(self) -> None:
        for button in self.modes.buttons():
            button.setChecked(button.text() == self.workspace.call_mode)
        self.view.viewport().update()

    def _follow_metric(self) -> None:
        """With no calls selected, another metric's hot path is what there is to see."""
        results, tree, numbers = self.workspace.results, self.model.tree, self.model.numbers
        if results and tree and numbers and results.selection.metric != self._metric:
            self._metric = results.selection.metric
            if results.selection.calls is None and self.workspace.call_mode == "Top-down":
                self.view.scrollTo(self._open(tree.hot_path(numbers, TOP, self.model.shows)[:_DEEPEST_UNASKED]))


class SystemPane(TreePane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("System", workspace, lambda trees: trees.system)

    def open_initially(self, tree: Tree, numbers: Numbers) -> None:
        self._open_where(lambda _: True)
