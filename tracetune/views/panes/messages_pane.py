"""The communication matrix, and the sizes of the messages."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtWidgets import QComboBox, QSplitter

from tracetune.analyses.charts.messages import Traffic, traffic
from tracetune.analyses.sheets.details import Section
from tracetune.basics.arrays import sums
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.saved_views.binding import Binding
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.grid import Band, Block, Grid
from tracetune.views.charts.plot import Axis, Plot, graphics
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.text import plain_label
from tracetune.views.style.theme import theme

_VALUES = {
    "bytes": ("Bytes", Unit.BYTES, "bytes_sent"),
    "messages": ("Messages", Unit.COUNT, "messages_sent"),
    "waiting": ("Waiting", Unit.SECONDS, "mpi_wait"),
}
_MOST_ROWS = 256  # beyond this, neighbouring processes share a cell


class MessagesPane(ChartPane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Messages", workspace, "Senders down, receivers across")
        self.traffic: Traffic | None = None
        self._per_cell, self._cells = 1, {key: np.zeros((0, 0)) for key in _VALUES}
        self.choice = QComboBox()
        for key, (label, _, _) in _VALUES.items():
            self.choice.addItem(label, key)
        self.choice.activated.connect(lambda: workspace.set_options("messages", value=self.choice.currentData()))
        self.controls.addWidget(plain_label("Colour", "muted"))
        self.controls.addWidget(self.choice)
        self.grid, self.sizes = Grid(self._describe), Plot(self._describe_size)
        self.grid.chosen.connect(self._choose)
        self.sizes.clicked.connect(self._choose_size)
        self.sizes.theme_changed.connect(lambda: self.traffic and self.show_result(self.traffic))
        both = QSplitter()
        for part in (self.grid, self.sizes):
            both.addWidget(part)
        both.setSizes([600, 400])
        self.set_chart(both)
        self.menu.insertAction(self.menu.actions()[1], self.table_action("Export the sizes…", self.sizes_sheet))

    def sheet(self) -> Sheet:
        return self.traffic.matrix_sheet() if self.traffic else Sheet()

    def sizes_sheet(self) -> Sheet:
        return self.traffic.sizes_sheet() if self.traffic else Sheet()

    def question(self, shown: Binding) -> object:
        return shown.view.messages, shown.selection.scope, shown.selection.calls

    def work(self, shown: Binding) -> Callable[[], Traffic]:
        return partial(traffic, shown.trace, shown.selection)

    def forget(self) -> None:
        self.traffic = None

    def show_result(self, result: Traffic) -> str:
        self.traffic, state, key = result, self.workspace.state, self.workspace.view.messages.value
        self.choice.setCurrentIndex(self.choice.findData(key))
        if state is None or len(result.sender) == 0:
            return "no point-to-point message here" + " is sent or received under the selected calls" * bool(
                state and state.selection.calls
            )
        names = state.run.trace.processes.name
        self._per_cell = -(-len(names) // _MOST_ROWS)
        side = -(-len(names) // self._per_cell)
        cell = result.sender // self._per_cell * side + result.receiver // self._per_cell
        self._cells = {name: sums(cell, values, side**2).reshape(side, side) for name, values in result.values.items()}
        label, unit, _ = _VALUES[key]
        band = Band("", names[:: self._per_cell], np.where(self._cells[key] > 0, self._cells[key], np.nan))
        ticks = [(column + 0.5, str(column * self._per_cell)) for column in range(side)]
        self.grid.show_bands([band], ticks, "Receiver", label, partial(show, unit=unit), fading=True)

        counts, count = result.messages_by_size, partial(show, unit=Unit.COUNT)
        item = self.sizes.with_axes(
            Axis(-0.6, len(counts) - 0.4, "Size, from", str),
            Axis(0, max(counts.max(initial=0), 1) * 1.05, "Messages", count),
        )
        labels = [
            (index, show(size, Unit.BYTES).replace(".00", "").replace(".0", ""))
            for index, size in enumerate(result.sizes_from.tolist())
        ]
        item.getAxis("bottom").setTicks([labels[:: len(labels) // 4 + 1]])
        item.addItem(
            graphics().BarGraphItem(
                x=np.arange(len(counts)), height=counts, width=0.8, brush=theme().bar, pen=theme().surface
            )
        )
        return ""

    def follow_selection(self) -> None:
        if self.workspace.state and self.workspace.state.selection.focus is None:
            self.grid.outline = None
            self.grid.update()

    def _describe(self, _band: int, row: int, column: int) -> list[Section]:
        if (trace := self.workspace.trace) is None or not any(cells[row, column] for cells in self._cells.values()):
            return []
        facts = [(label, show(self._cells[key][row, column], unit)) for key, (label, unit, _) in _VALUES.items()]
        ends = " to ".join(trace.processes.name[each * self._per_cell] for each in (row, column))
        return [Section(ends, [f"And the next {self._per_cell - 1} of each"] * (self._per_cell > 1), facts)]

    def _size_at(self, x: float) -> tuple[int, int, int] | None:
        if self.traffic is None or not 0 <= round(x) < len(self.traffic.sizes_from):
            return None
        return round(x), (low := int(self.traffic.sizes_from[round(x)])), max(2 * low, 1)

    def _describe_size(self, x: float, _y: float) -> list[Section]:
        if (found := self._size_at(x)) is None or self.traffic is None:
            return []
        index, low, high = found
        facts = [
            ("Messages", f"{self.traffic.messages_by_size[index]:,}"),
            ("Bytes", show(self.traffic.bytes_by_size[index], Unit.BYTES)),
        ]
        return [Section(f"{show(low, Unit.BYTES)} to under {show(high, Unit.BYTES)}", facts=facts)]

    def _choose_size(self, x: float, _y: float) -> None:
        if (found := self._size_at(x)) and (state := self.workspace.state):
            metric = (
                f"`Messages of this size` = messages_sent where {found[1]} <= bytes_sent / messages_sent < {found[2]}"
            )
            self.workspace.select(replace(state.selection, metric=metric), reveal=True)

    def _choose(self, block: Block) -> None:
        """The senders' calls; for waiting, those of both sides."""
        if state := self.workspace.state:
            key = self.workspace.view.messages.value
            cells = [*block.rows, *(block.columns if key == "waiting" else ())]
            focus = np.flatnonzero(np.isin(state.run.trace.locations.process // self._per_cell, cells))
            self.workspace.select(
                replace(state.selection, metric=_VALUES[key][2], focus=frozenset(focus.tolist())), reveal=True
            )
