"""The live monitor's plots, with a line at each decision."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from tracetune.basics.units import Unit, show
from tracetune.tuning.live.curves import Curves, curves_of
from tracetune.tuning.live.monitor import Sample
from tracetune.views.charts.plot import LINE_COLOURS, Axis, Plot, graphics
from tracetune.views.style.text import plain_label
from tracetune.views.style.theme import theme

_COLUMNS = 2


class MonitorPlots(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plots: dict[str, Plot] = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(6, 6, 6, 4)
        self._grid.setSpacing(0)

    def show_samples(self, samples: Sequence[Sample], decisions: Sequence[float]) -> None:
        for curves in curves_of(samples):
            top = float(np.nan_to_num(curves.lines).max()) or 1.0
            up = Axis(0, top * 1.08, "", partial(show, unit=curves.unit)).in_bytes(curves.unit is Unit.BYTES)
            item = self._plot(curves).with_axes(Axis.of_time(0, max(samples[-1].at_s, 2)), up)
            for moment in decisions:
                item.addItem(
                    graphics().InfiniteLine(moment, pen=graphics().mkPen(theme().faint, style=Qt.PenStyle.DotLine))
                )
            for index, line in enumerate(curves.lines):
                item.plot(
                    curves.moments,
                    line,
                    connect="finite",
                    pen=graphics().mkPen(LINE_COLOURS[index % len(LINE_COLOURS)], width=2),
                )

    def _plot(self, curves: Curves) -> Plot:
        if curves.title not in self.plots:
            (row, column), title = divmod(len(self.plots), _COLUMNS), plain_label(curves.title, "title")
            title.setContentsMargins(6, 2, 0, 0)
            self._grid.addWidget(title, 2 * row, column)
            self._grid.addWidget(self.plots.setdefault(curves.title, Plot()), 2 * row + 1, column)
            self._grid.setRowStretch(2 * row + 1, 1)
            self._grid.setColumnStretch(column, 1)
        return self.plots[curves.title]
