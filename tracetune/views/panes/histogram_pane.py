"""Bursts by location and by value. Dragging over cells selects those bursts."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tracetune.analyses.charts.bursts import bursts_formula, locations_condition
from tracetune.analyses.charts.histogram import Histogram
from tracetune.analyses.formulas.syntax import as_operand, with_definitions
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.sheets.details import Section
from tracetune.analyses.sheets.reports import run_names
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import Unit, show
from tracetune.saved_views import panes
from tracetune.saved_views.binding import Binding
from tracetune.views.charts.base import BURST_VALUES, ChartPane
from tracetune.views.charts.grid import Band, Block, Grid
from tracetune.views.state.workspace import Workspace


class HistogramPane(ChartPane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Histogram", workspace, "Drag over cells to find those bursts")
        self.histograms: list[Histogram] = []
        self._blocks: dict[tuple[object, ...], Block] = {}  # by what they selected
        self.value = self.add_formula_box("Bursts by", "value", BURST_VALUES)
        self.colour = self.add_formula_box("Colour", "colour", BURST_VALUES, empty="time")
        self.all_runs = self.add_check_box("All runs", "all_runs", "Show every open run, on one scale")
        self.grid = Grid(self._describe)
        self.grid.chosen.connect(self._choose)
        self.set_chart(self.grid)

    def sheet(self) -> Sheet:
        return Sheet.joined([each.sheet().led_by("trace", str(each.trace.source)) for each in self.histograms])

    def question(self, shown: Binding) -> object:
        return shown.view.histogram, [(each.trace, each.selection.scope) for each in self._shown(shown)]

    def work(self, shown: Binding) -> Callable[[], list[Histogram]]:
        runs = self._shown(shown)

        def count() -> list[Histogram]:
            ranges = [panes.burst_range(each) for each in runs]
            return [panes.burst_histogram(each, ranges) for each in runs]

        return count

    def forget(self) -> None:
        self.histograms, self._blocks, self.grid.bands = [], {}, []

    def show_result(self, result: list[Histogram]) -> str:
        self.histograms = result
        first = next((each for each in result if each.count.any()), None)
        if first is None:
            return result[0].metric.unavailable or "there is no burst of useful time here"
        colour = next((each.colour for each in result if each.colours is not None), None)
        names = run_names([each.trace for each in result]) if len(result) > 1 else [""]
        bands = []
        for name, each in zip(names, result, strict=True):
            values = np.where(each.count > 0, each.seconds, np.nan)
            if colour:
                values = values * np.nan if each.colours is None else each.colours
            lacks = each.metric.unavailable or (each.colour.unavailable if each.colour else "")
            title = ": ".join(filter(None, [name, lacks]))
            bands.append(Band(title, [each.trace.location_name(row) for row in each.locations.tolist()], values))
        ticks = [(float(column), first.metric.show(edge)) for column, edge in enumerate(first.edges.tolist())]
        decades = [
            tick for tick, edge in zip(ticks, first.edges.tolist(), strict=True) if f"{edge:.2e}".startswith("1.00")
        ]
        ticks = decades if len(decades) > 2 else ticks
        title, show_colour = (colour.label, colour.show) if colour else ("Time", partial(show, unit=Unit.SECONDS))
        self.grid.show_bands(bands, ticks, first.metric.label, title, show_colour, fading=colour is None)
        return ""

    def follow_selection(self) -> None:
        if state := self.workspace.state:
            self.grid.outline = self._blocks.get(self._key(state.run.trace, state.selection))
            self.grid.update()

    def _key(self, trace: object, selection: Selection) -> tuple[object, ...]:
        layout = [(each.trace, each.edges.tobytes(), each.locations.tobytes()) for each in self.histograms]
        return trace, selection.metric, selection.focus, *layout

    def _shown(self, shown: Binding) -> list[Binding]:
        return self.workspace.bindings() if shown.view.histogram.all_runs else [shown]

    def _describe(self, band: int, row: int, column: int) -> list[Section]:
        found = self.histograms[band]
        if not found.count[row, column]:
            return []
        low, high = map(found.metric.show, found.edges[column : column + 2].tolist())
        facts = [("Bursts", f"{found.count[row, column]:,}"), ("Time", show(found.seconds[row, column], Unit.SECONDS))]
        if found.colour and found.colours is not None:
            facts.append((found.colour.label, found.colour.show(found.colours[row, column])))
        return [
            Section(found.trace.location_name(found.locations[row]), [f"{found.metric.label} {low} – {high}"], facts)
        ]

    def _choose(self, block: Block) -> None:
        workspace, found = self.workspace, self.histograms[block.band]
        if not found.count[block.rows.start : block.rows.stop, block.columns.start : block.columns.stop].any():
            workspace.clear_highlight()
            self.follow_selection()
            return
        workspace.show_run(next(run for run in workspace.runs if run.trace is found.trace))
        view, edges = workspace.view, found.edges
        bounds = (as_operand(view.histogram.value), edges[block.columns.start], edges[block.columns.stop])
        rows, text = found.locations[block.rows.start : block.rows.stop], bursts_formula([bounds])
        if len(rows) < len(found.locations):
            text += f" and {locations_condition(found.trace, rows[0], rows[-1])}"
        if workspace.state:
            selection = Selection(workspace.state.selection.scope, with_definitions(text, view.formulas))
            self._blocks[self._key(found.trace, selection)] = block
            workspace.select(selection, reveal=True)
