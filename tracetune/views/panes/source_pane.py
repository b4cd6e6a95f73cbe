"""The source of the selected calls, with the selected metric beside its lines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QSizePolicy

from tracetune.analyses.charts.source import Lines, find_source, read_source, remapping
from tracetune.analyses.selection.selection import Calls
from tracetune.basics.errors import TracetuneError
from tracetune.basics.sheet import Sheet
from tracetune.saved_views import panes
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.pane_kind import PaneKind
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.listing import Listing, Tokens, tokenised
from tracetune.views.state.chart_inputs import ChartInputs
from tracetune.views.state.selector import Selector
from tracetune.views.style.text import plain_label, tooltip
from tracetune.views.widgets.editor import ask_where_source_is, open_in_editor
from tracetune.views.widgets.pane import link_button


@dataclass(frozen=True)
class Source:
    lines: Lines
    recorded_file: str | None = None  # where the trace says that the selected calls are
    line: int = 0
    file: Path | None = None  # where that file is on this machine
    text: Tokens = ()
    problem: str = ""


class SourcePane(ChartPane):
    def __init__(self, kind: PaneKind, inputs: ChartInputs, selector: Selector) -> None:
        super().__init__(kind, inputs, "Click a line to select its calls")
        self._selector = selector
        self.source: Source | None = None
        self.name = plain_label()
        self.name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.locate_button = link_button("Locate…", self._ask_for_file)
        self.edit_button = link_button("Open in editor", self._edit)
        self.controls.addWidget(self.name, 100)
        self.controls.addWidget(self.locate_button)
        self.controls.addWidget(self.edit_button)
        self.listing = Listing()
        self.listing.clicked.connect(lambda index: self._choose_line(index.row() + 1))
        self.set_chart(self.listing)

    def sheet(self) -> Sheet:
        return self.source.lines.sheet() if self.source else Sheet()

    def depends_on(self, bound: BoundView) -> object:
        return bound.selection, bound.view.source_paths

    def make_job(self, bound: BoundView) -> Callable[[], Source]:
        return partial(_load_source, bound)

    def forget(self) -> None:
        self.source = None

    def show_result(self, source: Source) -> str:
        self.source = source
        lines = source.lines
        self.locate_button.setVisible(source.recorded_file is not None)
        self.edit_button.setVisible(source.file is not None)
        self.name.setToolTip(tooltip(str(source.file or "Not found")))
        if source.recorded_file is None:
            self.name.clear()
        else:
            self.name.setText(f"{Path(source.recorded_file).name}:{source.line} · {lines.metric.label}")
        if source.problem:
            return source.problem

        value_by_line = {}
        for (file, line), value in zip(lines.places, lines.values.tolist(), strict=True):
            if file == source.recorded_file:
                value_by_line[line] = value
        self.listing.show_text(source.text, value_by_line, lines.metric.show, source.line)
        return ""

    def locate(self, file: Path) -> None:
        """Take this as the file of the selected calls, and look for the trace's other files relative to it."""
        if self.source and self.source.recorded_file is not None:
            recorded_prefix, folder = remapping(self.source.recorded_file, file)
            self.inputs.current_view.add_source_paths({recorded_prefix: folder})

    def _ask_for_file(self) -> None:
        if self.source and (file := ask_where_source_is(self, self.source.recorded_file or "")):
            self.locate(file)

    def _edit(self) -> None:
        if self.source and self.source.file:
            line = max(self.listing.currentIndex().row(), 0) + 1
            try:
                open_in_editor(self.source.file, line)
            except TracetuneError as error:
                self.failed.emit(str(error))

    def _choose_line(self, line: int) -> None:
        trace = self.inputs.history.trace
        if trace is None or self.source is None or self.source.recorded_file is None:
            return
        lines = self.source.lines
        place = (self.source.recorded_file, line)
        if place in lines.places:
            path = int(lines.first_paths[lines.places.index(place)])
            self._selector.change(calls=Calls((trace.path_name(path),), rooted=False, inclusive=True), reveal=True)


def _load_source(bound: BoundView) -> Source:
    lines = panes.source_lines(bound)
    place = lines.place_of(bound.trace, bound.selection.calls)
    if place is None:
        subject = "the selected calls have" if lines.places else "this trace has"
        return Source(lines, problem=f"{subject} no source lines")

    recorded_file, line = place
    file = find_source(bound.trace, recorded_file, bound.view.source_paths)
    if file is None:
        problem = f"cannot find {recorded_file}. Locate it, and the files beside it are found too"
        return Source(lines, recorded_file, line, problem=problem)
    try:
        return Source(lines, recorded_file, line, file, tokenised(file.name, read_source(file)))
    except TracetuneError as error:
        return Source(lines, recorded_file, line, problem=f"cannot show {error}")
