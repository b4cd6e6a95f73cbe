"""Between the main window and the tuning panel, which is made when it is first wanted."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.analyses.findings.finding import Finding
from tracetune.basics.errors import TracetuneError
from tracetune.saved_views.files import load_view
from tracetune.saved_views.view import ComparisonOptions

if TYPE_CHECKING:
    from tracetune.app.gui.window import MainWindow
    from tracetune.views.tuning.panel import TuningPanel


class TuningLink:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window
        window.workspace.experiment_wanted.connect(self._tune)

    @cached_property
    def panel(self) -> "TuningPanel":
        from tracetune.views.tuning.panel import TuningPanel

        panel = TuningPanel(self._window)
        panel.traces_wanted.connect(self._show_traces)
        return panel

    def show(self) -> None:
        self.panel.present()

    def shut_down(self) -> None:
        if "panel" in vars(self):
            self.panel.shut_down()

    def _tune(self, subject: int | Finding) -> None:
        from tracetune.tuning.from_traces import for_finding, for_function

        trace, remapped = self._window.workspace.trace, self._window.workspace.view.source_paths
        assert trace
        try:
            self.panel.present(
                for_finding(subject, remapped)
                if isinstance(subject, Finding)
                else for_function(trace, subject, remapped)
            )
        except TracetuneError as error:
            self._window.banner.show_error(str(error))

    def _show_traces(self, paths: list[Path]) -> None:
        window, own = self._window, self._window.workspace.view
        self.panel.hide()  # it would cover them; it keeps its results
        window.open_paths(paths)
        view = replace(
            load_view("comparison" if len(paths) > 1 else "overview"), formulas=own.formulas, colours=own.colours
        )
        if len(window.workspace.runs) > len(paths):  # their rows would crowd the comparison out
            view = replace(view, panes=tuple(pane for pane in view.panes if pane != "efficiency"))
        window.open_view(
            replace(view, comparison=ComparisonOptions(paths[0].stem, only=tuple(path.stem for path in paths)))
        )
        window.activateWindow()
