"""The efficiency factors of the open runs, coloured by how good they are."""

from PySide6.QtCore import QEvent, QModelIndex, QObject, Qt
from PySide6.QtWidgets import QTableView

from tracetune.analyses.pop.efficiency import Efficiency
from tracetune.analyses.pop.factors import DEVICE_KEYS, FACTORS, REPLAY_KEYS, SCALING_KEYS
from tracetune.analyses.pop.pop_model import Model
from tracetune.analyses.sheets.reports import efficiency_sheet, run_names
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show, show_interval
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.traces.trace import Trace
from tracetune.views.state.current_results import CurrentResults
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.requests import WindowRequests
from tracetune.views.state.selector import Selector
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
    "device_parallel_efficiency": "Device\nparallel",
    "device_load_balance": "Device\nbalance",
    "device_communication_efficiency": "Device\ncomm.",
    "device_orchestration_efficiency": "Device\norchestr.",
    "device_offload_efficiency": "Offload\nefficiency",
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
_MOST_ROWS_IN_SIGHT = 5
_MOST_ROWS_IN_A_LOW_WINDOW = 2  # there, the timeline needs the room more
_LOW_WINDOW = 900
# In a run without counters, one cell spans these columns and says so.
_COUNTER_KEYS = ("computation_load_balance", "ipc", "ipc_balance")


class EfficiencyPane(Pane):
    def __init__(
        self, kind: PaneKind, runs: OpenRuns, results: CurrentResults, selector: Selector, requests: WindowRequests
    ) -> None:
        super().__init__(kind)
        self._runs = runs
        self._results = results
        self._selector = selector
        self._requests = requests
        self._is_refreshing = False

        self.more = link_button("All factors and scaling", self._show_scaling)
        self.tools.addStretch()
        self.tools.addWidget(plain_label("80% is the customary line for acceptable", "muted"))
        self.tools.addWidget(self.more)
        self.model = HeatModel(self)
        self.table = heat_table(self.model)
        self.table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.table.viewport().installEventFilter(self)
        self.set_content(self.table)

        self.table.selectionModel().currentRowChanged.connect(self._choose_run)
        self.table.doubleClicked.connect(self._show_factor)
        runs.changed.connect(self._refresh)
        results.changed.connect(self._refresh)

    def sheet(self) -> Sheet:
        sheet = efficiency_sheet(Model(self._runs.traces, self._efficiencies(), None))
        for key in (*REPLAY_KEYS, *SCALING_KEYS, "scaling"):  # only the Scaling pane computes these
            del sheet.columns[key]
        return sheet

    def preferred_height(self) -> int:
        is_low = self.window().height() < _LOW_WINDOW
        rows = min(len(self._runs), _MOST_ROWS_IN_A_LOW_WINDOW if is_low else _MOST_ROWS_IN_SIGHT)
        headers_height = self.titleBarWidget().sizeHint().height() + self.table.horizontalHeader().sizeHint().height()
        return headers_height + rows * self.table.verticalHeader().defaultSectionSize() + 4

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._fit_columns()
            self.table.scrollTo(self.model.index(self.table.currentIndex().row(), 0))
        return False

    def _efficiencies(self) -> list[Efficiency]:
        """Return the factors of each run. Only those of the shown run follow the filter."""
        results = self._results.latest
        efficiencies = []
        for run in self._runs:
            if results and results.profile.trace is run.trace:
                efficiencies.append(results.efficiency)
            else:
                efficiencies.append(run.efficiency)
        return efficiencies

    def _refresh(self) -> None:
        traces = self._runs.traces
        efficiencies = self._efficiencies()
        keys = _column_keys([run.efficiency for run in self._runs])
        cells = []
        for name, trace, efficiency in zip(run_names(traces), traces, efficiencies, strict=True):
            cells.append([_cell(key, name, trace, efficiency) for key in keys])

        self._is_refreshing = True
        self.model.show(keys, [_header(key) for key in keys], cells)
        self.table.clearSpans()
        for row, efficiency in enumerate(efficiencies):
            if _lacks_counters(efficiency) and _COUNTER_KEYS[0] in keys:
                self.table.setSpan(row, keys.index(_COUNTER_KEYS[0]), 1, len(_COUNTER_KEYS))
        shown_row = self._runs.shown_index
        if shown_row is not None and self.table.currentIndex().row() != shown_row:
            self.table.selectRow(shown_row)
            self.table.scrollTo(self.model.index(shown_row, 0))
        self._is_refreshing = False
        self._fit_columns()

    def _fit_columns(self) -> None:
        widths = [self._natural_width(column) for column in range(len(self.model.keys))]
        if not widths:
            return
        room = self.table.viewport().width()
        if sum(widths) > room:
            widths = [width - 6 for width in widths]
        if sum(widths) > room:  # a long name gives way before the factors scroll
            excess = sum(widths) - room
            widths[0] = max(widths[0] - excess, min(widths[0], 90))
        spare = max(room - sum(widths), 0) / len(widths)
        for column, width in enumerate(widths):
            self.table.setColumnWidth(column, int(width + spare))

    def _natural_width(self, column: int) -> float:
        keys = self.model.keys
        width_of = self.fontMetrics().horizontalAdvance
        header = str(self.model.headerData(column, Qt.Orientation.Horizontal))
        widths: list[float] = [width_of(line) for line in header.split("\n")]
        for row in self.model.cells:
            if not row[column].is_absent:
                widths.append(width_of(row[column].text))
            if keys[column] in _COUNTER_KEYS:
                spanning_cell = row[keys.index(_COUNTER_KEYS[0])]
                widths.append(width_of(spanning_cell.text) / len(_COUNTER_KEYS) - 10)
        return min(max(widths), 200) + 14

    def _choose_run(self, current: QModelIndex) -> None:
        if current.isValid() and not self._is_refreshing:
            self._runs.show(self._runs[current.row()])

    def _show_factor(self, index: QModelIndex) -> None:
        key = self.model.keys[index.column()]
        if key in FACTORS:
            run, efficiency = self._runs[index.row()], self._efficiencies()[index.row()]
            show_factor(run, efficiency, key, self._runs, self._selector, self._requests)

    def _show_scaling(self) -> None:
        self._requests.only_panes_wanted.emit(("scaling", "timeline"))


def _column_keys(efficiencies: list[Efficiency]) -> list[str]:
    def any_run_has(*keys: str) -> bool:
        return any(set(keys) <= efficiency.values.keys() for efficiency in efficiencies)

    hidden_prefixes: tuple[str, ...] = ()
    # Unless a run uses both MPI and OpenMP, their factors would only repeat the overall ones.
    if not any_run_has("mpi_load_balance", "omp_load_balance"):
        hidden_prefixes += ("mpi_", "omp_")
    hidden_prefixes += tuple(key for key in DEVICE_KEYS if not any_run_has(key))
    if any(map(any_run_has, DEVICE_KEYS)):  # there is no room for all, and the Scaling pane has the rest
        hidden_prefixes += ("mpi_load", "mpi_comm", "omp_load", "omp_comm", "startup", "shutdown")
    if not any_run_has("startup_share"):
        hidden_prefixes += ("startup", "shutdown")
    if all(map(_lacks_counters, efficiencies)):
        hidden_prefixes += _COUNTER_KEYS
    factor_keys = [key for key in _FACTOR_COLUMNS if not key.startswith(hidden_prefixes)]
    return [*_FACT_COLUMNS, *factor_keys]


def _cell(key: str, run_name: str, trace: Trace, efficiency: Efficiency) -> Cell:
    if key == "run":
        return Cell(run_name, str(trace.source))
    if key in _FACT_COLUMNS:
        window = efficiency.window
        texts = {
            "threads": f"{efficiency.threads:,}",
            "window": "filter" if window.name == "range" else window.name,
            "runtime": show(trace.seconds(window.length), Unit.SECONDS),
        }
        return Cell(texts[key], show_interval(trace.seconds(window.start), trace.seconds(window.end)))
    if key == _COUNTER_KEYS[0] and _lacks_counters(efficiency):
        reason = efficiency.unavailable[key]
        return Cell(reason, reason, is_absent=True)
    return factor_cell(Model([trace], [efficiency], None), 0, key)


def _header(key: str) -> Cell:
    if key in _FACT_COLUMNS:
        return Cell(*_FACT_COLUMNS[key])
    return Cell(_FACTOR_COLUMNS[key], f"{FACTORS[key].label}\n{FACTORS[key].about}")


def _lacks_counters(efficiency: Efficiency) -> bool:
    return not any(key in efficiency.values for key in _COUNTER_KEYS)
