"""A point for each burst, in its region's colour. Dragging a rectangle selects the bursts in it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tracetune.analyses.charts.bursts import Scatter, bursts_formula
from tracetune.analyses.charts.histogram import scale_for
from tracetune.analyses.formulas.syntax import as_operand, with_definitions
from tracetune.analyses.selection.selection import Calls, Selection, Window
from tracetune.analyses.sheets.details import Section, call_facts
from tracetune.basics.sheet import Sheet
from tracetune.saved_views import panes
from tracetune.saved_views.binding import Binding, scatter_axes
from tracetune.views.charts.base import BURST_VALUES, ChartPane
from tracetune.views.charts.plot import Axis, Plot, graphics
from tracetune.views.state.workspace import Mark, Workspace, with_context

_CELLS = np.array([[260], [150]])  # points that share one are drawn once
_NEAR = 0.02


class ScatterPane(ChartPane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Scatter", workspace, "A point a burst; click one, or drag around some")
        self.scatter: Scatter | None = None
        self._axes: list[Axis] = []
        self._places = np.zeros((2, 0))  # from 0 to 1
        self.across = self.add_formula_box("Across", "x", BURST_VALUES)
        self.up = self.add_formula_box("Up", "y", (*BURST_VALUES, "process"), empty="ipc, or else process")
        self.plot = Plot(self._describe)
        self.plot.dragged.connect(self._choose)
        self.plot.clicked.connect(self._go_to)
        self.plot.theme_changed.connect(lambda: self.scatter and self.show_result(self.scatter))
        self.set_chart(self.plot)

    def sheet(self) -> Sheet:
        return self.scatter.sheet() if self.scatter else Sheet()

    def question(self, shown: Binding) -> object:
        return shown.view.scatter, shown.view.colours, shown.selection.scope

    def work(self, shown: Binding) -> Callable[[], Scatter]:
        return partial(panes.burst_scatter, shown)

    def forget(self) -> None:
        self.scatter = None

    def show_result(self, result: Scatter) -> str:
        self.scatter = result
        if result.values.shape[1] == 0:
            return next(
                (each.unavailable for each in result.metrics if each.unavailable), "no burst here has both values"
            )
        self._axes = [
            Axis.around(values, metric.label, metric.show, scale_for(metric))
            for values, metric in zip(result.values, result.metrics, strict=True)
        ]
        item = self.plot.with_axes(*self._axes)
        points = np.array([axis.place(values) for axis, values in zip(self._axes, result.values, strict=True)])
        self._places = np.array([axis.share(each) for axis, each in zip(self._axes, points, strict=True)])
        cells = (self._places * _CELLS).astype(np.int64)
        drawn = np.unique(cells[0] * (_CELLS[1] + 1) + cells[1], return_index=True)[1]
        names = result.trace.name_of_path[result.path[drawn]]
        colours = np.array([self.workspace.colours.of(name) for name in result.trace.names])[names]
        for colour in np.unique(colours).tolist():
            x, y = points[:, drawn[colours == colour]]
            item.addItem(
                graphics().ScatterPlotItem(x, y, size=5 if len(drawn) > 400 else 7, pen=None, brush=f"#{colour:06x}cc")
            )
        return ""

    def _nearest(self, x: float, y: float) -> int | None:
        if self.scatter is None or self.scatter.values.shape[1] == 0:
            return None
        distances = np.hypot(self._places[0] - self._axes[0].share(x), self._places[1] - self._axes[1].share(y))
        return int(distances.argmin()) if distances.min() < _NEAR else None

    def _describe(self, x: float, y: float) -> list[Section]:
        if (burst := self._nearest(x, y)) is None or (found := self.scatter) is None:
            return []
        facts = dict(call_facts(found.trace, found.location[burst], Window(found.start[burst], found.end[burst])))
        facts |= {
            metric.label: metric.show(values[burst]) for metric, values in zip(found.metrics, found.values, strict=True)
        }
        return [Section(found.trace.path_name(found.path[burst]), facts=list(facts.items()))]

    def _go_to(self, x: float, y: float) -> None:
        workspace, found = self.workspace, self.scatter
        if (burst := self._nearest(x, y)) is not None and found and workspace.state:
            path, call = int(found.path[burst]), Window(float(found.start[burst]), float(found.end[burst]))
            selection = Selection(workspace.state.selection.scope, "time", Calls.of_path(found.trace, path))
            workspace.select(selection, mark=Mark(int(found.location[burst]), path, call), zoom=with_context(call))

    def _choose(self, left: float, right: float, bottom: float, top: float) -> None:
        workspace = self.workspace
        if self.scatter and workspace.state:
            texts, ends = scatter_axes(self.scatter.trace, workspace.view), [(left, right), (bottom, top)]
            ranges = [
                (as_operand(text), float(f"{axis.value(low):.4g}"), float(f"{axis.value(high):.4g}"))
                for text, axis, (low, high) in zip(texts, self._axes, ends, strict=True)
            ]
            metric = with_definitions(bursts_formula(ranges), workspace.view.formulas)
            workspace.select(Selection(workspace.state.selection.scope, metric), reveal=True)
