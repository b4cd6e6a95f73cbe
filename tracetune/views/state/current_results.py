"""The numbers of the three trees and the efficiency table, computed in the background for the present selection."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from tracetune.analyses.formulas.rewriting import with_definitions
from tracetune.analyses.sheets.results import Results, results_for
from tracetune.analyses.trees.columns import Presentation
from tracetune.saved_views.bound_view import formula_metrics
from tracetune.saved_views.panes import CallOptions, TimelineOptions
from tracetune.saved_views.view import View
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.jobs import LatestJob
from tracetune.views.state.state import State


class CurrentResults(QObject):
    changed = Signal()

    def __init__(self, history: History, current_view: CurrentView, parent: QObject) -> None:
        super().__init__(parent)
        self._history = history
        self._current_view = current_view
        # Always of the run that is shown, but of an earlier selection while the next results are being computed.
        self.latest: Results | None = None
        self._last_view = current_view.view
        self._job = LatestJob(self)
        history.moved.connect(self._follow_state)
        history.run_changed.connect(self.changed)
        current_view.changed.connect(self._follow_view)

    @property
    def is_computing(self) -> bool:
        return self._job.busy

    def _follow_state(self, previous: State | None) -> None:
        state = self._history.state
        if previous is None or state is None or previous.run is not state.run:
            self.latest = None
            self._compute()
        elif previous.selection != state.selection:
            self._compute()

    def _follow_view(self) -> None:
        previous, view = self._last_view, self._current_view.view
        self._last_view = view
        before, now = ((each.options(CallOptions), each.formulas, _presentation(each)) for each in (previous, view))
        if before != now:
            self._compute()

    def _compute(self) -> None:
        state = self._history.state
        if state is None:
            self._job.cancel()
            return
        view = self._current_view.view
        call_tree = view.options(CallOptions).mode.capitalize()
        trees = state.run.trees(call_tree, formula_metrics(state.run.trace, view), _presentation(view))
        self._job.submit(partial(results_for, trees, state.selection, self.latest), self._take)

    def _take(self, results: Results) -> None:
        self.latest = results
        self.changed.emit()


def _presentation(view: View) -> Presentation:
    columns = tuple(with_definitions(choice, view.formulas) for choice in view.options(CallOptions).columns)
    return Presentation(columns, view.options(TimelineOptions).summary_rows)
