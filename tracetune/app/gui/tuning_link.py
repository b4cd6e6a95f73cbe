"""Connects the tuning panel to the window. The panel and its imports are slow, so they wait until it is wanted."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from tracetune.analyses.findings.finding import Finding
from tracetune.app.gui.opener import Opener
from tracetune.basics.errors import TracetuneError
from tracetune.saved_views.files import load_view
from tracetune.saved_views.panes import ComparisonOptions
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.open_runs import OpenRuns

if TYPE_CHECKING:
    from tracetune.views.tuning.panel import TuningPanel


class TuningLink(QObject):
    failed = Signal(str)

    def __init__(
        self, parent: QWidget, history: History, runs: OpenRuns, current_view: CurrentView, opener: Opener
    ) -> None:
        super().__init__(parent)
        self._parent = parent
        self._history = history
        self._runs = runs
        self._current_view = current_view
        self._opener = opener
        self._panel: TuningPanel | None = None

    @property
    def panel(self) -> "TuningPanel":
        from tracetune.views.tuning.panel import TuningPanel

        if self._panel is None:
            self._panel = TuningPanel(self._parent)
            self._panel.traces_wanted.connect(self._show_traces)
        return self._panel

    def show(self) -> None:
        self.panel.present()

    def shut_down(self) -> None:
        if self._panel is not None:
            self._panel.shut_down()

    def set_up_experiment(self, subject: int | Finding) -> None:
        """Try a finding's remedies, or open the panel with an experiment on a call path of the shown run."""
        from tracetune.tuning.codelets.offering import offer_for
        from tracetune.tuning.from_traces import for_finding, for_function

        trace = self._history.trace
        assert trace
        source_paths = self._current_view.view.source_paths
        try:
            if isinstance(subject, Finding):
                self.panel.try_remedies(for_finding(subject, source_paths))
            else:
                self.panel.present(for_function(trace, subject, source_paths))
                self.panel.offer_codelet(offer_for(trace, subject))
        except TracetuneError as error:
            self.failed.emit(str(error))

    def _show_traces(self, paths: list[Path]) -> None:
        """Open the traces of an experiment. If there are several, compare them with the first."""
        self.panel.hide()  # it would cover them, and it keeps its results while hidden
        self._opener.open_paths(paths)

        present = self._current_view.view
        ready = load_view("comparison" if len(paths) > 1 else "overview")
        view = replace(ready, formulas=present.formulas, colours=present.colours)
        if len(self._runs) > len(paths):  # the efficiency table's rows would crowd out the comparison
            view = replace(view, panes=tuple(key for key in view.panes if key != "efficiency"))
        names = tuple(path.stem for path in paths)
        self._opener.open_view(view.with_options(ComparisonOptions(baseline=names[0], only=names)))
        self._parent.activateWindow()
