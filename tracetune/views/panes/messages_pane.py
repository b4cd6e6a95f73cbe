"""The communication matrix, and the sizes of the messages."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtWidgets import QComboBox, QSplitter

from tracetune.analyses.charts.messages import Traffic
from tracetune.analyses.sheets.details import Section
from tracetune.basics.arrays import sums
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.saved_views import panes
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.panes import MessageOptions
from tracetune.traces.trace import Trace
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.grid import Band, Block, Grid
from tracetune.views.charts.plot import Axis, Plot, graphics
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.selector import Selector
from tracetune.views.style.theme import theme


class _Measure(NamedTuple):
    """What the cells of the matrix can be coloured by."""

    label: str
    unit: Unit
    metric: str  # that a click on a cell selects


class _SizeBin(NamedTuple):
    position: int
    least_bytes: int
    limit_bytes: int  # the first size beyond the bin


_MEASURES = {
    "bytes": _Measure("Bytes", Unit.BYTES, "bytes_sent"),
    "messages": _Measure("Messages", Unit.COUNT, "messages_sent"),
    "waiting": _Measure("Waiting", Unit.SECONDS, "mpi_wait"),
}
_MOST_ROWS = 256  # beyond this, neighbouring processes share a cell


class MessagesPane(ChartPane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, selector: Selector) -> None:
        super().__init__(kind, inputs, "Senders down, receivers across")
        self._selector = selector
        self.traffic: Traffic | None = None
        self._processes_per_cell = 1
        self._matrices = {key: np.zeros((0, 0)) for key in _MEASURES}

        self.choice = QComboBox()
        for key, measure in _MEASURES.items():
            self.choice.addItem(measure.label, key)
        self.choice.activated.connect(self._choose_measure)
        self.add_control("Colour", self.choice)

        self.grid = Grid(self._describe_cell)
        self.grid.chosen.connect(self._choose_cells)
        self.sizes = Plot(self._describe_size)
        self.sizes.clicked.connect(self._choose_size)
        self.sizes.theme_changed.connect(self._redraw)
        splitter = QSplitter()
        splitter.addWidget(self.grid)
        splitter.addWidget(self.sizes)
        splitter.setSizes([600, 400])
        self.set_chart(splitter)
        self.menu.insertAction(self.menu.actions()[1], self.table_action("Export the sizes…", self.sizes_sheet))

    def sheet(self) -> Sheet:
        return self.traffic.matrix_sheet() if self.traffic else Sheet()

    def sizes_sheet(self) -> Sheet:
        return self.traffic.sizes_sheet() if self.traffic else Sheet()

    def depends_on(self, bound: BoundView) -> object:
        return bound.view.options(MessageOptions), bound.selection.scope, bound.selection.calls

    def make_job(self, bound: BoundView) -> Callable[[], Traffic]:
        return partial(panes.traffic, bound)

    def forget(self) -> None:
        self.traffic = None

    def show_result(self, traffic: Traffic) -> str:
        self.traffic = traffic
        self.choice.setCurrentIndex(self.choice.findData(self._measure_key()))
        bound = self.inputs.shown_run()
        if bound and len(traffic.sender):
            self._draw_matrix(traffic, bound.trace)
            self._draw_sizes(traffic)
            return ""
        if bound and bound.selection.calls:
            return "no point-to-point message here is sent or received under the selected calls"
        return "no point-to-point message here"

    def follow_selection(self) -> None:
        selection = self._selector.selection
        if selection and selection.focus is None:
            self.grid.outline = None
            self.grid.update()

    def _redraw(self) -> None:
        if self.traffic:
            self.show_result(self.traffic)

    # The matrix

    def _measure_key(self) -> str:
        return self.inputs.current_view.options(MessageOptions).value

    def _choose_measure(self) -> None:
        self.inputs.current_view.set_options(MessageOptions, value=self.choice.currentData())

    def _draw_matrix(self, traffic: Traffic, trace: Trace) -> None:
        process_names = trace.processes.name
        per_cell = math.ceil(len(process_names) / _MOST_ROWS)
        side = math.ceil(len(process_names) / per_cell)
        cells = (traffic.sender // per_cell) * side + traffic.receiver // per_cell
        self._processes_per_cell = per_cell
        self._matrices = {
            key: sums(cells, values, side**2).reshape(side, side) for key, values in traffic.values.items()
        }

        measure = _MEASURES[self._measure_key()]
        matrix = self._matrices[self._measure_key()]
        band = Band("", process_names[::per_cell], np.where(matrix > 0, matrix, np.nan))
        ticks = [(column + 0.5, str(column * per_cell)) for column in range(side)]
        self.grid.show_bands([band], ticks, "Receiver", measure.label, partial(show, unit=measure.unit), fading=True)

    def _describe_cell(self, _band: int, row: int, column: int) -> list[Section]:
        trace = self.inputs.history.trace
        if trace is None or not any(matrix[row, column] for matrix in self._matrices.values()):
            return []
        facts = []
        for key, measure in _MEASURES.items():
            facts.append((measure.label, show(self._matrices[key][row, column], measure.unit)))
        per_cell = self._processes_per_cell
        sender = trace.processes.name[row * per_cell]
        receiver = trace.processes.name[column * per_cell]
        notes = [f"And the next {per_cell - 1} of each"] if per_cell > 1 else []
        return [Section(f"{sender} to {receiver}", notes, facts)]

    def _choose_cells(self, block: Block) -> None:
        """Highlight the senders. Either side of a message may wait, so for waiting, highlight the receivers too."""
        trace = self.inputs.history.trace
        if trace is None:
            return
        key = self._measure_key()
        cells = list(block.rows)
        if key == "waiting":
            cells += block.columns
        cell_of_location = trace.locations.process // self._processes_per_cell
        locations = np.flatnonzero(np.isin(cell_of_location, cells))
        self._selector.change(metric=_MEASURES[key].metric, focus=frozenset(locations.tolist()), reveal=True)

    # The sizes

    def _draw_sizes(self, traffic: Traffic) -> None:
        counts = traffic.messages_by_size
        sizes = [show(size, Unit.BYTES).replace(".00", "").replace(".0", "") for size in traffic.sizes_from.tolist()]

        def size_at(place: float) -> str:
            return sizes[int(place)] if place.is_integer() and 0 <= place < len(sizes) else ""

        size_axis = Axis(-0.6, len(counts) - 0.4, "Size, from", lambda place: size_at(float(place)))
        count_axis = Axis(0, max(counts.max(initial=0), 1) * 1.05, "Messages", partial(show, unit=Unit.COUNT))
        item = self.sizes.with_axes(size_axis, count_axis)
        bars = graphics().BarGraphItem(
            x=np.arange(len(counts)), height=counts, width=0.8, brush=theme().bar, pen=theme().surface
        )
        item.addItem(bars)

    def _size_bin_at(self, x: float) -> _SizeBin | None:
        position = round(x)
        if self.traffic is None or not 0 <= position < len(self.traffic.sizes_from):
            return None
        least_bytes = int(self.traffic.sizes_from[position])
        return _SizeBin(position, least_bytes, max(2 * least_bytes, 1))

    def _describe_size(self, x: float, _y: float) -> list[Section]:
        size_bin = self._size_bin_at(x)
        if size_bin is None or self.traffic is None:
            return []
        title = f"{show(size_bin.least_bytes, Unit.BYTES)} to under {show(size_bin.limit_bytes, Unit.BYTES)}"
        facts = [
            ("Messages", f"{self.traffic.messages_by_size[size_bin.position]:,}"),
            ("Bytes", show(self.traffic.bytes_by_size[size_bin.position], Unit.BYTES)),
        ]
        return [Section(title, facts=facts)]

    def _choose_size(self, x: float, _y: float) -> None:
        if size_bin := self._size_bin_at(x):
            condition = f"{size_bin.least_bytes} <= bytes_sent / messages_sent < {size_bin.limit_bytes}"
            self._selector.change(metric=f"`Messages of this size` = messages_sent where {condition}", reveal=True)
