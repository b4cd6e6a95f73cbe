"""What the locations do over the time in view, or any formula as a line."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tracetune.analyses.aggregate.quantities import Seconds
from tracetune.analyses.charts.over_time import Curves, show_over_time
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.sheets.details import Section
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import show_interval
from tracetune.saved_views import panes
from tracetune.saved_views.binding import Binding
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.plot import Axis, Plot, graphics
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.colours import activity_colour
from tracetune.views.style.theme import theme

_USUAL = ("useful_time", "mpi_wait", "omp_wait", "ipc", "bytes_sent", "messages_sent", "visits", "io_bytes")


class ActivityPane(ChartPane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Activity", workspace, "Follows the timeline; drag to filter")
        self.curves: Curves | None = None
        self.value = self.add_formula_box("Show", "value", _USUAL, empty="all activities")
        self.plot = Plot(self._describe, drags_range=True)
        self.plot.dragged.connect(self._filter)
        self.plot.theme_changed.connect(lambda: self.curves and self.show_result(self.curves))
        self.set_chart(self.plot)

    def sheet(self) -> Sheet:
        return self.curves.sheet() if self.curves else Sheet()

    def question(self, shown: Binding) -> object:
        return shown.view.activity, shown.selection.scope, shown.zoom

    def work(self, shown: Binding) -> Callable[[], Curves]:
        return partial(panes.activity, shown)

    def forget(self) -> None:
        self.curves = None

    def show_result(self, result: Curves) -> str:
        self.curves, known = result, result.values[np.isfinite(result.values)]
        if len(known) == 0:
            return next(
                (each.unavailable for each in result.metrics if each.unavailable), "there is no value in this range"
            )
        first = result.metrics[0]
        low, high = (0.0, 1.0) if result.is_stacked else (min(known.min(), 0.0), max(known.max() * 1.05, 0.0) or 1.0)
        up = Axis(
            low, high, "Share of the threads" if result.is_stacked else first.label, partial(show_over_time, first)
        )
        item = self.plot.with_axes(Axis.of_time(result.edges[0], result.edges[-1]), up)
        if not result.is_stacked:
            pen = graphics().mkPen(theme().bar, width=2)
            item.plot(np.repeat(result.edges, 2)[1:-1], np.repeat(result.values[0], 2), pen=pen, connect="finite")
            return ""
        colours = [
            f"#{activity_colour(each.amount.activities[0]):06x}"
            for each in result.metrics
            if isinstance(each.amount, Seconds)
        ]
        for tops, colour in reversed(list(zip(np.cumsum(result.values, axis=0), colours, strict=True))):
            item.plot(result.edges, tops, stepMode="center", fillLevel=0, brush=colour, pen=None)
        self.plot.show_legend([(colour, each.label) for colour, each in zip(colours, result.metrics, strict=True)])
        return ""

    def _describe(self, x: float, _y: float) -> list[Section]:
        if (found := self.curves) is None or not found.edges[0] <= x < found.edges[-1]:
            return []
        step = int(np.searchsorted(found.edges, x, "right")) - 1
        facts = [
            (each.label, show_over_time(each, values[step]))
            for each, values in zip(found.metrics, found.values, strict=True)
        ]
        return [Section(show_interval(*found.edges[step : step + 2]), facts=facts)]

    def _filter(self, start: float, end: float, *_: float) -> None:
        if state := self.workspace.state:
            rate = state.run.trace.header.ticks_per_second
            self.workspace.filter(replace(state.selection.scope, window=Window(start * rate, end * rate)))
