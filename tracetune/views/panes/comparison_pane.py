"""The runs' call trees merged into one, with the change of the selected metric from a baseline."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import (
    QComboBox,
    QMenu,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from tracetune.analyses.formulas.rewriting import with_definitions
from tracetune.analyses.selection.selection import Calls
from tracetune.analyses.sheets.comparison import Comparison
from tracetune.analyses.sheets.reports import run_names
from tracetune.basics.arrays import Array
from tracetune.basics.names import short_names
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import ABSENT
from tracetune.saved_views import panes
from tracetune.saved_views.binding import selection_as_text
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.panes import ComparisonOptions
from tracetune.traces.codes import ROOT
from tracetune.views.charts.base import ChartPane
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.selector import Selector
from tracetune.views.style.text import button_text, plain_label, tooltip
from tracetune.views.style.theme import theme, translucent
from tracetune.views.widgets.formula_edit import FormulaBox
from tracetune.views.widgets.heat_table import Index
from tracetune.views.widgets.pane import make_action, menu_button

_USUAL = ("time", "useful_time", "mpi_time", "mpi_wait", "omp_time", "visits", "bytes_sent", "ipc")
_BAR_ROLE = Qt.ItemDataRole.UserRole
_NODE_ROLE = Qt.ItemDataRole.UserRole + 1
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_TOP = -1  # the parent of the top-level rows
_REVEALED_CHANGES = 3  # the tree starts expanded down to this many of the largest changes
_MOST_CHILDREN = 2000
# The second axis of `Comparison.values`.
_EXCLUSIVE = 0
_INCLUSIVE = 1


class _Result(NamedTuple):
    comparison: Comparison
    run_names: list[str]  # the baseline's comes first
    compared_run: int  # the run whose change from the baseline is shown


class _ChangeDelegate(QStyledItemDelegate):
    """Paints a bar from the middle of the cell: to the right for a rise, and red if the change is for the worse."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if bar := index.data(_BAR_ROLE):
            share, is_worse = bar
            cell = option.rect
            area = QRectF(cell.center().x(), cell.y() + 2, share * (cell.width() - 6) / 2, cell.height() - 4)
            bad, _, good = theme().heat
            painter.fillRect(area.normalized(), translucent(bad if is_worse else good))
        super().paint(painter, option, index)


class ComparisonPane(ChartPane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, selector: Selector) -> None:
        super().__init__(kind, inputs, "The selected run against the baseline")
        self._selector = selector
        self.comparison: Comparison | None = None
        self._compared_run = 1
        self._largest_change = 1.0
        self._children: dict[int, list[int]] = {}
        self._short_names: dict[str, str] = {}

        self.value = FormulaBox(inputs.history, inputs.current_view, _USUAL)
        self.value.chosen.connect(self._choose_metric)
        self.baseline = QComboBox()
        self.baseline.textActivated.connect(self._choose_baseline)
        self.add_control("Metric", self.value, stretch=20)
        self.add_control("Baseline", self.baseline)
        self.runs_menu = QMenu(self)
        self.runs_menu.aboutToShow.connect(self._fill_runs_menu)
        self.controls.addWidget(menu_button("Runs ▾", self.runs_menu))
        self.add_check_box("Per thread", "per_thread", "Divide each run's sums by its number of threads")

        self.summary = plain_label()
        self.summary.setWordWrap(True)
        self.summary.setContentsMargins(9, 3, 9, 3)
        self.tree = self._make_tree()
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.summary)
        layout.addWidget(self.tree, 1)
        self.set_chart(page)

    def sheet(self) -> Sheet:
        return self.comparison.sheet(outside=True) if self.comparison else Sheet()

    def depends_on(self, bound: BoundView) -> object:
        scopes = [(run.trace, run.selection.scope) for run in self.inputs.compared_runs()]
        return scopes, bound.selection.metric, bound.view.options(ComparisonOptions)

    def make_job(self, bound: BoundView) -> Callable[[], _Result | None]:
        runs = self.inputs.compared_runs()
        names = run_names([run.trace for run in runs])
        order = panes.baseline_first(names, bound.view)
        compared_run = [runs[index].trace for index in order].index(bound.trace)
        if compared_run == 0:  # the baseline itself is shown
            compared_run = len(runs) - 1

        self.value.show_formula(selection_as_text(bound.trace, bound.view, bound.selection).metric)
        self.baseline.clear()
        self.baseline.addItems(names)
        self.baseline.setCurrentIndex(order[0])

        def compare() -> _Result | None:
            if len(runs) < 2:
                return None
            sides = [panes.comparison_side(runs[index], bound.selection.metric) for index in order]
            return _Result(Comparison(sides), [names[index] for index in order], compared_run)

        return compare

    def forget(self) -> None:
        self.comparison = None

    def show_result(self, result: _Result | None) -> str:
        self.comparison = None
        self.tree.clear()
        if result is None:
            return "open a second run to compare this one with"
        comparison = result.comparison
        self.comparison = comparison
        self._compared_run = result.compared_run
        self._short_names = short_names(comparison.names)
        change_sizes = np.abs(np.nan_to_num(comparison.values[result.compared_run] - comparison.values[0]))
        self._largest_change = float(change_sizes.max()) or 1.0

        self._children = defaultdict(list)
        for node in _largest_first(change_sizes[_INCLUSIVE]):
            if comparison.occurs[node]:
                parent = comparison.parent[node]
                self._children[_TOP if parent == ROOT else parent].append(node)

        sentences = [comparison.summary(result.compared_run)]
        for run in self.inputs.compared_runs():
            sentences += [f"{run.trace.name} {note}." for note in run.notes]
        self.summary.setText(" ".join(sentences))

        self._set_columns(result.run_names)
        self._add_children(self.tree.invisibleRootItem(), _TOP)
        for node in _largest_first(change_sizes[_EXCLUSIVE])[:_REVEALED_CHANGES]:
            self._reveal(node)
        return ""

    def _make_tree(self) -> QTreeWidget:
        tree = QTreeWidget()
        tree.setUniformRowHeights(True)
        tree.setIndentation(14)
        tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        tree.setItemDelegate(_ChangeDelegate(tree))
        tree.header().setStretchLastSection(True)
        tree.itemExpanded.connect(self._follow_expansion)
        tree.itemCollapsed.connect(self._show_values)
        tree.itemClicked.connect(self._choose_calls)
        return tree

    def _set_columns(self, names: list[str]) -> None:
        self.tree.setColumnCount(len(names) + 3)
        self.tree.setHeaderLabels(["Call path", *names, "Relative", "Change"])
        header = self.tree.header()
        width_of = self.fontMetrics().horizontalAdvance
        longest_change = "0" * 14
        for column, text in enumerate([*names, "+000.0%", longest_change], start=1):
            text_width = max(width_of(text), width_of("000.0 ms"))
            header.resizeSection(column, min(text_width, 150) + 16)
            self.tree.headerItem().setTextAlignment(column, _RIGHT)
        numbers_width = sum(header.sectionSize(column) for column in range(1, self.tree.columnCount()))
        room_for_names = self.width() - numbers_width - 24
        header.resizeSection(0, min(max(room_for_names, 200), 480))

    def _reveal(self, node: int) -> None:
        """Expand all rows above a node."""
        assert self.comparison
        ancestors = []
        while node > ROOT:
            node = self.comparison.parent[node]
            if node > ROOT:
                ancestors.append(node)
        item = self.tree.invisibleRootItem()
        for ancestor in reversed(ancestors):
            item = _child_item(item, ancestor) or item
            item.setExpanded(True)

    def _add_children(self, parent_item: QTreeWidgetItem, parent: int) -> None:
        assert self.comparison
        for node in self._children.get(parent, [])[:_MOST_CHILDREN]:
            name = self.comparison.names[node]
            item = QTreeWidgetItem(parent_item, [self._short_names[name]])
            item.setData(0, _NODE_ROLE, node)
            item.setSizeHint(0, QSize(0, self.fontMetrics().height() + 5))
            item.setToolTip(0, tooltip(name))
            if node in self._children:
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            self._show_values(item)

    def _follow_expansion(self, item: QTreeWidgetItem) -> None:
        if item.childCount() == 0:  # rows are made when they first come into sight
            self._add_children(item, _node_of(item))
        self._show_values(item)

    def _show_values(self, item: QTreeWidgetItem) -> None:
        """A collapsed row shows its inclusive value, and an expanded one its own."""
        comparison = self.comparison
        if comparison is None:
            return
        extent = _EXCLUSIVE if item.isExpanded() else _INCLUSIVE
        values = comparison.values[:, extent, _node_of(item)].tolist()
        change = values[self._compared_run] - values[0]
        is_noise = bool(change and comparison.is_noise(self._compared_run, values[0], values[self._compared_run]))
        relative = f"{change / abs(values[0]):+.1%}" if values[0] and np.isfinite(change) else ABSENT
        texts = [*map(comparison.metric.show, values), relative, comparison.show_change(change)]
        for column, text in enumerate(texts, start=1):
            item.setText(column, text)
            item.setTextAlignment(column, _RIGHT)
        for column in (len(texts) - 1, len(texts)):
            item.setData(column, Qt.ItemDataRole.ForegroundRole, QColor(theme().muted) if is_noise else None)
            item.setToolTip(column, "Within the noise of sampling" if is_noise else "")
        bar = None
        if np.isfinite(change) and not is_noise:
            is_worse = (change > 0) != comparison.metric.low_is_bad
            bar = [change / self._largest_change, is_worse]
        item.setData(len(texts), _BAR_ROLE, bar)

    def _choose_calls(self, item: QTreeWidgetItem) -> None:
        if self.comparison:
            node = _node_of(item)
            is_collapsed = node in self._children and not item.isExpanded()
            self._selector.change(calls=Calls(self.comparison.path_names(node), inclusive=is_collapsed), reveal=True)

    def _choose_metric(self, text: str) -> None:
        self._selector.change(metric=with_definitions(text, self.inputs.current_view.view.formulas))

    def _fill_runs_menu(self) -> None:
        self.runs_menu.clear()
        compared = [run.trace.name for run in self.inputs.compared_runs()]
        shown = self.inputs.history.trace
        for name in self.inputs.run_names():
            toggled = tuple(each for each in compared if each != name) if name in compared else (*compared, name)
            choose = partial(self.inputs.current_view.set_options, ComparisonOptions, only=toggled)
            action = make_action(self.runs_menu, button_text(name), choose)
            action.setCheckable(True)
            action.setChecked(name in compared)
            action.setEnabled(shown is not None and name != shown.name)
            self.runs_menu.addAction(action)

    def _choose_baseline(self, name: str) -> None:
        self.inputs.current_view.set_options(ComparisonOptions, baseline=name)


def _largest_first(sizes: Array) -> list[int]:
    nodes: list[int] = np.argsort(-sizes, kind="stable").tolist()
    return nodes


def _node_of(item: QTreeWidgetItem) -> int:
    return int(item.data(0, _NODE_ROLE))


def _child_item(parent: QTreeWidgetItem, node: int) -> QTreeWidgetItem | None:
    for row in range(parent.childCount()):
        child = parent.child(row)
        if child and _node_of(child) == node:
            return child
    return None
