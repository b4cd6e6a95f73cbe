"""The source of the selected calls, with the selected metric beside its lines."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QSizePolicy

from tracetune.analyses.charts.source import Lines, find_source, read_source, remapping
from tracetune.analyses.selection.selection import Calls
from tracetune.basics.errors import TracetuneError
from tracetune.basics.sheet import Sheet
from tracetune.saved_views import panes
from tracetune.saved_views.binding import Binding
from tracetune.views.charts.base import ChartPane
from tracetune.views.charts.listing import Listing, Tokens, tokenised
from tracetune.views.state.workspace import Workspace
from tracetune.views.style.text import plain_label, tooltip
from tracetune.views.widgets.editor import open_in_editor
from tracetune.views.widgets.pane import link_button


@dataclass(frozen=True)
class Source:
    lines: Lines
    place: tuple[str, int] | None
    file: Path | None = None
    text: Tokens = ()
    problem: str = ""


class SourcePane(ChartPane):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Source", workspace, "Click a line to select its calls")
        self.source: Source | None = None
        self.name = plain_label()
        self.name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.locate_button, self.edit_button = (
            link_button("Locate…", self._ask_where),
            link_button("Open in editor", self._edit),
        )
        self.controls.addWidget(self.name, 100)
        self.controls.addWidget(self.locate_button)
        self.controls.addWidget(self.edit_button)
        self.listing = Listing()
        self.listing.clicked.connect(lambda index: self._choose(index.row() + 1))
        self.set_chart(self.listing)

    def sheet(self) -> Sheet:
        return self.source.lines.sheet() if self.source else Sheet()

    def question(self, shown: Binding) -> object:
        return shown.selection, shown.view.source_paths

    def work(self, shown: Binding) -> Callable[[], Source]:
        def load() -> Source:
            lines = panes.source_lines(shown)
            if (place := lines.place_of(shown.trace, shown.selection.calls)) is None:
                whose = "the selected calls have" if lines.places else "this trace has"
                return Source(lines, None, problem=f"{whose} no source lines")
            if (file := find_source(shown.trace, place[0], shown.view.source_paths)) is None:
                return Source(
                    lines, place, problem=f"cannot find {place[0]}. Locate it, and the files beside it are found too"
                )
            try:
                return Source(lines, place, file, tokenised(file.name, read_source(file)))
            except TracetuneError as error:
                return Source(lines, place, problem=f"cannot show {error}")

        return load

    def forget(self) -> None:
        self.source = None

    def show_result(self, result: Source) -> str:
        self.source, lines = result, result.lines
        self.locate_button.setVisible(result.place is not None)
        self.edit_button.setVisible(result.file is not None)
        self.name.setText(
            f"{Path(result.place[0]).name}:{result.place[1]} · {lines.metric.label}" if result.place else ""
        )
        self.name.setToolTip(tooltip(str(result.file or "Not found")))
        if result.place and not result.problem:
            values = {
                line: value
                for (file, line), value in zip(lines.places, lines.values.tolist(), strict=True)
                if file == result.place[0]
            }
            self.listing.show_text(result.text, values, lines.metric.show, result.place[1])
        return result.problem

    def locate(self, file: Path) -> None:
        if self.source and self.source.place:
            old, new = remapping(self.source.place[0], file)
            self.workspace.configure(source_paths=self.workspace.view.source_paths | {old: new})

    def _ask_where(self) -> None:
        if self.source and self.source.place:
            name = Path(self.source.place[0]).name
            if chosen := QFileDialog.getOpenFileName(self, f"Where is {name}?", name)[0]:
                self.locate(Path(chosen))

    def _edit(self) -> None:
        if self.source and self.source.file:
            try:
                open_in_editor(self.source.file, max(self.listing.currentIndex().row(), 0) + 1)
            except TracetuneError as error:
                self.failed.emit(str(error))

    def _choose(self, line: int) -> None:
        source, state = self.source, self.workspace.state
        if source and source.place and state and (source.place[0], line) in source.lines.places:
            path = int(source.lines.first_paths[source.lines.places.index((source.place[0], line))])
            calls = Calls((state.run.trace.path_name(path),), rooted=False, inclusive=True)
            self.workspace.select(replace(state.selection, calls=calls), reveal=True)
