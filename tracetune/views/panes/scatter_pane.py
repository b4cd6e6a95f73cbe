"""A point for each burst, in its region's colour. Dragging a rectangle selects the bursts in it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tracetune.analyses.charts.bursts import Scatter, bursts_formula
from tracetune.analyses.charts.histogram import scale_for
from tracetune.analyses.formulas.rewriting import as_operand, with_definitions
from tracetune.analyses.selection.selection import Calls, Selection, Window
from tracetune.analyses.sheets.details import Section, call_facts
from tracetune.basics.arrays import Array
from tracetune.basics.sheet import Sheet
from tracetune.saved_views import panes
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.panes import ScatterOptions
from tracetune.views.charts.base import BURST_VALUES, ChartPane
from tracetune.views.charts.plot import Axis, Plot, graphics
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.selector import Selector
from tracetune.views.state.state import Mark, with_context

# The plot is divided into cells, and only one of the points in a cell is drawn.
_CELLS_ACROSS = 260
_CELLS_UP = 150
_MOST_LARGE_POINTS = 400
_POINTER_REACH = 0.02  # as a share of the axes


class ScatterPane(ChartPane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, selector: Selector) -> None:
        super().__init__(kind, inputs, "A point a burst; click one, or drag around some")
        self._selector = selector
        self.scatter: Scatter | None = None
        self._axes: list[Axis] = []
        self._shares = np.zeros((2, 0))  # [axis, burst]: how far along the axis the burst lies, from 0 to 1
        self.across = self.add_formula_box("Across", "x", BURST_VALUES)
        self.up = self.add_formula_box("Up", "y", (*BURST_VALUES, "process"), empty="ipc, or else process")
        self.plot = Plot(self._describe)
        self.plot.dragged.connect(self._choose_rectangle)
        self.plot.clicked.connect(self._choose_burst)
        self.plot.theme_changed.connect(self._redraw)
        self.set_chart(self.plot)

    def sheet(self) -> Sheet:
        return self.scatter.sheet() if self.scatter else Sheet()

    def depends_on(self, bound: BoundView) -> object:
        return bound.view.options(ScatterOptions), bound.view.colours, bound.selection.scope

    def make_job(self, bound: BoundView) -> Callable[[], Scatter]:
        return partial(panes.burst_scatter, bound)

    def forget(self) -> None:
        self.scatter = None

    def show_result(self, scatter: Scatter) -> str:
        self.scatter = scatter
        if scatter.values.shape[1] == 0:
            reasons = [metric.unavailable for metric in scatter.metrics if metric.unavailable]
            return reasons[0] if reasons else "no burst here has both values"

        self._axes = []
        for values, metric in zip(scatter.values, scatter.metrics, strict=True):
            self._axes.append(Axis.around(values, metric.label, metric.show, scale_for(metric)))
        x_axis, y_axis = self._axes
        x = x_axis.place(scatter.values[0])
        y = y_axis.place(scatter.values[1])
        self._shares = np.array([x_axis.share(x), y_axis.share(y)])

        item = self.plot.with_axes(x_axis, y_axis)
        drawn = self._one_burst_per_cell()
        colours = self._colours_of(scatter, drawn)
        size = 5 if len(drawn) > _MOST_LARGE_POINTS else 7
        for colour in np.unique(colours).tolist():
            bursts = drawn[colours == colour]
            item.addItem(
                graphics().ScatterPlotItem(x[bursts], y[bursts], size=size, pen=None, brush=f"#{colour:06x}cc")
            )
        return ""

    def _redraw(self) -> None:
        if self.scatter:
            self.show_result(self.scatter)

    def _one_burst_per_cell(self) -> Array:
        columns = (self._shares[0] * _CELLS_ACROSS).astype(np.int64)
        rows = (self._shares[1] * _CELLS_UP).astype(np.int64)
        _, first_in_cell = np.unique(columns * (_CELLS_UP + 1) + rows, return_index=True)
        return first_in_cell

    def _colours_of(self, scatter: Scatter, bursts: Array) -> Array:
        region_colours = self.inputs.current_view.colours
        colour_by_name = np.array([region_colours.of(name) for name in scatter.trace.names])
        return colour_by_name[scatter.trace.name_of_path[scatter.path[bursts]]]

    def _burst_near(self, x: float, y: float) -> int | None:
        if self.scatter is None or self.scatter.values.shape[1] == 0:
            return None
        x_axis, y_axis = self._axes
        distances = np.hypot(self._shares[0] - x_axis.share(x), self._shares[1] - y_axis.share(y))
        return int(distances.argmin()) if distances.min() < _POINTER_REACH else None

    def _describe(self, x: float, y: float) -> list[Section]:
        scatter = self.scatter
        burst = self._burst_near(x, y)
        if scatter is None or burst is None:
            return []
        span = Window(scatter.start[burst], scatter.end[burst])
        facts = dict(call_facts(scatter.trace, scatter.location[burst], span))
        for metric, values in zip(scatter.metrics, scatter.values, strict=True):
            facts[metric.label] = metric.show(values[burst])
        return [Section(scatter.trace.path_name(scatter.path[burst]), facts=list(facts.items()))]

    def _choose_burst(self, x: float, y: float) -> None:
        scatter = self.scatter
        burst = self._burst_near(x, y)
        present = self._selector.selection
        if scatter is None or burst is None or present is None:
            return
        path = int(scatter.path[burst])
        span = Window(float(scatter.start[burst]), float(scatter.end[burst]))
        selection = Selection(present.scope, "time", Calls.of_path(scatter.trace, path))
        self._selector.select(selection, mark=Mark(int(scatter.location[burst]), path, span), zoom=with_context(span))

    def _choose_rectangle(self, left: float, right: float, bottom: float, top: float) -> None:
        bound = self.inputs.shown_run()
        if self.scatter is None or bound is None:
            return
        x_formula, y_formula = bound.view.options(ScatterOptions).axes(self.scatter.trace)
        x_axis, y_axis = self._axes
        ranges = [
            (as_operand(x_formula), _round_value(x_axis, left), _round_value(x_axis, right)),
            (as_operand(y_formula), _round_value(y_axis, bottom), _round_value(y_axis, top)),
        ]
        metric = with_definitions(bursts_formula(ranges), bound.view.formulas)
        self._selector.select(Selection(bound.selection.scope, metric), reveal=True)


def _round_value(axis: Axis, place: float) -> float:
    """Return the value at a place to four digits, since the user will read it in a formula."""
    return float(f"{axis.value(place):.4g}")
