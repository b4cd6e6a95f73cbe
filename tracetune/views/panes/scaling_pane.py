"""The whole tree of POP factors with a column for each run, and the selected cell's explanation and plot."""

from typing import NamedTuple

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QComboBox, QSplitter, QTextBrowser, QVBoxLayout, QWidget

from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.pop.factors import FACTORS
from tracetune.analyses.pop.pop_model import SCALINGS, Model
from tracetune.analyses.sheets.reports import efficiency_sheet, run_names
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import counted
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.panes import ScalingOptions
from tracetune.views.charts.factor_plot import factor_family, plot_factors
from tracetune.views.charts.plot import Plot
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.diagnosis import Diagnosis
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.requests import WindowRequests
from tracetune.views.state.selector import Selector
from tracetune.views.style.text import sections_html
from tracetune.views.widgets.factor_cells import factor_cell, factor_section, show_factor
from tracetune.views.widgets.heat_table import Cell, HeatModel, heat_table
from tracetune.views.widgets.pane import Pane, link_button

_INDENTATION = 14


class _RunFactor(NamedTuple):
    model: Model
    run: int
    key: str


class ScalingPane(Pane):
    def __init__(
        self,
        kind: PaneKind,
        diagnosis: Diagnosis,
        current_view: CurrentView,
        runs: OpenRuns,
        selector: Selector,
        requests: WindowRequests,
    ) -> None:
        super().__init__(kind)
        self._diagnosis = diagnosis
        self._current_view = current_view
        self._runs = runs
        self._selector = selector
        self._requests = requests
        self._factor_tree: list[tuple[str, int]] = []  # the key and the depth of each row

        self.window_choice = self._add_choice("From MPI_Init to MPI_Finalize", "Whole runs")
        self.scaling_choice = self._add_choice("Strong scaling (detected)", "Strong scaling", "Weak scaling")
        self.tools.setSpacing(6)
        self.tools.addStretch()
        self.tools.addWidget(link_button("Back to the profile", requests.profile_wanted.emit))

        self.model = HeatModel(self)
        self.table = heat_table(self.model)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 7)
        self.plot = Plot()
        self.explanation = QTextBrowser()
        self.explanation.document().setDocumentMargin(9)
        self.show_button = link_button("", lambda: self._show_factor(self.table.currentIndex()))
        self._splitter = QSplitter()
        self._splitter.addWidget(_column(self.table))
        self._splitter.addWidget(_column(self.explanation, footer=self.show_button))
        self._splitter.addWidget(_column(self.plot))
        self.set_content(self._splitter)

        self.table.selectionModel().currentChanged.connect(self._explain)
        self.table.doubleClicked.connect(self._show_factor)
        self.plot.theme_changed.connect(self._explain)
        self.visibilityChanged.connect(self._refresh)
        diagnosis.changed.connect(self._refresh)

    def sheet(self) -> Sheet:
        return efficiency_sheet(self._diagnosis.model) if self._diagnosis.model else Sheet()

    def _add_choice(self, *labels: str) -> QComboBox:
        choice = QComboBox()
        choice.addItems(labels)
        choice.activated.connect(self._choose_options)
        self.tools.addWidget(choice)
        return choice

    def _choose_options(self) -> None:
        kind = SCALINGS[self.scaling_choice.currentIndex()]
        whole_runs = self.window_choice.currentIndex() == 1
        self._current_view.set_options(ScalingOptions, kind=kind, whole_runs=whole_runs)
        self._diagnosis.hurry()

    def _refresh(self) -> None:
        model = self._diagnosis.model
        if model is None:
            self.model.show([], [], [])
        elif self.isVisible():
            self._show_options(model)
            self._show_table(model)
            self._explain()

    def _show_options(self, model: Model) -> None:
        options = self._current_view.options(ScalingOptions)
        self.window_choice.setCurrentIndex(int(options.whole_runs))
        self.scaling_choice.setCurrentIndex(SCALINGS.index(options.kind))
        self.scaling_choice.setVisible(model.scaling is not None)
        if options.kind == "auto":
            detected = (model.scaling or "").capitalize()
            self.scaling_choice.setItemText(0, f"{detected} scaling (detected)")

    def _show_table(self, model: Model) -> None:
        self._factor_tree = model.tree()
        names = run_names(model.traces)
        headers = [Cell("Factor", "The factors indented under one multiply to it.")]
        for name, result in zip(names, model.results, strict=True):
            short_name = name if len(name) < 14 else f"…{name[-12:]}"
            headers.append(Cell(f"{short_name}\n{counted(result.threads, 'thread')}", name))
        rows = []
        for key, depth in self._factor_tree:
            label = Cell(FACTORS[key].label, FACTORS[key].about, depth=depth)
            values = [factor_cell(model, run, key) for run in range(len(names))]
            rows.append([label, *values])

        column_keys = ["factor", *names]
        has_new_runs = self.model.keys != column_keys
        current = self.table.currentIndex()
        self.model.show(column_keys, headers, rows)
        table_width = self._fit_columns(headers, rows)
        if has_new_runs:
            self._share_width(table_width)
        if has_new_runs or not current.isValid():
            self.table.setCurrentIndex(self.model.index(0, len(names)))
        else:
            self.table.setCurrentIndex(self.model.index(min(current.row(), len(rows) - 1), current.column()))

    def _fit_columns(self, headers: list[Cell], rows: list[list[Cell]]) -> int:
        """Make each column as wide as its text, and return the width of them all."""
        width_of = self.fontMetrics().horizontalAdvance
        labels = [row[0] for row in rows]
        widths = [max(width_of(label.text) + _INDENTATION * label.depth for label in labels) + 18]
        for header in headers[1:]:
            widths.append(max(width_of(line) for line in header.text.split("\n")) + 14)
        for column, width in enumerate(widths):
            self.table.setColumnWidth(column, width)
        return sum(widths)

    def _share_width(self, table_width: int) -> None:
        for_table = min(table_width + 14, self.width() * 3 // 5)
        rest = self.width() - for_table
        self._splitter.setSizes([for_table, rest * 2 // 5, rest * 3 // 5])

    def _factor_at(self, index: QModelIndex) -> _RunFactor | None:
        """The cell with a factor's name stands for its value in the largest run."""
        model = self._diagnosis.model
        if model is None or not index.isValid() or len(model.results) != self.model.columnCount() - 1:
            return None
        run = index.column() - 1 if index.column() > 0 else len(model.results) - 1
        key, _ = self._factor_tree[index.row()]
        return _RunFactor(model, run, key)

    def _explain(self) -> None:
        current = self.table.currentIndex()
        factor = self._factor_at(current)
        if factor is None:
            return
        model, run, key = factor
        self.explanation.setHtml(sections_html([factor_section(model, run, key)]))
        metric = metrics_of(model.traces[run])[FACTORS[key].metric]
        self.show_button.setText(f"Show {metric.label} in the trees")
        self.show_button.setVisible(key in model.results[run].values)
        plot_factors(self.plot, model, factor_family(self._factor_tree, current.row()))

    def _show_factor(self, index: QModelIndex) -> None:
        if factor := self._factor_at(index):
            run, efficiency = self._diagnosis.runs[factor.run], factor.model.results[factor.run]
            show_factor(run, efficiency, factor.key, self._runs, self._selector, self._requests)


def _column(content: QWidget, footer: QWidget | None = None) -> QWidget:
    column = QWidget()
    column.setProperty("role", "page")
    layout = QVBoxLayout(column)
    layout.setContentsMargins(0, 0, 0, 4)
    layout.addWidget(content, 1)
    if footer:
        layout.addWidget(footer)
    return column
