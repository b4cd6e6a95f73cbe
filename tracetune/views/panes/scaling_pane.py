"""The whole POP tree, a column for each run, with a plot and the selected cell's explanation."""

import numpy as np
from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtWidgets import QComboBox, QSplitter, QTextBrowser, QVBoxLayout, QWidget

from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.pop.factors import FACTORS
from tracetune.analyses.pop.pop_model import SCALINGS, Model
from tracetune.analyses.sheets.reports import efficiency_sheet, run_names
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, counted
from tracetune.views.charts.plot import LINE_COLOURS, Plot, graphics
from tracetune.views.state.diagnosis import Diagnosis
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.text import sections_html
from tracetune.views.style.theme import theme
from tracetune.views.widgets.factor_cells import factor_cell, factor_section, show_factor
from tracetune.views.widgets.heat_table import Cell, HeatModel, heat_table
from tracetune.views.widgets.pane import Pane, link_button

_ACCEPTABLE = 80


class ScalingPane(Pane):
    def __init__(self, workspace: Workspace, diagnosis: Diagnosis) -> None:
        super().__init__("Scaling", workspace)
        self._diagnosis = diagnosis
        self._rows: list[tuple[str, int]] = []
        self.window_choice, self.scaling_choice = QComboBox(), QComboBox()
        self.window_choice.addItems(["From MPI_Init to MPI_Finalize", "Whole runs"])
        self.scaling_choice.addItems(["Strong scaling (detected)", "Strong scaling", "Weak scaling"])
        self.tools.setSpacing(6)
        for choice in (self.window_choice, self.scaling_choice):
            choice.activated.connect(self._choose)
            self.tools.addWidget(choice)
        self.tools.addStretch()
        self.tools.addWidget(link_button("Back to the profile", workspace.trees_wanted.emit))

        self.model = HeatModel(self)
        self.table = heat_table(self.model)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 7)
        self.plot, self.explanation = Plot(), QTextBrowser()
        self.explanation.document().setDocumentMargin(9)
        self.show_button = link_button("", lambda: self._show(self.table.currentIndex()))
        self._splitter = QSplitter()
        for parts in ([self.table], [self.explanation, self.show_button], [self.plot]):
            column = QWidget()
            column.setProperty("role", "page")
            layout = QVBoxLayout(column)
            layout.setContentsMargins(0, 0, 0, 4)
            for place, part in enumerate(parts):
                layout.addWidget(part, int(place == 0))
            self._splitter.addWidget(column)
        self.set_content(self._splitter)
        self.table.selectionModel().currentChanged.connect(self._explain)
        self.table.doubleClicked.connect(self._show)
        self.plot.theme_changed.connect(self._explain)
        self.visibilityChanged.connect(self._refresh)
        diagnosis.changed.connect(self._refresh)

    def sheet(self) -> Sheet:
        return efficiency_sheet(self._diagnosis.model) if self._diagnosis.model else Sheet()

    def _choose(self) -> None:
        kind = SCALINGS[self.scaling_choice.currentIndex()]
        self.workspace.set_options("scaling", kind=kind, whole_runs=self.window_choice.currentIndex() == 1)
        self._diagnosis.hurry()

    def _refresh(self) -> None:
        model, current = self._diagnosis.model, self.table.currentIndex()
        if model is None:
            self.model.show([], [], [])
        if model is None or not self.isVisible():
            return
        self.window_choice.setCurrentIndex(int(self.workspace.view.scaling.whole_runs))
        self.scaling_choice.setCurrentIndex(SCALINGS.index(self.workspace.view.scaling.kind))
        self.scaling_choice.setVisible(model.scaling is not None)
        if self.workspace.view.scaling.kind == "auto":
            self.scaling_choice.setItemText(0, f"{(model.scaling or '').capitalize()} scaling (detected)")
        self._rows, names = model.tree(), run_names(model.traces)
        headers = [Cell("Factor", "The factors indented under one multiply to it.")] + [
            Cell(f"{name if len(name) < 14 else '…' + name[-12:]}\n{counted(result.threads, 'thread')}", name)
            for name, result in zip(names, model.results, strict=True)
        ]
        cells = [
            [Cell(FACTORS[key].label, FACTORS[key].about, depth=depth)]
            + [factor_cell(model, run, key) for run in range(len(names))]
            for key, depth in self._rows
        ]
        is_new = self.model.keys != ["factor", *names]
        self.model.show(["factor", *names], headers, cells)
        width_of = self.fontMetrics().horizontalAdvance
        widths = [max(width_of(row[0].text) + 14 * row[0].depth for row in cells) + 18]
        widths += [max(map(width_of, header.text.split("\n"))) + 14 for header in headers[1:]]
        for column, width in enumerate(widths):
            self.table.setColumnWidth(column, width)
        if is_new:
            table = min(sum(widths) + 14, self.width() * 3 // 5)
            self._splitter.setSizes([table, (self.width() - table) * 2 // 5, (self.width() - table) * 3 // 5])
        self.table.setCurrentIndex(
            self.model.index(0, len(names))
            if is_new or not current.isValid()
            else self.model.index(min(current.row(), len(cells) - 1), current.column())
        )
        self._explain()

    def _cell(self, index: QModelIndex) -> tuple[Model, int, str] | None:
        """A factor's name stands for its value in the largest run."""
        model = self._diagnosis.model
        if model is None or not index.isValid() or len(model.results) != self.model.columnCount() - 1:
            return None
        return model, (index.column() or len(model.results)) - 1, self._rows[index.row()][0]

    def _explain(self) -> None:
        if (cell := self._cell(self.table.currentIndex())) is None:
            return
        model, run, key = cell
        self.explanation.setHtml(sections_html([factor_section(*cell)]))
        self.show_button.setText(f"Show {metrics_of(model.traces[run])[FACTORS[key].metric].label} in the trees")
        self.show_button.setVisible(key in model.results[run].values)
        self._draw(model, self.table.currentIndex().row())

    def _draw(self, model: Model, row: int) -> None:
        """The factor with its parts; one without parts, with its parent and siblings."""
        rows, depths = self._rows, [*(depth for _, depth in self._rows), 0]
        while depths[row] > 0 and depths[row + 1] <= depths[row]:
            row = max(above for above in range(row) if depths[above] < depths[row])
        stop = next(below for below in range(row + 1, len(depths)) if depths[below] <= depths[row])
        keys = [rows[row][0], *(key for key, depth in rows[row:stop] if depth == depths[row] + 1)]
        is_fraction = FACTORS[keys[0]].unit is Unit.FRACTION
        unit = " (s)" if FACTORS[keys[0]].unit is Unit.SECONDS else ""
        item = self.plot.cleared("Threads", "%" if is_fraction else FACTORS[keys[0]].label + unit)
        threads = np.array([max(result.threads, 1) for result in model.results])
        across, dashed = np.log2(threads), graphics().mkPen(theme().faint, style=Qt.PenStyle.DashLine)
        item.getAxis("bottom").setTicks([[(x, str(count)) for x, count in zip(across, threads, strict=True)]])
        entries = [(colour, FACTORS[key].label) for colour, key in zip(LINE_COLOURS, keys, strict=False)]
        if is_fraction:
            item.plot([across.min() - 0.2, across.max() + 0.2], [_ACCEPTABLE] * 2, pen=dashed)
            entries.append((theme().faint, "Acceptable"))
        elif keys == ["speedup"]:
            item.plot(
                across, threads / threads.min() if model.scaling == "strong" else np.ones(len(across)), pen=dashed
            )
            entries.append((theme().faint, "Ideal"))
        for key, colour in reversed(list(zip(keys, LINE_COLOURS, strict=False))):
            values = np.array([result.values.get(key, np.nan) for result in model.results]) * (
                100 if is_fraction else 1
            )
            known, pen = np.isfinite(values), graphics().mkPen(colour, width=2)
            item.plot(
                across[known], values[known], pen=pen, antialias=True,
                symbol="o", symbolSize=7, symbolBrush=colour, symbolPen=None,
            )  # fmt: skip
        self.plot.show_legend(entries)

    def _show(self, index: QModelIndex) -> None:
        if cell := self._cell(index):
            model, run, key = cell
            show_factor(self.workspace, self._diagnosis.runs[run], model.results[run], key)
