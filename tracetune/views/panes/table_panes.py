"""The panes that are plain tables: of devices, and of files. A click on a row selects what the row stands for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QModelIndex
from PySide6.QtWidgets import QTableView

from tracetune.analyses.selection.selection import Calls, Window
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.views.charts.base import ChartPane
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.selector import Selector
from tracetune.views.state.zoomer import Zoomer
from tracetune.views.widgets.heat_table import Cell, HeatModel, heat_table

_MOST_ROWS = 2000
_WIDEST_COLUMN = 300
_HEADERS = {
    "start_s": Cell("Start", "When the step begins on the host."),
    "duration_s": Cell("Duration", "The length of the step, or of the filter."),
    "kernel_s": Cell("Computing", "Time in which a kernel computes on any stream of the device."),
    "unhidden_s": Cell("Unhidden\ncomm.", "Copies and collectives during which no kernel computes."),
    "idle_s": Cell("Idle", "Time in which no stream of the device works."),
    "busy_s": Cell("Busy", "Time in which any stream of the device works."),
    "communication_s": Cell("All\ncomm.", "Time in copies and collectives, hidden or not."),
    "overlap": Cell("Overlap", "The share of the communication during which a kernel computes."),
    "collective_overlap": Cell("Overlap of\ncollectives", "The same for NCCL's and RCCL's kernels alone."),
    "launched_by": Cell("Launched by", "The host's call path that asked for most of this time."),
    "bytes_per_s": Cell("Bandwidth", "Bytes over the time in the calls."),
    "mean_bytes": Cell("Mean\nsize", "Bytes per call."),
    "calls_under_4k": Cell("Under\n4 KiB", "The number of calls of this size."),
    "calls_under_1m": Cell("4 KiB to\n1 MiB", "The number of calls of this size."),
    "calls_from_1m": Cell("From\n1 MiB", "The number of calls of this size."),
    "callpath": Cell("Call path", "That of the largest transfer."),
}


class _TablePane(ChartPane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, selector: Selector, hint: str) -> None:
        super().__init__(kind, inputs, hint)
        self._selector = selector
        self._sheet = Sheet()
        self.model = HeatModel(self)
        self.table = heat_table(self.model)
        self.table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.clicked.connect(self._choose_row)

    def choose(self, bound: BoundView, row: dict[str, Any]) -> None:
        raise NotImplementedError

    def sheet(self) -> Sheet:
        return self._sheet

    def depends_on(self, bound: BoundView) -> object:
        return bound.selection.scope, self.kind.options and bound.view.options(self.kind.options)

    def make_job(self, bound: BoundView) -> Callable[[], Sheet]:
        return partial(self.kind.tables[0].make, bound)

    def forget(self) -> None:
        self._sheet = Sheet()

    def show_result(self, sheet: Sheet) -> str:
        self._sheet = sheet
        if len(sheet) == 0:
            return next(iter(sheet.unavailable.values()), "there is nothing in this range")
        keys = list(sheet.columns)
        headers = [_HEADERS.get(key) or Cell(key.replace("_", " ").capitalize(), "") for key in keys]
        cells = [[_cell(sheet, key, row[key]) for key in keys] for row in sheet.head(_MOST_ROWS).records()]
        self.model.show(keys, headers, cells)
        width_of = self.fontMetrics().horizontalAdvance
        for column, header in enumerate(headers):
            texts = [*header.text.split("\n"), *(row[column].text[:80] for row in cells)]
            self.table.setColumnWidth(column, min(max(map(width_of, texts)) + 22, _WIDEST_COLUMN))
        return ""

    def _choose_row(self, index: QModelIndex) -> None:
        if bound := self.inputs.shown_run():
            self.choose(bound, {key: values[index.row()] for key, values in self._sheet.columns.items()})


class DevicesPane(_TablePane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, selector: Selector, zoomer: Zoomer) -> None:
        super().__init__(kind, inputs, selector, "Click a step to zoom, or a kernel to select it")
        self._zoomer = zoomer
        self.by = self.add_choice("By", "by", {"device": "Device", "step": "Training step", "kernel": "Kernel"})
        self.set_chart(self.table)

    def choose(self, bound: BoundView, row: dict[str, Any]) -> None:
        if "kernel" in row:
            self._selector.select(replace(bound.selection, calls=Calls((row["kernel"],), rooted=False)))
        elif "step" in row:
            start = row["start_s"] * bound.trace.header.ticks_per_second
            self._zoomer.zoom_to(Window(start, start + row["duration_s"] * bound.trace.header.ticks_per_second))


class FilesPane(_TablePane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, selector: Selector) -> None:
        super().__init__(kind, inputs, selector, "Click a row to select its calls")
        self.set_chart(self.table)

    def choose(self, bound: BoundView, row: dict[str, Any]) -> None:
        if row["callpath"]:
            calls = Calls.parse(bound.trace, row["callpath"])
            self._selector.select(replace(bound.selection, metric="io_bytes", calls=calls))


def _cell(sheet: Sheet, key: str, value: Any) -> Cell:
    if value is None:
        return Cell(show(None, Unit.COUNT), "", is_absent=True)
    text = sheet.shown_as.get(key, str)(value)
    return Cell(text.rpartition("/")[2] if key in ("callpath", "launched_by") else text, text)
