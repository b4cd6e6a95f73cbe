"""The runs' call trees as one, with the change of the selected metric from a baseline."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QComboBox,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from tracetune.analyses.formulas.syntax import with_definitions
from tracetune.analyses.selection.selection import Calls
from tracetune.analyses.sheets.comparison import Comparison
from tracetune.analyses.sheets.reports import run_names
from tracetune.basics.sheet import Sheet
from tracetune.saved_views import panes
from tracetune.saved_views.binding import Binding, described
from tracetune.traces.codes import ROOT
from tracetune.views.charts.base import ChartPane
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.text import plain_label, tooltip
from tracetune.views.style.theme import theme, translucent
from tracetune.views.widgets.formula_edit import FormulaBox
from tracetune.views.widgets.heat_table import Index

_USUAL = ("time", "useful_time", "mpi_time", "mpi_wait", "omp_time", "visits", "bytes_sent", "ipc")
_NODE = Qt.ItemDataRole.UserRole
_OPENED_UNASKED = 3
_MOST_CHILDREN = 2000


class _ChangeDelegate(QStyledItemDelegate):
    """A bar from the middle: to the right for more, red where that is worse."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if bar := index.data(_NODE):
            (share, is_worse), rect = bar, option.rect
            area = QRectF(rect.center().x(), rect.y() + 2, share * (rect.width() - 6) / 2, rect.height() - 4)
            painter.fillRect(area.normalized(), translucent(theme().heat[0 if is_worse else 2]))
        super().paint(painter, option, index)


class ComparisonPane(ChartPane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Comparison", workspace, "The selected run against the baseline")
        self.comparison: Comparison | None = None
        self._other, self._largest = 1, 1.0
        self._children: dict[int, list[int]] = {}
        self.value, self.baseline = FormulaBox(workspace, _USUAL), QComboBox()
        self.value.chosen.connect(self._choose_metric)
        self.baseline.textActivated.connect(lambda name: workspace.set_options("comparison", baseline=name))
        for label, box in (("Metric", self.value), ("Baseline", self.baseline)):
            self.controls.addWidget(plain_label(label, "muted"))
            self.controls.addWidget(box, 20 * (box is self.value))
        self.add_check_box("Per thread", "per_thread", "Divide each run's sums by its number of threads")
        self.summary, self.tree = plain_label(), QTreeWidget()
        self.summary.setWordWrap(True)
        self.summary.setContentsMargins(9, 3, 9, 3)
        self.tree.setUniformRowHeights(True)
        self.tree.setIndentation(14)
        self.tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.tree.setItemDelegate(_ChangeDelegate(self.tree))
        self.tree.header().setStretchLastSection(True)
        self.tree.itemExpanded.connect(self._unfolded)
        self.tree.itemCollapsed.connect(self._show_values)
        self.tree.itemClicked.connect(self._choose)
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.summary)
        layout.addWidget(self.tree, 1)
        self.set_chart(page)

    def sheet(self) -> Sheet:
        return self.comparison.sheet(outside=True) if self.comparison else Sheet()

    def question(self, shown: Binding) -> object:
        runs = [(each.trace, each.selection.scope) for each in self.workspace.bindings()]
        return runs, shown.selection.metric, shown.view.comparison

    def work(self, shown: Binding) -> Callable[[], tuple[Comparison, list[str], int] | None]:
        runs = self.workspace.bindings()
        order = panes.baseline_first(names := run_names([each.trace for each in runs]), shown.view.comparison.baseline)
        other = [runs[index].trace for index in order].index(shown.trace) or len(runs) - 1
        self.value.show_formula(described(shown.trace, shown.view, shown.selection, None).metric)
        self.baseline.clear()
        self.baseline.addItems(names)
        self.baseline.setCurrentIndex(order[0])

        def compare() -> tuple[Comparison, list[str], int] | None:
            if len(runs) < 2:
                return None
            sides = [panes.comparison_side(runs[index], shown.selection.metric) for index in order]
            return Comparison(sides), [names[index] for index in order], other

        return compare

    def forget(self) -> None:
        self.comparison = None

    def show_result(self, result: tuple[Comparison, list[str], int] | None) -> str:
        self.comparison = None
        self.tree.clear()
        if result is None:
            return "open a second run to compare this one with"
        found, names, self._other = result
        self.comparison = found
        change = np.abs(np.nan_to_num(found.values[self._other] - found.values[0]))
        self._largest, self._children = float(change.max()) or 1.0, defaultdict(list)
        for node in np.argsort(-change[1], kind="stable").tolist():
            if found.occurs[node]:
                self._children[found.parent[node] or -1].append(node)
        notes = [f"{each.trace.name} {note}." for each in self.workspace.bindings() for note in each.notes]
        self.summary.setText(" ".join([found.summary(self._other), *notes]))
        self.tree.setColumnCount(len(names) + 2)
        self.tree.setHeaderLabels(["Call path", *names, "Change"])
        header, width_of = self.tree.header(), self.fontMetrics().horizontalAdvance
        for column, name in enumerate([*names, "0" * 14], start=1):
            header.resizeSection(column, min(max(width_of(name), width_of("000.0 ms")), 150) + 16)
            self.tree.headerItem().setTextAlignment(column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        numbers = sum(header.sectionSize(column) for column in range(1, len(names) + 2))
        header.resizeSection(0, min(max(self.width() - numbers - 24, 200), 480))
        self._add_children(self.tree.invisibleRootItem(), -1)
        for node in np.argsort(-change[0], kind="stable")[:_OPENED_UNASKED].tolist():
            self._reveal(node)
        return ""

    def _reveal(self, node: int) -> None:
        assert self.comparison
        route, item = [], self.tree.invisibleRootItem()
        while node > ROOT and (node := self.comparison.parent[node]) > ROOT:
            route.append(node)
        for step in reversed(route):
            children = (item.child(row) for row in range(item.childCount()))
            item = next((each for each in children if each and each.data(0, _NODE + 1) == step), item)
            item.setExpanded(True)

    def _add_children(self, parent: QTreeWidgetItem, node: int) -> None:
        assert self.comparison
        for child in self._children.get(node, [])[:_MOST_CHILDREN]:
            item = QTreeWidgetItem(parent, [self.comparison.names[child]])
            item.setData(0, _NODE + 1, child)
            item.setSizeHint(0, QSize(0, self.fontMetrics().height() + 5))
            item.setToolTip(0, tooltip(self.comparison.names[child]))
            if child in self._children:
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            self._show_values(item)

    def _unfolded(self, item: QTreeWidgetItem) -> None:
        if item.childCount() == 0:
            self._add_children(item, item.data(0, _NODE + 1))
        self._show_values(item)

    def _show_values(self, item: QTreeWidgetItem) -> None:
        """A folded row has its inclusive value, as in the Calls pane."""
        if found := self.comparison:
            values = found.values[:, int(not item.isExpanded()), item.data(0, _NODE + 1)].tolist()
            change = values[self._other] - values[0]
            for column, text in enumerate([*map(found.metric.show, values), found.show_change(change)], start=1):
                item.setText(column, text)
                item.setTextAlignment(column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            bar = [change / self._largest, (change > 0) != found.metric.low_is_bad] if np.isfinite(change) else None
            item.setData(len(values) + 1, _NODE, bar)

    def _choose(self, item: QTreeWidgetItem) -> None:
        if self.comparison and (state := self.workspace.state):
            node = item.data(0, _NODE + 1)
            calls = Calls(self.comparison.path_names(node), inclusive=node in self._children and not item.isExpanded())
            self.workspace.select(replace(state.selection, calls=calls), reveal=True)

    def _choose_metric(self, text: str) -> None:
        if state := self.workspace.state:
            self.workspace.select(replace(state.selection, metric=with_definitions(text, self.workspace.view.formulas)))
