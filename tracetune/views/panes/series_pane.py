"""One region's calls in order, under a band that shows their phases. A click filters to an iteration, or to a phase."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtWidgets import QMenu, QSizePolicy

from tracetune.analyses.charts.call_series import CallSeries, repeated_calls
from tracetune.analyses.selection.selection import Window
from tracetune.analyses.sheets.details import Section, calls_name, path_text
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import counted
from tracetune.saved_views import panes
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.panes import SeriesOptions
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.plot import Axis, Plot, graphics
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.selector import Selector
from tracetune.views.style.text import button_text, plain_label
from tracetune.views.style.theme import theme, translucent
from tracetune.views.widgets.pane import make_action, menu_button

_USUAL = ("time", "useful_time", "mpi_wait", "ipc", "bytes_sent")
# The band of phases and the gap below it, as shares of the range of the values.
_BAND_HEIGHT = 0.13
_BAND_GAP = 0.06
# Beyond these counts, the lines between iterations and the dots of calls would merge, and are left out.
_MOST_DIVIDERS = 150
_MOST_DOTS = 450
_DOWNSAMPLED_POINTS = 2000


class _Phase(NamedTuple):
    number: int  # counts from 1
    first_call: int
    end_call: int  # the first call after the phase


class SeriesPane(ChartPane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, selector: Selector) -> None:
        super().__init__(kind, inputs, "Click an iteration or a phase to filter")
        self._selector = selector
        self.series: CallSeries | None = None
        self._band_bottom = 0.0
        self.value = self.add_formula_box("Each call's", "value", _USUAL)
        self.value.setMaximumWidth(130)
        self.regions = QMenu(self)
        self.regions.aboutToShow.connect(self._fill_regions)
        self.controls.addWidget(menu_button("Of ▾", self.regions))
        self.subject = plain_label()
        self.subject.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.controls.addWidget(self.subject, 60)
        self.plot = Plot(self._describe, drags_range=True)
        self.plot.clicked.connect(self._choose)
        self.plot.dragged.connect(self._choose_range)
        self.plot.theme_changed.connect(self._redraw)
        self.set_chart(self.plot)

    def _fill_regions(self) -> None:
        self.regions.clear()
        if bound := self.inputs.shown_run():
            for calls in repeated_calls(bound.trace, bound.selection.focused_scope.locations):
                choose = partial(self._selector.change, calls=calls)
                self.regions.addAction(make_action(self.regions, button_text(path_text(calls.names), 90), choose))

    def sheet(self) -> Sheet:
        return self.series.sheet() if self.series else Sheet()

    def depends_on(self, bound: BoundView) -> object:
        return bound.view.options(SeriesOptions), bound.selection.calls, bound.selection.focused_scope.locations

    def make_job(self, bound: BoundView) -> Callable[[], CallSeries | None]:
        return partial(panes.series, bound)

    def forget(self) -> None:
        self.series = None

    def show_result(self, series: CallSeries | None) -> str:
        self.series = series
        self.subject.clear()
        if series is None:
            return "select a region that is called several times"
        finite_values = series.values[np.isfinite(series.values)]
        if len(finite_values) == 0:
            return series.metric.unavailable or "these calls have no such value"
        self.subject.setText(_subject(series))

        low = min(finite_values.min(), 0.0)
        high = max(finite_values.max(), 0.0) or 1.0
        self._band_bottom = high + (high - low) * _BAND_GAP
        band_top = self._band_bottom + (high - low) * _BAND_HEIGHT
        all_calls = series.between(0, len(series.start))
        rate = series.trace.header.ticks_per_second
        time_axis = Axis.of_time(all_calls.start / rate, all_calls.end / rate)
        item = self.plot.with_axes(time_axis, Axis(low, band_top, series.metric.label, series.metric.show))
        _draw_dividers(item, series, low, self._band_bottom)
        _draw_phases(item, series, self._band_bottom, band_top)
        _draw_calls(item, series)
        return ""

    def follow_selection(self) -> None:
        bound = self.inputs.shown_run()
        if bound is None:
            return
        if window := bound.selection.scope.window:
            self.plot.shade((bound.trace.seconds(window.start), bound.trace.seconds(window.end)))
        else:
            self.plot.shade(None)

    def _redraw(self) -> None:
        if self.series:
            self.show_result(self.series)

    def _describe(self, seconds: float, y: float) -> list[Section]:
        series = self.series
        if series is None:
            return []
        call = _call_at(series, seconds)
        phase = _phase_of(series, call)
        metric = series.metric
        if y < self._band_bottom:
            title = f"Iteration {call // series.period + 1:,}"
            note = f"Call {call + 1:,}, in phase {phase.number}"
            return [Section(title, [note], [(metric.label, metric.show(series.values[call]))])]
        values = series.values[phase.first_call : phase.end_call]
        facts = [("Calls", f"{len(values):,}"), ("Median", metric.show(np.median(values)))]
        return [Section(f"Phase {phase.number}", facts=facts)]

    def _choose(self, seconds: float, y: float) -> None:
        series = self.series
        if series is None:
            return
        call = _call_at(series, seconds)
        if y < self._band_bottom:
            self._filter(series.iteration_of(call))
        else:
            phase = _phase_of(series, call)
            self._filter(series.between(phase.first_call, phase.end_call))

    def _choose_range(self, start_s: float, end_s: float, _bottom: float, _top: float) -> None:
        if series := self.series:
            first = series.iteration_of(_call_at(series, start_s))
            last = series.iteration_of(_call_at(series, end_s))
            self._filter(Window(first.start, last.end))

    def _filter(self, window: Window) -> None:
        selection = self._selector.selection
        if selection and window.length > 0:
            scope = replace(selection.scope, window=window)
            self._selector.select(replace(selection, scope=scope), zoom=window)


def _subject(series: CallSeries) -> str:
    iterations = counted(math.ceil(len(series.start) / series.period), "iteration")
    if series.period > 1:
        iterations += f" of {series.period} calls"
    trace = series.trace
    return f"{calls_name(trace, series.calls)} on {trace.location_name(series.location)}: {iterations}"


def _call_at(series: CallSeries, seconds: float) -> int:
    """Return the last call that has started by then, or else the first."""
    ticks = seconds * series.trace.header.ticks_per_second
    return max(int(np.searchsorted(series.start, ticks, "right")) - 1, 0)


def _phase_of(series: CallSeries, call: int) -> _Phase:
    number = int(np.searchsorted(series.phases, call, "right"))
    return _Phase(number, series.phases[number - 1], series.phases[number])


def _draw_dividers(item: Any, series: CallSeries, bottom: float, top: float) -> None:
    """Draw a vertical line at the start of each iteration."""
    if len(series.start) // series.period <= _MOST_DIVIDERS:
        starts = series.start[:: series.period] / series.trace.header.ticks_per_second
        item.plot(np.repeat(starts, 2), np.tile([bottom, top], len(starts)), connect="pairs", pen=theme().border)


def _draw_phases(item: Any, series: CallSeries, bottom: float, top: float) -> None:
    rate = series.trace.header.ticks_per_second
    total_length = series.between(0, len(series.start)).length
    for number, (first_call, end_call) in enumerate(itertools.pairwise(series.phases), start=1):
        span = series.between(first_call, end_call)
        colour = translucent(theme().accent, 0.28 if number % 2 else 0.14)
        box = graphics().BarGraphItem(
            x0=[span.start / rate], x1=[span.end / rate], y0=[bottom], y1=[top], brush=colour, pen=theme().surface
        )
        item.addItem(box)
        text = f"Phase {number}" if span.length > total_length / 7 else str(number)
        label = graphics().TextItem(text, theme().text, anchor=(0.5, 0.5))
        label.setPos((span.start + span.end) / 2 / rate, (bottom + top) / 2)
        item.addItem(label)


def _draw_calls(item: Any, series: CallSeries) -> None:
    call_count = len(series.start)
    has_dots = call_count <= _MOST_DOTS
    dots = {"symbol": "o", "symbolSize": 5, "symbolBrush": theme().bar, "symbolPen": None} if has_dots else {}
    seconds = series.start / series.trace.header.ticks_per_second
    line = item.plot(seconds, series.values, pen=theme().bar, connect="finite", antialias=has_dots, **dots)
    line.setDownsampling(ds=max(call_count // _DOWNSAMPLED_POINTS, 1), method="peak")
