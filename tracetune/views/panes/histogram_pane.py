"""Bursts by location and by value. Dragging over cells selects those bursts."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tracetune.analyses.charts.bursts import bursts_formula, locations_condition
from tracetune.analyses.charts.histogram import Histogram
from tracetune.analyses.formulas.rewriting import as_operand, with_definitions
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.sheets.details import Section
from tracetune.analyses.sheets.reports import run_names
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.saved_views import panes
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.panes import HistogramOptions
from tracetune.traces.trace import Trace
from tracetune.views.charts.base import BURST_VALUES, ChartPane
from tracetune.views.charts.grid import Band, Block, Grid
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.selector import Selector


class HistogramPane(ChartPane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, runs: OpenRuns, selector: Selector) -> None:
        super().__init__(kind, inputs, "Drag over cells to find those bursts")
        self._runs = runs
        self._selector = selector
        self.histograms: list[Histogram] = []
        # The cells that made each selection, so that Back and Forward can outline them again.
        self._chosen_blocks: dict[tuple[object, ...], Block] = {}
        self.value = self.add_formula_box("Bursts by", "value", BURST_VALUES)
        self.colour = self.add_formula_box("Colour", "colour", BURST_VALUES, empty="time")
        self.all_runs = self.add_check_box("All runs", "all_runs", "Show every open run, on one scale")
        self.grid = Grid(self._describe)
        self.grid.chosen.connect(self._choose)
        self.set_chart(self.grid)

    def sheet(self) -> Sheet:
        sheets = [histogram.sheet().led_by("trace", str(histogram.trace.source)) for histogram in self.histograms]
        return Sheet.joined(sheets)

    def depends_on(self, bound: BoundView) -> object:
        scopes = [(run.trace, run.selection.scope) for run in self._runs_to_count(bound)]
        return bound.view.options(HistogramOptions), scopes

    def make_job(self, bound: BoundView) -> Callable[[], list[Histogram]]:
        runs = self._runs_to_count(bound)

        def count() -> list[Histogram]:
            ranges = [panes.burst_range(run) for run in runs]
            return [panes.burst_histogram(run, ranges) for run in runs]

        return count

    def forget(self) -> None:
        self.histograms = []
        self._chosen_blocks = {}
        self.grid.bands = []

    def show_result(self, histograms: list[Histogram]) -> str:
        self.histograms = histograms
        with_bursts = [histogram for histogram in histograms if histogram.count.any()]
        if not with_bursts:
            return histograms[0].metric.unavailable or "there is no burst of useful time here"

        colour = next((histogram.colour for histogram in histograms if histogram.colours is not None), None)
        names = run_names([histogram.trace for histogram in histograms]) if len(histograms) > 1 else [""]
        bands = []
        for name, histogram in zip(names, histograms, strict=True):
            bands.append(_band(name, histogram, has_colour_metric=colour is not None))
        ticks = _ticks(with_bursts[0])
        axis_label = with_bursts[0].metric.label
        if colour:
            self.grid.show_bands(bands, ticks, axis_label, colour.label, colour.show, fading=False)
        else:
            self.grid.show_bands(bands, ticks, axis_label, "Time", partial(show, unit=Unit.SECONDS), fading=True)
        return ""

    def follow_selection(self) -> None:
        if bound := self.inputs.shown_run():
            self.grid.outline = self._chosen_blocks.get(self._block_key(bound.trace, bound.selection))
            self.grid.update()

    def _block_key(self, trace: Trace, selection: Selection) -> tuple[object, ...]:
        """A block stands for a selection only as long as the grid has the same rows and bins."""
        grids = [(shown.trace, shown.edges.tobytes(), shown.locations.tobytes()) for shown in self.histograms]
        return trace, selection.metric, selection.focus, *grids

    def _runs_to_count(self, bound: BoundView) -> list[BoundView]:
        return self.inputs.compared_runs() if bound.view.options(HistogramOptions).all_runs else [bound]

    def _describe(self, band: int, row: int, column: int) -> list[Section]:
        histogram = self.histograms[band]
        count = histogram.count[row, column]
        if count == 0:
            return []
        facts = [("Bursts", f"{count:,}"), ("Time", show(histogram.seconds[row, column], Unit.SECONDS))]
        if histogram.colour and histogram.colours is not None:
            facts.append((histogram.colour.label, histogram.colour.show(histogram.colours[row, column])))
        metric = histogram.metric
        low, high = histogram.edges[column : column + 2].tolist()
        bin_text = f"{metric.label} {metric.show(low)} – {metric.show(high)}"
        return [Section(histogram.trace.location_name(histogram.locations[row]), [bin_text], facts)]

    def _choose(self, block: Block) -> None:
        histogram = self.histograms[block.band]
        rows = slice(block.rows.start, block.rows.stop)
        columns = slice(block.columns.start, block.columns.stop)
        if not histogram.count[rows, columns].any():
            self._selector.clear_highlight()
            self.follow_selection()
            return

        self._runs.show(self._runs.run_of(histogram.trace))
        bound = self.inputs.shown_run()
        assert bound
        value = as_operand(bound.view.options(HistogramOptions).value)
        formula = bursts_formula([(value, histogram.edges[columns.start], histogram.edges[columns.stop])])
        locations = histogram.locations[rows]
        if len(locations) < len(histogram.locations):
            formula += f" and {locations_condition(histogram.trace, locations[0], locations[-1])}"
        selection = Selection(bound.selection.scope, with_definitions(formula, bound.view.formulas))
        self._chosen_blocks[self._block_key(histogram.trace, selection)] = block
        self._selector.select(selection, reveal=True)


def _band(run_name: str, histogram: Histogram, *, has_colour_metric: bool) -> Band:
    if not has_colour_metric:
        values = np.where(histogram.count > 0, histogram.seconds, np.nan)
    elif histogram.colours is None:  # this run lacks the metric by which the others are coloured
        values = np.full(histogram.count.shape, np.nan)
    else:
        values = histogram.colours

    problem = histogram.metric.unavailable
    if not problem and histogram.colour:
        problem = histogram.colour.unavailable
    title = ": ".join(part for part in (run_name, problem) if part)
    row_labels = [histogram.trace.location_name(location) for location in histogram.locations.tolist()]
    return Band(title, row_labels, values)


def _ticks(histogram: Histogram) -> list[tuple[float, str]]:
    """Return a tick for each power of ten, or for each edge if there are too few of those."""
    all_ticks = []
    decade_ticks = []
    for column, edge in enumerate(histogram.edges.tolist()):
        tick = (float(column), histogram.metric.show(edge))
        all_ticks.append(tick)
        if f"{edge:.2e}".startswith("1.00"):
            decade_ticks.append(tick)
    return decade_ticks if len(decade_ticks) > 2 else all_ticks
