"""What the locations do over the time that the timeline shows, or any formula as a line."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tracetune.analyses.aggregate.quantities import Seconds
from tracetune.analyses.charts.over_time import Curves, show_over_time
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.sheets.details import Section
from tracetune.basics.arrays import Array
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import show_interval
from tracetune.saved_views import panes
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.panes import ActivityOptions
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.plot import Axis, Plot, graphics
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.selector import Selector
from tracetune.views.style.colours import activity_colour
from tracetune.views.style.theme import theme

_USUAL = ("useful_time", "mpi_wait", "omp_wait", "ipc", "bytes_sent", "messages_sent", "visits", "io_bytes")


class ActivityPane(ChartPane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, selector: Selector) -> None:
        super().__init__(kind, inputs, "Follows the timeline; drag to filter")
        self._selector = selector
        self.curves: Curves | None = None
        self.value = self.add_formula_box("Show", "value", _USUAL, empty="all activities")
        self.plot = Plot(self._describe, drags_range=True)
        self.plot.dragged.connect(self._filter)
        self.plot.theme_changed.connect(self._redraw)
        self.set_chart(self.plot)

    def sheet(self) -> Sheet:
        return self.curves.sheet() if self.curves else Sheet()

    def depends_on(self, bound: BoundView) -> object:
        return bound.view.options(ActivityOptions), bound.selection.scope, bound.zoom

    def make_job(self, bound: BoundView) -> Callable[[], Curves]:
        return partial(panes.activity, bound)

    def forget(self) -> None:
        self.curves = None

    def show_result(self, curves: Curves) -> str:
        self.curves = curves
        finite_values = curves.values[np.isfinite(curves.values)]
        if len(finite_values) == 0:
            reasons = [metric.unavailable for metric in curves.metrics if metric.unavailable]
            return reasons[0] if reasons else "there is no value in this range"
        time_axis = Axis.of_time(curves.edges[0], curves.edges[-1])
        if curves.is_stacked:
            self._draw_stack(curves, time_axis)
        else:
            self._draw_line(curves, time_axis, finite_values)
        return ""

    def _redraw(self) -> None:
        if self.curves:
            self.show_result(self.curves)

    def _draw_line(self, curves: Curves, time_axis: Axis, finite_values: Array) -> None:
        metric = curves.metrics[0]
        low = min(finite_values.min(), 0.0)
        high = max(finite_values.max() * 1.05, 0.0) or 1.0
        item = self.plot.with_axes(time_axis, Axis(low, high, metric.label, partial(show_over_time, metric)))
        # Each step is level from its first edge to its last.
        x = np.repeat(curves.edges, 2)[1:-1]
        y = np.repeat(curves.values[0], 2)
        item.plot(x, y, pen=graphics().mkPen(theme().bar, width=2), connect="finite")

    def _draw_stack(self, curves: Curves, time_axis: Axis) -> None:
        share_axis = Axis(0.0, 1.0, "Share of the threads", partial(show_over_time, curves.metrics[0]))
        item = self.plot.with_axes(time_axis, share_axis)
        legend = []
        for metric in curves.metrics:
            assert isinstance(metric.amount, Seconds)
            legend.append((f"#{activity_colour(metric.amount.activities[0]):06x}", metric.label))
        # Each layer is filled down to zero, so the highest is drawn first.
        layers = list(zip(np.cumsum(curves.values, axis=0), legend, strict=True))
        for tops, (colour, _) in reversed(layers):
            item.plot(curves.edges, tops, stepMode="center", fillLevel=0, brush=colour, pen=None)
        self.plot.show_legend(legend)

    def _describe(self, seconds: float, _y: float) -> list[Section]:
        curves = self.curves
        if curves is None or not curves.edges[0] <= seconds < curves.edges[-1]:
            return []
        step = int(np.searchsorted(curves.edges, seconds, "right")) - 1
        facts = []
        for metric, values in zip(curves.metrics, curves.values, strict=True):
            facts.append((metric.label, show_over_time(metric, values[step])))
        return [Section(show_interval(curves.edges[step], curves.edges[step + 1]), facts=facts)]

    def _filter(self, start_s: float, end_s: float, _bottom: float, _top: float) -> None:
        if bound := self.inputs.shown_run():
            ticks_per_second = bound.trace.header.ticks_per_second
            window = Window(start_s * ticks_per_second, end_s * ticks_per_second)
            self._selector.filter(replace(bound.selection.scope, window=window))
