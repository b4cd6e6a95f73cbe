"""One region's calls in order. A click filters to an iteration, or to a phase."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtWidgets import QSizePolicy

from tracetune.analyses.charts.call_series import CallSeries
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.sheets.details import Section, calls_name
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import counted
from tracetune.saved_views import panes
from tracetune.saved_views.binding import Binding
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.plot import Axis, Plot, graphics
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.text import plain_label
from tracetune.views.style.theme import theme, translucent

_USUAL = ("time", "useful_time", "mpi_wait", "ipc", "bytes_sent")
_BAND = 0.13  # of the height, for the phases
_MOST_MARKED = 150


class SeriesPane(ChartPane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Series", workspace, "Click an iteration or a phase to filter")
        self.series: CallSeries | None = None
        self._band_from = 0.0
        self.value = self.add_formula_box("Each call's", "value", _USUAL)
        self.value.setMaximumWidth(130)
        self.subject = plain_label()
        self.subject.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.controls.addWidget(self.subject, 60)
        self.plot = Plot(self._describe, drags_range=True)
        self.plot.clicked.connect(self._choose)
        self.plot.dragged.connect(self._choose_range)
        self.plot.theme_changed.connect(lambda: self.series and self.show_result(self.series))
        self.set_chart(self.plot)

    def sheet(self) -> Sheet:
        return self.series.sheet() if self.series else Sheet()

    def question(self, shown: Binding) -> object:
        return shown.view.series, shown.selection.calls, shown.selection.focused_scope.locations

    def work(self, shown: Binding) -> Callable[[], CallSeries | None]:
        return partial(panes.series, shown)

    def forget(self) -> None:
        self.series = None

    def show_result(self, result: CallSeries | None) -> str:
        self.series = result
        self.subject.clear()
        if result is None:
            return "select a region that is called several times"
        if not len(known := result.values[np.isfinite(result.values)]):
            return result.metric.unavailable or "these calls have no such value"
        trace, count, rate = result.trace, len(result.start), result.trace.header.ticks_per_second
        iterations = counted(-(-count // result.period), "iteration") + f" of {result.period} calls" * (
            result.period > 1
        )
        self.subject.setText(
            f"{calls_name(trace, result.calls)} on {trace.location_name(result.location)}: {iterations}"
        )
        low, high = min(known.min(), 0.0), max(known.max(), 0.0) or 1.0
        self._band_from = high + (high - low) * 0.06
        top, run = self._band_from + (high - low) * _BAND, result.between(0, count)
        item = self.plot.with_axes(
            Axis.of_time(run.start / rate, run.end / rate), Axis(low, top, result.metric.label, result.metric.show)
        )
        if count // result.period <= _MOST_MARKED:
            starts = result.start[:: result.period] / rate
            item.plot(np.repeat(starts, 2), [low, self._band_from] * len(starts), connect="pairs", pen=theme().border)
        for number, (first, stop) in enumerate(itertools.pairwise(result.phases), start=1):
            span, colour = result.between(first, stop), translucent(theme().accent, 0.14 + 0.14 * (number % 2))
            item.addItem(
                graphics().BarGraphItem(
                    x0=[span.start / rate],
                    x1=[span.end / rate],
                    y0=[self._band_from],
                    y1=[top],
                    brush=colour,
                    pen=theme().surface,
                )
            )
            label = graphics().TextItem(
                f"Phase {number}" if span.length > run.length / 7 else str(number), theme().text, anchor=(0.5, 0.5)
            )
            label.setPos((span.start + span.end) / 2 / rate, (self._band_from + top) / 2)
            item.addItem(label)
        symbols = (
            {"symbol": "o", "symbolSize": 5, "symbolBrush": theme().bar, "symbolPen": None}
            if count <= 3 * _MOST_MARKED
            else {}
        )
        line = item.plot(
            result.start / rate, result.values, pen=theme().bar, connect="finite", antialias=bool(symbols), **symbols
        )
        line.setDownsampling(ds=max(count // 2000, 1), method="peak")
        return ""

    def follow_selection(self) -> None:
        if state := self.workspace.state:
            window, seconds = state.selection.scope.window, state.run.trace.seconds
            self.plot.shade((seconds(window.start), seconds(window.end)) if window else None)

    def _call_at(self, x: float) -> int:
        assert self.series
        return max(
            int(np.searchsorted(self.series.start, x * self.series.trace.header.ticks_per_second, "right")) - 1, 0
        )

    def _phase_of(self, call: int) -> tuple[int, int, int]:
        assert self.series
        number = int(np.searchsorted(self.series.phases, call, "right"))
        return number, self.series.phases[number - 1], self.series.phases[number]

    def _describe(self, x: float, y: float) -> list[Section]:
        if (found := self.series) is None:
            return []
        number, first, stop = self._phase_of(call := self._call_at(x))
        if y < self._band_from:
            facts = [(found.metric.label, found.metric.show(found.values[call]))]
            return [
                Section(f"Iteration {call // found.period + 1:,}", [f"Call {call + 1:,}, in phase {number}"], facts)
            ]
        facts = [("Calls", f"{stop - first:,}"), ("Median", found.metric.show(np.median(found.values[first:stop])))]
        return [Section(f"Phase {number}", facts=facts)]

    def _choose(self, x: float, y: float) -> None:
        if found := self.series:
            call = self._call_at(x)
            self._filter(found.iteration_of(call) if y < self._band_from else found.between(*self._phase_of(call)[1:]))

    def _choose_range(self, start: float, end: float, *_: float) -> None:
        if found := self.series:
            first, last = (found.iteration_of(self._call_at(x)) for x in (start, end))
            self._filter(Window(first.start, last.end))

    def _filter(self, window: Window) -> None:
        if (state := self.workspace.state) and window.length > 0:
            self.workspace.select(
                replace(state.selection, scope=replace(state.selection.scope, window=window)), zoom=window
            )
