"""The efficiency factors of the open runs, coloured by how good they are."""

from PySide6.QtCore import QEvent, QModelIndex, QObject, Qt
from PySide6.QtWidgets import QTableView

from tracetune.analyses.pop.efficiency import Efficiency
from tracetune.analyses.pop.factors import FACTORS, REPLAY_KEYS, SCALING_KEYS
from tracetune.analyses.pop.pop_model import Model
from tracetune.analyses.sheets.reports import efficiency_sheet, run_names
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show, show_interval
from tracetune.traces.trace import Trace
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.text import plain_label
from tracetune.views.widgets.factor_cells import factor_cell, show_factor
from tracetune.views.widgets.heat_table import Cell, HeatModel, heat_table
from tracetune.views.widgets.pane import Pane, link_button

_FACTOR_COLUMNS = {
    "parallel_efficiency": "Parallel\nefficiency",
    "load_balance": "Load\nbalance",
    "communication_efficiency": "Comm.\nefficiency",
    "mpi_parallel_efficiency": "MPI\nparallel",
    "mpi_load_balance": "MPI\nbalance",
    "mpi_communication_efficiency": "MPI\ncomm.",
    "omp_parallel_efficiency": "OpenMP\nparallel",
    "omp_load_balance": "OpenMP\nbalance",
    "omp_communication_efficiency": "OpenMP\ncomm.",
    "computation_load_balance": "Comput.\nbalance",
    "ipc": "IPC",
    "ipc_balance": "IPC\nbalance",
    "startup_share": "Start-\nup",
    "shutdown_share": "Shut-\ndown",
}
_FACT_COLUMNS = {
    "run": ("Run", "Click a row to show that run; double-click a factor to see where it comes from."),
    "threads": ("Threads", "The CPU threads that the factors count."),
    "window": (
        "Window",
        "mpi: from the last exit of MPI_Init to the last entry of MPI_Finalize.\n"
        "whole: from the first event to the last.\nfilter: the range selected in the timeline.",
    ),
    "runtime": ("Runtime", "The length of the window."),
}
_COUNTER_KEYS = ("computation_load_balance", "ipc", "ipc_balance")


def _keys_for(results: list[Efficiency]) -> list[str]:
    """Without threads the MPI factors only repeat the overall ones, and without MPI the OpenMP ones do."""

    def anyone_has(*keys: str) -> bool:
        return any(all(key in result.values for key in keys) for result in results)

    hidden = () if anyone_has("mpi_load_balance", "omp_load_balance") else ("mpi_", "omp_")
    hidden += () if anyone_has("startup_share") else ("startup", "shutdown")  # type: ignore[assignment]
    return [*_FACT_COLUMNS, *(key for key in _FACTOR_COLUMNS if not key.startswith(hidden))]


def _cell(key: str, name: str, trace: Trace, result: Efficiency) -> Cell:
    window = result.window
    interval = show_interval(trace.seconds(window.start), trace.seconds(window.end))
    if key in _FACT_COLUMNS:
        texts = {
            "run": name,
            "threads": f"{result.threads:,}",
            "window": "filter" if window.name == "range" else window.name,
            "runtime": show(trace.seconds(window.length), Unit.SECONDS),
        }
        return Cell(texts[key], str(trace.source) if key == "run" else interval)
    if _spans_counters(result) and key == _COUNTER_KEYS[0]:
        return Cell(result.unavailable[key], result.unavailable[key], is_absent=True)
    return factor_cell(Model([trace], [result], None), 0, key)


def _header(key: str) -> Cell:
    if key in _FACT_COLUMNS:
        return Cell(*_FACT_COLUMNS[key])
    return Cell(_FACTOR_COLUMNS[key], f"{FACTORS[key].label}\n{FACTORS[key].about}")


def _spans_counters(result: Efficiency) -> bool:
    return not any(key in result.values for key in _COUNTER_KEYS)


class EfficiencyPane(Pane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Efficiency", workspace)
        self.tools.addStretch()
        self.tools.addWidget(plain_label("80% is the customary line for acceptable", "muted"))
        self.more = link_button("All factors and scaling", lambda: workspace.panes_wanted.emit(("scaling", "timeline")))
        self.tools.addWidget(self.more)
        self.model = HeatModel(self)
        self.table = table = heat_table(self.model)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.viewport().installEventFilter(self)
        self.set_content(table)
        self._following = False
        table.selectionModel().currentRowChanged.connect(self._choose)
        table.doubleClicked.connect(self._explain)
        workspace.runs_changed.connect(self._refresh)
        workspace.results_changed.connect(self._refresh)

    def sheet(self) -> Sheet:
        sheet = efficiency_sheet(Model([run.trace for run in self.workspace.runs], self._results(), None))
        for key in (*REPLAY_KEYS, *SCALING_KEYS, "scaling"):
            del sheet.columns[key]
        return sheet

    def preferred_height(self, rows: int) -> int:
        above = self.titleBarWidget().sizeHint().height() + self.table.horizontalHeader().sizeHint().height()
        return above + rows * self.table.verticalHeader().defaultSectionSize() + 4

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._fit_columns()
            self.table.scrollTo(self.model.index(self.table.currentIndex().row(), 0))
        return False

    def _results(self) -> list[Efficiency]:
        results = self.workspace.results
        return [
            results.efficiency if results and results.profile.trace is run.trace else run.efficiency
            for run in self.workspace.runs
        ]

    def _refresh(self) -> None:
        runs, state, results = self.workspace.runs, self.workspace.state, self._results()
        traces, keys = [run.trace for run in runs], _keys_for([run.efficiency for run in runs])
        rows = zip(run_names(traces), traces, results, strict=True)
        self._following = True
        self.model.show(keys, [_header(key) for key in keys], [[_cell(key, *row) for key in keys] for row in rows])
        self.table.clearSpans()
        for row, result in enumerate(results):
            if _spans_counters(result):
                self.table.setSpan(row, keys.index(_COUNTER_KEYS[0]), 1, len(_COUNTER_KEYS))
        if state and state.run in runs and self.table.currentIndex().row() != runs.index(state.run):
            self.table.selectRow(runs.index(state.run))
            self.table.scrollTo(self.model.index(runs.index(state.run), 0))
        self._following = False
        self._fit_columns()

    def _fit_columns(self) -> None:
        keys, rows, width_of = self.model.keys, self.model.cells, self.fontMetrics().horizontalAdvance
        widths = []
        for column, key in enumerate(keys):
            header = str(self.model.headerData(column, Qt.Orientation.Horizontal)).split("\n")
            spanned = [
                width_of(row[keys.index(_COUNTER_KEYS[0])].text) / 3 - 10 for row in rows if key in _COUNTER_KEYS
            ]
            texts = [row[column].text for row in rows if not row[column].is_absent]
            widths.append(min(max([*map(width_of, [*header, *texts]), *spanned]), 200) + 14)
        room = self.table.viewport().width()
        if widths and sum(widths) > room:
            widths = [width - 6 for width in widths]
        if widths and sum(widths) > room:  # a long name gives way before the factors scroll
            widths[0] = max(widths[0] - (sum(widths) - room), min(widths[0], 90))
        spare = max(room - sum(widths), 0) / max(len(keys), 1)
        for column, width in enumerate(widths):
            self.table.setColumnWidth(column, int(width + spare))

    def _choose(self, current: QModelIndex) -> None:
        if current.isValid() and not self._following:
            self.workspace.show_run(self.workspace.runs[current.row()])

    def _explain(self, index: QModelIndex) -> None:
        if (key := self.model.keys[index.column()]) in FACTORS:
            show_factor(self.workspace, self.workspace.runs[index.row()], self._results()[index.row()], key)
