"""The call tree as a flame graph of the selected metric, or of its change from the baseline."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QVBoxLayout, QWidget

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.selection.selection import Calls
from tracetune.analyses.sheets.details import Section, path_text
from tracetune.analyses.sheets.flame import Flame, FlameBox
from tracetune.analyses.sheets.reports import run_names
from tracetune.basics.sheet import Sheet
from tracetune.saved_views import panes
from tracetune.saved_views.bound_view import BoundView, metric_in
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.panes import ComparisonOptions, FlameOptions
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.flame import FlameView
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.selector import Selector
from tracetune.views.style.gradient import gradient
from tracetune.views.style.text import plain_label
from tracetune.views.style.theme import blend, theme

_WORSE = "#de3f46"
_BETTER = "#3c7fd6"
_FULL_COLOUR_AT = 0.5  # a change of this share of the larger value
_LEAST_COLOURED_CHANGE = 0.01
_MOST_RATED_BOXES = 600  # with a value of a metric that does not add up; each takes a sum of its own

_Result = tuple[Flame, dict[tuple[str, ...], float], str]  # with such values by the boxes' names, and a caption


class FlamePane(ChartPane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, selector: Selector) -> None:
        super().__init__(kind, inputs, "Click a box to select it; double-click to widen it")
        self._selector = selector
        self.flame: Flame | None = None
        self._ratings: dict[tuple[str, ...], float] = {}
        self._bound: BoundView | None = None
        self.add_choice("From", "mode", {"top-down": "The callers (top-down)", "bottom-up": "The callees (bottom-up)"})
        self.add_check_box("Change from the baseline", "differential", "Red has grown, and blue has shrunk")
        self.caption = plain_label(role="muted")
        self.caption.setContentsMargins(9, 2, 9, 3)
        self.caption.setWordWrap(True)
        self.view = FlameView(self._look_of, self._describe)
        self.view.chosen.connect(self._choose)
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.view, 1)
        layout.addWidget(self.caption)
        self.set_chart(page)

    def sheet(self) -> Sheet:
        return self.flame.sheet() if self.flame else Sheet()

    def depends_on(self, bound: BoundView) -> object:
        baseline = self._baseline(bound)
        compared = (baseline.trace, baseline.selection.scope) if baseline else None
        options = (bound.view.options(FlameOptions), bound.view.options(ComparisonOptions))
        return bound.selection.scope, bound.selection.metric, options, compared

    def make_job(self, bound: BoundView) -> Callable[[], _Result]:
        return partial(_compute, bound, self._baseline(bound))

    def forget(self) -> None:
        self.flame = self._bound = None
        self.view.show_boxes([], 0)

    def show_result(self, result: _Result) -> str:
        self.flame, self._ratings, caption = result
        self.caption.setText(caption)
        self._bound = self.inputs.shown_run()
        self.view.show_boxes(self.flame.boxes, self.flame.total)
        return "" if self.flame.boxes else self.flame.comparison.metric.unavailable or "no call has any of it here"

    def follow_selection(self) -> None:
        self._bound = self.inputs.shown_run()
        self.view.viewport().update()

    def _baseline(self, bound: BoundView) -> BoundView | None:
        if not bound.view.options(FlameOptions).differential:
            return None
        runs = self.inputs.compared_runs()
        order = panes.baseline_first(run_names([run.trace for run in runs]), bound.view)
        return next((runs[index] for index in order if runs[index].trace is not bound.trace), None)

    def _look_of(self, box: FlameBox) -> tuple[QColor, str]:
        assert self.flame and self._bound
        name = box.names[-1]
        text = self._bound.trace.short_name(name)
        if self.flame.is_differential:
            colour = _colour_of_change(self.flame, box)
            text += f"  {self.flame.comparison.show_change(box.value - box.before)}"
        elif self._ratings:
            low, high = np.percentile(list(self._ratings.values()), [2, 98])
            rating = self._ratings.get(box.names)
            colour = QColor(theme().faint if rating is None else int(gradient(np.array([rating]), low, high)[0]))
        else:
            colour = QColor(self.inputs.current_view.colours.of(name))
        calls = self._bound.selection.calls
        is_lit = calls is None or _is_among(box.calls(self.flame.is_bottom_up), calls)
        return colour if is_lit else blend(theme().surface, colour.name(), 0.3), text

    def _describe(self, box: FlameBox) -> list[Section]:
        assert self.flame and self._bound
        comparison = self.flame.comparison
        facts = [
            (comparison.metric.label, comparison.metric.show(box.value)),
            ("Share", f"{box.value / self.flame.total:.1%}"),
        ]
        if box.names in self._ratings:
            metric = metric_in(self._bound.trace, self._bound.view, self._bound.selection.metric)
            facts.append((metric.label, metric.show(self._ratings[box.names])))
        if self.flame.is_differential:
            relative = f" ({box.value / box.before - 1:+.1%})" if box.before else ""
            facts.append(("In the baseline", comparison.metric.show(box.before)))
            facts.append(("Change", comparison.show_change(box.value - box.before) + relative))
        title = self._bound.trace.short_name(box.names[-1])
        notes = [box.names[-1]] if title != box.names[-1] else []
        if len(box.names) > 1:
            notes.append(path_text(box.calls(self.flame.is_bottom_up).names))
        return [Section(title, notes, facts)]

    def _choose(self, box: FlameBox | None) -> None:
        if self.flame:
            self._selector.change(calls=box.calls(self.flame.is_bottom_up) if box else None, reveal=box is not None)


def _compute(bound: BoundView, baseline: BoundView | None) -> _Result:
    flame = panes.flame_graph(bound, baseline)
    metric = metric_in(bound.trace, bound.view, bound.selection.metric)
    caption = f"Width: {flame.comparison.metric.label}, {flame.comparison.metric.show(flame.total)} in all."
    if baseline:
        caption += (
            f" Red has grown since {baseline.trace.name}, blue has shrunk, and grey is unchanged or within noise."
        )
        return flame, {}, " ".join([caption, *(f"{baseline.trace.name} {note}." for note in baseline.notes)])
    if bound.view.options(FlameOptions).differential:
        caption += " Open a second run to see a change."
    ratings = {} if metric.adds_up else _ratings(bound, flame, metric)
    if ratings:
        low, high = np.percentile(list(ratings.values()), [2, 98])
        caption += f" Colour: {metric.label}, from {metric.show(low)} to {metric.show(high)}; hover for a value."
    return flame, ratings, caption


def _ratings(bound: BoundView, flame: Flame, metric: Metric) -> dict[tuple[str, ...], float]:
    profile = Profile(bound.trace, bound.selection.scope)
    ratings = {}
    for box in sorted(flame.boxes, key=lambda box: -box.value)[:_MOST_RATED_BOXES]:
        calls = box.calls(flame.is_bottom_up)
        rating = profile.values(metric, groups.one_group(bound.trace, calls.paths(bound.trace)), calls.inclusive)[0]
        if np.isfinite(rating):
            ratings[box.names] = float(rating)
    return ratings


def _colour_of_change(flame: Flame, box: FlameBox) -> QColor:
    change = (box.value - box.before) / max(box.value, box.before)
    if abs(change) < _LEAST_COLOURED_CHANGE or flame.comparison.is_noise(1, box.before, box.value):
        return QColor(theme().border)
    strength = 0.25 + 0.75 * min(abs(change) / _FULL_COLOUR_AT, 1)
    return blend(theme().surface, _WORSE if change > 0 else _BETTER, strength)


def _is_among(box: Calls, selected: Calls) -> bool:
    """Whether the box's time is part of what is selected, as far as their names tell."""
    if selected.is_search:
        return selected.names[0].casefold() in box.names[-1].casefold()
    count = len(selected.names)
    if not box.rooted:
        return box.names[-count:] == selected.names[-len(box.names) :]
    if selected.rooted:
        return (box.names[:count] if selected.inclusive else box.names) == selected.names
    return box.names[-count:] == selected.names
