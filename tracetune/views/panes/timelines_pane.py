"""The runs' timelines, one under the other on one scale, lined up at a region."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QComboBox

from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.selection.selection import Calls
from tracetune.analyses.sheets.comparison import anchor_of
from tracetune.analyses.sheets.reports import run_names
from tracetune.analyses.timeline.highlight import highlight_of
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.saved_views.panes import ComparisonOptions
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.strips import Strip, Strips
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.selector import Selector
from tracetune.views.widgets.pane import link_button

_MOST_CHOICES = 300


class TimelinesPane(ChartPane):
    has_table = False

    def __init__(self, kind: PaneKind, inputs: ChartInputs, runs: OpenRuns, selector: Selector) -> None:
        super().__init__(kind, inputs, "All runs on one scale; wheel to zoom, drag to pan")
        self._runs = runs
        self._selector = selector
        self.anchor = QComboBox()
        self.anchor.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.anchor.setMinimumContentsLength(22)
        self.anchor.activated.connect(self._choose_anchor)
        self.strips = Strips(inputs.current_view.colours)
        self.strips.chosen.connect(self._choose_region)
        self.add_control("Aligned at", self.anchor)
        self.controls.addWidget(link_button("Fit", lambda: self.strips.zoom_to(None)))
        self.set_chart(self.strips)

    def depends_on(self, bound: BoundView) -> object:
        align_at = bound.view.options(ComparisonOptions).align_at
        return list(self._runs), align_at, bound.view.colours, bound.selection.calls

    def make_job(self, bound: BoundView) -> Callable[[], list[Strip]]:
        align_at = bound.view.options(ComparisonOptions).align_at
        self._fill_anchor_choice(align_at)
        return partial(_make_strips, self.inputs.compared_runs(), align_at, bound.selection.calls)

    def forget(self) -> None:
        self.strips.show_strips([])

    def show_result(self, strips: list[Strip]) -> str:
        self.strips.show_strips(strips)
        return ""

    def _fill_anchor_choice(self, align_at: str) -> None:
        """Offer the regions in which the first run spends the most time, without placeholders such as "[outside]"."""
        hottest = self._runs[0].names_by_time[:_MOST_CHOICES]
        regions = [name for name, _ in hottest if name and not name.startswith("[")]
        if align_at and align_at not in regions:
            regions.append(align_at)
        self.anchor.clear()
        self.anchor.addItem("The end of MPI_Init, or the start", "")
        for region in dict.fromkeys(regions):
            self.anchor.addItem(region, region)
        self.anchor.setCurrentIndex(self.anchor.findData(align_at))

    def _choose_anchor(self) -> None:
        self.inputs.current_view.set_options(ComparisonOptions, align_at=self.anchor.currentData())

    def _choose_region(self, name: str) -> None:
        self._selector.change(calls=Calls((name,), rooted=False))


def _make_strips(runs: list[BoundView], align_at: str, highlighted: Calls | None) -> list[Strip]:
    strips = []
    for name, run in zip(run_names([run.trace for run in runs]), runs, strict=True):
        if not run.trace.header.has_time_axis:
            continue
        selection = replace(run.selection, metric="time", calls=highlighted, focus=None)
        highlight = highlight_of(Profile(run.trace, selection.scope), selection)
        strips.append(Strip(run.trace, name, anchor_of(run.trace, align_at), highlight))
    return strips
