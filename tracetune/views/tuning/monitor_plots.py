"""The plots of a running program on the Live page, with a dotted line at each decision."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from tracetune.basics.units import Unit, show
from tracetune.tuning.live.curves import Curves, curves_of
from tracetune.tuning.live.monitor import Sample
from tracetune.views.charts.plot import LINE_COLOURS, Axis, Plot, graphics
from tracetune.views.style.theme import theme
from tracetune.views.tuning.parts import PlotGrid

_SHORTEST_AXIS_S = 2
_HEADROOM = 1.08


class MonitorPlots(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plots: dict[str, Plot] = {}  # by title
        self._grid = PlotGrid(self)

    def show_samples(self, samples: Sequence[Sample], decision_moments: Sequence[float]) -> None:
        time_axis = Axis.of_time(0, max(samples[-1].at_s, _SHORTEST_AXIS_S))
        decision_pen = graphics().mkPen(theme().faint, style=Qt.PenStyle.DotLine)
        for curves in curves_of(samples):
            item = self._plot_titled(curves.title).with_axes(time_axis, _value_axis(curves))
            for moment in decision_moments:
                item.addItem(graphics().InfiniteLine(moment, pen=decision_pen))
            for line, colour in zip(curves.lines, cycle(LINE_COLOURS)):
                item.plot(curves.moments, line, connect="finite", pen=graphics().mkPen(colour, width=2))

    def _plot_titled(self, title: str) -> Plot:
        """A plot is made when it is first needed, since some exist only with hardware counters."""
        if title not in self.plots:
            self.plots[title] = Plot()
            self._grid.add_plot(self.plots[title], title)
        return self.plots[title]


def _value_axis(curves: Curves) -> Axis:
    highest = float(np.nan_to_num(curves.lines).max()) or 1.0
    axis = Axis(0, highest * _HEADROOM, "", partial(show, unit=curves.unit))
    return axis.in_bytes(curves.unit is Unit.BYTES)
