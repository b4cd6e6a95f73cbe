"""The efficiency factors of the open runs, coloured by how good they are."""

from dataclasses import dataclass, replace
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from tracetune.analyses.efficiency import FACTORS, Efficiency
from tracetune.analyses.reports import efficiency_sheet, run_names
from tracetune.analyses.selection import Selection
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show, show_interval
from tracetune.traces.trace import Trace
from tracetune.views.pane import Pane
from tracetune.views.text import plain_label, tooltip
from tracetune.views.theme import heat_colour, theme
from tracetune.views.workspace import Workspace

Index = QModelIndex | QPersistentModelIndex
_NO_PARENT = QModelIndex()

# key: the header, and the metric that shows where the factor comes from
_FACTOR_COLUMNS = {
    "parallel_efficiency": ("Parallel\nefficiency", "useful_time"),
    "load_balance": ("Load\nbalance", "useful_time"),
    "communication_efficiency": ("Comm.\nefficiency", "time"),
    "mpi_parallel_efficiency": ("MPI\nparallel", "mpi_time"),
    "mpi_load_balance": ("MPI\nbalance", "mpi_time"),
    "mpi_communication_efficiency": ("MPI\ncomm.", "mpi_time"),
    "omp_parallel_efficiency": ("OpenMP\nparallel", "omp_time"),
    "omp_load_balance": ("OpenMP\nbalance", "useful_time"),
    "omp_communication_efficiency": ("OpenMP\ncomm.", "omp_time"),
    "computation_load_balance": ("Comput.\nbalance", "useful_time"),
    "ipc": ("IPC", "ipc"),
    "ipc_balance": ("IPC\nbalance", "ipc"),
    "startup_share": ("Start-\nup", "time"),
    "shutdown_share": ("Shut-\ndown", "time"),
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
_NOT_HEATED = ("ipc", "startup_share", "shutdown_share")


@dataclass(frozen=True)
class Cell:
    text: str
    about: str
    heat: float | None = None
    is_absent: bool = False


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
    factor = FACTORS[key]
    if key not in result.values:
        reason = result.unavailable[key]
        return Cell(
            reason if _spans_counters(result) and key == _COUNTER_KEYS[0] else "–",
            f"{factor.label}: {reason}",
            is_absent=True,
        )
    value = result.values[key]
    about = f"{factor.label}: {value:.4f}\n{factor.about}" + ("" if key.endswith("_share") else f"\nOver {interval}.")
    return Cell(show(value, factor.unit), about, None if key in _NOT_HEATED else value)


def _spans_counters(result: Efficiency) -> bool:
    return not any(key in result.values for key in _COUNTER_KEYS)


class EfficiencyModel(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.keys: list[str] = []
        self.cells: list[list[Cell]] = []

    def show(self, keys: list[str], cells: list[list[Cell]]) -> None:
        if keys == self.keys and len(cells) == len(self.cells):
            self.cells = cells
            self.dataChanged.emit(self.index(0, 0), self.index(len(cells) - 1, len(keys) - 1))
        else:
            self.beginResetModel()
            self.keys, self.cells = keys, cells
            self.endResetModel()

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.cells)

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.keys)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if not index.isValid():
            return None
        cell = self.cells[index.row()][index.column()]
        if role == Qt.ItemDataRole.DisplayRole:
            return cell.text
        return tooltip(cell.about) if role == Qt.ItemDataRole.ToolTipRole else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.keys):
            return None
        key = self.keys[section]
        if role == Qt.ItemDataRole.DisplayRole:
            return (_FACT_COLUMNS.get(key) or _FACTOR_COLUMNS[key])[0]
        if role == Qt.ItemDataRole.TextAlignmentRole and key == "run":
            return Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(
                _FACT_COLUMNS[key][1] if key in _FACT_COLUMNS else f"{FACTORS[key].label}\n{FACTORS[key].about}"
            )
        return None


class _HeatDelegate(QStyledItemDelegate):
    def __init__(self, model: EfficiencyModel) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        cell, rect = self._model.cells[index.row()][index.column()], option.rect
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(rect, QColor(theme().selected))
        if cell.heat is not None:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(heat_colour(cell.heat))
            painter.drawRoundedRect(rect.adjusted(2, 2, -2, -2), 3, 3)
        painter.setPen(QColor(theme().muted if cell.is_absent else theme().text))
        is_name = index.column() == 0
        rect = rect.adjusted(8 if is_name else 1, 0, -1, 0)
        text = option.fontMetrics.elidedText(
            cell.text, Qt.TextElideMode.ElideMiddle if is_name else Qt.TextElideMode.ElideRight, rect.width()
        )
        painter.drawText(
            rect,
            Qt.AlignmentFlag.AlignVCenter | (Qt.AlignmentFlag.AlignLeft if is_name else Qt.AlignmentFlag.AlignHCenter),
            text,
        )


class EfficiencyPane(Pane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Efficiency", workspace)
        self.tools.addStretch()
        self.tools.addWidget(plain_label("80% is the customary line for acceptable", "muted"))
        self.model = EfficiencyModel(self)
        self.table = table = QTableView()
        table.setModel(self.model)
        table.setItemDelegate(_HeatDelegate(self.model))
        table.setShowGrid(False)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        table.horizontalHeader().setHighlightSections(False)
        table.horizontalHeader().setSectionsClickable(False)
        table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        table.viewport().installEventFilter(self)
        self.set_content(table)
        self._following = False
        table.selectionModel().currentRowChanged.connect(self._choose)
        table.doubleClicked.connect(self._explain)
        workspace.runs_changed.connect(self._refresh)
        workspace.results_changed.connect(self._refresh)

    def sheet(self) -> Sheet:
        return efficiency_sheet([run.trace for run in self.workspace.runs], self._results())

    def preferred_height(self, rows: int) -> int:
        above = self.titleBarWidget().sizeHint().height() + self.table.horizontalHeader().sizeHint().height()
        return above + rows * self.table.verticalHeader().defaultSectionSize() + 4

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._fit_columns()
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
        self.model.show(keys, [[_cell(key, *row) for key in keys] for row in rows])
        self.table.clearSpans()
        for row, result in enumerate(results):
            if _spans_counters(result):
                self.table.setSpan(row, keys.index(_COUNTER_KEYS[0]), 1, len(_COUNTER_KEYS))
        if state and state.run in runs and self.table.currentIndex().row() != runs.index(state.run):
            self.table.selectRow(runs.index(state.run))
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
        if widths and sum(widths) > room:  # a long name gives way before the factors scroll
            widths[0] = max(widths[0] - (sum(widths) - room), min(widths[0], 90))
        spare = max(room - sum(widths), 0) / max(len(keys), 1)
        for column, width in enumerate(widths):
            self.table.setColumnWidth(column, int(width + spare))

    def _choose(self, current: QModelIndex) -> None:
        if current.isValid() and not self._following:
            self.workspace.show_run(self.workspace.runs[current.row()])

    def _explain(self, index: QModelIndex) -> None:
        """Filter to the factor's window, and select the metric behind it."""
        state, key = self.workspace.state, self.model.keys[index.column()]
        result = self._results()[index.row()]
        if state and key in result.values and not key.endswith("_share"):
            metric = _FACTOR_COLUMNS[key][1]
            if metric == "time":
                metric = "mpi_time" if "mpi_load_balance" in result.values else "omp_time"
            scope = replace(state.selection.scope, window=None if result.window.name == "whole" else result.window)
            self.workspace.select(Selection(scope, metric), reveal=True)
